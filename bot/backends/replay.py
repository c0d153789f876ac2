"""Arranges the neutral history in the way that chat APIs insist on: sides alternate, and results follow calls."""

import base64
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.domain.calls import File, ToolCall
from bot.domain.history import Break, Message, Opaque, Text, Turn
from bot.domain.prompts import Prompt
from bot.domain.text import Json, json_object
from bot.domain.tools import wire_name


@dataclass(frozen=True)
class Said:
    """All that members wrote between two answers."""

    text: str
    images: tuple[File, ...] = ()


@dataclass(frozen=True)
class Step:
    """One message of the model. The results of its calls come right after it."""

    parts: tuple[Text | ToolCall | Opaque, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def opaque(self) -> list[Json]:
        return [part.data for part in self.parts if isinstance(part, Opaque)]


def replay(prompt: Prompt) -> list[Said | Step]:
    items: list[Said | Step] = []
    for entry in prompt.history:
        for item in [_said(entry)] if isinstance(entry, Message) else _steps(entry, prompt):
            last = items[-1] if items else None
            if isinstance(item, Said) and isinstance(last, Said):
                items[-1] = Said(f"{last.text}\n\n{item.text}", last.images + item.images)
            elif isinstance(item, Said) and isinstance(last, Step) and last.calls:
                items += [Step((Text("[no answer]"),)), item]  # Mistral refuses a member's words right after a result
            elif isinstance(item, Step) and isinstance(last, Step) and not last.calls:
                items[-1] = Step(last.parts + item.parts)
            elif isinstance(item, Step) and last is None:
                items += [Said("[earlier messages are not shown]"), item]
            else:
                items.append(item)
    return items


def spoken(message: Message) -> str:
    return f"{message.author.name}: {message.body}" if message.author.name else message.body


def data_url(image: File) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def _said(message: Message) -> Said:
    return Said(spoken(message), tuple(message.images))


def _steps(turn: Turn, prompt: Prompt) -> Iterator[Step]:
    own = turn.provider == prompt.agent.provider.name
    kept_whole = {part.call_key for part in turn.parts if isinstance(part, Opaque)} if own else set()
    groups: list[list[Text | ToolCall | Opaque]] = [[]]
    for part in turn.parts:
        match part:
            case Break():
                groups.append([])
            case Text() if part.text.strip():
                if any(isinstance(earlier, ToolCall) and earlier.by_provider for earlier in groups[-1]):
                    groups.append([])
                groups[-1].append(part)
            case ToolCall() if part.key not in kept_whole:
                groups[-1].append(_replayable(part, own))
            case Opaque() if own:
                groups[-1].append(part)
    # Reasoning that led to nothing is refused.
    return (Step(tuple(group)) for group in groups if any(not isinstance(p, Opaque) or p.call_key for p in group))


def _replayable(call: ToolCall, own: bool) -> ToolCall:
    arguments = call.arguments.strip() or "{}"
    return replace(
        call,
        name=wire_name(call.name),
        # Nine letters or digits suit every provider, Mistral too.
        key=call.key if own else hashlib.sha256(str(call.id).encode()).hexdigest()[:9],
        arguments=arguments if json_object(arguments) is not None else json.dumps({"input": arguments}),
        result=call.result if call.result.strip() else "(no output)",
    )
