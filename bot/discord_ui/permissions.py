"""Lists the permissions that the bot needs, and finds those that the bot or a member lacks in a channel."""

from collections.abc import Sequence

import discord

from bot.domain.phrases import Phrase, plural

NEEDED = {
    "view_channel": Phrase("View Channel"),
    "send_messages": Phrase("Send Messages"),
    "create_public_threads": Phrase("Create Public Threads"),
    "create_private_threads": Phrase("Create Private Threads"),
    "send_messages_in_threads": Phrase("Send Messages in Threads"),
    "read_message_history": Phrase("Read Message History"),
    "embed_links": Phrase("Embed Links"),
    "attach_files": Phrase("Attach Files"),
}
_OPTIONAL = {"manage_threads": Phrase("Manage Threads")}  # the invite link does not ask for these
FOR_THE_LOG = ("view_channel", "send_messages", "embed_links", "attach_files")
_IN_A_THREAD = ("view_channel", "send_messages_in_threads", "read_message_history", "embed_links", "attach_files")
_HIDDEN_NAME = "___hidden___"


def invite_link(application_id: int) -> str:
    return discord.utils.oauth_url(application_id, permissions=discord.Permissions(**dict.fromkeys(NEEDED, True)))


def has_content_intent(application: discord.AppInfo) -> bool:
    return application.flags.gateway_message_content or application.flags.gateway_message_content_limited


def needed_in(channel: object) -> tuple[str, ...]:
    """Returns the permissions that the bot needs to answer in a channel. In a forum, members open the threads."""
    if not isinstance(channel, discord.TextChannel):
        return _IN_A_THREAD
    return tuple(name for name in NEEDED if not (channel.is_news() and name == "create_private_threads"))


def lacking(client: discord.Client, channel_id: int, *needed: str) -> list[Phrase]:
    """Returns the display names of the `needed` permissions that the bot is known to lack in a channel.

    For a thread, pass the id of its parent, whose permissions it has.
    """
    channel = client.get_channel(channel_id)
    if not isinstance(channel, discord.abc.GuildChannel) or channel.guild.me is None:
        return []
    return missing_from(held_in(channel), *needed)


def held_in(channel: discord.abc.GuildChannel) -> discord.Permissions:
    # A text channel's own method takes embeds and files from whoever may not send there, though its threads allow them.
    return discord.abc.GuildChannel.permissions_for(channel, channel.guild.me)


def missing_from(held: discord.Permissions, *needed: str) -> list[Phrase]:
    """Returns the display names of the `needed` permissions that are not held.

    Without View Channel only that is returned, since Discord then does not report the others truthfully.
    """
    if not held.view_channel:
        return [NEEDED["view_channel"]]
    return [(NEEDED | _OPTIONAL)[name] for name in needed if not getattr(held, name)]


def why_no_ping(place: object, role_id: int) -> Phrase | None:
    """Returns why a role cannot be pinged in a channel or thread, or None if it can or if that cannot be told."""
    channel = place.parent if isinstance(place, discord.Thread) else place
    if not isinstance(channel, discord.abc.GuildChannel):
        return None
    role = channel.guild.get_role(role_id)
    if role is None:
        return Phrase("That role cannot be pinged, because it has been deleted.")
    if not (role.mentionable or held_in(channel).mention_everyone):
        return Phrase("That role cannot be pinged until it is made mentionable, or I may mention all roles there.")
    return None


def is_open_to_all(client: discord.Client, channel_id: int) -> bool:
    """Tell whether a member with no role may read the channel's history."""
    channel = client.get_channel(channel_id)
    if not isinstance(channel, discord.abc.GuildChannel):
        return False
    held = channel.permissions_for(channel.guild.default_role)
    return held.view_channel and held.read_message_history


def is_hidden(channel: object) -> bool:
    """Says whether a channel is one that the bot cannot view, for which Discord makes up a name and overwrites."""
    if not isinstance(channel, discord.abc.GuildChannel):
        return False
    return channel.name == _HIDDEN_NAME and not held_in(channel).view_channel


def named(permissions: Sequence[Phrase]) -> Phrase:
    """Names permissions as the object of a sentence such as "I lack {permissions}."."""
    names = tuple(Phrase("**{name}**", {"name": name}) for name in permissions)
    return plural("the {names} permission", "the {names} permissions", len(names), {"names": names})
