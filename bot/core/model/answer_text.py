"""Writes the text of one response into its turn: without thoughts or secrets, and with its sources."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.model.think_tags import Piece, ThinkTags, Withdraw
from bot.core.model.written_calls import CallWatch
from bot.domain.answers import cited_by_number, sources_of
from bot.domain.prompts import BlockEnd, Cited, TextDelta
from bot.domain.text import one_line
from bot.domain.turns import Block, Citation, Source, Text

MAX_SOURCES = 100  # in one turn
_MAX_TITLE = 200
_MAX_ADDRESS = 2000


class AnswerText:
    """Handles the text of one response for a TurnBuilder: removes reasoning, masks secrets, and adds citations."""

    def __init__(self, live: LiveTurn, masker: Masker) -> None:
        self.offered = live.offered
        self._live = live
        self._masker = masker
        self._first_part = len(live.turn.parts)
        self._tags = ThinkTags()
        self.call_watch = CallWatch()
        self._masked = masker.stream()
        self._block_has_ended = False

    def write(self, text: str) -> Iterator[Piece]:
        """Adds text to the turn, and yields what each piece turned out to be: answer, reasoning or a withdrawal."""
        self._block_has_ended = False
        return self._write(text, final=False)

    def flush(self) -> Iterator[Piece]:
        """Writes out the text that was held back, because something other than text comes next."""
        yield from self._write("", final=True)
        self._live.write(self._masked.feed("", final=True))
        if self._block_has_ended:  # what was held back belongs to it
            self._block_has_ended = False
            self._change_last(_last_block_to_the_end)

    def retract(self) -> int:
        """Remove the text that this response has written since its last other part, and return its length."""
        self._tags = ThinkTags()
        self.call_watch = CallWatch()
        self._masked = self._masker.stream()
        turn = self._live.turn
        if len(turn.parts) <= self._first_part or not isinstance(last := turn.parts[-1], Text):
            return 0
        self._live.turn = replace(turn, parts=turn.parts[:-1])
        return len(last.text)

    def release_suspected_call(self) -> None:
        """Writes out the text that was held back because it began like a tool call."""
        if held := self.call_watch.release():
            self._live.write(self._masker.mask(held))
            self._change_last(_last_block_to_the_end)

    def release_doubtful(self) -> None:
        self._live.write(self._masker.mask(self._tags.release_doubtful()))

    def end_block(self, end: BlockEnd) -> None:
        def with_block(part: Text) -> Text:
            return replace(part, blocks=(*part.blocks, Block(len(part.text), end.fields, end.quotes_results)))

        self._change_last(with_block)
        self._block_has_ended = True

    def cite(self, cited: Cited) -> None:
        known = sources_of(self._live.turn)
        number = max([self._live.next_source_number, *(source.number + 1 for source in self.offered)])
        new = self._cleaned(Source(number, cited.title, cited.url))
        same = (source for source in known if (source.url or source.title) == (new.url or new.title))
        source = next(same, new)
        if len(known) < MAX_SOURCES or source is not new:
            self._add_citation(source, cited.characters_back)

    def cite_by_number(self) -> None:
        """Cite those of the offered sources to which the response's text refers."""
        parts = self._live.turn.parts[self._first_part :]
        written = "\n".join(part.text for part in parts if isinstance(part, Text))
        for source in cited_by_number(written, self.offered, self._live.array_names)[:MAX_SOURCES]:
            self._add_citation(self._cleaned(source), None)

    def _write(self, text: str, *, final: bool) -> Iterator[Piece]:
        for piece in self._tags.feed(text, final=final):
            yield piece
            if isinstance(piece, TextDelta):
                self._live.write(self._masked.feed(self.call_watch.feed(piece.text)))
            elif isinstance(piece, Withdraw):
                self._withdraw()

    def _withdraw(self) -> None:
        turn = self._live.turn
        own = turn.parts[self._first_part :]
        kept = (part for part in own if not isinstance(part, Text))
        self._live.turn = replace(turn, parts=(*turn.parts[: self._first_part], *kept))
        self._masked = self._masker.stream()
        self.call_watch = CallWatch()
        for citation in (citation for part in own if isinstance(part, Text) for citation in part.citations):
            self._add_citation(citation.source, None)

    def _cleaned(self, source: Source) -> Source:
        title = one_line(self._masker.mask(source.title), _MAX_TITLE)
        return replace(source, title=title, url=self._masker.mask(source.url).strip()[:_MAX_ADDRESS])

    def _add_citation(self, source: Source, characters_back: int | None) -> None:
        def with_citation(part: Text) -> Text:
            position = None if characters_back is None else max(0, len(part.text) - characters_back)
            citation = Citation(source, position)
            return part if citation in part.citations else replace(part, citations=(*part.citations, citation))

        self._change_last(with_citation)

    def _change_last(self, change: Callable[[Text], Text]) -> None:
        """Change the text that is being written, which may so far be empty."""
        turn = self._live.turn
        parts = list(turn.parts)
        if parts and isinstance(last := parts[-1], Text):
            parts[-1] = change(last)
        else:
            parts.append(change(Text("")))
        self._live.turn = replace(turn, parts=tuple(parts))


def _last_block_to_the_end(part: Text) -> Text:
    if not part.blocks:
        return part
    *earlier, last = part.blocks
    return replace(part, blocks=(*earlier, replace(last, end=len(part.text))))
