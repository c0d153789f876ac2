"""Shows Hide and Unhide on cards whose turn is over. What is due is stored, so no outage leaves a card showing."""

import asyncio
from functools import partial

from bot.core.tasks import log_failure
from bot.core.wiring import Core
from bot.discord_ui.delivery.rest import Rest, persistently
from bot.discord_ui.delivery.wire import DiscordError
from bot.discord_ui.render.cards import cards_post
from bot.domain.calls import CallRecord
from bot.domain.errors import StorageError
from bot.domain.rules import Shards
from bot.store import calls
from bot.store.database import Database

_RETRY_SECONDS = 10


class Redraws:
    """Brings public cards up to date with what moderators have hidden."""

    def __init__(self, core: Core, db: Database, rest: Rest) -> None:
        self._core = core
        self._db = db
        self._rest = rest
        self._one_at_a_time = asyncio.Lock()  # or an older state of a card could land last

    async def redraw(self, record: CallRecord) -> DiscordError | None:
        """Returns why the card cannot be changed, if that is so for good."""
        if self._core.moderation.live_turn(record):
            return None  # its writer shows the change, and a later round makes sure
        async with self._one_at_a_time:
            of_turn = await self._db.read(calls.of_turns, [record.turn_id], files=True)
            shown = [other.call for other in of_turn if other.card_id == record.card_id]
            refusal = None
            try:
                if shown and record.card_id:
                    await persistently(
                        partial(self._rest.edit, record.conversation_id, record.card_id, cards_post(shown))
                    )
            except DiscordError as failure:
                if failure.transient:
                    return None
                refusal = None if failure.status == 404 else failure
            await self._db.write(calls.mark_redrawn, shown)
            return refusal

    async def keep_up(self, shards: Shards) -> None:
        while True:
            try:
                for record in await self._db.read(calls.due_for_redraw):
                    if shards.serves(record.guild_id):
                        await self.redraw(record)
            except StorageError as error:
                log_failure("Redrawing cards", error)
            await asyncio.sleep(_RETRY_SECONDS)
