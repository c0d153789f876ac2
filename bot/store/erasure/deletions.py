"""Takes deleted messages, threads and servers out of the database."""

import json
from collections.abc import Collection, Iterable

from bot.domain.answers import Paginate, on_one_page
from bot.domain.drafts import DraftState
from bot.store import attachments, calls, channels, conversations, messages, parts, posts, quotes
from bot.store.database import Sql, first, placeholders
from bot.store.guilds import STILL_HERE, note_departure
from bot.store.moderation import drafts, exchanges, records
from bot.store.table_rules import AFTER_GRACE, DELETE
from bot.store.tables import BLANK_MESSAGE, TABLES


async def delete_message(sql: Sql, message_id: int, pages_of: Paginate = on_one_page) -> int:
    """Take a member's message or a post of the bot out of the history. Returns the turn that loses a question, or 0."""
    row = await messages.row_of(sql, message_id)
    ids = (row["id"], row["copy_id"]) if row else (message_id,)
    await quotes.remove(sql, f"source_id IN {placeholders(ids)}", *ids)
    if row is None:
        await _delete_post(sql, message_id, pages_of)
        return 0
    await sql.execute(f"UPDATE messages SET {BLANK_MESSAGE} WHERE id = ?", row["id"])
    await attachments.remove(sql, row["id"])
    await sql.execute("DELETE FROM quotes WHERE message_id = ?", row["id"])
    await conversations.revise(sql, row["conversation_id"], row["turn_id"])
    await exchanges.refresh_for(sql, row)
    await drafts.lapse_with(sql, row)
    return int(row["turn_id"]) if row["asks"] else 0


async def _delete_post(sql: Sql, post_id: int, pages_of: Paginate) -> None:
    query = "SELECT turn_id, conversation_id, turns.parts FROM posts JOIN turns ON turns.id = turn_id"
    row = await first(sql, f"{query} WHERE posts.id = ?", post_id)
    if row is None:
        return
    shown = await posts.parts_shown(sql, row["turn_id"])
    kept = []
    for position, part in enumerate(json.loads(row["parts"])):
        showing = [other for other, positions in shown.items() if position in positions]
        if post_id not in showing:
            kept.append(parts.without_provider_data(part))  # that data may repeat the deleted words
            continue
        pages = parts.pages_in(part, pages_of) if "text" in part else []
        number = showing.index(post_id)
        later = [] if post_id == showing[-1] else pages[number + 1 :]  # the last post stands for all the rest
        kept.append(parts.with_only(part, [*pages[:number], *later]))
    await sql.execute("UPDATE turns SET parts = ? WHERE id = ?", parts.dump(kept), row["turn_id"])
    await calls.erase_provider_files(sql, "turn_id = ? AND card_id = ?", row["turn_id"], post_id)
    await posts.remove(sql, post_id)
    await exchanges.refresh(sql, row["turn_id"])
    await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def delete_unanswered(sql: Sql, guild_id: int, member_id: int, turn_ids: Collection[int]) -> set[int]:
    """Delete the member's messages that belong to these turns. Returns the turns that lose a question."""
    rows = await sql.fetch(
        f"""SELECT m.id FROM messages m JOIN conversations c ON c.id = conversation_id
        WHERE author_id = ? AND guild_id = ? AND turn_id IN {placeholders(turn_ids)}""",
        member_id,
        guild_id,
        *turn_ids,
    )
    return {await delete_message(sql, row["id"]) for row in rows}


async def guilds(sql: Sql) -> list[int]:
    """Return the servers that have data which would go if they removed the bot, and are not known to have done so."""
    tables = [table.name for table in TABLES if table.on_leave in (DELETE, AFTER_GRACE) and not table.server_via]
    rows = await sql.fetch(" UNION ".join(f"SELECT guild_id FROM {table} WHERE {STILL_HERE}" for table in tables))
    return [row["guild_id"] for row in rows if row["guild_id"] > 0]


async def conversations_in(sql: Sql, guild_id: int, channel_id: int | None) -> list[int]:
    """Return the ids of the conversations in a thread or a channel, or with None, in the whole server."""
    query = "SELECT id FROM conversations WHERE guild_id = ?"
    if channel_id is None:
        rows = await sql.fetch(query, guild_id)
    else:
        rows = await sql.fetch(f"{query} AND (id = ? OR channel_id = ?)", guild_id, channel_id, channel_id)
    return [row["id"] for row in rows]


async def delete_conversations(sql: Sql, ids: Iterable[int]) -> None:
    rows = [(conversation_id,) for conversation_id in ids]
    of_its_turns = "turn_id IN (SELECT id FROM turns WHERE conversation_id = ?)"
    for row in rows:
        await calls.erase_provider_files(sql, of_its_turns, *row)
        await calls.end_waits(sql, of_its_turns, *row)
        await drafts.lapse(sql, DraftState.OUTDATED, "conversation_id = ?", *row)
        await exchanges.lose_thread(sql, *row)
    await sql.execute_many("DELETE FROM conversations WHERE id = ?", rows)
    await sql.execute_many("DELETE FROM channels WHERE id = ?", rows)
    for row in rows:
        await quotes.remove(sql, "channel_id = ?", *row)  # other threads may have linked to this one


async def leave_guild(sql: Sql, guild_id: int) -> None:
    """Delete what goes at once when a server removes the bot, and start the grace period for the rest."""
    await calls.erase_provider_files(sql, "guild_id = ?", guild_id)
    await channels.forget_server(sql, guild_id)
    await note_departure(sql, guild_id)
    await records.remove(sql, "exchanges", "guild_id = ?", guild_id)
    for table in reversed(TABLES):
        if table.on_leave == DELETE:
            await sql.execute(f"DELETE FROM {table.name} WHERE {table.in_servers('guild_id = ?')}", guild_id)
