"""Converts a Phrase's values to and from the JSON in which they are stored. A value's keys tell its kind."""

import json
from dataclasses import asdict

from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase, RoleMention, Value
from bot.domain.text import Json

_KINDS: dict[str, type[Moment | Name | Mention | ChannelMention | RoleMention]] = {
    "at": Moment,
    "text": Name,
    "member_id": Mention,
    "channel_id": ChannelMention,
    "role_id": RoleMention,
}


def dump_values(phrase: Phrase) -> str:
    values = {name: value if isinstance(value, str) else asdict(value) for name, value in phrase.values.items()}
    return json.dumps(values, ensure_ascii=False)


def load(text: str, values: str) -> Phrase:
    return Phrase(text, {name: _value(stored) for name, stored in json.loads(values).items()})


def _value(stored: str | Json) -> Value:
    if isinstance(stored, str):
        return stored
    kind = next(kind for key, kind in _KINDS.items() if key in stored)
    return kind(**stored)
