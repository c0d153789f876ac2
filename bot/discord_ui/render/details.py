"""Renders the answer to a Details button: the whole of a tool call or an exchange, and what led up to it."""

from collections.abc import Sequence
from dataclasses import replace

from bot.discord_ui.languages import plain
from bot.discord_ui.render.cards import NOTHING, attachable, exact_arguments, status_of, title_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, code_block, fit, inert, weight
from bot.discord_ui.render.records import COLOUR, NOT_STORED, action_of, exchange_title, links, lookups_in_words, who
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Record
from bot.domain.text import one_line

_JUST_BEFORE = Phrase("Just before, in this thread")


def details_post(record: Record) -> Post:
    question = {plain(Phrase("Question")): record.question} if record.question else {}
    reply = {plain(Phrase("Reply")): record.reply} if record.reply else {}
    files: tuple[File, ...] = ()
    if isinstance(record, CallRecord):
        name = record.call.name
        heading = f"**{title_of(record.call)}** · {status_of(record.call)}"
        sections = question | _sections_of(record.call) | reply
        files = record.call.files
    else:
        name = plain(Phrase("Exchange"))
        heading = f"**{exchange_title(record)}** · {who(record)}"
        sections = question or {plain(Phrase("Question")): plain(NOT_STORED)}
        if record.watched:
            sections[plain(Phrase("Watched"))] = "\n".join(record.watched)
        for number, call in enumerate(record.calls, 1):
            title = plain(Phrase("Tool call {number}", {"number": number}))
            sections[title] = "\n\n".join([call.name, *_sections_of(call).values()])
        sections |= reply
    if record.looked_up:
        sections[plain(Phrase("Looked up"))] = lookups_in_words(record.looked_up, with_text=True)
    if notes := [f"{plain(action_of(review))}: {review.note}" for review in record.reviews if review.note]:
        sections[plain(Phrase("Notes"))] = "\n".join(notes)
    if record.guild_id > 0:
        heading += f"\n{links(record)}"
    blocks = [f"**{title}**\n{code_block(text, 1600)}" for title, text in sections.items()]
    inline = "\n".join([heading, *blocks])
    texts = "".join(sections.values())
    if weight(texts) < 1500 and weight(inline) < 1950 and "``" not in texts:
        return Post(inline, files=files)
    whole = "\n\n".join([name, *(f"{title.upper()}\n{text}" for title, text in sections.items())]) + "\n"
    return Post(heading, files=attachable([File("details.txt", "text/plain", whole.encode()), *files]))


def with_exchanges_before(post: Post, earlier: Sequence[Record]) -> Post:
    """Adds an embed with the beginnings of the questions and replies that came before."""

    def in_short(record: Record) -> str:
        question = fit(one_line(record.question, 300) or plain(NOT_STORED), 320)
        lines = f"{plain(Phrase('Asked'))}: {question}\n{plain(Phrase('Reply'))}: {one_line(record.reply, 400)}"
        return code_block(lines, 850, mark="…")

    fields = [
        {"name": f"💬 {inert(own.member_name, 60)}", "value": f"{in_short(own)}\n{links(own)}"} for own in earlier
    ]
    embed = {"title": marked_up(_JUST_BEFORE), "color": COLOUR, "fields": fields}
    return replace(post, embeds=(embed,)) if earlier else post


def _sections_of(call: ToolCall) -> dict[str, str]:
    if call.state is CallState.WAITING and call.arguments:
        return {plain(Phrase("Arguments")): exact_arguments(call)}
    return {
        plain(Phrase("Query")): call.query or plain(NOTHING),
        plain(Phrase("Result")): call.result or plain(NOTHING),
    }
