"""Masks secrets in text, even where they arrive in pieces."""

from collections.abc import Iterable

import regex

from bot.domain.text import clean

_KEYS = (
    r"sk-(?:proj|ant|or|svcacct|admin)-[\w-]{20,300}",  # OpenAI, Anthropic, OpenRouter
    r"sk-(?:\w{1,12}-){0,3}\w{18}[\w-]{0,300}",  # many others; the long run tells a key from words in a link
    r"(?:gsk_|hf_|xai-|npm_|pplx-)[A-Za-z0-9]{30,300}",
    r"gh[pousr]_[A-Za-z0-9]{30,300}",
    r"(?:github_pat_|glpat-)[\w-]{20,300}",
    r"[sr]k_(?:live|test)_\w{20,300}",
    r"xox[abeprs]-[\w-]{10,300}",
    r"A[KS]IA[0-9A-Z]{16}",
    r"AIza[\w-]{30,60}",
    r"[MNO][DTjz][\w-]{21,26}\.[\w-]{6}\.[\w-]{27,60}",  # a Discord token starts with an id in base 64
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\r\n]|\\[rn]){20,8000}",
)
# Not in the middle of a word, but also after a line break that JSON has escaped.
_AT_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_CONTEXT = 2
_KEPT = 3  # a secret's first characters stay, so ordinary words that begin alike are not held back
_SHORTEST = 8  # anything shorter would mask ordinary words
_MASK = "•••••"


class Masker:
    """Masks the owner's secrets in text, and anything that is shaped like a well-known kind of API key."""

    def __init__(self, secrets: Iterable[str]) -> None:
        literals = sorted((secret for secret in secrets if len(secret) >= _SHORTEST), key=len, reverse=True)
        keys = f"{_AT_WORD_START}(?:{'|'.join(_KEYS)})"
        self._pattern = regex.compile("|".join([*map(regex.escape, literals), keys]), regex.ASCII)

    def mask(self, text: str) -> str:
        return self.stream().feed(text, final=True)

    def stream(self) -> "MaskedStream":
        return MaskedStream(self._pattern)


class MaskedStream:
    """Masks secrets in a text that arrives in pieces.

    Text is passed on as soon as it cannot be part of a secret, and what has been passed on is never taken back.
    """

    def __init__(self, pattern: "regex.Pattern[str]") -> None:
        self._pattern = pattern
        self._held = ""  # a little context, then what may be the start of a secret
        self._start = 0
        self._shown = 0
        self._half_pair = ""

    def feed(self, piece: str, *, final: bool = False) -> str:
        # JSON can carry the two halves of an emoji in separate pieces.
        piece = self._half_pair + piece
        self._half_pair = ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            self._half_pair = piece[-1]
            piece = piece[:-1]
        text = self._held + clean(piece)
        position = self._start
        out = ""
        undecided = len(text)
        # Releasing the GIL costs too much to do for each token, but without it a whole export would stall the event
        # loop.
        while position < len(text) and (found := self._pattern.search(text, position, partial=True, concurrent=final)):
            if found.end() == len(text) and not final:
                undecided = found.start()
                break
            if found.partial and len(found[0]) < 2 * _SHORTEST:  # a longer one is a secret that was cut off
                break
            out += text[position : found.start() + _KEPT] + _MASK
            position = found.end()
        out = (out + text[position : undecided + _KEPT])[self._shown :]
        self._start = min(_CONTEXT, undecided)
        self._held = text[undecided - self._start :]
        self._shown = min(_KEPT, len(text) - undecided)
        return out
