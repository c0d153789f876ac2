"""Provides the `chart` tool. This module validates the model's data, and the worker process draws the chart."""

import math
from contextlib import suppress
from typing import Any

from bot.domain.blocklist import Blocklist
from bot.domain.calls import File
from bot.domain.errors import ToolError
from bot.domain.text import Json, as_text, clean, clip, one_line
from bot.domain.tools import CHART, Output, Tool, TurnContext
from bot.parsing.parser import Parser, Unreadable

MAX_SERIES = 12
MAX_LABELS = {"bar": 200, "line": 2000, "scatter": 2000, "pie": 12}

_LARGEST = 1e100
_TITLES = ("title", "x_title", "y_title")
_DESCRIPTION = "Draw a chart, and show it to the user as a picture. Work the figures out first."
_SERIES = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "values": {"type": "array", "items": {"type": "number"}, "description": "One for each label"},
    },
    "required": ["name", "values"],
}
_SCHEMA = {
    "type": "object",
    "properties": {
        "kind": {"type": "string", "enum": list(MAX_LABELS)},
        "title": {"type": "string"},
        "labels": {
            "type": "array",
            "items": {"type": "string"},
            "description": "The categories or slices. For scatter, the x values",
        },
        "series": {"type": "array", "items": _SERIES, "description": "A pie takes one"},
        "x_title": {"type": "string", "description": "What the labels are"},
        "y_title": {"type": "string", "description": "What the values are, with their unit"},
    },
    "required": ["kind", "title", "labels", "series"],
}


def chart_tool(parser: Parser) -> Tool:
    async def run(arguments: Json, context: TurnContext) -> Output:
        chart = _blanked(validate_chart(arguments), context.blocklist)
        try:
            picture = await parser.draw(chart)
        except Unreadable as reason:
            raise ToolError(f"the chart could not be drawn ({reason}). Less data may help.") from None
        return Output("The chart is shown to the user.", (File("chart.png", "image/png", picture, alt_text(chart)),))

    return Tool(CHART, _DESCRIPTION, _SCHEMA, run, checks_itself=True, reads_only=True)


def validate_chart(arguments: Json) -> Json:
    """Validate a chart's arguments. Beyond the schema, numbers are accepted as labels, and null as a gap."""
    kind = as_text(arguments.get("kind")).strip().lower()
    if kind not in MAX_LABELS:
        raise ToolError(f"kind must be one of {', '.join(MAX_LABELS)}.")
    labels = [_text(label, 100) for label in _list(arguments.get("labels"), "labels", MAX_LABELS[kind])]
    series = [_series(own, len(labels)) for own in _list(arguments.get("series"), "series", MAX_SERIES)]
    values = [value for own in series for value in own["values"] if value is not None]
    if not values:
        raise ToolError("there is no number among the values.")
    if kind == "pie" and (len(series) > 1 or min(values) < 0 or not any(values)):
        raise ToolError("a pie takes one series, with no negative value and not all zero. Or draw bars.")
    texts = {name: _text(arguments.get(name), 160 if name == "title" else 60) for name in _TITLES}
    return texts | {"kind": kind, "labels": labels, "series": series, "positions": _positions(kind, labels)}


def _blanked(chart: Json, blocklist: Blocklist) -> Json:
    titles = {name: blocklist.blank(chart[name]) for name in _TITLES}
    series = [own | {"name": blocklist.blank(own["name"])} for own in chart["series"]]
    return chart | titles | {"labels": list(map(blocklist.blank, chart["labels"])), "series": series}


def alt_text(chart: Json) -> str:
    """Describe a chart in words, for those who cannot see the picture."""

    def figures(series: Json) -> str:
        points = [
            (value, label) for value, label in zip(series["values"], chart["labels"], strict=True) if value is not None
        ]
        if len(points) <= 12:
            return ", ".join(f"{label} {value:g}" for value, label in points)
        low, high = (f"{value:g} ({label})" for value, label in (min(points), max(points)))
        return f"{len(points)} values, lowest {low}, highest {high}"

    lines = (": ".join(filter(None, [series["name"], figures(series)])) for series in chart["series"])
    return clip(". ".join([f"{chart['kind'].capitalize()} chart: {chart['title']}", *lines]), 500)


def _list(given: object, name: str, most: int) -> list[Any]:
    if not (isinstance(given, list) and 0 < len(given) <= most):
        raise ToolError(f"{name} must be a list of 1 to {most:,} items for this kind of chart.")
    return given


def _series(given: object, count: int) -> Json:
    if not (isinstance(given, dict) and isinstance(given.get("values"), list)):
        raise ToolError('each series must be like {"name": "Rain", "values": [3, 9]}.')
    name = _text(given.get("name"), 100)
    if len(given["values"]) != count:
        raise ToolError(f"the series `{name}` has {len(given['values'])} values, but there are {count} labels.")
    for value in given["values"]:
        if value is not None and _number(value) is None:
            raise ToolError(f"the values must be plain, finite numbers, and `{_text(value, 40)}` is none.")
    return {"name": name, "values": list(map(_number, given["values"]))}


def _positions(kind: str, labels: list[str]) -> list[float | None]:
    numbers = list(map(_number, labels)) if kind == "scatter" else []
    return [] if None in numbers else numbers


def _number(value: object) -> float | None:
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if math.isfinite(number := float(value)) and abs(number) <= _LARGEST:
                return number
    return None


def _text(value: object, limit: int) -> str:
    return one_line("".join(c if c.isprintable() else " " for c in clean(as_text(value))[: 4 * limit]), limit)
