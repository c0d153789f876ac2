"""Renders one page of the results of a moderator's search."""

from collections.abc import Sequence

from bot.discord_ui.render.cards import title_of
from bot.discord_ui.render.posts import Button, Post, Style, code_block, fit, inert
from bot.discord_ui.render.records import COLOUR, who
from bot.domain.ids import time_of
from bot.domain.records import CallRecord, Record
from bot.domain.text import from_match, one_line

_LINE = 110  # characters


def hits_post(records: Sequence[Record], first_number: int, words: Sequence[str] = ()) -> Post:
    numbered = list(enumerate(records, first_number))
    fields = [{"name": f"{number}. {_title(record)}", "value": _hit(record, words)} for number, record in numbered]
    buttons = tuple(Button(f"Open #{number}", "open", record.id, Style.BLUE) for number, record in numbered)
    kind = "Tool calls" if isinstance(records[0], CallRecord) else "Exchanges"
    return Post(embeds=({"title": f"{kind}, newest first", "color": COLOUR, "fields": fields},), rows=(buttons,))


def _title(record: Record) -> str:
    return title_of(record.call) if isinstance(record, CallRecord) else f"💬 {inert(record.agent)}"


def _hit(record: Record, words: Sequence[str]) -> str:
    labels = {
        "🚩 flagged": record.flagged,
        "📣 reported": record.has_open_report,
        "🙈 hidden": record.hidden,
        "✅ reviewed": record.reviewed,
        "📝 not sent": not isinstance(record, CallRecord) and record.draft.is_unsent,
    }
    facts = [who(record), f"<t:{int(time_of(record.id))}:R>"]
    texts = {"Asked": record.question, "Reply": record.reply}
    link = f"[reply]({record.link_to(record.reply_id)})" if record.reply_id else f"[thread]({record.link_to(0)})"
    if isinstance(record, CallRecord):
        facts.append(record.call.state)
        texts = {"Asked": record.question, "Query": record.call.query, "Result": record.call.result}
    facts += [*(label for label, is_set in labels.items() if is_set), link]
    lines = "\n".join(f"{name}: {_line(text, words)}" for name, text in texts.items() if text)
    return f"{' · '.join(facts)}\n{code_block(lines or '(no longer stored)', 690, mark='…')}"


def _line(text: str, words: Sequence[str]) -> str:
    return fit(one_line(from_match(text, words, _LINE // 2)[:500], _LINE), 210)
