"""A scripted agent, so that an owner can see the bot work before they have a provider."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator

from bot.domain.calls import CallState
from bot.domain.history import Message, Turn
from bot.domain.prompts import CallDelta, Event, Prompt, TextDelta

_NUMBER = r"(?:[a-z]{2,9}\(|[(-]){0,6}\d[\d.,]{0,30}[)!]{0,6}"
_SUM = re.compile(rf"{_NUMBER}(?: ?(?:\*\*|[-+*/^%×÷x]) ?{_NUMBER})+|[a-z]{{2,9}}\(\d[\d.]{{0,30}}\)")
_INTRODUCTION = (
    "I am the **demo** agent: a scripted stand-in, not a model, so I cannot really chat.\n\n"
    "I can show how replies stream in and what a tool call looks like. Give me some arithmetic, such as "
    "`12 * 34 + 56`, and I will hand it to the real calculator tool.\n\n"
    "To talk to a model, the bot's owner runs `threadwise setup`."
)
_WORDS_A_SECOND = 30


async def demo_reply(prompt: Prompt) -> AsyncGenerator[Event, None]:
    turn = prompt.history[-1]
    question = [entry for entry in prompt.history if isinstance(entry, Message)][-1]
    arithmetic = _SUM.search(question.text) if any(tool.name == "calculator" for tool in prompt.tools) else None
    if isinstance(turn, Turn) and turn.calls:
        call = turn.calls[-1]
        text = f"The calculator says **{call.result}**." if call.state is CallState.DONE else "That gave no result."
    else:
        text = "I am scripted and not a model, but this goes to the real calculator." if arithmetic else _INTRODUCTION
    for word in re.findall(r"\s*\S+", text):
        yield TextDelta(word)
        await asyncio.sleep(1 / _WORDS_A_SECOND)
    if arithmetic and isinstance(turn, Turn) and not turn.calls:
        yield CallDelta(f"demo_{turn.id}", "calculator", json.dumps({"expression": arithmetic[0].rstrip(".,")}))
