"""This module gives each conversation one turn at a time, and each turn a task that shows it."""

import asyncio
import time
from collections.abc import Callable, Collection

from bot.core.live import LiveTurn, current_ids
from bot.core.ports import FrontEnd
from bot.core.tasks import Locks, Tasks
from bot.core.turn import drafting
from bot.core.turn.responder import Responder
from bot.core.turn.turn_factory import TurnFactory, stored_turn
from bot.domain.calls import CallState
from bot.domain.fairness import working_for
from bot.domain.history import Conversation
from bot.domain.members import Member
from bot.domain.phrases import Phrase
from bot.domain.rules import Shards
from bot.domain.turns import TurnState
from bot.store import conversations, turns
from bot.store.database import Database, Sql


class Dispatcher:
    """Starts, stops and retries the turns of all conversations.

    What is due is always read from the database, so a restart and a new message take the same path.
    """

    def __init__(self, db: Database, turn_factory: TurnFactory, responder: Responder, front_end: FrontEnd) -> None:
        self.observers: list[Callable[[LiveTurn], None]] = []  # told of each turn that has ended
        self._db = db
        self._turn_factory = turn_factory
        self._responder = responder
        self._front_end = front_end
        self._tasks = Tasks()
        self._workers: set[int] = set()
        self._woken: set[int] = set()
        self._shown: list[LiveTurn] = []
        self._writers = Locks()
        self._closing = False

    @property
    def live(self) -> list[LiveTurn]:
        """Return the turns that are being written or are not yet wholly on show."""
        return list(self._shown)

    @property
    def backlog(self) -> int:
        """Count the conversations that have a question that waits for the turn before it."""
        return len(self._woken)

    def running_in(self, conversation_id: int) -> LiveTurn | None:
        here = (live for live in self._shown if live.conversation.id == conversation_id)
        return next((live for live in here if live.running), None)

    def wake(self, conversation_id: int) -> None:
        self._woken.add(conversation_id)
        if conversation_id not in self._workers and not self._closing:
            self._workers.add(conversation_id)
            self._tasks.spawn(self._work(conversation_id))

    async def stop(self, live: LiveTurn) -> None:
        """Stop a turn, and wait until its ending is stored."""
        live.stop()
        await live.ended.wait()

    async def withdraw(self, live: LiveTurn, *, mute: bool = False) -> None:
        """Stop a turn that has lost one of its messages, and with `mute`, post nothing more of it.

        Any other question that it had gets a turn of its own, unless that could run a tool a second time.
        """
        was_at_work = live.running and not live.stopped
        if mute:
            live.mute()
        if not was_at_work:
            return
        live.stop()
        has_acted = live.has_acted or (live.resumed and any(call.begun for call in live.turn.calls))
        # After another member's retry, the asker would pay for what they had not wanted.
        if not (has_acted or live.turn.retried_by or live.turn.replaces):
            await self._db.write(turns.hand_back, live.conversation.id, live.id)
            self.wake(live.conversation.id)

    async def drop_queue(self, conversation_id: int) -> None:
        """Stop the reply and drop the waiting questions of a thread that has been closed."""
        if any(live.conversation.id == conversation_id for live in self._shown):
            waived = await self._db.write(turns.waive_questions, conversation_id)
            if live := self.running_in(conversation_id):
                if waived:
                    live.remark(Phrase("This thread was closed, so the questions that were waiting got no answer."))
                live.stop()

    async def halt(self, guild_id: int, is_meant: Callable[[Conversation, Member], bool], why: Phrase) -> None:
        """Stop these members' replies in these conversations, and drop their waiting questions."""

        async def waive(sql: Sql) -> set[int]:
            waived = set()
            for conversation_id, member in await turns.waiting_in(sql, guild_id):
                conversation = await conversations.get(sql, conversation_id)
                if conversation and is_meant(conversation, member):
                    await turns.waive_questions_of(sql, conversation_id, member.id)
                    waived.add(conversation_id)
            return waived

        waived = await self._db.write(waive)
        for live in self._shown:
            if live.running and live.conversation.guild_id == guild_id:
                if live.conversation.id in waived:
                    live.remark(Phrase("Questions that were waiting here will get no answer."))
                if any(is_meant(live.conversation, member) for member in (live.turn.asker, live.turn.payer)):
                    live.stop(why)

    async def redeliver(self, conversation_id: int) -> None:
        """Try again to show what was postponed there."""
        async with self._writers[conversation_id]:
            for turn_id in await self._db.read(turns.undelivered_in, conversation_id):
                await self._show_stored(turn_id)

    def abandon(self, conversation_ids: Collection[int]) -> None:
        for live in self._shown:
            if live.conversation.id in conversation_ids:
                live.abandon()

    async def retry(self, conversation_id: int, payer: Member, model: str, *, turn_id: int = 0) -> None:
        """Replace the last turn with a new one. With `turn_id`, only if that is still the last."""
        if discarded := await self._db.write(self._turn_factory.retry, conversation_id, payer, model, turn_id):
            self._show(discarded)
        self.wake(conversation_id)

    async def recover(self, shards: Shards) -> None:
        """Take up what an earlier process left unfinished in these shards."""
        for turn_id, guild_id in await self._db.read(turns.undelivered):
            if shards.serves(guild_id):
                await self._show_stored(turn_id)
        for conversation_id, guild_id in await self._db.read(turns.awaiting_answer):
            if shards.serves(guild_id):
                self.wake(conversation_id)

    async def idle(self) -> None:
        """Wait until every turn has been written and shown."""
        await self._tasks.join()

    async def close(self, grace: float = 0) -> None:
        """Start no more turns, and give the running ones some time. The next start recovers the rest."""
        self._closing = True
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and not all(map(_awaits_moderator, self._shown)):
            await asyncio.sleep(0.05)
        await self._tasks.close()

    async def _work(self, conversation_id: int) -> None:
        try:
            while conversation_id in self._woken and not self._closing:
                self._woken.discard(conversation_id)
                live, another_is_due = await self._db.write(self._next_turn, conversation_id)
                if another_is_due:
                    self._woken.add(conversation_id)
                if live:
                    await self._run(live)
        finally:
            self._workers.discard(conversation_id)

    async def _run(self, live: LiveTurn) -> None:
        current_ids.set((live.conversation.id, live.id))
        self._show(live)
        try:
            with working_for(live.conversation.guild_id, live.turn.payer.id):
                await self._responder.respond(live)
            if live.turn.draft:
                await self._db.write(drafting.finish, live)
            elif live.withheld:
                await self._db.write(turns.drop_unseen, live.turn)
            elif live.turn.replaces and live.turn.state is TurnState.DONE:
                await self._take_down(live.turn.replaces)
        except Exception:
            if live.running:  # it will never end, so nobody may wait for that
                live.abandon()
            raise
        finally:
            if live.withheld:
                live.abandon()
            live.ended.set()
        for observer in self.observers:
            observer(live)

    async def _take_down(self, turn_id: int) -> None:
        """Have the posts of a turn deleted that a retry has replaced."""
        replaced = await self._db.read(stored_turn, turn_id)
        if replaced and replaced.turn.state is TurnState.REPLACED:
            self._show(replaced)

    async def _next_turn(self, sql: Sql, conversation_id: int) -> tuple[LiveTurn | None, bool]:
        """Begin the turn that is due, if one is, and tell whether another question waits behind it."""
        live = await self._turn_factory.next_turn(sql, conversation_id)
        return live, bool(live and await turns.next_question(sql, conversation_id))

    async def _show_stored(self, turn_id: int) -> None:
        live = await self._db.read(stored_turn, turn_id)
        if live is None or any(other.id == turn_id for other in self._shown):
            return
        if live.turn.draft:
            await self._db.write(drafting.finish, live)
        elif live.withheld:
            await self._db.write(turns.drop_unseen, live.turn)
        else:
            self._show(live)

    def _show(self, live: LiveTurn) -> None:
        self._shown.append(live)
        if not live.running:
            live.ended.set()
        self._tasks.spawn(self._deliver(live))

    async def _deliver(self, live: LiveTurn) -> None:
        current_ids.set((live.conversation.id, live.id))
        in_line = self._writers[live.conversation.id]
        try:
            if live.turn.draft:  # which is shown as a stored turn, once staff have sent it
                await live.ended.wait()
                return
            # The next turn may already be asking the model, but it is shown only after this one.
            await in_line.acquire()
            self._tasks.spawn(_release_after(live.placed, in_line))
            if live.withheld:
                await live.released.wait()
            await self._front_end.ports.presenter.present(live)
            await live.ended.wait()
            if not live.postponed:
                await self._db.write(turns.mark_delivered, live.turn)
        except Exception:
            await live.ended.wait()  # it stays within reach of Stop and of approvals
            raise
        finally:
            self._shown.remove(live)
            live.placed.set()


async def _release_after(event: asyncio.Event, lock: asyncio.Lock) -> None:
    try:
        await event.wait()
    finally:
        lock.release()


def _awaits_moderator(live: LiveTurn) -> bool:
    return {call.state for call in live.turn.calls if not call.settled} == {CallState.WAITING}
