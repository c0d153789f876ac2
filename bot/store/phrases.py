"""Converts a Phrase's values to and from the JSON in which they are stored. A value's keys tell its kind."""

import json
from dataclasses import asdict
from typing import Any

from bot.domain.phrases import ChannelMention, Markup, Mention, Moment, Name, Phrase, RoleMention, Value
from bot.domain.text import Json

_KINDS: dict[str, type[Moment | Name | Mention | ChannelMention | RoleMention]] = {
    "at": Moment,
    "text": Name,
    "member_id": Mention,
    "channel_id": ChannelMention,
    "role_id": RoleMention,
}
_PLURAL = "plural text"  # no placeholder's name has a space


def dump_values(phrase: Phrase) -> str:
    return json.dumps(_dumped_values(phrase), ensure_ascii=False)


def load(text: str, values: str) -> Phrase:
    return _phrase(text, json.loads(values))


def _dumped_values(phrase: Phrase) -> Json:
    values = {name: _dumped(value) for name, value in phrase.values.items()}
    return values | {_PLURAL: phrase.plural} if phrase.plural else values


def _dumped(value: Value) -> object:
    match value:
        case str() | int():
            return value
        case Markup():
            raise TypeError("Markup belongs to a front end, and cannot be stored.")
        case tuple():
            return [_dumped(item) for item in value]
        case Phrase():
            return {"phrase": value.text, "values": _dumped_values(value)}
        case _:
            return asdict(value)


def _phrase(text: str, values: Json) -> Phrase:
    plural = values.pop(_PLURAL, "")
    return Phrase(text, {name: _value(stored) for name, stored in values.items()}, plural)


def _value(stored: str | int | list[Any] | Json) -> Value:
    if isinstance(stored, str | int):
        return stored
    if isinstance(stored, list):
        return tuple(_value(item) for item in stored)
    if "phrase" in stored:
        return _phrase(stored["phrase"], stored["values"])
    kind = next(kind for key, kind in _KINDS.items() if key in stored)
    return kind(**stored)
