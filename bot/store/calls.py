"""Tool calls, and what moderators do about them."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count

from bot.domain.calls import Action, CallRecord, CallState, File, Review, ToolCall
from bot.domain.history import Conversation, Turn
from bot.domain.ids import new_id, time_of
from bot.store import conversations, log_entries
from bot.store.database import Row, Sql, insert, marks, replacing
from bot.store.spacing import spaced

_PROGRESS = replacing(
    "id", "name", "by_provider", "state", "started_at", "ended_at", "arguments", "query", "result", "spaced"
)
_EFFECTS = {
    Action.FLAG: "flagged = 1",
    Action.UNFLAG: "flagged = 0",
    Action.REVIEW: "reviewed = 1",
    Action.HIDE: "hidden = 1, card_due = 1",
    Action.UNHIDE: "hidden = 0, card_due = 1",
    Action.REPORT: "reported = 1, reviewed = 0",
}


async def save(sql: Sql, conversation: Conversation, turn: Turn, call: ToolCall) -> None:
    saved = await insert(
        sql,
        "tool_calls",
        # A turn that still believes a call to be waiting must not undo a moderator's decision.
        f"{_PROGRESS} WHERE excluded.state <> 'waiting' OR tool_calls.state = 'running'",
        id=call.id,
        guild_id=conversation.guild_id,
        channel_id=conversation.channel_id,
        conversation_id=conversation.id,
        private=conversation.private,
        turn_id=turn.id,
        member_id=turn.asker.id,
        member_name=turn.asker.name,
        agent=turn.agent,
        model=turn.model,
        name=call.name,
        call_key=call.key,
        by_provider=call.by_provider,
        state=call.state,
        started_at=call.started_at,
        ended_at=call.ended_at,
        arguments=call.arguments,
        query=call.query,
        result=call.result,
        spaced=spaced(f"{call.query} {call.result}"),
    )
    # Files arrive one by one, so the copies count downwards and never take an original's position.
    copies = zip(count(-1, -1), call.pictures, strict=False)
    for position, file in (*enumerate(call.files), *copies):
        await insert(
            sql,
            "call_files",
            call_id=call.id,
            position=position,
            for_model=position < 0,
            name=file.name,
            media_type=file.media_type,
            data=file.data,
        )
    if saved and call.state is not CallState.RUNNING:
        await log_entries.touch(sql, call.id, alert=call.state is CallState.WAITING)


async def exists(sql: Sql, call_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM tool_calls WHERE id = ?", call_id))


async def decide(sql: Sql, call_id: int, state: CallState, member_id: int = 0) -> bool:
    """End a call's wait. Of all who try, exactly one gets True."""
    approved = state is CallState.APPROVED
    won = await sql.execute(
        "UPDATE tool_calls SET state = ?, decided_by = ?, ended_at = ? WHERE id = ? AND state = 'waiting'",
        state,
        member_id,
        None if approved else time.time(),
        call_id,
    )
    if won and member_id:
        await _note(sql, call_id, member_id, Action.APPROVE if approved else Action.DENY, "")
    return bool(won)


async def end_waits(sql: Sql, condition: str, *arguments: object) -> None:
    """These calls have lost their turns, so nobody need decide on them."""
    query = f"UPDATE tool_calls SET state = 'interrupted', ended_at = ? WHERE state = 'waiting' AND {condition}"
    for row in await sql.fetch(f"{query} RETURNING id", time.time(), *arguments):
        await log_entries.touch(sql, row["id"], alert=False)


async def review(sql: Sql, call_id: int, member_id: int, action: Action, note: str = "") -> bool:
    """False if the call is gone, or if this member has reported it before."""
    if action is Action.REPORT and await sql.fetch(
        "SELECT 1 FROM reviews WHERE call_id = ? AND member_id = ? AND action = 'report'", call_id, member_id
    ):
        return False
    rows = await sql.fetch(
        f"UPDATE tool_calls SET {_EFFECTS[action]} WHERE id = ? RETURNING conversation_id, turn_id", call_id
    )
    for row in rows:
        await _note(sql, call_id, member_id, action, note)
        if action is Action.HIDE:
            await conversations.revise(sql, row["conversation_id"], row["turn_id"])
    return bool(rows)


async def _note(sql: Sql, call_id: int, member_id: int, action: Action, note: str) -> None:
    await insert(sql, "reviews", id=new_id(), call_id=call_id, member_id=member_id, action=action, note=note)
    await log_entries.touch(sql, call_id, alert=action is Action.REPORT)


async def get(sql: Sql, call_id: int) -> CallRecord | None:
    rows = await sql.fetch("SELECT * FROM tool_calls WHERE id = ?", call_id)
    return (await from_rows(sql, rows, files=True, reviews=True))[0] if rows else None


async def cards_due(sql: Sql, conversation_id: int) -> list[CallRecord]:
    query = "SELECT * FROM tool_calls WHERE card_due = 1 AND conversation_id = ? ORDER BY id"
    return await from_rows(sql, await sql.fetch(query, conversation_id))


async def mark_redrawn(sql: Sql, shown: Sequence[ToolCall]) -> None:
    query = "UPDATE tool_calls SET card_due = 0 WHERE id = ? AND hidden = ?"
    await sql.execute_many(query, [(call.id, call.hidden) for call in shown])


async def of_turns(sql: Sql, turn_ids: Collection[int], *, files: bool) -> list[CallRecord]:
    if not turn_ids:
        return []
    rows = await sql.fetch(f"SELECT * FROM tool_calls WHERE turn_id IN {marks(turn_ids)} ORDER BY id", *turn_ids)
    return await from_rows(sql, rows, files=files)


async def newest_pictures(sql: Sql, among: Sequence[ToolCall], limit: int) -> dict[int, list[File]]:
    """The scaled copies of the last pictures that providers made, by call."""
    ids = [call.id for call in among if call.by_provider and not call.hidden]
    if not (ids and limit):
        return {}
    rows = await sql.fetch(
        f"""SELECT * FROM call_files WHERE call_id IN {marks(ids)} AND for_model = 1
        ORDER BY call_id DESC, position LIMIT ?""",
        *ids,
        limit,
    )
    pictures: defaultdict[int, list[File]] = defaultdict(list)
    for row in reversed(rows):
        pictures[row["call_id"]].append(_file(row))
    return pictures


async def erase_provider_files(sql: Sql, condition: str, *arguments: object) -> None:
    """What a provider made is part of the answer, and goes with it unless the call is flagged or reported."""
    await sql.execute(
        f"""DELETE FROM call_files WHERE call_id IN (
            SELECT id FROM tool_calls WHERE by_provider = 1 AND flagged = 0 AND reported = 0 AND {condition})""",
        *arguments,
    )


async def from_rows(sql: Sql, rows: Sequence[Row], *, files: bool = False, reviews: bool = False) -> list[CallRecord]:
    ids = [row["id"] for row in rows]
    files_of: defaultdict[int, list[File]] = defaultdict(list)
    reviews_of: defaultdict[int, list[Review]] = defaultdict(list)
    if files:
        query = f"SELECT * FROM call_files WHERE call_id IN {marks(ids)} AND for_model = 0 ORDER BY position"
        for row in await sql.fetch(query, *ids):
            files_of[row["call_id"]].append(_file(row))
    if reviews:
        for row in await sql.fetch(f"SELECT * FROM reviews WHERE call_id IN {marks(ids)} ORDER BY id", *ids):
            entry = Review(Action(row["action"]), row["member_id"], time_of(row["id"]), row["note"])
            reviews_of[row["call_id"]].append(entry)
    return [_record(row, tuple(files_of[row["id"]]), tuple(reviews_of[row["id"]])) for row in rows]


def _file(row: Row) -> File:
    return File(row["name"], row["media_type"], bytes(row["data"]))


def _record(row: Row, files: tuple[File, ...], reviews: tuple[Review, ...]) -> CallRecord:
    call = ToolCall(
        id=row["id"],
        name=row["name"],
        key=row["call_key"],
        arguments=row["arguments"],
        result=row["result"],
        state=CallState(row["state"]),
        by_provider=bool(row["by_provider"]),
        started_at=row["started_at"],
        ended_at=row["ended_at"],
        decided_by=row["decided_by"],
        hidden=bool(row["hidden"]),
        files=files,
    )
    return CallRecord(
        call=call,
        guild_id=row["guild_id"],
        channel_id=row["channel_id"],
        conversation_id=row["conversation_id"],
        private=bool(row["private"]),
        turn_id=row["turn_id"],
        member_id=row["member_id"],
        member_name=row["member_name"],
        agent=row["agent"],
        model=row["model"],
        card_id=row["card_id"],
        flagged=bool(row["flagged"]),
        reported=bool(row["reported"]),
        reviewed=bool(row["reviewed"]),
        reviews=reviews,
    )
