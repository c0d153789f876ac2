"""Reads a folder's files as pages. A file is read again only if its size or its time has changed."""

import asyncio
import os
from collections.abc import AsyncGenerator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from bot.domain.errors import SourceFailure
from bot.domain.knowledge import Finding, KeptPage, KnowledgeSource, Known, Page
from bot.domain.text import clean
from bot.features.knowledge.sources.screening import why_withheld_by_content, why_withheld_by_name
from bot.parsing.files import MAX_BYTES, read_page
from bot.parsing.parser import Parser

_SCREENING = 1  # part of each version: raise it, and files that are already stored are judged again


async def read_folder(parser: Parser, source: KnowledgeSource, known: Known) -> AsyncGenerator[Finding, None]:
    root = Path(source.location)
    try:
        is_named = await asyncio.to_thread(root.is_file)  # a file that the owner names is read, whatever it holds
        files, skipped = await asyncio.to_thread(_files_in, root)
    except OSError as error:
        raise SourceFailure(f"{error.filename}: {error.strerror}") from None
    for key, why in skipped.items():
        yield KeptPage(key) if key in known and known[key].version == why else Page(key, why, problem=why)
    for key, (path, stamp) in files.items():
        version = f"{stamp} {source.link} {_SCREENING}"
        if key in known and known[key].version == version:
            yield KeptPage(key)
            continue
        try:
            data = await asyncio.to_thread(_beginning_of, path)
        except OSError as error:
            yield KeptPage(key, str(error.strerror))
            continue
        if not is_named and (why := await asyncio.to_thread(why_withheld_by_content, key, data)):
            yield Page(key, version, problem=why)
        else:
            page = (await read_page(parser, key, data)).filed_under(key.rpartition("/")[0])
            yield replace(page, version=version, url=link_to(source.link, key))


def link_to(link: str, key: str) -> str:
    if "{stem}" in link:
        stem = PurePosixPath(key).with_suffix("")
        folder = str(stem.parent).removeprefix(".")
        return link.replace("{stem}", quote(folder if stem.name == "index" else str(stem)))
    return link and f"{link.rstrip('/')}/{quote(key)}"


def _files_in(root: Path) -> tuple[dict[str, tuple[str, str]], dict[str, str]]:
    """Its files, and why others are skipped, by their paths within it. Hidden ones are in neither."""

    def fail(error: OSError) -> None:
        raise error

    if root.is_file():
        return {root.name: (str(root), _stamp(root))}, {}
    files = {}
    skipped = {}
    inside = root.resolve()
    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        within = Path(folder).relative_to(root)
        for name in (*folders, *sorted(name for name in names if not name.startswith("."))):
            path = Path(folder, name)
            key = clean((within / name).as_posix())
            if path.is_symlink() and (why := _why_not_followed(path, inside)):
                skipped[key] = why
            elif path.is_file():
                if why := why_withheld_by_name(name):
                    skipped[key] = why
                else:
                    files[key] = (str(path), _stamp(path))
    return files, skipped


def _why_not_followed(link: Path, inside: Path) -> str:
    """Empty too for a link to a folder that is read under its own name."""
    target = Path(os.path.realpath(link))  # `resolve` raises for a loop
    if not target.is_relative_to(inside):
        return "it is a link that leads out of the folder"
    if not link.exists():
        return "it is a link that leads nowhere"
    hidden = [name for name in target.relative_to(inside).parts if name.startswith(".")]
    if target.is_dir():
        return "it is a link to a hidden folder" if hidden else ""
    if any(not name.startswith("..") for name in hidden):  # Kubernetes mounts every file as a link into `..data`
        return "it is a link to a hidden file"
    return why_withheld_by_name(target.name)


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _beginning_of(path: str) -> bytes:
    with Path(path).open("rb") as file:
        return file.read(MAX_BYTES + 1)
