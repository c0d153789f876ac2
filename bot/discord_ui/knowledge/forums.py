"""A forum's solved posts. One that is solved later enters only once a helper or a moderator stands for it."""

from collections.abc import AsyncGenerator, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from zlib import crc32

import discord

from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import UNKNOWN_CHANNEL, DiscordError
from bot.discord_ui.hearing import tags
from bot.discord_ui.hearing.fetching import PAGE, Fetch
from bot.discord_ui.hearing.reader import is_from_a_person
from bot.discord_ui.knowledge.pages import Pages
from bot.discord_ui.people import actor_of
from bot.discord_ui.places import place_of
from bot.domain.errors import SourceFailure
from bot.domain.ids import new_id
from bot.domain.knowledge import Finding, Kept, KnowledgeSource, Known, Page, StoredPage
from bot.domain.rules import ServerRules

MAX_MESSAGES = 300  # of a post: its first and its last
_MAX_ARCHIVED = 500  # pages of a hundred posts
_MOST_LOOKED_UP = 25  # of a post's authors
_UNVOUCHED = "it waits for a helper or a moderator to write in it, or to press Solved"


@dataclass(frozen=True)
class Forum:
    """One reading of one forum."""

    core: Core
    pages: Pages
    fetch: Fetch
    source: KnowledgeSource
    channel: discord.ForumChannel
    rules: ServerRules

    async def read(self, known: Known, only: Collection[str]) -> AsyncGenerator[Finding, None]:
        tag = tags.solved_tag(self.channel, self.rules.at(place_of(self.channel).channel_ids))
        solved = await self.core.knowledge.solved_without_a_tag(self.source)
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
                yield Kept(key)
            elif is_solved:
                # What was solved when the forum was added has the manager's word.
                was_there = not (self.source.was_whole or only) and post.id < self.source.added_at
                page = Page(key, version, url=post.jump_url, read_at=new_id(), is_news=not was_there)
                by_staff = has_tag and tag is not None and tag.moderated  # which only they can set
                yield await self._filled(page, post, stored, is_vouched=was_there or by_staff)
            elif stored and stored.vouched_until:  # which is remembered, should it be solved again
                yield Page(key, "", read_at=new_id())
        if tag_is_gone and not only:
            raise SourceFailure("its tag for solved posts is gone. Name the new one with /server channel")

    async def _filled(self, page: Page, post: discord.Thread, stored: StoredPage | None, *, is_vouched: bool) -> Page:
        said = await self._messages(post)
        until = stored.vouched_until if stored else 0
        if is_vouched and not until:
            until = new_id()
        elif vouched_at := await self._last_word_of_staff([message for message in said if message.id > until], post):
            until = vouched_at if stored and stored.announced else new_id()
        if not until:
            return replace(page, problem=_UNVOUCHED)
        page = await self.pages.of_post(page, post, [message for message in said if message.id <= until])
        return replace(page, vouched_until=until)

    async def _last_word_of_staff(self, said: Sequence[discord.Message], post: discord.Thread) -> int:
        last_words = {message.author.id: message.id for message in said if is_from_a_person(message)}
        for author_id in sorted(last_words, key=last_words.__getitem__, reverse=True)[:_MOST_LOOKED_UP]:
            try:
                actor = actor_of(await self.fetch(partial(post.guild.fetch_member, author_id)), post.guild.id, post)
            except DiscordError as failure:
                if failure.transient:
                    raise
                continue
            if self.rules.helps(actor) or self.rules.moderates(actor):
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
