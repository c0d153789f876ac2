"""Formats tool calls as lines of CSV or JSON, for the file that moderators download."""

import csv
import io
import json
import re
from collections.abc import Sequence

from bot.domain.records import CallRecord
from bot.domain.text import Json, iso_time

CSV_COLUMNS = (
    *("id", "time", "member_id", "member", "agent", "model", "tool", "run_by", "state", "seconds"),
    *("query", "result", "flagged", "reported", "reviewed", "hidden", "actions", "link"),
    *("question", "reply", "reply_link"),
)
_CELL_LIMIT = 32_000  # Excel's is 32,767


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
