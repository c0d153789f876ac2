"""Formats the files that people download: a conversation for its members, and tool calls for moderators."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence

from bot.domain.answers import readable, sources_of
from bot.domain.calls import ToolCall
from bot.domain.history import Entry, Message
from bot.domain.ids import time_of
from bot.domain.records import CallRecord
from bot.domain.text import Json, iso_time
from bot.domain.turns import Break, Opaque, Part, Source, Text

CSV_COLUMNS = (
    *("id", "time", "member_id", "member", "agent", "model", "tool", "run_by", "state", "seconds"),
    *("query", "result", "flagged", "reported", "reviewed", "hidden", "actions", "link"),
    *("question", "reply", "reply_link"),
)
_CELL_LIMIT = 32_000  # Excel's is 32,767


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


def _call_json(record: CallRecord) -> Json:
    call = record.call
    actions = [
        {"action": review.action, "member_id": str(review.member_id), "time": iso_time(review.at), "note": review.note}
        for review in record.reviews
    ]
    return {
        "id": str(call.id),
        "time": iso_time(call.started_at),
        "member_id": str(record.member_id),
        "member": record.member_name,
        "agent": record.agent,
        "model": record.model,
        "tool": call.name,
        "run_by": "provider" if call.by_provider else "bot",
        "state": call.state,
        "seconds": call.seconds and round(call.seconds, 3),
        "query": call.query,
        "result": call.result,
        "flagged": record.flagged,
        "reported": record.reported,
        "reviewed": record.reviewed,
        "hidden": call.hidden,
        "actions": actions,
        "link": record.link_to(record.card_id),
        "arguments": call.arguments,
        "question": record.question,
        "reply": record.reply,
        "reply_link": record.link_to(record.reply_id) if record.reply_id else "",
    }


def call_json_line(record: CallRecord) -> str:
    return json.dumps(_call_json(record)) + "\n"  # escaped, because some readers break lines at U+2028 and the like


def call_csv_line(record: CallRecord) -> str:
    row = _call_json(record)
    row["actions"] = "; ".join(" ".join(filter(None, action.values())) for action in row["actions"])
    return csv_line(["" if row[column] is None else str(row[column]) for column in CSV_COLUMNS])


def csv_line(cells: Sequence[str]) -> str:
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerow(map(_as_spreadsheet_text, cells))
    return out.getvalue()


def _as_spreadsheet_text(cell: str) -> str:
    if len(cell) > _CELL_LIMIT:
        cell = cell[:_CELL_LIMIT] + " [cut]"
    return f"'{cell}" if re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", cell) else cell
