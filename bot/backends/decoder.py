"""Turns the bytes of a provider's response into events."""

from collections.abc import Iterator

from bot.backends.dialect import Dialect, parse
from bot.backends.framing import Framing
from bot.backends.pictures_in_text import PicturesInText
from bot.domain.errors import ProviderError
from bot.domain.outages import Fault
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, FilesPending, SourcesOffered, TextDelta, UsageReport

MAX_BODY = 128_000_000  # bytes; a picture comes up to three times


class Decoder:
    """Turns the bytes of one response into events, by way of the dialect's framing and reading."""

    def __init__(self, dialect: Dialect, *, whole: bool) -> None:
        self._dialect = dialect
        self._whole = whole
        self._framing = Framing() if whole else dialect.framing()
        self._size = 0
        self._pictures = PicturesInText()
        self._downloads = 0  # that have been announced

    def feed(self, data: bytes, *, final: bool = False) -> Iterator[Event]:
        for event in _with_text_joined(self._read(data, final=final)):
            if isinstance(event, TextDelta):
                yield from self._pictures.feed(event)
                continue
            if not isinstance(event, UsageReport | SourcesOffered):  # which some servers send with every token
                yield from self._pictures.flush()
            yield event
        if final:
            yield from self._pictures.flush()

    def _read(self, data: bytes, *, final: bool) -> Iterator[Event | str]:
        dialect = self._dialect
        self._size += len(data)
        if self._size > MAX_BODY:
            raise ProviderError(
                Phrase("The reply was too long: it passed the limit of {size} MB.", {"size": MAX_BODY // 10**6})
            )
        try:
            frames = () if dialect.over else self._framing.feed(data, final=final)
            for frame in frames:
                if self._whole:
                    yield from dialect.read_whole(parse(frame))
                elif plain := dialect.plain_text(frame):
                    yield plain
                    continue
                else:
                    yield from dialect.read(frame)
                if len(dialect.downloads) > self._downloads:
                    self._downloads = len(dialect.downloads)
                    yield FilesPending(tuple(download.name for download in dialect.downloads))
                if dialect.over:
                    break
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ProviderError(Phrase("The provider's reply is not in the format of its `kind`.")) from error
        if final and not (dialect.complete or self._whole):
            text = Phrase("The provider's reply was cut off before its end.")
            raise ProviderError(text, transient=True, in_doubt=True, fault=Fault.DOWN)
        if final:
            yield from dialect.finish()


def _with_text_joined(events: Iterator[Event | str]) -> Iterator[Event]:
    """Join neighbouring text events, since each later step costs about as much for a token as for a sentence."""
    pieces: list[str] = []
    failure = None
    try:
        for event in events:
            if isinstance(event, (str, TextDelta)):
                pieces.append(event if isinstance(event, str) else event.text)
                continue
            if pieces:
                yield TextDelta("".join(pieces))
                pieces.clear()
            yield event
    except ProviderError as error:
        failure = error  # what came before it is still shown
    if pieces:
        yield TextDelta("".join(pieces))
    if failure:
        raise failure
