"""Checks that a message, a modal or a command is well formed.

Like Discord, it refuses anything else with error 50035.
"""

import json
import re
from collections import Counter

from .limits import ApiError, Json, components_in

COMPONENTS_V2 = 1 << 15
ROW, BUTTON, STRING_SELECT, TEXT_INPUT, SECTION, TEXT_DISPLAY, GALLERY, LABEL = 1, 2, 3, 4, 9, 10, 12, 18
_SELECTS = (3, 5, 6, 7, 8)
_LINK = 5
_SLASH_NAME = re.compile(r"[-_'\w]{1,32}")


def _need(condition: object, rule: str) -> None:
    if not condition:
        raise ApiError(400, 50035, rule)


def _fits(name: str, text: str | None, limit: int, least: int = 0) -> int:
    _need(least <= len(text or "") <= limit, f"{name} must be between {least} and {limit} in length")
    return len(text or "")


def check_message(message: Json) -> None:
    _fits("content", message["content"], 2000)
    _need(len(message["embeds"]) <= 10, "at most 10 embeds")
    _need(sum(map(_embed_length, message["embeds"])) <= 6000, "embeds exceed 6000 characters in all")
    _need(len(message["attachments"]) <= 10, "at most 10 attachments")
    components = components_in(message)
    if message.get("flags", 0) & COMPONENTS_V2:
        _need(not (message["content"] or message["embeds"]), "components v2 cannot have content or embeds")
        _need(len(components) <= 40, "at most 40 components")
    else:
        _need(len(message["components"]) <= 5, "at most 5 rows")
        _need(all(row["type"] == ROW for row in message["components"]), "only rows, without the v2 flag")
    _check_components(components)
    _fits("component text", "".join(c.get("content", "") for c in components), 4000)
    if len(json.dumps([message["embeds"], message["components"]], ensure_ascii=False).encode()) > 10_500:
        raise ApiError(500, 50035, "embeds and components past about 10 KB have been seen to fail with a 500")
    if not (message["content"] or message["embeds"] or message["attachments"] or components):
        raise ApiError(400, 50006, "Cannot send an empty message")


def _embed_length(embed: Json) -> int:
    _need(len(embed.get("fields", [])) <= 25, "at most 25 embed fields")
    total = _fits("embed title", embed.get("title"), 256)
    total += _fits("embed description", embed.get("description"), 4096)
    total += _fits("embed footer", embed.get("footer", {}).get("text"), 2048)
    total += _fits("embed author", embed.get("author", {}).get("name"), 256)
    for item in embed.get("fields", []):
        total += _fits("field name", item["name"], 256) + _fits("field value", item["value"], 1024)
    return total


def _check_components(components: list[Json]) -> None:
    ids = [component["custom_id"] for component in components if "custom_id" in component]
    _need(len(ids) == len(set(ids)), "a custom_id is repeated")
    for custom_id in ids:
        _fits("custom_id", custom_id, 100, least=1)
    for component in components:
        kind = component["type"]
        children = [child["type"] for child in component.get("components", [])]
        if kind == ROW:
            alone = len(children) == 1 and children[0] in (*_SELECTS, TEXT_INPUT)
            _need(alone or (set(children) == {BUTTON} and len(children) <= 5), "a row is 1 to 5 buttons, or one menu")
        elif kind == BUTTON:
            _fits("label", component.get("label"), 80, least=0 if component.get("emoji") else 1)
            _fits("button url", component.get("url"), 512)
            is_link = component["style"] == _LINK
            _need(("url" in component) == is_link != ("custom_id" in component), "a button has a url or a custom_id")
        elif kind == STRING_SELECT:
            _check_options(component, 1, 25)
            _fits("placeholder", component.get("placeholder"), 150)
        elif kind == SECTION:
            _need(1 <= len(children) <= 3 and component.get("accessory"), "a section is 1 to 3 texts and an accessory")
        elif kind == GALLERY:
            _need(1 <= len(component["items"]) <= 10, "a gallery has 1 to 10 items")


def _check_options(component: Json, least: int, most: int) -> None:
    options = component.get("options", [])
    _need(least <= len(options) <= most, f"{least} to {most} options")
    _need(len({option["value"] for option in options}) == len(options), "an option's value is repeated")
    for option in options:
        _fits("option label", option["label"], 100, least=1)
        _fits("option value", option["value"], 100, least=1)
        _fits("option description", option.get("description"), 100)


def check_modal(modal: Json) -> None:
    _fits("modal title", modal["title"], 45, least=1)
    _fits("modal custom_id", modal["custom_id"], 100, least=1)
    _need(1 <= len(modal["components"]) <= 5, "a modal has 1 to 5 components")
    inputs = []
    for part in modal["components"]:
        _need(part["type"] in (ROW, LABEL, TEXT_DISPLAY), "an input has to sit in a label")
        if part["type"] == LABEL:
            _fits("label", part["label"], 45, least=1)
            _fits("label description", part.get("description"), 100)
            inputs.append(part["component"])
        elif part["type"] == ROW:
            _need([child["type"] for child in part["components"]] == [TEXT_INPUT], "a modal's row is one text input")
            _fits("label", part["components"][0].get("label"), 45, least=1)
            inputs += part["components"]
    _check_components(inputs)
    for field in inputs:
        _need(field["type"] != BUTTON and not field.get("disabled"), "no buttons in a modal, and nothing disabled")
        if field["type"] == TEXT_INPUT:
            _need((field.get("max_length") or 1) <= 4000, "max_length is at most 4000")
            _fits("prefilled text", field.get("value"), field.get("max_length") or 4000)
            _fits("placeholder", field.get("placeholder"), 100)


def check_choices(choices: list[Json]) -> None:
    _need(len(choices) <= 25, "at most 25 choices")
    for choice in choices:
        _fits("choice name", choice["name"], 100, least=1)
        _fits("choice value", str(choice["value"]), 100)


def check_commands(commands: list[Json]) -> None:
    names = Counter((command.get("type", 1), command["name"]) for command in commands)
    kinds = Counter(kind for kind, _ in names)
    _need(len(names) == len(commands), "a command's name is repeated")
    _need(kinds[1] <= 100 and kinds[2] <= 15 and kinds[3] <= 15, "too many commands")
    for command in commands:
        if command.get("type", 1) == 1:
            _need(_slash_length(command, depth=0) <= 8000, "a command has at most 8000 characters")
        else:
            _fits("menu command name", command["name"], 32, least=1)
            _need(not (command.get("description") or command.get("options")), "a menu command has only a name")


def _slash_length(part: Json, depth: int) -> int:
    """Checks a command or one of its options, and returns how many characters count towards the limit."""
    name, options, choices = part["name"], part.get("options") or [], part.get("choices") or []
    _need(_SLASH_NAME.fullmatch(name) and name == name.lower(), f"{name!r} is not a name for a command or an option")
    _need(len(options) <= 25 and len({o["name"] for o in options}) == len(options), "at most 25 distinct options")
    _need(not options or depth <= 2, "groups cannot be nested")
    _need(len({option["type"] in (1, 2) for option in options}) <= 1, "subcommands cannot stand beside options")
    required = [bool(option.get("required")) for option in options]
    _need(required == sorted(required, reverse=True), "required options come first")
    _need(not (choices and part.get("autocomplete")), "an option has choices or autocomplete")
    check_choices(choices)
    length = len(name) + _fits("description", part.get("description"), 100, least=1)
    length += sum(len(choice["name"]) + len(str(choice["value"])) for choice in choices)
    return length + sum(_slash_length(option, depth + 1) for option in options)


def check_thread_name(name: str) -> None:
    _fits("thread name", name.strip(), 100, least=1)
