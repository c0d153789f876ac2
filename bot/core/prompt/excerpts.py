"""Cuts members' files to fit a prompt, and shortens quotes that the model has already read. Nothing here does I/O."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from bot.core.prompt.sizing import IMAGE_TOKENS, size
from bot.domain.history import Attachment, Entry, Message, turn_of
from bot.domain.phrases import Phrase
from bot.domain.text import clip, estimate_tokens

_SHARE = 0.6  # of the room, for files that have to be cut, so that questions about them can follow
_MARGIN = 100  # tokens
_USELESS = 50  # tokens
_GAP_NOTE = 30  # tokens that it takes to say what is left out
_REMINDER = 200  # characters
NO_ROOM = Phrase("this agent has no room for it")


def without_repeats(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Shortens each quote of a message that is earlier in the history: it only has to say which one is meant."""
    given: set[int] = set()
    pictures: set[int] = set()
    for entry in entries:
        if not isinstance(entry, Message):
            yield entry
            continue
        quotes = (replace(q, text=clip(q.text, _REMINDER)) if q.message_id in given else q for q in entry.quotes)
        attachments = (
            Attachment(item.id, item.name, page=item.page, quote_id=item.quote_id)
            if item.quote_id in given and (not item.image or item.id in pictures)
            else item
            for item in entry.attachments
        )
        yield replace(entry, quotes=tuple(quotes), attachments=tuple(attachments)) if entry.quotes else entry
        given.add(entry.id)
        pictures.update(item.id for item in entry.attachments if item.image)


def within(entries: Iterable[Entry], room: int) -> list[Entry]:
    """Cuts the files of any turn whose messages exceed `room` tokens.

    Each turn is cut independently of the others, so that it stays the same in later requests.
    """
    fitted: list[Entry] = []
    for _, group in groupby(entries, turn_of):
        exchange = list(group)
        said = [entry for entry in exchange if isinstance(entry, Message)]
        if any(message.attachments for message in said) and size(said) > room - _MARGIN:
            exchange[: len(said)] = _cut(said, int(room * _SHARE))
        fitted += exchange
    return fitted


def _cut(said: Sequence[Message], tokens: int) -> list[Message]:
    items = [item for message in said for item in message.attachments]
    texts = [estimate_tokens(item.text) for item in items if item.text]
    pictures = [item for item in items if item.image]
    tokens -= size(said) - sum(texts) - IMAGE_TOKENS * len(pictures)
    most_pictures = max(0, (tokens - min(sum(texts), tokens // 2)) // IMAGE_TOKENS)
    shown = {id(item) for item in pictures[:most_pictures]}
    share = _fair_share(texts, tokens - IMAGE_TOKENS * len(shown) - _GAP_NOTE * len(texts))

    def fitted(item: Attachment) -> Attachment:
        if item.image:
            return item if id(item) in shown else item.unread(NO_ROOM)
        if estimate_tokens(item.text) <= max(share, _USELESS):
            return item
        return _both_ends(item, share) if share >= _USELESS else item.unread(NO_ROOM)

    return [replace(message, attachments=tuple(map(fitted, message.attachments))) for message in said]


def _fair_share(sizes: Sequence[int], total: int) -> int:
    """Returns the size to which the large items must be cut so that all fit `total`. Small items stay whole."""
    for number, smallest in enumerate(sorted(sizes)):
        if smallest > (share := total // (len(sizes) - number)):
            return share
        total -= smallest
    return max(sizes, default=0)


def _both_ends(item: Attachment, tokens: int) -> Attachment:
    text = item.text
    while (now := estimate_tokens(text)) > tokens:  # its ends may be denser than its middle
        half = max(1, len(text) * tokens // now // 2 - 1)
        text = text[:half] + text[-half:]
    return replace(item, text=text, left_out=item.left_out + len(item.text) - len(text))
