"""Describes the files that a provider makes, which come as base 64 in the response or must be downloaded."""

import base64
import mimetypes
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from bot.domain.calls import File
from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.prompts import CallDelta, CallResult, Event, FileLost, FileMade

_DATA_URL = re.compile(r"data:([\w.+/-]*)[^,]{0,100};base64,")
# Python knows these only from the system's tables, which a slim image lacks.
_EXTENSIONS = {"image/webp": ".webp", "image/jpeg": ".jpg", "image/svg+xml": ".svg"}


@dataclass(frozen=True)
class Download:
    """Names a file to fetch once the response has ended. Its paths are relative to the provider's address."""

    key: str  # of the call that made it, if that is known
    name: str
    content_path: str
    about_path: str = ""  # where its real name is


def path_of(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)


def from_base64(key: str, stem: str, media_type: str, encoded: str) -> FileMade | FileLost:
    return decoded(key, stem + (extension_of(media_type) or ".png"), media_type, encoded)


def extension_of(media_type: str) -> str:
    return _EXTENSIONS.get(media_type) or mimetypes.guess_extension(media_type) or ""


def decoded(key: str, name: str, media_type: str, encoded: str) -> FileMade | FileLost:
    """Make a file from base 64, in its usual alphabet or the one for addresses."""
    try:
        data = base64.urlsafe_b64decode(encoded + "==")  # some leave the padding out, and too much does no harm
    except ValueError:
        data = b""
    return FileMade(key, File(name, media_type, data)) if data else FileLost(name, Phrase("it arrived damaged"))


def from_url(key: str, stem: str, url: str) -> FileMade | FileLost:
    header = _DATA_URL.match(url)
    if header is None:
        # The address comes from a model, so it could be any on the bot's own network.
        return FileLost(stem, Phrase("the provider sent only its address"))
    return from_base64(key, stem, header[1], url[header.end() :])


def picture_with_a_call(url: str) -> Iterator[Event]:
    """Wrap a picture that no tool made in a call, so that it gets a card that moderators can review and hide."""
    key = f"call_{new_id()}"
    picture = from_url(key, "image", url)
    yield CallDelta(key, "image_generation", by_provider=True)
    yield CallResult(key, "" if url.startswith("data:") else url, failed=isinstance(picture, FileLost))
    yield picture
