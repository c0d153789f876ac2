"""Reads the result of a tool that an AG-UI agent has run, and takes the files out of it."""

from collections.abc import Iterator

from bot.backends.files import decoded, extension_of
from bot.domain.prompts import CallResult, Event, FileLost, FileMade
from bot.domain.text import Json, as_text, json_value

_DEEPEST = 20  # levels of a result's JSON in which files are looked for


def result_events(key: str, content: str | list[Json] | None, error: str = "") -> Iterator[Event]:
    """Yield a call's result, which is text or a list of parts, and then its files."""
    files: list[FileMade | FileLost] = []

    def attach(media_type: str, encoded: str) -> None:
        stem = f"file-{len(files) + 1}" if files else "file"
        files.append(decoded(key, stem + extension_of(media_type), media_type, encoded))

    def without_files(value: object, depth: int = 0) -> object:
        """Take out the files that pydantic-ai writes into a result's JSON."""
        match value:
            case {"kind": "binary", "data": str(encoded), "media_type": str(media_type)}:
                attach(media_type, encoded)
                return media_type
            case dict() if depth < _DEEPEST:
                return {name: without_files(item, depth + 1) for name, item in value.items()}
            case list() if depth < _DEEPEST:
                return [without_files(item, depth + 1) for item in value]
            case _:
                return value

    def in_words(part: object) -> str:
        match part:
            case {"type": "text", "text": str(text)} | {"source": {"type": "url", "value": str(text)}}:
                return text
            case {"source": {"type": "data", "value": str(encoded), "mimeType": str(media_type)}}:
                attach(media_type, encoded)
                return media_type
            case _:
                return as_text(part)

    text = "\n".join(map(in_words, content)) if isinstance(content, list) else as_text(content)
    if '"binary"' in text and (value := without_files(json_value(text))) and files:
        text = as_text(value)
    yield CallResult(key, text or error, failed=bool(error))
    yield from files
