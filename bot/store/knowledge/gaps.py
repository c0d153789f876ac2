"""Finds gaps in the knowledge: the questions that ended with no citation, a thumbs-down or a handover."""

from collections import defaultdict
from collections.abc import Sequence

from bot.domain.audit import Visibility
from bot.domain.records import Gap
from bot.store.database import Sql
from bot.store.knowledge.terms import search_terms
from bot.store.moderation.audit import visible

_STEM = 5  # letters
_ALIKE = 0.5
_FIRST_OF_A_CASE = """SELECT (SELECT min(id) FROM exchanges WHERE conversation_id = cases.id) FROM cases
    WHERE guild_id = {guild_id:d} AND (called_at > {since:d} OR replied_at > {since:d})
    AND (called_at <> 0 OR solved_at = 0 OR replied_at < solved_at)"""
_REASONS = {
    "no citation": "uncited = 1",
    "👎": "reported = 1 AND EXISTS (SELECT 1 FROM reviews WHERE subject_id = c.id AND action = 'dislike')",
    "handed over": f"id IN ({_FIRST_OF_A_CASE})",
}


async def recent(sql: Sql, visibility: Visibility, *, since: int, limit: int) -> list[Gap]:
    """Return the gaps since an id, newest first, and up to `limit` for each reason."""
    seen, arguments = visible(visibility)
    rows = {}
    reasons = defaultdict(set)
    for reason, condition in _REASONS.items():
        query = f"""SELECT id, question, conversation_id FROM exchanges c WHERE {seen} AND id > ? AND question <> ''
            AND {condition.format(guild_id=visibility.guild_id, since=since)} ORDER BY id DESC LIMIT ?"""
        for row in await sql.fetch(query, *arguments, since, limit):
            rows[row["id"]] = row
            reasons[row["id"]].add(reason)
    links = await _links(sql, visibility.guild_id, since)
    home = f"https://discord.com/channels/{visibility.guild_id}"
    return [
        Gap(
            row["question"],
            f"{home}/{links.get(row['conversation_id'], row['conversation_id'])}",
            frozenset(reasons[n]),
            n,
        )
        for n, row in sorted(rows.items(), reverse=True)
    ]


def grouped(found: Sequence[Gap]) -> list[list[Gap]]:
    """A question joins the group with whose first it shares the most words, if that is half of theirs."""
    groups: list[tuple[set[str], list[Gap]]] = []
    for gap in found:
        stems = {term[:_STEM] for term in search_terms(gap.question[:2000])} or {gap.question}
        likeness = [2 * len(stems & theirs) / (len(stems) + len(theirs)) for theirs, _ in groups]
        if max(likeness, default=0) >= _ALIKE:
            groups[likeness.index(max(likeness))][1].append(gap)
        else:
            groups.append((stems, [gap]))
    return sorted((members for _, members in groups), key=len, reverse=True)


async def _links(sql: Sql, guild_id: int, since: int) -> dict[int, str]:
    """Return the link paths of the questions in text channels that were not answered in a thread."""
    query = """SELECT id, channel_id FROM conversations WHERE guild_id = ? AND id > ?
        AND (pending_title <> '' OR in_channel_until <> 0)"""
    return {row["id"]: f"{row['channel_id']}/{row['id']}" for row in await sql.fetch(query, guild_id, since)}
