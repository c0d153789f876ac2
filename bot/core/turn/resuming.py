"""This module decides how a turn goes on after a restart. No tool that may change anything runs twice."""

from collections.abc import Collection
from dataclasses import replace

from bot.domain.calls import CallState, ToolCall
from bot.domain.errors import PhrasedError
from bot.domain.phrases import Phrase, plural
from bot.domain.turns import Break, Turn

MAX_ATTEMPTS = 5  # and one more for each call, since a turn with calls has been getting on
_HELD = (CallState.WAITING, CallState.APPROVED, CallState.DENIED, CallState.EXPIRED)  # for approval, now or before


class Interrupted(PhrasedError):
    """Signals that a restart has left the turn in a state from which it must not go on."""


def resumed_turn(turn: Turn, repeatable: Collection[str]) -> Turn:
    """Return the turn without a last response that was cut short. `repeatable` names the tools that only read."""
    start = max((position + 1 for position, part in enumerate(turn.parts) if isinstance(part, Break)), default=0)
    last_calls = [part for part in turn.parts[start:] if isinstance(part, ToolCall)]
    was_complete = any(map(_was_taken_up, last_calls))
    provider_waits = any(call.by_provider and call.state in _HELD for call in turn.calls)
    for call in turn.calls:
        if call.by_provider and (not (call.settled or provider_waits) or (call in last_calls and not was_complete)):
            raise Interrupted(
                Phrase("Interrupted by a restart. The provider had run a tool, so it was not asked again.")
            )
        if call.state is CallState.RUNNING and call.begun and call.name not in repeatable:
            raise Interrupted(Phrase("Interrupted by a restart. A tool had already started, so it was not run again."))
    if turn.at_provider:
        raise Interrupted(
            Phrase("Interrupted by a restart. The agent may have begun to act, so it was not asked again.")
        )
    is_held_up = any(call.state in (CallState.WAITING, CallState.APPROVED) for call in last_calls)
    if turn.attempts > MAX_ATTEMPTS + len(turn.calls) and not is_held_up:
        raise Interrupted(
            plural(
                "Interrupted by a restart {count} time, so this reply was given up.",
                "Interrupted by a restart {count} times, so this reply was given up.",
                turn.attempts - 1,
            )
        )
    return turn if was_complete else replace(turn, parts=turn.parts[:start])


def _was_taken_up(call: ToolCall) -> bool:
    """Tell whether the bot has begun to deal with a call, which it does only once the response is complete."""
    if call.by_provider:
        return call.state in _HELD
    return call.begun or call.state is not CallState.RUNNING


def is_amid_a_round(turn: Turn) -> bool:
    """Tell whether the turn's last response has come, and its calls or their results are next."""
    return bool(turn.parts) and not isinstance(turn.parts[-1], Break)
