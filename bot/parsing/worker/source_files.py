"""Turns a Markdown, MDX, reStructuredText or CSV file of a folder into passages, with the files that it includes."""

import base64
from typing import Any

from bot.domain import phrase_json
from bot.domain.phrases import together

from . import EMPTY, NO_TEXT, Unreadable, chunks, documents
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
    refused: dict[str, Any],
) -> dict[str, Any]:
    """`included` has files in base64, by their paths. If others are `wanted`, the answer is not the last word."""
    if not data.strip():
        raise Unreadable(EMPTY)
    texts = {}
    reasons = {other: phrase_json.loaded(reason) for other, reason in refused.items()}
    for other, encoded in included.items():
        try:
            texts[other] = "\n".join(documents.read(base64.b64decode(encoded)).text.splitlines())
        except Unreadable as reason:
            reasons[other] = reason.phrase
    includes = Includes(texts, reasons, folder_name)
    reading = documents.read(data)
    document = reader.read(reading.text, path, includes, anchors)
    title, pieces = chunks.cut(document.text, name, title or document.title or name, slugger(anchors))
    return {
        "title": title,
        "chunks": pieces,
        "problem": together(*reading.caveats, *document.caveats) or (None if pieces else NO_TEXT),
        "front_matter": document.fields,
        "wanted": sorted(includes.wanted),
    }
