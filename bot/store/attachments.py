"""Stores the files of messages and of their quotes, as the text and the scaled pictures that were read from them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable

from bot.domain.calls import File
from bot.domain.history import Attachment
from bot.store import phrases, post_cleanup
from bot.store.database import Row, Sql, first, insert, placeholders
from bot.store.post_cleanup import CleanupAction

WHOLE = 2**30  # characters


async def add(sql: Sql, message_id: int, attachments: Iterable[Attachment]) -> None:
    for position, item in enumerate(attachments):
        await insert(
            sql,
            "attachments",
            message_id=message_id,
            position=position,
            id=item.id,
            quote_id=item.quote_id,
            name=item.name,
            label=phrases.pack(item.label),
            page=item.page,
            problem=phrases.pack(item.problem),
            caveat=phrases.pack(item.caveat),
            left_out=item.left_out,
            text=item.text,
            spoken=item.spoken,
            whole=json.dumps(item.whole, ensure_ascii=False) if item.whole else "",
            media_type=item.image.media_type if item.image else "",
            data=item.image.data if item.image else b"",
        )


async def own_ids(sql: Sql, message_id: int) -> list[int]:
    """Return the ids of the message's own files, in the order in which they were sent."""
    query = "SELECT id FROM attachments WHERE message_id = ? AND quote_id = 0 AND id <> 0 ORDER BY position"
    return list(dict.fromkeys(row["id"] for row in await sql.fetch(query, message_id)))


async def renumber(sql: Sql, message_id: int, file_ids: Iterable[int]) -> None:
    """Give a message's files the ids of a proxy's new uploads, since a recording is found by its id."""
    rows = [(new, message_id, old) for old, new in zip(await own_ids(sql, message_id), file_ids, strict=False)]
    await sql.execute_many("UPDATE attachments SET id = ? WHERE message_id = ? AND quote_id = 0 AND id = ?", rows)


async def keep_only(sql: Sql, message_id: int, quote_id: int, file_ids: Collection[int]) -> int:
    """Delete the files of a message or a quote that are not among `file_ids`, and return how many were deleted."""
    kept = (0, *file_ids)  # a file without an id, such as an embed's picture, cannot be removed by an edit
    return await remove(sql, message_id, f"quote_id = ? AND id NOT IN {placeholders(kept)}", quote_id, *kept)


async def remove(sql: Sql, message_id: int, condition: str = "TRUE", *arguments: object) -> int:
    """Delete a message's files, and return how many.

    A recording's transcript is also taken out of the reply that shows it.
    """
    query = f"DELETE FROM attachments WHERE message_id = ? AND {condition} RETURNING spoken"
    gone = await sql.fetch(query, message_id, *arguments)
    if any(row["spoken"] for row in gone):
        query = """SELECT t.id AS turn_id, guild_id, c.id FROM turns t JOIN conversations c ON c.id = conversation_id
            WHERE t.id IN (SELECT turn_id FROM messages WHERE id = ?
                UNION SELECT id FROM turns WHERE question_id = ? AND state <> 'replaced')"""
        for row in await sql.fetch(query, message_id, message_id):
            await post_cleanup.add(sql, row["turn_id"], row["guild_id"], row["id"], CleanupAction.TRIM)
    return len(gone)


async def of_messages(sql: Sql, ids: Collection[int], *, images: int, characters: int) -> dict[int, list[Attachment]]:
    """Load the files of these messages.

    Only the newest `images` pictures get their data, and each text is cut to `characters`, taken from both ends.
    """
    half = characters // 2
    rows = await sql.fetch(
        f"""SELECT message_id, position, id, quote_id, name, label, page, problem, caveat, media_type, spoken,
        left_out + length(text) AS length,
        CASE WHEN length(text) <= {2 * half} THEN text
            ELSE substr(text, 1, {half}) || substr(text, length(text) - {half} + 1) END AS text
        FROM attachments WHERE message_id IN {placeholders(ids)} ORDER BY message_id DESC, position DESC""",
        *ids,
    )
    found: defaultdict[int, list[Attachment]] = defaultdict(list)
    for row in rows:
        image = None
        if row["media_type"]:
            images -= 1
            image = File(row["name"], row["media_type"], await _image(sql, row) if images >= 0 else b"")
        attachment = Attachment(
            id=row["id"],
            name=row["name"],
            label=phrases.unpack(row["label"]),
            text=row["text"],
            image=image,
            problem=phrases.unpack(row["problem"]),
            caveat=phrases.unpack(row["caveat"]),
            left_out=row["length"] - len(row["text"]),
            page=row["page"],
            quote_id=row["quote_id"],
            spoken=bool(row["spoken"]),
        )
        found[row["message_id"]].insert(0, attachment)
    return found


async def words_of(sql: Sql, file_id: int) -> str:
    """Return the stored transcript of a recording, or "" if there is none."""
    row = await first(sql, "SELECT text FROM attachments WHERE id = ? AND spoken = 1 LIMIT 1", file_id)
    return str(row["text"]) if row else ""


async def heard_in(sql: Sql, conversation_id: int, turn_id: int) -> tuple[str, ...]:
    rows = await sql.fetch(
        """SELECT a.text FROM messages m JOIN attachments a ON a.message_id = m.id
        WHERE conversation_id = ? AND turn_id = ? AND spoken = 1 ORDER BY m.id, position""",
        conversation_id,
        turn_id,
    )
    return tuple(row["text"] for row in rows)


async def _image(sql: Sql, item: Row) -> bytes:
    query = "SELECT data FROM attachments WHERE message_id = ? AND position = ?"
    row = await first(sql, query, item["message_id"], item["position"])
    return bytes(row["data"]) if row else b""
