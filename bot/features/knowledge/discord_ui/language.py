"""This module is the one place that says which language a server's sources have."""

from bot.discord_ui.invocations import DiscordServices


async def locale_of(services: DiscordServices, guild_id: int) -> str | None:
    """Return a server's locale, such as `pt-BR`, or None while Discord has not sent the server."""
    guild = services.client.get_guild(guild_id)
    return None if guild is None or guild.unavailable else services.rest.languages.of(guild_id)
