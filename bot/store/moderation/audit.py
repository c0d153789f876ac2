"""Runs moderators' searches through tool calls and exchanges."""

import re
from collections.abc import Sequence

from bot.domain.audit import ResultPage, Selection, Tally, Visibility
from bot.domain.records import CallRecord, Conduct, ExchangeRecord, Record
from bot.store.database import Row, SearchIndex, Sql, placeholders
from bot.store.moderation import records
from bot.store.spacing import spaced

CALLS = SearchIndex("call_index", "tool_calls", ("query", "result"))
EXCHANGES = SearchIndex("exchange_index", "exchanges", ("question", "reply"))
SYMBOL_SEARCH_ROWS = 20_000

# Each status has its SQL condition, and its tags in the index.
_MARKS = {
    "flagged": ("c.flagged = 1", ["isflagged"]),
    "reported": ("c.reported = 1 AND c.reviewed = 0", ["isreported", "isunreviewed"]),
    "unreviewed": ("c.reviewed = 0", ["isunreviewed"]),
    "reviewed": ("c.reviewed = 1", ["isreviewed"]),
    "hidden": ("c.hidden = 1", ["ishidden"]),
}


async def search_calls(sql: Sql, visibility: Visibility, selection: Selection, page: ResultPage) -> list[CallRecord]:
    return await records.of_calls(sql, await _search(sql, CALLS, visibility, selection, page))


async def search_exchanges(
    sql: Sql, visibility: Visibility, selection: Selection, page: ResultPage
) -> list[ExchangeRecord]:
    return await records.of_exchanges(sql, await _search(sql, EXCHANGES, visibility, selection, page))


async def exchanges_before(sql: Sql, visibility: Visibility, record: Record, limit: int) -> list[ExchangeRecord]:
    """Return the last exchanges of a record's thread that came before it and have a reply, oldest first."""
    condition, arguments = visible(visibility)
    rows = await sql.fetch(
        f"""SELECT * FROM exchanges c WHERE {condition} AND conversation_id = ? AND id < ? AND reply <> ''
        AND draft IN ('', 'sent', 'edited') ORDER BY id DESC LIMIT ?""",
        *arguments,
        record.conversation_id,
        record.turn_id,
        limit,
    )
    return await records.of_exchanges(sql, rows[::-1])


async def conduct_of(sql: Sql, visibility: Visibility, member_id: int) -> Conduct:
    condition, arguments = visible(visibility)
    flags = 0
    for table in (CALLS.table, EXCHANGES.table):
        query = f"SELECT count(*) AS n FROM {table} c WHERE {condition} AND member_id = ? AND flagged = 1"
        flags += (await sql.fetch(query, *arguments, member_id))[0]["n"]
    query = "SELECT count(*) AS n FROM changes WHERE suspends = 1 AND about_id = ? AND guild_id = ?"
    return Conduct(flags, (await sql.fetch(query, member_id, visibility.guild_id))[0]["n"])


async def tally(sql: Sql, visibility: Visibility, selection: Selection) -> list[Tally]:
    source, _, arguments = await _matching(sql, CALLS, visibility, selection)
    rows = await sql.fetch(
        f"""SELECT c.name, c.agent, c.member_id, count(*) AS calls,
        count(CASE WHEN c.state = 'failed' THEN 1 END) AS failed
        FROM {source} GROUP BY c.name, c.agent, c.member_id""",
        *arguments,
    )
    return [Tally(row["name"], row["agent"], row["member_id"], row["calls"], row["failed"]) for row in rows]


async def recent_tools(sql: Sql, visibility: Visibility) -> list[str]:
    return sorted({row["name"] for row in await _search(sql, CALLS, visibility, Selection(), ResultPage(200))})


def visible(visibility: Visibility) -> tuple[str, list[object]]:
    """Return `Visibility.covers` as a SQL condition on the alias `c`, with its arguments."""
    if visibility.channels is None:
        return "c.guild_id = ?", [visibility.guild_id]
    let_in = (
        f"c.member_id = ? OR c.conversation_id = ? OR c.channel_id IN {placeholders(visibility.private_threads_in)}"
    )
    condition = (
        f"c.guild_id = ? AND c.channel_id IN {placeholders(visibility.channels)} AND (c.private = 0 OR {let_in})"
    )
    inside = (visibility.member_id, visibility.inside_id, *visibility.private_threads_in)
    return condition, [visibility.guild_id, *visibility.channels, *inside]


async def _search(
    sql: Sql, index: SearchIndex, visibility: Visibility, selection: Selection, page: ResultPage
) -> Sequence[Row]:
    """Return one page of the matching rows, newest first."""
    if visibility.channels == frozenset():
        return []
    source, id_column, arguments = await _matching(sql, index, visibility, selection)
    beyond, order = (">", "ASC") if page.upwards else ("<", "DESC")
    query = f"SELECT c.* FROM {source} AND {id_column} {beyond} ? ORDER BY {id_column} {order} LIMIT ? OFFSET ?"
    rows = await sql.fetch(query, *arguments, page.from_id, page.size, page.skip)
    return rows[::-1] if page.upwards else rows


async def _matching(
    sql: Sql, index: SearchIndex, visibility: Visibility, selection: Selection
) -> tuple[str, str, list[object]]:
    """Return the FROM and WHERE of a selection, the column to order it by, and its arguments."""
    condition, arguments = visible(visibility)
    conditions = [condition]
    tags = [[f"g{visibility.guild_id}"]]
    if visibility.channels:
        tags.append([f"c{channel_id}" for channel_id in visibility.channels])

    def require(condition: str, *values: object, tagged: Sequence[str] = ()) -> None:
        conditions.append(condition)
        arguments.extend(values)
        tags.extend([tag] for tag in tagged)

    if selection.member_id:
        require("c.member_id = ?", selection.member_id, tagged=[f"m{selection.member_id}"])
    if selection.tool:
        require("c.name = ?", selection.tool, tagged=[f"t{selection.tool.encode().hex()}"])
    if selection.status in _MARKS:
        condition, tagged = _MARKS[selection.status]
        require(condition, tagged=tagged)
    elif selection.status:
        require("c.state = ?", selection.status, tagged=[f"is{selection.status}"])

    # Stray punctuation beside real words is no part of the search.
    words = [spaced(term) or term for term in selection.text.split() if any(map(str.isalnum, term))]
    scan = await sql.scan(index, words, tags)
    if selection.text.strip() and not words:  # no index holds symbols, so only the newest rows are read through
        pattern = "%" + re.sub(r"[%_!]", r"!\g<0>", selection.text.strip()) + "%"
        either = " OR ".join(f"c.{column} LIKE ? ESCAPE '!'" for column in index.columns)
        require(f"({either})", *[pattern] * len(index.columns))
        oldest = f"SELECT id FROM {index.table} WHERE guild_id = ? ORDER BY id DESC LIMIT 1 OFFSET {SYMBOL_SEARCH_ROWS}"
        require(f"{scan.id_column} > coalesce(({oldest}), 0)", visibility.guild_id)
    require(scan.condition, *scan.arguments)
    if selection.since:
        require(f"{scan.id_column} >= ?", selection.since)
    return f"{scan.source} WHERE {' AND '.join(conditions)}", scan.id_column, arguments
