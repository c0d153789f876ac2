"""Converts a Phrase to and from JSON, for the database and for worker processes. A value's keys tell its kind."""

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


def dumped(phrase: Phrase) -> Json:
    values = {name: _dumped(value) for name, value in phrase.values.items()}
    return {"phrase": phrase.text, "values": values | {_PLURAL: phrase.plural} if phrase.plural else values}


def loaded(stored: Json) -> Phrase:
    values = {name: _value(value) for name, value in stored["values"].items() if name != _PLURAL}
    return Phrase(stored["phrase"], values, stored["values"].get(_PLURAL, ""))


def _dumped(value: Value) -> object:
    match value:
        case str() | int():
            return value
        case Markup():
            raise TypeError("Markup belongs to a front end, and cannot be stored.")
        case tuple():
            return [_dumped(item) for item in value]
        case Phrase():
            return dumped(value)
        case _:
            return asdict(value)


def _value(stored: str | int | list[Any] | Json) -> Value:
    if isinstance(stored, str | int):
        return stored
    if isinstance(stored, list):
        return tuple(_value(item) for item in stored)
    if "phrase" in stored:
        return loaded(stored)
    kind = next(kind for key, kind in _KINDS.items() if key in stored)
    return kind(**stored)
