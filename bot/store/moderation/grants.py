"""Stores approvals that let a member use a tool for the rest of a thread."""

from fnmatch import fnmatchcase

from bot.domain.records import CallRecord
from bot.store.database import Sql, first, insert


async def add(sql: Sql, record: CallRecord, granted_by: int) -> None:
    if await sql.fetch("SELECT 1 FROM conversations WHERE id = ?", record.conversation_id):
        await insert(
            sql,
            "grants",
            conversation_id=record.conversation_id,
            member_id=record.member_id,
            tool=record.call.name,
            granted_by=granted_by,
        )


async def granted_by(sql: Sql, conversation_id: int, member_id: int, tool: str) -> int | None:
    query = "SELECT granted_by FROM grants WHERE conversation_id = ? AND member_id = ? AND tool = ?"
    row = await first(sql, query, conversation_id, member_id, tool)
    return int(row["granted_by"]) if row else None


async def withdraw_tools(sql: Sql, guild_id: int, pattern: str) -> None:
    in_server = "conversation_id IN (SELECT id FROM conversations WHERE guild_id = ?)"
    for row in await sql.fetch(f"SELECT DISTINCT tool FROM grants WHERE {in_server}", guild_id):
        if fnmatchcase(row["tool"], pattern):
            await sql.execute(f"DELETE FROM grants WHERE tool = ? AND {in_server}", row["tool"], guild_id)


async def withdraw_member(sql: Sql, guild_id: int, member_id: int) -> None:
    in_server = "conversation_id IN (SELECT id FROM conversations WHERE guild_id = ?)"
    await sql.execute(f"DELETE FROM grants WHERE member_id = ? AND {in_server}", member_id, guild_id)
