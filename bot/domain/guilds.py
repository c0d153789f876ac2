"""Defines the values and the protocol with which the core decides which Discord servers it serves."""

from collections.abc import Collection
from enum import StrEnum
from typing import Protocol

GRACE_DAYS = 7  # for which a server that has removed the bot can invite it back, and find its knowledge


class Verdict(StrEnum):
    """Says why a server is served while ALLOWED_GUILDS is unset, or that it is not. The values are stored."""

    TEAM = "team"  # the app's owner or a teammate owns or manages it
    PRIVATE_APP = "private app"  # so only the owner or a teammate can have invited the bot
    HISTORY = "history"  # it was in use under a release that served every server
    REFUSED = "refused"


class GuildDirectory(Protocol):
    """Tells the core who is behind the app, and who is in its servers. A Refusal means that it cannot tell now."""

    def guild_ids(self) -> set[int]:
        """Return the servers that the bot is in, as far as this process's shards go."""

    async def is_app_public(self) -> bool:
        """Tell whether anyone can invite the app."""

    def is_owned_by_team(self, guild_id: int) -> bool:
        """Tell whether the app's owner, or an accepted member of its team, owns the server."""

    async def is_managed_by_team(self, guild_id: int) -> bool:
        """Tell whether one of them has Manage Server there."""

    def role_names(self, guild_id: int, role_ids: Collection[int]) -> Collection[str]:
        """Return the names that these roles of a server have now."""

    async def has_member(self, guild_id: int, user_id: int) -> bool:
        """Tell whether the user is in the server, which may belong to another process's shard."""
