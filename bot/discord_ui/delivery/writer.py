"""The one writer of a turn's posts. It always sends the difference between the newest text and what is on show."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.services.eraser import Eraser
from bot.core.tasks import Tasks, wait_at_most
from bot.discord_ui.delivery.failures import UNKNOWN_MESSAGE, Backoff, DiscordError
from bot.discord_ui.delivery.pacer import Priority, Ticket
from bot.discord_ui.delivery.rest import Rest, targets_of
from bot.discord_ui.delivery.uploads import Uploads
from bot.discord_ui.render.posts import Post, without_extras
from bot.discord_ui.render.replies import Renderer
from bot.domain.errors import StorageError
from bot.domain.history import TurnState
from bot.store import messages, posts
from bot.store.database import Database

log = logging.getLogger(__name__)
IDLE_SECONDS = 3  # of silence, before a post says that the agent is working
_TYPING_SECONDS = 8
_MAX_SERIES = 30
_FIRST_EDIT = 0.2
_PLAIN = 0  # the type of a message that is neither a reply nor an answer to a command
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

    def __init__(
        self, live: LiveTurn, rest: Rest, db: Database, eraser: Eraser, tasks: Tasks, *, embeds: bool, files: bool
    ) -> None:
        self._live = live
        self._rest = rest
        self._db = db
        self._eraser = eraser
        self._tasks = tasks
        self._channel_id = live.conversation.id
        self._embeds = embeds
        self._files = files
        self._renderer = Renderer()
        self._shown: list[_Shown] = []
        self._refused: set[int] = set()
        self._uploads = Uploads()
        self._has_text = False
        self._nonce_series = 0  # rises when posts have moved up, which outdates the nonces of their places
        self._in_doubt = live.resumed  # an earlier send may have arrived, with other content
        self._must_look = live.resumed and live.turn.state is not TurnState.REPLACED  # for that send's message
        self._began = self._sent_at = time.monotonic()
        self._typing_at = 0.0

    @property
    def has_posts(self) -> bool:
        return bool(self._shown)

    async def write(self) -> None:
        """Return when the ended turn is on show, or is abandoned. Raises DiscordError if Discord will not have it."""
        if self._live.resumed:
            self._shown = [_Shown(post_id) for post_id in await self._db.read(posts.of_turn, self._live.id)]
        backoff = Backoff()
        while not self._live.abandoned:
            self._live.changed.clear()
            self._live.reshaped.clear()
            step = self._next_step()
            if step is None and not (self._live.running or self._must_look):
                return
            try:
                if self._must_look:
                    await self._adopt_strays()
                elif step is None:
                    self._type()
                    await wait_at_most(self._live.changed, _TYPING_SECONDS if self._shown else IDLE_SECONDS)
                elif (wait := self._due(step) - time.monotonic()) > 0:
                    await wait_at_most(self._live.reshaped, wait)
                else:
                    await self._advance(await self._rest.pacer.take(self._priority))
                    backoff = Backoff()
            except DiscordError as failure:
                if not failure.transient:
                    raise
                await asyncio.sleep(backoff.after(failure))

    async def _adopt_strays(self) -> None:
        """Take over a post whose send was never confirmed. Its nonce would have been forgotten within minutes.

        A conversation has one writer at a time, so a plain post of the bot's that nothing accounts for is this one's.
        """
        turn = self._live.turn
        after = max([turn.question_id, *(shown.id for shown in self._shown)])
        for message in await self._rest.own_messages(self._channel_id, after):
            post_id = int(message["id"])
            targets = targets_of(message)
            fits = message["type"] == _PLAIN and (not targets or targets & {turn.id, *(call.id for call in turn.calls)})
            if fits and not await self._db.read(messages.known, post_id):
                self._shown.append(_Shown(post_id))
                self._in_doubt = False
        self._must_look = False

    def _wanted(self) -> list[Post]:
        show_idle = bool(self._shown) or time.monotonic() - self._began >= IDLE_SECONDS
        wanted = self._renderer.render(self._live.turn, show_idle=show_idle)
        wanted = [self._uploads.shape(post) for post in wanted]
        if not (self._embeds and self._files):
            wanted = [without_extras(post, embeds=self._embeds, files=self._files) for post in wanted]
        for index in self._refused.intersection(range(len(wanted))):
            wanted[index] = replace(wanted[index], content=_REFUSED, embeds=(), files=())
        return wanted

    def _next_step(self) -> _Step | None:
        wanted = self._wanted()
        shown = self._shown
        running = self._live.running
        deleted = self._live.deleted_posts
        to_send = len(wanted) > len(shown) and not deleted
        last_of_all = None
        for index, (old, new) in enumerate(zip(shown, wanted, strict=False)):
            # Text is settled before the next post goes out, or some of it would show twice. Cards can wait.
            if old.post == new or old.id in deleted or (to_send and new.embeds and old.post and old.post.embeds):
                continue
            first_words = bool(new.parts) and not (old.post and old.post.parts)
            step = _Step(index, new, urgent=to_send or first_words or not running)
            if not self._uploads.has_failed_before(new):
                return step
            last_of_all = last_of_all or step
        if to_send:
            return _Step(len(shown), wanted[len(shown)], urgent=True)
        for index in range(len(wanted), len(shown)):
            if not running:
                return _Step(index, None, urgent=True)
            if shown[index].post != _BLANK:  # kept, since the reply may grow into it again
                return _Step(index, _BLANK, urgent=True)
        return last_of_all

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
            with self._eraser.discarding(post_id):
                await self._rest.delete(self._channel_id, post_id, ticket)
            await self._db.write(posts.remove, post_id)
            del self._shown[step.index]
            return
        try:
            await self._put(step.index, step.post, ticket)
        except DiscordError as failure:
            self._must_look = failure.in_doubt and step.index == len(self._shown)
            if not self._works_around(failure, step.index, step.post):
                raise
        else:
            self._uploads.succeeded(step.post)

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
        shown = self._shown[index] if index < len(self._shown) else None
        if failure.code == UNKNOWN_MESSAGE:
            if self._live.resumed and not (shown and shown.confirmed) and self._nonce_series < _MAX_SERIES:
                del self._shown[index : index + 1]  # deleted while no process was there to see it
                self._nonce_series += 1
            else:
                self._live.deleted_posts.add(shown.id if shown else 0)
                self._live.stop()
        elif self._uploads.works_around(failure, post):
            pass
        elif failure.about_permissions and post.embeds:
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
