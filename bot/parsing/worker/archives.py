"""Unpacks zip, gzip and tar archives in memory, within limits on the count and the size of their files."""

import gzip
import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import anydoc

from bot.domain.phrases import Phrase

from . import EMPTY, ENCRYPTED, Unreadable

MAX_FILES = 100
MAX_UNPACKED = 50_000_000  # bytes
_TOO_LARGE = Phrase("it unpacks to more than {size} MB", {"size": MAX_UNPACKED // 10**6})
_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # the second is an empty one
_IS_ENCRYPTED = 1  # among a zip entry's flags
_LEFT_BY_A_FILE_MANAGER = ("._", ".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Packed:
    """Describes one file of an archive. Its path is empty in a gzip file, which holds only one."""

    path: str
    size: int
    read: Callable[[], bytes]


def is_archive(data: bytes) -> bool:
    is_zip = data.startswith(_ZIP) and anydoc.format_from_bytes(data) is None  # an Office file is a zip too
    return is_zip or data.startswith(_GZIP) or _is_tar(data)


def unpack(data: bytes) -> list[Packed]:
    """List an archive's files, or raise Unreadable if it is past a limit."""
    if data.startswith(_GZIP):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_UNPACKED + 1)
        if len(data) > MAX_UNPACKED:
            raise Unreadable(_TOO_LARGE)
        if not _is_tar(data):
            return [Packed("", len(data), lambda: data)]
    listed = _in_tar(data) if _is_tar(data) else _in_zip(data)
    files = [file for file in listed if not file.path.rpartition("/")[2].startswith(_LEFT_BY_A_FILE_MANAGER)]
    if not files:
        raise Unreadable(EMPTY)
    if len(files) > MAX_FILES:
        raise Unreadable(Phrase("it holds more than {limit} files", {"limit": MAX_FILES}))
    if sum(file.size for file in files) > MAX_UNPACKED:
        raise Unreadable(_TOO_LARGE)
    return files


def _is_tar(data: bytes) -> bool:
    return data[257:263] in (b"ustar\0", b"ustar ") and b"\0" in data[:257]


def _in_zip(data: bytes) -> Iterator[Packed]:
    archive = zipfile.ZipFile(io.BytesIO(data))

    def read(entry: zipfile.ZipInfo) -> bytes:
        if entry.flag_bits & _IS_ENCRYPTED:
            raise Unreadable(ENCRYPTED)
        try:
            with archive.open(entry) as file:
                return file.read(entry.file_size)  # no more than was counted, whatever it really holds
        except NotImplementedError:
            raise Unreadable(Phrase("it is packed by a method that the bot does not know")) from None

    for entry in archive.infolist():
        path = entry.filename.replace("\\", "/")  # as PowerShell writes them
        if not path.endswith("/"):
            yield Packed(path, entry.file_size, partial(read, entry))


def _in_tar(data: bytes) -> Iterator[Packed]:
    archive = tarfile.TarFile(fileobj=io.BytesIO(data), errors="replace")
    for entry in archive:
        if entry.isfile() and (file := archive.extractfile(entry)):
            yield Packed(entry.name.removeprefix("./"), entry.size, file.read)
