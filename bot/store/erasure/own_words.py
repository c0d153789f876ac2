"""Finds a member's words in the bot's own posts, which the member cannot delete, and has them taken down."""

import json

from bot.store import parts, post_cleanup
from bot.store.database import Sql
from bot.store.post_cleanup import CleanupAction
from bot.store.posts import CHANNEL_OF_RECORD, CHANNEL_OF_TURN


async def take_down(sql: Sql, member_id: int, in_the_server: str) -> None:
    """Queue the changes to those posts. Call it before the member's rows go. `in_the_server` tests `guild_id`."""
    await _threads(sql, member_id, in_the_server)
    await _transcripts_and_notes(sql, member_id, in_the_server)
    await _cited_titles(sql, member_id, in_the_server)


async def _threads(sql: Sql, member_id: int, in_the_server: str) -> None:
    """Queue the renaming of threads that are named after the member's words.

    A thread is named after its first question, or if that has no words, after what the question replies to.
    """
    rows = await sql.fetch(
        f"""SELECT id, guild_id FROM conversations WHERE owned = 1 AND {in_the_server} AND id IN (
            SELECT id FROM conversations WHERE starter_id = ?
            UNION SELECT message_id FROM quotes JOIN messages m ON m.id = message_id
            WHERE quotes.author_id = ? AND kind = 'reply' AND (m.text = '' OR m.text LIKE '[%]'))
        AND guild_id > 0""",
        member_id,
        member_id,
    )
    for row in rows:
        await post_cleanup.add(sql, row["id"], row["guild_id"], row["id"], CleanupAction.ANONYMISE)


async def _transcripts_and_notes(sql: Sql, member_id: int, in_the_server: str) -> None:
    """Queue the deletion of the member's transcripts and of the cards that show their notes.

    A transcript is its turn's first post, and shows none of the turn's parts.
    """
    rows = await sql.fetch(
        f"""SELECT p.id, guild_id, {CHANNEL_OF_TURN} AS shown_in FROM messages m
        JOIN attachments a ON a.message_id = m.id AND a.spoken = 1
        JOIN conversations c ON c.id = m.conversation_id
        JOIN turns t ON t.conversation_id = c.id AND (t.id = m.turn_id OR t.question_id = m.id)
        JOIN posts p ON p.id = (SELECT min(id) FROM posts WHERE turn_id = t.id) AND p.parts = ''
        WHERE m.author_id = ? AND guild_id >= 0 AND {in_the_server}
        UNION SELECT card_id, guild_id, {CHANNEL_OF_RECORD} FROM tool_calls
        WHERE member_id = ? AND personal = 1 AND card_id <> 0 AND {in_the_server}""",
        member_id,
        member_id,
    )
    for row in rows:
        await post_cleanup.add(sql, row["id"], row["guild_id"], row["shown_in"], CleanupAction.DELETE)


async def _cited_titles(sql: Sql, member_id: int, in_the_server: str) -> None:
    """Take the titles of the member's posts and messages out of the sources under other members' answers."""
    pages = await sql.fetch(
        f"""SELECT DISTINCT url, guild_id FROM page_messages JOIN pages p ON p.id = page_id
        JOIN sources s ON s.id = source_id WHERE author_id = ? AND url <> '' AND {in_the_server}""",
        member_id,
    )
    for guild_id in {page["guild_id"] for page in pages}:
        urls = {page["url"] for page in pages}
        citing = await sql.fetch(
            """SELECT t.id, parts FROM turns t JOIN conversations c ON c.id = conversation_id
            WHERE guild_id = ? AND lookups <> '[]' AND parts LIKE ?""",
            guild_id,
            f"%{parts.DISCORD_LINK}%",
        )
        for turn in citing:
            if any(f'"{url}"' in turn["parts"] for url in urls):
                stored = parts.dump(map(parts.without_titles_of_messages, json.loads(turn["parts"])))
                await sql.execute("UPDATE turns SET parts = ? WHERE id = ?", stored, turn["id"])
                await sql.execute("UPDATE exchanges SET redraw_due = 1 WHERE id = ?", turn["id"])
