"""Stores corrections, and keeps the page that each has in the knowledge in step with it.

The corrections of one channel are the pages of one source, which exists for as long as it has any.
"""

from collections.abc import Collection
from dataclasses import fields, replace

from bot.domain.corrections import Correction
from bot.domain.knowledge import KnowledgeSource
from bot.domain.rules import Shards
from bot.store import conversations, post_cleanup
from bot.store.database import Sql, insert, placeholders, served_by
from bot.store.knowledge import pages, sources, wording
from bot.store.knowledge.passages import Indexed
from bot.store.post_cleanup import CleanupAction

NOT_IN_THE_KNOWLEDGE = """NOT EXISTS (SELECT 1 FROM pages
    WHERE pages.source_id = corrections.source_id AND key = CAST(corrections.id AS TEXT))"""


async def add(sql: Sql, correction: Correction, source: KnowledgeSource | None) -> Correction:
    """Store a correction in place of its reply's earlier one, and make it a page of the source if there is one."""
    await withdraw(sql, "turn_id = ?", correction.turn_id)
    if source:
        existing = (own for own in await sources.of_guilds(sql, [source.guild_id]) if own.location == source.location)
        correction = replace(correction, source_id=(next(existing, None) or await sources.add(sql, source)).id)
        await _save_page(sql, correction)
    await insert(sql, "corrections", **vars(correction))
    await _mark_reply(sql, correction.turn_id, corrected=True)
    return correction


async def find(sql: Sql, condition: str, *arguments: object) -> list[Correction]:
    rows = await sql.fetch(f"SELECT * FROM corrections WHERE {condition} ORDER BY id", *arguments)
    return [Correction(**{field.name: row[field.name] for field in fields(Correction)}) for row in rows]


async def get(sql: Sql, correction_id: int) -> Correction | None:
    return next(iter(await find(sql, "id = ?", correction_id)), None)


async def of_turn(sql: Sql, turn_id: int) -> Correction | None:
    return next(iter(await find(sql, "turn_id = ?", turn_id)), None)


async def in_thread(sql: Sql, conversation_id: int, *, after: int, until: int) -> list[Correction]:
    return await find(sql, "conversation_id = ? AND id > ? AND id <= ?", conversation_id, after, until)


async def involving(sql: Sql, message_id: int) -> list[Correction]:
    """Return the corrections whose own post, or whose question, this message is."""
    return await find(sql, "post_id = ? OR question_id = ?", message_id, message_id)


async def unposted(sql: Sql, shards: Shards) -> list[Correction]:
    return await find(sql, f"post_id = 0 AND {served_by(shards)}")


async def behind(sql: Sql, passage_ids: Collection[int]) -> dict[int, Correction]:
    """Return the correction that each of these passages holds."""
    query = f"SELECT c.id, key FROM passages c JOIN pages p ON p.id = page_id WHERE c.id IN {placeholders(passage_ids)}"
    passage_of = {int(row["key"]): row["id"] for row in await sql.fetch(query, *passage_ids)}
    return {passage_of[own.id]: own for own in await find(sql, f"id IN {placeholders(passage_of)}", *passage_of)}


async def note_post(sql: Sql, correction: Correction, post_id: int) -> None:
    """Store which post shows a correction. If that has been withdrawn meanwhile, the post goes."""
    await sql.execute("UPDATE corrections SET post_id = ? WHERE id = ?", post_id, correction.id)
    if stored := await get(sql, correction.id):
        await _refresh_page(sql, stored)
    else:
        await _take_post_down(sql, replace(correction, post_id=post_id))


async def follow_question(sql: Sql, still_asked: str, condition: str, *arguments: object) -> None:
    """Take out of the matching corrections those of the asker's words that are not `still_asked`."""
    for correction in await find(sql, condition, *arguments):
        question = wording.remaining(correction.question, correction.staff_wording, still_asked)
        if question != correction.question:
            await sql.execute("UPDATE corrections SET question = ? WHERE id = ?", question, correction.id)
            await _refresh_page(sql, replace(correction, question=question))
            await conversations.revise(sql, correction.conversation_id, correction.id)


async def lose_place(sql: Sql, place_id: int) -> None:
    """Follow a thread's or a channel's deletion. The staff's words stay if the knowledge still has them."""
    there = "(conversation_id = ? OR channel_id = ?)"
    await sql.execute(f"DELETE FROM corrections WHERE {there} AND {NOT_IN_THE_KNOWLEDGE}", place_id, place_id)
    await follow_question(sql, "", "conversation_id = ?", place_id)


async def forget(sql: Sql, member_id: int, in_the_server: str) -> None:
    """Erase a member's own corrections, and their words in those of others. `in_the_server` tests `guild_id`."""
    await withdraw(sql, f"author_id = ? AND {in_the_server}", member_id)
    await follow_question(sql, "", f"asker_id = ? AND {in_the_server}", member_id)


async def withdraw(sql: Sql, condition: str, *arguments: object) -> None:
    """Undo the matching corrections: their posts, their pages and the marks on their replies."""
    for correction in await find(sql, condition, *arguments):
        await sql.execute("DELETE FROM corrections WHERE id = ?", correction.id)
        await remove_page(sql, correction.source_id, str(correction.id))
        await _take_post_down(sql, correction)
        await _mark_reply(sql, correction.turn_id, corrected=False)
        await conversations.revise(sql, correction.conversation_id, correction.id)


async def remove_page(sql: Sql, source_id: int, key: str) -> None:
    """Take a correction out of the knowledge. Its thread keeps it."""
    if await pages.known(sql, source_id, [key]):
        await pages.remove(sql, source_id, key)
        await sql.execute("DELETE FROM sources WHERE id = ? AND pages = 0", source_id)


async def _refresh_page(sql: Sql, correction: Correction) -> None:
    if await pages.known(sql, correction.source_id, [str(correction.id)]):
        await _save_page(sql, correction)


async def _save_page(sql: Sql, correction: Correction) -> None:
    page = correction.as_page()
    await pages.save(sql, correction.source_id, page, list(map(Indexed.of, page.chunks)), began_at=0)


async def _take_post_down(sql: Sql, correction: Correction) -> None:
    if correction.post_id > 0:
        await post_cleanup.add(sql, correction.post_id, correction.guild_id, correction.shown_in, CleanupAction.DELETE)


async def _mark_reply(sql: Sql, turn_id: int, *, corrected: bool) -> None:
    """Have a reply redrawn with or without its mark. An erased one stays as it is, since its text is not stored."""
    if await sql.execute("UPDATE turns SET corrected = ? WHERE id = ? AND erased = 0", corrected, turn_id):
        await sql.execute("UPDATE exchanges SET redraw_due = 1 WHERE id = ?", turn_id)
