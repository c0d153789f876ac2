"""Stores what moderators and members do about a tool call or an exchange, such as flagging or approving it."""

from bot.domain import clock
from bot.domain.calls import CallState
from bot.domain.ids import new_id
from bot.domain.records import Action, CallRecord, ExchangeRecord, Record
from bot.store import conversations, quotes
from bot.store.database import Sql, insert
from bot.store.moderation import log_entries, records

_EFFECTS = {
    Action.FLAG: "flagged = 1",
    Action.UNFLAG: "flagged = 0",
    Action.REVIEW: "reviewed = 1",
    Action.HIDE: "hidden = 1",
    Action.UNHIDE: "hidden = 0",
    Action.REPORT: "reported = 1, reviewed = 0",
    Action.DISLIKE: """reported = 1, reviewed = 0,
        only_disliked = CASE WHEN reported = 1 AND reviewed = 0 THEN only_disliked ELSE 1 END""",
}
_LAST_HIDING = """SELECT action FROM reviews WHERE subject_id = tool_calls.id AND action IN ('hide', 'unhide')
    ORDER BY id DESC LIMIT 1"""


async def add(
    sql: Sql, record: Record, member_id: int, action: Action, words: str = "", *, alert: bool = False
) -> None:
    if not await sql.execute(f"UPDATE {records.table_of(record)} SET {_EFFECTS[action]} WHERE id = ?", record.id):
        return
    if action is Action.REPORT:
        await sql.execute("UPDATE exchanges SET only_disliked = 0 WHERE id = ?", record.id)
    if action in (Action.HIDE, Action.UNHIDE):
        await _change_what_is_shown(sql, record, hidden=action is Action.HIDE)
    await note(sql, record.guild_id, record.id, member_id, action, words, alert=alert)


async def withdraw_dislike(sql: Sql, record: Record, member_id: int) -> None:
    query = "DELETE FROM reviews WHERE subject_id = ? AND member_id = ? AND action = 'dislike'"
    if not await sql.execute(query, record.id, member_id):
        return
    left = [r.action for r in record.reviews if (r.action, r.member_id) != (Action.DISLIKE, member_id)]
    complaints = [number for number, action in enumerate(left) if action in (Action.REPORT, Action.DISLIKE)]
    is_reviewed = Action.REVIEW in left[max(complaints, default=0) :]
    if isinstance(record, ExchangeRecord) and record.watched:  # an edit may have brought it back since that review
        is_reviewed = is_reviewed and record.reviewed
    query = "UPDATE exchanges SET reported = ?, reviewed = ? WHERE id = ?"
    await sql.execute(query, bool(complaints), is_reviewed, record.id)
    await log_entries.touch(sql, record.guild_id, record.id)


async def decide(sql: Sql, call_id: int, member_id: int, action: Action, words: str = "") -> bool:
    """Approve or deny a waiting call. If several members decide at once, exactly one gets True."""
    is_denied = action is Action.DENY
    rows = await sql.fetch(
        """UPDATE tool_calls SET state = ?, decided_by = ?, ended_at = ? WHERE id = ? AND state = 'waiting'
        RETURNING guild_id""",
        CallState.DENIED if is_denied else CallState.APPROVED,
        member_id,
        clock.now() if is_denied else None,
        call_id,
    )
    for row in rows:
        await note(sql, row["guild_id"], call_id, member_id, action, words)
    return bool(rows)


async def note_grant(sql: Sql, call_id: int, granted_by: int) -> None:
    """Record that a call runs under an approval that was given earlier."""
    for row in await sql.fetch("UPDATE tool_calls SET decided_by = ? WHERE id = ? RETURNING *", granted_by, call_id):
        await note(sql, row["guild_id"], call_id, granted_by, Action.GRANT, "")


async def _change_what_is_shown(sql: Sql, record: Record, *, hidden: bool) -> None:
    match record:
        case CallRecord():
            await sql.execute("UPDATE tool_calls SET card_due = 1 WHERE id = ?", record.id)
        case ExchangeRecord():
            await sql.execute("UPDATE exchanges SET redraw_due = 1 WHERE id = ?", record.id)
            await sql.execute("UPDATE turns SET hidden = ? WHERE id = ?", hidden, record.id)
            # The exchange's cards follow it, except for a card that a moderator has hidden separately.
            await sql.execute(
                f"""UPDATE tool_calls SET hidden = ?, card_due = 1
                WHERE turn_id = ? AND coalesce(({_LAST_HIDING}), '') <> 'hide'""",
                hidden,
                record.id,
            )
            await quotes.remove_those_of_turn(sql, record.id)
            await log_entries.outdate(sql, record.id)
    if hidden:
        await conversations.revise(sql, record.conversation_id, record.turn_id)


async def note(
    sql: Sql, guild_id: int, subject_id: int, member_id: int, action: Action, words: str, *, alert: bool = False
) -> None:
    """Record who did what to a record, and have its log entry show that."""
    await insert(
        sql,
        "reviews",
        id=new_id(),
        subject_id=subject_id,
        guild_id=guild_id,
        member_id=member_id,
        action=action,
        note=words,
    )
    await log_entries.touch(sql, guild_id, subject_id, alert=alert)
