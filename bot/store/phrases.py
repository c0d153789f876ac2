"""Converts Phrases to and from the columns in which they are stored."""

import json

from bot.domain import phrase_json
from bot.domain.phrases import Phrase, verbatim

_PACKED = '{"phrase": '


def dump_values(phrase: Phrase) -> str:
    return json.dumps(phrase_json.dumped(phrase)["values"], ensure_ascii=False)


def load(text: str, values: str) -> Phrase:
    """Return a Phrase whose text and values have a column each."""
    return phrase_json.loaded({"phrase": text, "values": json.loads(values)})


def pack(phrase: Phrase | None) -> str:
    """Return a Phrase as the text of a single column, which is empty for None."""
    return json.dumps(phrase_json.dumped(phrase), ensure_ascii=False) if phrase else ""


def unpack(stored: str) -> Phrase | None:
    if stored.startswith(_PACKED):
        return phrase_json.loaded(json.loads(stored))
    return verbatim(stored) if stored else None  # releases up to 0.2.0 stored the English
