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
    has_calculator = any(tool.name == "calculator" for tool in prompt.tools)
    arithmetic = _SUM.search(question.text) if has_calculator else None
    calls = turn.calls if isinstance(turn, Turn) else []
    if calls and calls[-1].state is CallState.DONE:
        text = f"The calculator says **{calls[-1].result}**."
    elif calls:
        text = "That gave no result."
    elif arithmetic:
        text = "I am scripted and not a model, but this goes to the real calculator."
    else:
        text = _INTRODUCTION
    for word in re.findall(r"\s*\S+", text):
        yield TextDelta(word)
        await asyncio.sleep(1 / _WORDS_A_SECOND)
    if arithmetic and not calls:
        yield CallDelta(f"demo_{turn.id}", "calculator", json.dumps({"expression": arithmetic[0].rstrip(".,")}))
