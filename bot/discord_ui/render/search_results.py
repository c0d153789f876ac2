"""Renders one page of the results of a moderator's search."""

from collections.abc import Sequence

from bot.discord_ui.languages import plain
from bot.discord_ui.render.cards import state_in_a_word, title_of, with_number
from bot.discord_ui.render.posts import Button, Post, Style, code_block, fit, inert
from bot.discord_ui.render.records import COLOUR, NOT_STORED, link, who
from bot.domain.ids import time_of
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Record
from bot.domain.text import from_match, one_line

_LINE = 110  # characters


def hits_post(records: Sequence[Record], first_number: int, words: Sequence[str] = ()) -> Post:
    numbered = list(enumerate(records, first_number))
    fields = [{"name": f"{number}. {_title(record)}", "value": _hit(record, words)} for number, record in numbered]
    buttons = tuple(with_number(Button(Phrase("Open"), "open", own.id, Style.BLUE), n) for n, own in numbered)
    are_calls = isinstance(records[0], CallRecord)
    title = Phrase("Tool calls, newest first") if are_calls else Phrase("Exchanges, newest first")
    return Post(embeds=({"title": plain(title), "color": COLOUR, "fields": fields},), rows=(buttons,))


def _title(record: Record) -> str:
    return title_of(record.call) if isinstance(record, CallRecord) else f"💬 {inert(record.agent)}"


def _hit(record: Record, words: Sequence[str]) -> str:
    marks = [
        (Phrase("🚩 flagged"), record.flagged),
        (Phrase("📣 reported"), record.has_open_report),
        (Phrase("🙈 hidden"), record.hidden),
        (Phrase("✅ reviewed"), record.reviewed),
        (Phrase("📝 not sent"), not isinstance(record, CallRecord) and record.draft.is_unsent),
    ]
    facts = [who(record), f"<t:{int(time_of(record.id))}:R>"]
    texts = [(Phrase("Asked"), record.question), (Phrase("Reply"), record.reply)]
    if isinstance(record, CallRecord):
        facts.append(state_in_a_word(record.call.state))
        texts[1:] = [(Phrase("Query"), record.call.query), (Phrase("Result"), record.call.result)]
    facts += [plain(mark) for mark, is_set in marks if is_set]
    facts.append(link(Phrase("reply") if record.reply_id else Phrase("thread"), record.link_to(record.reply_id)))
    lines = "\n".join(f"{plain(name)}: {_line(text, words)}" for name, text in texts if text)
    return f"{' · '.join(facts)}\n{code_block(lines or plain(NOT_STORED), 690, mark='…')}"


def _line(text: str, words: Sequence[str]) -> str:
    return fit(one_line(from_match(text, words, _LINE // 2)[:500], _LINE), 210)
