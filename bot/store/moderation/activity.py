"""Counts a server's questions, and finds the posts in its help channels that are still open."""

from bot.domain.audit import OpenPost, QuestionCounts, Visibility
from bot.store.database import Sql
from bot.store.moderation.audit import visible

_OLDEST_SHOWN = 5


async def question_counts(sql: Sql, visibility: Visibility, first_id: int) -> QuestionCounts:
    """Sum up what has been asked since an id. A question counts once, however often its answer was retried."""
    seen, arguments = visible(visibility)
    (row,) = await sql.fetch(
        f"""SELECT count(DISTINCT t.question_id) AS questions, count(DISTINCT nullif(c.member_id, 0)) AS askers,
        count(nullif(c.failed, 0)) AS failed FROM exchanges c JOIN turns t ON t.id = c.id
        WHERE {seen} AND c.id >= ? AND (t.state <> 'replaced' OR c.failed = 1 OR c.draft <> '')""",
        *arguments,
        first_id,
    )
    return QuestionCounts(row["questions"], row["askers"], row["failed"])


async def open_posts(sql: Sql, visibility: Visibility, first_id: int) -> list[OpenPost]:
    """Return the oldest of the posts since an id that are neither solved nor deleted."""
    seen, arguments = visible(visibility)
    rows = await sql.fetch(
        f"""SELECT * FROM (
            SELECT cases.id AS conversation_id, cases.guild_id, cases.channel_id, private, starter_id AS member_id,
            called_at, replied_at, pending_title, in_channel_until FROM cases JOIN conversations USING (id)
            WHERE solved_at = 0 AND cases.id >= ?
        ) c WHERE {seen} ORDER BY conversation_id LIMIT {_OLDEST_SHOWN}""",
        first_id,
        *arguments,
    )
    posts = []
    for row in rows:
        has_thread = not (row["pending_title"] or row["in_channel_until"])
        path = row["conversation_id"] if has_thread else f"{row['channel_id']}/{row['conversation_id']}"
        link = f"https://discord.com/channels/{visibility.guild_id}/{path}"
        posts.append(OpenPost(row["conversation_id"], link, bool(row["called_at"] and not row["replied_at"])))
    return posts
