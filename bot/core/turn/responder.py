"""This module runs one turn: it asks the model, runs its tools, and goes on until the model has answered."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace

from bot.core.feature import Features
from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.model.provider_health import ProviderHealth
from bot.core.policy.access import check_not_paused
from bot.core.policy.agents import Agents
from bot.core.policy.budgets import Budgets
from bot.core.ports import FrontEnd
from bot.core.tasks import log_failure
from bot.core.turn import withholding
from bot.core.turn.failure_notices import notice_for
from bot.core.turn.fallbacks import Fallbacks
from bot.core.turn.resuming import Interrupted, is_amid_a_round, resumed_turn
from bot.core.turn.rounds import Rounds
from bot.core.turn.saving import TurnSaver
from bot.core.turn.tool_runs import ToolRuns
from bot.domain import clock
from bot.domain.agents import Agent
from bot.domain.calls import CallState, ToolCall
from bot.domain.channels import Answers
from bot.domain.errors import ProviderError, Refusal, StorageError, ThreadwiseError
from bot.domain.ids import time_of
from bot.domain.phrases import Phrase, plural, sentences, verbatim
from bot.domain.prompts import Cause, Ending, Prompt
from bot.domain.turns import Activity, Break, Omission, Part, Text, Turn, TurnState
from bot.store import attachments, servers, turns
from bot.store.database import Database

log = logging.getLogger(__name__)
_NO_RESULT = Phrase("The reply ended before this call had a result.")
_CUT_OFF_BY = {
    Cause.LENGTH: "the model's length limit",
    Cause.REFUSAL: "the provider's refusal",
    Cause.BROKEN_OFF: "the provider",
}


@dataclass(frozen=True)
class Responder:
    """Takes a turn from its start, or from where a restart left it, to its ending."""

    db: Database
    saver: TurnSaver
    agents: Agents
    rounds: Rounds
    tools: ToolRuns
    fallbacks: Fallbacks
    health: ProviderHealth
    budgets: Budgets
    masker: Masker
    front_end: FrontEnd
    features: Features
    transcribes: bool  # whether recordings are turned into words

    async def respond(self, live: LiveTurn) -> None:
        """Bring the turn to an ending and store it. If this is cancelled, the stored turn stays open for a restart."""
        async with self.budgets.hold(live):
            state, notice = await self._outcome(live)
            if notice:
                notice = notice.with_words(self.masker.mask)
            if live.turn.replaces and state is not TurnState.DONE:
                live.remark(Phrase("The earlier answer stays."))
            ended = _ended(live.turn, state, notice)
            try:
                await self.saver.save(live, ended)
            except StorageError as error:
                notice = sentences(Phrase("This reply was not saved."), error.phrase)
                live.turn = replace(ended, state=TurnState.FAILED, notice=notice)
                raise
            live.turn = _ended(live.turn, state, notice)  # a moderator may have hidden a call meanwhile

    async def _outcome(self, live: LiveTurn) -> tuple[TurnState, Phrase | None]:
        live.work = asyncio.create_task(self._answer(live))
        if live.stopped:
            live.work.cancel()
        try:
            await live.work
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return TurnState.STOPPED, live.why_stopped
        except Interrupted as reason:
            return TurnState.INTERRUPTED, reason.phrase
        except ProviderError as error:
            log.warning("The turn failed at the provider %s.", live.turn.provider)  # its words may quote a member
            turn = live.turn
            notice = notice_for(error, self.masker, has_text=bool(turn.text), may_have_acted=turn.at_provider)
            return TurnState.FAILED, notice
        except ThreadwiseError as error:
            if isinstance(error, StorageError):  # whose cause is for the owner
                log_failure("The turn", error)
            return TurnState.FAILED, error.phrase
        except Exception as error:
            log_failure("The turn", error)
            return TurnState.FAILED, Phrase("Something went wrong inside the bot. Its log has the details.")
        finally:
            live.work = None
        return TurnState.DONE, None

    async def _answer(self, live: LiveTurn) -> None:
        """Have the turn's agent answer or, if its provider fails before anything has happened, the next in line."""
        agent = (await self.agents.roster(live.conversation.guild_id)).agents.get(live.turn.agent)
        if agent is None:
            raise Refusal(Phrase("This agent is no longer set up. Retry to use another."))
        live.agent = agent
        lineup = await self.fallbacks.line_up(live, agent)
        for stand_in in lineup.stand_ins:
            live.fallback_after = lineup.own.fallback_after
            try:
                return await self._answer_as(live, agent)
            except ProviderError as error:
                if not (error.fault and live.may_fall_back):
                    raise
            await self.fallbacks.hand_over(live, lineup, stand_in)
            agent = stand_in
        live.fallback_after = None
        return await self._answer_as(live, agent)

    async def _answer_as(self, live: LiveTurn, agent: Agent) -> None:
        await self._prepare(live, agent)
        if live.withheld and not any(lookup.passage_ids for lookup in live.turn.lookups):
            return
        bare = Prompt(agent, live.turn.model, "", ())
        base = await self.tools.equip(bare, live)
        was_withheld = live.withheld
        if live.resumed:
            # Only now, or a run of quick restarts would use up the attempts of turns that never got to ask.
            await self.db.write(turns.count_attempt, live.id)
            attempt = replace(live.turn, attempts=live.turn.attempts + 1)
            live.turn = resumed_turn(attempt, [tool.name for tool in base.tools if tool.reads_only])
        has_results = is_amid_a_round(live.turn)
        ending = None if has_results else await self._ask(live, base)
        while (due := _due(live.turn)) or has_results or (ending and ending.cause is Cause.PAUSE):
            if live.turn.parts.count(Break()) >= agent.max_tool_rounds:
                raise Refusal(
                    plural(
                        "The agent reached its limit of {count} round of tool calls without an answer.",
                        "The agent reached its limit of {count} rounds of tool calls without an answer.",
                        agent.max_tool_rounds,
                    )
                )
            await self.tools.run(live, base, due)
            live.add(Break())
            has_results = False
            if was_withheld:
                base = await self.tools.equip(bare, live)
            ending = await self._ask(live, base)
        _check_ending(live, ending)

    async def _prepare(self, live: LiveTurn, agent: Agent) -> None:
        """Do all that comes before an agent's first request."""
        place = live.conversation
        if live.turn.draft and agent.acts_at_its_provider:
            raise Refusal(Phrase("An agent that runs tools of its own writes no drafts."))
        if live.resumed:  # a kill may have come between a pause and the end of its replies
            check_not_paused(await self.db.read(servers.rules, place.guild_id), time_of(live.id))
        await self.budgets.reserve(live, agent)
        if live.withheld and live.here.answers is not Answers.CITED:
            await withholding.release(self.db, live)
        await self.front_end.ensure_synced(place)
        if self.transcribes and (heard := await self.db.read(attachments.heard_in, place.id, live.id)):
            live.turn = replace(live.turn, heard=heard)
        live.highest_number = max([await feature.highest_source_number(live, agent) for feature in self.features])
        for feature in self.features:
            await feature.prepare(live, agent)

    async def _ask(self, live: LiveTurn, base: Prompt) -> Ending | None:
        await self.front_end.ensure_synced(live.conversation)
        provider = base.agent.provider.name
        asked_at = time.monotonic()
        try:
            async with withholding.released_by_a_citation(self.db, live):
                ending = await self.rounds.ask(live, base)
        except ProviderError as error:
            _cancel_open_calls(live, "an error")
            if not _last_round_gave_anything(live.turn):  # an answer that breaks off is no outage
                await self.health.note_failure(provider, base.model, error, live.conversation.guild_id)
            raise
        await self.health.note_success(provider, base.model, asked_at=asked_at)
        # A call that was cut off may look whole, with the arguments that would have narrowed it missing.
        if ending and ending.cause in _CUT_OFF_BY:
            cut_a_call = _cancel_open_calls(live, _CUT_OFF_BY[ending.cause])
            if cut_a_call and ending.cause is Cause.LENGTH:
                raise ProviderError(Phrase("The model reached its length limit in the middle of a tool call."))
        return ending


def _cancel_open_calls(live: LiveTurn, cut_off_by: str) -> bool:
    due = [call for call in live.turn.calls if not call.settled]
    for call in due:
        fate = "has no result" if call.by_provider else "was not run"
        result = f"This call {fate}, because the reply was cut off by {cut_off_by}."
        live.put(_interrupted(call, result))
    return bool(due)


def _interrupted(call: ToolCall, result: str) -> ToolCall:
    return replace(call, state=CallState.INTERRUPTED, result=result, caption=_NO_RESULT, ended_at=clock.now())


def _due(turn: Turn) -> list[ToolCall]:
    """Return the calls that the bot has to run, and those that the provider holds for approval."""
    unsettled = (call for call in turn.calls if not call.settled)
    return [call for call in unsettled if not call.by_provider or call.state is CallState.WAITING]


def _last_round_gave_anything(turn: Turn) -> bool:
    for part in reversed(turn.parts):
        if isinstance(part, Break):
            return False
        if isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()):
            return True
    return False


def _check_ending(live: LiveTurn, ending: Ending | None) -> None:
    answered = _last_round_gave_anything(live.turn)
    if ending and ending.cause is Cause.REFUSAL:
        # Otherwise every later question in the thread would be declined with it.
        live.turn = replace(live.turn, omitted={**live.turn.omitted, Omission.DECLINED_TURNS: live.id})
        live.remark(Phrase("This model no longer gets that question, so that the thread can go on."))
        detail = verbatim(ending.detail) if ending.detail else None
        raise ProviderError(sentences(Phrase("The provider declined to answer this."), detail))
    if ending and ending.cause is Cause.BROKEN_OFF:
        raise ProviderError(
            Phrase(
                "The provider broke this answer off, so it is incomplete. Its reason: {reason}",
                {"reason": ending.detail},
            )
        )
    if ending and not answered:
        raise ProviderError(Phrase("The model reached its length limit before it had written an answer."))
    if ending:
        live.remark(Phrase("The reply reached the model's length limit, so it is cut off."))
        live.turn = replace(live.turn, may_continue=live.channel_id == live.conversation.id)
    if not (answered or any(call.by_provider and call.decided_by for call in live.turn.calls)):  # its card is one
        raise ProviderError(Phrase("The model sent an empty reply."))


def _ended(turn: Turn, state: TurnState, notice: Phrase | None) -> Turn:
    def settled(part: Part) -> Part:
        if not isinstance(part, ToolCall) or part.settled:
            return part
        return _interrupted(part, str(_NO_RESULT))

    return replace(turn, state=state, notice=notice, parts=tuple(map(settled, turn.parts)), activity=Activity.WORKING)
