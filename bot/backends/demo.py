"""Provides a scripted agent, so that an owner can see the bot work before setting up a provider."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator

from bot.domain.calls import CallState
from bot.domain.history import Message, turn_of
from bot.domain.prompts import CallDelta, Event, Prompt, TextDelta
from bot.domain.text import Json, one_line
from bot.domain.turns import Turn

_NUMBER = r"(?:[a-z]{2,9}\(|[(-]){0,6}\d[\d.,]{0,30}[)!]{0,6}"
_SUM = re.compile(rf"{_NUMBER}(?: ?(?:\*\*|[-+*/^%×÷x]) ?{_NUMBER})+|[a-z]{{2,9}}\(\d[\d.]{{0,30}}\)")
_CHART = re.compile(r"\b(?:chart|plot|graph)", re.IGNORECASE)
_PASSAGE = re.compile(r"<passage>\n(\[\d+\]) [^\n]*\n(.*?)\n</passage>", re.DOTALL)
_WORDS_A_SECOND = 30


async def demo_reply(prompt: Prompt) -> AsyncGenerator[Event, None]:
    text, tool, arguments = _script(prompt)
    for word in re.findall(r"\s*\S+", text):
        yield TextDelta(word)
        await asyncio.sleep(1 / _WORDS_A_SECOND)
    if tool:
        yield CallDelta(f"demo_{prompt.history[-1].id}", tool, json.dumps(arguments))


def _script(prompt: Prompt) -> tuple[str, str, Json]:
    """Return what the demo agent says, and which tool it then calls."""
    turn = prompt.history[-1]
    said = [entry.text for entry in prompt.history if isinstance(entry, Message) and turn_of(entry) == turn.id]
    tools = {tool.name for tool in prompt.tools}
    for call in turn.calls[-1:] if isinstance(turn, Turn) else ():
        if call.state is not CallState.DONE:
            return "That gave no result.", "", {}
        return f"The calculator says **{call.result}**." if call.name == "calculator" else "There it is.", "", {}
    if "chart" in tools and _CHART.search(said[-1]):
        return "I am scripted and not a model, but the chart tool is real.", "chart", _chart_of(said[-1])
    if "calculator" in tools and (arithmetic := _SUM.search(said[-1])):
        text = "I am scripted and not a model, but this goes to the real calculator."
        return text, "calculator", {"expression": arithmetic[0].rstrip(".,")}
    if passage := _likeliest_passage(prompt, "\n".join(said[:-1]), said[-1]):
        number, quoted = passage
        return f"I am scripted and not a model, but the search is real. {number} says:\n\n> {quoted}", "", {}
    return _introduction(can_draw="chart" in tools), "", {}


def _likeliest_passage(prompt: Prompt, material: str, question: str) -> tuple[str, str] | None:
    """Return the number and the text of the passage, among those found for a question, that has most of its words."""
    said = "\n".join(entry.text for entry in prompt.history if isinstance(entry, Message))
    words = set(re.findall(r"\w{4,}", question.lower()))
    found = [passage for passage in _PASSAGE.finditer(said) if passage[1] in material]
    best = max(found, key=lambda passage: sum(word in passage[0].lower() for word in words), default=None)
    return (best[1], one_line(best[2], 500)) if best else None


def _chart_of(question: str) -> Json:
    values = [float(number) for number in re.findall(r"\d{1,9}(?:\.\d{1,9})?", question)[:20]] or [3, 9, 4, 7]
    labels = [chr(ord("A") + number) for number in range(len(values))]
    return {"kind": "bar", "title": "Some numbers", "labels": labels, "series": [{"name": "value", "values": values}]}


def _introduction(*, can_draw: bool) -> str:
    lines = [
        "I am the **demo** agent: a scripted stand-in, not a model, so I cannot really chat. Try these:\n",
        "- `12 * 34 + 56` goes to the real calculator tool.",
        *(["- `chart 3 9 4 7` draws a chart."] if can_draw else []),
        "- `What can moderators do?` is looked up in the knowledge, and gets a cited answer.",
        "\nTo talk to a model, the bot's owner runs `threadwise setup`.",
    ]
    return "\n".join(lines)
