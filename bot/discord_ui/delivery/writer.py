"""Streams a turn into Discord messages, by sending the difference between its newest state and what is shown."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.services.eraser import Eraser
from bot.core.tasks import Tasks, wait_at_most
from bot.discord_ui.delivery.failures import UNKNOWN_MESSAGE, Backoff, DiscordError
from bot.discord_ui.delivery.pacer import Priority, Ticket
from bot.discord_ui.delivery.references import Reference
from bot.discord_ui.delivery.rest import Rest, targets_of
from bot.discord_ui.delivery.uploads import Uploads
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Post, without_extras
from bot.discord_ui.render.replies import Renderer, pages_of
from bot.domain.errors import StorageError
from bot.domain.phrases import Phrase
from bot.domain.text import Json
from bot.domain.turns import TurnState
from bot.store import messages, posts
from bot.store.database import Database

log = logging.getLogger(__name__)
IDLE_SECONDS = 3  # of silence, before a post says that the agent is working
SLOW_UPLOAD = 3  # seconds, after which the other posts go ahead of it
_TYPING_SECONDS = 8
_MAX_SERIES = 30
_FIRST_EDIT = 0.2
_UNREAD = 1.1  # seconds for which text may lie unread between edits, and so how late a stream's end may be noticed
_UNREAD_IN_A_BACKLOG = 3  # where the end is noticed by the stream's falling silent
_PLAIN = 0  # the type of a message that is neither a reply nor an answer to a command
_REPLY = 19
_BLANK = Post("-# …")
_REFUSED = Phrase("Discord refused to show this part of the reply. `/export` has it.")


@dataclass(eq=False)
class _Shown:
    """Records one of the turn's messages in Discord, and what the message is known to contain."""

    id: int
    post: Post | None = None  # None if what it holds is not known
    confirmed: bool = False  # this writer has found it to exist
    uploading: bool = False


@dataclass(frozen=True)
class _Step:
    """Describes the next send, edit or deletion that brings the messages closer to the turn's state."""

    index: int
    post: Post | None  # None to delete
    urgent: bool


class Writer:
    """Keeps the Discord messages of one turn in step with that turn. Nothing else writes them while it runs."""

    def __init__(
        self,
        live: LiveTurn,
        rest: Rest,
        db: Database,
        eraser: Eraser,
        tasks: Tasks,
        refer: Callable[[], Awaitable[Reference]],
        *,
        embeds: bool,
        files: bool,
    ) -> None:
        self._live = live
        self._rest = rest
        self._db = db
        self._eraser = eraser
        self._tasks = tasks
        self._channel_id = live.channel_id
        self._shares_channel = live.channel_id != live.conversation.id  # with the writers of other conversations
        self._refer = refer
        self._reference = Reference()
        self._embeds = embeds
        self._files = files
        offers_help = bool(live.here.helpers) and not self._shares_channel
        self._renderer = Renderer(offers_help=offers_help, blocklist=rest.blocklist(live.conversation.guild_id))
        self._shown: list[_Shown] = []
        self._refused: set[int] = set()
        self._uploads = Uploads()
        self._late_refusal: DiscordError | None = None  # from an upload that finished in the background
        self._has_text = False
        self._is_growing = False  # the text that was last read has changed a post, so more text is likely to
        self._nonce_series = 0  # rises when posts have moved up, which outdates the nonces of their places
        self._in_doubt = live.resumed  # an earlier send may have arrived, with other content
        # Whether the channel has to be searched for the message of such a send.
        self._must_search = live.resumed and live.turn.state is not TurnState.REPLACED
        # The answer is generated anew, so the deletion of an earlier attempt's post does not affect it.
        self._is_rewritten = live.resumed and live.running and not live.turn.calls
        self._began = self._sent_at = time.monotonic()
        self._typing_at = 0.0

    @property
    def last_post_id(self) -> int:
        """Returns the id of the last text post, or of the last card if there is no text, or else 0."""
        texts = [shown for shown in self._shown if not (shown.post and shown.post.call_ids)]
        return (texts or self._shown)[-1].id if self._shown else 0

    async def write(self) -> None:
        """Writes the turn until it has ended and is fully shown, or is abandoned.

        Raises DiscordError if Discord refuses permanently.
        """
        if self._live.resumed:
            self._shown = [_Shown(post_id) for post_id in await self._db.read(posts.of_turn, self._live.id)]
            self._reference = await self._refer()
        backoff = Backoff()
        while not self._live.abandoned:
            self._live.changed.clear()
            self._live.reshaped.clear()
            if self._late_refusal:
                raise self._late_refusal
            step = self._next_step()
            if step is None and not (self._live.running or self._must_search):
                if not any(shown.uploading for shown in self._shown):
                    return
                self._live.placed.set()
            try:
                if self._must_search:
                    await self._adopt_unconfirmed_sends()
                elif step is None:
                    await self._idle()
                elif (wait := self._due(step) - time.monotonic()) > 0:
                    await self._let_text_collect(wait)
                else:
                    await self._advance(await self._take_ticket())
                    backoff = Backoff()
            except DiscordError as failure:
                if not failure.transient:
                    raise
                await asyncio.sleep(backoff.after(failure))

    def _hold_the_stream(self) -> None:
        if self._rest.pacer.waiting:  # an ending goes before the other threads' edits, so it is worth noticing at once
            self._live.pace.hold(_UNREAD_IN_A_BACKLOG, self._rest.lookout)
        else:
            self._live.pace.hold(_UNREAD)

    async def _let_text_collect(self, seconds: float) -> None:
        self._hold_the_stream()
        await wait_at_most(self._live.reshaped, seconds)
        if not self._rest.pacer.waiting:  # in a backlog, the text would be outdated by the time that it can be sent
            await self._live.pace.catch_up()

    async def _idle(self) -> None:
        until_the_next_edit = self._rest.window(self._channel_id, to_edit=True).even - time.monotonic()
        if self._live.pace.is_holding_text and until_the_next_edit > 0:
            await self._let_text_collect(until_the_next_edit)
            return
        if self._is_growing and self._rest.pacer.waiting and self._live.pace.has_unread_text:
            await self._advance(await self._take_ticket())
            return
        self._start_typing()
        self._live.pace.release()
        await wait_at_most(self._live.changed, _TYPING_SECONDS if self._shown else IDLE_SECONDS)
        if not self._live.changed.is_set() and not any(shown.uploading for shown in self._shown):
            await self._rest.put_back(self._channel_id)  # a wait for approval can be long

    async def _adopt_unconfirmed_sends(self) -> None:
        """Finds and takes over posts whose send was never confirmed, since Discord forgets a nonce within minutes.

        A conversation has one writer at a time, so an unrecorded post that is sent like this writer's belongs to it.
        After a restored backup it may belong to a later answer, so an ended turn takes no more posts than it lacks.
        """
        turn = self._live.turn
        after = max([turn.question_id, *(shown.id for shown in self._shown)])
        for message in await self._rest.own_messages(self._channel_id, after):
            post_id = int(message["id"])
            targets = targets_of(message)
            is_ours = bool(targets & {turn.id, *(call.id for call in turn.calls)})
            may_be_ours = not targets and (turn.running or len(self._shown) < len(self._wanted()))
            fits = (is_ours or may_be_ours) and self._is_sent_like_ours(message, names_turn=is_ours)
            if fits and not await self._db.read(messages.known, post_id):
                await self._record(post_id, next(iter(self._wanted()[len(self._shown) :]), _BLANK))
                self._shown.append(_Shown(post_id))
                self._in_doubt = False
        self._must_search = False

    def _is_sent_like_ours(self, message: Json, *, names_turn: bool) -> bool:
        if message["type"] == _PLAIN:
            return not self._shares_channel
        replied_to = message.get("message_reference", {}).get("message_id")
        return bool(message["type"] == _REPLY and (names_turn or replied_to == str(self._reference.reply_to)))

    def _wanted(self) -> list[Post]:
        show_idle = bool(self._shown) or time.monotonic() - self._began >= IDLE_SECONDS
        wanted = self._renderer.render(self._live.turn, show_idle=show_idle)
        wanted = [self._uploads.shape(post) for post in wanted]
        if not (self._embeds and self._files):
            wanted = [without_extras(post, embeds=self._embeds, files=self._files) for post in wanted]
        for index in self._refused.intersection(range(len(wanted))):
            wanted[index] = replace(wanted[index], content=f"-# {marked_up(_REFUSED)}", embeds=(), files=())
        return [*map(self._reference.added_to, wanted[:1]), *wanted[1:]]

    def _next_step(self) -> _Step | None:
        wanted = self._wanted()
        shown = self._shown
        running = self._live.running
        deleted = self._live.deleted_posts
        is_cut_off = self._live.muted or any(last.id in deleted for last in shown[-1:])
        to_send = len(wanted) > len(shown) and not is_cut_off
        for index, (old, new) in enumerate(zip(shown, wanted, strict=False)):
            # Text is settled before the next post goes out, or some of it would show twice.
            can_wait = to_send and new.embeds and old.post and old.post.embeds and self._would_hold_up(new, wanted)
            if old.post != new and not (can_wait or old.uploading or old.id in deleted):
                first_words = bool(new.parts) and not (old.post and old.post.parts)
                return _Step(index, new, urgent=to_send or first_words or not running)
        if to_send:
            return _Step(len(shown), wanted[len(shown)], urgent=True)
        for index in range(len(wanted), len(shown)):
            if not running:
                return _Step(index, None, urgent=True)
            if shown[index].post != _BLANK and shown[index].id not in deleted:  # the reply may grow into it again
                return _Step(index, _BLANK, urgent=True)
        return None

    def _would_hold_up(self, cards: Post, wanted: list[Post]) -> bool:
        """Says whether editing these cards first would delay the next post.

        A tool's result is shown before the words that follow from it, but only if that takes no more than a moment.
        """
        is_limited = self._rest.window(self._channel_id, to_edit=True).earliest > time.monotonic()
        return is_limited or self._uploads.has_new_files(cards) or bool(wanted[len(self._shown)].embeds)

    def _due(self, step: _Step) -> float:
        if step.post is None:
            return 0
        window = self._rest.window(self._channel_id, to_edit=step.index < len(self._shown))
        return window.earliest if step.urgent else max(window.even, self._sent_at + _FIRST_EDIT)

    def _priority(self) -> Priority:
        if not self._has_text and (not self._shown or self._live.first_text_after is not None):
            return Priority.FIRST_TEXT
        return Priority.UPDATE if self._live.running else Priority.ENDING

    async def _take_ticket(self) -> Ticket:
        pace = self._live.pace
        if self._has_text:
            self._hold_the_stream()
        ticket = await self._rest.pacer.take(self._priority)
        await pace.catch_up()
        return ticket

    async def _advance(self, ticket: Ticket) -> None:
        if not self._shown:
            self._reference = await self._refer()
        step = self._next_step()  # the text has grown during the wait
        self._is_growing = self._has_text and step is not None
        if step is None or self._live.abandoned:
            return
        shown = self._shown[step.index] if step.index < len(self._shown) else None
        if step.post is None:
            await self._delete(self._shown[step.index], ticket)
        elif shown and self._uploads.has_new_files(step.post):
            shown.uploading = True
            await asyncio.wait([self._tasks.spawn(self._upload(shown, step.post, ticket))], timeout=SLOW_UPLOAD)
        else:
            await self._put(shown, step.post, ticket)

    async def _delete(self, shown: _Shown, ticket: Ticket) -> None:
        with self._eraser.discarding(shown.id):
            await self._rest.delete(self._channel_id, shown.id, ticket)
        await self._db.write(posts.remove, shown.id)
        self._shown.remove(shown)

    async def _upload(self, shown: _Shown, post: Post, ticket: Ticket) -> None:
        """Edits a post that has new files, possibly in the background.

        The upload is never cancelled, since it could then arrive after a newer state of its post.
        """
        try:
            await self._put(shown, post, ticket)
        except DiscordError as failure:
            if failure.transient:
                await asyncio.sleep(Backoff().after(failure))
            else:
                self._late_refusal = failure
        finally:
            shown.uploading = False
            self._live.changed.set()

    async def _put(self, shown: _Shown | None, post: Post, ticket: Ticket) -> None:
        index = self._shown.index(shown) if shown in self._shown else len(self._shown)
        try:
            await (self._edit(shown, post, ticket) if shown else self._send(post, ticket))
        except DiscordError as failure:
            self._must_search = self._must_search or (failure.in_doubt and shown is None)
            if failure.code == UNKNOWN_MESSAGE:
                await self._on_deleted(shown)
            elif not self._works_around(failure, index, post):
                raise
        else:
            self._uploads.succeeded(post)
            self._has_text = self._has_text or bool(post.parts)

    async def _edit(self, shown: _Shown, post: Post, ticket: Ticket) -> None:
        before = shown.post
        shown.post = None
        same_files = before is not None and before.files == post.files
        await self._rest.edit(self._channel_id, shown.id, post, ticket, same_files=same_files)
        shown.post = post
        shown.confirmed = True
        if before is None or before.parts != post.parts:
            await self._record(shown.id, post)

    async def _send(self, post: Post, ticket: Ticket) -> None:
        in_doubt = self._in_doubt
        self._in_doubt = True
        nonce = f"{self._live.id:x}.{len(self._shown)}.{self._nonce_series}"
        reply_to = self._reference.reply_to if self._shares_channel or not self._shown else 0
        try:
            async with asyncio.timeout(SLOW_UPLOAD if post.files else None):
                post_id = await self._rest.send(self._channel_id, post, nonce, ticket, reply_to)
        except TimeoutError:
            # The retry goes without the files, and its nonce keeps this send from posting twice.
            raise DiscordError(0) from None
        if any(post_id == other.id for other in self._shown):
            self._nonce_series += 1
            return
        self._shown.append(_Shown(post_id) if in_doubt else _Shown(post_id, post, confirmed=True))
        self._in_doubt = False
        self._sent_at = time.monotonic()
        await self._record(post_id, post)

    async def _record(self, post_id: int, post: Post) -> None:
        with suppress(StorageError):  # the turn fails too, and its error notice must still be posted
            await self._db.write(posts.save, post_id, self._live.id, post.parts, post.call_ids)

    async def _on_deleted(self, shown: _Shown | None) -> None:
        """Handles the deletion of a post by someone else. None stands for the post of an unconfirmed send."""
        held_an_earlier_attempt = self._is_rewritten and not (shown and shown.confirmed)
        if held_an_earlier_attempt and self._nonce_series < _MAX_SERIES:
            self._nonce_series += 1
            if shown:
                self._shown.remove(shown)
                await self._db.write(posts.remove, shown.id)
        elif shown:
            self._live.deleted_posts.add(shown.id)
            await self._eraser.delete_message(shown.id, pages_of)
        else:
            self._live.mute()

    def _works_around(self, failure: DiscordError, index: int, post: Post) -> bool:
        if self._uploads.works_around(failure, post):
            return True
        if failure.about_permissions and post.embeds:
            self._embeds = False
        elif failure.about_content and index not in self._refused:
            log.warning("Discord refused a part of the reply (%s).", failure)
            self._refused.add(index)
        else:
            return False
        return True

    def _start_typing(self) -> None:
        async def show_typing() -> None:
            with suppress(DiscordError):
                await self._rest.typing(self._channel_id)

        if not self._shown and time.monotonic() > self._typing_at and self._rest.pacer.has_spare:
            self._typing_at = time.monotonic() + _TYPING_SECONDS
            self._tasks.spawn(show_typing())
