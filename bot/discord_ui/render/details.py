"""Renders the answer to a Details button: the whole of a tool call or an exchange, and what led up to it."""

from collections.abc import Sequence
from dataclasses import replace

from bot.discord_ui.render.cards import attachable, exact_arguments, status_of, title_of
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, code_block, fit, inert, weight
from bot.discord_ui.render.records import ACTION_LABELS, COLOUR, exchange_title, links, lookups_in_words, who
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Record
from bot.domain.text import one_line

_JUST_BEFORE = Phrase("Just before, in this thread")


def details_post(record: Record) -> Post:
    question = {"Question": record.question} if record.question else {}
    reply = {"Reply": record.reply} if record.reply else {}
    files: tuple[File, ...] = ()
    if isinstance(record, CallRecord):
        name = record.call.name
        heading = f"**{title_of(record.call)}** · {status_of(record.call)}"
        sections = question | _sections_of(record.call) | reply
        files = record.call.files
    else:
        name = "Exchange"
        heading = f"**{exchange_title(record)}** · {who(record)}"
        sections = question or {"Question": "(no longer stored)"}
        if record.watched:
            sections["Watched"] = "\n".join(record.watched)
        for number, call in enumerate(record.calls, 1):
            sections[f"Tool call {number}"] = "\n\n".join([call.name, *_sections_of(call).values()])
        sections |= reply
    if record.looked_up:
        sections["Looked up"] = lookups_in_words(record.looked_up, with_text=True)
    if notes := [f"{ACTION_LABELS[review.action]}: {review.note}" for review in record.reviews if review.note]:
        sections["Notes"] = "\n".join(notes)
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
        question = fit(one_line(record.question, 300) or "(no longer stored)", 320)
        return code_block(f"Asked: {question}\nReply: {one_line(record.reply, 400)}", 850, mark="…")

    fields = [
        {"name": f"💬 {inert(own.member_name, 60)}", "value": f"{in_short(own)}\n{links(own)}"} for own in earlier
    ]
    embed = {"title": marked_up(_JUST_BEFORE), "color": COLOUR, "fields": fields}
    return replace(post, embeds=(embed,)) if earlier else post


def _sections_of(call: ToolCall) -> dict[str, str]:
    if call.state is CallState.WAITING and call.arguments:
        return {"Arguments": exact_arguments(call)}
    return {"Query": call.query or "(nothing)", "Result": call.result or "(nothing)"}
