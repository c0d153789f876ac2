"""This module asks the model once for a turn, and again with less of the history if that is what it refuses.

No history may block a thread for good, whatever words a provider has for its objection.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.model.requests import Outdated, Requests
from bot.core.model.turn_builder import TurnBuilder
from bot.core.prompt import omissions
from bot.core.prompt.builder import TOO_LONG, PromptBuilder, remark_unread
from bot.core.prompt.sizing import prompt_size, size
from bot.core.prompt.windows import Windows
from bot.core.turn.saving import TurnSaver
from bot.domain.errors import ContextOverflow, ProviderError, RequestRefused, ToolsRefused
from bot.domain.history import Entry, Message, turn_of
from bot.domain.phrases import Phrase, sentences
from bot.domain.prompts import Ending, Prompt
from bot.domain.turns import Omission, Turn, TurnState
from bot.domain.usage import estimated

log = logging.getLogger(__name__)
_REBUILDS = 10
_SHRINKS = 12  # each to three fifths, which gets from a million tokens to a few thousand
_FITS_ANY_MODEL = 500  # tokens
_FROM_THE_LIKELIEST = (Omission.PROVIDER_DATA, Omission.PICTURES, Omission.FAILED_TURNS)
_PICTURES_FIRST = (Omission.PICTURES, Omission.PROVIDER_DATA, Omission.FAILED_TURNS)


@dataclass(frozen=True)
class Rounds:
    """Gets one response from the model into a turn."""

    saver: TurnSaver
    requests: Requests
    prompts: PromptBuilder
    masker: Masker
    windows: Windows

    async def ask(self, live: LiveTurn, base: Prompt) -> Ending | None:
        for _ in range(_REBUILDS):
            with suppress(Outdated):
                return await self._ask_what_fits(live, base)
        return await self._ask_what_fits(live, base)

    async def _ask_what_fits(self, live: LiveTurn, base: Prompt) -> Ending | None:
        base = replace(base, agent=await self.windows.fitted(base.agent, base.model))
        budget = base.agent.context_tokens
        refused: Prompt | None = None
        failure = ProviderError(TOO_LONG)
        for _ in range(_SHRINKS):
            # A fallback with a smaller window must not cost the thread's own agent its history.
            on_trial = live.stands_in or _is_shortened_on_trial(base, failure)
            try:
                prompt = await self.prompts.fit(live, base, budget, on_trial=on_trial)
            except ContextOverflow as error:  # of a request for a summary
                failure = error
                budget = budget * 3 // 5
                continue
            if refused and prompt_size(prompt) >= prompt_size(refused):
                break
            # Once nothing but a shorter history has helped, the smaller steps are not gone through again.
            attempt = self._read if isinstance(failure, RequestRefused) else self._ask_with_omissions
            try:
                return await attempt(live, prompt)
            except (ContextOverflow, RequestRefused) as error:
                failure = error
            refused = prompt
            budget = min(budget, prompt_size(prompt)) * 3 // 5
            if not await self._shortening_can_help(live, prompt, failure, budget):
                break
        if isinstance(failure, ContextOverflow) and refused and _question_size(refused) > prompt_size(refused) / 2:
            raise ProviderError(sentences(TOO_LONG, failure.phrase))
        raise failure

    async def _ask_with_omissions(self, live: LiveTurn, prompt: Prompt) -> Ending | None:
        try:
            return await self._read(live, prompt)
        except RequestRefused as error:
            refusal = error
        except ToolsRefused:
            if not (prompt.tools and all(tool.optional for tool in prompt.tools)):
                raise
            return await self._ask_without_tools(live, prompt)
        attempts = omissions.worth_trying(prompt, _PICTURES_FIRST if refusal.about_pictures else _FROM_THE_LIKELIEST)
        if not (attempts or _past_may_be_at_fault(prompt)):
            raise refusal
        if refusal.transient and not await self._may_accept_less(live, prompt):
            raise refusal.as_final()  # an outage, and no objection to this request
        if refusal.transient or not refusal.about_pictures:
            attempts.insert(0, {})  # nothing is given up for a refusal that does not happen again
        for omitted in attempts:
            log.info("%s refused the request. Leaving out: %s.", live.turn.provider, ", ".join(omitted) or "nothing")
            lesser = omissions.lessened(prompt, omitted)
            with suppress(RequestRefused):
                ending = await self._read(live, lesser)
                _remember(live, lesser, omitted)
                return ending
        raise refusal

    async def _ask_without_tools(self, live: LiveTurn, prompt: Prompt) -> Ending | None:
        omitted = {Omission.OPTIONAL_TOOLS: live.id}
        lesser = omissions.lessened(prompt, omitted)
        _remember(live, lesser, omitted)
        return await self._ask_with_omissions(live, lesser)

    async def _shortening_can_help(self, live: LiveTurn, prompt: Prompt, failure: ProviderError, budget: int) -> bool:
        """Tell whether to shorten the history. That cannot be undone, so when in doubt, first try the turn alone."""
        if not isinstance(failure, ContextOverflow):
            return _past_may_be_at_fault(prompt) and await self._may_accept_less(live, prompt)
        question_fits = prompt_size(replace(prompt, history=())) + _question_size(prompt) < budget
        if question_fits or not _past(prompt) or _would_run_tools_unseen(prompt):
            return True
        return await self._accepts_the_barest(live, prompt)

    async def _may_accept_less(self, live: LiveTurn, prompt: Prompt) -> bool:
        """Tell whether a smaller request may pass. An agent that acts at its provider is not asked just to see."""
        return prompt.agent.acts_at_its_provider or await self._accepts_the_barest(live, prompt)

    async def _accepts_the_barest(self, live: LiveTurn, prompt: Prompt) -> bool:
        barest = omissions.barest(prompt)
        if _would_run_tools_unseen(prompt) or not await self.requests.is_accepted(live, barest):
            return False
        live.spend({prompt.model: estimated(input=prompt_size(barest))})
        return True

    async def _read(self, live: LiveTurn, prompt: Prompt) -> Ending | None:
        prompt = replace(prompt, revision=live.revision)
        builder = TurnBuilder(live, self.masker, prompt.tools, prompt_size(prompt))
        await self.requests.ask(live, prompt, builder, save=lambda: self.saver.save(live))
        if await self.windows.was_cut(live, prompt, builder.meter.report.usage):
            if prompt.agent.acts_at_its_provider or any(call.by_provider for call in live.turn.calls):
                live.remark(Phrase("This thread was too long for the model's server, which left a part of it out."))
            else:
                builder.withdraw()
                raise Outdated(Phrase("This thread is too long for the model's server, however much I shorten it."))
        return builder.ending


def _remember(live: LiveTurn, accepted: Prompt, omitted: omissions.Omitted) -> None:
    """Store what was left out, so that later requests are not refused first, and their beginning stays the same."""
    live.turn = replace(live.turn, omitted={**live.turn.omitted, **omitted})
    remark_unread(live, accepted.history)
    if omitted.get(Omission.PICTURES, live.id) < live.id:
        live.remark(Phrase("This model refused the earlier pictures in this thread, so it no longer gets them."))
    if Omission.FAILED_TURNS in omitted:
        live.remark(Phrase("The provider refused this thread, so the agent no longer gets the questions that failed."))


def _is_shortened_on_trial(base: Prompt, failure: ProviderError) -> bool:
    """Tell whether nothing has shown that the history is at fault, so that its shortening must not be stored."""
    return base.agent.acts_at_its_provider and isinstance(failure, RequestRefused)


def _question_size(prompt: Prompt) -> int:
    current = prompt.history[-1].id
    return size(entry for entry in prompt.history if isinstance(entry, Message) and entry.turn_id == current)


def _past(prompt: Prompt) -> list[Entry]:
    return [entry for entry in prompt.history if turn_of(entry) != prompt.history[-1].id]


def _past_may_be_at_fault(prompt: Prompt) -> bool:
    past = _past(prompt)
    has_failed_before = any(isinstance(entry, Turn) and entry.state is TurnState.FAILED for entry in past)
    return has_failed_before or size(past) >= _FITS_ANY_MODEL


def _would_run_tools_unseen(prompt: Prompt) -> bool:
    """Tell whether the provider's tools may have run before there is any sign on which to hang up."""
    return prompt.agent.acts_at_its_provider or (bool(prompt.server_tools) and not prompt.agent.stream)
