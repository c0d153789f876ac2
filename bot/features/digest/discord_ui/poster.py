"""This module posts each digest when it is due, and later takes the members' words out of it again."""

import asyncio
import logging
from collections.abc import Awaitable
from datetime import datetime

from bot.core.tasks import log_failure, wait_at_most
from bot.discord_ui import audiences, permissions
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.pacer import Priority
from bot.discord_ui.delivery.request_runner import urgency
from bot.discord_ui.invocations import DiscordServices
from bot.discord_ui.languages import speaking
from bot.discord_ui.render.posts import Post
from bot.domain import clock
from bot.domain.digests import Questions, QuotingDigest
from bot.domain.errors import StorageError
from bot.domain.ids import time_of
from bot.domain.rules import Shards
from bot.domain.text import Json, iso_time
from bot.features.digest.discord_ui.render import digest_embed
from bot.features.digest.service import WEEK, Digests

log = logging.getLogger(__name__)
_LOOK_SECONDS = 60
_IDLE_SECONDS = 3600  # while no server has a digest. The first one is due only a week after it is switched on


class Poster:
    """Posts the digests. A digest quotes a question only while the log may, and for a week at most."""

    def __init__(self, services: DiscordServices, digests: Digests) -> None:
        self._services = services
        self._digests = digests
        self._wanted = asyncio.Event()

    def look_now(self) -> None:
        self._wanted.set()

    async def run(self, shards: Shards) -> None:
        urgency.set(Priority.BACKGROUND)
        await self._services.client.wait_until_ready()
        while True:
            self._wanted.clear()
            is_in_use = True
            try:
                is_in_use = await self._look(shards)
            except StorageError as error:
                log_failure("The weekly digest", error)
            await wait_at_most(self._wanted, _LOOK_SECONDS if is_in_use else _IDLE_SECONDS)

    async def _look(self, shards: Shards) -> bool:
        quoting = await self._digests.quoting(shards)
        for digest in quoting:
            if self._is_available(digest.guild_id) and not await self._may_go_on_quoting(digest):
                await _logging_failure(self._unquote(digest), digest.guild_id)
        wanted = await self._digests.subscribers(shards)
        for guild_id, rules in wanted.items():
            due_at = await self._digests.due_at(guild_id, rules)
            if due_at and self._can_post(guild_id, rules.log_channel_id):
                with speaking(self._services.rest.languages.of(guild_id)):
                    await _logging_failure(self._post(guild_id, rules.log_channel_id, due_at), guild_id)
        return bool(quoting or wanted)

    def _is_available(self, guild_id: int) -> bool:
        guild = self._services.client.get_guild(guild_id)
        return bool(guild and not guild.unavailable)

    def _can_post(self, guild_id: int, channel_id: int) -> bool:
        """Tell whether it is worth asking Discord. If not, the digest waits, and `/server check` says why."""
        client = self._services.client
        is_there = self._is_available(guild_id) and client.get_channel(channel_id)
        return bool(is_there) and not permissions.lacking(client, channel_id, *permissions.FOR_THE_LOG)

    async def _post(self, guild_id: int, channel_id: int, due_at: int) -> None:
        figures = await self._digests.figures(guild_id)
        questions = await self._digests.questions([group[0].turn_id for group in figures.gaps])
        turn_ids = self._quotable(questions, channel_id)
        quotes = {turn_id: self._services.core.masker.mask(questions.texts[turn_id]) for turn_id in turn_ids}
        post_id = await self._put(channel_id, digest_embed(figures, quotes), due_at)
        checksum = questions.checksum(turn_ids)
        quoting = QuotingDigest(post_id, guild_id, channel_id, turn_ids, checksum, digest_embed(figures, {}))
        await self._digests.note_posted(guild_id, due_at, quoting if quotes else None)

    async def _put(self, channel_id: int, embed: Json, due_at: int) -> int:
        """Post a digest, or take over the one that an earlier try has posted without living to store that."""
        rest, post = self._services.rest, Post(embeds=(embed | {"timestamp": iso_time(due_at)},), verbatim=True)
        for message in await rest.own_messages(channel_id):
            if _is_the_digest_for(due_at, message):
                await rest.edit(channel_id, int(message["id"]), post)
                return int(message["id"])
        return await rest.send(channel_id, post, f"d{due_at:x}.{channel_id % 0xFFFFFFFB:x}")

    def _quotable(self, questions: Questions, log_channel_id: int) -> frozenset[int]:
        client = self._services.client
        origins = questions.channels.items()
        return frozenset(turn_id for turn_id, origin in origins if audiences.may_show(client, origin, log_channel_id))

    async def _may_go_on_quoting(self, digest: QuotingDigest) -> bool:
        questions = await self._digests.questions(digest.turn_ids)
        is_unchanged = questions.checksum(digest.turn_ids) == digest.checksum
        is_recent = clock.now() < time_of(digest.id) + WEEK
        return is_unchanged and is_recent and self._quotable(questions, digest.channel_id) == digest.turn_ids

    async def _unquote(self, digest: QuotingDigest) -> None:
        client = self._services.client
        if permissions.lacking(client, digest.channel_id, *permissions.FOR_THE_LOG):
            return  # until the bot may change it again
        try:
            post = Post(embeds=(digest.without_quotes,), verbatim=True)
            await self._services.rest.edit(digest.channel_id, digest.id, post)
        except DiscordError as failure:
            if failure.status != 404:
                raise
        await self._digests.note_unquoted(digest.id)


async def _logging_failure(work: Awaitable[None], guild_id: int) -> None:
    try:
        await work
    except DiscordError as failure:
        log.warning("Discord failed the digest of server %d (%s). I will try again.", guild_id, failure)


def _is_the_digest_for(due_at: int, message: Json) -> bool:
    """Recognise a digest by its time. Every other entry of the log has buttons or a footer."""
    if message.get("components") or len(message["embeds"]) != 1 or "footer" in (embed := message["embeds"][0]):
        return False
    return "timestamp" in embed and datetime.fromisoformat(embed["timestamp"]).timestamp() == due_at
