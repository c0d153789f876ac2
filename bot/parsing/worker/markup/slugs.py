"""Makes the anchor of a heading from its words, as each kind of documentation generator does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from . import AnchorStyle


def slugger(style: AnchorStyle) -> Callable[[str], str]:
    """Return a function that gives the anchors of one page's headings in turn, and numbers those that repeat."""
    seen: Counter[str] = Counter()

    def next_anchor(words: str) -> str:
        slug = {"github": github_slug, "mkdocs": _mkdocs_slug, "sphinx": _sphinx_slug}[style](words)
        repeats = seen[slug]
        seen[slug] += 1
        if style == "mkdocs" and not slug:
            return f"_{repeats + 1}"
        if not repeats:
            return slug
        return {"github": f"{slug}-{repeats}", "mkdocs": f"{slug}_{repeats}", "sphinx": ""}[style]

    return next_anchor


def github_slug(words: str) -> str:
    """Return a slug by GitHub's rule, which Docusaurus, Starlight and many others follow."""
    kept = (own for own in words.lower() if own in "-_ " or own.isdecimal() or unicodedata.category(own)[0] in "LM")
    return "".join(kept).replace(" ", "-")


def _mkdocs_slug(words: str) -> str:
    in_ascii = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    return "-".join(re.split(r"[-\s]+", re.sub(r"[^\w\s-]", "", in_ascii).strip().lower()))


def _sphinx_slug(words: str) -> str:
    from docutils.nodes import make_id

    return make_id(words)
