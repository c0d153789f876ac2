"""Compares an AG-UI agent's snapshots of its messages with the messages that the bot knows."""

from collections.abc import Collection, Sequence

from bot.domain.text import Json


class Snapshots:
    """Finds the messages that a run has added to a snapshot, and those that the agent has dropped or rewritten."""

    def __init__(self, sent: Sequence[Json], dropped: Collection[str]) -> None:
        self.dropped = set(dropped)
        self._dropped_before = set(dropped)
        self._sent = {message["id"]: message for message in sent}

    def news_in(self, snapshot: Sequence[Json]) -> Sequence[Json]:
        """Return the messages after the last one that was sent. An agent may have given those ids of its own."""
        sent = [position for position, message in enumerate(snapshot, 1) if message["id"] in self._sent]
        asked = [position for position, message in enumerate(snapshot, 1) if message["role"] == "user"]
        return snapshot[max(sent or asked, default=0) :]

    def note_dropped(self, snapshot: Sequence[Json], streamed_ids: Collection[str]) -> None:
        """Note the messages that the agent lacks or has changed. It would take them for new ones, or for edits."""
        held = {message["id"]: message for message in snapshot}
        if held.keys().isdisjoint(self._sent):  # so its ids say nothing about what it holds
            return
        rewritten = {
            message_id
            for message_id, message in self._sent.items()
            if message["role"] == "user" and _text_of(message) != _text_of(held.get(message_id, message))
        }
        self.dropped = self._dropped_before | rewritten | ({*self._sent, *streamed_ids} - held.keys())


def _text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
