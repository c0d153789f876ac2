"""Writes a conversation's history as AG-UI messages, each under an id that stays the same from run to run.

A bookmark maps slots to the agent's own ids. A slot is `TEXT` with the number of calls before that text in its round,
or `CALL` or `RESULT` with a call's key.
"""

import base64
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import groupby

from bot.backends.remote import NO_ANSWER
from bot.backends.replay import call_in_words
from bot.domain.calls import CallState, ToolCall
from bot.domain.history import Entry, Message, turn_of
from bot.domain.text import Json, json_object
from bot.domain.tools import api_name
from bot.domain.turns import Break, Part, Text, Turn, TurnState

TEXT = "text:"
CALL = "call:"
RESULT = "result:"
IdsIn = Callable[[Turn, Sequence[Part]], Mapping[str, str] | None]


def messages_of(history: Sequence[Entry], ids_in: IdsIn, waiting: Collection[ToolCall]) -> list[Json]:
    """Return the history's messages. The `waiting` calls go without a result."""
    messages: list[Json] = []
    for turn_id, group in groupby(history, turn_of):
        entries = list(group)
        if said := [entry for entry in entries if isinstance(entry, Message)]:
            messages.append(_user_message(f"{turn_id}-asked", said))
        for turn in (entry for entry in entries if isinstance(entry, Turn)):
            messages += _answer(turn, ids_in, waiting)
    if messages and messages[0]["role"] != "user":  # its question was deleted, and some models refuse such a start
        messages.insert(0, {"id": "start", "role": "user", "content": "[earlier messages are not shown]"})
    return messages


def _user_message(message_id: str, said: Sequence[Message]) -> Json:
    """Join all that was said before one turn, since some agents answer only the last message."""
    text = "\n\n".join(message.spoken for message in said)
    pictures = [
        {
            "type": "image",
            "source": {"type": "data", "value": base64.b64encode(image.data).decode(), "mimeType": image.media_type},
        }
        for message in said
        for image in message.images
    ]
    content = [{"type": "text", "text": text}, *pictures] if pictures else text
    return {"id": message_id, "role": "user", "content": content}


def _answer(turn: Turn, ids_in: IdsIn, waiting: Collection[ToolCall]) -> list[Json]:
    messages: list[Json] = []
    rounds = (list(parts) for is_break, parts in groupby(turn.parts, lambda part: part == Break()) if not is_break)
    for number, parts in enumerate(rounds):
        stem = f"{turn.id}-{number}"
        ids = ids_in(turn, parts)
        if ids is None:
            messages += _in_words(stem, parts)
        else:
            messages += _natively(stem, parts, ids, waiting, was_finished=turn.state is TurnState.DONE)
    if not (turn.running or (messages and messages[-1]["role"] != "user")):  # or the question would look open
        messages.append({"id": f"{turn.id}-unanswered", "role": "assistant", "content": NO_ANSWER})
    return messages


def _in_words(stem: str, parts: Sequence[Part]) -> Iterator[Json]:
    for position, part in enumerate(parts):
        if isinstance(part, ToolCall):
            yield {"id": f"{stem}-{position}", "role": "user", "content": call_in_words(part).text}
        elif isinstance(part, Text) and part.text.strip():
            yield {"id": f"{stem}-{position}", "role": "assistant", "content": part.text}


def _natively(
    stem: str, parts: Sequence[Part], ids: Mapping[str, str], waiting: Collection[ToolCall], *, was_finished: bool
) -> list[Json]:
    steps: list[tuple[Json, list[Json]]] = []  # each of the agent's messages, with the results of its calls
    calls = 0
    for position, part in enumerate(parts):
        own_id = f"{stem}-{position}"
        if isinstance(part, Text) and part.text.strip():
            steps.append(({"id": ids.get(f"{TEXT}{calls}", own_id), "role": "assistant", "content": part.text}, []))
        elif isinstance(part, ToolCall):
            calls += 1
            if part.state is CallState.INTERRUPTED and was_finished and part not in waiting:
                continue  # it stopped on a question, and the turn that brought the reply has it again
            parent_id = ids.get(CALL + part.key)
            if not steps or parent_id not in (None, steps[-1][0]["id"]):
                steps.append(({"id": parent_id or own_id, "role": "assistant"}, []))
            message, results = steps[-1]
            message.setdefault("toolCalls", []).append(_call(part))
            if part not in waiting:
                result = {"role": "tool", "toolCallId": part.key, "content": part.result or "(no output)"}
                results.append({"id": ids.get(RESULT + part.key, f"{own_id}-result")} | result)
    return [each for message, results in steps for each in (message, *results)]


def _call(call: ToolCall) -> Json:
    name = call.name if call.by_provider else api_name(call.name)
    arguments = call.arguments if json_object(call.arguments) is not None else "{}"
    return {"id": call.key, "type": "function", "function": {"name": name, "arguments": arguments}}
