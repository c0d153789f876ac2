"""Reads a forum's solved posts as pages. A post that is solved later needs a helper's or a moderator's approval."""

from collections.abc import AsyncGenerator, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from hashlib import sha256
from zlib import crc32

import discord

from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import UNKNOWN_CHANNEL, DiscordError
from bot.discord_ui.inbound import tags
from bot.discord_ui.inbound.fetching import PAGE, Fetch
from bot.discord_ui.inbound.reader import is_from_a_person
from bot.discord_ui.places import place_of
from bot.domain import edits
from bot.domain.errors import SourceFailure
from bot.domain.ids import new_id
from bot.domain.knowledge import Finding, KeptPage, KnowledgeSource, Known, Page, StoredPage
from bot.domain.phrases import Phrase
from bot.features.knowledge.discord_ui.pages import MessagePages
from bot.features.knowledge.discord_ui.staff import Staff
from bot.features.knowledge.service import Knowledge

MAX_MESSAGES = 300  # of a post: its first and its last
_MAX_ARCHIVED = 500  # pages of a hundred posts
_MOST_LOOKED_UP = 25  # of a post's authors
_UNVOUCHED = Phrase("it waits for a helper or a moderator to write in it, or to press Solved")


@dataclass(frozen=True)
class Forum:
    """Lists and reads the solved posts of one forum, for the length of one sync."""

    core: Core
    pages: MessagePages
    fetch: Fetch
    source: KnowledgeSource
    channel: discord.ForumChannel
    staff: Staff

    async def read(self, known: Known, only: Collection[str]) -> AsyncGenerator[Finding, None]:
        tag = tags.solved_tag(self.channel, self.staff.rules.at(place_of(self.channel).channel_ids))
        solved = await self.core.features.get(Knowledge).solved_without_a_tag(self.source)
        tag_is_gone = False
        async for post in self._named(only) if only else self._all():
            key = str(post.id)
            stored = known.get(key)
            version = f"{post.last_message_id} {post.message_count} {crc32(post.name.encode(errors='replace'))}"
            has_tag = tag is not None and tag.id in tags.tag_ids(post)
            is_solved = has_tag or post.id in solved
            if tag is None and stored and stored.vouched_until and stored.version and not is_solved:
                is_solved = tag_is_gone = True
            if stored and (stored.excluded or (is_solved and stored.version == version and not only)):
                yield KeptPage(key)
            elif is_solved:
                # What was solved when the forum was added has the manager's word.
                was_there = not (self.source.was_whole or only) and post.id < self.source.added_at
                page = Page(key, version, url=post.jump_url, read_at=new_id(), is_news=not was_there)
                by_staff = has_tag and tag is not None and tag.moderated  # which only they can set
                if (was_there or by_staff) and not (stored and stored.vouched_until):
                    # A tag has no date. One that only a sync finds may have been set right after the last sync.
                    at = new_id() if only else self.source.synced_at or self.source.added_at
                    page = replace(page, vouched_until=new_id(), vouched_at=at)
                elif stored:
                    page = replace(page, vouched_until=stored.vouched_until, vouched_at=stored.vouched_at)
                yield await self._filled(page, post, stored)
            elif stored and stored.vouched_until:  # which is remembered, should it be solved again
                yield Page(key, "", read_at=new_id())
        if tag_is_gone and not only:
            raise SourceFailure(Phrase("its tag for solved posts is gone. Name the new one with /server channel"))

    async def _filled(self, page: Page, post: discord.Thread, stored: StoredPage | None) -> Page:
        """Fill a page with what staff stand for in a post. A newer word of theirs there vouches for it anew."""
        said = await self._messages(post)
        if word := await self._last_word_of_staff([message for message in said if message.id > page.vouched_at]):
            until = max(word, page.vouched_until) if stored and stored.announced else new_id()
            page = replace(page, vouched_until=until, vouched_at=word)
        if not page.vouched_until:
            return replace(page, problem=_UNVOUCHED)
        page = _noting_the_title(page, post, stored)
        entered = [message for message in said if message.id <= page.vouched_until and is_from_a_person(message)]
        edited = {message.id for message in entered if not await self._is_vouched(message, page)}
        is_renamed = not await self._title_is_vouched(post, said, page)
        if edited or is_renamed:
            problem = edits.OF_BOTH if edited and is_renamed else edits.OF_A_TEXT if edited else edits.OF_A_TITLE
            page = replace(page, problem=problem)
        return await self.pages.of_post(page, post, entered, self.staff, edited=edited, is_renamed=is_renamed)

    async def _is_vouched(self, message: discord.Message, page: Page) -> bool:
        """Tell whether staff stand for a message. One written after their last word counts as it was on entering."""
        moment = page.vouched_at if message.id <= page.vouched_at else page.vouched_until
        return await self.staff.stand_for(message, message.author.id, moment)

    async def _title_is_vouched(self, post: discord.Thread, said: Sequence[discord.Message], page: Page) -> bool:
        """Tell whether staff stand for a post's title.

        Discord's own line in the post says who renamed it, and when. Without that line, the post's owner is taken to.
        """
        lines = [message for message in said if message.type is discord.MessageType.channel_name_change]
        if lines and lines[-1].content == post.name:
            return lines[-1].id <= page.vouched_at or await self.staff.include(lines[-1].author.id)
        return page.renamed_at <= page.vouched_at or await self.staff.include(post.owner_id)

    async def _last_word_of_staff(self, said: Sequence[discord.Message]) -> int:
        last_words = {message.author.id: message.id for message in said if is_from_a_person(message)}
        for author_id in sorted(last_words, key=last_words.__getitem__, reverse=True)[:_MOST_LOOKED_UP]:
            if await self.staff.include(author_id):
                return last_words[author_id]
        return 0

    async def _messages(self, post: discord.Thread) -> list[discord.Message]:
        async def listed(*, oldest_first: bool, limit: int) -> list[discord.Message]:
            return [message async for message in post.history(limit=limit, oldest_first=oldest_first)]

        found = await self.fetch(partial(listed, oldest_first=False, limit=MAX_MESSAGES - PAGE))
        if len(found) == MAX_MESSAGES - PAGE:
            found += await self.fetch(partial(listed, oldest_first=True, limit=PAGE))
        return sorted({message.id: message for message in found}.values(), key=lambda message: message.id)

    async def _named(self, keys: Collection[str]) -> AsyncGenerator[discord.Thread, None]:
        for key in keys:
            try:
                post = await self.fetch(partial(self.channel.guild.fetch_channel, int(key)))
            except DiscordError as failure:
                if failure.code != UNKNOWN_CHANNEL:
                    raise
            else:
                if isinstance(post, discord.Thread):
                    yield post

    async def _all(self) -> AsyncGenerator[discord.Thread, None]:
        async def archived(before: datetime | None) -> list[discord.Thread]:
            return [post async for post in self.channel.archived_threads(limit=PAGE, before=before)]

        # All are listed first, or one that is archived or reopened meanwhile would pass for deleted.
        active = await self.fetch(self.channel.guild.active_threads)
        posts = {post.id: post for post in active if post.parent_id == self.channel.id}
        before = None
        for _ in range(_MAX_ARCHIVED):
            batch = await self.fetch(partial(archived, before))
            posts |= {post.id: post for post in batch}
            if len(batch) < PAGE or batch[-1].archive_timestamp == before:
                break
            before = batch[-1].archive_timestamp
        for post in sorted(posts.values(), key=lambda post: post.id, reverse=True):
            yield post


def _noting_the_title(page: Page, post: discord.Thread, stored: StoredPage | None) -> Page:
    """Give a page the digest of its post's title, and the time of its last change. The first one seen is no change."""
    fingerprint = sha256(post.name.encode(errors="replace")).hexdigest()
    if stored is None or not stored.fingerprint:
        return replace(page, fingerprint=fingerprint)
    renamed_at = stored.renamed_at if fingerprint == stored.fingerprint else page.read_at
    return replace(page, fingerprint=fingerprint, renamed_at=renamed_at)
