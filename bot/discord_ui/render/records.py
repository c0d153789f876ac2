"""Renders tool calls, exchanges and settings changes for moderators: in the log channel and the queue."""

from collections.abc import Sequence
from dataclasses import replace

from bot.discord_ui.languages import plain
from bot.discord_ui.render.cards import (
    card,
    cut_mark,
    decision_buttons,
    files_of,
    frame_of,
    status_of,
    title_of,
)
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post, Style, code_block, fit, inert, weight
from bot.discord_ui.render.previews import query_line, result_line
from bot.domain.calls import CallState
from bot.domain.drafts import DraftState
from bot.domain.ids import time_of
from bot.domain.phrases import Mention, Name, Phrase
from bot.domain.records import Action, CallRecord, Change, ExchangeRecord, LookedUp, QueueKind, Record, Review
from bot.domain.text import Json, from_match, iso_time, one_line

COLOUR = 0x5865F2
_ALARM = 0xF0B232
_QUIET = 0x80848E
_ROOM = 2400
NOT_STORED = Phrase("(no longer stored)")
_WITHHELD = Phrase("Not everyone here may read that thread, so its words and any notes are behind **Details**.")
_BEHIND_DETAILS = Phrase("Its query and result are behind **Details**.")
_OUT_OF_REACH = Phrase("(changed, removed or out of your reach)")
_ERASED = Phrase("Its words have been erased on request.")
_READ_FIRST = Phrase("Read the exact arguments in **Details** before you approve.")
_ACTIONS = {
    Action.FLAG: Phrase("🚩 Flagged by {member}"),
    Action.UNFLAG: Phrase("Unflagged by {member}"),
    Action.REVIEW: Phrase("✅ Reviewed by {member}"),
    Action.HIDE: Phrase("🙈 Hidden by {member}"),
    Action.UNHIDE: Phrase("Shown again by {member}"),
    Action.REPORT: Phrase("📣 Reported by {member}"),
    Action.DISLIKE: Phrase("👎 Disliked by {member}"),
    Action.APPROVE: Phrase("👍 Approved by {member}"),
    Action.GRANT: Phrase("👍 Allowed in this thread by {member}"),
    Action.DENY: Phrase("⛔ Denied by {member}"),
    Action.CORRECT: Phrase("✏️ Corrected by {member}"),
    Action.SEND: Phrase("📨 Sent by {member}"),
    Action.EDIT: Phrase("✏️ Edited and sent by {member}"),
    Action.DISCARD: Phrase("🗑️ Discarded by {member}"),
}
DRAFT_BUTTONS = (
    (Phrase("Send"), "send", Style.GREEN),
    (Phrase("Edit"), "edit", Style.BLUE),
    (Phrase("Discard"), "discard", Style.RED),
)
_DRAFT_TITLES = {
    DraftState.WRITING: Phrase("A draft is being written"),
    DraftState.UNFINISHED: Phrase("Unfinished draft"),
    DraftState.WAITING: Phrase("Draft"),
    DraftState.DISCARDED: Phrase("Discarded draft"),
    DraftState.OUTDATED: Phrase("Lapsed draft: its question has changed or gone"),
    DraftState.ANSWERED: Phrase("Lapsed draft: a person has answered"),
    DraftState.EXPIRED: Phrase("Lapsed draft: it waited for a day"),
}
_ALL_EMBEDS = 5900  # bytes, which are never fewer than the characters of which Discord takes 6,000


def log_post(record: Record, *, quotes: bool) -> Post:
    """Returns a record's entry in the log channel: a few lines for a routine call, and otherwise the full form."""
    if isinstance(record, CallRecord) and record.is_routine:
        # A fourth button would wrap on a phone, and the queue marks all such calls as reviewed at once.
        actions = (*_flag_and_hide(record), Button(Phrase("Details"), "inspect", record.id))
        return Post(embeds=(_routine_embed(record, quotes=quotes),), rows=(actions,))
    return entry_post(record, quotes=quotes)


def entry_post(record: Record, *, quotes: bool = True) -> Post:
    """Returns the full form of a record's entry, which is also what a search hit opens.

    Without `quotes`, the entry holds no words from the thread or about it, and has no file.
    """
    actions = (
        *_flag_and_hide(record),
        *(() if record.reviewed else (Button(Phrase("Mark reviewed"), "review", record.id),)),
        Button(Phrase("Details"), "inspect", record.id),
    )
    post = Post(embeds=record_embeds(record) if quotes else (_embed_without_words(record),), rows=(actions,))
    if record.queued_as is QueueKind.DRAFT:
        decisions = tuple(Button(label, action, record.id, style) for label, action, style in DRAFT_BUTTONS)
        return replace(post, rows=(decisions, (Button(Phrase("Details"), "read", record.id),)))
    if isinstance(record, ExchangeRecord) and record.draft.is_unsent and not record.queued_as:
        return replace(post, rows=((Button(Phrase("Details"), "read", record.id),),))
    if isinstance(record, CallRecord) and record.call.state is CallState.WAITING and not record.call.for_asker:
        waiting = Phrase("{tool} is waiting for a moderator's approval.", {"tool": Name(record.call.name)})
        content = f"✋ {marked_up(waiting)}"
        rows = (decision_buttons(record.call), actions)
        return replace(post, content=content, rows=rows, files=files_of(record.call, _ROOM) if quotes else ())
    if record.has_open_report and any(review.action is Action.REPORT for review in record.reviews):
        is_a_call = isinstance(record, CallRecord)
        told = Phrase("A member reported this tool call.") if is_a_call else Phrase("A member reported this reply.")
        return replace(post, content=f"📣 {marked_up(told)}")
    return post


def _flag_and_hide(record: Record) -> tuple[Button, Button]:
    return (
        Button(Phrase("Unflag"), "unflag", record.id) if record.flagged else Button(Phrase("Flag"), "flag", record.id),
        Button(Phrase("Unhide"), "unhide", record.id) if record.hidden else Button(Phrase("Hide"), "hide", record.id),
    )


def record_embeds(record: Record) -> tuple[Json, ...]:
    """Returns the embeds that show a record with its words. They are only for those who may read the thread."""
    if record.queued_as is not QueueKind.DRAFT:
        return (_embed_with_words(record),)
    about = _embed_with_words(replace(record, reply=""))
    room = min(4000, _ALL_EMBEDS - weight(_words_of(about)))  # a field is too short for most answers
    answer = code_block(record.reply, room, mark=f"… [{plain(Phrase('cut: read Details before you send'))}]")
    return about, {"title": marked_up(Phrase("The agent would answer")), "description": answer, "color": _ALARM}


def _words_of(embed: Json) -> str:
    fields = (field["name"] + field["value"] for field in embed["fields"])
    return "".join([embed["title"], embed["description"], *fields])


def _embed_with_words(record: Record) -> Json:
    embed = card(record.call, _ROOM) if isinstance(record, CallRecord) else _exchange_embed(record)
    fields = list(embed.get("fields", ()))
    if not record.erased:
        fields = [_question_field(record), *fields, *_reply_field(record)]
    if record.looked_up:
        looked_up = code_block(lookups_in_words(record.looked_up, with_text=False), 600, lines=10, mark=cut_mark())
        fields.append({"name": plain(Phrase("Looked up")), "value": looked_up})
    return _with_circumstances(embed | {"fields": fields}, record, record.reviews)


def _routine_embed(record: CallRecord, *, quotes: bool) -> Json:
    """Returns an embed of at most four short lines: the tool, the query, the result, and the member with a link."""
    if record.erased:
        lines = [marked_up(_ERASED)]
    elif quotes:
        lines = [query_line(record.call), result_line(record.call)]
    else:
        lines = [marked_up(_BEHIND_DETAILS)]
    facts = [who(record), link(Phrase("thread"), record.link_to(record.card_id))]
    steps = [review for review in record.reviews if review.action is not Action.REVIEW]
    facts += [marked_up(action_of(last)) for last in steps[-1:]]
    description = "\n".join(filter(None, [*lines, " · ".join(facts)]))
    return {"title": title_of(record.call), "description": description, "color": _QUIET}


def _embed_without_words(record: Record) -> Json:
    """Returns the embed that says who used which tool, and who acted on it, but not what anyone wrote."""
    embed = frame_of(record.call) if isinstance(record, CallRecord) else _exchange_frame(record)
    sentences = [] if record.erased else [_WITHHELD]
    if isinstance(record, CallRecord) and record.call.state is CallState.WAITING:
        sentences.append(_READ_FIRST)
    embed["description"] = " ".join(map(marked_up, sentences))
    return _with_circumstances(embed, record, [replace(review, note="") for review in record.reviews])


def _with_circumstances(embed: Json, record: Record, reviews: Sequence[Review]) -> Json:
    lines = [" · ".join(filter(None, (who(record), inert(record.agent), inert(record.model)))), links(record)]
    if record.erased:
        lines.append(marked_up(_ERASED))
    fields = list(embed.get("fields", ()))
    if reviews:
        fields.append({"name": plain(Phrase("Moderation")), "value": _reviews_in_words(reviews)})
    if isinstance(record, CallRecord) and record.call.by_provider:
        embed["footer"] = {"text": f"{status_of(record.call)} · {plain(Phrase('it can only be reviewed'))}"}
    description = "\n".join([*lines, embed.get("description", "")]).strip()
    return embed | {"description": description, "fields": fields, "timestamp": iso_time(time_of(record.id))}


def change_post(change: Change) -> Post:
    embed = {
        "title": plain(Phrase("⚙️ Change") if change.member_id else Phrase("⚠️ Warning")),
        "description": change_in_words(change),
        "color": _QUIET if change.member_id else _ALARM,
        "footer": {"text": str(change.id)},  # identifies the message if its send is never confirmed
        "timestamp": iso_time(time_of(change.id)),
    }
    return Post(embeds=(embed,))


def change_in_words(change: Change) -> str:
    what = marked_up(change.what)
    return f"<@{change.member_id}> {what}" if change.member_id else what


def who(record: Record) -> str:
    """Returns a mention of a record's member, which Discord shows under their present name."""
    return f"<@{record.member_id}>" if record.member_id else marked_up(Phrase("An erased member"))


def link(label: Phrase, address: str) -> str:
    return f"[{plain(label)}]({address})"


def links(record: Record) -> str:
    if isinstance(record, ExchangeRecord) and record.question_link:
        return link(Phrase("Go to the question"), record.question_link)
    reply = link(Phrase("Go to the reply"), record.link_to(record.reply_id))
    if isinstance(record, ExchangeRecord) and record.reply_id:
        return reply
    thread = link(Phrase("Go to the thread"), record.link_to(record.card_id if isinstance(record, CallRecord) else 0))
    return f"{thread} · {reply}" if record.reply_id else thread


def _exchange_frame(record: ExchangeRecord) -> Json:
    is_settled = record.reviewed or (record.draft and not record.queued_as)
    return {"title": exchange_title(record), "color": _QUIET if is_settled else _ALARM}


def exchange_title(record: ExchangeRecord) -> str:
    return f"📝 {plain(_DRAFT_TITLES[record.draft])}" if record.draft.is_unsent else f"💬 {plain(Phrase('Exchange'))}"


def _exchange_embed(record: ExchangeRecord) -> Json:
    embed = _exchange_frame(record)
    if record.watched:
        watched = Phrase("Watched: {texts}", {"texts": tuple(map(Name, record.watched))})
        embed["description"] = fit(f"👁️ {marked_up(watched)}", 400)
    if record.calls:
        lines = (f"{call.name}: {one_line(from_match(call.query, record.watched, 100), 150)}" for call in record.calls)
        embed["fields"] = [
            {"name": plain(Phrase("Tool calls")), "value": code_block("\n".join(lines), 700, lines=8, mark=cut_mark())}
        ]
    return embed


def _question_field(record: Record) -> Json:
    name = Phrase("Question (edited since)") if record.edited and record.question else Phrase("Question")
    value = _quoted(record, record.question) if record.question else plain(Phrase("No longer stored."))
    return {"name": plain(name), "value": value}


def _reply_field(record: Record) -> list[Json]:
    return [{"name": plain(Phrase("Reply")), "value": _quoted(record, record.reply)}] if record.reply else []


def _quoted(record: Record, text: str) -> str:
    if isinstance(record, CallRecord):
        return code_block(text, 500, lines=5, mark=cut_mark())
    return code_block(from_match(text, record.watched, 250), 1000, lines=12, mark=cut_mark())


def _reviews_in_words(reviews: Sequence[Review]) -> str:
    lines = [_review_line(review) for review in reviews[-12:]]
    while weight("\n".join(lines)) > 1000:
        del lines[0]
    return "\n".join(lines)


def _review_line(review: Review) -> str:
    note = f": {inert(review.note, 800)}" if review.note else ""
    return f"{marked_up(action_of(review))} <t:{int(review.at)}:R>{note}"


def action_of(review: Review) -> Phrase:
    member = Mention(review.member_id) if review.member_id else Phrase("an erased member")
    return _ACTIONS[review.action].with_values(member=member)


def lookups_in_words(lookups: Sequence[LookedUp], *, with_text: bool) -> str:
    lines = []
    for lookup in lookups:
        heading = Phrase("For “{query}”:", {"query": lookup.query}) if lookup.query else Phrase("For the question:")
        lines.append(plain(heading))
        for number, passage in lookup.passages.items():
            lines.append(f"[{number}] {passage.heading if passage else plain(_OUT_OF_REACH)}")
            lines += [passage.url, passage.text + "\n"] if passage and with_text else []
        lines += [] if lookup.passages else [plain(Phrase("(nothing was found)"))]
    return "\n".join(filter(None, lines))
