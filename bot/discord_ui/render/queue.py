"""Renders a moderator's position in the review queue: the current item with its buttons, or the end of the queue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.services.review_queue import MOST_COUNTED, Position
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post, Style
from bot.discord_ui.render.records import DRAFT_BUTTONS, record_embeds
from bot.domain.phrases import Name, Phrase, plural
from bot.domain.records import CallRecord, Conduct, QueueKind, Record


@dataclass(frozen=True)
class Spot:
    """Names an item of the queue and the filter that is in force, as the target of a button carries them."""

    subject_id: int
    kind: QueueKind | None = None

    @classmethod
    def parse(cls, target: str) -> "Spot":
        subject_id, _, kind = target.partition(":")
        return cls(int(subject_id), QueueKind(kind) if kind else None)

    def __str__(self) -> str:
        return f"{self.subject_id}:{self.kind}" if self.kind else str(self.subject_id)

    def button(self, label: str, step: str, style: Style = Style.GREY) -> Button:
        return Button(label, "queue", f"{step}:{self}", style)


def queue_post(position: Position, outcome: str, of_features: Sequence[Button]) -> Post:
    """Returns the message of `/audit review`. `outcome` says what the last button has done."""
    item = position.item
    spot = Spot(item.id if item else 0, position.kind)
    back = [spot.button("Back", "back")] if position.has_previous else []
    clear = [spot.button("Clear routine calls", "clear", Style.BLUE)] if position.routine else []
    if item is None:
        lines = _ending(position)
        rows = [[*back, *([spot.button("Start again", "again", Style.BLUE)] if position.skipped else [])], clear]
    else:
        lines = _heading(position, item)
        onwards = spot.button("Skip", "skip") if item.queued_as else spot.button("Next", "next")
        rows = [list(_actions(item, spot)), [*back, onwards, Button("Details", "inspect", item.id)]]
        suspend = [spot.button("Suspend", "suspend", Style.RED)] if item.member_id else []
        rows.append([*suspend, *of_features, *clear])  # a phone has room for about three buttons in a row
    content = "\n".join([*([f"-# {outcome}"] if outcome else []), *lines])
    return Post(content, record_embeds(item) if item else (), tuple(tuple(row) for row in rows if row))


def _actions(item: Record, spot: Spot) -> Iterator[Button]:
    if item.queued_as is QueueKind.DRAFT:
        yield from (spot.button(label, step, style) for label, step, style in DRAFT_BUTTONS)
        return
    if item.queued_as:
        yield spot.button("Mark reviewed", "review", Style.GREEN)
    yield spot.button("Flag", "flag")
    yield spot.button("Unhide", "unhide") if item.hidden else spot.button("Hide", "hide")


def _heading(position: Position, item: Record) -> Iterator[str]:
    facts = [f"**{_about(position.left)} left**", _why(item)]
    if position.skipped:
        facts.append(f"{position.skipped:,} skipped")
    yield " · ".join(filter(None, facts))
    if position.routine and position.kind is None:
        yield "-# " + marked_up(Phrase("Routine calls among them: {count}.", {"count": _about(position.routine)}))
    if position.conduct != Conduct():
        flags = plural("{count} flag", "{count} flags", position.conduct.flags)
        suspensions = plural("{count} suspension", "{count} suspensions", position.conduct.suspensions)
        text = "This member has had {flags} and {suspensions}."
        yield marked_up(Phrase(text, {"flags": flags, "suspensions": suspensions}))
    if position.held_by:
        yield f"<@{position.held_by}> has this one open too."


def _about(count: int) -> str:
    return f"{count:,}+" if count >= MOST_COUNTED else f"{count:,}"


def _why(item: Record) -> str:
    if item.queued_as is QueueKind.FAILED and isinstance(item, CallRecord):
        return item.call.state
    return "" if item.queued_as is QueueKind.OTHER else item.queued_as or "dealt with"


def _ending(position: Position) -> Iterator[str]:
    if position.skipped:
        yield f"**{position.skipped:,} left**, which you have passed over."
    elif position.kind:
        yield "✅ " + marked_up(Phrase("Nothing is left of the kind {kind}.", {"kind": Name(position.kind)}))
    else:
        yield "✅ **Nothing is left to review.**"
    if position.own:
        yield f"Your own, which another moderator has to review: {position.own:,}."
