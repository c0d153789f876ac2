"""Converts a turn's parts to and from the JSON in which they are stored.

Older releases wrote the same keys, so none may change.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict
from itertools import accumulate

from bot.domain.answers import Paginate, cited_by_number
from bot.domain.calls import CallState, ToolCall
from bot.domain.text import Json
from bot.domain.turns import Block, Break, Citation, Opaque, Part, Source, Text

ERASED: Json = {"text": ""}  # empty text keeps the later parts in their positions
_OF_A_QUIET_CALL = ("id", "name", "key", "arguments", "result", "state", "begun")  # which has no row of its own
DISCORD_LINK = "https://discord.com/channels/"
_GAP = "\n\n"
HOLDS_SUMMARY = """parts LIKE '%"is_summary": true%'"""


def dump(stored: Iterable[Json]) -> str:
    return json.dumps(list(stored), ensure_ascii=False)


def encode(part: Part) -> Json:
    match part:
        case Text():
            citations = [asdict(citation) for citation in part.citations]
            blocks = [asdict(block) for block in part.blocks]
            return {"text": part.text} | _given(citations=citations, blocks=blocks)
        case ToolCall() if part.quiet:
            return {"quiet": {name: getattr(part, name) for name in _OF_A_QUIET_CALL}}
        case ToolCall():
            return {"call": part.id}
        case Opaque():
            optional = _given(bound_to=part.bound_to, is_summary=part.is_summary)
            return {"opaque": part.data, "key": part.call_key} | optional
        case Break():
            return {"break": True}


def decode(stored: Json, calls: Mapping[int, ToolCall]) -> Part:
    if "call" in stored:
        return calls.get(stored["call"], Text(""))
    if "quiet" in stored:
        return ToolCall(**stored["quiet"] | {"state": CallState(stored["quiet"]["state"])}, quiet=True)
    if "opaque" in stored:
        return Opaque(stored["opaque"], stored["key"], stored.get("bound_to", ""), stored.get("is_summary", False))
    if "break" in stored:
        return Break()
    citations = (Citation(Source(**item["source"]), item["position"]) for item in stored.get("citations", ()))
    blocks = (Block(**item) for item in stored.get("blocks", ()))
    return Text(stored["text"], tuple(citations), tuple(blocks))


def without_summaries(stored: Iterable[Json]) -> list[Json]:
    return [ERASED if part.get("is_summary") else part for part in stored]


def hidden(stored: Sequence[Json]) -> list[Json]:
    """Return the parts without the reply's words. Every part keeps its position."""
    kept = [part if "call" in part or "break" in part else ERASED for part in stored]
    texts = [position for position, part in enumerate(stored) if part.get("text", "").strip()]
    for position in texts[-1:]:
        kept[position] = {"text": "[hidden by a moderator]"}
    return kept


def rewritten(stored: Sequence[Json], text: str) -> list[Json]:
    """Return the parts with this text in place of the model's words and cards. The sources that it cites stay."""
    sources = dict.fromkeys(Source(**item["source"]) for part in stored for item in part.get("citations", ()))
    citations = (Citation(source) for source in sources if _is_cited_in(text, source, sources))
    return [encode(Text(text, tuple(citations)))]


def _is_cited_in(text: str, source: Source, offered: Collection[Source]) -> bool:
    return source in cited_by_number(text, offered) or bool(source.url and source.url in text)


def without_provider_data(stored: Json) -> Json:
    if "opaque" in stored:
        return ERASED
    return {key: value for key, value in stored.items() if key != "blocks"}


def without_titles_of_messages(stored: Json) -> Json:
    """Drop the titles of the cited Discord posts and messages.

    Those titles are members' words, so only the knowledge stores them.
    """

    def untitled(citation: Json) -> Json:
        source = citation["source"]
        return citation | {"source": source | {"title": ""}} if source["url"].startswith(DISCORD_LINK) else citation

    return stored | {"citations": list(map(untitled, stored["citations"]))} if "citations" in stored else stored


def pages_in(stored: Json, pages_of: Paginate) -> list[str]:
    """Split a text part into the pages that Discord shows.

    A part that has lost a page stores the lengths of the rest.
    """
    if "pages" not in stored:
        part = decode(stored, {})
        return pages_of(part) if isinstance(part, Text) else []
    starts = accumulate((length + len(_GAP) for length in stored["pages"]), initial=0)
    return [stored["text"][start : start + length] for start, length in zip(starts, stored["pages"], strict=False)]


def with_only(stored: Json, pages: Sequence[str]) -> Json:
    """Cut a text part down to these pages.

    Their text already has the citation marks, so only the cited sources are kept.
    """
    text = _GAP.join(pages)
    offered = dict.fromkeys(Source(**item["source"]) for item in stored.get("citations", ()))
    citations = tuple(Citation(source) for source in cited_by_number(text, offered))
    return encode(Text(text, citations)) | {"pages": [len(page) for page in pages]} if pages else ERASED


def _given(**values: object) -> Json:
    return {key: value for key, value in values.items() if value}
