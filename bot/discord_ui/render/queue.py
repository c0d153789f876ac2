"""Renders a moderator's position in the review queue: the current item with its buttons, or the end of the queue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.core.services.review_queue import MOST_COUNTED, Position
from bot.discord_ui.languages import plain
from bot.discord_ui.render.cards import state_in_a_word
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post, Style
from bot.discord_ui.render.records import DRAFT_BUTTONS, record_embeds
from bot.domain.phrases import Mention, Name, Phrase, Value, plural
from bot.domain.records import CallRecord, Conduct, QueueKind, Record

_REASONS = {
    QueueKind.REPORTED: Phrase("reported"),
    QueueKind.DRAFT: Phrase("draft"),
    QueueKind.DISLIKED: Phrase("disliked"),
    QueueKind.FLAGGED: Phrase("flagged"),
    QueueKind.WATCHED: Phrase("watched"),
    QueueKind.FAILED: Phrase("failed"),
    QueueKind.ROUTINE: Phrase("routine"),
}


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

    def button(self, label: Phrase, step: str, style: Style = Style.GREY) -> Button:
        return Button(label, "queue", f"{step}:{self}", style)


def queue_post(position: Position, outcome: str, of_features: Sequence[Button]) -> Post:
    """Returns the message of `/audit review`. `outcome` says what the last button has done."""
    item = position.item
    spot = Spot(item.id if item else 0, position.kind)
    back = [spot.button(Phrase("Back"), "back")] if position.has_previous else []
    clear = [spot.button(Phrase("Clear routine calls"), "clear", Style.BLUE)] if position.routine else []
    if item is None:
        lines = _ending(position)
        rows = [
            [*back, *([spot.button(Phrase("Start again"), "again", Style.BLUE)] if position.skipped else [])],
            clear,
        ]
    else:
        lines = _heading(position, item)
        onwards = spot.button(Phrase("Skip"), "skip") if item.queued_as else spot.button(Phrase("Next"), "next")
        rows = [list(_actions(item, spot)), [*back, onwards, Button(Phrase("Details"), "inspect", item.id)]]
        suspend = [spot.button(Phrase("Suspend"), "suspend", Style.RED)] if item.member_id else []
        rows.append([*suspend, *of_features, *clear])  # a phone has room for about three buttons in a row
    content = "\n".join([*([f"-# {outcome}"] if outcome else []), *lines])
    return Post(content, record_embeds(item) if item else (), tuple(tuple(row) for row in rows if row))


def _actions(item: Record, spot: Spot) -> Iterator[Button]:
    if item.queued_as is QueueKind.DRAFT:
        yield from (spot.button(label, step, style) for label, step, style in DRAFT_BUTTONS)
        return
    if item.queued_as:
        yield spot.button(Phrase("Mark reviewed"), "review", Style.GREEN)
    yield spot.button(Phrase("Flag"), "flag")
    yield spot.button(Phrase("Unhide"), "unhide") if item.hidden else spot.button(Phrase("Hide"), "hide")


def _heading(position: Position, item: Record) -> Iterator[str]:
    facts = [marked_up(Phrase("**{count} left**", {"count": _about(position.left)})), _why(item)]
    if position.skipped:
        facts.append(marked_up(Phrase("{count} skipped", {"count": position.skipped})))
    yield " · ".join(filter(None, facts))
    if position.routine and position.kind is None:
        yield "-# " + marked_up(Phrase("Routine calls among them: {count}.", {"count": _about(position.routine)}))
    if position.conduct != Conduct():
        flags = plural("{count} flag", "{count} flags", position.conduct.flags)
        suspensions = plural("{count} suspension", "{count} suspensions", position.conduct.suspensions)
        conduct = Phrase("This member has had {flags} and {suspensions}.")
        yield marked_up(conduct.with_values(flags=flags, suspensions=suspensions))
    if position.held_by:
        yield marked_up(Phrase("{member} has this one open too.", {"member": Mention(position.held_by)}))


def _about(count: int) -> Value:
    return Phrase("{count}+", {"count": count}) if count >= MOST_COUNTED else count


def _why(item: Record) -> str:
    if item.queued_as is QueueKind.FAILED and isinstance(item, CallRecord):
        return state_in_a_word(item.call.state)
    if item.queued_as is QueueKind.OTHER:
        return ""
    return plain(_REASONS[item.queued_as] if item.queued_as else Phrase("dealt with"))


def _ending(position: Position) -> Iterator[str]:
    if position.skipped:
        yield marked_up(Phrase("**{count} left**, which you have passed over.", {"count": position.skipped}))
    elif position.kind:
        yield "✅ " + marked_up(Phrase("Nothing is left of the kind {kind}.", {"kind": Name(position.kind)}))
    else:
        yield f"✅ **{marked_up(Phrase('Nothing is left to review.'))}**"
    if position.own:
        yield marked_up(Phrase("Your own, which another moderator has to review: {count}.", {"count": position.own}))
