"""The one writer of a turn's posts. It always sends the difference between the newest text and what is on show."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.tasks import Tasks, delays, wait_at_most
from bot.discord_ui.delivery.pacer import Priority, Ticket
from bot.discord_ui.delivery.rest import LOCKED, UNKNOWN_MESSAGE, Rest
from bot.discord_ui.delivery.wire import TOO_LARGE, DiscordError
from bot.discord_ui.render.posts import Post, without_extras, without_files
from bot.discord_ui.render.replies import Renderer
from bot.domain.calls import File
from bot.domain.errors import StorageError
from bot.store import messages, posts
from bot.store.database import Database

log = logging.getLogger(__name__)
IDLE_SECONDS = 3  # of silence, before a post says that the agent is working
OUTAGE_SECONDS = 900
_TYPING_SECONDS = 8
_MAX_SERIES = 30
_FIRST_EDIT = 0.2
_BLANK = Post("-# …")
_REFUSED = "-# Discord refused to show this part of the reply. `/export` has it."


@dataclass
class _Shown:
    id: int
    post: Post | None = None  # None if what it holds is not known
    confirmed: bool = False  # this writer has found it to exist


@dataclass(frozen=True)
class _Step:
    index: int
    post: Post | None  # None to delete
    urgent: bool


class Writer:
    """Keeps one turn's posts in step with the turn."""

    def __init__(self, live: LiveTurn, rest: Rest, db: Database, tasks: Tasks, *, embeds: bool, files: bool) -> None:
        self._live = live
        self._rest = rest
        self._db = db
        self._tasks = tasks
        self._channel_id = live.conversation.id
        self._embeds = embeds
        self._files = files
        self._renderer = Renderer()
        self._shown: list[_Shown] = []
        self._refused: set[int] = set()
        self._refused_files: dict[File, str] = {}  # with the reason
        self._has_text = False
        self._nonce_series = 0  # rises when posts have moved up, which outdates the nonces of their places
        self._in_doubt = live.resumed  # an earlier send may have arrived, with other content
        self._began = self._sent_at = time.monotonic()
        self._typing_at = 0.0

    async def adopt(self, post_ids: list[int], bot_id: int) -> None:
        """Take over an earlier process's posts, and one that it sent but died before recording."""
        turn = self._live.turn
        self._shown = [_Shown(post_id) for post_id in post_ids]
        ids = [turn.id, *(call.id for call in turn.calls)]
        wanted = self._wanted()[len(post_ids) :]
        if not (wanted or turn.running):
            return
        with suppress(DiscordError):  # the nonce still covers the next few minutes
            for message in await self._rest.messages_after(self._channel_id, max([turn.question_id, *post_ids])):
                same_text = wanted and message["content"] and message["content"] == wanted[0].content.strip()
                ours = same_text or any(f":{target}" in str(message.get("components")) for target in ids)
                ours = ours and int(message["author"]["id"]) == bot_id
                if ours and not await self._db.read(messages.known, int(message["id"])):
                    self._shown.append(_Shown(int(message["id"])))

    async def write(self) -> None:
        """Return when the ended turn is on show, or is abandoned. Raises DiscordError if Discord will not have it."""
        live = self._live
        failing_since = 0.0
        waits = delays(first=0.25, longest=30)
        while not live.abandoned:
            live.changed.clear()
            live.reshaped.clear()
            step = self._next_step()
            if step is None and not live.running:
                return
            if step is None:
                self._type()
                await wait_at_most(live.changed, _TYPING_SECONDS if self._shown else IDLE_SECONDS)
            elif (wait := self._due(step) - time.monotonic()) > 0:
                await wait_at_most(live.reshaped, wait)
            else:
                try:
                    await self._advance(await self._rest.pacer.take(self._priority))
                    failing_since = 0.0
                    waits = delays(first=0.25, longest=30)
                except DiscordError as failure:
                    failing_since = failing_since or time.monotonic()
                    if not failure.transient or time.monotonic() - failing_since > OUTAGE_SECONDS:
                        raise
                    await asyncio.sleep(next(waits))
        await self._end_remaining_posts()

    def _wanted(self) -> list[Post]:
        show_idle = bool(self._shown) or time.monotonic() - self._began >= IDLE_SECONDS
        wanted = self._renderer.render(self._live.turn, show_idle=show_idle)
        if self._refused_files:
            wanted = [without_files(post, self._refused_files) for post in wanted]
        if not (self._embeds and self._files):
            wanted = [without_extras(post, embeds=self._embeds, files=self._files) for post in wanted]
        for index in self._refused.intersection(range(len(wanted))):
            wanted[index] = replace(wanted[index], content=_REFUSED, embeds=(), files=())
        return wanted

    def _next_step(self) -> _Step | None:
        wanted = self._wanted()
        shown = self._shown
        running = self._live.running
        to_send = len(wanted) > len(shown)
        for index, (old, new) in enumerate(zip(shown, wanted, strict=False)):
            # Text is settled before the next post goes out, or some of it would show twice. Cards can wait.
            if old.post != new and not (to_send and new.embeds and old.post and old.post.embeds):
                first_words = bool(new.parts) and not (old.post and old.post.parts)
                return _Step(index, new, urgent=to_send or first_words or not running)
        if to_send:
            return _Step(len(shown), wanted[len(shown)], urgent=True)
        for index in range(len(wanted), len(shown)):
            if not running:
                return _Step(index, None, urgent=True)
            if shown[index].post != _BLANK:  # kept, since the reply may grow into it again
                return _Step(index, _BLANK, urgent=True)
        return None

    def _due(self, step: _Step) -> float:
        if step.post is None:
            return 0
        window = self._rest.window(self._channel_id, to_edit=step.index < len(self._shown))
        return window.earliest if step.urgent else max(window.even, self._sent_at + _FIRST_EDIT)

    def _priority(self) -> Priority:
        if not self._has_text and (not self._shown or self._live.first_text_after is not None):
            return Priority.FIRST_TEXT
        return Priority.UPDATE if self._live.running else Priority.ENDING

    async def _advance(self, ticket: Ticket) -> None:
        step = self._next_step()  # the text has grown during the wait
        if step is None or self._live.abandoned:
            return
        if step.post is None:
            post_id = self._shown[step.index].id
            self._live.discarded_posts.add(post_id)
            await self._rest.delete(self._channel_id, post_id, ticket)
            await self._db.write(posts.remove, post_id)
            del self._shown[step.index]
            return
        try:
            await self._put(step.index, step.post, ticket)
        except DiscordError as failure:
            if not self._works_around(failure, step.index, step.post):
                raise

    async def _put(self, index: int, post: Post, ticket: Ticket) -> None:
        if index < len(self._shown):
            shown = self._shown[index]
            before = shown.post
            shown.post = None
            same_files = before is not None and before.files == post.files
            await self._rest.edit(self._channel_id, shown.id, post, ticket, same_files=same_files)
            shown.post = post
            shown.confirmed = True
        else:
            before = None
            in_doubt = self._in_doubt
            self._in_doubt = True
            post_id = await self._rest.send(
                self._channel_id, post, f"{self._live.id:x}.{index}.{self._nonce_series}", ticket
            )
            if any(post_id == other.id for other in self._shown):
                self._nonce_series += 1
                return
            shown = _Shown(post_id) if in_doubt else _Shown(post_id, post, confirmed=True)
            self._shown.append(shown)
            self._in_doubt = False
            self._sent_at = time.monotonic()
        self._has_text = self._has_text or bool(post.parts)
        if before is None or before.parts != post.parts:
            with suppress(StorageError):  # the turn fails on that too, and its notice has to get out
                await self._db.write(posts.save, shown.id, self._live.id, post.parts, post.call_ids)

    def _works_around(self, failure: DiscordError, index: int, post: Post) -> bool:
        forbidden = failure.status == 403 and failure.code != LOCKED and not failure.about_content
        unconfirmed = self._live.resumed and not any(shown.confirmed for shown in self._shown[index : index + 1])
        if failure.code == UNKNOWN_MESSAGE and unconfirmed and self._nonce_series < _MAX_SERIES:
            del self._shown[index : index + 1]  # deleted while no process was there to see it
            self._nonce_series += 1
        elif failure.about_files == TOO_LARGE and post.files:
            self._refused_files[max(post.files, key=lambda file: len(file.data))] = TOO_LARGE
        elif failure.about_files and post.files:
            self._refused_files |= dict.fromkeys(post.files, failure.about_files)
        elif forbidden and post.files:
            self._files = False
        elif forbidden and post.embeds:
            self._embeds = False
        elif failure.about_content and index not in self._refused:
            log.warning("Discord refused a part of the reply (%s).", failure)
            self._refused.add(index)
        else:
            return False
        return True

    def _type(self) -> None:
        async def show_typing() -> None:
            with suppress(DiscordError):
                await self._rest.typing(self._channel_id)

        if not self._shown and time.monotonic() > self._typing_at and self._rest.pacer.has_spare:
            self._typing_at = time.monotonic() + _TYPING_SECONDS
            self._tasks.spawn(show_typing())

    async def _end_remaining_posts(self) -> None:
        """If someone deleted one post of the reply, the others must not look as if it were still going on."""
        live = self._live
        if not live.deleted_post or all(shown.id == live.deleted_post for shown in self._shown):
            return
        await wait_at_most(live.ended, 10)
        for shown, post in zip(self._shown, self._wanted(), strict=False):
            if shown.id != live.deleted_post and shown.post != post:
                await self._rest.edit(self._channel_id, shown.id, post)
