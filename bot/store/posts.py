"""Records which Discord messages show each turn."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from bot.domain.history import Outline
from bot.store.database import Sql, first, pack_ids, placeholders, replacing, unpack_ids

# These give the id of the thread or channel that holds a post: for a row of `tool_calls` or `exchanges`, and for a
# turn `t` that is joined with its conversation `c`.
CHANNEL_OF_RECORD = "(CASE WHEN in_channel = 1 THEN channel_id ELSE conversation_id END)"
CHANNEL_OF_TURN = "(CASE WHEN t.question_id < c.in_channel_until THEN c.channel_id ELSE c.id END)"


async def save(sql: Sql, post_id: int, turn_id: int, parts: Sequence[int], call_ids: Sequence[int]) -> None:
    """Record a post, unless its turn has been deleted."""
    query = "INSERT INTO posts (id, turn_id, parts) SELECT ?, id, ? FROM turns WHERE id = ? ON CONFLICT"
    await sql.execute(f"{query} {replacing('id', 'parts')}", post_id, pack_ids(parts), turn_id)
    if call_ids:
        await sql.execute(f"UPDATE tool_calls SET card_id = ? WHERE id IN {placeholders(call_ids)}", post_id, *call_ids)


async def remove(sql: Sql, post_id: int) -> None:
    await sql.execute("DELETE FROM posts WHERE id = ?", post_id)


async def among(sql: Sql, message_ids: Collection[int]) -> dict[int, int]:
    """Return those of these messages that show a turn, each with that turn's id."""
    rows = await sql.fetch(f"SELECT id, turn_id FROM posts WHERE id IN {placeholders(message_ids)}", *message_ids)
    return {row["id"]: row["turn_id"] for row in rows}


async def turn_shown_in(sql: Sql, post_id: int) -> int:
    return (await among(sql, [post_id])).get(post_id, 0)


async def of_turn(sql: Sql, turn_id: int) -> list[int]:
    return [row["id"] for row in await sql.fetch("SELECT id FROM posts WHERE turn_id = ? ORDER BY id", turn_id)]


async def parts_shown(sql: Sql, turn_id: int) -> dict[int, frozenset[int]]:
    """Return for each of a turn's posts, oldest first, the positions of the parts that it shows."""
    rows = await sql.fetch("SELECT id, parts FROM posts WHERE turn_id = ? ORDER BY id", turn_id)
    return {row["id"]: unpack_ids(row["parts"]) for row in rows}


async def outline(sql: Sql, conversation_id: int, limit: int) -> list[Outline]:
    """Return the newest posts of a conversation's delivered turns. The posts of other turns may still change."""
    rows = await sql.fetch(
        f"""SELECT p.id, nullif({CHANNEL_OF_TURN}, c.id) AS outside FROM posts p
        JOIN turns t ON t.id = p.turn_id JOIN conversations c ON c.id = t.conversation_id
        WHERE t.conversation_id = ? AND t.delivered = 1 AND t.erased = 0 ORDER BY t.id DESC LIMIT ?""",
        conversation_id,
        limit,
    )
    return [Outline(row["id"], row["id"], channel_id=row["outside"] or 0) for row in rows]


async def agent_of(sql: Sql, post_id: int) -> str:
    row = await first(sql, "SELECT agent FROM posts JOIN turns ON turns.id = turn_id WHERE posts.id = ?", post_id)
    return str(row["agent"]) if row else ""


async def of_replies(sql: Sql, turn_ids: Collection[int]) -> defaultdict[int, list[int]]:
    """Return each turn's posts in order, without the cards of tool calls."""
    rows = await sql.fetch(
        f"""SELECT id, turn_id FROM posts p WHERE turn_id IN {placeholders(turn_ids)}
        AND NOT EXISTS (SELECT 1 FROM tool_calls c WHERE c.turn_id = p.turn_id AND card_id = p.id) ORDER BY id""",
        *turn_ids,
    )
    found = defaultdict(list)
    for row in rows:
        found[row["turn_id"]].append(row["id"])
    return found
