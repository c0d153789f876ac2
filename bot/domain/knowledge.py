"""What a community knows: its sources, their pages, and the passages that answers draw on."""

from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from bot.domain.agents import Provider
from bot.domain.phrases import ChannelMention, Name, Value

OWNER = 0  # the guild id of the owner's sources
SEPARATOR = " › "  # between the headings of a path
EDITED = "a member edited"  # how the problem of a page begins while it waits for staff to vouch again

# What one server may hold.
MAX_SOURCES = 500
MAX_PAGES = 10_000
MAX_PASSAGES = 50_000


class SourceKind(StrEnum):
    """The values are stored."""

    FOLDER = "folder"
    SITE = "site"
    FILE = "file"
    MESSAGE = "message"
    FORUM = "forum"
    PINS = "pins"

    @property
    def is_in_discord(self) -> bool:
        return self in (SourceKind.MESSAGE, SourceKind.FORUM, SourceKind.PINS)


@dataclass(frozen=True)
class KnowledgeSource:
    """A collection of the owner's, or something that a server's manager has added."""

    kind: SourceKind
    name: str
    location: str  # a path, an address, or for a message, `channel/message`
    link: str = ""  # under which a folder's files are cited
    title: str = ""  # which a manager has given a message
    guild_id: int = OWNER
    channel_id: int = 0  # whose readers may be given its text
    id: int = 0
    added_at: int = 0  # this and the next are ids
    synced_at: int = 0
    was_whole: bool = False  # some sync has come to its end
    problem: str = ""  # why its last sync failed
    pages: int = 0
    passages: int = 0
    revision: int = 0
    embedded: str = ""

    @property
    def in_the_log(self) -> Value:
        if self.kind is SourceKind.MESSAGE:
            return "a message"
        return ChannelMention(self.channel_id) if self.channel_id else Name(self.name)

    def embedded_by(self, model: str) -> str:
        """What `embedded` is while each of its passages has a vector from this model."""
        return f"{model} {self.revision}"


@dataclass(frozen=True)
class Chunk:
    """A piece of a page, under the path of its headings."""

    heading: str
    text: str


@dataclass(frozen=True)
class Page:
    """A page as it has just been read. One with no chunks says in `problem` why."""

    key: str  # a path, an address or an id
    version: str  # which tells whether it has to be read again
    title: str = ""
    url: str = ""
    chunks: tuple[Chunk, ...] = ()
    problem: str = ""
    links: tuple[str, ...] = ()
    authors: tuple[tuple[int, int], ...] = ()  # each of its messages, with who wrote it
    read_at: int = 0  # an id from before it was fetched
    vouched_until: int = 0  # a post's later messages are not taken
    is_news: bool = False  # to its thread
    vouched_at: int = 0  # members' later edits are not taken
    fingerprint: str = ""  # a digest of a web page's wording, or of a post's title
    renamed_at: int = 0  # when a post was found to have another title


@dataclass(frozen=True)
class KeptPage:
    """A page stays as it is stored: it is unchanged, or with a problem, could not be read this time."""

    key: str
    problem: str = ""
    version: str = ""  # which it gets with a problem, and which must match none that can be read


Finding = Page | KeptPage


@dataclass(frozen=True)
class StoredPage:
    """As much of a page as a sync needs."""

    version: str
    links: tuple[str, ...]
    problem: str
    read_at: int
    vouched_until: int
    announced: bool
    excluded: bool  # by a manager
    title: str
    vouched_at: int
    fingerprint: str
    renamed_at: int


Known = Mapping[str, StoredPage]  # by key


@dataclass(frozen=True)
class Passage:
    """A chunk as a search finds it."""

    id: int
    source_id: int
    key: str
    url: str
    heading: str  # which begins with its page's title
    text: str
    read_at: int
    score: float = 0


@dataclass(frozen=True)
class Embeddings:
    """The owner's model for search by meaning. Without a provider, it runs on this machine."""

    model: str
    provider: Provider | None = None
    query_prefix: str = ""
    passage_prefix: str = ""


class PageReader(Protocol):
    """How the core reads folders and sites."""

    def read(self, source: KnowledgeSource, known: Known) -> AsyncGenerator[Finding, None]:
        """A known page that it does not yield is gone. Raises SourceFailure."""


class ChannelReader(Protocol):
    """What a front end provides if its channels can be sources."""

    def read(
        self, source: KnowledgeSource, known: Known, only: Collection[str], *, is_urgent: bool
    ) -> AsyncGenerator[Finding, None]:
        """As a PageReader does. Pages in `only`, if it has any, are read whatever their version, and no others."""

    def heard_since(self, guild_id: int) -> int:
        """An id from which on no edit or deletion has been missed."""


class Embedder(Protocol):
    """How the core gets vectors."""

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One for each text. Raises ProviderError."""
