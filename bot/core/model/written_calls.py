"""Recognises a tool call that a model has written as its whole answer.

Local models do that when their server does not understand the form in which they were trained to call tools.
"""

import ast
import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import regex

from bot.domain.text import as_text, json_value

_TAG = r"(?:</?tool_calls?>|</?function_call>|<\|(?:python_tag|tool_call|eom_id|eot_id)\|>|\[TOOL_CALLS\])"
_FENCE = r"```(?:json|tool_call|tool_code)?"
_NAME = r"[\w.-]{1,100}"
_ARGUMENTS = ("arguments", "parameters")
_NAMED_JSON = rf'\{{\s*"name"\s*:\s*"(?P<name>{_NAME})"\s*,\s*"(?:arguments|parameters)"\s*:'
_OTHER_JSON = r'\{\s*(?:"type"\s*:\s*"function"|"(?:tool_calls|function|arguments|parameters)"\s*:)'
_BEGINNING = regex.compile(
    rf"\s*(?:{_TAG}|<function=|\[{_NAME}\(\w+=|(?:{_FENCE}\s*)?(?:\[\s*)?(?:{_NAMED_JSON}|{_OTHER_JSON}))"
)
_WRAPPING = regex.compile(rf"{_TAG}|\A\s*{_FENCE}|```\s*\Z")
_FUNCTION_TAG = regex.compile(rf"<function=({_NAME})>(.*?)(?:</function>|\Z)", regex.DOTALL)
_PARAMETER_TAG = regex.compile(r"<parameter=([\w-]+)>\n?(.*?)\n?(?:</parameter>|\Z)", regex.DOTALL)
_WITH_ARGS_TOKEN = regex.compile(rf"({_NAME})\[ARGS\](.*)", regex.DOTALL)
_BROKEN_JSON = regex.compile(rf"{_NAMED_JSON}(?P<arguments>.*)\}}", regex.DOTALL)
_LONGEST_BEGINNING = 300  # characters
_LONGEST_CALL = 60_000


@dataclass(frozen=True)
class WrittenCall:
    """Holds a tool's name and the JSON of its arguments, which may be as invalid as the model wrote it."""

    name: str
    arguments: str


class CallWatch:
    """Holds back the text of a response for as long as all of it may turn out to be a tool call."""

    def __init__(self) -> None:
        self.held = ""
        self._is_watching = True

    def feed(self, text: str) -> str:
        """Return the text that is known to be part of an answer."""
        if not self._is_watching:
            return text
        self.held += text
        beginning = _BEGINNING.match(self.held[:_LONGEST_BEGINNING], partial=len(self.held) < _LONGEST_BEGINNING)
        return "" if beginning and len(self.held) <= _LONGEST_CALL else self.release()

    def release(self) -> str:
        """Stop watching, and return what was held back."""
        held, self.held = self.held, ""
        self._is_watching = False
        return held


def calls_in(response: str, tool_names: Collection[str]) -> list[WrittenCall]:
    """Return the calls that a response consists of, or none if it says anything else as well."""
    found = [_parsed(piece.strip()) for piece in _WRAPPING.split(response) if piece.strip()]
    calls = [call for own in found for call in own]
    is_an_example = response.lstrip().startswith("`") and any(call.name not in tool_names for call in calls)
    return calls if all(found) and not is_an_example else []


def _parsed(text: str) -> list[WrittenCall]:
    """Return the calls in one of the forms that model families use, or none if the text holds anything else."""
    if text.startswith("<function="):  # Qwen's coder models, and Llama 3.1
        is_all = not _FUNCTION_TAG.sub("", text).strip()
        return [_from_tags(name, body) for name, body in _FUNCTION_TAG.findall(text)] if is_all else []
    if found := _WITH_ARGS_TOKEN.fullmatch(text):  # Mistral
        return [WrittenCall(found[1], found[2])]
    if values := _json_values(text):
        return _from_json(values[0] if len(values) == 1 else values)
    if found := _BROKEN_JSON.fullmatch(text):  # the model is told so, and can try again
        return [WrittenCall(found["name"], found["arguments"])]
    try:
        return list(_from_python(text))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _json_values(text: str) -> list[object]:
    """Return the JSON values that follow one another in the text, or none if it holds anything else."""
    values = []
    while text:
        try:
            value, end = json.JSONDecoder().raw_decode(text)
        except (ValueError, RecursionError):
            return []
        values.append(value)
        text = text[end:].lstrip(" \t\r\n;,")
    return values


def _from_json(value: object) -> list[WrittenCall]:
    if isinstance(value, dict) and value.keys() == {"tool_calls"}:
        value = value["tool_calls"]
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, dict):
            return []
        if isinstance(item.get("function"), dict):
            item = item["function"]
        fields = item.keys() - {"type", "id"}
        key = next((key for key in _ARGUMENTS if fields == {"name", key}), None)  # a definition has a description too
        if key is None:
            return []
        calls.append(WrittenCall(as_text(item["name"]), as_text(item[key])))
    return calls


def _from_tags(name: str, body: str) -> WrittenCall:
    if not (parameters := _PARAMETER_TAG.findall(body)):
        return WrittenCall(name, body)
    # The tags state no types, so only a list or an object is taken for more than text.
    values = {key: own if isinstance(own := json_value(text), list | dict) else text for key, text in parameters}
    return WrittenCall(name, as_text(values))


def _from_python(text: str) -> Iterator[WrittenCall]:
    """Yield the calls of a list such as `[search(query="tides")]`, which Llama 3.2 and 4 write."""
    listed = ast.parse(text, mode="eval").body
    for call in listed.elts if isinstance(listed, ast.List) else [listed]:
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)) or call.args:
            raise ValueError("not a call with named arguments")
        yield WrittenCall(call.func.id, as_text({own.arg: ast.literal_eval(own.value) for own in call.keywords}))
