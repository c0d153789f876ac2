"""This module has the ports of a command that runs without Discord. Where they cannot know, they say no."""

from collections.abc import Collection

from bot.core.live import LiveTurn
from bot.core.ports import Ports
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Conversation
from bot.domain.phrases import Phrase
from bot.domain.places import Surroundings

_NO_DISCORD = Phrase("Only the running bot can ask Discord.")


class _NoDiscord:
    """Implements every port for a process that has no connection to Discord."""

    async def present(self, live: LiveTurn) -> None:
        live.postpone()  # so that it stays undelivered

    async def ensure_synced(self, conversation: Conversation) -> None:
        if conversation.guild_id != TERMINAL:  # where nothing can be edited or deleted
            raise Refusal(_NO_DISCORD)

    def surroundings_of(self, conversation: Conversation) -> Surroundings:
        return Surroundings()

    def can_log_in(self, channel_id: int) -> bool:
        return False

    def may_show(self, origin_id: int, channel_id: int) -> bool:
        return False

    def is_open_to_all(self, channel_id: int) -> bool:
        return False

    def is_owned_by_team(self, guild_id: int) -> bool:
        return guild_id == TERMINAL

    def guild_ids(self) -> set[int]:
        return set()

    async def is_app_public(self) -> bool:
        raise Refusal(_NO_DISCORD)

    async def is_managed_by_team(self, guild_id: int) -> bool:
        raise Refusal(_NO_DISCORD)

    def role_names(self, guild_id: int, role_ids: Collection[int]) -> Collection[str]:
        return ()

    async def has_member(self, guild_id: int, user_id: int) -> bool:
        raise Refusal(_NO_DISCORD)


OFFLINE = Ports(
    presenter=_NoDiscord(),
    history_sync=_NoDiscord(),
    audiences=_NoDiscord(),
    directory=_NoDiscord(),
    places=_NoDiscord(),
)
