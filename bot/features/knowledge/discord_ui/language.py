"""This module is the one place that says which language a server's sources have."""

import discord


async def locale_of(client: discord.Client, guild_id: int) -> str | None:
    """Return a server's locale, such as `pt-BR`, or None while Discord has not sent the server."""
    guild = client.get_guild(guild_id)
    return None if guild is None or guild.unavailable else str(guild.preferred_locale.value)
