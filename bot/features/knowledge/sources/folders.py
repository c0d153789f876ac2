"""Reads a folder's files as pages. A file is read again only if it, or a file that it includes, has changed."""

import asyncio
import hashlib
import re
from collections.abc import AsyncGenerator, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from bot.domain.errors import SourceFailure
from bot.domain.knowledge import Finding, KeptPage, KnowledgeSource, Known, Page
from bot.domain.phrases import Phrase, verbatim
from bot.features.knowledge.sources.folder_files import Listing, is_a_page, list_folder
from bot.features.knowledge.sources.generators import Generator, Publication, publication_of
from bot.features.knowledge.sources.screening import why_withheld_by_content
from bot.parsing.files import MAX_BYTES, read_page
from bot.parsing.parser import Parser, Unreadable
from bot.parsing.source_files import SourceFile
from bot.parsing.worker.markup import ENDINGS, NOT_IN_THE_FOLDER

DRAFT = Phrase("its front matter says that it is a draft")
EXCLUDED = Phrase("the collection excludes it")

_SCREENING = 1  # part of each version: raise it, and files that are already stored are judged again


async def read_folder(parser: Parser, source: KnowledgeSource, known: Known) -> AsyncGenerator[Finding, None]:
    try:
        folder = await asyncio.to_thread(_Folder.of, source)
    except OSError as error:
        raise SourceFailure(verbatim(f"{error.filename}: {error.strerror}")) from None
    for key, why in folder.listing.withheld.items():
        if source.admits(key) and (folder.has_page_at(key) or not folder.is_a_site):
            is_unchanged = key in known and known[key].version == str(why)
            yield KeptPage(key) if is_unchanged else Page(key, str(why), problem=why)
    for key in folder.listing.files:
        if not (source.admits(key) and folder.has_page_at(key)):
            continue
        if key in known and known[key].version == folder.version_of(key, known[key].links):
            yield KeptPage(key)
            continue
        try:
            page = await folder.read(parser, key)
        except OSError as error:
            yield KeptPage(key, verbatim(str(error.strerror)))
        else:
            yield replace(page, version=folder.version_of(key, page.links))


@dataclass(frozen=True)
class _Folder:
    """Holds a folder as one sync has found it. A page's `links` are the paths at which it looks for includes."""

    source: KnowledgeSource
    name: str
    listing: Listing
    publication: Publication

    @staticmethod
    def of(source: KnowledgeSource) -> "_Folder":
        root = Path(source.location)
        listing = list_folder(root)
        publication = (
            Publication(source.link) if listing.is_one_file else publication_of(root, listing.files, source.link)
        )
        return _Folder(source, root.name, listing, publication)

    @property
    def is_a_site(self) -> bool:
        return self.publication.generator is not Generator.OTHER

    def has_page_at(self, key: str) -> bool:
        is_page = is_a_page(f"{self.name}/{key}", is_in_a_site=self.is_a_site)
        return self.listing.is_one_file or (is_page and not self.publication.is_only_included(key))

    def version_of(self, key: str, includes: Iterable[str]) -> str:
        files = self.listing.files
        stamps = [
            (path, files[path].stamp)
            for path in (key, *includes)
            if path in files and not self.source.is_excluded(path)
        ]
        return hashlib.sha256(repr((stamps, self.publication, _SCREENING)).encode()).hexdigest()

    async def read(self, parser: Parser, key: str) -> Page:
        """Raises OSError."""
        try:
            data = await asyncio.to_thread(self._screened, key)
            if key.lower().endswith(ENDINGS) and len(data) <= MAX_BYTES:
                page = await self._read_source(parser, key, data)
            else:
                page = replace(await read_page(parser, key, data), url=self.publication.address_of(key, {}))
        except Unreadable as reason:
            return Page(key, "", problem=reason.phrase)
        return page.filed_under(key.removeprefix(self.publication.pages_folder).rpartition("/")[0])

    async def _read_source(self, parser: Parser, key: str, data: bytes) -> Page:
        name = _title_from(key)
        file = SourceFile(
            data, key, name, self.name, self.publication.anchors, name if self.publication.is_wiki else ""
        )
        cut = await parser.cut_source(file, self._included)
        if _is_a_draft(cut.front_matter) and not self.listing.is_one_file:
            raise Unreadable(DRAFT)
        url = self.publication.address_of(key, cut.front_matter)
        return Page(key, "", cut.title, url, cut.chunks, cut.problem, links=cut.depends_on)

    async def _included(self, key: str) -> bytes:
        """Return a file for a page to include. Only what the listing has is opened, so no path can lead outside."""
        if key not in self.listing.files:
            raise Unreadable(self.listing.withheld.get(key, NOT_IN_THE_FOLDER))
        if self.source.is_excluded(key):
            raise Unreadable(EXCLUDED)
        try:
            return await asyncio.to_thread(self._screened, key)
        except OSError as error:
            raise Unreadable(verbatim(str(error.strerror))) from None

    def _screened(self, key: str) -> bytes:
        """Return a file's bytes, or raise Unreadable if they look like keys or settings."""
        with self.listing.files[key].path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if not self.listing.is_one_file and (why := why_withheld_by_content(key, data)):
            raise Unreadable(why)
        return data


def _is_a_draft(front_matter: Mapping[str, str]) -> bool:
    return front_matter.get("draft", "").lower() == "true" or front_matter.get("published", "").lower() == "false"


def _title_from(key: str) -> str:
    """Return the title of a page that has none: "Getting started" for `getting-started.md` or its `index.md`."""
    path = PurePosixPath(key)
    name = path.parent.name if path.stem.lower() in ("index", "readme") and path.parent.name else path.stem
    words = re.sub(r"[-_]+", " ", name).strip() or name
    return words[0].upper() + words[1:]
