"""Compares a stored conversation with its thread, to find the edits and deletions that the bot missed.

Discord lists neither. An edit shows in the message, and a deletion only as a gap among messages that could be read.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import discord

from bot.core.tasks import Tasks
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.fetching import PAGE, page_before
from bot.discord_ui.inbound.intake import Intake
from bot.discord_ui.inbound.proxies import could_be_copy, is_from_a_webhook
from bot.discord_ui.inbound.reader import Reader
from bot.domain.errors import Refusal
from bot.domain.history import DIRECT, Conversation, Outline
from bot.domain.phrases import Phrase

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_MESSAGES = 2000  # of a thread, from the newest
MAX_ELSEWHERE = 20  # channels that it has quotes from, and scattered messages in each
PATIENCE = 300  # seconds, through an outage
_UNCHECKED = Phrase(
    "Discord would not let me check this thread for edits and deletions, so I have not gone on. Try again."
)


@dataclass
class _Findings:
    """Collects the messages that Discord showed to be present or gone. Any other is not known to have changed."""

    present: dict[int, discord.Message] = field(default_factory=dict)
    gone: set[int] = field(default_factory=set)
    is_whole: bool = True  # nothing was kept from the bot


class DiscordHistorySync:
    """Implements the core's history check for Discord, by fetching a conversation's messages again.

    A conversation is checked when it is next needed, once for each gateway session.
    """

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        rest: Rest,
        reader: Reader,
        intake: Intake,
        coverages: Coverages,
        tasks: Tasks,
    ) -> None:
        self._client = client
        self._core = core
        self._rest = rest
        self._reader = reader
        self._intake = intake
        self._coverages = coverages
        self._tasks = tasks
        self._running: dict[int, asyncio.Task[bool]] = {}

    async def ensure_synced(self, conversation: Conversation) -> None:
        guild = await self._guild_of(conversation)
        if self._coverages.is_connected(guild) and self._coverages.of(guild).is_in_sync(conversation):
            return
        # In a task of its own, since what it finds may stop the very turn that waits for it.
        if conversation.id not in self._running:
            self._running[conversation.id] = self._tasks.spawn(self._try_to_check(conversation, guild))
        if not await asyncio.shield(self._running[conversation.id]):
            raise Refusal(_UNCHECKED)

    async def _guild_of(self, conversation: Conversation) -> discord.Guild | None:
        """Returns a conversation's server, and waits for it if need be: after a start, Discord takes a moment to send
        it.
        """
        if conversation.guild_id == DIRECT:
            return None
        deadline = time.monotonic() + PATIENCE
        while not (guild := self._client.get_guild(conversation.guild_id)) or guild.unavailable:
            if time.monotonic() > deadline:
                raise Refusal(_UNCHECKED)
            await asyncio.sleep(0.1)
        return guild

    async def _try_to_check(self, conversation: Conversation, guild: discord.Guild | None) -> bool:
        coverage = self._coverages.of(guild)
        try:
            if await self._check(conversation, guild):
                coverage.checked[conversation.id] = True
        except DiscordError as failure:
            if failure.transient:
                log.warning("Could not check conversation %d against Discord (%s).", conversation.id, failure)
                return False
            if failure.code == UNKNOWN_CHANNEL:
                await self._intake.delete_place(conversation.guild_id, conversation.id)
        finally:
            del self._running[conversation.id]
        return True

    async def _check(self, conversation: Conversation, guild: discord.Guild | None) -> bool:
        """Applies a conversation's missed edits and deletions. Returns False if the bot may not read all of it."""
        if permissions.lacking(self._client, conversation.channel_id, "read_message_history"):
            return False
        if guild and (thread := guild.get_thread(conversation.id)):
            await self._intake.retitle(thread)
        outline = await self._core.history.outline(conversation.id, limit=MAX_MESSAGES)
        in_forum = isinstance(self._client.get_channel(conversation.channel_id), discord.ForumChannel)
        stored: dict[int, Outline] = {}
        by_channel: defaultdict[int, set[int]] = defaultdict(set)
        for item in outline:
            if item.channel_id or item.id >= conversation.id:  # and not the title
                # A thread is made on a message that stays in its channel.
                home = conversation.channel_id if item.id == conversation.id and not in_forum else conversation.id
                by_channel[item.channel_id or home].add(item.shown_as)
                stored[item.shown_as] = item

        findings = _Findings()
        if in_thread := by_channel.pop(conversation.id, None):
            await self._read_back(self._channel(conversation.id, guild), in_thread, findings)
        for channel_id in sorted(by_channel, key=lambda other: other != conversation.channel_id)[:MAX_ELSEWHERE]:
            await self._look_elsewhere(self._channel(channel_id, guild), by_channel[channel_id], findings)
        await self._report(conversation, stored, findings)
        return findings.is_whole

    async def _look_elsewhere(self, channel: discord.PartialMessageable, ids: set[int], findings: _Findings) -> None:
        try:
            if len(ids) > 2:  # those above a mention are on one page
                await self._read_back(channel, ids, findings, before=max(ids) + 1, pages=1)
            for message_id in sorted(ids - findings.present.keys() - findings.gone, reverse=True)[:MAX_ELSEWHERE]:
                await self._look_up(channel, message_id, findings)
        except DiscordError as failure:
            if failure.code == UNKNOWN_CHANNEL:
                findings.gone |= ids
            elif failure.transient:
                raise

    async def _read_back(
        self,
        channel: discord.PartialMessageable,
        ids: Collection[int],
        findings: _Findings,
        *,
        before: int = 0,
        pages: int = MAX_MESSAGES // PAGE,
    ) -> None:
        oldest = min(ids)
        for _ in range(pages):
            page = await page_before(self._fetch, channel, before)
            in_question = [n for n in ids if not before or n < before]
            findings.present |= {message.id: message for message in page}
            # An empty page is also what a bot gets that may not read.
            if not page and not await self._look_up(channel, max(in_question), findings):
                findings.is_whole = False
                return
            before = page[-1].id if len(page) == PAGE else 0
            findings.gone.update(n for n in in_question if n >= before and n not in findings.present)
            if before <= oldest:
                return

    async def _look_up(self, channel: discord.PartialMessageable, message_id: int, findings: _Findings) -> bool:
        """Fetches one message and records the outcome in `findings`. Returns True if the message is surely gone."""
        try:
            findings.present[message_id] = await self._fetch(partial(channel.fetch_message, message_id))
        except DiscordError as failure:
            if failure.code == UNKNOWN_MESSAGE:
                findings.gone.add(message_id)
            elif failure.status == 403:
                findings.is_whole = False
            else:
                raise
        return message_id in findings.gone

    async def _report(self, conversation: Conversation, stored: Mapping[int, Outline], findings: _Findings) -> None:
        copies = list(filter(is_from_a_webhook, findings.present.values()))
        for shown_as, item in stored.items():
            if shown_as in findings.gone:
                copy = self._copy_of(item, [copy for copy in copies if copy.id not in stored])
                if not (copy and await self._intake.replace_with_copy(shown_as, copy)):
                    await self._intake.delete(conversation.id, shown_as)
            elif (message := findings.present.get(shown_as)) and message.author != self._client.user:
                await self._report_changes(item, message)

    async def _report_changes(self, item: Outline, message: discord.Message) -> None:
        has_new_words = message.edited_at and self._reader.words_in(message) != item.text
        if has_new_words or len(message.attachments) < item.files:
            await self._intake.edit(message)

    def _copy_of(self, item: Outline, candidates: Sequence[discord.Message]) -> discord.Message | None:
        """Finds the proxy's copy of a deleted message, in case the proxy was at work just as the bot disconnected."""
        if item.shown_as != item.id or item.channel_id:
            return None
        for copy in candidates:
            if could_be_copy(copy, self._reader.words_in(copy, is_copy=True), item.id, item.text, item.files):
                return copy
        return None

    def _channel(self, channel_id: int, guild: discord.Guild | None) -> discord.PartialMessageable:
        return self._client.get_partial_messageable(channel_id, guild_id=guild.id if guild else None)

    async def _fetch(self, request: Callable[[], Awaitable[T]]) -> T:
        return await persistently(partial(self._rest.read, request), within=PATIENCE)
