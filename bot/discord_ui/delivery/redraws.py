"""Edits and deletes posts whose writer has finished: cards and replies after Hide or Unhide, and orphaned posts.

Pending changes are stored, so neither an outage nor a restart leaves a hidden card showing.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from cachetools import TTLCache

from bot.core.tasks import Locks, Tasks, log_failure, wait_at_most
from bot.core.wiring import Core
from bot.discord_ui.delivery.blocked_work import BlockedWork
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.uploads import Uploads, put_with_files
from bot.discord_ui.languages import speaking
from bot.discord_ui.render.cards import cards_post
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, without_extras
from bot.discord_ui.render.replies import Renderer
from bot.domain.calls import HIDDEN
from bot.domain.errors import StorageError
from bot.domain.phrases import Phrase
from bot.domain.records import CallRecord, Record
from bot.domain.rules import Shards
from bot.domain.turns import Turn
from bot.store import attachments, calls, cases, conversations, messages, post_cleanup, posts, turns
from bot.store.database import Database, Sql
from bot.store.moderation import exchanges
from bot.store.post_cleanup import CleanupAction

log = logging.getLogger(__name__)
_POLL_SECONDS = 2
_RETRY_SECONDS = 5
_ERASED = Phrase("This question was erased at its author's request.")
_UNNAMED = Phrase("Conversation")
_RETIRED = Phrase("This entry no longer awaits a decision, and is not kept up to date.")


class Redraws:
    """Applies the pending edits and deletions of old posts.

    Each thread or channel is handled separately, so a slow or locked one holds up no other.
    """

    def __init__(self, core: Core, db: Database, rest: Rest, blocked_work: BlockedWork, tasks: Tasks) -> None:
        self._core = core
        self._db = db
        self._rest = rest
        self._blocked_work = blocked_work
        self._tasks = tasks
        self._working = Locks()  # or an older state of a card could land last
        self._not_before: TTLCache[int, float] = TTLCache(20_000, 7200)
        self._wanted = asyncio.Event()

    async def redraw(self, record: Record) -> DiscordError | None:
        """Tries to redraw a record's post immediately. Returns the error if the post has not changed yet."""
        failures = await self._work(record.guild_id, record.shown_in)
        return failures.get(record.card_id if isinstance(record, CallRecord) else record.id)

    def look_now(self) -> None:
        self._wanted.set()

    async def run(self, shards: Shards) -> None:
        while True:
            self._wanted.clear()
            try:
                for channel_id, guild_id in (await self._db.read(post_cleanup.channels_due)).items():
                    if shards.serves(guild_id) and self._is_worth_trying(channel_id):
                        self._tasks.spawn(self._work(guild_id, channel_id))
            except StorageError as error:
                log_failure("Redrawing cards", error)
                await asyncio.sleep(30)
            await wait_at_most(self._wanted, _POLL_SECONDS)

    def _is_worth_trying(self, channel_id: int) -> bool:
        if self._working[channel_id].locked() or self._blocked_work.holds(channel_id, self._on_change):
            return False
        return time.monotonic() >= self._not_before.get(channel_id, 0)

    async def _on_change(self, channel_id: int) -> None:
        self._not_before.pop(channel_id, None)
        self.look_now()

    async def _work(self, guild_id: int, channel_id: int) -> dict[int, DiscordError]:
        """Tries each pending change in a channel once. Returns the failures by post id, or by turn id for a reply."""
        async with self._working[channel_id]:
            began = time.monotonic()
            failures = {}
            for post_id, change in (await self._due_in(channel_id)).items():
                try:
                    with speaking(self._rest.languages.of(guild_id)):
                        await change()
                except DiscordError as failure:
                    failures[post_id] = failure
            await self._rest.put_back(channel_id)
        waits = [max(failure.retry_after, _RETRY_SECONDS) for failure in failures.values() if failure.transient]
        if waits:
            self._not_before[channel_id] = time.monotonic() + min(waits)
        elif failures:
            log.warning("Discord will not let me change a post in %d. I try again when that place changes.", channel_id)
            self._blocked_work.wait(guild_id, channel_id, self._on_change, failures.values(), began)
        return failures

    async def _due_in(self, channel_id: int) -> dict[int, Callable[[], Awaitable[None]]]:
        due: dict[int, Callable[[], Awaitable[None]]] = {}
        # A live turn's writer shows the change itself, and a later pass here confirms it.
        is_live = self._core.moderation.live_turn
        for target_id, action in (await self._db.read(post_cleanup.in_channel, channel_id)).items():
            if not is_live(target_id):
                due[target_id] = partial(self._clean_up, channel_id, target_id, action)
        for card_id, turn_id in (await self._db.read(calls.cards_due, channel_id)).items():
            if not is_live(turn_id):
                due.setdefault(card_id, partial(self._redraw_card, channel_id, turn_id, card_id))
        for turn_id in await self._db.read(exchanges.redraws_due, channel_id):
            if not is_live(turn_id):
                due[turn_id] = partial(self._redraw_reply, channel_id, turn_id)
        return due

    async def _redraw_card(self, channel_id: int, turn_id: int, card_id: int) -> None:
        shown = await self._db.read(calls.on_card, turn_id, card_id)
        if shown and card_id:
            await self._put(channel_id, card_id, cards_post(shown), must_go=any(call.hidden for call in shown))
        await self._db.write(calls.mark_redrawn, shown)

    async def _redraw_reply(self, channel_id: int, turn_id: int) -> None:
        """Redraws a reply as hidden or visible.

        Its posts are never removed here, so that Unhide can refill them, unless Discord refuses the edit that hides
        one.
        """
        turn = await self._db.read(turns.get, turn_id)
        hidden = turn is None or turn.hidden
        post_ids = (await self._db.read(posts.of_replies, [turn_id]))[turn_id]
        if turn and turn.heard and post_ids and (await self._db.read(posts.parts_shown, turn_id))[post_ids[0]]:
            turn = replace(turn, heard=())  # its post has been deleted
        pages = await self._pages(turn, post_ids) if turn and not hidden else []
        filler = Post(f"-# 🙈 {marked_up(HIDDEN)}" if hidden else "-# …")
        for post_id, page in zip(post_ids, chain(pages, repeat(filler)), strict=False):
            await self._put(channel_id, post_id, page, must_go=hidden)
            if not hidden:
                await self._db.write(posts.save, post_id, turn_id, page.parts, ())
        await self._db.write(exchanges.mark_redrawn, turn_id, hidden=hidden)

    async def _trim_transcript(self, channel_id: int, turn_id: int) -> None:
        async def finish(sql: Sql) -> None:  # unless another recording has gone meanwhile
            if not turn or turn.heard == await attachments.heard_in(sql, turn.conversation_id, turn_id):
                await post_cleanup.remove(sql, turn_id, CleanupAction.TRIM)

        turn = await self._db.read(turns.get, turn_id)
        shown = await self._db.read(posts.parts_shown, turn_id)
        post_ids = (await self._db.read(posts.of_replies, [turn_id]))[turn_id]
        # The transcript is the first post, and shows no part of the turn. If the reply has no text, its footer shares
        # that post.
        if turn and post_ids and post_ids[0] == min(shown, default=0) and not shown[post_ids[0]]:
            pages = await self._pages(turn, post_ids)
            stands_alone = len(await self._pages(replace(turn, heard=("…",)), post_ids)) > len(pages)
            if stands_alone or not pages:
                await self._clean_up(channel_id, post_ids[0], CleanupAction.DELETE)
            elif not turn.hidden:
                await self._put(channel_id, post_ids[0], pages[0], must_go=True)
        await self._db.write(finish)

    async def _pages(self, turn: Turn, post_ids: list[int]) -> list[Post]:
        conversation = await self._db.read(conversations.get, turn.conversation_id)
        renderer = Renderer(
            offers_help=await self._db.read(cases.buttons_on, turn.conversation_id) in post_ids,
            blocklist=self._rest.blocklist(conversation.guild_id) if conversation else None,
        )
        return [post for post in renderer.render(turn) if not post.call_ids]

    async def _put(self, channel_id: int, post_id: int, wanted: Post, *, must_go: bool) -> None:
        async def edit(post: Post) -> None:
            try:
                await self._rest.edit(channel_id, post_id, post)
            except DiscordError as failure:
                if not failure.about_permissions or post.files:
                    raise
                await self._rest.edit(channel_id, post_id, without_extras(post, embeds=False, files=True))

        try:
            await put_with_files(wanted, edit, Uploads())
        except DiscordError as failure:
            if failure.status != 404:
                if failure.transient or failure.about_thread_state or not must_go:
                    raise
                await self._delete(channel_id, post_id)

    async def _clean_up(self, channel_id: int, target_id: int, action: CleanupAction) -> None:
        try:
            match action:
                case CleanupAction.DISARM:
                    await self._rest.disarm(channel_id, target_id)
                case CleanupAction.RETIRE:
                    await self._rest.disarm(channel_id, target_id, marked_up(_RETIRED))
                case CleanupAction.DELETE:
                    await self._delete(channel_id, target_id)
                case CleanupAction.ANONYMISE:
                    await self._anonymise(target_id)
                case CleanupAction.TRIM:
                    await self._trim_transcript(channel_id, target_id)
                    return
        except DiscordError as failure:
            if failure.status != 404:
                raise
        await self._db.write(post_cleanup.remove, target_id, action)

    async def _anonymise(self, thread_id: int) -> None:
        """Blank the bot's copy of a `/chat` prompt, and rename the thread if the bot has named it."""
        conversation = await self._db.read(conversations.get, thread_id)
        if conversation is None:
            return
        if conversation.private:  # where the copy is the first message
            first_id = await self._db.read(messages.first_id, thread_id)
            home_id = thread_id
        else:
            first_id = thread_id
            home_id = conversation.channel_id
        if await self._rest.is_own_message(home_id, first_id):
            await self._put(home_id, first_id, Post(f"-# {marked_up(_ERASED)}"), must_go=True)
        await self._rest.rename_own_thread(thread_id, marked_up(_UNNAMED))

    async def _delete(self, channel_id: int, post_id: int) -> None:
        with self._core.eraser.discarding(post_id):
            await self._rest.delete(channel_id, post_id)
        await self._db.write(posts.remove, post_id)
