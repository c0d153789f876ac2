"""This module lets the sync read the sources that are in Discord: forums, pins and single messages."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import discord

from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, DiscordError
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.request_runner import urgency
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.fetching import Fetch
from bot.domain.errors import SourceFailure, SourceGone
from bot.domain.ids import LAST_ID, id_at, new_id
from bot.domain.knowledge import Finding, KeptPage, KnowledgeSource, Known, Page, SourceKind
from bot.domain.phrases import Phrase, plural
from bot.features.knowledge.discord_ui.forums import Forum
from bot.features.knowledge.discord_ui.pages import MessagePages
from bot.features.knowledge.discord_ui.staff import Staff

T = TypeVar("T")

_START_SECONDS = 120  # within which Discord has sent a server


@dataclass(frozen=True)
class DiscordSources:
    """Implements the sync's ChannelReader with the Discord client."""

    client: discord.Client
    core: Core
    pages: MessagePages
    fetch: Fetch
    coverages: Coverages

    def heard_since(self, guild_id: int) -> int:
        guild = self.client.get_guild(guild_id)
        return self.coverages.of(guild).since if guild else LAST_ID

    async def read(
        self, source: KnowledgeSource, known: Known, only: Collection[str], *, is_urgent: bool
    ) -> AsyncGenerator[Finding, None]:
        urgency.set(Priority.ENDING if is_urgent else Priority.BACKGROUND)
        try:
            channel = await self._channel_of(source)
            staff = Staff(self.fetch, channel, await self.core.servers.rules(source.guild_id))
            if isinstance(channel, discord.ForumChannel) and source.kind is SourceKind.FORUM:
                findings = Forum(self.core, self.pages, self.fetch, source, channel, staff).read(known, only)
            elif source.kind is SourceKind.PINS:
                findings = self._pins(source, staff, known, only)
            else:
                findings = self._message(source, staff, known, only)
            async for finding in findings:
                yield finding
        except DiscordError as failure:
            raise SourceFailure(Phrase("Discord would not show it ({cause})", {"cause": str(failure)})) from None

    async def _channel_of(self, source: KnowledgeSource) -> discord.abc.GuildChannel:
        for _ in range(10 * _START_SECONDS):
            if (guild := self.client.get_guild(source.guild_id)) and not guild.unavailable:
                break
            await asyncio.sleep(0.1)
        else:
            raise SourceFailure(Phrase("Discord has not sent this server"))
        self.coverages.of(guild)  # so that it begins before any page is read
        if (channel := guild.get_channel(source.channel_id)) is None:
            await self._unless_gone(partial(guild.fetch_channel, source.channel_id))
            raise SourceFailure(Phrase("I cannot see its channel"))
        if missing := permissions.lacking(self.client, channel.id, "read_message_history"):
            raise SourceFailure(
                plural(
                    "I lack the {names} permission there",
                    "I lack the {names} permissions there",
                    len(missing),
                    {"names": tuple(missing)},
                )
            )
        return channel

    async def _pins(
        self, source: KnowledgeSource, staff: Staff, known: Known, only: Collection[str]
    ) -> AsyncGenerator[Finding, None]:
        async def pinned() -> list[discord.Message]:
            return [message async for message in channel.pins(limit=None)]

        channel = self.client.get_partial_messageable(source.channel_id, guild_id=source.guild_id)
        read_at = new_id()
        for message in await self.fetch(pinned):
            if not only or str(message.id) in only:
                yield await self._finding(source, staff, message, read_at, known, is_wanted=bool(only))

    async def _message(
        self, source: KnowledgeSource, staff: Staff, known: Known, only: Collection[str]
    ) -> AsyncGenerator[Finding, None]:
        channel_id, message_id = map(int, source.location.split("/"))
        channel = self.client.get_partial_messageable(channel_id, guild_id=source.guild_id)
        read_at = new_id()
        message = await self._unless_gone(partial(channel.fetch_message, message_id))
        page = await self._finding(source, staff, message, read_at, known, is_wanted=bool(only))
        if isinstance(page, Page) and page.version and not page.authors:
            raise SourceGone(page.problem or Phrase("it has been deleted"))
        yield page

    async def _finding(
        self,
        source: KnowledgeSource,
        staff: Staff,
        message: discord.Message,
        read_at: int,
        known: Known,
        *,
        is_wanted: bool,
    ) -> Finding:
        """Read a message as a page, if it has changed. Adding its source vouches for it, and so does pinning it."""
        key = str(message.id)
        pinned_at = id_at(message.pinned_at.timestamp()) if message.pinned_at else 0
        vouched_at = max(source.added_at, pinned_at, known[key].vouched_at if key in known else 0)
        version = f"{message.edited_at} {len(message.attachments)} {vouched_at}"
        if key in known and (known[key].excluded or (known[key].version == version and not is_wanted)):
            return KeptPage(key)
        url = f"https://discord.com/channels/{source.guild_id}/{message.channel.id}/{message.id}"
        page = Page(key, version, url=url, read_at=read_at, vouched_at=vouched_at)
        return await self.pages.of_message(page, source, message, staff)

    async def _unless_gone(self, request: Callable[[], Awaitable[T]]) -> T:
        try:
            return await self.fetch(request)
        except DiscordError as failure:
            if failure.code in (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE):
                raise SourceGone(Phrase("it has been deleted")) from None
            raise
