"""This module lists what the core needs from a front end, such as Discord or the terminal."""

from dataclasses import dataclass
from typing import Protocol

from bot.core.live import LiveTurn
from bot.domain.guilds import GuildDirectory
from bot.domain.history import Conversation
from bot.domain.places import Surroundings


class Presenter(Protocol):
    """Shows turns to people."""

    async def present(self, live: LiveTurn) -> None:
        """Show the turn until it has ended and all of it is on show, or until it is abandoned or postponed."""


class HistorySync(Protocol):
    """Reports the edits and deletions that the bot has missed. Every request, tool call and export waits for it."""

    async def ensure_synced(self, conversation: Conversation) -> None:
        """Return once missed edits and deletions have been reported. Raises a Refusal if that cannot be done now."""


class Audiences(Protocol):
    """Tells who can read a channel, so that its text is used elsewhere only where that shows it to nobody new."""

    def may_show(self, origin_id: int, channel_id: int) -> bool:
        """Tell whether everyone who can read that channel's threads may read the origin, which is another channel."""

    def is_open_to_all(self, channel_id: int) -> bool:
        """Tell whether every member of the server can read the channel."""


class Places(Protocol):
    """Tells where a conversation is held, so that its model can be told, and whether a log channel is there."""

    def surroundings_of(self, conversation: Conversation) -> Surroundings:
        """Return the names as they are now."""

    def can_log_in(self, channel_id: int) -> bool:
        """Tell whether this channel exists, and takes the log's entries."""


@dataclass(frozen=True, kw_only=True)
class Ports:
    """Holds all that a front end supplies. No field has a default, so that no check can be left out by mistake."""

    presenter: Presenter
    history_sync: HistorySync
    audiences: Audiences
    directory: GuildDirectory
    places: Places


class FrontEnd:
    """Gives the core its front end's ports.

    A front end is built on the core, so it attaches its ports afterwards. Any use before then raises.
    """

    def __init__(self) -> None:
        self._ports: Ports | None = None

    def attach(self, ports: Ports) -> None:
        self._ports = ports

    @property
    def ports(self) -> Ports:
        if self._ports is None:
            raise RuntimeError("The core has no front end. Call core.front_end.attach(Ports(...)) before using it.")
        return self._ports

    async def ensure_synced(self, conversation: Conversation) -> None:
        """Wait until the stored history has all the edits and deletions that were made to it."""
        await self.ports.history_sync.ensure_synced(conversation)

    def may_show(self, origin_id: int, channel_id: int) -> bool:
        """Tell whether everyone who can read that channel's threads may read the origin."""
        return origin_id == channel_id or self.ports.audiences.may_show(origin_id, channel_id)
