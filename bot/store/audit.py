"""Moderators' searches through tool calls."""

import re

from bot.domain.audit import Selection, Tally, Visibility
from bot.domain.calls import CallRecord
from bot.domain.ids import LAST_ID
from bot.store import calls
from bot.store.database import Sql, marks
from bot.store.spacing import spaced

_MARKS = {
    "flagged": "c.flagged = 1",
    "reported": "c.reported = 1",
    "unreviewed": "c.reviewed = 0",
    "reviewed": "c.reviewed = 1",
    "hidden": "c.hidden = 1",
}
SYMBOL_SEARCH_CALLS = 20_000


async def search(
    sql: Sql, visibility: Visibility, selection: Selection, *, before: int, limit: int, skip: int = 0
) -> list[CallRecord]:
    """The newest matching calls with ids below `before`."""
    source, id_column, arguments = _matching(sql, visibility, selection)
    query = f"SELECT c.* FROM {source} AND {id_column} < ? ORDER BY {id_column} DESC LIMIT ? OFFSET ?"
    return await calls.from_rows(sql, await sql.fetch(query, *arguments, before, limit, skip), reviews=True)


async def tally(sql: Sql, visibility: Visibility, selection: Selection) -> list[Tally]:
    source, _, arguments = _matching(sql, visibility, selection)
    rows = await sql.fetch(
        f"""SELECT c.name, c.agent, c.member_id, count(*) AS calls,
        count(CASE WHEN c.state = 'failed' THEN 1 END) AS failed
        FROM {source} GROUP BY c.name, c.agent, c.member_id""",
        *arguments,
    )
    return [Tally(row["name"], row["agent"], row["member_id"], row["calls"], row["failed"]) for row in rows]


async def recent_tools(sql: Sql, visibility: Visibility) -> list[str]:
    return sorted(
        {record.call.name for record in await search(sql, visibility, Selection(), before=LAST_ID, limit=200)}
    )


def _matching(sql: Sql, visibility: Visibility, selection: Selection) -> tuple[str, str, list[object]]:
    """The FROM and WHERE of a selection, the column to order it by, and its arguments."""
    conditions: list[str] = []
    arguments: list[object] = []
    tags: list[list[str]] = []

    def require(condition: str, *values: object, tagged: list[str] | None = None) -> None:
        conditions.append(condition)
        arguments.extend(values)
        if tagged:
            tags.append(tagged)

    require("c.guild_id = ?", visibility.guild_id, tagged=[f"g{visibility.guild_id}"])
    if visibility.channels is not None:
        require(
            f"c.channel_id IN {marks(visibility.channels)}",
            *visibility.channels,
            tagged=[f"c{c}" for c in visibility.channels],
        )
        let_in = f"c.member_id = ? OR c.channel_id IN {marks(visibility.private_threads_in)}"
        require(f"(c.private = 0 OR {let_in})", visibility.member_id, *visibility.private_threads_in)
    if selection.member_id:
        require("c.member_id = ?", selection.member_id, tagged=[f"m{selection.member_id}"])
    if selection.tool:
        require("c.name = ?", selection.tool, tagged=[f"t{selection.tool.encode().hex()}"])
    if selection.status in _MARKS:
        require(_MARKS[selection.status], tagged=[f"is{selection.status}"])
    elif selection.status:
        require("c.state = ?", selection.status, tagged=[f"is{selection.status}"])

    # Stray punctuation beside real words is no part of the search.
    words = [spaced(term) or term for term in selection.text.split() if any(map(str.isalnum, term))]
    scan = sql.scan(words, tags)
    if selection.text.strip() and not words:  # no index holds symbols, so only the newest calls are read through
        pattern = "%" + re.sub(r"[%_!]", r"!\g<0>", selection.text.strip()) + "%"
        require("(c.query LIKE ? ESCAPE '!' OR c.result LIKE ? ESCAPE '!')", pattern, pattern)
        oldest = f"SELECT id FROM tool_calls WHERE guild_id = ? ORDER BY id DESC LIMIT 1 OFFSET {SYMBOL_SEARCH_CALLS}"
        require(f"{scan.id_column} > coalesce(({oldest}), 0)", visibility.guild_id)
    require(scan.condition, *scan.arguments)
    if selection.since:
        require(f"{scan.id_column} >= ?", selection.since)
    return f"{scan.source} WHERE {' AND '.join(conditions)}", scan.id_column, arguments
