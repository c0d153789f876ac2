"""Formats a conversation as Markdown or JSON, for the file that its members download."""

import json
import re
from collections.abc import Iterable

from bot.domain.answers import readable, sources_of
from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message
from bot.domain.ids import time_of
from bot.domain.text import Json, iso_time
from bot.domain.turns import Break, Opaque, Part, Source, Text


def conversation_markdown(title: str, entries: Iterable[Entry]) -> str:
    blocks = [f"# {title}"]
    for entry in entries:
        when = iso_time(time_of(entry.id))
        if isinstance(entry, Message):
            blocks += [f"## {' · '.join(filter(None, (entry.author.name, when)))}", entry.body]
            continue
        blocks.append(f"## {' · '.join(filter(None, (entry.agent, entry.model, when)))}")
        for part in entry.parts:
            blocks += _part_markdown(part)
        blocks.append("  \n".join(map(source_in_words, sources_of(entry))))
        blocks += [f"*{line}*" for line in (entry.notice, *entry.remarks) if line]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _part_markdown(part: Part) -> list[str]:
    match part:
        case Text():
            return [readable(part)]
        case ToolCall() if part.quiet:
            return []
        case ToolCall():
            call = part.public()
            return [f"**Tool: {call.name}** ({call.state})", _fenced(call.query), _fenced(call.result)]
        case Opaque() | Break():
            return []


def source_in_words(source: Source) -> str:
    return f"[{source.number}] " + " · ".join(filter(None, (source.title, source.url)))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return text and f"{fence}\n{text}\n{fence}"


def conversation_json(title: str, entries: Iterable[Entry]) -> str:
    return json.dumps({"title": title, "messages": list(map(_entry_json, entries))}, ensure_ascii=False, indent=2)


def _entry_json(entry: Entry) -> Json:
    when = iso_time(time_of(entry.id))
    if isinstance(entry, Message):
        return {"role": "member", "author": entry.author.name, "time": when, "text": entry.body}
    return {
        "role": "agent",
        "agent": entry.agent,
        "model": entry.model,
        "time": when,
        "state": entry.state,
        "notice": str(entry.notice or ""),
        "parts": list(filter(None, map(_part_json, entry.parts))),
        "sources": [{"number": it.number, "title": it.title, "url": it.url} for it in sources_of(entry)],
        "remarks": list(map(str, entry.remarks)),
    }


def _part_json(part: Part) -> Json | None:
    match part:
        case Text():
            return {"text": readable(part)} if part.text else None
        case ToolCall() if part.quiet:
            return None
        case ToolCall():
            call = part.public()
            return {"tool": call.name, "arguments": call.arguments, "result": call.result, "state": call.state}
        case Opaque() | Break():
            return None
