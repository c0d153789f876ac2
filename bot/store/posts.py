"""The Discord messages that show each turn."""

from collections.abc import Sequence

from bot.store.database import Sql, insert, marks, pack_ids, replacing


async def save(sql: Sql, post_id: int, turn_id: int, parts: Sequence[int], call_ids: Sequence[int]) -> None:
    if await sql.fetch("SELECT 1 FROM turns WHERE id = ?", turn_id):
        await insert(sql, "posts", replacing("id", "parts"), id=post_id, turn_id=turn_id, parts=pack_ids(parts))
    if call_ids:
        await sql.execute(f"UPDATE tool_calls SET card_id = ? WHERE id IN {marks(call_ids)}", post_id, *call_ids)


async def remove(sql: Sql, post_id: int) -> None:
    await sql.execute("DELETE FROM posts WHERE id = ?", post_id)


async def of_turn(sql: Sql, turn_id: int) -> list[int]:
    return [row["id"] for row in await sql.fetch("SELECT id FROM posts WHERE turn_id = ? ORDER BY id", turn_id)]
