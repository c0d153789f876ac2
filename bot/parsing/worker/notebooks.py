"""Reads a Jupyter notebook as Markdown: its prose, its code, and the text that the code printed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from . import plain_text
from .reading import PICTURES_LEFT_OUT, Reading

_LONGEST_OUTPUT = 4000  # characters, so that one cell's training log does not crowd out the other cells
_PICTURE = "[a picture]"


def read_notebook(source: str) -> Reading | None:
    """Return None if the text is not a whole notebook, so that a broken one can still be shown as it is."""
    if '"nbformat"' not in source:
        return None
    try:
        notebook = json.loads(source)
        language = notebook.get("metadata", {}).get("language_info", {}).get("name", "")
        blocks = [block for cell in notebook["cells"] for block in _blocks_of(cell, language)]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    text = plain_text.without_embedded_files("\n\n".join(blocks))
    return Reading(text, caveats=(PICTURES_LEFT_OUT,) if _PICTURE in blocks else ())


def _blocks_of(cell: dict[str, Any], language: str) -> Iterator[str]:
    if source := _text(cell.get("source", "")):
        yield _fenced(source, language) if cell["cell_type"] == "code" else source
    printed = []
    for output in cell.get("outputs", ()):
        forms = output.get("data", {})
        if any(form.startswith("image/") for form in forms):
            yield _PICTURE
        elif output["output_type"] == "error":
            printed.append(_text("\n".join(output.get("traceback", ()))) or f"{output['ename']}: {output['evalue']}")
        else:
            printed.append(_text(output.get("text") or forms.get("text/markdown") or forms.get("text/plain", "")))
    if text := "\n".join(filter(None, printed)):
        yield "Output:\n" + _fenced(_both_ends(text), "")


def _text(lines: str | list[str]) -> str:
    return plain_text.without_colours("".join(lines)).strip("\n").rstrip()


def _both_ends(text: str) -> str:
    if len(text) <= _LONGEST_OUTPUT:
        return text
    half = _LONGEST_OUTPUT // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters of this output are left out …]\n{text[-half:]}"


def _fenced(code: str, language: str) -> str:
    fence = max(re.findall("`+", code) + ["``"], key=len) + "`"
    return f"{fence}{language}\n{code}\n{fence}"
