"""Arranges a conversation's history as chat APIs require: user and assistant alternate, and results follow calls."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import assert_never

from bot.domain.calls import File, ToolCall
from bot.domain.prompts import Prompt
from bot.domain.text import Json, json_object
from bot.domain.tools import api_name
from bot.domain.turns import Break, Opaque, Text, Turn

AssistantPart = Text | ToolCall | Opaque


class NativeCalls(Enum):
    """Says which past tool calls are sent in the API's own form for functions. The others are described in words."""

    NONE = auto()
    THE_BOTS = auto()
    ALL = auto()


@dataclass(frozen=True)
class UserMessage:
    """Holds all the text and pictures that came from members between two answers."""

    text: str
    images: tuple[File, ...] = ()


@dataclass(frozen=True)
class AssistantMessage:
    """Holds one message of the model. The results of its tool calls are sent right after it."""

    parts: tuple[AssistantPart, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def opaque(self) -> list[Json]:
        return [part.data for part in self.parts if isinstance(part, Opaque)]


_NO_ANSWER = AssistantMessage((Text("[no answer]"),))


def replay(prompt: Prompt, native: NativeCalls = NativeCalls.THE_BOTS) -> list[UserMessage | AssistantMessage]:
    items: list[UserMessage | AssistantMessage] = []
    unanswered_member = 0
    for entry in prompt.history:
        if isinstance(entry, Turn):
            answer = list(_turn_items(entry, prompt, native))
            unanswered_member = 0 if answer else entry.asker.id
            for item in answer:
                _append(items, item)
            continue
        # Keep members' requests apart, or one would be carried out in another's turn and at that member's cost.
        if unanswered_member and entry.asks and entry.author.id not in (0, unanswered_member):
            _append(items, _NO_ANSWER)
            unanswered_member = 0
        _append(items, UserMessage(entry.spoken, tuple(entry.images)))
    return items


def data_url(image: File) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def pieces_of(part: Text) -> Iterator[tuple[str, Json]]:
    """Split a text into the pieces in which the provider sent it, each with the fields that came with that piece."""
    start = 0
    for block in part.blocks:
        if block.end > start:
            yield part.text[start : block.end], block.fields
        start = block.end
    if start < len(part.text):
        yield part.text[start:], {}


def _append(items: list[UserMessage | AssistantMessage], item: UserMessage | AssistantMessage) -> None:
    last = items[-1] if items else None
    if isinstance(item, UserMessage) and isinstance(last, UserMessage):
        items[-1] = UserMessage(f"{last.text}\n\n{item.text}", last.images + item.images)
    elif isinstance(item, UserMessage) and isinstance(last, AssistantMessage) and last.calls:
        items += [
            _NO_ANSWER,
            item,
        ]  # Mistral refuses a member's words right after a result
    elif isinstance(item, AssistantMessage) and isinstance(last, AssistantMessage) and not last.calls:
        items[-1] = AssistantMessage(last.parts + item.parts)
    elif isinstance(item, AssistantMessage) and last is None:
        items += [UserMessage("[earlier messages are not shown]"), item]
    else:
        items.append(item)


def _turn_items(turn: Turn, prompt: Prompt, native: NativeCalls) -> Iterator[UserMessage | AssistantMessage]:
    own = turn.provider == prompt.agent.provider.name
    if turn.id <= prompt.plain_until:
        own = False
        native = NativeCalls.NONE
    kept_whole = {part.call_key for part in turn.parts if own and isinstance(part, Opaque)}

    step: list[AssistantPart] = []
    for part in turn.parts:
        match part:
            case Break():
                yield from _step_items(step, native)
                step = []
            case Text():
                if part.text.strip() and any(isinstance(earlier, ToolCall) and earlier.by_provider for earlier in step):
                    yield from _step_items(step, native)
                    step = []
                if part.text.strip() or (own and part.blocks):
                    step.append(part if own else Text(part.text))
            case ToolCall():
                if part.key not in kept_whole:
                    step.append(_replayable(part, own))
            case Opaque():
                if own:
                    step.append(part)
            case _:
                assert_never(part)
    yield from _step_items(step, native)

    # No API takes a picture in the model's own message.
    pictures = tuple(picture for call in turn.calls for picture in call.pictures)
    if pictures and not turn.running:
        yield UserMessage(
            f"[what you made in your last answer: {', '.join(picture.name for picture in pictures)}]", pictures
        )


def _step_items(parts: Sequence[AssistantPart], native: NativeCalls) -> Iterator[UserMessage | AssistantMessage]:
    if not any(isinstance(part, Text) and part.text.strip() for part in parts):
        parts = [part for part in parts if not isinstance(part, Text)]  # blank text is taken only beside other text
    in_words = [part for part in parts if isinstance(part, ToolCall) and not _goes_natively(part, native)]
    if any(isinstance(part, ToolCall) and part not in in_words for part in parts):
        # Nothing may come between a call and its result, so the others are told of first.
        yield from map(call_in_words, in_words)
        yield AssistantMessage(tuple(part for part in parts if part not in in_words))
        return
    rest = tuple(part for part in parts if part not in in_words)
    # Reasoning that led to nothing is refused.
    if any(not isinstance(part, Opaque) or part.call_key or part.is_summary for part in rest):
        yield AssistantMessage(rest)
    yield from map(call_in_words, in_words)


def _goes_natively(call: ToolCall, native: NativeCalls) -> bool:
    return native is NativeCalls.ALL or (native is NativeCalls.THE_BOTS and not call.by_provider)


def call_in_words(call: ToolCall) -> UserMessage:
    # From the members' side, because a model imitates what it finds in its own messages.
    return UserMessage(f"[you used the tool {call.name} with {call.arguments}, and it returned: {call.result}]")


def _replayable(call: ToolCall, own: bool) -> ToolCall:
    arguments = call.arguments.strip() or "{}"
    return replace(
        call,
        name=api_name(call.name),
        # Nine letters or digits suit every provider, Mistral too.
        key=call.key if own else hashlib.sha256(str(call.id).encode()).hexdigest()[:9],
        arguments=arguments if json_object(arguments) is not None else json.dumps({"input": arguments}),
        result=call.result if call.result.strip() else "(no output)",
    )
