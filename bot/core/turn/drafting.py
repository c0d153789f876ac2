"""This module ends a turn that is a draft: it goes to the staff, or is dropped, and members see nothing of either."""

from bot.core.live import LiveTurn
from bot.domain.drafts import DraftState
from bot.domain.phrases import ChannelMention, Phrase
from bot.domain.turns import TurnState
from bot.store import turns
from bot.store.database import Sql
from bot.store.moderation import changes, drafts

_FAILED = Phrase(
    "A draft for {channel} could not be written, so its question has no answer. Mention me there to see why."
)


async def finish(sql: Sql, live: LiveTurn) -> None:
    """Hand in a draft that has ended. The log is warned of the first in a row that fails."""
    place = live.conversation
    is_an_answer = live.turn.state is TurnState.DONE and not live.withheld  # as it is if it lacks a citation
    if is_an_answer and await drafts.hand_in(sql, live.id):
        await changes.warn(sql, place.guild_id, "drafts", "", None)
        return
    await drafts.lapse(sql, DraftState.UNFINISHED, "id = ?", live.id)
    await drafts.empty(sql, live.id)
    if live.turn.state is TurnState.FAILED:
        warning = _FAILED.with_values(channel=ChannelMention(place.channel_id))
        await changes.warn(sql, place.guild_id, "drafts", "failing", warning)
    elif live.withheld:
        await turns.drop_unseen(sql, live.turn)
