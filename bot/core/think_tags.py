"""Separates the reasoning that a model writes between tags, such as <think>, from its answer.

Models also write about these tags. One in code is always text, and in prose the words around it decide.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.domain.prompts import ReasoningDelta, TextDelta

_NAMES = ("think", "thinking", "thought", "thoughts", "reasoning", "seed:think", "mm:think")
_CLOSERS = {f"<{name}>": f"</{name}>" for name in _NAMES} | {
    "[THINK]": "[/THINK]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
_TAGS = (*_CLOSERS, *_CLOSERS.values())
_TAG = re.compile("|".join(map(re.escape, _TAGS)))
_TAG_BEGINNINGS = frozenset(tag[:length] for tag in _TAGS for length in range(1, len(tag)))
_FIRST_CHARACTER = re.compile(r"[<\[◁]")
_LONGEST_TAG = max(map(len, _TAGS))
_CODE_MARKS = re.compile(r"[`\n]|[^`\n]+")

# Before a tag: a sentence that has not ended, an opening quote, or a script that needs no spaces.
_MID_SENTENCE = re.compile(r"(?:[^\s.!?…。！？][ \t]+|(?:^|\s)[\"'“‘(\[*_]+|[\u3041-\u9fff，、「：])\Z")
# After a tag: the rest of a sentence about it.
_SENTENCE_GOES_ON = re.compile(
    r" ?(?:[,;:)/…]|\.(?!\w))|[\"'”’*]+[ .,]"
    r"| (?:and|or|is|are|was|tags?|blocks?|tokens?|marks|means|opens|starts|begins|closes|ends)\b"
)
_LOOKAHEAD = 8  # characters


@dataclass(frozen=True)
class Withdraw:
    """All that looked like the answer so far was reasoning: the opening tag was in the model's prompt."""


Piece = TextDelta | ReasoningDelta | Withdraw


class ThinkTags:
    def __init__(self) -> None:
        self._held = ""
        self._before = ""  # the last characters, of answer or thought
        self._closer = ""  # set during a thought
        self._doubtful: list[str] = []  # a thought that is only text if nothing ever closes it
        self._may_withdraw = True
        self._skip_space = False
        self._line_start = True
        self._in_block = self._in_span = False  # of code
        self._backticks = 0

    def feed(self, piece: str, *, final: bool = False) -> Iterator[Piece]:
        text = self._held + piece
        self._held = ""
        position = 0
        if _FIRST_CHARACTER.search(text):
            for tag in _TAG.finditer(text):
                yield from self._read_text(text[position : tag.start()])
                after = text[tag.end() : tag.end() + _LOOKAHEAD]
                if not final and _could_go_either_way(after):
                    self._held = text[tag.start() :]
                    return
                yield from self._read_tag(tag[0], after)
                position = tag.end()
            if not final:
                self._held = _beginning_of_a_tag(text[position:])
        yield from self._read_text(text[position : len(text) - len(self._held)])

    def release_doubtful(self) -> str:
        """For an answer that has ended by itself: the words after an opening tag that was never closed."""
        words = "".join(self._doubtful)
        self._doubtful = []
        return words

    def _read_tag(self, tag: str, after: str) -> Iterator[Piece]:
        mid_sentence = bool(_MID_SENTENCE.search(self._before))
        talked_about = bool(_SENTENCE_GOES_ON.match(after))
        if self._closer:
            if tag in _CLOSERS or (mid_sentence and talked_about) or not _same_family(tag, self._closer):
                yield from self._read_text(tag)
            else:
                self._end_thought()
        elif self._in_block or self._in_span:
            yield from self._read_text(tag)
        elif talked_about or (mid_sentence and not (tag in _CLOSERS and after.startswith("\n"))):
            self._may_withdraw = False
            yield from self._read_text(tag)
        elif tag in _CLOSERS:
            self._closer = _CLOSERS[tag]
            self._before = ""
            if not self._line_start or after.startswith(" "):
                self._doubtful = [tag]
        elif self._may_withdraw:
            yield Withdraw()
            self._line_start = True
            self._end_thought()
        else:
            yield from self._read_text(tag)

    def _end_thought(self) -> None:
        self._closer = ""
        self._before = ""
        self._doubtful = []
        self._may_withdraw = False
        self._skip_space = self._line_start

    def _read_text(self, text: str) -> Iterator[Piece]:
        if self._skip_space and not self._closer:
            text = text.lstrip()
        if not text:
            return
        self._before = (self._before + text)[-_LOOKAHEAD:]
        if self._closer:
            if self._doubtful:
                self._doubtful.append(text)
            yield ReasoningDelta(text)
            return
        self._skip_space = False
        self._follow_code(text)
        if solid := text.rstrip(" \t"):
            self._line_start = solid.endswith("\n")
        yield TextDelta(text)

    def _follow_code(self, text: str) -> None:
        for mark in _CODE_MARKS.findall(text):
            self._backticks = self._backticks + 1 if mark == "`" else 0
            if self._backticks == 3:
                self._in_block = not self._in_block
            if mark == "\n" or self._backticks >= 3:
                self._in_span = False
            elif mark == "`":
                self._in_span = not self._in_span


def _could_go_either_way(after: str) -> bool:
    """Whether more has to be read to tell if a sentence about the tag goes on."""
    return len(after) < _LOOKAHEAD and "\n" not in after and not after.lstrip(" ")[:1].isupper()


def _same_family(tag: str, closer: str) -> bool:
    """Models mix up the closing tags that have the same form, such as </think> and </thinking>."""
    return tag == closer or (tag.startswith("</th") and closer.startswith("</th"))


def _beginning_of_a_tag(text: str) -> str:
    for found in _FIRST_CHARACTER.finditer(text, max(0, len(text) - _LONGEST_TAG)):
        if text[found.start() :] in _TAG_BEGINNINGS:
            return text[found.start() :]
    return ""
