"""Runs in a child process, and reads files there. To start fast, this package imports only the bot's domain."""

import json
import struct

from bot.domain import phrase_json
from bot.domain.errors import PhrasedError
from bot.domain.phrases import Phrase

REQUEST_HEAD = struct.Struct("!16pII")  # the job's name, and the lengths of the JSON options and the data that follow
ANSWER_HEAD = struct.Struct("!?I")  # whether a refusal's reason follows in place of the result, and its length

DAMAGED = Phrase("it is damaged, or not what it seems to be")
ENCRYPTED = Phrase("it is protected by a password")
EMPTY = Phrase("it is empty")
NO_TEXT = Phrase("it holds no text")
UNSUPPORTED = Phrase("only text, PDFs, Word, Excel and PowerPoint files, and images are supported")


class Unreadable(PhrasedError):
    """Signals that a file cannot be read. The text completes "It was not read: …"."""


def as_json(answer: object) -> bytes:
    """Encode an answer for the bot, with any Phrases that it holds."""
    return json.dumps(answer, ensure_ascii=False, default=phrase_json.dumped).encode(errors="replace")
