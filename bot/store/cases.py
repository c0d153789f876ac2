"""Records what became of each thread in a help channel. Such a case has the id of its conversation."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from bot.domain.channels import Outcomes
from bot.domain.history import Conversation
from bot.domain.ids import new_id, time_of
from bot.domain.turns import Turn, TurnState
from bot.store import post_cleanup
from bot.store.database import Row, Sql, first, insert
from bot.store.post_cleanup import CleanupAction

MOST_COUNTED = 50_000


async def add(sql: Sql, conversation: Conversation) -> None:
    await insert(sql, "cases", id=conversation.id, guild_id=conversation.guild_id, channel_id=conversation.channel_id)


async def note_call(sql: Sql, case_id: int) -> None:
    await sql.execute("UPDATE cases SET called_at = ? WHERE id = ? AND called_at = 0", new_id(), case_id)


async def note_reply(sql: Sql, case_id: int, message_id: int) -> None:
    """Record the first reply of a helper or a moderator."""
    await sql.execute("UPDATE cases SET replied_at = ? WHERE id = ? AND replied_at = 0", message_id, case_id)


async def note_answer(sql: Sql, turn: Turn, *, buttons_on: int) -> None:
    """Record whether the agent's last reply before the case was solved is an answer. The newest one has the buttons."""
    case_id = turn.conversation_id
    is_an_answer = turn.state is TurnState.DONE or (turn.state is TurnState.STOPPED and bool(turn.text))
    query = "UPDATE cases SET answered = ? WHERE id = ? AND (solved_at = 0 OR solved_at > ?)"
    await sql.execute(query, is_an_answer, case_id, turn.id)
    row = await first(sql, "SELECT * FROM cases WHERE id = ?", case_id)
    if row is None or buttons_on == row["buttons_on"]:
        return
    is_overtaken = buttons_on < row["buttons_on"] or row["solved_at"] > buttons_on  # by a later answer, or by Solved
    if buttons_on and is_overtaken:
        await post_cleanup.add(sql, buttons_on, row["guild_id"], case_id, CleanupAction.DISARM)
    else:
        await _move_buttons(sql, row, buttons_on)


async def buttons_on(sql: Sql, case_id: int) -> int:
    row = await first(sql, "SELECT buttons_on FROM cases WHERE id = ?", case_id)
    return int(row["buttons_on"]) if row else 0


async def solve(sql: Sql, case_id: int) -> bool:
    """Mark a case as solved. Returns False if it was solved already."""
    row = await first(sql, "SELECT * FROM cases WHERE id = ?", case_id)
    if row:
        await _move_buttons(sql, row, 0)
    return bool(await sql.execute("UPDATE cases SET solved_at = ? WHERE id = ? AND solved_at = 0", new_id(), case_id))


async def solved_in(sql: Sql, guild_id: int, channel_id: int) -> set[int]:
    """Return the ids of a channel's cases that were solved without the forum's tag."""
    query = "SELECT id FROM cases WHERE guild_id = ? AND channel_id = ? AND solved_at <> 0 AND tagged = 0"
    return {row["id"] for row in await sql.fetch(query, guild_id, channel_id)}


async def differs_in_tag(sql: Sql, case_id: int, *, tagged: bool) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM cases WHERE id = ? AND tagged <> ?", case_id, tagged))


async def follow_tag(sql: Sql, case_id: int, *, tagged: bool) -> None:
    """Solve a case when its post gets the solved tag, and reopen the case when the tag is taken off.

    A case that was solved without a tag stays solved.
    """
    if tagged:
        await solve(sql, case_id)
        await sql.execute("UPDATE cases SET tagged = 1 WHERE id = ?", case_id)
    else:
        await sql.execute("UPDATE cases SET tagged = 0, solved_at = 0 WHERE id = ? AND tagged = 1", case_id)


async def outcomes(sql: Sql, guild_id: int, since: int) -> list[Outcomes]:
    query = f"SELECT * FROM cases WHERE guild_id = ? AND id >= ? ORDER BY id DESC LIMIT {MOST_COUNTED}"
    by_channel = defaultdict(list)
    for row in await sql.fetch(query, guild_id, since):
        by_channel[row["channel_id"]].append(row)
    return [_outcomes(channel_id, rows) for channel_id, rows in by_channel.items()]


def _outcomes(channel_id: int, rows: Sequence[Row]) -> Outcomes:
    handed_over = [row for row in rows if _was_handed_over(row)]
    solved = [row for row in rows if row["solved_at"] and not _was_handed_over(row)]
    waits = [_wait(row) for row in handed_over if row["replied_at"]]
    return Outcomes(
        channel_id,
        solved_by_agent=sum(row["answered"] for row in solved),
        handed_over=len(handed_over),
        solved_otherwise=sum(not row["answered"] for row in solved),
        still_open=len(rows) - len(handed_over) - len(solved),
        solved_after_handover=sum(bool(row["solved_at"]) for row in handed_over),
        median_wait=median(waits) if waits else None,
    )


def _was_handed_over(row: Row) -> bool:
    """Tell whether a helper was called or replied before the case was solved."""
    return any(at and (not row["solved_at"] or at < row["solved_at"]) for at in (row["called_at"], row["replied_at"]))


def _wait(row: Row) -> float:
    """Return the seconds until a helper replied: from the call for helpers, or without one, from the question."""
    began = row["called_at"] if 0 < row["called_at"] < row["replied_at"] else row["id"]
    return time_of(row["replied_at"]) - time_of(began)


async def _move_buttons(sql: Sql, case: Row, post_id: int) -> None:
    if case["buttons_on"]:
        await post_cleanup.add(sql, case["buttons_on"], case["guild_id"], case["id"], CleanupAction.DISARM)
    await sql.execute("UPDATE cases SET buttons_on = ? WHERE id = ?", post_id, case["id"])
