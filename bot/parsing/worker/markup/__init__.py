"""Reads the files that documentation is written in (Markdown, MDX, reStructuredText, CSV) as plain Markdown."""

from typing import Literal

ENDINGS = (".md", ".markdown", ".mdx", ".rst", ".csv", ".tsv")
NOT_IN_THE_FOLDER = "it is hidden, or not in the folder"

AnchorStyle = Literal["github", "mkdocs", "sphinx"]
