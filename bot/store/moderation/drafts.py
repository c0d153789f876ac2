"""Stores what becomes of drafts.

A draft is a turn that is flagged `draft`, which keeps it out of every history. Its state is a column of its exchange,
so the log, the queue and the rules on who may read what apply to it as to any exchange.
"""

import json
from collections import defaultdict

from bot.domain import clock
from bot.domain.audit import Visibility
from bot.domain.drafts import LIFETIME, DraftCounts, DraftState
from bot.domain.ids import id_at, title_id
from bot.domain.phrases import Phrase, Remark
from bot.store import conversations, parts, turn_rows
from bot.store.database import Row, Sql
from bot.store.moderation import exchanges, log_entries

_OPEN = "draft IN ('writing', 'waiting')"


async def begin(sql: Sql, turn_id: int) -> None:
    await sql.execute("UPDATE exchanges SET draft = 'writing' WHERE id = ?", turn_id)


async def hand_in(sql: Sql, turn_id: int) -> bool:
    """Put a finished draft before the staff. Returns False if it has lapsed while it was being written."""
    query = "UPDATE exchanges SET draft = 'waiting' WHERE id = ? AND draft = 'writing' RETURNING guild_id"
    rows = await sql.fetch(query, turn_id)
    for row in rows:
        await sql.execute("UPDATE turns SET delivered = 1 WHERE id = ?", turn_id)
        await log_entries.touch(sql, row["guild_id"], turn_id, alert=True)
    return bool(rows)


async def decide(sql: Sql, turn_id: int, state: DraftState) -> bool:
    """Give a waiting draft its outcome. If several members decide at once, exactly one gets True."""
    return bool(await sql.execute("UPDATE exchanges SET draft = ? WHERE id = ? AND draft = 'waiting'", state, turn_id))


async def rewrite(sql: Sql, turn_id: int, text: str) -> None:
    """Put a person's words in place of all that the model wrote."""
    for row in await sql.fetch("SELECT parts FROM turns WHERE id = ?", turn_id):
        rewritten = parts.dump(parts.rewritten(json.loads(row["parts"]), text))
        remarks = turn_rows.dump_remarks([Remark(Phrase("Staff have edited this answer."))])
        query = "UPDATE turns SET parts = ?, remarks = ?, may_continue = 0 WHERE id = ?"
        await sql.execute(query, rewritten, remarks, turn_id)
    await exchanges.refresh(sql, turn_id)


async def release(sql: Sql, conversation_id: int, turn_id: int) -> None:
    """Make a draft a part of the history, and an answer that is due to be shown."""
    await sql.execute("UPDATE turns SET draft = 0, delivered = 0 WHERE id = ?", turn_id)
    await conversations.revise(sql, conversation_id, turn_id)


async def empty(sql: Sql, turn_id: int) -> None:
    """Delete the words of a draft that will not be sent. Its question stays in the history, without an answer."""
    query = "UPDATE turns SET state = 'replaced', parts = '[]', delivered = 1"
    await sql.execute(f"{query} WHERE id = ? AND state <> 'running' AND erased = 0", turn_id)
    await exchanges.refresh(sql, turn_id)


async def any_open(sql: Sql, conversation_id: int) -> bool:
    return bool(await sql.fetch(f"SELECT 1 FROM exchanges WHERE {_OPEN} AND conversation_id = ?", conversation_id))


async def lapse(sql: Sql, state: DraftState, condition: str, *arguments: object) -> None:
    """End the drafts of the matching exchanges. One that is still being written is emptied when it is finished."""
    query = f"UPDATE exchanges SET draft = ? WHERE {_OPEN} AND {condition} RETURNING id"
    for row in await sql.fetch(query, state, *arguments):
        await empty(sql, row["id"])
        await log_entries.outdate(sql, row["id"])


async def lapse_with(sql: Sql, message: Row) -> None:
    """End the draft that answers this message, which has changed or gone. A post's title is part of its question."""
    if message["asks"] or message["id"] == title_id(message["conversation_id"]):
        await lapse(sql, DraftState.OUTDATED, "id = ?", message["turn_id"])


async def lapse_answered(sql: Sql, conversation_id: int, helper_id: int, message_id: int) -> None:
    """End the drafts for other members' questions that came before a helper's message."""
    condition = "member_id <> ? AND id IN (SELECT id FROM turns WHERE conversation_id = ? AND question_id < ?)"
    await lapse(sql, DraftState.ANSWERED, condition, helper_id, conversation_id, message_id)


async def lapse_expired(sql: Sql, condition: str, *arguments: object) -> None:
    await lapse(sql, DraftState.EXPIRED, f"id < ? AND {condition}", id_at(clock.now() - LIFETIME), *arguments)


async def counts(sql: Sql, visibility: Visibility, since: int) -> DraftCounts:
    """Count the drafts of the channels that a member may see, by channel and state."""
    rows = await sql.fetch(
        """SELECT channel_id, draft, count(*) AS n FROM exchanges
        WHERE guild_id = ? AND id >= ? AND draft NOT IN ('', 'writing', 'unfinished') GROUP BY channel_id, draft""",
        visibility.guild_id,
        since,
    )
    found: defaultdict[int, dict[DraftState, int]] = defaultdict(dict)
    for row in rows:
        if visibility.channels is None or row["channel_id"] in visibility.channels:
            found[row["channel_id"]][DraftState(row["draft"])] = row["n"]
    return found
