"""Loads tool calls and exchanges as moderators see them, and removes them with their reviews and log entries."""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.drafts import DraftState
from bot.domain.ids import time_of
from bot.domain.records import Action, CallRecord, ExchangeRecord, QueueKind, Record, Review
from bot.domain.text import Json
from bot.store import calls, post_cleanup, posts, reminders
from bot.store.database import Row, Sql, first, placeholders
from bot.store.moderation import log_entries
from bot.store.parts import DISCORD_LINK

_FLAGS = ("private", "in_channel", "erased", "hidden", "flagged", "reported", "reviewed")
_COPIED = ("id", "guild_id", "channel_id", "conversation_id", "member_id", "member_name", "agent", "model")


async def get(sql: Sql, subject_id: int) -> Record | None:
    if rows := await sql.fetch("SELECT * FROM tool_calls WHERE id = ?", subject_id):
        return (await of_calls(sql, rows, files=True))[0]
    if rows := await sql.fetch("SELECT * FROM exchanges WHERE id = ?", subject_id):
        return (await of_exchanges(sql, rows))[0]
    return None


async def of_calls(sql: Sql, rows: Sequence[Row], *, files: bool = False) -> list[CallRecord]:
    turn_ids = {row["turn_id"] for row in rows}
    query = f"SELECT id, question, edited, reply FROM exchanges WHERE id IN {placeholders(turn_ids)}"
    words = {row["id"]: _words_in(row) for row in await sql.fetch(query, *turn_ids)}
    reviews = await _reviews_of(sql, rows)
    replies = await posts.of_replies(sql, turn_ids)
    return [
        CallRecord(
            **_circumstances_in(row),
            **words.get(row["turn_id"], {}),
            turn_id=row["turn_id"],
            reviews=tuple(reviews[row["id"]]),
            reply_id=next((post_id for post_id in replies[row["turn_id"]] if post_id > row["card_id"]), 0),
            call=call,
            card_id=row["card_id"],
            is_watched=bool(row["watched"]),
        )
        for row, call in zip(rows, await calls.from_rows(sql, rows, files=files), strict=True)
    ]


async def of_exchanges(sql: Sql, rows: Sequence[Row]) -> list[ExchangeRecord]:
    reviews = await _reviews_of(sql, rows)
    replies = await posts.of_replies(sql, [row["id"] for row in rows])
    return [
        ExchangeRecord(
            **_circumstances_in(row),
            **_words_in(row),
            turn_id=row["id"],
            reviews=tuple(reviews[row["id"]]),
            reply_id=next(iter(replies[row["id"]]), 0),
            watched=tuple(row["watched"].splitlines()),
            calls=tuple(await calls.of_turns(sql, [row["id"]], files=False)),
            draft=DraftState(row["draft"]),
            question_link=await _question_link(sql, row) if DraftState(row["draft"]).is_unsent else "",
        )
        for row in rows
    ]


async def _question_link(sql: Sql, exchange: Row) -> str:
    """Return the link to a draft's question. That stands in the channel, unless it has a thread to stand in."""
    query = "SELECT question_id, pending_title FROM turns t JOIN conversations c ON c.id = t.conversation_id"
    row = await first(sql, f"{query} WHERE t.id = ?", exchange["id"])
    if row is None:
        return ""
    place_id = exchange["channel_id"] if row["pending_title"] or exchange["in_channel"] else exchange["conversation_id"]
    return f"{DISCORD_LINK}{exchange['guild_id']}/{place_id}/{row['question_id']}"


def own_to(table: str, member_id: int) -> str:
    """Return a condition on `c`: the member asked or retried, or may have, since they erased their data afterwards."""
    turn_id = "c.turn_id" if table == "tool_calls" else "c.id"
    return f"""(c.member_id = {member_id:d}
        OR {turn_id} IN (SELECT id FROM turns WHERE payer_id = {member_id:d} AND payer_id <> 0)
        OR (c.member_id = 0 AND EXISTS (SELECT 1 FROM erasures e WHERE e.member_id = {member_id:d} AND e.id > c.id
            AND (e.guild_id IS NULL OR e.guild_id = c.guild_id))))"""


async def is_own(sql: Sql, record: Record, member_id: int) -> bool:
    table = table_of(record)
    return bool(await sql.fetch(f"SELECT 1 FROM {table} c WHERE id = ? AND {own_to(table, member_id)}", record.id))


def table_of(record: Record) -> str:
    return "tool_calls" if isinstance(record, CallRecord) else "exchanges"


async def remove(sql: Sql, table: str, condition: str, *arguments: object, with_every_post: bool = False) -> int:
    """Delete calls, exchanges or changes. Their log entries' posts go too if those hold quotes."""
    of_them = f"subject_id IN (SELECT id FROM {table} WHERE {condition})"
    await post_cleanup.add_unhidden_posts(sql, table, condition, *arguments)
    if table == "tool_calls":
        await reminders.blank_hidden(sql, condition, *arguments)
    await log_entries.remove(sql, of_them, *arguments, with_every_post=with_every_post)
    await sql.execute(f"DELETE FROM reviews WHERE {of_them}", *arguments)
    return await sql.execute(f"DELETE FROM {table} WHERE {condition}", *arguments)


def _circumstances_in(row: Row) -> Json:
    queued_as = None if row["urgency"] is None else list(QueueKind)[row["urgency"]]
    flags = {name: bool(row[name]) for name in _FLAGS}
    return {name: row[name] for name in _COPIED} | flags | {"queued_as": queued_as}


def _words_in(exchange: Row) -> Json:
    return {"question": exchange["question"], "edited": bool(exchange["edited"]), "reply": exchange["reply"]}


async def _reviews_of(sql: Sql, rows: Sequence[Row]) -> defaultdict[int, list[Review]]:
    ids = [row["id"] for row in rows]
    found = defaultdict(list)
    for row in await sql.fetch(f"SELECT * FROM reviews WHERE subject_id IN {placeholders(ids)} ORDER BY id", *ids):
        review = Review(Action(row["action"]), row["member_id"], time_of(row["id"]), row["note"])
        found[row["subject_id"]].append(review)
    return found
