"""Erases a member's data, in one server or in all. The words go at once, and what moderators need after 30 days."""

from collections.abc import Sequence

from bot.domain.drafts import DraftState
from bot.domain.ids import DAY, new_id, time_of
from bot.store import calls, conversations, post_cleanup, quotes
from bot.store.database import Row, Sql, insert
from bot.store.erasure import own_words
from bot.store.knowledge import corrections, pages
from bot.store.moderation import drafts, exchanges, log_entries, records
from bot.store.table_rules import Delete, MemberId, Reset
from bot.store.tables import TABLES, VIA_CONVERSATION

KEPT_DAYS = 30

_NOT_AT_ISSUE = "erased = 0 AND flagged = 0 AND (reported = 0 OR reviewed = 1)"
_HAS_A_LOG = "guild_id IN (SELECT guild_id FROM servers WHERE log_channel_id <> 0)"


async def turns_led_by(sql: Sql, member_id: int, guild_id: int | None) -> Sequence[Row]:
    """Return the turns that read a message of the member, replaced ones too, each with whether the member `asked`."""
    return await sql.fetch(
        f"""SELECT * FROM (
            SELECT turn_id AS id, conversation_id, asks AS asked FROM messages WHERE author_id = ? AND turn_id <> 0
            UNION SELECT id, conversation_id, 1 FROM turns WHERE asker_id = ?
            UNION SELECT id, conversation_id, 1 FROM turns WHERE question_id IN (
                SELECT id FROM messages WHERE author_id = ?)
        ) led WHERE {_in_its_threads(guild_id)}""",
        member_id,
        member_id,
        member_id,
    )


async def may_be_indexed(sql: Sql, member_id: int) -> bool:
    """Tell whether a search index may hold words of the member's. Their usage outlasts a message that they deleted."""
    of_member = [f"{table} WHERE member_id = ?" for table in ("usage", "exchanges", "tool_calls")]
    by_member = [f"{table} WHERE author_id = ?" for table in ("messages", "quotes", "page_messages")]
    return any([await sql.fetch(f"SELECT 1 FROM {rows} LIMIT 1", member_id) for rows in (*of_member, *by_member)])


async def forget(sql: Sql, member_id: int, guild_id: int | None = None) -> None:
    """Erase a member in one server, or with None in all. The steps that find rows by the member's id come first."""
    here = _in_the_server(guild_id)
    in_threads = _in_its_threads(guild_id)
    own_messages = f"SELECT id FROM messages WHERE author_id = ? AND {in_threads}"
    led = await turns_led_by(sql, member_id, guild_id)
    await insert(sql, "erasures", member_id=member_id, id=new_id(), guild_id=guild_id)
    await own_words.take_down(sql, member_id, here)
    await _erase_calls(sql, f"member_id = ? AND {here}", member_id)
    await quotes.remove(sql, f"author_id = ? AND {_of_its_messages(guild_id)}", member_id)
    await corrections.forget(sql, member_id, here)
    await pages.outdate(sql, f"author_id = ? AND {here}", member_id)
    for statement in (
        f"DELETE FROM attachments WHERE message_id IN ({own_messages})",
        f"DELETE FROM quotes WHERE message_id IN ({own_messages})",
        f"""UPDATE conversations SET pending_title = 'Conversation'
        WHERE starter_id = ? AND pending_title <> '' AND {here}""",
        f"UPDATE exchanges SET erased = 1 WHERE member_id = ? AND {here}",
    ):
        await sql.execute(statement, member_id)
    await _apply_declared_rules(sql, member_id, guild_id)
    for turn in led:
        await _erase_turn(sql, turn)
    await records.remove(sql, "exchanges", f"member_id = ? AND {here} AND NOT {exchanges.MARKED}", member_id)
    await _change_reviews(sql, "note = ''", f"member_id = ? AND action = 'report' AND note <> '' AND {here}", member_id)


async def finish(sql: Sql, before: int) -> int:
    """Delete what was kept for moderators at the erasures before this id, and return the number of those erasures."""
    due = await sql.fetch("UPDATE erasures SET finished = 1 WHERE finished = 0 AND id < ? RETURNING *", before)
    for erasure in due:
        member_id = erasure["member_id"]
        here = _in_the_server(erasure["guild_id"])
        back_then = f"{here} AND id < {erasure['id']}"
        for table in ("tool_calls", "exchanges"):
            await records.remove(sql, table, f"member_id = ? AND {back_then}", member_id, with_every_post=True)
        involved = f"(member_id = ? OR about_id = {member_id:d}) AND {back_then}"
        await records.remove(sql, "changes", involved, member_id, with_every_post=True)
        await _change_reviews(sql, "member_id = 0, note = ''", f"member_id = ? AND {back_then}", member_id)
        day = int(time_of(erasure["id"]) // DAY)
        await sql.execute(f"DELETE FROM usage WHERE member_id = ? AND day <= ? AND {here}", member_id, day)
        await sql.execute(f"UPDATE tool_calls SET decided_by = 0 WHERE decided_by = ? AND {back_then}", member_id)
    return len(due)


async def _apply_declared_rules(sql: Sql, member_id: int, guild_id: int | None) -> None:
    for table in reversed(TABLES):
        here = "TRUE" if guild_id is None else table.in_servers(_in_the_server(guild_id))
        for personal in table.on_forget:
            match personal:
                case MemberId(column, Delete()):
                    change = f"DELETE FROM {table.name}"
                case MemberId(column, Reset(assignments)):
                    change = f"UPDATE {table.name} SET {assignments}"
                case _:
                    continue
            # With `<> 0`, the engines can use an index that leaves out the rows without a member.
            await sql.execute(f"{change} WHERE {column} = ? AND {column} <> 0 AND {here}", member_id)


async def _erase_turn(sql: Sql, turn: Row) -> None:
    turn_id = turn["id"]
    if turn["asked"]:  # a bystander cannot wipe the record of what someone else had a tool do
        await _erase_calls(sql, "turn_id = ?", turn_id)
    await calls.end_waits(sql, "turn_id = ?", turn_id)
    await drafts.lapse(sql, DraftState.OUTDATED, "id = ?", turn_id)
    await post_cleanup.add_unfinished_posts(sql, turn_id)
    await sql.execute(
        """UPDATE turns SET erased = 1, delivered = 1, state = 'stopped', parts = '[]', notice = '', remarks = '[]',
        notice_values = '{}', lookups = '[]', note_ids = '',
        asker_id = 0, asker_name = '', asker_roles = '', payer_id = 0, payer_roles = '' WHERE id = ?""",
        turn_id,
    )
    await quotes.remove_those_of_turn(sql, turn_id)
    await conversations.revise(sql, turn["conversation_id"], turn_id)
    await exchanges.refresh(sql, turn_id)
    await log_entries.outdate(sql, turn_id)


async def _erase_calls(sql: Sql, condition: str, *arguments: object) -> None:
    """Erase the matching tool calls.

    A call that is flagged or has an open report stays whole. In a server with a log, the others keep who used which
    tool.
    """
    condition = f"{condition} AND {_NOT_AT_ISSUE}"
    await records.remove(sql, "tool_calls", f"{condition} AND NOT {_HAS_A_LOG}", *arguments, with_every_post=True)
    traces = await sql.fetch(
        f"""UPDATE tool_calls SET erased = 1, arguments = '', query = '', result = '', caption = '', spaced = '',
        state = CASE WHEN state IN ('running', 'waiting', 'approved') THEN 'interrupted' ELSE state END
        WHERE {condition} RETURNING id, turn_id""",
        *arguments,
    )
    await sql.execute_many("DELETE FROM call_files WHERE call_id = ?", [(row["id"],) for row in traces])
    for turn_id in {row["turn_id"] for row in traces}:
        await log_entries.outdate(sql, turn_id)


async def _change_reviews(sql: Sql, change: str, condition: str, member_id: int) -> None:
    for row in await sql.fetch(f"UPDATE reviews SET {change} WHERE {condition} RETURNING subject_id", member_id):
        await sql.execute("UPDATE log_entries SET version = version + 1 WHERE subject_id = ?", row["subject_id"])


def _in_the_server(guild_id: int | None) -> str:
    return "TRUE" if guild_id is None else f"guild_id = {guild_id:d}"


def _in_its_threads(guild_id: int | None) -> str:
    if guild_id is None:
        return "TRUE"
    return VIA_CONVERSATION.format(_in_the_server(guild_id))


def _of_its_messages(guild_id: int | None) -> str:
    return f"EXISTS (SELECT 1 FROM messages WHERE id = quotes.message_id AND {_in_its_threads(guild_id)})"
