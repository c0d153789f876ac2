"""Stores the agent's turns, from the moment that one is due until it has been delivered."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.domain.answers import cites_a_passage
from bot.domain.calls import ToolCall
from bot.domain.history import Conversation
from bot.domain.ids import LAST_ID, new_id_after
from bot.domain.members import Member
from bot.domain.turns import Lookup, Turn, TurnState
from bot.domain.usage import ByModel
from bot.store import attachments, calls, conversations, messages, parts, quotes, turn_rows
from bot.store.database import Row, Sql, first, insert, placeholders
from bot.store.knowledge import cited_titles
from bot.store.moderation import drafts, exchanges, log_entries

_WAITING = "conversation_id = ? AND turn_id = 0 AND asks = 1"
_UNDELIVERED = "delivered = 0 AND erased = 0 AND state <> 'running'"


async def add(sql: Sql, turn: Turn) -> None:
    """Store a new turn, together with the messages that it reads."""
    await insert(sql, "turns", **turn_rows.at_the_start(turn))
    await _claim_messages(sql, turn)
    await exchanges.add(sql, turn.id)
    if turn.draft:
        await drafts.begin(sql, turn.id)


async def _claim_messages(sql: Sql, turn: Turn) -> None:
    """Assign to a turn its asker's waiting questions, and the context up to the next member's question."""
    query = f"SELECT min(id) AS id FROM messages WHERE {_WAITING} AND author_id <> ?"
    (next_in_line,) = await sql.fetch(query, turn.conversation_id, turn.asker.id)
    context_ends_at = max(turn.question_id, next_in_line["id"] or LAST_ID)
    await sql.execute(
        """UPDATE messages SET turn_id = ? WHERE conversation_id = ? AND turn_id = 0
        AND ((asks = 1 AND author_id = ?) OR (asks = 0 AND id < ?))""",
        turn.id,
        turn.conversation_id,
        turn.asker.id,
        context_ends_at,
    )


async def next_question(sql: Sql, conversation_id: int) -> tuple[int, Member] | None:
    """Return the member who has waited longest for an answer, with the id of their newest question."""
    row = await first(
        sql,
        f"""SELECT * FROM messages WHERE {_WAITING}
        AND author_id = (SELECT author_id FROM messages WHERE {_WAITING} ORDER BY id LIMIT 1)
        ORDER BY id DESC LIMIT 1""",
        conversation_id,
        conversation_id,
    )
    return (row["id"], messages.author_of(row)) if row else None


async def is_waiting(sql: Sql, conversation_id: int, member_id: int) -> bool:
    query = f"SELECT 1 FROM messages WHERE {_WAITING} AND author_id = ? LIMIT 1"
    return bool(await sql.fetch(query, conversation_id, member_id))


async def is_for_review(sql: Sql, conversation_id: int, member_id: int) -> bool:
    """Tell whether the answer to a member's waiting questions has to be a draft, as none of them addresses the bot."""
    query = f"SELECT 1 FROM messages WHERE {_WAITING} AND author_id = ? AND for_review = 0 LIMIT 1"
    return not await sql.fetch(query, conversation_id, member_id)


async def unfinished(sql: Sql, conversation_id: int) -> Turn | None:
    row = await first(sql, "SELECT id FROM turns WHERE conversation_id = ? AND state = 'running'", conversation_id)
    return await get(sql, row["id"]) if row else None


async def count_attempt(sql: Sql, turn_id: int) -> None:
    await sql.execute("UPDATE turns SET attempts = attempts + 1 WHERE id = ?", turn_id)


async def reassign(sql: Sql, turn: Turn) -> None:
    """Store that a fallback has taken a turn over."""
    query = "UPDATE turns SET agent = ?, model = ?, provider = ? WHERE id = ?"
    await sql.execute(query, turn.agent, turn.model, turn.provider, turn.id)
    await sql.execute("UPDATE exchanges SET agent = ?, model = ? WHERE id = ?", turn.agent, turn.model, turn.id)


async def last_question(sql: Sql, conversation_id: int, turn_id: int) -> tuple[int, Member] | None:
    """Return the id and the author of the newest question that a turn read."""
    row = await first(
        sql,
        "SELECT * FROM messages WHERE conversation_id = ? AND turn_id = ? AND asks = 1 ORDER BY id DESC LIMIT 1",
        conversation_id,
        turn_id,
    )
    return (row["id"], messages.author_of(row)) if row else None


async def requesters(sql: Sql, turn_id: int) -> set[int]:
    """Return every member at whose request a turn runs. A turn that an older release began may have several askers."""
    rows = await sql.fetch(
        """SELECT author_id AS id FROM messages JOIN turns USING (conversation_id)
        WHERE turns.id = ? AND turn_id = turns.id AND asks = 1
        UNION SELECT payer_id FROM turns WHERE id = ? AND payer_id <> 0""",
        turn_id,
        turn_id,
    )
    return {row["id"] for row in rows}


async def hand_back(sql: Sql, conversation_id: int, turn_id: int) -> None:
    """If the turn still has a question, leave its messages for the next turn to read."""
    if await last_question(sql, conversation_id, turn_id):
        query = "UPDATE messages SET turn_id = 0 WHERE conversation_id = ? AND turn_id = ?"
        await sql.execute(query, conversation_id, turn_id)
        await exchanges.refresh(sql, turn_id)


async def waiting_in(sql: Sql, guild_id: int) -> list[tuple[int, Member]]:
    """Return each member with a waiting question in the server, together with that conversation's id."""
    rows = await sql.fetch(
        """SELECT DISTINCT conversation_id, author_id, author_name, author_roles
        FROM messages m JOIN conversations c ON c.id = conversation_id
        WHERE turn_id = 0 AND asks = 1 AND guild_id = ?""",
        guild_id,
    )
    return [(row["conversation_id"], messages.author_of(row)) for row in rows]


async def waive_questions_of(sql: Sql, conversation_id: int, member_id: int) -> None:
    await sql.execute(f"UPDATE messages SET asks = 0 WHERE {_WAITING} AND author_id = ?", conversation_id, member_id)


async def waive_questions(sql: Sql, conversation_id: int) -> int:
    return await sql.execute(f"UPDATE messages SET asks = 0 WHERE {_WAITING}", conversation_id)


async def waive_all_but_calls(sql: Sql, conversation_id: int) -> None:
    await sql.execute(f"UPDATE messages SET asks = 0 WHERE {_WAITING} AND calls_bot = 0", conversation_id)


async def drop_unseen(sql: Sql, turn: Turn) -> None:
    """Drop an answer that nobody has seen, and keep its question as context.

    With no other question waiting, the bot withdraws from the thread.
    """
    await sql.execute("UPDATE turns SET state = 'replaced', parts = '[]', delivered = 1 WHERE id = ?", turn.id)
    query = "UPDATE messages SET asks = 0, turn_id = 0 WHERE conversation_id = ? AND turn_id = ?"
    await sql.execute(query, turn.conversation_id, turn.id)
    await exchanges.refresh(sql, turn.id)
    if not await next_question(sql, turn.conversation_id):
        query = "UPDATE conversations SET unasked = 0, owned = 0, last_asker_id = 0 WHERE id = ? AND unasked = 1"
        await sql.execute(query, turn.conversation_id)


async def is_in_force(sql: Sql, turn_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM turns WHERE id = ? AND erased = 0", turn_id))


async def erased_among(sql: Sql, turn_ids: Collection[int]) -> set[int]:
    rows = await sql.fetch(f"SELECT id FROM turns WHERE erased = 1 AND id IN {placeholders(turn_ids)}", *turn_ids)
    return {row["id"] for row in rows}


async def lookups_of(sql: Sql, turn_id: int) -> tuple[Lookup, ...]:
    row = await first(sql, "SELECT lookups FROM turns WHERE id = ?", turn_id)
    return turn_rows.lookups_in(row) if row else ()


async def usage_of(sql: Sql, turn_id: int) -> ByModel:
    row = await first(sql, "SELECT usage, tokens, model FROM turns WHERE id = ?", turn_id)
    return turn_rows.usage_in(row) if row else {}


async def save(sql: Sql, conversation: Conversation, turn: Turn, changed_calls: Sequence[ToolCall]) -> bool:
    """Store a turn's progress. Returns False if the turn was erased meanwhile, in which case it stays erased."""
    stored = [parts.encode(part) for part in turn.parts]
    if turn.lookups:
        stored = list(map(parts.without_titles_of_messages, stored))
    has_summary = any(part.get("is_summary") for part in stored)
    if has_summary and await conversations.revised_since(sql, conversation.id, conversation.revision):
        stored = parts.without_summaries(stored)
    columns = turn_rows.progress(turn) | {"parts": parts.dump(stored)}
    changes = ", ".join(f"{column} = ?" for column in columns)
    saved = await sql.execute(f"UPDATE turns SET {changes} WHERE id = ? AND erased = 0", *columns.values(), turn.id)
    for call in changed_calls:
        if saved:
            await calls.save(sql, conversation, turn, call)
        elif await calls.exists(sql, call.id):
            # Moderators' records outlive a deleted thread, so one that exists still gets its ending.
            await calls.save(sql, conversation, turn, replace(call, files=(), pictures=()))
    if saved and not turn.running:
        if turn.replaces:
            await _settle_retry(sql, turn)
        await exchanges.refresh(sql, turn.id)
        if turn.state in (TurnState.FAILED, TurnState.INTERRUPTED):
            await exchanges.mark_failed(sql, turn.id)
        if turn.lookups and turn.state is TurnState.DONE and not cites_a_passage(turn):
            await exchanges.mark_uncited(sql, turn.id, uncited=True)
    return bool(saved)


async def add_retry(sql: Sql, holder: Turn, new: Turn) -> None:
    """Store a retry, and give it the messages of the turn that has them."""
    await insert(sql, "turns", **turn_rows.at_the_start(new))
    await _move_messages(sql, holder.conversation_id, holder.id, new.id)
    await exchanges.add(sql, new.id)


async def discard(sql: Sql, conversation_id: int, turn_id: int) -> None:
    """Empty a turn that a retry has replaced. Its posts are then due to be deleted."""
    await sql.execute("UPDATE turns SET state = 'replaced', parts = '[]', delivered = 0 WHERE id = ?", turn_id)
    await quotes.remove_those_of_turn(sql, turn_id)
    await calls.erase_provider_files(sql, "turn_id = ?", turn_id)
    await conversations.revise(sql, conversation_id, turn_id)
    await exchanges.refresh(sql, turn_id)
    await exchanges.mark_uncited(sql, turn_id, uncited=False)


async def _settle_retry(sql: Sql, retry: Turn) -> None:
    """Replace the old answer if its retry has succeeded, and otherwise give the old answer its messages back."""
    if retry.state is TurnState.DONE:
        await sql.execute("UPDATE turns SET replaces = 0 WHERE id = ?", retry.id)
        await discard(sql, retry.conversation_id, retry.replaces)
    else:
        await _move_messages(sql, retry.conversation_id, retry.id, retry.replaces)


async def _move_messages(sql: Sql, conversation_id: int, from_id: int, to_id: int) -> None:
    query = "UPDATE messages SET turn_id = ? WHERE conversation_id = ? AND turn_id = ?"
    await sql.execute(query, to_id, conversation_id, from_id)


async def next_id(sql: Sql, conversation: Conversation) -> int:
    """Make an id that sorts after all of the conversation's history, whatever the clock said when that was stored."""
    (row,) = await sql.fetch("SELECT max(id) AS id FROM turns WHERE conversation_id = ?", conversation.id)
    return new_id_after(max(row["id"] or 0, conversation.reset_at))


async def latest(sql: Sql, conversation_id: int) -> Turn | None:
    rows = await sql.fetch("SELECT * FROM turns WHERE conversation_id = ? ORDER BY id DESC LIMIT 1", conversation_id)
    return (await from_rows(sql, rows))[0] if rows else None


async def get(sql: Sql, turn_id: int) -> Turn | None:
    rows = await sql.fetch("SELECT * FROM turns WHERE id = ?", turn_id)
    for turn in await from_rows(sql, rows, files=True, titles=True):
        return replace(turn, heard=await attachments.heard_in(sql, turn.conversation_id, turn.id))
    return None


async def mark_delivered(sql: Sql, turn: Turn) -> None:
    await sql.execute("UPDATE turns SET delivered = 1 WHERE id = ? AND state = ?", turn.id, turn.state)
    await log_entries.outdate(sql, turn.id)  # the log's entries can now link to the reply


async def undelivered(sql: Sql) -> list[tuple[int, int]]:
    """Return the ids of finished turns that members have not seen whole, oldest first, each with its guild's id."""
    query = "SELECT t.id, guild_id FROM turns t JOIN conversations c ON c.id = t.conversation_id"
    rows = await sql.fetch(f"{query} WHERE {_UNDELIVERED} ORDER BY t.id")
    return [(row["id"], row["guild_id"]) for row in rows]


async def undelivered_in(sql: Sql, conversation_id: int) -> list[int]:
    query = f"SELECT id FROM turns WHERE conversation_id = ? AND {_UNDELIVERED} ORDER BY id"
    return [row["id"] for row in await sql.fetch(query, conversation_id)]


async def any_undelivered(sql: Sql, conversation_id: int) -> bool:
    return bool(await sql.fetch("SELECT 1 FROM turns WHERE conversation_id = ? AND delivered = 0", conversation_id))


async def awaiting_answer(sql: Sql) -> list[tuple[int, int]]:
    """Return the conversations with an unfinished turn or an unanswered question, each with its guild's id."""
    rows = await sql.fetch(
        """SELECT id, guild_id FROM conversations WHERE id IN (
            SELECT conversation_id FROM turns WHERE state = 'running'
            UNION SELECT conversation_id FROM messages WHERE turn_id = 0 AND asks = 1)"""
    )
    return [(row["id"], row["guild_id"]) for row in rows]


async def from_rows(
    sql: Sql, rows: Sequence[Row], *, files: bool = False, pictures: int = 0, titles: bool = False
) -> list[Turn]:
    """Load turns, with the newest `pictures` that providers made, and with `titles`, those of all their sources."""
    stored = [json.loads(row["parts"]) for row in rows]
    with_calls = [row["id"] for row, own in zip(rows, stored, strict=True) if any("call" in part for part in own)]
    found = {call.id: call for call in await calls.of_turns(sql, with_calls, files=files)}
    for call_id, copies in (await calls.newest_pictures(sql, list(found.values()), pictures)).items():
        found[call_id] = replace(found[call_id], pictures=tuple(copies))
    loaded = [turn_rows.turn_in(row, own, found) for row, own in zip(rows, stored, strict=True)]
    return await cited_titles.filled_in(sql, loaded) if titles else loaded
