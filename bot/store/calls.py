"""Stores tool calls and the files that they made."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count

from bot.domain import clock
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase
from bot.domain.turns import Turn
from bot.store import phrases
from bot.store.database import Row, Sql, insert, placeholders, replacing
from bot.store.moderation import exchanges, log_entries
from bot.store.posts import CHANNEL_OF_RECORD
from bot.store.spacing import spaced

_WATCHED_BYTES = 30_000  # of each file, since the search holds up the database's other writes
_ERASED = Phrase("Erased on request.")
_PROGRESS = replacing(
    "id",
    "name",
    "by_provider",
    "state",
    "started_at",
    "ended_at",
    "arguments",
    "query",
    "result",
    "caption",
    "spaced",
    "grantable",
    "for_asker",
    "personal",
    "reads_only",
    "begun",
)


async def save(sql: Sql, conversation: Conversation, turn: Turn, call: ToolCall) -> None:
    if call.quiet:  # it may have got a row while its name was still arriving
        await remove(sql, [call.id])
        return
    saved = await insert(
        sql,
        "tool_calls",
        # A turn that still believes a call to be waiting must not undo a moderator's decision.
        f"{_PROGRESS} WHERE tool_calls.erased = 0 AND (excluded.state <> 'waiting' OR tool_calls.state = 'running')",
        id=call.id,
        guild_id=conversation.guild_id,
        channel_id=conversation.channel_id,
        conversation_id=conversation.id,
        in_channel=conversation.channel_of(turn) != conversation.id,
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
        grantable=call.grantable,
        for_asker=call.for_asker,
        personal=call.personal,
        reads_only=call.reads_only,
        begun=call.begun,
        arguments=call.arguments,
        query=call.query,
        result=call.result,
        caption=phrases.pack(call.caption),
        spaced=spaced(f"{call.query} {call.result}"),
    )
    if not saved:
        return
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
            description=file.description,
        )
    if call.state is not CallState.RUNNING:
        needs_a_moderator = call.state is CallState.WAITING and not call.for_asker
        await log_entries.touch(sql, conversation.guild_id, call.id, alert=needs_a_moderator)
    if await exchanges.watch(sql, conversation.guild_id, turn.id, [call.query], _output_of(call)):
        await sql.execute("UPDATE tool_calls SET watched = 1 WHERE id = ?", call.id)


def _output_of(call: ToolCall) -> Iterator[str]:
    yield call.result
    for file in call.files:
        yield f"{file.name} {file.description}"
        if file.is_text:
            yield file.data[:_WATCHED_BYTES].decode(errors="replace")


async def remove(sql: Sql, call_ids: Collection[int]) -> None:
    await sql.execute(f"DELETE FROM tool_calls WHERE id IN {placeholders(call_ids)}", *call_ids)


async def exists(sql: Sql, call_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM tool_calls WHERE id = ?", call_id))


async def expire(sql: Sql, call_id: int) -> None:
    query = "UPDATE tool_calls SET state = 'expired', ended_at = ? WHERE id = ? AND state = 'waiting'"
    await sql.execute(query, clock.now(), call_id)


async def end_waits(sql: Sql, condition: str, *arguments: object) -> None:
    """Interrupt the matching calls that wait for approval, because their turns are gone."""
    query = f"UPDATE tool_calls SET state = 'interrupted', ended_at = ? WHERE state = 'waiting' AND {condition}"
    for row in await sql.fetch(f"{query} RETURNING id, guild_id", clock.now(), *arguments):
        await log_entries.touch(sql, row["guild_id"], row["id"])


async def cards_due(sql: Sql, channel_id: int) -> dict[int, int]:
    """Return the posts whose cards have to be redrawn, each with its turn. Cards that were never posted are under 0."""
    query = f"SELECT card_id, turn_id FROM tool_calls WHERE card_due = 1 AND {CHANNEL_OF_RECORD} = ? ORDER BY id"
    return {row["card_id"]: row["turn_id"] for row in await sql.fetch(query, channel_id)}


async def on_card(sql: Sql, turn_id: int, card_id: int) -> list[ToolCall]:
    rows = await sql.fetch("SELECT * FROM tool_calls WHERE turn_id = ? AND card_id = ? ORDER BY id", turn_id, card_id)
    return await from_rows(sql, rows, files=True)


async def mark_redrawn(sql: Sql, shown: Sequence[ToolCall]) -> None:
    query = "UPDATE tool_calls SET card_due = 0 WHERE id = ? AND hidden = ?"
    await sql.execute_many(query, [(call.id, call.hidden) for call in shown])


async def of_turns(sql: Sql, turn_ids: Collection[int], *, files: bool) -> list[ToolCall]:
    if not turn_ids:
        return []
    rows = await sql.fetch(f"SELECT * FROM tool_calls WHERE turn_id IN {placeholders(turn_ids)} ORDER BY id", *turn_ids)
    return await from_rows(sql, rows, files=files)


async def newest_pictures(sql: Sql, among: Sequence[ToolCall], limit: int) -> dict[int, list[File]]:
    """Return the scaled copies of the last pictures that providers made, by call."""
    ids = [call.id for call in among if call.by_provider and not call.hidden]
    if not (ids and limit):
        return {}
    rows = await sql.fetch(
        f"""SELECT * FROM call_files WHERE call_id IN {placeholders(ids)} AND for_model = 1
        ORDER BY call_id DESC, position LIMIT ?""",
        *ids,
        limit,
    )
    pictures: defaultdict[int, list[File]] = defaultdict(list)
    for row in reversed(rows):
        pictures[row["call_id"]].append(_file(row))
    return pictures


async def erase_provider_files(sql: Sql, condition: str, *arguments: object) -> None:
    """Delete the files that a provider made in the matching calls, since they are part of the answer.

    A flagged or reported call keeps its files.
    """
    await sql.execute(
        f"""DELETE FROM call_files WHERE call_id IN (
            SELECT id FROM tool_calls WHERE by_provider = 1 AND flagged = 0 AND reported = 0 AND {condition})""",
        *arguments,
    )


async def from_rows(sql: Sql, rows: Sequence[Row], *, files: bool) -> list[ToolCall]:
    files_of: defaultdict[int, list[File]] = defaultdict(list)
    if files:
        ids = [row["id"] for row in rows]
        query = f"SELECT * FROM call_files WHERE call_id IN {placeholders(ids)} AND for_model = 0 ORDER BY position"
        for row in await sql.fetch(query, *ids):
            files_of[row["call_id"]].append(_file(row))
    return [_call(row, tuple(files_of[row["id"]])) for row in rows]


def _file(row: Row) -> File:
    return File(row["name"], row["media_type"], bytes(row["data"]), row["description"])


def _call(row: Row, files: tuple[File, ...]) -> ToolCall:
    return ToolCall(
        id=row["id"],
        name=row["name"],
        key=row["call_key"],
        arguments=row["arguments"],
        result=str(_ERASED) if row["erased"] else row["result"],
        caption=_ERASED if row["erased"] else phrases.unpack(row["caption"]),
        state=CallState(row["state"]),
        by_provider=bool(row["by_provider"]),
        started_at=row["started_at"],
        ended_at=row["ended_at"],
        decided_by=row["decided_by"],
        grantable=bool(row["grantable"]),
        for_asker=bool(row["for_asker"]),
        hidden=bool(row["hidden"]),
        personal=bool(row["personal"]),
        reads_only=bool(row["reads_only"]),
        begun=bool(row["begun"]),
        files=files,
    )
