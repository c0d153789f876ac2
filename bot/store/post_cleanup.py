"""Queues changes to posts that cannot be redrawn from stored data, such as deleting them (the table `leftovers`)."""

from enum import StrEnum

from bot.store.database import Sql, insert, replacing
from bot.store.posts import CHANNEL_OF_RECORD, CHANNEL_OF_TURN

_UNHIDDEN = {
    "tool_calls": f"""SELECT card_id AS post_id, guild_id, {CHANNEL_OF_RECORD} AS shown_in FROM tool_calls
        WHERE card_due = 1 AND hidden = 1 AND card_id <> 0 AND {{}}""",
    "exchanges": f"""SELECT p.id AS post_id, guild_id, {CHANNEL_OF_RECORD} AS shown_in FROM posts p
        JOIN (SELECT * FROM exchanges WHERE redraw_due = 1 AND hidden = 1 AND {{}}) e ON e.id = p.turn_id""",
}


class CleanupAction(StrEnum):
    """Says what has to happen to a post. The values are stored."""

    DISARM = "disarm"  # remove its buttons
    RETIRE = "retire"  # make a log entry stop asking for approval
    DELETE = "delete"
    ANONYMISE = "anonymise"  # rename a thread of the bot's, and remove the bot's copy of its first question
    TRIM = "trim"  # cut a deleted recording out of a transcript. The id is the turn's, as the post may not exist yet


async def add(sql: Sql, post_id: int, guild_id: int, channel_id: int, action: CleanupAction) -> None:
    conflict = replacing("id", "chore") if action is CleanupAction.DELETE else "DO NOTHING"
    await insert(sql, "leftovers", conflict, id=post_id, guild_id=guild_id, channel_id=channel_id, chore=action)


async def add_unhidden_posts(sql: Sql, table: str, condition: str, *arguments: object) -> None:
    """Queue the deletion of posts on which Hide has yet to take effect.

    Call this before their calls or exchanges are deleted.
    """
    if query := _UNHIDDEN.get(table):
        for row in await sql.fetch(query.format(condition), *arguments):
            await add(sql, row["post_id"], row["guild_id"], row["shown_in"], CleanupAction.DELETE)


async def add_open_entries(sql: Sql, guild_id: int) -> None:
    """Queue the retirement of a server's log entries that may be asking for a decision on a call or a draft."""
    rows = await sql.fetch(
        """SELECT e.message_id, e.channel_id FROM log_entries e JOIN tool_calls c ON c.id = e.subject_id
        WHERE c.guild_id = ? AND e.message_id <> 0 AND (c.state = 'waiting' OR e.shown < e.version)
        UNION SELECT e.message_id, e.channel_id FROM log_entries e JOIN exchanges x ON x.id = e.subject_id
        WHERE x.guild_id = ? AND e.message_id <> 0 AND x.draft <> ''
        AND (x.draft = 'waiting' OR e.shown < e.version)""",
        guild_id,
        guild_id,
    )
    for row in rows:
        await add(sql, row["message_id"], guild_id, row["channel_id"], CleanupAction.RETIRE)


async def add_unfinished_posts(sql: Sql, turn_id: int) -> None:
    rows = await sql.fetch(
        f"""SELECT p.id, c.guild_id, {CHANNEL_OF_TURN} AS shown_in FROM posts p JOIN turns t ON t.id = p.turn_id
        JOIN conversations c ON c.id = t.conversation_id WHERE t.id = ? AND t.delivered = 0""",
        turn_id,
    )
    for row in rows:
        await add(sql, row["id"], row["guild_id"], row["shown_in"], CleanupAction.DISARM)


async def remove(sql: Sql, post_id: int, action: CleanupAction) -> None:
    await sql.execute("DELETE FROM leftovers WHERE id = ? AND chore = ?", post_id, action)


async def in_channel(sql: Sql, channel_id: int) -> dict[int, CleanupAction]:
    rows = await sql.fetch("SELECT id, chore FROM leftovers WHERE channel_id = ? ORDER BY id", channel_id)
    return {row["id"]: CleanupAction(row["chore"]) for row in rows}


async def channels_due(sql: Sql) -> dict[int, int]:
    """Return the channels with posts to clean up or to redraw, each with its guild."""
    rows = await sql.fetch(
        f"""SELECT channel_id, guild_id FROM leftovers
        UNION SELECT {CHANNEL_OF_RECORD}, guild_id FROM tool_calls WHERE card_due = 1
        UNION SELECT {CHANNEL_OF_RECORD}, guild_id FROM exchanges WHERE redraw_due = 1"""
    )
    return {row["channel_id"]: row["guild_id"] for row in rows}
