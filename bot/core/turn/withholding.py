"""This module hides an answer that nobody has asked for, until it is sure to be wanted."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from bot.core.live import LiveTurn
from bot.domain.answers import cited_by_number, cites_a_passage
from bot.domain.history import Handover
from bot.domain.markdown import without_code
from bot.store import conversations
from bot.store.database import Database, Sql

_WATCH_SECONDS = 0.2


async def release(db: Database, live: LiveTurn) -> None:
    """Let members see the turn, or stop it if a person has taken the thread over meanwhile."""
    if await db.write(_come_forward, live.conversation.id):
        live.release()
    else:
        live.stop()


@asynccontextmanager
async def released_by_a_citation(db: Database, live: LiveTurn) -> AsyncIterator[None]:
    """Watch one request of a withheld turn, and release the turn as soon as its answer cites a passage."""

    async def watch() -> None:
        while not cited_by_number(_settled(live.turn.text), live.offered, live.array_names):
            await asyncio.sleep(_WATCH_SECONDS)
        await release(db, live)

    if not live.withheld:
        yield
        return
    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()
        await asyncio.gather(watching, return_exceptions=True)
    if live.withheld and cites_a_passage(live.turn):
        await release(db, live)


def _settled(text: str) -> str:
    """Return the text without code, and without the end of its last line if that may yet turn out to be code."""
    before, _, last_line = without_code(text).rpartition("\n")
    return f"{before}\n{last_line.partition('`')[0]}"


async def _come_forward(sql: Sql, conversation_id: int) -> bool:
    conversation = await conversations.get(sql, conversation_id)
    if conversation is None or conversation.handover is not Handover.NONE:
        return False
    await conversations.change(sql, conversation_id, unasked=False)
    return True
