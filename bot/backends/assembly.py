"""Assembles tool calls from streamed fragments, by working out which call each fragment belongs to."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.domain.ids import new_id
from bot.domain.prompts import CallDelta, CallResult
from bot.domain.text import as_text, json_object


@dataclass
class _Call:
    """Holds what has arrived so far of one tool call that has no result yet."""

    key: str
    id: str
    index: object
    name: str = ""
    fragments: list[str] = field(default_factory=list)


class CallAssembler:
    """Matches the fragments and results in one response to their tool calls, and gives each call a unique key.

    Providers leave out ids and indexes, repeat them, or give every call the same, so neither can be trusted alone.
    """

    def __init__(self) -> None:
        self._open: list[_Call] = []
        self._keys: set[str] = set()

    def fragment(self, call_id: object, index: object, name: object, arguments: object) -> CallDelta:
        call_id = as_text(call_id)
        name = as_text(name)
        arguments = as_text(arguments)
        call = self._continued(call_id, index, name, arguments) or self._start(call_id, index)
        if name != call.name and not (call.name and call.fragments):
            call.name += name  # the name may come in pieces too
        if arguments:
            call.fragments.append(arguments)
        return CallDelta(call.key, call.name, arguments)

    def result(
        self, call_id: object, name: object, content: object, index: object = None
    ) -> Iterator[CallDelta | CallResult]:
        """Answer the call with this id, or else the oldest open one that fits."""
        call_id = as_text(call_id)
        name = as_text(name)
        named = [call for call in self._open if call.name == name] or self._open
        fitting = [
            *(call for call in self._open if call_id and call.id == call_id),
            *(call for call in named if index is not None and call.index == index),
            *named,
        ]
        if not fitting:  # the call itself was never announced
            yield self.fragment(call_id, None, name, "")
        call = (fitting or self._open)[0]
        self._open.remove(call)
        yield CallResult(call.key, as_text(content))

    def _continued(self, call_id: str, index: object, name: str, arguments: str) -> _Call | None:
        candidates = [call for call in self._open if call.id == call_id or not call_id]
        at_index = [call for call in candidates if index is None or call.index == index]
        if not at_index:
            return candidates[-1] if candidates and not name else None
        call = at_index[-1]
        if name and call.fragments and not call_id:
            renamed = bool(call.name) and name != call.name
            if renamed or (arguments.strip() and json_object("".join(call.fragments)) is not None):
                return None
        return call

    def _start(self, call_id: str, index: object) -> _Call:
        key = call_id if call_id and call_id not in self._keys else f"call_{new_id()}"
        self._keys.add(key)
        self._open.append(_Call(key, call_id, index))
        return self._open[-1]
