"""A history may have changed while its front end could not hear. This asks before the history is relied on."""

from dataclasses import dataclass
from typing import Protocol

from bot.domain.history import Conversation


class Witness(Protocol):
    """What a front end provides if people can edit and delete there while the bot is away."""

    async def ensure_synced(self, conversation: Conversation) -> None:
        """Return once missed edits and deletions have been reported. Raises a Refusal if that cannot be done now."""


@dataclass
class Freshness:
    """Every request, tool call and export waits for this."""

    witness: Witness | None = None

    async def ensure(self, conversation: Conversation) -> None:
        if self.witness:
            await self.witness.ensure_synced(conversation)
