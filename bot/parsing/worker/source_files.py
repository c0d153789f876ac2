"""Turns a Markdown, MDX, reStructuredText or CSV file of a folder into passages, with the files that it includes."""

import base64
from typing import Any

from . import Unreadable, chunks, documents
from .markup import AnchorStyle, reader
from .markup.includes import Includes
from .markup.slugs import slugger


def answer(
    data: bytes,
    path: str,
    name: str,
    folder_name: str,
    anchors: AnchorStyle,
    title: str,
    included: dict[str, str],
    refused: dict[str, str],
) -> dict[str, Any]:
    """`included` has files in base64, by their paths. If others are `wanted`, the answer is not the last word."""
    if not data.strip():
        raise Unreadable("it is empty")
    texts = {}
    for other, encoded in included.items():
        try:
            texts[other] = "\n".join(documents.read(base64.b64decode(encoded)).text.splitlines())
        except Unreadable as reason:
            refused[other] = str(reason)
    includes = Includes(texts, refused, folder_name)
    reading = documents.read(data)
    document = reader.read(reading.text, path, includes, anchors)
    title, pieces = chunks.cut(document.text, name, title or document.title or name, slugger(anchors))
    return {
        "title": title,
        "chunks": pieces,
        "problem": "; ".join([*reading.caveats, *document.caveats]) or ("" if pieces else "it holds no text"),
        "front_matter": document.fields,
        "wanted": sorted(includes.wanted),
    }
