"""An answer that nobody has asked for shows no sign of life until it is sure to be wanted."""

from bot.core.live import LiveTurn
from bot.domain.history import Handover
from bot.store import conversations
from bot.store.database import Database, Sql


async def lift(db: Database, live: LiveTurn) -> None:
    """Stops the turn instead, if a person has taken the thread over meanwhile."""
    if await db.write(_come_forward, live.conversation.id):
        live.unveil()
    else:
        live.stop()


async def _come_forward(sql: Sql, conversation_id: int) -> bool:
    conversation = await conversations.get(sql, conversation_id)
    if conversation is None or conversation.handover is not Handover.NONE:
        return False
    await conversations.change(sql, conversation_id, unasked=False)
    return True
