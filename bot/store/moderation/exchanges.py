"""Keeps a searchable copy of each turn's question and reply for moderators, and updates that copy with every change."""

import json
from collections.abc import Iterable, Iterator, Sequence

from bot.domain.answers import readable
from bot.domain.history import GO_ON
from bot.domain.ids import title_id
from bot.domain.rules import Shards
from bot.domain.turns import Text, TurnState
from bot.store import parts, servers
from bot.store.database import Row, Sql, first, served_by
from bot.store.knowledge import corrections
from bot.store.moderation import log_entries
from bot.store.posts import CHANNEL_OF_RECORD
from bot.store.spacing import spaced

_AT_ISSUE = "(watched <> '' OR EXISTS (SELECT 1 FROM reviews WHERE subject_id = exchanges.id))"
MARKED = f"({_AT_ISSUE} OR exchanges.draft NOT IN ('', 'unfinished'))"  # so it outlives its words
_BATCH = 100


async def add(sql: Sql, turn_id: int) -> None:
    """Create a turn's exchange, unless it has one. Turns outside servers get none, since they have no moderators."""
    added = await sql.execute(
        """INSERT INTO exchanges
        (id, guild_id, channel_id, conversation_id, private, member_id, member_name, agent, model, erased, in_channel)
        SELECT t.id, guild_id, channel_id, c.id, private, asker_id, asker_name, t.agent, t.model, erased,
        CASE WHEN t.question_id < c.in_channel_until THEN 1 ELSE 0 END
        FROM turns t JOIN conversations c ON c.id = t.conversation_id WHERE t.id = ? AND guild_id > 0
        ON CONFLICT DO NOTHING""",
        turn_id,
    )
    if added:
        await refresh(sql, turn_id)


async def refresh(sql: Sql, turn_id: int) -> None:
    """Copy the turn's words as they are now."""
    row = await first(
        sql,
        f"""SELECT t.id, guild_id, t.conversation_id, pending, question, reply, question_id, parts, state,
        {_AT_ISSUE} AS at_issue FROM exchanges JOIN turns t ON t.id = exchanges.id WHERE t.id = ?""",
        turn_id,
    )
    if row is None:
        return
    is_evidence = row["at_issue"] and row["state"] == TurnState.REPLACED  # a retry is no way out of a review
    reply = row["reply"] if is_evidence else _reply_in(row["parts"])
    words = {"question": await _question_of(sql, row), "reply": reply}
    changed = [text for column, text in words.items() if text != row[column]]
    if not (changed or row["pending"]):
        return
    is_edited = row["question"] not in ("", words["question"])
    await sql.execute(
        "UPDATE exchanges SET question = ?, reply = ?, spaced = ?, pending = 0, edited = edited | ? WHERE id = ?",
        *words.values(),
        spaced(" ".join(words.values())),
        is_edited,
        turn_id,
    )
    if is_edited:
        await corrections.follow_question(sql, words["question"], "turn_id = ?", turn_id)
    if not row["pending"]:
        await log_entries.outdate(sql, turn_id)
        await watch(sql, row["guild_id"], turn_id, changed, _sources_in(row["parts"]))


async def refresh_for(sql: Sql, message: Row) -> None:
    """Refresh the exchanges of the turn that read a message, and of the turns that answered it before a retry."""
    is_title = message["id"] == title_id(message["conversation_id"])
    question_id = message["conversation_id"] if is_title else message["id"]
    earlier = await sql.fetch("SELECT id FROM turns WHERE question_id = ?", question_id)
    for turn_id in {message["turn_id"], *(row["id"] for row in earlier)}:
        await refresh(sql, turn_id)


async def watch(sql: Sql, guild_id: int, turn_id: int, texts: Sequence[str], also_shown: Iterable[str]) -> bool:
    """Tell whether `texts` hold a watched text, or what is `also_shown` to members holds a blocked one.

    A text that is new to the exchange brings it to the log and the review queue.
    """
    rules = await servers.rules(sql, guild_id)
    blocked = rules.blocklist.found_in("\n".join([*texts, *also_shown])) if rules.blocked else []
    found = dict.fromkeys([*rules.watched_in(texts), *blocked])
    row = await first(sql, "SELECT watched FROM exchanges WHERE id = ?", turn_id) if found else None
    if row is None:
        return False
    known = row["watched"].splitlines()
    if new := [text for text in found if text not in known]:
        query = "UPDATE exchanges SET watched = ?, reviewed = 0 WHERE id = ?"
        await sql.execute(query, "\n".join([*known, *new]), turn_id)
        await log_entries.touch(sql, guild_id, turn_id)
    return True


async def mark_uncited(sql: Sql, turn_id: int, *, uncited: bool) -> None:
    """Note whether a reply cites no passage, which makes its question a gap. A press of Continue is no question."""
    await sql.execute("UPDATE exchanges SET uncited = ? WHERE id = ? AND question <> ?", uncited, turn_id, GO_ON)


async def mark_failed(sql: Sql, turn_id: int) -> None:
    await sql.execute("UPDATE exchanges SET failed = 1 WHERE id = ?", turn_id)


async def lose_thread(sql: Sql, conversation_id: int) -> None:
    """Delete the exchanges of a deleted thread. A marked exchange loses only its words."""
    await corrections.lose_place(sql, conversation_id)
    for row in await sql.fetch("SELECT id FROM exchanges WHERE conversation_id = ?", conversation_id):
        await log_entries.outdate(sql, row["id"])
    await sql.execute(f"DELETE FROM exchanges WHERE conversation_id = ? AND NOT {MARKED}", conversation_id)
    query = "UPDATE exchanges SET question = '', reply = '', spaced = '', pending = 0, redraw_due = 0"
    await sql.execute(f"{query} WHERE conversation_id = ?", conversation_id)


async def redraws_due(sql: Sql, channel_id: int) -> list[int]:
    query = f"SELECT id FROM exchanges WHERE redraw_due = 1 AND {CHANNEL_OF_RECORD} = ?"
    return [row["id"] for row in await sql.fetch(query, channel_id)]


async def mark_redrawn(sql: Sql, turn_id: int, *, hidden: bool) -> None:
    await sql.execute("UPDATE exchanges SET redraw_due = 0 WHERE id = ? AND hidden = ?", turn_id, hidden)


async def fill_in(sql: Sql, shards: Shards) -> int:
    """Fill in one batch of the exchanges that were stored before there was a search, and return how many."""
    query = f"SELECT id FROM exchanges WHERE pending = 1 AND {served_by(shards)} ORDER BY id DESC LIMIT {_BATCH}"
    rows = await sql.fetch(query)
    for row in rows:
        await refresh(sql, row["id"])
        await sql.execute("UPDATE exchanges SET pending = 0 WHERE id = ?", row["id"])  # its turn may have gone
    return len(rows)


async def _question_of(sql: Sql, exchange: Row) -> str:
    rows = await sql.fetch(
        """SELECT m.id, m.text, a.name, CASE WHEN a.spoken = 1 THEN a.text END AS said FROM (
            SELECT id, text FROM messages WHERE conversation_id = ? AND turn_id = ? AND asks = 1
            UNION SELECT id, text FROM messages WHERE id = ?) m
        LEFT JOIN attachments a ON a.message_id = m.id AND a.quote_id = 0 AND a.page = 0 ORDER BY m.id, a.position""",
        exchange["conversation_id"],
        exchange["id"],
        exchange["question_id"],
    )
    texts = {row["id"]: row["text"] for row in rows}
    title: Sequence[Row] = ()
    if exchange["conversation_id"] in texts:  # it opens a thread, and a forum post often asks in its title
        title = await sql.fetch("SELECT text FROM messages WHERE id = ?", title_id(exchange["conversation_id"]))
    files = (row["said"] or f"[file {row['name']}]" for row in rows if row["name"])
    return "\n".join(filter(None, [*(row["text"] for row in title), *texts.values(), *files]))


def _reply_in(stored: str) -> str:
    decoded = (parts.decode(part, {}) for part in json.loads(stored))
    return "\n\n".join(readable(part) for part in decoded if isinstance(part, Text) and part.text.strip())


def _sources_in(stored: str) -> Iterator[str]:
    for part in json.loads(stored):
        for citation in part.get("citations", ()):
            yield f"{citation['source']['title']} {citation['source']['url']}"
