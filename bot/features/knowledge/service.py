"""This module lets managers add and remove a server's sources, and passes Discord's changes on to the sync."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.tasks import Tasks
from bot.domain.errors import Refusal, SourceFailure
from bot.domain.ids import new_id
from bot.domain.knowledge import MAX_SOURCES, KnowledgeSource, ListedPage, Page, SourceKind
from bot.domain.phrases import Name, Phrase
from bot.domain.places import Place
from bot.domain.rules import Actor
from bot.domain.text import one_line
from bot.features.knowledge.page_writer import PageWriter
from bot.features.knowledge.retriever import Retriever
from bot.features.knowledge.sync import KnowledgeSync
from bot.store import attachments, cases, servers
from bot.store.database import Database, Sql
from bot.store.knowledge import corrections, pages, sources
from bot.store.moderation import changes

MAX_NAME = 200


@dataclass(frozen=True)
class SourceStatus:
    """Describes a source, together with those of its pages that were not read in full."""

    source: KnowledgeSource
    problems: Mapping[str, Phrase]


@dataclass(frozen=True)
class Choices:
    """Holds what a manager chooses while adding a source. With None, a source that is added again keeps its choice."""

    agent: str | None = None
    excludes: str | None = None

    def made_for(self, source: KnowledgeSource) -> KnowledgeSource:
        source = source if self.agent is None else replace(source, agent=self.agent)
        is_crawled = source.kind is SourceKind.SITE
        return replace(source, excludes=self.excludes) if is_crawled and self.excludes is not None else source


_UNCHANGED = Choices()


@dataclass(frozen=True)
class Knowledge:
    """Backs `/knowledge`. A method that takes an actor checks their rank, and records what they change."""

    _db: Database
    _access: Access
    _retriever: Retriever
    _sync: KnowledgeSync
    _page_writer: PageWriter
    _masker: Masker
    _tasks: Tasks

    async def add(
        self, actor: Actor, source: KnowledgeSource, upload: Page | None = None, choices: Choices = _UNCHANGED
    ) -> asyncio.Task[SourceStatus]:
        """The task ends when it has been read. A new source of which nothing can be read is dropped, and has id 0."""

        async def store(sql: Sql) -> tuple[KnowledgeSource, bool]:
            await self._access.check_in(sql, actor, Rank.MANAGER)
            others = await sources.of_guilds(sql, [actor.guild_id])
            for other in others:
                if (other.kind, other.location) == (source.kind, source.location):
                    if source.kind is SourceKind.MESSAGE:  # adding it again vouches for it as it now stands
                        key = source.location.rpartition("/")[2]
                        await pages.mark_due(sql, other.id, key, vouched_at=source.added_at or new_id())
                    changed = choices.made_for(other)
                    await sources.change(sql, other.id, agent=changed.agent, excludes=changed.excludes)
                    await pages.apply_patterns(sql, changed)
                    await changes.add(sql, actor.guild_id, actor.member.id, _addition(changed))
                    return changed, False
            if len(others) >= MAX_SOURCES:
                raise Refusal(
                    Phrase("A server's knowledge can have {limit} sources. Remove one first.", {"limit": MAX_SOURCES})
                )
            name = one_line(self._masker.mask(source.name), MAX_NAME)
            new = replace(source, name=name, title=self._masker.mask(source.title), guild_id=actor.guild_id)
            added = await sources.add(sql, choices.made_for(new))
            await changes.add(sql, actor.guild_id, actor.member.id, _addition(added))
            return added, True

        stored, is_new = await self._db.write(store)
        await self._retriever.note_sources(actor.guild_id)
        return self._tasks.spawn(self._read(actor, stored, upload, is_new))

    async def remove(self, actor: Actor, source: KnowledgeSource, key: str = "") -> None:
        """With a key, only that page, which then stays out for good."""

        async def store(sql: Sql) -> None:
            await self._access.check_in(sql, actor, Rank.MODERATOR if key else Rank.MANAGER)
            stored = await sources.get(sql, source.id)
            if stored is None or stored.guild_id != actor.guild_id:
                raise Refusal(Phrase("That is no longer in the knowledge."))
            remove_page = corrections.remove_page if source.kind is SourceKind.CORRECTIONS else pages.exclude
            await (remove_page(sql, source.id, key) if key else sources.remove(sql, source.id))
            what = Phrase("removed {it} from the knowledge")
            if key:
                what = Phrase("removed a page of {it} from the knowledge")
            await changes.add(sql, actor.guild_id, actor.member.id, what.with_values(it=source.in_the_log))

        await self._db.write(store)
        self._scrub()

    async def sources_of(self, guild_id: int) -> list[KnowledgeSource]:
        return await self._db.read(sources.of_guilds, [guild_id])

    async def all_sources(self) -> list[KnowledgeSource]:
        return await self._db.read(sources.everyones)

    async def status_of(self, source: KnowledgeSource) -> SourceStatus:
        now = await self._db.read(sources.get, source.id)
        return SourceStatus(now or source, await self._db.read(pages.problems, source.id))

    async def page_titles(self, guild_id: int) -> list[tuple[int, str, str]]:
        return await self._db.read(pages.titles, guild_id, 2000)

    async def pages_of(self, source: KnowledgeSource) -> list[ListedPage]:
        return await self._db.read(pages.listed, source.id)

    async def key_of(self, source: KnowledgeSource, message_id: str) -> str:
        return await self._db.read(pages.key_of, source.id, message_id)

    async def solved_without_a_tag(self, source: KnowledgeSource) -> set[int]:
        return await self._db.read(cases.solved_in, source.guild_id, source.channel_id)

    async def words_of_recording(self, file_id: int) -> str:
        """Empty unless it has been transcribed for a question."""
        return await self._db.read(attachments.words_of, file_id)

    async def note_change(self, guild_id: int, message_id: int) -> None:
        """A message has been edited or deleted."""
        if await self._retriever.has_sources(guild_id):
            self._page_writer.note_change(message_id)
            if await self._db.read(pages.holds, message_id):
                await self._db.write(pages.outdate, "message_id = ?", message_id)
                self._sync.look_now()
                self._scrub()

    async def note_post(self, guild_id: int, place: Place, *, by: Actor | None = None, solved: bool = False) -> None:
        """A post has changed. Or a member has written in it or solved it, which vouches for it if they are staff."""
        for source in await self._in(guild_id, place.channel_id, SourceKind.FORUM):
            rules = await self._db.read(servers.rules, guild_id)
            is_staff = by is not None and rules.is_staff(by)
            if is_staff or solved or by is None:
                now = new_id() if is_staff and solved else 0
                await self._db.write(pages.mark_due, source.id, str(place.id), vouched_until=now, vouched_at=now)
                self._sync.look_now()

    async def note_pins(self, guild_id: int, channel_id: int) -> None:
        for source in await self._in(guild_id, channel_id, SourceKind.PINS):
            await asyncio.wait([self._sync.start(source)])  # one that was under way may have missed it
            self._sync.start(source)

    async def note_gone(self, guild_id: int, place_id: int) -> None:
        """A thread or a channel has been deleted."""

        async def store(sql: Sql) -> None:
            for source in await sources.of_guilds(sql, [guild_id]):
                if source.channel_id == place_id or (source.channel_id and source.location.startswith(f"{place_id}/")):
                    await sources.remove(sql, source.id)
                elif source.kind is SourceKind.FORUM:
                    await pages.remove(sql, source.id, str(place_id))
            await corrections.lose_place(sql, place_id)

        if await self._retriever.has_sources(guild_id):
            self._page_writer.note_change(place_id)
            await self._db.write(store)
            self._scrub()

    async def _in(self, guild_id: int, channel_id: int, kind: SourceKind) -> list[KnowledgeSource]:
        found = await self.sources_of(guild_id) if await self._retriever.has_sources(guild_id) else []
        return [source for source in found if (source.kind, source.channel_id) == (kind, channel_id)]

    async def _read(self, actor: Actor, source: KnowledgeSource, upload: Page | None, is_new: bool) -> SourceStatus:
        problem = None
        try:
            if upload:
                await self._page_writer.file(source, upload, new_id())
        except SourceFailure as failure:
            problem = failure.phrase
        await self._sync.sync_afresh(source)
        status = await self.status_of(source)
        status = replace(status, source=replace(status.source, problem=problem or status.source.problem))
        may_fill_later = source.kind in (SourceKind.FORUM, SourceKind.PINS) and not status.source.problem
        if is_new and not (status.source.passages or may_fill_later):
            await self._db.write(_drop_unread, actor, source)
            return replace(status, source=replace(status.source, id=0))
        return status

    def _scrub(self) -> None:
        self._tasks.spawn(self._db.scrub(urgent=False))


async def _drop_unread(sql: Sql, actor: Actor, source: KnowledgeSource) -> None:
    if await sources.get(sql, source.id):  # unless it has been removed meanwhile
        await sources.remove(sql, source.id)
        what = Phrase("added {it}, which left the knowledge again because nothing could be read")
        await changes.add(sql, actor.guild_id, actor.member.id, what.with_values(it=source.in_the_log))


def _addition(source: KnowledgeSource) -> Phrase:
    what = Phrase("added {it} to the knowledge", {"it": source.in_the_log})
    if source.agent:
        what = Phrase("added {it} to the knowledge of {agent}", {"it": source.in_the_log, "agent": Name(source.agent)})
    if source.excludes:
        return Phrase("{added}, without {patterns}", {"added": what, "patterns": tuple(source.excludes.splitlines())})
    return what
