"""Tells which generator publishes a folder of documentation, and at which address each page appears."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from bot.parsing.worker.markup import AnchorStyle
from bot.parsing.worker.markup.slugs import github_slug


class Generator(Enum):
    """Lists the generators whose rules are known. Under OTHER, those that most have in common apply."""

    MKDOCS = auto()
    DOCUSAURUS = auto()
    SPHINX = auto()
    STARLIGHT = auto()
    OTHER = auto()


_CONFIG_FILES = {
    Generator.MKDOCS: ("mkdocs.yml", "mkdocs.yaml", "zensical.toml"),
    Generator.DOCUSAURUS: tuple(f"docusaurus.config.{ending}" for ending in ("js", "ts", "mjs", "cjs")),
    Generator.STARLIGHT: tuple(f"astro.config.{ending}" for ending in ("js", "ts", "mjs", "mts")),
}
_PAGES_FOLDERS = {Generator.MKDOCS: "docs/", Generator.DOCUSAURUS: "docs/", Generator.STARLIGHT: "src/content/docs/"}
_SPHINX_FOLDERS = ("", "source/", "doc/", "docs/", "doc/source/", "docs/source/")
_ANCHORS: dict[Generator, AnchorStyle] = {Generator.MKDOCS: "mkdocs", Generator.SPHINX: "sphinx"}
_ADDRESS_ENDINGS = {Generator.MKDOCS: "/", Generator.STARLIGHT: "/", Generator.SPHINX: ".html"}
_LEVELS_UP = 3  # at which a config file is looked for
_SIGNS = (  # in the pages of a folder that has been copied without its project, the surest first
    (Generator.STARLIGHT, re.compile(rb"@astrojs/starlight")),
    (Generator.DOCUSAURUS, re.compile(rb"(?m)^sidebar_(?:position|label):|^import .*['\"]@(?:theme|site)/")),
    (Generator.MKDOCS, re.compile(rb"(?m)^(?:!!! \w|=== \"|--8<--)")),
    (Generator.DOCUSAURUS, re.compile(rb"\A---\s+(?:\w.*\n)*id: |(?m:^import .*\.mdx?['\"])")),
)
_SAMPLED_PAGES = 100
_SAMPLED_BYTES = 8000

_PAGE_ENDINGS = (".md", ".markdown", ".mdx", ".rst")
_REPOSITORY = re.compile(r"^https?://(?:raw\.|[^/]+(?:/[^/]+){2,}/(?:blob|tree|raw|src/(?:branch|tag|commit))/)")
_WIKI = re.compile(r"^https://github\.com/[^/]+/[^/]+/wiki(?:/|$)")
_NUMBER_PREFIX = re.compile(r"^(?!\d+[-_.]\d)\d+\s*[-_.]+\s*(?=[^-_.\s])")  # but no date and no version


@dataclass(frozen=True)
class Publication:
    """Describes how a folder is published: under the owner's `link`, and by which generator's rules."""

    link: str
    generator: Generator = Generator.OTHER
    pages_folder: str = ""  # such as `docs/`, if the folder is the whole project

    @property
    def is_wiki(self) -> bool:
        return bool(_WIKI.match(self.link))

    @property
    def anchors(self) -> AnchorStyle:
        if _REPOSITORY.match(self.link):
            return "github"
        return _ANCHORS.get(self.generator, "github")

    def is_only_included(self, key: str) -> bool:
        """Tell whether a file is a part for other pages, which is not published itself."""
        has_partials = self.is_wiki or self.generator in (Generator.DOCUSAURUS, Generator.STARLIGHT)
        return has_partials and key.endswith(_PAGE_ENDINGS) and any(part.startswith("_") for part in key.split("/"))

    def address_of(self, key: str, front_matter: Mapping[str, str]) -> str:
        """Return the address under which a file is cited, or nothing if it is not published."""
        if not self.link:
            return ""
        base, has_stem, ending = self.link.partition("{stem}")
        base = base if has_stem else f"{base.rstrip('/')}/"
        file = PurePosixPath(key)
        if self.is_wiki and key.endswith(_PAGE_ENDINGS):
            return base + quote(file.stem)
        if self._shows_files(front_matter):
            return base + (quote(key.removesuffix(file.suffix)) + ending if has_stem else quote(key))
        if not key.startswith(self.pages_folder):
            return ""
        file = PurePosixPath(key.removeprefix(self.pages_folder))
        if not key.endswith(_PAGE_ENDINGS) and self.generator is not Generator.OTHER:  # such as a PDF
            return base + quote(str(file)) if self.generator is Generator.MKDOCS else ""
        if self.generator is Generator.DOCUSAURUS and not base.endswith(f"/{self.pages_folder}"):
            base += self.pages_folder  # which Docusaurus alone keeps in its addresses
        ending = ending if has_stem else _ADDRESS_ENDINGS.get(self.generator, "")
        return base + _with_ending(self._path_of(file, front_matter), ending)

    def _shows_files(self, front_matter: Mapping[str, str]) -> bool:
        """Tell whether the link leads to the files themselves, and not to pages that are built from them."""
        if _REPOSITORY.match(self.link) or self.link.endswith(_PAGE_ENDINGS):
            return True
        has_a_place = bool(front_matter.keys() & {"slug", "permalink"})
        return self.generator is Generator.OTHER and "{stem}" not in self.link and not has_a_place

    def _path_of(self, file: PurePosixPath, front_matter: Mapping[str, str]) -> str:
        """Return a page's path on the site. That of a folder's own page is empty or ends in a slash."""
        folders, name = file.parent.parts, file.stem
        slug = front_matter.get("slug", "")
        match self.generator:
            case Generator.MKDOCS:
                name = "" if name in ("index", "README") else name
            case Generator.SPHINX:
                name = "" if name == "index" else name
            case Generator.STARLIGHT:
                folders = () if slug else tuple(map(github_slug, folders))
                name = re.sub(r"(?<![^/])index$", "", slug or github_slug(name))
            case Generator.DOCUSAURUS:
                is_index = name.lower() in ("index", "readme", file.parent.name.lower())
                folders = tuple(_NUMBER_PREFIX.sub("", folder) for folder in folders)
                name = slug or ("" if is_index else front_matter.get("id") or _NUMBER_PREFIX.sub("", name))
            case Generator.OTHER:
                whole = front_matter.get("permalink") or (slug if "/" in slug else "")
                is_index = name.lower() in ("index", "_index", "readme")
                name = f"/{whole}" if whole else slug or ("" if is_index else name)
        path = posixpath.join("/", *folders, name)
        return (posixpath.normpath(path) + ("/" if path.endswith("/") else "")).lstrip("/")


def publication_of(root: Path, keys: Collection[str], link: str) -> Publication:
    """Tell a folder's generator by the name of its config file, in or above the folder, or else by its pages."""
    for within in _SPHINX_FOLDERS:
        if f"{within}conf.py" in keys and any(f"{within}index{ending}" in keys for ending in _PAGE_ENDINGS):
            return Publication(link, Generator.SPHINX, within)
    root = root.resolve()
    for folder in (root, *root.parents[:_LEVELS_UP]):
        for generator, config_files in _CONFIG_FILES.items():
            if any(os.access(folder / name, os.F_OK) for name in config_files):
                pages_folder = _PAGES_FOLDERS[generator]
                is_project = folder == root and any(key.startswith(pages_folder) for key in keys)
                return Publication(link, generator, pages_folder if is_project else "")
    if any("_category_." in key for key in keys):
        return Publication(link, Generator.DOCUSAURUS)
    markdown = [key for key in keys if key.endswith((".md", ".mdx"))]
    if sum(key.endswith(".rst") for key in keys) > len(markdown):
        return Publication(link, Generator.SPHINX)
    return Publication(link, _by_its_signs([root / key for key in markdown[:_SAMPLED_PAGES]]))


def _by_its_signs(pages: Collection[Path]) -> Generator:
    beginnings = []
    for page in pages:
        with suppress(OSError), page.open("rb") as file:
            beginnings.append(file.read(_SAMPLED_BYTES))
    return next((generator for generator, sign in _SIGNS if any(map(sign.search, beginnings))), Generator.OTHER)


def _with_ending(path: str, ending: str) -> str:
    """Join a page's path and what follows it in the link, such as `/` or `.html`."""
    if path.endswith(".html"):
        return quote(path)
    if ending.startswith("."):
        return quote(f"{path}index" if path.endswith("/") or not path else path) + ending
    return quote(path.rstrip("/")) + (ending if path else ending.removeprefix("/"))
