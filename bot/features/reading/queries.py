"""This module holds the feature's queries. It has no table of its own."""

from collections.abc import Mapping

from bot.features.reading.results import TOOL_NAMES, parse
from bot.store import messages, servers
from bot.store.database import Sql, placeholders


async def readable_among(sql: Sql, guild_id: int, authors: Mapping[int, int]) -> set[int]:
    """Return the ids of those messages that may be shown to a model. `authors` has each one's author, by its id.

    `messages.readable` decides, but is asked only where a suspension, an erasure or a deletion can apply.
    """
    stored = await sql.fetch(
        f"""SELECT id AS shown_as, author_id, gone FROM messages WHERE id IN {placeholders(authors)}
        UNION ALL SELECT copy_id, author_id, gone FROM messages
            WHERE copy_id IN {placeholders(authors)} AND copy_id <> 0""",
        *authors,
        *authors,
    )
    real_authors = {**authors, **{row["shown_as"]: row["author_id"] for row in stored}}  # behind a proxy's copy
    people = set(real_authors.values())
    erased = await sql.fetch(f"SELECT member_id FROM erasures WHERE member_id IN {placeholders(people)}", *people)
    doubtful = {row["member_id"] for row in erased} | {it.member_id for it in await servers.suspensions(sql, guild_id)}
    gone = {row["shown_as"] for row in stored if row["gone"]}
    return {
        message_id
        for message_id, author_id in real_authors.items()
        if (author_id not in doubtful and message_id not in gone)
        or await messages.readable(sql, guild_id, author_id, message_id)
    }


async def highest_number(sql: Sql, conversation_id: int) -> int:
    """Return the highest number that a conversation's calls have given to a message, or 0."""
    rows = await sql.fetch(
        f"""SELECT c.result FROM turns t JOIN tool_calls c ON c.turn_id = t.id
        WHERE t.conversation_id = ? AND c.name IN {placeholders(TOOL_NAMES)} AND c.result LIKE '%https://%'
        ORDER BY c.ended_at DESC LIMIT 10""",  # calls of one round may end in another order than they took numbers
        conversation_id,
        *TOOL_NAMES,
    )
    return max((reference.number for row in rows for reference in parse(row["result"]).references), default=0)
