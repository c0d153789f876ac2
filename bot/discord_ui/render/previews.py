"""Renders short previews of a tool call's query and result, as a person would write them."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import code_block, fit, inert, narrowed, weight
from bot.discord_ui.render.sources import link_target
from bot.domain.calls import CallState, ToolCall
from bot.domain.invites import invite_codes
from bot.domain.phrases import Phrase, plural
from bot.domain.text import as_text, clean, json_object, json_value, one_line
from bot.domain.tools import CHART

_NOTHING = Phrase("(nothing)")
_LINES = 3
_SHORT_LINE = 44  # characters
_SEVERAL_ARGUMENTS = 90  # bytes
_READ = 20_000  # characters
_ADDRESS = re.compile(r"https?://[^\s`]+")
_HEADING = re.compile(r"(?!https?://)(\w.*)\n\n")  # a line above the hits, which may say how many there are
_RUNS_CODE = re.compile(r"python|code|shell|bash|sql", re.IGNORECASE)
_CODE_ARGUMENTS = ("code", "command", "script", "sql")
_TITLES = ("title", "name")
_ADDRESSES = ("url", "link", "href")


def gist_of(call: ToolCall) -> str:
    """Returns what a call is about, as plain text: a chart's title, or else the query."""
    if not _is_a_chart(call):
        return call.query
    return clean(as_text((json_object(call.arguments) or {}).get("title")))


def query_line(call: ToolCall) -> str:
    """Returns a call's query as one short line of code."""
    words = one_line(gist_of(call)[:_READ], _SHORT_LINE).replace("`", "ˋ")
    return words and f"`{words}`"


def result_line(call: ToolCall) -> str:
    """Returns the beginning of a call's result as one short line."""
    if call.caption:
        return f"→ {narrowed(marked_up(call.caption), 3 * _SHORT_LINE)}"
    result = ", ".join(file.name for file in call.files) if _is_a_chart(call) else call.result[:_READ]
    return "→ " + _line(one_line(result, _SHORT_LINE) or plain(_NOTHING), 3 * _SHORT_LINE)


def query_preview(call: ToolCall, room: int) -> str:
    if _is_a_chart(call):
        return inert(gist_of(call), room)
    arguments = json_object(call.arguments) or {}
    code = next((clean(arguments[name]) for name in _CODE_ARGUMENTS if isinstance(arguments.get(name), str)), "")
    if code or (call.query.strip() and _RUNS_CODE.search(call.name)):
        language = "py" if "python" in call.name or "interpreter" in call.name else ""
        return code_block(code or call.query, room, lines=_LINES, mark=" …", language=language)
    if len(arguments) > 1:
        room = min(room, _SEVERAL_ARGUMENTS)
    words = " ".join(clean(_flat(arguments) if len(arguments) > 1 else call.query)[:room].split()).replace("`", "ˋ")
    return words and f"`{fit(words, room - 2)}`"


def result_preview(call: ToolCall, room: int) -> str:
    if _is_a_chart(call) and not call.hidden and call.state in (CallState.DONE, CallState.FAILED):
        return ""  # its result speaks to the model, and the card's footer says how it went
    caption = f"→ {fit(marked_up(call.caption), room - 5)}" if call.caption else ""
    result = call.result[:_READ].strip()
    value = json_value(result) if result[:1] in ("[", "{") else None
    if hits := list(_hits_in_data(value) if value is not None else _hits_in_text(result)):
        heading = caption or (f"→ {_line(found[1], room // 4)}" if (found := _HEADING.match(result)) else "")
        room -= weight(heading) + 2
        links = [_link(title, url, room // _LINES) for title, url in hits[: _LINES + 1]]
        return f"{heading}\n{_within(links, len(hits), room)}".lstrip("\n")
    if caption:
        return caption
    if value is not None:
        items = [clean(item) for item in _items(value)] or [plain(_NOTHING)]
        return _within([f"• {_line(item, room // _LINES - 5)}" for item in items[: _LINES + 1]], len(items), room)
    lines = [line for line in result.splitlines() if line.strip()] or [plain(_NOTHING)]
    if len(lines) > 1 and call.state is CallState.DONE and (_RUNS_CODE.search(call.name) or "```" in result):
        return code_block(result, room, lines=_LINES, mark=" …")
    ellipsis = " …" if len(lines) > _LINES else ""
    return "→ " + _line(" · ".join(lines[:_LINES]) + ellipsis, min(room - 5, 240))


def _is_a_chart(call: ToolCall) -> bool:
    return call.name == CHART and not call.by_provider


def _hits_in_text(result: str) -> Iterator[tuple[str, str]]:
    """Finds search hits in plain text, as (title, URL). A hit is a URL on a line of its own, under its title."""
    lines = [line.strip() for line in result.splitlines()]
    for above, line in zip(["", *lines], lines, strict=False):
        if _ADDRESS.fullmatch(line) and link_target(line):
            yield "" if _ADDRESS.fullmatch(above) else above, line


def _hits_in_data(value: object) -> Iterator[tuple[str, str]]:
    lists = [value] if isinstance(value, list) else value.values() if isinstance(value, dict) else ()
    for item in (item for own in lists if isinstance(own, list) for item in own if isinstance(item, dict)):
        url = next((clean(item[key]) for key in _ADDRESSES if isinstance(item.get(key), str)), "")
        if link_target(url):
            yield clean(next((as_text(item[key]) for key in _TITLES if item.get(key)), "")), url


def _link(title: str, url: str, room: int) -> str:
    """Renders a search hit as a link. The site is shown beside it, because a page chooses its own title."""
    site = inert((urlsplit(url).hostname or "").removeprefix("www."), 40)
    target = link_target(url)
    if weight(target) > room + 100 or invite_codes(url):
        return f"• {inert(title, 60)} · {site}"
    return (
        f"• [{inert(title, 60)}](<{target}>) · {site}"
        if title
        else f"• [{inert(url.partition('://')[2], 70)}](<{target}>)"
    )


def _items(value: object) -> list[str]:
    while isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), list | dict):
        value = inner  # a wrapper says nothing
    if isinstance(value, dict):
        return [f"{key}: {_flat(item)}" for key, item in value.items()]
    return [_flat(item) for item in value] if isinstance(value, list) else []


def _flat(value: object, depth: int = 0) -> str:
    if depth > 4 and isinstance(value, list | dict):
        return "…"
    if isinstance(value, dict):
        return " · ".join(f"{key}: {_flat(item, depth + 1)}" for key, item in list(value.items())[:20])
    if isinstance(value, list):
        return ", ".join(_flat(item, depth + 1) for item in value[:20])
    return "none" if value is None else as_text(value)


def _line(text: str, room: int) -> str:
    """Escapes a text as one line. A text with a URL is shown as code, so that the URL is readable but not a link."""
    if _ADDRESS.search(text):
        return f"`{fit(' '.join(text[:room].split()).replace('`', 'ˋ'), room - 2)}`"
    return inert(text, room)


def _within(lines: list[str], count: int, room: int) -> str:
    kept = lines[:_LINES]
    while kept and weight("\n".join(kept)) > room - 20:
        kept.pop()
    if not kept:
        return plain(plural("{count} item", "{count} items", count))
    rest = [plain(Phrase("and {count} more", {"count": count - len(kept)}))] if count > len(kept) else []
    return "\n".join([*kept, *rest])
