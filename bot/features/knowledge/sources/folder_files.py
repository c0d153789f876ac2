"""Lists a folder's files, and tells its pages from the styles, scripts and catalogues that lie beside them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from bot.domain.phrases import Phrase
from bot.domain.text import clean
from bot.features.knowledge.sources.screening import why_withheld_by_name

_NOT_ENTERED = {"node_modules", "__pycache__", "_build"}
_NO_PAGE = re.compile(
    r"(?i)\.(?:css|s[ac]ss|less|styl|map|po|pot|pot_t|mo|xliff|xlf|svg|ico|woff2?|[ot]tf|eot|inc|j2|jinja2?)$"
    r"|(?:^|/)(?:_static/|_templates/|(?:makefile|_category_\.\w+|_meta\.\w+|sidebars?\.json|(?:mkdocs|_config|_toc)\.ya?ml)$)"
)
_SCRIPT = re.compile(r"(?i)\.(?:[cm]?[jt]sx?|vue|astro|svelte|py|sh|bat|cmd|ps1)$")
_EXAMPLE = re.compile(r"(?i)(?<![a-z])(?:example|sample)s?(?![a-z])")
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|avif|mp4|webm|mov|mp3|drawio|excalidraw)$")


@dataclass(frozen=True)
class FolderFile:
    """Holds where a file is. Its `stamp` changes whenever the file does."""

    path: Path
    stamp: str


@dataclass(frozen=True)
class Listing:
    """Holds a folder's files, and why others are withheld, by their paths within it. Hidden ones are in neither."""

    files: dict[str, FolderFile]
    withheld: dict[str, Phrase]
    is_one_file: bool = False  # which the owner has named, so it is read whatever it holds


def list_folder(root: Path) -> Listing:
    """Raises OSError."""

    def fail(error: OSError) -> None:
        raise error

    if root.is_file():
        return Listing({root.name: _file(root)}, {}, is_one_file=True)
    listing = Listing({}, {})
    inside = root.resolve()
    for folder, folders, names in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_ENTERED)
        within = Path(folder).relative_to(root)
        for name in (*folders, *sorted(name for name in names if not name.startswith("."))):
            path = Path(folder, name)
            key = clean((within / name).as_posix())
            if path.is_symlink() and (why := _why_not_followed(path, inside)):
                listing.withheld[key] = why
            elif path.is_file():
                if why := why_withheld_by_name(name):
                    listing.withheld[key] = why
                else:
                    listing.files[key] = _file(path)
    return listing


def is_a_page(path: str, *, is_in_a_site: bool) -> bool:
    """Tell a page by its path, from the folder's own name on. A script is one only as an example.

    In the source of a site, pictures are parts of pages. Elsewhere one may be a scan, whose loss has to be reported.
    """
    if _SCRIPT.search(path):
        return bool(_EXAMPLE.search(path)) and not _NO_PAGE.search(path)
    return not (_NO_PAGE.search(path) or (is_in_a_site and _MEDIA.search(path)))


def _why_not_followed(link: Path, inside: Path) -> Phrase | None:
    """None too for a link to a folder that is read under its own name."""
    target = Path(os.path.realpath(link))  # `resolve` raises for a loop
    if not target.is_relative_to(inside):
        return Phrase("it is a link that leads out of the folder")
    if not link.exists():
        return Phrase("it is a link that leads nowhere")
    hidden = [name for name in target.relative_to(inside).parts if name.startswith(".")]
    if target.is_dir():
        return Phrase("it is a link to a hidden folder") if hidden else None
    if any(not name.startswith("..") for name in hidden):  # Kubernetes mounts every file as a link into `..data`
        return Phrase("it is a link to a hidden file")
    return why_withheld_by_name(target.name)


def _file(path: Path) -> FolderFile:
    status = path.stat()
    return FolderFile(path, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
