"""Supplies the parts of Python that models use on data files and that Monty lacks.

The bot never calls this code. Monty runs it before each program, so it keeps to what Monty has: no generators, no
decorators on methods, and no subclasses of built-in types. An underscore keeps its names out of a program's way.
"""

import csv as _csv
import re as _re
from typing import Any as _Any


class _StringIO:
    """Stands in for `io.StringIO`. What is written always goes to the end."""

    def __init__(self, initial_value: str = "", newline: str | None = None) -> None:
        self._pieces = [initial_value]
        self.seek(0)

    def getvalue(self) -> str:
        return "".join(self._pieces)

    def write(self, text: str) -> int:
        self._pieces.append(text)
        return len(text)

    def seek(self, position: int) -> int:
        self._unread = _lines_of(self.getvalue()[position:])
        return position

    def read(self, size: int = -1) -> str:
        rest = "".join(self._unread)
        self._unread = _lines_of(rest[size:] if size >= 0 else "")
        return rest[:size] if size >= 0 else rest

    def readline(self) -> _Any:
        return next(self._unread, "")

    def readlines(self) -> list[str]:
        return list(self._unread)

    def close(self) -> None:
        pass

    def __iter__(self) -> _Any:
        return self._unread

    def __next__(self) -> _Any:
        return next(self._unread)

    def __enter__(self) -> _Any:
        return self

    def __exit__(self, *details: object) -> None:
        pass


def _lines_of(text: str) -> _Any:
    if _re.search("[\v\f\x1c-\x1e\x85\u2028\u2029]", text):  # at which `splitlines` would also break
        return iter(_re.findall("[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    return iter(text.splitlines(True))


def _opener(files: dict[str, str]) -> _Any:
    def open_file(file: object, mode: str = "r", *more: object, **options: object) -> _StringIO:
        if mode not in ("r", "rt"):
            raise PermissionError("files can only be read, and only as text. Print the result instead.")
        names = [name for name in files if f"/{file}".endswith(f"/{name}")]  # a model may make a folder up
        if not names:
            raise FileNotFoundError(f"there is no file {file}")
        return _StringIO(files[max(names, key=len)])

    return open_file


class _Stdout:
    """Stands in for `sys.stdout`, which in Monty only `print` can write to."""

    def write(self, text: str) -> int:
        print(text, end="")
        return len(text)

    def flush(self) -> None:
        pass


class _Sniffer:
    """Stands in for `csv.Sniffer`, and finds only the delimiter."""

    def sniff(self, sample: str, delimiters: _Any = None) -> _Any:
        lines = _re.sub('"[^"]*"', "", sample).strip().splitlines()[:20]

        def fit(delimiter: str) -> tuple[int, int]:
            counts = [line.count(delimiter) for line in lines] or [0]
            return (counts.count(counts[0]) if counts[0] else 0, counts[0])

        return _csv.reader([], delimiter=max(delimiters or ",;\t|", key=fit)).dialect


def _method_of(owner: _Any, name: str, call: _Any) -> _Any:
    """Return an attribute. Monty can call a built-in type's method but not hand it on, so `call` stands in for it."""
    if hasattr(owner, name) or not isinstance(owner, (str, bytes, list, tuple, dict, set, frozenset, _re.Pattern)):
        return getattr(owner, name)
    return lambda *arguments, **options: call(owner, *arguments, **options)


def _itemgetter(*keys: _Any) -> _Any:
    return lambda item: item[keys[0]] if len(keys) == 1 else tuple(item[key] for key in keys)


def _attrgetter(*names: str) -> _Any:
    return lambda item: getattr(item, names[0]) if len(names) == 1 else tuple(getattr(item, name) for name in names)


def _nlargest(n: int, iterable: _Any, key: _Any = None) -> list[_Any]:
    return sorted(iterable, key=key, reverse=True)[:n]


def _nsmallest(n: int, iterable: _Any, key: _Any = None) -> list[_Any]:
    return sorted(iterable, key=key)[:n]


def _pprint(value: object, **options: object) -> None:
    print(repr(value))


def _delete(container: _Any, key: _Any) -> None:
    container.pop(key)
