"""Reads the interrupts on which an AG-UI run stops, and writes the answers with which the next run resumes it.

An interrupt that names tool calls asks for their approval, and any other asks the members a question. LangGraph by
default sends a CUSTOM event in place of the protocol's interrupt. Such an interrupt has no id here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.backends.remote import as_json_block
from bot.domain.calls import CallState, ToolCall
from bot.domain.text import Json, as_text, json_object


@dataclass(frozen=True)
class Interrupt:
    """Describes one thing that the agent waits for."""

    id: str
    question: str = ""
    calls: tuple[str, ...] = ()  # the keys of those that it holds
    takes_decisions: bool = False  # as LangChain's HumanInTheLoopMiddleware does, one for each call

    def stored(self) -> Json:
        """Return what the next run needs. The question is left out, since the turn's text has it."""
        return {"id": self.id, "calls": list(self.calls), "takes_decisions": self.takes_decisions}


def interrupts_in(outcome: Json, of_langgraph: Sequence[object], open_calls: Mapping[str, Json]) -> list[Interrupt]:
    """Return a run's interrupts. `open_calls` has the `name` and `args` of each call without a result, by its key."""
    found = []
    for own in outcome.get("interrupts") or ():
        raw = ((own.get("metadata") or {}).get("langgraph") or {}).get("raw")
        said = {name: own[name] for name in ("message", "toolCallId") if own.get(name)}
        found.append(_interrupt(own["id"], said or raw or as_text(own.get("reason")), open_calls))
    return found or [_interrupt("", json_object(as_text(value)) or value, open_calls) for value in of_langgraph]


def _interrupt(interrupt_id: str, value: object, open_calls: Mapping[str, Json]) -> Interrupt:
    match value:
        case {"toolCallId": str(key)} | {"tool_call_id": str(key)}:
            return Interrupt(interrupt_id, calls=(key,))
        case {"action_requests": [_, *_] as actions}:
            return Interrupt(interrupt_id, calls=_keys_of(actions, open_calls), takes_decisions=True)
        case str(question) | {"message": str(question)} | {"question": str(question)}:
            return Interrupt(interrupt_id, question)
        case _:
            return Interrupt(interrupt_id, as_json_block(value))


def _keys_of(actions: Sequence[Json], open_calls: Mapping[str, Json]) -> tuple[str, ...]:
    """Match the actions that LangChain holds to their calls, since it names them only by tool and arguments."""
    keys: list[str] = []
    for action in actions:
        wanted = {"name": action["name"], "args": action.get("args", action.get("arguments"))}
        matching = [key for key, call in open_calls.items() if call == wanted and key not in keys]
        keys.append(matching[0])
    return tuple(keys)


def resumed(body: Json, stored: Sequence[Json], calls: Sequence[ToolCall], reply: str | None) -> Json:
    """Add the answers to a request: the decisions on held calls, and a member's `reply` to each question."""
    by_key = {call.key: call for call in calls}
    payloads = {own["id"]: _decision(own, by_key) if own["calls"] else reply for own in stored}
    if "" in payloads:
        props = body.get("forwardedProps", {})
        return body | {"forwardedProps": props | {"command": {"resume": payloads[""]}}}
    resume = [
        {"interruptId": interrupt_id, "status": "cancelled"}
        if payload is None
        else {"interruptId": interrupt_id, "status": "resolved", "payload": payload}
        for interrupt_id, payload in payloads.items()
    ]
    return body | {"resume": resume}


def _decision(stored: Json, by_key: Mapping[str, ToolCall]) -> Json:
    calls = [by_key[key] for key in stored["calls"]]
    if stored["takes_decisions"]:
        verdicts = [
            {"type": "approve"} if _approved(call) else {"type": "reject", "message": call.result} for call in calls
        ]
        return {"decisions": verdicts}
    return {"approved": True} if _approved(calls[0]) else {"approved": False, "reason": calls[0].result}


def _approved(call: ToolCall) -> bool:
    return bool(call.decided_by) and call.state is not CallState.DENIED
