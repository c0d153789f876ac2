"""Turns a tool function's return value into data for the model and files for the members, never into a Python repr."""

import dataclasses
import io
import json
import re
from collections.abc import AsyncIterable, Iterable, Mapping, Set
from contextlib import suppress
from enum import Enum
from functools import partial
from types import AsyncGeneratorType, GeneratorType, SimpleNamespace

from pydantic import BaseModel

from bot.domain.calls import File
from bot.domain.errors import ToolError
from bot.domain.text import as_text
from bot.domain.tools import Output
from bot.tools.blocking import in_thread

MAX_FILE_BYTES = 8_000_000  # in one result
MAX_FILES = 10
MAX_DRAINED = 19_000  # characters, which is about as much of a result as a model gets
_CUT = "[cut short: the function had more items than these]"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_ADDRESS = re.compile(r"<.* at 0x[0-9a-fA-F]+.*>")
_KINDS = (
    (rb"\x89PNG", "image/png", "png"),
    (rb"\xff\xd8\xff", "image/jpeg", "jpg"),
    (rb"GIF8[79]a", "image/gif", "gif"),
    (rb"RIFF....WEBP", "image/webp", "webp"),
    (rb"RIFF....WAVE", "audio/wav", "wav"),
    (rb"ID3[\x02-\x04]|\xff[\xf2\xf3\xfb]", "audio/mpeg", "mp3"),
    (rb"OggS\0", "audio/ogg", "ogg"),
    (rb"....ftyp(?:isom|mp4)", "video/mp4", "mp4"),
    (rb"%PDF-", "application/pdf", "pdf"),
    (rb"PK\x03\x04", "application/zip", "zip"),
    (rb"\x1f\x8b", "application/gzip", "gz"),
)


class AttachedFiles:
    """Collects the files of one result, up to the limits."""

    def __init__(self) -> None:
        self.files: list[File] = []

    @property
    def next_stem(self) -> str:
        """Return the name, without an extension, for a file that has none of its own."""
        return f"file-{len(self.files) + 1}"

    def add(self, file: File) -> str:
        """Attach a file if there is room, and return what the model is told."""
        size = sum(len(each.data) for each in (*self.files, file))
        if size > MAX_FILE_BYTES or len(self.files) == MAX_FILES:
            return f"[a file was left out: a result may have {MAX_FILES}, of {MAX_FILE_BYTES // 10**6} MB]"
        self.files.append(file)
        return f"[{file.name} is attached for the user]"


class ResultConverter:
    """Converts one return value into an `Output`. On the way it collects files, and cuts long iterators short."""

    def __init__(self) -> None:
        self._attached = AttachedFiles()
        self._room = MAX_DRAINED
        self._is_cut = False
        self._is_abandoned = False

    def output(self, result: object) -> Output:
        """Convert a return value.

        This runs the function's own code, in generators and `__str__`, so call it in a thread.
        """
        if isinstance(result, Output):
            return result
        data = self._checked_data(result)
        is_text = isinstance(result, str | bytes | bytearray | memoryview | io.IOBase | File | None)
        return self._finished(as_text(data) if is_text else _json(data))

    async def streamed_output(self, stream: AsyncIterable[object]) -> Output:
        """Convert an async iterator. It is read on the event loop, and each item is converted in a thread."""
        items = []
        try:
            async for item in stream:
                if self._is_full():
                    break
                items.append(await in_thread(partial(self._counted_data, item)))
        finally:
            if isinstance(stream, AsyncGeneratorType):
                await stream.aclose()
        return self._finished(await in_thread(partial(_json, items)))

    def abandon(self) -> None:
        """Stop asking an iterator for items, since the thread that reads it cannot be ended."""
        self._is_abandoned = True

    def _finished(self, text: str) -> Output:
        # The notice goes first, where no later cut can remove it.
        return Output(f"{_CUT}\n{text}" if self._is_cut else text, tuple(self._attached.files))

    def _checked_data(self, value: object) -> object:
        try:
            return self._data(value)
        except RecursionError:
            raise ToolError("the function's result contains itself, or is nested too deeply.") from None

    def _data(self, value: object) -> object:
        """Return the value as something that `json` can write."""
        match value:
            case Enum():
                return self._data(value.value)
            case None | str() | int() | float():
                return value
            case complex():
                return str(value)
            case bytes() | bytearray() | memoryview():
                return self._text_or_file(bytes(value))
            case io.BytesIO() | io.StringIO():
                return self._data(value.getvalue())  # one that has just been written stands at its end
            case io.BufferedIOBase() | io.RawIOBase() | io.TextIOBase():
                with value:
                    return self._data(value.read(MAX_FILE_BYTES + 1))
            case File():
                return self._attached.add(value)
            case Output():
                return "\n".join([value.text, *map(self._attached.add, value.files)])
            case BaseModel():
                return self._data(value.model_dump())
            case SimpleNamespace():
                return self._data(vars(value))
            case Mapping():
                return {self._key(key): self._data(item) for key, item in value.items()}
            case list() | tuple():
                return [self._data(item) for item in value]
            case Set():
                return _in_order([self._data(item) for item in value])
            case _:
                return self._object_data(value)

    def _object_data(self, value: object) -> object:
        if isinstance(value, type):
            raise _no_data(value)
        if dataclasses.is_dataclass(value):
            shown = (field.name for field in dataclasses.fields(value) if field.repr)  # the others may be secrets
            return {name: self._data(getattr(value, name)) for name in shown}
        if (text := _own_text(value)) is not None:
            return text
        if isinstance(value, Iterable):
            return self._drained(value)
        raise _no_data(value)

    def _key(self, key: object) -> object:
        data = self._data(key)
        return _json(data) if isinstance(data, list | dict) else data

    def _drained(self, source: Iterable[object]) -> list[object]:
        items = []
        try:
            for item in source:
                if self._is_full():
                    break
                items.append(self._counted_data(item))
        finally:
            if isinstance(source, GeneratorType):
                source.close()
        return items

    def _is_full(self) -> bool:
        """Tell whether the output is full.

        Callers have another item in hand, so a yes means that something is left out.
        """
        self._is_cut = self._room <= 0 or self._is_abandoned
        return self._is_cut

    def _counted_data(self, item: object) -> object:
        room = self._room  # taken first, or an iterator within the item would count twice
        data = self._checked_data(item)
        self._room = room - len(_json(data)) - len(", ")
        return data

    def _text_or_file(self, data: bytes) -> str:
        name = self._attached.next_stem
        for signature, media_type, extension in _KINDS:
            if re.match(signature, data, re.DOTALL):
                return self._attached.add(File(f"{name}.{extension}", media_type, data))
        with suppress(UnicodeDecodeError):
            text = data.decode("utf-8-sig")
            if not _CONTROL.search(text):
                return text
        return self._attached.add(File(f"{name}.bin", "application/octet-stream", data))


def _json(data: object) -> str:
    return json.dumps(data, ensure_ascii=False)


def _in_order(items: list[object]) -> list[object]:
    """Sort a set's items, because a set's own order changes from run to run."""
    return sorted(items, key=lambda item: (0, item, "") if isinstance(item, int | float) else (1, 0, _json(item)))


def _own_text(value: object) -> str | None:
    """Return the text from the value's own `__str__`, such as that of a date, a decimal or a path."""
    if type(value).__str__ is object.__str__:
        return None
    text = str(value)
    return None if _ADDRESS.fullmatch(text) else text


def _no_data(value: object) -> ToolError:
    return ToolError(
        f"the function ran, but its result holds a `{type(value).__name__}`, which has no form as data or text. "
        "It should return text, bytes, a dict, a list or a dataclass."
    )
