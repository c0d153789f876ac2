"""Converts the history and the tools into the format of Chat Completions, which Assistive shares."""

from bot.backends.replay import AssistantMessage, NativeCalls, UserMessage, data_url, replay
from bot.backends.schemas import portable
from bot.domain.prompts import Prompt
from bot.domain.text import Json
from bot.domain.tools import api_name


def chat_messages(prompt: Prompt, native: NativeCalls = NativeCalls.THE_BOTS) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": prompt.system}]
    for item in replay(prompt, native):
        messages += [_user(item)] if isinstance(item, UserMessage) else _assistant(item)
    return messages


def chat_tools(prompt: Prompt) -> list[Json]:
    functions = (
        {"name": api_name(tool.name), "description": tool.description, "parameters": portable(tool.schema)}
        for tool in prompt.tools
    )
    return [{"type": "function", "function": function} for function in functions]


def _user(said: UserMessage) -> Json:
    images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in said.images]
    if not images:
        return {"role": "user", "content": said.text}
    return {"role": "user", "content": [{"type": "text", "text": said.text}, *images]}


def _assistant(step: AssistantMessage) -> list[Json]:
    message: Json = {"role": "assistant", "content": step.text or None}
    call_extras: Json = {}
    for data in step.opaque:
        message |= data.get("message", {})
        call_extras |= data.get("calls", {})
    if step.calls:
        message["tool_calls"] = [
            {"id": call.key, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | call_extras.get(call.key, {})
            for call in step.calls
        ]
    return [message, *({"role": "tool", "tool_call_id": call.key, "content": call.result} for call in step.calls)]
