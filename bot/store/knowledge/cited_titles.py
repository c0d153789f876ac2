"""Fills in the titles of the Discord posts that a stored answer cites, for as long as the knowledge has them."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.turns import Citation, Part, Text, Turn, passages_by_number
from bot.store.database import Sql
from bot.store.knowledge import passages, questions


async def filled_in(sql: Sql, turns: Sequence[Turn]) -> list[Turn]:
    """Return the turns with those titles. A source whose passage has gone keeps only its link."""
    filled = []
    for turn in turns:
        cited = {own.source.number for part in turn.texts for own in part.citations if not own.source.title}
        numbered = passages_by_number(turn.lookups)
        if turn.lookups and cited - numbered.keys():  # it cites a passage that an earlier turn was given
            numbered = passages_by_number(await questions.lookups_in_thread(sql, turn.conversation_id)) | numbered
        ids = {number: n for number, n in numbered.items() if number in cited}
        found = await passages.get(sql, list(ids.values())) if ids else {}
        titles = {number: found[n].heading for number, n in ids.items() if n in found}
        filled.append(replace(turn, parts=tuple(_titled(part, titles) for part in turn.parts)) if titles else turn)
    return filled


def _titled(part: Part, titles: dict[int, str]) -> Part:
    def titled(citation: Citation) -> Citation:
        source = citation.source
        return replace(citation, source=replace(source, title=source.title or titles.get(source.number, "")))

    return replace(part, citations=tuple(map(titled, part.citations))) if isinstance(part, Text) else part
