"""Renders tool calls as cards: the embeds, with their buttons, that members see in a thread."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import regex

from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_ROWS, Button, Menu, Option, Post, Style, code_block, fit, inert, weight
from bot.discord_ui.render.previews import gist_of, query_preview, result_preview
from bot.domain.calls import MAX_FILE_BYTES, MAX_FILES, CallState, File, ToolCall
from bot.domain.phrases import Markup, Phrase
from bot.domain.text import Json, json_object, one_line

CARDS_A_POST = 8  # so that if all wait, their buttons fit four rows
_ROOM = 7000  # bytes for one post's cards and their controls, which keeps the whole of it under 9,000
_FRAME = 420  # bytes that a card and its line in the menu take besides their texts
_DECISION_ROOM = 400  # bytes for a waiting card's buttons
_PREVIEW = 760  # bytes at most
_NARROW = 26  # characters, fences included, that fit half a card
NOTHING = Phrase("(nothing)")
_WAITS_FOR_THE_ASKER = Phrase("Waiting for the member who asked")
_FOR_THE_ASKER = Phrase(
    "The agent wants to open an address that nobody here gave it. If you asked, check that it holds nothing private "
    "before you approve."
)
_STATES = {
    CallState.RUNNING: (Phrase("Running…"), 0x5865F2),
    CallState.WAITING: (Phrase("Waiting for a moderator"), 0xF0B232),
    CallState.APPROVED: (Phrase("Approved, starting…"), 0x5865F2),
    CallState.DONE: (Phrase("Done"), 0x23A55A),
    CallState.FAILED: (Phrase("Failed"), 0xDA373C),
    CallState.DENIED: (Phrase("Denied, not run"), 0xDA373C),
    CallState.EXPIRED: (Phrase("Expired without approval, not run"), 0x80848E),
    CallState.INTERRUPTED: (Phrase("Interrupted"), 0x80848E),
}
_TIMED = {CallState.DONE: Phrase("Done in {seconds} s"), CallState.FAILED: Phrase("Failed in {seconds} s")}
_STATE_WORDS = {
    CallState.RUNNING: Phrase("running"),
    CallState.WAITING: Phrase("waiting"),
    CallState.APPROVED: Phrase("approved"),
    CallState.DONE: Phrase("done"),
    CallState.FAILED: Phrase("failed"),
    CallState.DENIED: Phrase("denied"),
    CallState.EXPIRED: Phrase("expired"),
    CallState.INTERRUPTED: Phrase("interrupted"),
}
_ICONS = {"search": "🔎", "brows": "🌐", "fetch": "🌐", "calc": "🧮", "python": "🐍", "code": "🐍", "time": "🕒"}
_ICONS |= {"image": "🎨", "shell": "💻", "chart": "📊", "remember": "📝", "read_channel": "💬", "remind": "⏰"}


def cut_mark() -> str:
    return f"… [{plain(Phrase('cut: see Details'))}]"


def share_a_post(calls: Sequence[ToolCall]) -> bool:
    files = tuple(file for call in calls for file in call.files)
    return len(calls) <= CARDS_A_POST and len(attachable(files)) == len(files)


def cards_post(calls: Sequence[ToolCall], parts: Sequence[int] = ()) -> Post:
    calls = [call.public() for call in calls]
    waiting = {number: call for number, call in enumerate(calls, 1) if call.state is CallState.WAITING}
    room = (_ROOM - _DECISION_ROOM * min(len(waiting), 4)) // len(calls) - _FRAME
    embeds = [card(call, room) if call.state is CallState.WAITING else _short_card(call, room) for call in calls]
    post = Post(
        "\n".join(_who_decides(waiting.values())),
        tuple(embeds),
        files=attachable(_numbered([files_of(call, room) for call in calls])),
        parts=tuple(parts),
        call_ids=tuple(call.id for call in calls),
    )
    if len(calls) == 1:
        reading = (Button(Phrase("Details"), "details", calls[0].id), report_button(calls[0].id))
        return replace(post, rows=tuple(filter(None, [decision_buttons(calls[0]), reading])))
    numbered = tuple(embed | {"title": f"{number}. {embed['title']}"} for number, embed in enumerate(embeds, 1))
    options = tuple(_option(number, call) for number, call in enumerate(calls, 1))
    return replace(
        post, embeds=numbered, rows=_decisions(waiting), menus=(Menu(plain(Phrase("Open a call")), "details", options),)
    )


def _who_decides(waiting: Collection[ToolCall]) -> Iterator[str]:
    if names := ", ".join(inert(call.name, 50) for call in waiting if not call.for_asker):
        told = Phrase("A moderator has to approve **{names}** before it runs.", {"names": Markup(names)})
        yield f"✋ {marked_up(told)}"
    if any(call.for_asker for call in waiting):
        yield f"✋ {marked_up(_FOR_THE_ASKER)}"


def report_button(call_id: int) -> Button:
    return Button(Phrase("Report"), "report", call_id)


def _option(number: int, call: ToolCall) -> Option:
    return Option(
        fit(f"{number}. {one_line(call.name, 40)}", 50), str(call.id), fit(one_line(gist_of(call)[:200], 50), 60)
    )


def _decisions(waiting: Mapping[int, ToolCall]) -> tuple[tuple[Button, ...], ...]:
    """Returns a row of buttons for each waiting call.

    If that is too many rows, each call gets only Approve and Deny, and two calls share a row.
    """
    rows = [decision_buttons(call, number) for number, call in waiting.items()]
    if len(rows) < MAX_ROWS:
        return tuple(rows)
    buttons = [button for row in rows for button in row[:2]]
    return tuple(tuple(buttons[start : start + 4]) for start in range(0, len(buttons), 4))


def _short_card(call: ToolCall, room: int) -> Json:
    """Returns an embed with short previews of a call's query and result. The rest is behind the Details button."""
    room = min(room, _PREVIEW)
    query = query_preview(call, min(room // 3, 200))
    result = result_preview(call, room - weight(query)) if call.settled or call.result else ""
    description = f"{query}\n{result}"
    return frame_of(call) | ({"description": description.strip()} if description.strip() else {})


def frame_of(call: ToolCall) -> Json:
    """Returns an embed with the call's tool and state, and with nothing of its query or its result."""
    return {"title": title_of(call), "color": _STATES[call.state][1], "footer": {"text": status_of(call)}}


def _numbered(of_each_card: Sequence[Sequence[File]]) -> list[File]:
    """Joins the files of several cards. If more than one card has files, each name starts with its card's number."""
    if sum(map(bool, of_each_card)) < 2:
        return [file for files in of_each_card for file in files]
    numbered = enumerate(of_each_card, 1)
    return [replace(file, name=f"{number}-{file.name}") for number, files in numbered for file in files]


def card(call: ToolCall, room: int) -> Json:
    """Returns an embed with a call's literal query and result, for whoever approves or reviews it.

    `room` is the number of bytes that the query and the result may take together.
    """
    embed = frame_of(call)
    if call.state is CallState.WAITING and call.arguments:
        mark = f"… [{plain(Phrase('cut: read the attached file before you approve'))}]"
        return embed | {"description": code_block(exact_arguments(call), min(room, 3500), mark=mark, language="json")}
    fields = []
    if call.query.strip():
        query = code_block(call.query, min(room * 2 // 5, 1000), lines=12, mark=cut_mark())
        fields.append({"name": plain(Phrase("Query")), "value": query})
        room -= weight(query)
    if call.settled or call.result:
        result = code_block(call.result.strip() or plain(NOTHING), min(room, 1000), lines=8, mark=cut_mark())
        fields.append({"name": plain(Phrase("Result")), "value": result})
    side_by_side = all(len(field["value"]) <= _NARROW for field in fields)
    if side_by_side:
        return embed | {"fields": [field | {"inline": True} for field in fields]}
    return embed | {"fields": fields}


def title_of(call: ToolCall) -> str:
    icon = next((icon for word, icon in _ICONS.items() if word in call.name.lower()), "🔧")
    return f"{icon} {inert(call.name, 100)}"


def status_of(call: ToolCall) -> str:
    status = _STATES[call.state][0]
    if call.state is CallState.WAITING and call.for_asker:
        status = _WAITS_FOR_THE_ASKER
    if call.state in _TIMED and call.seconds is not None:
        status = _TIMED[call.state].with_values(seconds=f"{max(call.seconds, 0.1):.1f}")
    return f"{plain(status)} · {plain(Phrase('run by the provider'))}" if call.by_provider else plain(status)


def state_in_a_word(state: CallState) -> str:
    return plain(_STATE_WORDS[state])


def exact_arguments(call: ToolCall) -> str:
    """Returns the arguments that will run, with invisible characters and backticks escaped so that nothing hides."""
    arguments = json_object(call.arguments)
    text = call.arguments if arguments is None else json.dumps(arguments, ensure_ascii=False, indent=2)
    return regex.sub(r"(?![\n ])[\p{C}\p{Z}`]", lambda found: _escaped(found[0]), text)


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]


def decision_buttons(call: ToolCall, number: int = 0) -> tuple[Button, ...]:
    if call.state is not CallState.WAITING:
        return ()
    buttons = (
        Button(Phrase("Approve"), "approve", call.id, Style.GREEN),
        Button(Phrase("Deny"), "deny", call.id, Style.RED),
        *([Button(Phrase("Allow in this thread"), "grant", call.id)] if call.grantable else []),
        *([] if call.for_asker else [Button(Phrase("Refuse with a reason"), "refuse", call.id)]),
    )
    return tuple(with_number(button, number) for button in buttons) if number else buttons


def with_number(button: Button, number: int) -> Button:
    """Adds to a button's label the number of the card or the hit that it is for."""
    return replace(button, label=Phrase("{label} #{number}", {"label": button.label, "number": number}))


def files_of(call: ToolCall, room: int) -> tuple[File, ...]:
    if call.state is CallState.WAITING and weight(exact := exact_arguments(call)) > min(room, 3500) - 14:
        return (File("arguments.json", "application/json", exact.encode()),)
    return call.files


def attachable(files: Sequence[File]) -> tuple[File, ...]:
    """Returns as many of the files as one message can carry. The others are available through Details."""
    kept = list(files[:MAX_FILES])
    while sum(len(file.data) for file in kept) > MAX_FILE_BYTES:
        kept.pop()
    return tuple(kept)
