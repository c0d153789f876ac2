"""Reads the files that documentation is written in (Markdown, MDX, reStructuredText, CSV) as plain Markdown."""

from typing import Literal

from bot.domain.phrases import Phrase

ENDINGS = (".md", ".markdown", ".mdx", ".rst", ".csv", ".tsv")
NOT_IN_THE_FOLDER = Phrase("it is hidden, or not in the folder")
INCLUDES_TOO_MUCH = Phrase("the page includes too much")

AnchorStyle = Literal["github", "mkdocs", "sphinx"]
