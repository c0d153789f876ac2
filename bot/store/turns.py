"""The agent's turns, from the moment that one is due until it has been delivered."""

import json
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.calls import ToolCall
from bot.domain.history import Conversation, Member, Omission, Turn, TurnState
from bot.store import calls, conversations, messages, parts
from bot.store.database import Row, Sql, first, insert, pack_ids, unpack_ids


async def add(sql: Sql, turn: Turn, *, reading: int = 0) -> None:
    """Start a turn. It takes over the messages of the turn `reading`, by default those that no turn has read."""
    await insert(
        sql,
        "turns",
        id=turn.id,
        conversation_id=turn.conversation_id,
        question_id=turn.question_id,
        asker_id=turn.asker.id,
        asker_name=turn.asker.name,
        asker_roles=pack_ids(turn.asker.role_ids),
        agent=turn.agent,
        model=turn.model,
        provider=turn.provider,
        state=turn.state,
        attempts=turn.attempts,
    )
    query = "UPDATE messages SET turn_id = ? WHERE conversation_id = ? AND turn_id = ?"
    await sql.execute(query, turn.id, turn.conversation_id, reading)


async def resume(sql: Sql, conversation_id: int) -> Turn | None:
    """The conversation's unfinished turn, counted as attempted once more."""
    rows = await sql.fetch(
        "UPDATE turns SET attempts = attempts + 1 WHERE conversation_id = ? AND state = 'running' RETURNING *",
        conversation_id,
    )
    return (await from_rows(sql, rows, files=True))[0] if rows else None


async def last_question(sql: Sql, conversation_id: int, turn_id: int = 0) -> tuple[int, Member] | None:
    """The id and author of the newest question that this turn read, by default of the newest unanswered one."""
    row = await first(
        sql,
        "SELECT * FROM messages WHERE conversation_id = ? AND turn_id = ? AND asks = 1 ORDER BY id DESC LIMIT 1",
        conversation_id,
        turn_id,
    )
    return (row["id"], messages.author_of(row)) if row else None


async def askers(sql: Sql, conversation_id: int, turn_id: int) -> set[int]:
    """Everyone whose question this turn answers."""
    query = "SELECT author_id FROM messages WHERE conversation_id = ? AND turn_id = ? AND asks = 1"
    return {row["author_id"] for row in await sql.fetch(query, conversation_id, turn_id)}


async def hand_back(sql: Sql, conversation_id: int, turn_id: int) -> None:
    """If the turn still has a question, leave its messages for the next turn to read."""
    if await askers(sql, conversation_id, turn_id):
        query = "UPDATE messages SET turn_id = 0 WHERE conversation_id = ? AND turn_id = ?"
        await sql.execute(query, conversation_id, turn_id)


async def waive_questions(sql: Sql, conversation_id: int) -> None:
    await sql.execute("UPDATE messages SET asks = 0 WHERE conversation_id = ? AND turn_id = 0", conversation_id)


async def tokens(sql: Sql, turn_id: int) -> int:
    row = await first(sql, "SELECT tokens FROM turns WHERE id = ?", turn_id)
    return int(row["tokens"]) if row else 0


async def save(sql: Sql, conversation: Conversation, turn: Turn, changed_calls: Sequence[ToolCall]) -> bool:
    """False if the turn was erased meanwhile, in which case nothing of it comes back."""
    stored = [parts.encode(part) for part in turn.parts]
    if any(part.get("is_summary") for part in stored) and await conversations.revised_since(sql, conversation):
        stored = parts.without_summaries(stored)
    saved = await sql.execute(
        """UPDATE turns SET state = ?, parts = ?, notice = ?, remarks = ?, thought_seconds = ?, tokens = ?, omitted = ?
        WHERE id = ? AND erased = 0""",
        turn.state,
        parts.dump(stored),
        turn.notice,
        json.dumps(turn.remarks),
        float(turn.thought_seconds),
        turn.tokens,
        json.dumps(dict(turn.omitted)),
        turn.id,
    )
    for call in changed_calls:
        if saved:
            await calls.save(sql, conversation, turn, call)
        elif await calls.exists(sql, call.id):
            # Moderators' records outlive a deleted thread, so one that exists still gets its ending.
            await calls.save(sql, conversation, turn, replace(call, files=(), pictures=()))
    return bool(saved)


async def supersede(sql: Sql, old: Turn, new: Turn) -> Turn:
    """Give the old turn's messages to the new one, and return what is left of the old."""
    await sql.execute("UPDATE turns SET state = 'replaced', parts = '[]', delivered = 0 WHERE id = ?", old.id)
    await messages.unquote(sql, "quote_id IN (SELECT id FROM posts WHERE turn_id = ?)", old.id)
    await calls.erase_provider_files(sql, "turn_id = ?", old.id)
    await conversations.revise(sql, old.conversation_id, old.id)
    await add(sql, new, reading=old.id)
    return replace(old, state=TurnState.REPLACED, parts=())


async def latest(sql: Sql, conversation_id: int) -> Turn | None:
    rows = await sql.fetch("SELECT * FROM turns WHERE conversation_id = ? ORDER BY id DESC LIMIT 1", conversation_id)
    return (await from_rows(sql, rows))[0] if rows else None


async def get(sql: Sql, turn_id: int) -> Turn | None:
    rows = await sql.fetch("SELECT * FROM turns WHERE id = ?", turn_id)
    return (await from_rows(sql, rows, files=True))[0] if rows else None


async def mark_delivered(sql: Sql, turn: Turn) -> None:
    await sql.execute("UPDATE turns SET delivered = 1 WHERE id = ? AND state = ?", turn.id, turn.state)


async def undelivered(sql: Sql) -> list[tuple[int, int]]:
    """The ids of finished turns that members have not seen whole, oldest first, each with its guild's."""
    rows = await sql.fetch(
        """SELECT t.id, guild_id FROM turns t JOIN conversations c ON c.id = t.conversation_id
        WHERE delivered = 0 AND erased = 0 AND state <> 'running' ORDER BY t.id"""
    )
    return [(row["id"], row["guild_id"]) for row in rows]


async def awaiting_answer(sql: Sql) -> list[tuple[int, int]]:
    """The ids of conversations with an unfinished turn or an unanswered question, each with its guild's."""
    rows = await sql.fetch(
        """SELECT id, guild_id FROM conversations WHERE id IN (
            SELECT conversation_id FROM turns WHERE state = 'running'
            UNION SELECT conversation_id FROM messages WHERE turn_id = 0 AND asks = 1)"""
    )
    return [(row["id"], row["guild_id"]) for row in rows]


async def from_rows(sql: Sql, rows: Sequence[Row], *, files: bool = False, pictures: int = 0) -> list[Turn]:
    """Of the pictures that providers made, the newest `pictures` come with their calls."""
    stored = [json.loads(row["parts"]) for row in rows]
    with_calls = [row["id"] for row, own in zip(rows, stored, strict=True) if any("call" in part for part in own)]
    found = {record.call.id: record.call for record in await calls.of_turns(sql, with_calls, files=files)}
    for call_id, copies in (await calls.newest_pictures(sql, list(found.values()), pictures)).items():
        found[call_id] = replace(found[call_id], pictures=tuple(copies))
    return [
        Turn(
            id=row["id"],
            conversation_id=row["conversation_id"],
            question_id=row["question_id"],
            asker=Member(row["asker_id"], row["asker_name"], unpack_ids(row["asker_roles"])),
            agent=row["agent"],
            model=row["model"],
            provider=row["provider"],
            state=TurnState(row["state"]),
            parts=tuple(parts.decode(part, found) for part in own),
            notice=row["notice"],
            remarks=tuple(json.loads(row["remarks"])),
            thought_seconds=row["thought_seconds"],
            tokens=row["tokens"],
            attempts=row["attempts"],
            omitted={Omission(kind): until for kind, until in json.loads(row["omitted"]).items()},
        )
        for row, own in zip(rows, stored, strict=True)
    ]
