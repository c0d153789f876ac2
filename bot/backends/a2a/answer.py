"""Assembles the parts that an A2A agent sends into one answer, and yields the events that bring the turn up to it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import uuid4

from bot.backends.files import decoded, extension_of
from bot.backends.remote import as_json_block
from bot.domain.prompts import (
    CallDelta,
    CallResult,
    Event,
    FileLost,
    FileMade,
    ReasoningDelta,
    TextDelta,
    TextRetracted,
)
from bot.domain.text import Json, as_text

PROGRESS = "progress"
CLOSING = "closing"
_FILES_CARD = "attachments"


class Answer:
    """Holds an answer's sections: the artifacts by their ids, the progress messages, and the closing message.

    Progress is shown only until something better comes, since it may be the answer itself or a mere sign of life.
    Text above a tool call's card is final. Google's ADK marks its thoughts and calls in the parts' metadata.
    """

    def __init__(self) -> None:
        self.texts: defaultdict[str, str] = defaultdict(str)
        self._above_a_card: dict[str, str] = {}
        self._shown = ""  # since the last card
        self._files: defaultdict[str, list[FileMade | FileLost]] = defaultdict(list)
        self._files_key = f"call_{uuid4().hex}"
        self._calls: set[str] = set()
        self._results: set[str] = set()

    def take(self, section: str, parts: Sequence[Json], *, append: bool) -> Iterator[Event]:
        """Add these parts to a section, or put them in place of what it had."""
        if not append:
            self.texts[section] = ""
            self._files[section] = []
        for part in parts:
            metadata = part.get("metadata") or {}
            if metadata.get("adk_thought"):
                yield ReasoningDelta(as_text(part.get("text")))
            elif metadata.get("adk_type") in ("function_call", "function_response"):
                yield from self._call(part["data"], is_result=metadata["adk_type"] == "function_response")
            else:
                self._add(section, part)
        yield from self._update()

    def files(self) -> Iterator[Event]:
        """Yield the files under a card of their own, on which moderators can review and hide them."""
        files = [file for of_a_section in self._files.values() for file in of_a_section]
        if any(isinstance(file, FileMade) for file in files):
            yield CallDelta(self._files_key, _FILES_CARD, by_provider=True)
            yield CallResult(self._files_key, "")
        yield from files

    def _add(self, section: str, part: Json) -> None:
        file = part.get("file") or part  # 0.3 has a file's fields in a table of their own, under other names
        name = as_text(file.get("filename") or file.get("name"))
        text = self.texts[section]
        if "text" in part:
            self.texts[section] = _with_progress(text, part["text"]) if section == PROGRESS else text + part["text"]
        elif encoded := file.get("raw") or file.get("bytes"):
            media_type = file.get("mediaType") or file.get("mimeType") or "application/octet-stream"
            name = name or f"file{extension_of(media_type)}"
            self._files[section].append(decoded(self._files_key, name, media_type, encoded))
        elif address := file.get("url") or file.get("uri"):  # it is not fetched, since it could be any on our network
            self.texts[section] = _with_block(text, f"{name}: {address}" if name else address)
        elif "data" in part:
            self.texts[section] = _with_block(text, as_json_block(part["data"]))

    def _call(self, data: Json, *, is_result: bool) -> Iterator[Event]:
        name = as_text(data.get("name"))
        key = as_text(data.get("id")) or name
        if key not in self._calls:
            self._calls.add(key)
            yield from self._update()
            self._above_a_card = dict(self.texts)
            self._shown = ""
            yield CallDelta(key, name, as_text(data.get("args")), by_provider=True)
        if is_result and key not in self._results:
            self._results.add(key)
            yield CallResult(key, as_text(data.get("response")))

    def _update(self) -> Iterator[Event]:
        fresh = {
            section: text.removeprefix(self._above_a_card.get(section, "")) for section, text in self.texts.items()
        }
        progress, closing = fresh.pop(PROGRESS, ""), fresh.pop(CLOSING, "")
        wanted = "\n\n".join(filter(None, fresh.values()))
        if closing.strip() not in wanted:
            wanted = f"{wanted}\n\n{closing}" if wanted else closing
        wanted = wanted or progress
        if not wanted.startswith(self._shown):
            self._shown = ""
            yield TextRetracted()
        if more := wanted[len(self._shown) :]:
            yield TextDelta(more)
        self._shown = wanted


def _with_progress(so_far: str, text: str) -> str:
    """Add a progress message, which is a sentence of its own, the answer's next token, or all the tokens once more."""
    if " " in text.strip() and so_far.endswith(text):
        return so_far
    is_a_new_sentence = so_far.endswith((".", "…", "!", "?")) and text[:1].isupper() and " " in text.strip()
    return f"{so_far}\n{text}" if is_a_new_sentence else so_far + text


def _with_block(text: str, block: str) -> str:
    return f"{text}\n{block}\n".lstrip("\n")
