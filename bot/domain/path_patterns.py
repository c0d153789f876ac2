"""Matches the patterns of `include` and `exclude` against the paths of files and the addresses of pages."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit


def any_matches(patterns: Iterable[str], paths: Iterable[str]) -> bool:
    """Tell whether a pattern matches one of the paths, or a folder in which that lies. Case does not count.

    A pattern with a slash before its end is matched from the start of a path, and any other at every depth.
    """
    closed = [f"/{path.lstrip('/')}/".casefold() for path in paths]
    return any(fnmatchcase(path, glob) for pattern in patterns for glob in _globs(pattern) for path in closed)


def paths_of_page(address: str, start: str) -> list[str]:
    """Return a web page's path from the site's root and, if it lies under the crawl's start, from there too."""
    path = unquote(urlsplit(address).path)
    folder, _, name = unquote(urlsplit(start).path).rpartition("/")
    return [path, path.removeprefix(f"{folder}/{name}/"), path.removeprefix(f"{folder}/")]


def _globs(pattern: str) -> set[str]:
    if "://" in pattern:  # a pasted address
        pattern = "/" + unquote(pattern.partition("://")[2].partition("/")[2].partition("#")[0])
    pattern = pattern.replace("\\", "/").rstrip("/").casefold()
    pattern = pattern.removeprefix("./").lstrip("/") if "/" in pattern else f"**/{pattern}"
    return {f"/{pattern}/*", f"/{pattern.replace('**/', '')}/*"}
