"""Stores each server's schedules, with the state of their runs."""

from dataclasses import asdict, fields

from bot.domain.rules import Shards
from bot.domain.schedules import FAILURES_TO_PAUSE, RunOutcome, Schedule
from bot.domain.turns import TurnState
from bot.store import conversations, posts, turns
from bot.store.database import Row, Sql, first, insert, replacing, served_by


async def save(sql: Sql, schedule: Schedule) -> None:
    columns = asdict(schedule)
    await insert(sql, "schedules", replacing("id", *(name for name in columns if name != "id")), **columns)


async def get(sql: Sql, schedule_id: int) -> Schedule | None:
    row = await first(sql, "SELECT * FROM schedules WHERE id = ?", schedule_id)
    return _schedule(row) if row else None


async def of_server(sql: Sql, guild_id: int) -> list[Schedule]:
    rows = await sql.fetch("SELECT * FROM schedules WHERE guild_id = ? ORDER BY lower(name)", guild_id)
    return [_schedule(row) for row in rows]


async def remove(sql: Sql, schedule_id: int) -> None:
    await sql.execute("DELETE FROM schedules WHERE id = ?", schedule_id)


async def due_by(sql: Sql, shards: Shards, moment: int) -> dict[int, int]:
    """Return the times of the schedules that are due by then, by id. One with an unfinished run is due at once."""
    rows = await sql.fetch(
        f"""SELECT id, due_at, run_id FROM schedules
        WHERE (run_id <> 0 OR (due_at <= ? AND failures < ?)) AND {served_by(shards)}""",
        moment,
        FAILURES_TO_PAUSE,
    )
    return {row["id"]: 0 if row["run_id"] else row["due_at"] for row in rows}


async def outcome_in(sql: Sql, thread_id: int) -> RunOutcome:
    """Return what has become of the question that a run's thread is opened on."""
    if await conversations.get(sql, thread_id) is None:
        return RunOutcome.NOT_SHOWN
    turn = await first(sql, "SELECT id, state, delivered FROM turns WHERE question_id = ? ORDER BY id DESC", thread_id)
    if turn is None:
        return RunOutcome.PENDING if await turns.next_question(sql, thread_id) else RunOutcome.CALLED_OFF
    if turn["state"] in (TurnState.FAILED, TurnState.INTERRUPTED):
        return RunOutcome.FAILED
    if not turn["delivered"]:
        return RunOutcome.PENDING
    if not await posts.of_turn(sql, turn["id"]):
        return RunOutcome.NOT_SHOWN
    return RunOutcome.ANSWERED if turn["state"] == TurnState.DONE else RunOutcome.CALLED_OFF


def _schedule(row: Row) -> Schedule:
    return Schedule(**{field.name: row[field.name] for field in fields(Schedule)})
