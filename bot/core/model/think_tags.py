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

# Before a tag: a sentence that has not ended, a list's number, an opening quote, or a script that needs no spaces.
_MID_SENTENCE = re.compile(
    r"(?:[^\s.!?…。！？][ \t]+|(?:(?:^|\n) *\d+\.|\be\.g\.|\bi\.e\.) |(?:^|\s)[\"'“‘(\[*_]+|[\u3041-\u9fff，、「：])\Z"
)
_INTRODUCES_IT = re.compile(r"(?::\s*|\b(?:and|or|with|by|at|the|tag|is) )\Z")
# After a tag: the rest of a sentence about it.
_PUNCTUATION = re.compile(r" ?(?:[,;:)/…]|\.(?!\w))|[\"'”’*]+[ .,]")
_SAYS_OF_IT = re.compile(r" (?:and|or|is|are|was|tags?|blocks?|tokens?|marks|means|opens|starts|begins|closes|ends)\b")
_LOOKAHEAD = 8  # characters
_LONGEST_EXAMPLE = 300  # between two tags in one sentence


@dataclass(frozen=True)
class Withdraw:
    """Signals that all of the answer so far was really reasoning: the opening tag was in the model's prompt."""


Piece = TextDelta | ReasoningDelta | Withdraw


class ThinkTags:
    """Splits the text of one response into answer and reasoning. The text may arrive in pieces of any size."""

    def __init__(self) -> None:
        self._held = ""
        self._before = ""  # the last characters, of answer or thought
        self._closer = ""  # set during a thought
        self._doubtful: list[str] = []  # a thought that is only text if nothing ever closes it
        self._has_thought = False
        self._has_answered = False
        self._skip_space = False
        self._line_start = True
        self._line_names_a_tag = False
        self._in_block = self._in_span = False  # of code
        self._backticks = 0

    def feed(self, piece: str, *, final: bool = False) -> Iterator[Piece]:
        text = self._held + piece
        self._held = ""
        position = 0
        if _FIRST_CHARACTER.search(text):
            for tag in _TAG.finditer(text):
                yield from self._read_text(text[position : tag.start()])
                after = text[tag.end() : tag.end() + _LONGEST_EXAMPLE]
                if not final and self._needs_more(tag[0], after):
                    self._held = text[tag.start() :]
                    return
                yield from self._read_tag(tag[0], after)
                position = tag.end()
            if not final:
                self._held = _beginning_of_a_tag(text[position:])
        yield from self._read_text(text[position : len(text) - len(self._held)])

    def release_doubtful(self) -> str:
        """Returns the words after an opening tag that was never closed. Call it when the answer has ended normally."""
        words = "".join(self._doubtful)
        self._doubtful = []
        return words

    def _needs_more(self, tag: str, after: str) -> bool:
        """Says whether more text is needed to tell what a tag means."""
        if "\n" in after or len(after) == _LONGEST_EXAMPLE:
            return after == "\n"  # a blank line may follow
        if tag in _CLOSERS and not self._closer and self._mid_sentence and not _is_talked_about(after):
            _, closed, after = after.partition(_CLOSERS[tag])
            if not closed:
                return True
        return len(after) < _LOOKAHEAD and not after.lstrip(" ")[:1].isupper()

    @property
    def _mid_sentence(self) -> bool:
        return bool(_MID_SENTENCE.search(self._before))

    def _read_tag(self, tag: str, after: str) -> Iterator[Piece]:
        if self._closer:
            yield from self._read_tag_in_a_thought(tag, after)
        elif self._in_block or self._in_span:
            yield from self._read_text(tag)
        elif tag in _CLOSERS and self._opens_a_thought(tag, after):
            self._closer = _CLOSERS[tag]
            self._before = ""
            if self._has_answered or after.startswith(" "):
                self._doubtful = [tag]
        elif tag not in _CLOSERS and self._closes_an_unopened_thought(after):
            yield Withdraw()
            self._line_start = True
            self._has_answered = False
            self._end_thought()
        else:
            self._line_names_a_tag = True
            yield from self._read_text(tag)

    def _read_tag_in_a_thought(self, tag: str, after: str) -> Iterator[Piece]:
        if not _same_family(tag, self._closer):
            yield from self._read_text(tag)
        elif self._mid_sentence and _is_talked_about(after):
            yield from self._read_text(tag)
            self._doubtful = [""]  # if no other closes the thought, this one did
        else:
            self._end_thought()

    def _opens_a_thought(self, tag: str, after: str) -> bool:
        if not self._has_answered:
            return not _SAYS_OF_IT.match(after)
        if _is_talked_about(after):
            return False
        if not self._mid_sentence or after.startswith("\n"):
            return True
        # In mid-sentence, it is an example unless a new sentence begins right after it.
        inside, _, rest = after.partition("\n")[0].partition(_CLOSERS[tag])
        return len(inside) > 3 and (rest[:1].isalnum() or rest.lstrip(" ")[:1].isupper())

    def _closes_an_unopened_thought(self, after: str) -> bool:
        if self._has_thought or self._line_names_a_tag:
            return False
        if _is_talked_about(after) or _INTRODUCES_IT.search(self._before):
            return False
        return after.startswith("\n\n") or not self._mid_sentence

    def _end_thought(self) -> None:
        self._closer = ""
        self._before = ""
        self._doubtful = []
        self._has_thought = True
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
        if "\n" in text:
            self._line_names_a_tag = False
        self._follow_code(text)
        if solid := text.rstrip(" \t"):
            self._line_start = solid.endswith("\n")
        self._has_answered = self._has_answered or not text.isspace()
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


def _is_talked_about(after: str) -> bool:
    return bool(_PUNCTUATION.match(after) or _SAYS_OF_IT.match(after))


def _same_family(tag: str, closer: str) -> bool:
    """Says whether a tag can stand for the expected closer. Models mix up tags such as </think> and </thinking>."""
    return tag == closer or (tag.startswith("</th") and closer.startswith("</th"))


def _beginning_of_a_tag(text: str) -> str:
    for found in _FIRST_CHARACTER.finditer(text, max(0, len(text) - _LONGEST_TAG)):
        if text[found.start() :] in _TAG_BEGINNINGS:
            return text[found.start() :]
    return ""
