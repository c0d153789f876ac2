"""Builds the JSON-RPC requests to an A2A agent, and reads the envelopes of its responses."""

import base64
import time
from collections.abc import Iterator
from uuid import uuid4

from bot.backends.a2a.cards import Endpoint
from bot.backends.a2a.reader import TaskReader
from bot.backends.dialect import parse
from bot.backends.failures import with_quote
from bot.backends.remote import NO_ANSWER, RemoteDialect, agent_failure
from bot.backends.replay import call_in_words
from bot.domain.calls import File
from bot.domain.errors import ProviderError, RequestRefused
from bot.domain.history import Entry, Message, turn_of
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, Prompt
from bot.domain.text import Json
from bot.domain.turns import Opaque

_LEGACY_METHODS = {
    "SendStreamingMessage": "message/stream",
    "SendMessage": "message/send",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
}
_LEGACY_KINDS = {"status-update": "statusUpdate", "artifact-update": "artifactUpdate"}
_UNKNOWN_OR_ENDED = (-32001, -32004, -32602)  # what agents say of a task or a context that cannot go on
_UNSUPPORTED_CONTENT = -32005


class A2A(RemoteDialect):
    """Sends an A2A agent what is new to it, and reads its task until that has ended or asks a question.

    Where the agent has to start afresh, it gets the earlier conversation as text ahead of the new messages.
    """

    def __init__(self, prompt: Prompt) -> None:
        super().__init__(prompt)
        self.endpoint = Endpoint(prompt.agent.provider.base_url)  # until the card has been read
        self.has_accepted = False
        self._kept = self.left_off()
        self._message_id = str(uuid4())
        self._reader = TaskReader(self._message_id, self._kept)
        self._last_result: Json = {}
        self._news_at = time.monotonic()

    @property
    def address(self) -> str:
        return self.endpoint.address

    @property
    def running_task(self) -> str:
        """Return the id of the task on which the agent may be working for this request, if there is one."""
        return "" if self.over else self._reader.task_id

    @property
    def silent_seconds(self) -> float:
        """Return for how long the agent has said nothing new."""
        return time.monotonic() - self._news_at

    def request_headers(self) -> dict[str, str]:
        return super().request_headers() | ({} if self.endpoint.is_legacy else {"A2A-Version": "1.0"})

    def request(self) -> Json:
        """Return the request that sends the message or, once the agent has it, one that asks for its task."""
        if self.has_accepted:
            return self._call("GetTask", {"id": self._reader.task_id})
        params = self.prompt.agent.params | {"message": self._message()}
        if self.endpoint.streams and self.prompt.agent.stream:
            return self._call("SendStreamingMessage", params)
        # Stop needs the task's id, so a new task is not waited for. A task that had asked would still seem to ask.
        waits = bool(self._kept.get("task"))
        mode = {"blocking": waits} if self.endpoint.is_legacy else {"returnImmediately": not waits}
        return self._call("SendMessage", params | {"configuration": mode | params.get("configuration", {})})

    def body(self) -> Json:
        return self.request()  # which has the owner's `params` inside its own

    def cancellation(self) -> Json:
        return self._call("CancelTask", {"id": self.running_task})

    def read(self, frame: str) -> Iterator[Event]:
        return self._read(parse(frame), is_streamed=True)

    def read_whole(self, body: Json) -> Iterator[Event]:
        return self._read(body, is_streamed=False)

    def _read(self, response: Json, *, is_streamed: bool) -> Iterator[Event]:
        if error := response.get("error"):
            self.over = not self.has_accepted or is_streamed
            raise self._failure(error)
        kind, content = _unwrapped(response["result"])
        self.has_accepted = True
        if content != self._last_result:
            self._last_result, self._news_at = content, time.monotonic()
        try:
            yield from self._reader.read(kind, content, is_streamed=is_streamed)
        finally:
            self.complete = self.over = self._reader.has_ended
        if self.over:
            yield Opaque(self._reader.bookmark(), bound_to=self.digest)

    def _failure(self, error: Json) -> ProviderError:
        """Return the error for a JSON-RPC error. After a RequestRefused, the message is sent again with less."""
        code = None if self.has_accepted or not isinstance(error, dict) else error.get("code")
        about_pictures = code == _UNSUPPORTED_CONTENT
        if about_pictures or (self._kept and code in _UNKNOWN_OR_ENDED):
            return RequestRefused(
                with_quote(Phrase("The agent refused the message."), error), about_pictures=about_pictures
            )
        return agent_failure(error)

    def _call(self, method: str, params: Json) -> Json:
        if self.endpoint.is_legacy:
            method = _LEGACY_METHODS[method]
        tenant = {"tenant": self.endpoint.tenant} if self.endpoint.tenant else {}
        return {"jsonrpc": "2.0", "id": str(uuid4()), "method": method, "params": params | tenant}

    def _message(self) -> Json:
        unseen = [] if self._kept else [entry for entry in self.before if turn_of(entry) != self.turn.id]
        text = "\n\n".join(message.spoken for message in self.asked)
        if self._kept.get("task") and len(self.asked) == 1:
            text = self.reply
        elif unseen:
            earlier = "\n\n".join(map(_in_words, unseen))
            text = f"[The conversation so far, as background. Do nothing in it again.]\n{earlier}\n[end]\n\n{text}"
        images = [image for entry in (*unseen, *self.asked) if isinstance(entry, Message) for image in entry.images]
        ids = {"contextId": self._kept.get("context"), "taskId": self._kept.get("task")}
        message = {"messageId": self._message_id} | {name: value for name, value in ids.items() if value}
        if self.endpoint.is_legacy:
            parts = [{"kind": "text", "text": text}, *map(_legacy_file_part, images)]
            return message | {"kind": "message", "role": "user", "parts": parts}
        return message | {"role": "ROLE_USER", "parts": [{"text": text}, *map(_file_part, images)]}


def _unwrapped(result: Json) -> tuple[str, Json]:
    """Return a result's kind, by its name in 1.0, and its content."""
    if kind := str(result.get("kind", "")):
        return _LEGACY_KINDS.get(kind, kind), result
    kinds = [kind for kind in ("task", "message", "statusUpdate", "artifactUpdate") if kind in result]
    return (kinds[0], result[kinds[0]]) if kinds else ("task", result)  # GetTask answers with the bare task


def _in_words(entry: Entry) -> str:
    if isinstance(entry, Message):
        return entry.spoken
    return "\n".join([*(call_in_words(call).text for call in entry.calls), f"The agent: {entry.text or NO_ANSWER}"])


def _file_part(file: File) -> Json:
    return {"raw": base64.b64encode(file.data).decode(), "filename": file.name, "mediaType": file.media_type}


def _legacy_file_part(file: File) -> Json:
    content = {"bytes": base64.b64encode(file.data).decode(), "name": file.name, "mimeType": file.media_type}
    return {"kind": "file", "file": content}
