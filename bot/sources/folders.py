"""A folder's files. One is read again only if its size or its time has changed."""

import asyncio
import os
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from bot.domain.errors import SourceFailure
from bot.domain.knowledge import Finding, Kept, KnowledgeSource, Known
from bot.domain.text import clean
from bot.parsing.files import MAX_BYTES, read_page
from bot.parsing.parser import Parser


async def read_folder(parser: Parser, source: KnowledgeSource, known: Known) -> AsyncGenerator[Finding, None]:
    try:
        files = await asyncio.to_thread(_files_in, Path(source.location))
    except OSError as error:
        raise SourceFailure(f"{error.filename}: {error.strerror}") from None
    for key, (path, stamp) in files.items():
        version = f"{stamp} {source.link}"
        if key in known and known[key].version == version:
            yield Kept(key)
            continue
        try:
            data = await asyncio.to_thread(_beginning_of, path)
        except OSError as error:
            yield Kept(key, str(error.strerror))
        else:
            yield replace(await read_page(parser, key, data), version=version, url=link_to(source.link, key))


def link_to(link: str, key: str) -> str:
    if "{stem}" in link:
        stem = PurePosixPath(key).with_suffix("")
        folder = str(stem.parent).removeprefix(".")
        return link.replace("{stem}", quote(folder if stem.name == "index" else str(stem)))
    return link and f"{link.rstrip('/')}/{quote(key)}"


def _files_in(root: Path) -> dict[str, tuple[str, str]]:
    """By their paths within it. Hidden ones are left out, and so are links that lead out of it."""

    def fail(error: OSError) -> None:
        raise error

    if root.is_file():
        return {root.name: (str(root), _stamp(root))}
    files = {}
    inside = root.resolve()
    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        within = Path(folder).relative_to(root)
        for name in sorted(names):
            path = Path(folder, name)
            is_ours = not name.startswith(".") and (not path.is_symlink() or path.resolve().is_relative_to(inside))
            if is_ours and path.is_file():
                files[clean((within / name).as_posix())] = (str(path), _stamp(path))
    return files


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _beginning_of(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(MAX_BYTES + 1)
