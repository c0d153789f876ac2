"""Finds the files that a page includes, among those that the bot has handed over.

The worker opens no file. It notes which ones it wants, and the bot asks again with those that may be read.
"""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.domain.phrases import Phrase, plural

from . import INCLUDES_TOO_MUCH, NOT_IN_THE_FOLDER

_DEEPEST = 8
_MOST_INCLUDED = 5_000_000  # characters for one page, however often each file is included
_LEAST_COST = 1000  # characters that each inclusion counts for


@dataclass(frozen=True)
class Included:
    """Holds a file's text. `chain` has the paths of the page, of each file that led to this one, and its own."""

    text: str
    chain: tuple[str, ...]


@dataclass
class Includes:
    """Resolves one page's includes, and records what could not be included and why."""

    texts: Mapping[str, str] = field(default_factory=dict)  # by path within the folder
    refused: Mapping[str, Phrase] = field(default_factory=dict)  # why each of these is not handed over
    folder_name: str = ""
    wanted: set[str] = field(default_factory=set)
    missing: dict[str, Phrase] = field(default_factory=dict)  # why, by the name that the page uses
    _room: int = _MOST_INCLUDED

    def read(self, target: str, chain: tuple[str, ...]) -> Included | None:
        """Return the file that the last one in `chain` names as `target`."""
        paths = [path for path in self._paths(target, chain) if path not in chain]
        self.wanted.update(path for path in paths if path not in self.texts and path not in self.refused)
        path = next((path for path in paths if path in self.texts), None)
        if path is None:
            reasons = (self.refused.get(path, NOT_IN_THE_FOLDER) for path in paths)
            self.missing[target] = next((why for why in reasons if why != NOT_IN_THE_FOLDER), NOT_IN_THE_FOLDER)
            return None
        self._room -= max(len(self.texts[path]), _LEAST_COST)
        if self._room < 0 or len(chain) > _DEEPEST:
            self.missing[target] = INCLUDES_TOO_MUCH
            return None
        return Included(self.texts[path], (*chain, path))

    def caveats(self) -> list[Phrase]:
        if not self.missing:
            return []
        (target, why), *others = self.missing.items()
        caveat = Phrase("the included file {file} was not read ({why})")
        if others:
            caveat = plural(
                "the included file {file} was not read ({why}), nor was {count} more",
                "the included file {file} was not read ({why}), nor were {count} more",
                len(others),
            )
        return [caveat.with_values(file=target[:200], why=why)]

    def _paths(self, target: str, chain: tuple[str, ...]) -> list[str]:
        """Generators start from the including file, the page, the folder or the project around it."""
        paths = [posixpath.join(posixpath.dirname(origin), target) for origin in (chain[-1], chain[0])]
        if not target.startswith("."):
            from_the_top = target.removeprefix("@site").removeprefix("@").lstrip("/")
            paths += [from_the_top, *(from_the_top.partition(f"{name}/")[2] for name in (self.folder_name, "docs"))]
        normal = (posixpath.normpath(path).removeprefix(f"../{self.folder_name}/") for path in paths if path)
        return [path for path in dict.fromkeys(normal) if not path.startswith(("/", "../"))]


def lines_of(text: str, ranges: str) -> str:
    """Return the lines in ranges such as `1:3,7` or `4-`, which count from 1."""
    lines = text.split("\n")
    chosen: list[str] = []
    for own in ranges.replace("-", ":").replace(" ", "").split(",")[:100]:
        first, colon, last = own.partition(":")
        start = int(first) if first.isdecimal() else 1
        chosen += lines[max(start - 1, 0) : int(last) if last.isdecimal() else None if colon else start]
    return "\n".join(chosen)
