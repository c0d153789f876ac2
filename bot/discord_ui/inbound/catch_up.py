"""Fetches the messages that were sent while the bot was disconnected.

When a server becomes available, only channels with recent messages past their checkpoints are read. A thread whose
missed messages are all too old to answer is read when someone next writes there, unless a draft waits for it.
"""

import asyncio
import logging
from functools import partial

import discord

from bot.core.tasks import Locks, delays
from bot.core.wiring import Core
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.request_runner import urgency
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.arrivals import InboundMessage, InboundMessages
from bot.discord_ui.inbound.checkpoints import Checkpoints
from bot.discord_ui.inbound.context_messages import OLD_WITH_FILES
from bot.discord_ui.inbound.coverage import Coverage, Coverages
from bot.discord_ui.inbound.fetching import PAGE, Fetch, page_before
from bot.discord_ui.inbound.intake import Intake
from bot.discord_ui.inbound.posted_answers import PostedAnswers
from bot.discord_ui.people import guild_id_of
from bot.domain import clock
from bot.domain.history import DIRECT
from bot.domain.ids import id_at, time_of
from bot.store import channels
from bot.store.database import Database

log = logging.getLogger(__name__)
MAX_MESSAGES = 1000  # for each channel
MAX_DIRECT = 100  # channels, those last used; Discord does not say which have news
_AT_ONCE = 4  # channels, so that one slow file holds up no other
_LONGEST_RETRY = 20
Channel = discord.Thread | discord.TextChannel | discord.PartialMessageable


class CatchUp:
    """Passes missed and live messages to the intake in order.

    Every live message goes through here, so that it is never processed before older messages that were missed.
    """

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        db: Database,
        rest: Rest,
        intake: Intake,
        arrivals: InboundMessages,
        coverages: Coverages,
        checkpoints: Checkpoints,
        answered: PostedAnswers,
        minutes: int,
    ) -> None:
        self._client = client
        self._core = core
        self._db = db
        self._rest = rest
        self._intake = intake
        self._arrivals = arrivals
        self._coverages = coverages
        self._checkpoints = checkpoints
        self._answered = answered
        self._minutes = minutes
        self._in_order = Locks()  # by thread; each event has its own task
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def take_in_order(self, arrival: InboundMessage) -> None:
        """Take a live message, after any that were missed before it."""
        message = arrival.message
        starts_thread = isinstance(message.channel, discord.abc.GuildChannel)
        async with self._in_order[arrival.as_written.message.id if starts_thread else message.channel.id]:
            due: set[int] = set()
            if not starts_thread:
                coverage = self._coverages.of(message.guild)
                fetch = self._intake.fetch_for(arrival)
                due = await self._read_missed(fetch, coverage, message.channel, self._horizon(), before=message.id)
            if conversation_id := await self._intake.take(arrival):
                due.add(conversation_id)
            self._wake(due)

    async def sweep(self, guild: discord.Guild | None, *, is_fresh: bool = True) -> None:
        """Catch up on a server, or with None, on direct messages. It `is_fresh` if Discord has just sent all of it."""

        async def catch_up_on(channel: Channel) -> None:
            async with self._slots, self._in_order[channel.id]:
                self._wake(await self._read_missed(self._rest.read, coverage, channel, horizon))

        urgency.set(Priority.BACKGROUND)
        coverage = self._coverages.of(guild)
        horizon = self._horizon()
        checkpoints = await self._db.read(channels.checkpoints, guild.id if guild else DIRECT)
        behind = await self._behind(guild, coverage, checkpoints, horizon)
        unread = _unread_threads(guild, checkpoints, is_fresh)
        for wait in delays(first=1, longest=_LONGEST_RETRY):
            if coverage is not self._coverages.of(guild):
                return
            behind = [channel for channel in behind if self._may_read(channel) and not coverage.covers(channel.id)]
            await asyncio.gather(*map(catch_up_on, behind))
            if all(coverage.covers(channel.id) for channel in behind):
                coverage.mark_swept(unread)
                return
            await asyncio.sleep(wait)

    async def _behind(
        self, guild: discord.Guild | None, coverage: Coverage, checkpoints: dict[int, int], horizon: int
    ) -> list[Channel]:
        if guild is None:
            lately_used = sorted(checkpoints, key=checkpoints.__getitem__)[-MAX_DIRECT:] if self._minutes else []
            return [self._client.get_partial_messageable(channel_id) for channel_id in lately_used]
        server_checkpoint = await self._db.read(channels.server_mark, guild.id)
        await self._db.write(channels.settle_server, guild.id, server_checkpoint or id_at(time_of(coverage.since) - 1))
        if not server_checkpoint:
            return []
        listed: list[discord.Thread | discord.TextChannel] = [*guild.threads, *guild.text_channels]
        drafted = await self._db.read(channels.with_waiting_drafts, guild.id)  # a helper may have answered there
        missed = [c for c in listed if (c.last_message_id or 0) > checkpoints.get(c.id, server_checkpoint)]
        behind = [c for c in missed if (c.last_message_id or 0) > horizon or c.id in drafted]
        # Those that have waited longest go first, or restarts in quick succession would never get to the last.
        return sorted(behind, key=lambda channel: checkpoints.get(channel.id, server_checkpoint))

    async def _read_missed(
        self,
        fetch: Fetch,
        coverage: Coverage,
        channel: "discord.abc.MessageableChannel",
        horizon: int,
        *,
        before: int = 0,
    ) -> set[int]:
        """Processes a channel's missed messages. Returns the ids of the conversations that now await an answer."""
        due: set[int] = set()
        if coverage.covers(channel.id) or not self._may_read(channel):
            return due
        checkpoint = await self._where_to_start(coverage, channel, horizon)
        try:
            missed = await _messages_between(fetch, channel, checkpoint, before) if checkpoint else []
            members: dict[int, discord.Member | None] = {}
            with_files = {message.id for message in [m for m in missed if m.attachments][-OLD_WITH_FILES:]}
            posted = await self._answered.among(missed, since=coverage.since)
            for message in missed:
                if await self._is_worth_taking(message):
                    await _find_roles(fetch, message, members)
                    found = posted.get(message.id) or await self._answered.in_its_thread(fetch, message)
                    arrival = InboundMessage(message, counted=found is not None, answer=found)
                    answer = message.id > horizon and not found
                    taken = await self._take(arrival, answer=answer, with_files=answer or message.id in with_files)
                    due.update([taken] if taken else [])
                checkpoint = message.id
        except DiscordError as failure:
            log.warning("Could not catch up on channel %d: %s", channel.id, failure)
            if failure.transient:
                return due
        self._checkpoints.advance(channel.id, checkpoint)
        self._checkpoints.advance_server(channel.guild, checkpoint)
        coverage.mark_read(channel.id)
        return due

    async def _where_to_start(self, coverage: Coverage, channel: "discord.abc.MessageableChannel", horizon: int) -> int:
        """Returns the id after which to look for missed messages, or 0 if none can have been missed.

        Messages from before `horizon` matter only where there is a conversation to add them to.
        """
        own_checkpoint = await self._db.read(channels.heard_until, channel.id)
        if own_checkpoint:
            return max(own_checkpoint, horizon) if isinstance(channel, discord.abc.GuildChannel) else own_checkpoint
        if channel.guild is None or channel.id > coverage.since:
            return 0
        server_checkpoint = await self._db.read(channels.server_mark, channel.guild.id)
        return max(server_checkpoint, horizon) if server_checkpoint else 0

    def _may_read(self, channel: "discord.abc.MessageableChannel") -> bool:
        source_id = channel.parent_id if isinstance(channel, discord.Thread) else channel.id
        return not permissions.lacking(self._client, source_id, "read_message_history")

    async def _is_worth_taking(self, message: discord.Message) -> bool:
        history = self._core.history
        if not (self._intake.may_concern_us(message) and self._arrivals.is_new(message.id)):
            return False
        if await history.is_known(message.id):
            return False
        return await history.may_read(guild_id_of(message), message.author.id, message.id)

    async def _take(self, arrival: InboundMessage, *, answer: bool, with_files: bool) -> int | None:
        if not self._arrivals.is_new(arrival.message.id):  # its event has come after all
            return None
        with self._arrivals.tracking(arrival):
            return await self._intake.take(arrival, answer=answer, with_files=with_files)

    def _wake(self, conversation_ids: set[int]) -> None:
        for conversation_id in conversation_ids:
            self._core.conversations.wake(conversation_id)

    def _horizon(self) -> int:
        """Returns the id before which messages are too old to be answered."""
        return id_at(clock.now() - 60 * self._minutes)


def _unread_threads(guild: discord.Guild | None, checkpoints: dict[int, int], is_fresh: bool) -> set[int]:
    """Returns the threads that may have messages past their checkpoints.

    That includes archived threads, for which Discord does not send the last message's id.
    """
    if guild is None:
        return set(checkpoints)
    listed = guild.threads if is_fresh else ()
    up_to_date = {thread.id for thread in listed if (thread.last_message_id or 0) <= checkpoints.get(thread.id, 0)}
    return checkpoints.keys() - up_to_date - {channel.id for channel in guild.channels}


async def _messages_between(
    fetch: Fetch, channel: discord.abc.Messageable, after: int, before: int
) -> list[discord.Message]:
    """Fetches the messages between two ids, oldest first. Beyond MAX_MESSAGES, the oldest are left out."""
    found: list[discord.Message] = []
    while len(found) < MAX_MESSAGES:
        page = await page_before(fetch, channel, found[-1].id if found else before)
        found += [message for message in page if message.id > after]
        if len(page) < PAGE or page[-1].id <= after:
            break
    return found[::-1]


async def _find_roles(fetch: Fetch, message: discord.Message, members: dict[int, discord.Member | None]) -> None:
    """Replaces a fetched message's author with the server's member, since it comes without the author's roles."""
    author_id = message.author.id
    if message.guild is None or isinstance(message.author, discord.Member):
        return
    if author_id not in members:
        try:
            members[author_id] = await fetch(partial(message.guild.fetch_member, author_id))
        except DiscordError as failure:
            if failure.transient:
                raise
            members[author_id] = None
    message.author = members[author_id] or message.author
