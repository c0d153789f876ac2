"""Finds what was said while the bot could not hear.

Each channel in use has a stored mark: every message up to it has been dealt with. A mark moves only while the bot is
sure to have missed nothing there. When a server comes back, only channels with fresh messages past their marks are
read. A thread whose missed messages are all too old to answer is read when someone next writes there.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import discord

from bot.core.tasks import Locks, delays, log_failure
from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.wire import urgency
from bot.discord_ui.hearing.arrivals import Arrival, Arrivals
from bot.discord_ui.hearing.coverage import Coverage, Coverages
from bot.discord_ui.hearing.fetching import PAGE, Fetch, page_before
from bot.discord_ui.hearing.intake import Intake
from bot.discord_ui.hearing.reader import OLD_WITH_FILES
from bot.discord_ui.people import guild_id_of
from bot.discord_ui.places import place_of
from bot.domain.errors import StorageError
from bot.domain.history import DIRECT
from bot.domain.ids import id_at
from bot.store import channels
from bot.store.database import Database

log = logging.getLogger(__name__)
MAX_MESSAGES = 1000  # for each channel
_SAVE_SECONDS = 1
_LONGEST_RETRY = 20
Channel = discord.Thread | discord.TextChannel | discord.PartialMessageable


class CatchUp:
    """Every message passes through here, so that none is taken before those that were missed."""

    def __init__(
        self,
        client: discord.Client,
        core: Core,
        db: Database,
        rest: Rest,
        intake: Intake,
        arrivals: Arrivals,
        coverages: Coverages,
        minutes: int,
    ) -> None:
        self._client = client
        self._core = core
        self._db = db
        self._rest = rest
        self._intake = intake
        self._arrivals = arrivals
        self._coverages = coverages
        self._minutes = minutes
        self._in_order = Locks()  # by thread; each event has its own task
        self._heard: dict[int, int] = {}
        self._busy = Counter[int]()

    async def take_in_order(self, arrival: Arrival) -> None:
        """Take a live message, after any that were missed before it."""
        message = arrival.message
        starts_thread = isinstance(message.channel, discord.abc.GuildChannel)
        async with self._in_order[message.id if starts_thread else message.channel.id]:
            due: set[int | None] = set()
            if not starts_thread:
                coverage = self._coverages.of(message.guild)
                fetch = self._intake.fetch_for(arrival)
                due = await self._read_missed(fetch, coverage, message.channel, self._horizon(), before=message.id)
            self._wake(due | {await self._intake.take(arrival)})

    @contextmanager
    def dealing_with(self, message: discord.Message) -> Iterator[None]:
        """Moves the channel's mark afterwards."""
        channel_id = message.channel.id
        coverage = self._coverages.of(message.guild)
        self._busy[channel_id] += 1
        try:
            yield
            if coverage.covers(channel_id):
                self._heard[channel_id] = max(message.id, self._heard.get(channel_id, 0))
        finally:
            self._busy -= Counter([channel_id])

    async def bookmark(self, message: discord.Message) -> None:
        """Have a restart find this message, even where the bot has not been used before."""
        ids = filter(None, {message.channel.id, place_of(message.channel).channel_id})
        await self._db.write(channels.watch, guild_id_of(message), list(ids), message.id - 1)

    async def sweep(self, guild: discord.Guild | None, *, is_fresh: bool = True) -> None:
        """Catch up on a server, or with None, on direct messages. It `is_fresh` if Discord has just sent all of it."""
        urgency.set(Priority.BACKGROUND)
        coverage = self._coverages.of(guild)
        horizon = self._horizon()
        marks = await self._db.read(channels.marks, guild.id if guild else DIRECT)
        behind = self._behind(guild, marks, horizon)
        unread = _unread_threads(guild, marks, is_fresh)
        # A thread without a mark was heard at least until the last message that was heard anywhere.
        latest = max(marks.values(), default=0)
        for wait in delays(first=1, longest=_LONGEST_RETRY):
            if coverage is not self._coverages.of(guild):
                return
            for channel in behind:
                async with self._in_order[channel.id]:
                    self._wake(await self._read_missed(self._rest.read, coverage, channel, horizon, unmarked=latest))
            if all(coverage.covers(channel.id) for channel in behind):
                coverage.mark_swept(unread)
                return
            await asyncio.sleep(wait)

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            try:
                await self.save()
            except StorageError as error:
                log_failure("Saving how far the bot has read", error)
                await asyncio.sleep(30)

    async def save(self) -> None:
        settled = {channel: self._heard.pop(channel) for channel in list(self._heard) if channel not in self._busy}
        if settled:
            await self._db.write(channels.advance, settled)

    def _behind(self, guild: discord.Guild | None, marks: dict[int, int], horizon: int) -> list[Channel]:
        latest = max(marks.values(), default=0)
        if guild is None:  # Discord does not say which direct channels have news, so those lately used are asked
            return [self._client.get_partial_messageable(n) for n, mark in marks.items() if mark > horizon]
        in_use: list[discord.Thread | discord.TextChannel] = [t for t in guild.threads if t.parent_id in marks]
        in_use += [channel for channel in guild.text_channels if channel.id in marks]
        return [c for c in in_use if (c.last_message_id or 0) > max(marks.get(c.id, latest), horizon)]

    async def _read_missed(
        self,
        fetch: Fetch,
        coverage: Coverage,
        channel: "discord.abc.MessageableChannel",
        horizon: int,
        *,
        before: int = 0,
        unmarked: int = 0,
    ) -> set[int | None]:
        """Returns the conversations that now await an answer."""
        due: set[int | None] = set()
        if coverage.covers(channel.id):
            return due
        stored_mark = await self._db.read(channels.heard_until, channel.id)
        if not (stored_mark or unmarked):
            return due
        has_history = stored_mark and not isinstance(channel, discord.abc.GuildChannel)
        mark = stored_mark if stored_mark and has_history else max(stored_mark or unmarked, horizon)
        try:
            missed = await _messages_between(fetch, channel, mark, before)
            members: dict[int, discord.Member | None] = {}
            with_files = {message.id for message in [m for m in missed if m.attachments][-OLD_WITH_FILES:]}
            for message in missed:
                if await self._is_worth_taking(message):
                    await _find_roles(fetch, message, members)
                    answer = message.id > horizon
                    due.add(await self._take(message, answer=answer, with_files=answer or message.id in with_files))
                mark = message.id
        except DiscordError as failure:
            log.warning("Could not catch up on channel %d: %s", channel.id, failure)
            if failure.transient:
                return due
        self._heard[channel.id] = max(mark, self._heard.get(channel.id, 0))
        coverage.mark_read(channel.id)
        return due

    async def _is_worth_taking(self, message: discord.Message) -> bool:
        history = self._core.history
        if not (self._intake.may_concern_us(message) and self._arrivals.is_new(message.id)):
            return False
        if await history.is_known(message.id):
            return False
        return await history.may_read(guild_id_of(message), message.author.id, message.id)

    async def _take(self, message: discord.Message, *, answer: bool, with_files: bool) -> int | None:
        if not self._arrivals.is_new(message.id):  # its event has come after all
            return None
        arrival = Arrival(message)
        with self._arrivals.tracking(arrival):
            return await self._intake.take(arrival, answer=answer, with_files=with_files)

    def _wake(self, conversation_ids: set[int | None]) -> None:
        for conversation_id in filter(None, conversation_ids):
            self._core.conversations.wake(conversation_id)

    def _horizon(self) -> int:
        """Older messages are not answered."""
        return id_at(time.time() - 60 * self._minutes)


def _unread_threads(guild: discord.Guild | None, marks: dict[int, int], is_fresh: bool) -> set[int]:
    """Those that may have messages past their marks. Of an archived one, Discord does not say."""
    if guild is None:
        return set(marks)
    listed = guild.threads if is_fresh else ()
    up_to_date = {thread.id for thread in listed if (thread.last_message_id or 0) <= marks.get(thread.id, 0)}
    return marks.keys() - up_to_date - {channel.id for channel in guild.channels}


async def _messages_between(
    fetch: Fetch, channel: discord.abc.Messageable, after: int, before: int
) -> list[discord.Message]:
    """The newest of them, oldest first."""
    found: list[discord.Message] = []
    while len(found) < MAX_MESSAGES:
        page = await page_before(fetch, channel, found[-1].id if found else before)
        found += [message for message in page if message.id > after]
        if len(page) < PAGE or page[-1].id <= after:
            break
    return found[::-1]


async def _find_roles(fetch: Fetch, message: discord.Message, members: dict[int, discord.Member | None]) -> None:
    """A fetched message comes without its author's roles."""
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
