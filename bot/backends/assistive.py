"""Implements the dialect for the Assistive Chat Messages API.

Its deltas are flat, and one response may hold several messages.
"""

from collections.abc import Iterator
from dataclasses import replace

from bot.backends.assembly import CallAssembler
from bot.backends.chat_format import chat_messages, chat_tools
from bot.backends.dialect import Dialect, parse
from bot.backends.failures import stream_failure
from bot.backends.replay import NativeCalls
from bot.domain.agents import server_tool_name
from bot.domain.prompts import Event, Prompt, TextDelta
from bot.domain.text import Json, as_text


class Assistive(Dialect):
    """Builds an Assistive request, and reads its response.

    Calls that the provider runs look like those that the bot must run. Only the former have a result in the stream.
    """

    path = "/chat/messages"
    models_path = ""

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self._built_in = [server_tool_name(tool) for tool in prompt.server_tools]
        self._calls = CallAssembler()
        self._result: Json | None = None  # the tool message that is being read
        self._in_text = False
        self._gap = ""

    def request(self) -> Json:
        prompt = self.prompt
        messages = chat_messages(prompt, NativeCalls.ALL)
        body: Json = {"model": prompt.model, "messages": messages, "stream": prompt.agent.stream}
        optional = {"tools": self._built_in, "custom_tools": chat_tools(prompt)}
        return body | {name: value for name, value in optional.items() if value}

    def read(self, frame: str) -> Iterator[Event]:
        if frame in ("[DONE]", "[END]"):
            self.complete = self.over = frame == "[END]"
            yield from self._end_message()
        else:
            yield from self._read_delta(parse(frame))

    def read_whole(self, body: Json) -> Iterator[Event]:
        if "messages" not in body:
            raise stream_failure(body)
        for message in body["messages"]:
            yield from self._read_delta(message)
            yield from self._end_message()

    def _read_delta(self, delta: Json) -> Iterator[Event]:
        if delta.get("error"):
            raise stream_failure(delta)
        if self._result is None and (delta.get("role") in ("tool", "function") or delta.get("tool_call_id")):
            self._result = {"content": []}
        text = as_text(delta.get("content"))
        if self._result is not None:
            self._result["content"].append(text)
            self._result |= {name: delta[name] for name in ("tool_call_id", "name") if delta.get(name)}
            return
        if text:
            yield TextDelta(self._gap + text)
            self._in_text = True
            self._gap = ""
        older_form = [{"function": delta["function_call"]}] if delta.get("function_call") else []
        for call in delta.get("tool_calls") or older_form:
            function = call.get("function") or {}
            event = self._calls.fragment(
                call.get("id"), call.get("index"), function.get("name"), function.get("arguments")
            )
            # The two kinds of call look alike. One that gets a result in the stream was the provider's after all.
            yield replace(event, by_provider=event.name in self._built_in)
            self._in_text = False
            self._gap = ""

    def _end_message(self) -> Iterator[Event]:
        if result := self._result:
            yield from self._calls.result(result.get("tool_call_id"), result.get("name"), "".join(result["content"]))
        self._result = None
        self._gap = "\n\n" if self._in_text else ""
