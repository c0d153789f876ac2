"""Follows an A2A task through its updates, or through one look after another at the whole of it."""

import hashlib
from collections.abc import Iterator

from bot.backends.a2a.answer import CLOSING, PROGRESS, Answer
from bot.backends.failures import with_quote
from bot.backends.remote import agent_failure
from bot.domain.errors import ProviderError
from bot.domain.phrases import Phrase
from bot.domain.prompts import Event, UsageReport
from bot.domain.text import Json, as_text
from bot.domain.usage import Usage

_ASKS = ("input-required", "auth-required")
_FAILURES = ("failed", "rejected", "canceled", "cancelled")


class TaskReader:
    """Turns what an agent reports about one message into events, and collects its ids for the bookmark."""

    def __init__(self, message_id: str, kept: Json) -> None:
        self.task_id: str = kept.get("task", "")
        self.has_ended = False
        self._message_id = message_id
        self._context_id: str = kept.get("context", "")
        self._shown_before: list[str] = kept.get("shown", [])  # digests of the artifacts of a task that has asked
        self._is_a_reply = bool(self.task_id)
        self._is_asking = False
        self._is_first = True
        self._answer = Answer()
        self._messages: set[str] = set()  # the ids of those that have been taken
        self._artifacts: dict[str, list[Json]] = {}  # their parts, by id
        self._usage: dict[str, Usage] = {}  # by ADK's event

    def read(self, kind: str, content: Json, *, is_streamed: bool) -> Iterator[Event]:
        self._context_id = content.get("contextId") or self._context_id
        self.task_id = (content["id"] if kind == "task" else content.get("taskId")) or self.task_id
        yield from self._usage_in(content)
        match kind:
            case "message" if self._is_first:
                self.has_ended = True
                yield from self._answer.take(CLOSING, content["parts"], append=False)
                yield from self._answer.files()
            case "message":
                yield from self._progress(content)
            case "artifactUpdate":
                yield from self._artifact(content["artifact"], append=bool(content.get("append")))
            case "statusUpdate":
                yield from self._status(content["status"])
            case _:
                yield from self._task(content, is_streamed=is_streamed)
        self._is_first = False

    def bookmark(self) -> Json:
        """Return what the next message needs. It names the task only if that waits for a reply."""
        if not self._context_id and not self._is_asking:
            return {}
        shown = [*self._shown_before, *map(_digest, self._artifacts.values())]
        return {"context": self._context_id} | ({"task": self.task_id, "shown": shown} if self._is_asking else {})

    def _task(self, task: Json, *, is_streamed: bool) -> Iterator[Event]:
        status = task["status"]
        history = task.get("history") or []
        asked_at = [position for position, it in enumerate(history, 1) if it.get("messageId") == self._message_id]
        for message in history[max(asked_at, default=len(history)) :]:
            if message != status.get("message") and message.get("role") in ("agent", "ROLE_AGENT"):
                yield from self._progress(message)
        for artifact in task.get("artifacts") or ():
            if _digest(artifact["parts"]) not in self._shown_before:
                yield from self._artifact(artifact, append=False)
        # A stream may open with the task as it was before this reply, which is still asking.
        if not (is_streamed and self._is_first and self._is_a_reply and _state_of(status) in _ASKS):
            yield from self._status(status)

    def _artifact(self, artifact: Json, *, append: bool) -> Iterator[Event]:
        artifact_id, parts = as_text(artifact.get("artifactId")), artifact.get("parts") or []
        if append:
            self._artifacts.setdefault(artifact_id, []).extend(parts)
        elif parts == self._artifacts.get(artifact_id):
            return
        else:
            self._artifacts[artifact_id] = list(parts)
        yield from self._answer.take(f"artifact {artifact_id}", parts, append=append)

    def _progress(self, message: Json) -> Iterator[Event]:
        identity = f"{message.get('messageId')} {_digest(message['parts'])}"
        if identity not in self._messages:
            self._messages.add(identity)
            yield from self._answer.take(PROGRESS, message["parts"], append=True)

    def _status(self, status: Json) -> Iterator[Event]:
        state, message = _state_of(status), status.get("message")
        self._is_asking = state in _ASKS
        self.has_ended = state in ("completed", *_ASKS, *_FAILURES)
        if not self.has_ended:
            yield from self._progress(message) if message else ()
            return
        parts = message["parts"] if message else []
        if state not in _FAILURES:
            yield from self._answer.take(CLOSING, parts, append=False)
        yield from self._answer.files()
        reason = "".join(part.get("text", "") for part in parts)
        if state == "failed":
            raise agent_failure(reason)
        if state == "rejected":
            raise ProviderError(with_quote(Phrase("The agent declined this."), reason))
        if state in _FAILURES:
            raise ProviderError(with_quote(Phrase("The agent cancelled its work on this."), reason))
        if state == "auth-required" and not parts:
            raise ProviderError(Phrase("The agent wants a login before it goes on, but has not said where."))

    def _usage_in(self, content: Json) -> Iterator[UsageReport]:
        """Add up the tokens that ADK reports for each of its events. A2A itself has no place for them."""
        metadata = content.get("metadata") or (content.get("artifact") or {}).get("metadata") or {}
        if not isinstance(counts := metadata.get("adk_usage_metadata"), dict):
            return
        prompt, cached, output, thoughts = (
            max(0, int(counts.get(f"{name}TokenCount") or 0))
            for name in ("prompt", "cachedContent", "candidates", "thoughts")
        )
        self._usage[as_text(metadata.get("adk_event_id"))] = Usage(
            max(0, prompt - cached), cached, 0, output + thoughts
        )
        yield UsageReport(sum(self._usage.values(), Usage()))


def _state_of(status: Json) -> str:
    """Return a task's state by its name in 0.3."""
    return as_text(status.get("state")).removeprefix("TASK_STATE_").lower().replace("_", "-")


def _digest(parts: list[Json]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
