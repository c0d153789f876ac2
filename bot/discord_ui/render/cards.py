"""Tool calls as the cards that members see."""

import json
from collections.abc import Sequence
from dataclasses import replace

import regex

from bot.discord_ui.render.posts import Button, Post, Style, code_block, inert, weight
from bot.domain.calls import MAX_FILE_BYTES, MAX_FILES, CallState, File, ToolCall
from bot.domain.text import Json, json_object

CARDS_A_POST = 5  # each has a row of buttons
_ROOM = 5400  # bytes for the texts of one post's cards, which keeps the whole of it under 9,000
_DECISION_ROOM = 300  # bytes that a waiting card's buttons take beyond the usual two
_NARROW = 26  # characters, fences included, that fit half a card
_CUT = "… [cut: see Details]"
_STATES = {
    CallState.RUNNING: ("Running…", 0x5865F2),
    CallState.WAITING: ("Waiting for a moderator", 0xF0B232),
    CallState.APPROVED: ("Approved, starting…", 0x5865F2),
    CallState.DONE: ("Done", 0x23A55A),
    CallState.FAILED: ("Failed", 0xDA373C),
    CallState.DENIED: ("Denied, not run", 0xDA373C),
    CallState.EXPIRED: ("Expired without approval, not run", 0x80848E),
    CallState.INTERRUPTED: ("Interrupted", 0x80848E),
}
_ICONS = {"search": "🔎", "brows": "🌐", "fetch": "🌐", "calc": "🧮", "python": "🐍", "code": "🐍", "time": "🕒"}
_ICONS |= {"image": "🎨", "shell": "💻"}


def share_a_post(calls: Sequence[ToolCall]) -> bool:
    files = tuple(file for call in calls for file in call.files)
    return len(calls) <= CARDS_A_POST and len(attachable(files)) == len(files)


def cards_post(calls: Sequence[ToolCall], parts: Sequence[int] = ()) -> Post:
    deciding = _DECISION_ROOM * sum(call.state is CallState.WAITING for call in calls[1:])
    room = (_ROOM - deciding) // len(calls) - 200
    embeds = []
    rows: list[tuple[Button, ...]] = []
    for number, call in enumerate(calls, 1):
        tag = f" {number}" if len(calls) > 1 else ""
        embed = card(call.public(), room)
        embeds.append(embed | {"title": f"{number}. {embed['title']}"} if tag else embed)
        reading = (Button(f"Details{tag}", "details", call.id), Button(f"Report{tag}", "report", call.id))
        decision = decision_buttons(call, tag)
        # A waiting card shows all that there is to it, so among several it can do with one row.
        rows += [decision or reading] if tag else filter(None, [decision, reading])
    files = _numbered([files_of(call.public(), room) for call in calls])
    waiting = ", ".join(inert(call.name, 50) for call in calls if call.state is CallState.WAITING)
    content = waiting and f"✋ A moderator has to approve **{waiting}** before it runs."
    ids = tuple(call.id for call in calls)
    return Post(content, tuple(embeds), tuple(rows), attachable(files), parts=tuple(parts), call_ids=ids)


def _numbered(of_each_card: Sequence[Sequence[File]]) -> list[File]:
    """Where several cards have files, each name starts with its card's number."""
    if sum(map(bool, of_each_card)) < 2:
        return [file for files in of_each_card for file in files]
    numbered = enumerate(of_each_card, 1)
    return [replace(file, name=f"{number}-{file.name}") for number, files in numbered for file in files]


def card(call: ToolCall, room: int) -> Json:
    """`room` is the weight that the query and the result may have together."""
    embed: Json = {"title": title_of(call), "color": _STATES[call.state][1], "footer": {"text": status_of(call)}}
    if call.state is CallState.WAITING and call.arguments:
        mark = "… [cut: read the attached file before you approve]"
        return embed | {"description": code_block(exact_arguments(call), min(room, 3500), mark=mark, language="json")}
    fields = []
    if call.query.strip():
        query = code_block(call.query, min(room * 2 // 5, 1000), lines=12, mark=_CUT)
        fields.append({"name": "Query", "value": query})
        room -= weight(query)
    if call.settled or call.result:
        result = code_block(call.result.strip() or "(nothing)", min(room, 1000), lines=8, mark=_CUT)
        fields.append({"name": "Result", "value": result})
    side_by_side = all(len(field["value"]) <= _NARROW for field in fields)
    if side_by_side:
        return embed | {"fields": [field | {"inline": True} for field in fields]}
    return embed | {"fields": fields}


def title_of(call: ToolCall) -> str:
    icon = next((icon for word, icon in _ICONS.items() if word in call.name.lower()), "🔧")
    return f"{icon} {inert(call.name, 100)}"


def status_of(call: ToolCall) -> str:
    status = _STATES[call.state][0]
    if call.state in (CallState.DONE, CallState.FAILED) and call.seconds is not None:
        status += f" in {max(call.seconds, 0.1):.1f} s"
    if call.by_provider:
        status += " · run by the provider"
    return status


def exact_arguments(call: ToolCall) -> str:
    """What will run, with invisible characters and backticks spelled out, so that nothing can hide in it."""
    arguments = json_object(call.arguments)
    text = call.arguments if arguments is None else json.dumps(arguments, ensure_ascii=False, indent=2)
    return regex.sub(r"(?![\n ])[\p{C}\p{Z}`]", lambda found: _escaped(found[0]), text)


def _escaped(character: str) -> str:
    return f"\\u{ord(character):04x}" if character.isascii() else json.dumps(character)[1:-1]


def decision_buttons(call: ToolCall, tag: str = "") -> tuple[Button, ...]:
    if call.state is not CallState.WAITING:
        return ()
    return (
        Button(f"Approve{tag}", "approve", call.id, Style.GREEN),
        Button(f"Deny{tag}", "deny", call.id, Style.RED),
        *([Button(f"Allow in this thread{tag}", "grant", call.id)] if call.grantable else []),
        Button(f"Refuse with a reason{tag}", "refuse", call.id),
    )


def files_of(call: ToolCall, room: int) -> tuple[File, ...]:
    if call.state is CallState.WAITING and weight(exact := exact_arguments(call)) > min(room, 3500) - 14:
        return (File("arguments.json", "application/json", exact.encode()),)
    return call.files


def attachable(files: Sequence[File]) -> tuple[File, ...]:
    """As many as one message takes. Details has the others."""
    kept = list(files[:MAX_FILES])
    while sum(len(file.data) for file in kept) > MAX_FILE_BYTES:
        kept.pop()
    return tuple(kept)
