"""Tool calls as moderators see them: in the log, in Details, in searches and in statistics."""

from collections import Counter
from collections.abc import Callable, Sequence

from bot.core.services.transcripts import call_link
from bot.discord_ui.render.cards import attachable, card, decision_buttons, files_of, status_of, title_of
from bot.discord_ui.render.phrases import counted
from bot.discord_ui.render.posts import Button, Post, Style, code_block, inert, weight
from bot.domain.audit import Tally
from bot.domain.calls import Action, CallRecord, CallState, File, Review, ToolCall
from bot.domain.text import Json, iso_time, one_line

COLOUR = 0x5865F2
_ROOM = 2400
_ACTION_LABELS = {
    Action.FLAG: "🚩 Flagged",
    Action.UNFLAG: "Unflagged",
    Action.REVIEW: "✅ Reviewed",
    Action.HIDE: "🙈 Hidden",
    Action.UNHIDE: "Shown again",
    Action.REPORT: "📣 Reported",
    Action.APPROVE: "👍 Approved",
    Action.DENY: "👎 Denied",
}


def entry_post(record: CallRecord) -> Post:
    """A call's entry in the log channel, which is also what a search hit opens."""
    call = record.call
    embed = card(call, _ROOM)
    about = " · ".join(filter(None, (_who(record), inert(record.agent), inert(record.model))))
    embed["description"] = f"{about}\n[Go to the thread]({call_link(record)})\n{embed.get('description', '')}".strip()
    embed["timestamp"] = iso_time(call.started_at)
    if call.by_provider:
        embed["footer"] = {"text": f"{status_of(call)}, so it can only be reviewed"}
    if record.reviews:
        reviews = [_review_line(review) for review in record.reviews[-12:]]
        while weight("\n".join(reviews)) > 1000:
            del reviews[0]
        embed["fields"] = [*embed.get("fields", ()), {"name": "Moderation", "value": "\n".join(reviews)}]
    actions = (
        Button("Unflag", "unflag", call.id) if record.flagged else Button("Flag", "flag", call.id),
        Button("Unhide", "unhide", call.id) if call.hidden else Button("Hide", "hide", call.id),
        *(() if record.reviewed else (Button("Mark reviewed", "review", call.id),)),
        Button("Details", "inspect", call.id),
    )
    content = ""
    files = files_of(call, _ROOM) if call.state is CallState.WAITING else ()
    if call.state is CallState.WAITING:
        content = f"✋ **{inert(call.name)}** is waiting for a moderator's approval."
    elif record.reported and not record.reviewed:
        content = "📣 A member reported this tool call."
    return Post(content, (embed,), tuple(filter(None, (decision_buttons(call), actions))), files)


def _who(record: CallRecord) -> str:
    return f"<@{record.member_id}> ({inert(record.member_name, 60)})"


def _review_line(review: Review) -> str:
    note = f": {inert(review.note, 800)}" if review.note else ""
    return f"{_ACTION_LABELS[review.action]} by <@{review.member_id}> <t:{int(review.at)}:R>{note}"


def details_post(call: ToolCall) -> Post:
    heading = f"**{title_of(call)}** · {status_of(call)}"
    query = call.query or "(nothing)"
    result = call.result or "(nothing)"
    if weight(query + result) < 1500 and "``" not in query + result:
        blocks = f"**Query**\n{code_block(query, 1600)}\n**Result**\n{code_block(result, 1600)}"
        return Post(f"{heading}\n{blocks}", files=call.files)
    whole = File("details.txt", "text/plain", f"{call.name}\n\nQUERY\n{query}\n\nRESULT\n{result}\n".encode())
    return Post(heading, files=attachable([whole, *call.files]))


def hits_post(records: Sequence[CallRecord], first_number: int) -> Post:
    numbered = list(enumerate(records, first_number))
    fields = [{"name": f"{number}. {title_of(record.call)}", "value": _hit(record)} for number, record in numbered]
    buttons = tuple(Button(f"Open {number}", "open", record.call.id, Style.BLUE) for number, record in numbered)
    return Post(embeds=({"title": "Tool calls, newest first", "color": COLOUR, "fields": fields},), rows=(buttons,))


def _hit(record: CallRecord) -> str:
    call = record.call
    marks = {
        "🚩 flagged": record.flagged,
        "📣 reported": record.reported,
        "🙈 hidden": call.hidden,
        "✅ reviewed": record.reviewed,
    }
    facts = [_who(record), f"<t:{int(call.started_at)}:R>", call.state, *(mark for mark, on in marks.items() if on)]
    facts.append(f"[thread]({call_link(record)})")
    text = f"{one_line(call.query[:500], 110)}\n→ {one_line(call.result[:500], 110)}"
    return f"{' · '.join(facts)}\n{code_block(text, 690, mark='…')}"


def stats_post(tallies: Sequence[Tally], period: str) -> Post:
    def ranking(name: str, label: Callable[[Tally], str]) -> Json:
        calls = Counter[str]()
        failed = Counter[str]()
        for tally in tallies:
            calls[label(tally)] += tally.calls
            failed[label(tally)] += tally.failed
        lines = [f"{key}: {_figures(count, failed[key])}" for key, count in calls.most_common(10)]
        if len(calls) > len(lines):
            lines.append(f"and {len(calls) - len(lines)} more")
        return {"name": name, "value": "\n".join(lines)}

    total = _figures(sum(tally.calls for tally in tallies), sum(tally.failed for tally in tallies))
    fields = [
        ranking("By tool", lambda tally: inert(tally.tool, 60)),
        ranking("By agent", lambda tally: inert(tally.agent, 60)),
        ranking("By member", lambda tally: f"<@{tally.member_id}>"),
    ]
    return Post(embeds=({"title": f"Tool use {period}", "description": total, "color": COLOUR, "fields": fields},))


def _figures(calls: int, failed: int) -> str:
    return f"{counted(calls, 'call')}, {failed / calls:.0%} failed"
