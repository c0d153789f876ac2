"""Every way in which stored content goes away."""

import json
import time
from collections.abc import Collection, Iterable, Sequence

from bot.domain.answers import Paginate, on_one_page
from bot.domain.ids import new_id
from bot.domain.rules import Shards
from bot.store import calls, channels, conversations, leftovers, messages, parts, posts, quotes, usage
from bot.store.database import Row, Sql, first, insert, marks, replacing

_BATCH = 500
_BLANK_MESSAGE = "gone = 1, asks = 0, text = '', author_id = 0, author_name = '', author_roles = ''"


async def delete_message(sql: Sql, message_id: int, pages_of: Paginate = on_one_page) -> int:
    """Take a member's message or a post of the bot out of the history. Returns the id of the turn that it upsets."""
    row = await messages.row_of(sql, message_id)
    ids = (row["id"], row["copy_id"]) if row else (message_id,)
    await quotes.remove(sql, f"source_id IN {marks(ids)}", *ids)
    if row is None:
        await _delete_post(sql, message_id, pages_of)
        return 0
    await sql.execute(f"UPDATE messages SET {_BLANK_MESSAGE} WHERE id = ?", row["id"])
    for table in ("attachments", "quotes"):
        await sql.execute(f"DELETE FROM {table} WHERE message_id = ?", row["id"])
    await conversations.revise(sql, row["conversation_id"], row["turn_id"])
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
            kept.append(parts.without_provider_data(part))  # which may repeat what is deleted
            continue
        pages = parts.pages_in(part, pages_of) if "text" in part else []
        number = showing.index(post_id)
        later = [] if post_id == showing[-1] else pages[number + 1 :]  # the last post stands for all the rest
        kept.append(parts.with_only(part, [*pages[:number], *later]))
    await sql.execute("UPDATE turns SET parts = ? WHERE id = ?", parts.dump(kept), row["turn_id"])
    await calls.erase_provider_files(sql, "turn_id = ? AND card_id = ?", row["turn_id"], post_id)
    await posts.remove(sql, post_id)
    await conversations.revise(sql, row["conversation_id"], row["turn_id"])


async def delete_unanswered(sql: Sql, guild_id: int, member_id: int, turn_ids: Collection[int]) -> set[int]:
    """Delete the member's messages that belong to these turns. Returns the turns that this upsets."""
    rows = await sql.fetch(
        f"""SELECT m.id FROM messages m JOIN conversations c ON c.id = conversation_id
        WHERE author_id = ? AND guild_id = ? AND turn_id IN {marks(turn_ids)}""",
        member_id,
        guild_id,
        *turn_ids,
    )
    return {await delete_message(sql, row["id"]) for row in rows}


async def guilds(sql: Sql) -> list[int]:
    return [
        row["guild_id"] for row in await sql.fetch("SELECT DISTINCT guild_id FROM conversations WHERE guild_id > 0")
    ]


async def turn_shown_in(sql: Sql, post_id: int) -> int:
    row = await first(sql, "SELECT turn_id FROM posts WHERE id = ?", post_id)
    return int(row["turn_id"]) if row else 0


async def conversations_in(sql: Sql, guild_id: int, channel_id: int | None) -> list[int]:
    """The conversations of a thread or a channel, or with None, of the whole server."""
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
    await sql.execute_many("DELETE FROM conversations WHERE id = ?", rows)
    await sql.execute_many("DELETE FROM channels WHERE id = ?", rows)
    for row in rows:
        await quotes.remove(sql, "channel_id = ?", *row)  # which other threads have linked to


async def leave_guild(sql: Sql, guild_id: int) -> None:
    await calls.erase_provider_files(sql, "guild_id = ?", guild_id)
    await channels.forget_server(sql, guild_id)
    for table in ("conversations", "channels", "preferences", "log_entries", "notices", "leftovers"):
        await sql.execute(f"DELETE FROM {table} WHERE guild_id = ?", guild_id)


async def turns_led_by(sql: Sql, member_id: int) -> Sequence[Row]:
    """The turns that read a message of the member, those since replaced too, and whether the member `asked`."""
    return await sql.fetch(
        """SELECT turn_id AS id, conversation_id, asks AS asked FROM messages WHERE author_id = ? AND turn_id <> 0
        UNION SELECT id, conversation_id, 1 FROM turns WHERE asker_id = ?
        UNION SELECT id, conversation_id, 1 FROM turns WHERE question_id IN (
            SELECT id FROM messages WHERE author_id = ?)""",
        member_id,
        member_id,
        member_id,
    )


async def forget(sql: Sql, member_id: int) -> int:
    """Erase a member everywhere. Returns the number of tool calls that went too."""
    await insert(sql, "forgotten", replacing("member_id", "forgotten_at"), member_id=member_id, forgotten_at=new_id())
    erased_calls = await _delete_unmarked_calls(sql, "member_id = ?", member_id)
    for turn in await turns_led_by(sql, member_id):
        turn_id = turn["id"]
        conversation_id = turn["conversation_id"]
        if turn["asked"]:  # a bystander cannot wipe the record of what someone else had a tool do
            erased_calls += await _delete_unmarked_calls(sql, "turn_id = ?", turn_id)
        await calls.end_waits(sql, "turn_id = ?", turn_id)
        await leftovers.add_unfinished_posts(sql, turn_id)
        await sql.execute(
            """UPDATE turns SET erased = 1, delivered = 1, state = 'stopped', parts = '[]', notice = '', remarks = '[]',
            asker_id = 0, asker_name = '', asker_roles = '', payer_id = 0, payer_roles = '' WHERE id = ?""",
            turn_id,
        )
        await quotes.remove_those_of_turn(sql, turn_id)
        await conversations.revise(sql, conversation_id, turn_id)
    await quotes.remove(sql, "author_id = ?", member_id)
    for statement in (
        "DELETE FROM attachments WHERE message_id IN (SELECT id FROM messages WHERE author_id = ?)",
        "DELETE FROM quotes WHERE message_id IN (SELECT id FROM messages WHERE author_id = ?)",
        f"UPDATE messages SET {_BLANK_MESSAGE} WHERE author_id = ?",
        "UPDATE conversations SET pending_title = 'Conversation' WHERE starter_id = ? AND pending_title <> ''",
        "UPDATE turns SET payer_id = 0, payer_roles = '' WHERE payer_id = ? AND payer_id <> 0",
        "DELETE FROM preferences WHERE member_id = ?",
    ):
        await sql.execute(statement, member_id)
    return erased_calls


async def _delete_unmarked_calls(sql: Sql, condition: str, *arguments: object) -> int:
    condition = f"{condition} AND flagged = 0 AND reported = 0"
    await leftovers.add_unhidden_cards(sql, condition, *arguments)
    await leftovers.add_open_entries(sql, condition, *arguments)
    return await sql.execute(f"DELETE FROM tool_calls WHERE {condition}", *arguments)


async def prune(sql: Sql, shards: Shards, before: int) -> int:
    """Delete one batch of these shards' data that is older than an id. Returns how many rows went."""
    # The terminal's conversations belong to no server, and count as the first shard's.
    ours = f"(CASE WHEN guild_id > 0 THEN (guild_id >> 22) % {shards.count} ELSE 0 END) IN {marks(shards.ids)}"
    in_ours = f"conversation_id IN (SELECT id FROM conversations WHERE {ours})"
    await sql.execute(
        f"""UPDATE conversations SET summary = '', summary_until = 0, revision = revision + 1
        WHERE summary <> '' AND {ours} AND id IN (SELECT conversation_id FROM messages WHERE id < ?)""",
        *shards.ids,
        before,
    )
    has_old_messages = "conversation_id IN (SELECT conversation_id FROM messages WHERE id < ?)"
    await conversations.erase_provider_summaries(sql, f"{has_old_messages} AND {in_ours}", before, *shards.ids)
    await leftovers.add_unhidden_cards(sql, f"id < ? AND {ours}", before, *shards.ids)
    deleted = 0
    no_turns = "NOT EXISTS (SELECT 1 FROM turns WHERE conversation_id = conversations.id)"
    for table, old in (
        ("tool_calls", f"id < ? AND {ours}"),
        ("messages", f"id < ? AND {in_ours}"),
        ("turns", f"id < ? AND {in_ours}"),
        ("notices", f"id < ? AND {ours}"),
        ("channels", f"heard_until < ? AND {ours}"),
        ("conversations", f"active_at < ? AND {ours} AND {no_turns}"),
    ):
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE {old} LIMIT {_BATCH})"
        deleted += await sql.execute(query, before, *shards.ids)
    await sql.execute(f"DELETE FROM usage WHERE day < ? AND {ours}", usage.today() - 31, *shards.ids)
    await sql.execute(f"DELETE FROM suspensions WHERE ends_at < ? AND {ours}", time.time(), *shards.ids)
    return deleted
