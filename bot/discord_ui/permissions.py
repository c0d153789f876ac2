"""The permissions that the bot needs, and which of them it lacks in a place."""

import discord

NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "create_public_threads": "Create Public Threads",
    "create_private_threads": "Create Private Threads",
    "send_messages_in_threads": "Send Messages in Threads",
    "read_message_history": "Read Message History",
    "embed_links": "Embed Links",
    "attach_files": "Attach Files",
}
FOR_THE_LOG = ("view_channel", "send_messages", "embed_links", "attach_files")


def invite_link(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=discord.Permissions(**dict.fromkeys(NEEDED, True)))


def has_content_intent(application: discord.AppInfo) -> bool:
    return application.flags.gateway_message_content or application.flags.gateway_message_content_limited


def lacking(client: discord.Client, channel_id: int, *needed: str) -> list[str]:
    """The names of those that the bot is known to lack in a channel. A thread has its parent's permissions."""
    channel = client.get_channel(channel_id)
    if not isinstance(channel, discord.abc.GuildChannel) or channel.guild.me is None:
        return []
    held = channel.permissions_for(channel.guild.me)
    # discord.py hides these two from whoever may not send in the parent, though threads do not need that.
    unknown = ("embed_links", "attach_files") if held.view_channel and not held.send_messages else ()
    return [NEEDED[name] for name in needed if not getattr(held, name) and name not in unknown]


def named(permissions: list[str]) -> str:
    noun = "permission" if len(permissions) == 1 else "permissions"
    return " and ".join(f"**{name}**" for name in permissions) + f" {noun}"
