"""Separates reasoning that a model writes between <think> tags from its answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.domain.prompts import ReasoningDelta, TextDelta

_TAGS = ("<think>", "</think>", "<thinking>", "</thinking>")
_TAG = re.compile(f"({'|'.join(_TAGS)})")
_CODE_MARKS = re.compile(r"[`\n]|[^`\n]+")


@dataclass(frozen=True)
class Withdraw:
    """All that looked like the answer so far was reasoning: the opening tag was in the model's prompt."""


class ThinkTags:
    def __init__(self) -> None:
        self._held = ""
        self._thinking = False
        self._has_thought = False
        self._in_block = self._in_span = False  # of code, where a tag is only text
        self._backticks = 0
        self._line_start = True
        self._skip_space = False
        self._doubtful: list[str] | None = None  # since a tag in mid-sentence, which may be only a mention of one

    def feed(self, piece: str, *, final: bool = False) -> Iterator[TextDelta | ReasoningDelta | Withdraw]:
        text, self._held = self._held + piece, ""
        start = text.rfind("<")
        if start >= 0 and not final and any(tag.startswith(text[start:]) and tag != text[start:] for tag in _TAGS):
            text, self._held = text[:start], text[start:]
        for token in _TAG.split(text) if start >= 0 else (text,):
            if token:
                yield from self._read(token)
        if final and self._thinking and self._doubtful:
            yield TextDelta("".join(self._doubtful))
            self._thinking, self._doubtful = False, None

    def _read(self, token: str) -> Iterator[TextDelta | ReasoningDelta | Withdraw]:
        is_tag = token in _TAGS and not (self._in_block or self._in_span)
        closes = is_tag and token[1] == "/"
        if closes and (self._thinking or not self._has_thought):
            if not self._thinking:
                yield Withdraw()
                self._line_start = True
            self._thinking, self._has_thought, self._skip_space = False, True, self._line_start
        elif self._thinking:
            if self._doubtful:
                self._doubtful.append(token)
            yield ReasoningDelta(token)
        elif is_tag and not closes:
            self._thinking, self._doubtful = True, None if self._line_start else [token]
        elif token := token.lstrip() if self._skip_space else token:
            self._skip_space = False
            self._follow_code(token)
            if solid := token.rstrip(" \t"):
                self._line_start = solid.endswith("\n")
            yield TextDelta(token)

    def _follow_code(self, text: str) -> None:
        for mark in _CODE_MARKS.findall(text):
            self._backticks = self._backticks + 1 if mark == "`" else 0
            self._in_block ^= self._backticks == 3
            self._in_span = mark != "\n" and self._backticks < 3 and self._in_span ^ (mark == "`")
