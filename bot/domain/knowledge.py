"""Defines the values of the knowledge base: its sources, their pages, and the passages that answers draw on."""

from collections.abc import AsyncGenerator, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Protocol

from bot.domain.agents import Provider
from bot.domain.path_patterns import any_matches, paths_of_page
from bot.domain.phrases import ChannelMention, Name, Phrase, Value

OWNER = 0  # the guild id of the owner's sources
SEPARATOR = " › "  # between the headings of a path
OUTDATED = "outdated "  # how the version of a page begins that has to be read again, even if it has not changed

# What one server may hold.
MAX_SOURCES = 500
MAX_PAGES = 10_000
MAX_PASSAGES = 50_000


class SourceKind(StrEnum):
    """Lists the kinds of knowledge source. The values are stored in the database."""

    FOLDER = "folder"
    SITE = "site"
    FILE = "file"
    MESSAGE = "message"
    FORUM = "forum"
    PINS = "pins"
    CORRECTIONS = "corrections"

    @property
    def is_in_discord(self) -> bool:
        return self in (SourceKind.MESSAGE, SourceKind.FORUM, SourceKind.PINS)


@dataclass(frozen=True)
class KnowledgeSource:
    """Describes one source of knowledge: a collection of the owner's, or something that a manager has added."""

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
    problem: Phrase | None = None  # why its last sync failed
    pages: int = 0
    passages: int = 0
    revision: int = 0
    embedded: str = ""
    language: str = ""  # in which its words are stemmed, unless that is English
    stemmed: str = ""
    agent: str = ""  # the only one that may use it
    includes: str = ""  # this and the next are path patterns, one to a line
    excludes: str = ""

    def is_excluded(self, key: str) -> bool:
        return bool(self.excludes) and any_matches(self.excludes.splitlines(), self._paths_of(key))

    def admits(self, key: str) -> bool:
        """Says whether the source's patterns let the page with this path or address into the knowledge."""
        is_included = not self.includes or any_matches(self.includes.splitlines(), self._paths_of(key))
        return is_included and not self.is_excluded(key)

    def _paths_of(self, key: str) -> list[str]:
        return paths_of_page(key, self.location) if self.kind is SourceKind.SITE else [key]

    @property
    def in_the_log(self) -> Value:
        if self.kind is SourceKind.MESSAGE:
            return Phrase("a message")
        if self.kind is SourceKind.CORRECTIONS:
            return Phrase("the corrections in {channel}", {"channel": ChannelMention(self.channel_id)})
        return ChannelMention(self.channel_id) if self.channel_id else Name(self.name)

    @property
    def stemmed_when_done(self) -> str:
        """Returns the value that `stemmed` has while each of the source's passages is indexed in its language."""
        return f"{self.language} {self.revision}" if self.language else ""

    @property
    def is_stemmed(self) -> bool:
        return self.stemmed == self.stemmed_when_done

    def embedded_by(self, model: str) -> str:
        """Returns the value that `embedded` has while each of the source's passages has a vector from this model."""
        return f"{model} {self.revision}"


class Role(StrEnum):
    """Says what sets a passage apart, such as its part in a solved post. The values are stored in the database."""

    NONE = ""
    FIX = "fix"  # it comes along whenever its post is found
    UNANSWERED = "unanswered"  # its post holds no answer from a person
    CORRECTION = "correction"  # staff wrote it in place of a wrong answer


@dataclass(frozen=True)
class Chunk:
    """Holds a piece of a page, with the path of the headings above it."""

    heading: str
    text: str
    anchor: str = ""  # the id of its section on the published page
    role: Role = Role.NONE


@dataclass(frozen=True)
class Page:
    """Holds a page as it has just been read from its source. A page with no chunks says why in `problem`."""

    key: str  # a path, an address or an id
    version: str  # which tells whether it has to be read again
    title: str = ""
    url: str = ""
    chunks: tuple[Chunk, ...] = ()
    problem: Phrase | None = None
    links: tuple[str, ...] = ()
    authors: tuple[tuple[int, int], ...] = ()  # each of its messages, with who wrote it
    read_at: int = 0  # an id from before it was fetched
    vouched_until: int = 0  # a post's later messages are not taken
    is_news: bool = False  # its thread has yet to be told that it is in the knowledge base
    vouched_at: int = 0  # members' later edits are not taken
    fingerprint: str = ""  # a digest of a web page's wording, or of a post's title
    renamed_at: int = 0  # when a post was found to have another title

    def filed_under(self, folder: str) -> "Page":
        """Returns the page with its folder before each chunk's heading, which tells pages of one title apart."""
        chunks = (replace(chunk, heading=f"{folder}{SEPARATOR}{chunk.heading}") for chunk in self.chunks)
        return replace(self, chunks=tuple(chunks)) if folder else self


@dataclass(frozen=True)
class KeptPage:
    """Tells a sync to keep a stored page: it is unchanged or, if `problem` is set, could not be read this time."""

    key: str
    problem: Phrase | None = None
    version: str = ""  # stored along with a problem; it must match no real version of the page


@dataclass(frozen=True)
class GonePage:
    """Tells a sync to remove a stored page at once, so that it goes even if the sync does not come to its end."""

    key: str


@dataclass(frozen=True)
class Visit:
    """Tells a sync that a crawl has dealt with an address, so that a crawl which stops early can go on later."""

    key: str
    leads_to: str  # the same address, unless it redirects or another one stands for it


Finding = Page | KeptPage | GonePage | Visit


@dataclass(frozen=True)
class StoredPage:
    """Holds what a sync needs to know about a page that is already stored."""

    version: str
    links: tuple[str, ...]
    problem: Phrase | None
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
class ListedPage:
    """Describes a page that has passages, as staff see it in a list."""

    key: str
    title: str
    url: str
    characters: int


@dataclass(frozen=True)
class Passage:
    """Holds a stored chunk as a search returns it, with its origin and its score."""

    id: int
    source_id: int
    key: str
    url: str  # of its page, with the anchor of its section
    heading: str  # its page's folder and title, and the headings above it
    text: str
    read_at: int
    score: float = 0
    position: int = 0  # among its page's passages
    role: Role = Role.NONE


@dataclass(frozen=True)
class Embeddings:
    """Names the owner's embedding model for semantic search. Without a provider, the model runs on this machine."""

    model: str
    provider: Provider | None = None
    query_prefix: str = ""
    passage_prefix: str = ""
    is_default: bool = False  # the owner has not asked for it, so it is no fault if it cannot be had


class PageReader(Protocol):
    """Reads the pages of folders and sites for the knowledge base."""

    def read(self, source: KnowledgeSource, known: Known, visited: Mapping[str, str]) -> AsyncGenerator[Finding, None]:
        """Yields a source's pages. A known page that is not yielded is gone. Raises SourceFailure.

        `visited` has the visits of a crawl that was not finished.
        """

    async def split_again(self, chunks: Sequence[Chunk]) -> tuple[Chunk, ...]:
        """Returns the text of stored chunks, cut as a page would be cut today."""


class ChannelReader(Protocol):
    """Reads a front end's channels as pages. A front end provides one if its channels can be sources."""

    def read(
        self, source: KnowledgeSource, known: Known, only: Collection[str], *, is_urgent: bool
    ) -> AsyncGenerator[Finding, None]:
        """Yields a source's pages, as a PageReader does.

        If `only` has any keys, just those pages are read, whatever their version.
        """

    def heard_since(self, guild_id: int) -> int:
        """Returns an id from which on no edit or deletion in the server has been missed."""


class Embedder(Protocol):
    """Turns texts into vectors for semantic search."""

    async def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """Returns one vector for each text. Raises ProviderError."""
