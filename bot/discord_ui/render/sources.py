"""Renders the sources that an answer cites as numbered lines in small print."""

import re
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.domain.phrases import plural
from bot.domain.turns import Source

MAX_SHOWN = 30
_LONGEST_LINK = 1000


def source_lines(sources: Sequence[Source]) -> list[str]:
    lines = [f"-# [{source.number}] {_described(source)}" for source in sources[:MAX_SHOWN]]
    if len(sources) > MAX_SHOWN:
        more = len(sources) - MAX_SHOWN
        told = plural("`/export` has {count} more source.", "`/export` has the other {count} sources.", more)
        lines.append(f"-# {marked_up(told)}")
    return lines


def _described(source: Source) -> str:
    """Returns a source's title and link. The link is named after its site, because a page chooses its own title."""
    link = link_to(source.url)
    title = inert(source.title or ("" if link else source.url), 140)
    return " · ".join(filter(None, (title, link)))


def link_to(url: str) -> str:
    if not (target := link_target(url)):
        return ""
    site = (urlsplit(url).hostname or "").removeprefix("www.")
    return f"[{site}](<{target}>)" if len(target) <= _LONGEST_LINK else site


def link_target(url: str) -> str:
    """Escapes a URL for use in a Markdown link. Returns "" unless it is a web address."""
    try:
        address = urlsplit(url)
    except ValueError:
        return ""
    if address.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]{1,100}", address.hostname or ""):
        return ""
    return re.sub(r"[\s<>`\\]", lambda found: quote(found[0]), url)
