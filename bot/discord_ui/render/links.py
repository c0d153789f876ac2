"""Adds the host to the label of each disguised link in an answer, as the answer arrives."""

import re
from collections.abc import Collection

_FENCE = "```"
_REACH = 2000  # characters; no link is longer than a message
_MARK = re.compile(r"`+|[\[\]\n]")
_TARGET = re.compile(r"\](?:\(\s*+<?(?P<url>(?:\([^\s()\]]*+\)|[^\s)\]])*+\]?))?")
_SCHEME = re.compile(r"https?:|mailto:|\w+://", re.IGNORECASE)
_PLAIN_HOST = re.compile(r"https?://(?:www\.)?([a-z\d.-]{1,253})(?::\d+)?(?:[/?#]|\Z)", re.IGNORECASE | re.ASCII)
_END_OF_CODE = re.compile(r"`+|\n")


class LinkHosts:
    """Turns `[label](url)` into `[label (host)](url)` in MarkdownFilter's output, which is fed to it in pieces.

    A link is held back until its address is complete. Code is left alone. But after a delimiter that makes it uncertain
    what Discord takes for code, such as a stray backtick, all the rest is treated as prose.
    """

    def __init__(self, sources: Collection[str] = ()) -> None:
        self._sources = sources
        self._before = ""  # the end of the text that has been passed on
        self._held = ""
        self._code = ""  # the backticks that opened the code in which the text now is
        self._in_a_label = False
        self._in_doubt = False

    def feed(self, piece: str, *, final: bool = False) -> str:
        text = self._before + self._held + piece
        position = len(self._before)
        end = len(text)
        out = []
        for mark in _MARK.finditer(text, position):
            if mark[0] == "]":
                bracket = self._closing_bracket(text, mark.start(), final)
                if bracket is None:
                    end = mark.start()
                    break
                out += [text[position : mark.start()], bracket]
                position = mark.end()
            self._follow(mark)
        self._before = text[max(0, end - _REACH) : end]
        self._held = text[end:]
        return "".join([*out, text[position:end]])

    def _follow(self, mark: re.Match[str]) -> None:
        """Notes whether the text after this mark is in code or in a label, and whether that is certain."""
        if mark[0] == "\n":
            if self._code not in ("", _FENCE):
                self._code = ""
                self._in_doubt = True
        elif mark[0] in "[]":
            if not self._code:
                self._in_a_label = mark[0] == "["
        elif not self._code:
            word = _leading_up_to(mark.string, mark.start()).rpartition("\n")[2].rpartition(" ")[2]
            self._in_doubt |= word.endswith("\\") or "://" in word  # an escape or an address swallows the backtick
            self._code = mark[0]
        elif mark[0] == self._code:
            self._in_doubt |= _leading_up_to(mark.string, mark.start()).rstrip("\n").endswith(_FENCE)  # an empty block
            self._code = ""

    def _closing_bracket(self, text: str, at: int, final: bool) -> str | None:
        """Returns what takes the place of the `]` at this position, or None if only later text can tell."""
        may_be_code = bool(self._code) and not (self._in_doubt or self._in_a_label)
        if may_be_code and self._code == _FENCE:
            return "]"
        limit = at + _REACH
        may_wait = not final and len(text) < limit
        target = _TARGET.match(text, at, limit)
        if target is None or (may_wait and target.end() == len(text)):
            return None
        url = (target["url"] or "").removesuffix(">")
        if url in self._sources or not _SCHEME.match(url.replace("\\", "")):
            return "]"
        if may_be_code:
            end_of_code = _END_OF_CODE.search(text, at, limit)
            if end_of_code is None and may_wait:
                return None
            if end_of_code and end_of_code[0] == self._code:
                return "]"
        return _with_host(_leading_up_to(text, at).rpartition("[")[2], url)


def _with_host(label: str, url: str) -> str:
    """Returns the end of a link's label, with the host added unless the label already shows it.

    If the host is not plain to read, a space breaks the link, so that Discord shows the bare address.
    """
    found = _PLAIN_HOST.match(url)
    if found is None:
        return "] "
    host = found[1].lower()
    is_honest = _bare(label) in (_bare(url), host) or label.endswith(f" ({host})")
    return "]" if is_honest else f" ({host})]"


def _bare(address: str) -> str:
    return re.sub(r"^(?:https?://)?(?:www\.)?", "", address.strip("`*").lower()).removesuffix("/")


def _leading_up_to(text: str, at: int) -> str:
    return text[max(0, at - _REACH) : at]
