"""Shows turns in a terminal: streamed Markdown, tool calls as panels, and approval prompts."""

import asyncio
import re
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.markdown import Markdown
from rich.panel import Panel
from rich.text import Text as Styled

from bot.core.live import LiveTurn
from bot.core.services.transcripts import source_in_words
from bot.core.tasks import wait_at_most
from bot.core.wiring import Core
from bot.discord_ui.render.cards import exact_arguments, status_of
from bot.domain.answers import readable, sources_of
from bot.domain.audit import Viewer, Visibility
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.errors import Refusal, ToolError
from bot.domain.history import TERMINAL
from bot.domain.members import Member
from bot.domain.records import Action
from bot.domain.rules import Actor
from bot.domain.text import clip, json_object
from bot.domain.turns import Break, Opaque, Part, Text, Turn, TurnState
from bot.parsing.latex import with_readable_maths
from bot.tools.chart import validate_chart

_COLOURS = {CallState.DONE: "green", CallState.WAITING: "yellow", CallState.FAILED: "red", CallState.DENIED: "red"}
_FRAME_SECONDS = 0.08


def operator(name: str) -> Actor:
    """Returns the Actor for the terminal's user, who counts as a manager because they run the bot."""
    return Actor(Member(1, name), TERMINAL, manages_server=True)


@dataclass(frozen=True)
class TerminalPresenter:
    """Implements the core's Presenter for `threadwise chat`, and asks the user to approve waiting tool calls."""

    console: Console
    core: Core
    actor: Actor
    confirm: Callable[[str], Awaitable[bool]]

    async def present(self, live: LiveTurn) -> None:
        printed = 0
        asked = set[int]()
        while live.turn.state is not TurnState.REPLACED:
            printed, waiting = await self._stream(live, printed, asked)
            if waiting is None:
                saved = await asyncio.to_thread(_save, [file for call in live.turn.calls for file in call.files])
                self.console.print(_ending(live.turn, saved), end="\n\n", soft_wrap=True)
                break
            asked.add(waiting.id)
            self.console.print(_render(waiting))
            approved = await self.confirm(f"Run {harmless(waiting.name)}?")
            with suppress(Refusal):  # it was stopped or has expired meanwhile, as its panel will say
                viewer = Viewer(self.actor, Visibility(TERMINAL, self.actor.member.id, None))
                await self.core.moderation.decide(viewer, waiting.id, Action.APPROVE if approved else Action.DENY)

    async def _stream(self, live: LiveTurn, printed: int, asked: set[int]) -> tuple[int, ToolCall | None]:
        """Print parts as they become final, with the rest redrawn below, until the end or a call to approve."""
        with Live(console=self.console, auto_refresh=False, transient=True) as view:
            while True:
                live.changed.clear()
                turn = live.turn
                while printed < len(turn.parts) and _is_final(turn, printed):
                    if shown := _render(turn.parts[printed]):
                        self.console.print(shown)
                    printed += 1
                waiting = next((c for c in turn.calls if c.state is CallState.WAITING and c.id not in asked), None)
                if not turn.running or live.abandoned or waiting:
                    return printed, waiting
                rest = filter(None, map(_render, turn.parts[printed:]))
                view.update(Group(*rest, Styled(f"{turn.activity}… (Ctrl-C stops)", "dim")), refresh=True)
                await wait_at_most(live.changed, 1)
                await asyncio.sleep(_FRAME_SECONDS)


def _is_final(turn: Turn, position: int) -> bool:
    part = turn.parts[position]
    if not turn.running:
        return True
    if isinstance(part, ToolCall):
        return part.settled
    return position < len(turn.parts) - 1


def _render(part: Part) -> RenderableType | None:
    match part:
        case Text():
            return Markdown(harmless(with_readable_maths(readable(part)))) if part.text.strip() else None
        case ToolCall():
            return None if part.quiet else _panel(part)
        case Opaque() | Break():
            return None


def _panel(call: ToolCall) -> Panel:
    query = clip(call.query, 1000)
    status = status_of(call)
    if call.state is CallState.WAITING:
        query = exact_arguments(call)
        status = "Waiting for your approval"
    body = Styled(harmless(query))
    if call.result:
        body.append("\n→ ", "dim").append(harmless(clip(call.result, 1000)))
    if call.name == "chart" and call.files:
        body = Styled(harmless(_bars(call.arguments)))
    title = Styled(f"{harmless(call.name)} · {status}")
    return Panel(body, title=title, title_align="left", border_style=_COLOURS.get(call.state, "blue"), expand=False)


def _bars(arguments: str) -> str:
    """Draws a chart's first series as bars of text."""
    try:
        chart = validate_chart(json_object(arguments) or {})
    except ToolError:  # it was the owner's own tool of that name
        return clip(arguments, 1000)
    points = [(label, value or 0) for label, value in zip(chart["labels"], chart["series"][0]["values"], strict=True)]
    largest = max(abs(value) for _, value in points) or 1
    width = min(20, max(len(label) for label, _ in points))
    bars = (
        f"{clip(label, width):<{width}} {'█' * round(30 * abs(value) / largest)} {value:g}"
        for label, value in points[:20]
    )
    return "\n".join([chart["title"], *bars])


def _save(files: list[File]) -> list[str]:
    """Put the files into a new temporary folder. Returns a line about each."""
    lines = []
    folder = None
    for number, file in enumerate(files, 1):
        name = re.sub(r"[^\w.-]", "_", file.name)[-60:]
        try:
            folder = folder or Path(tempfile.mkdtemp(prefix="threadwise-"))
            path = folder / (f"{number}-{name}" if (folder / name).exists() else name)
            path.write_bytes(file.data)
            lines.append(f"Saved {path}")
        except OSError as error:
            lines.append(f"{name} could not be saved: {error.strerror}.")
    return lines


def _ending(turn: Turn, saved: list[str]) -> Styled:
    notice = Styled(harmless(f"{turn.notice}\n") if turn.notice else "", "yellow")
    signature = " · ".join(filter(None, (turn.agent, turn.model)))
    lines = [*map(source_in_words, sources_of(turn)), *saved, *map(str, turn.remarks), signature]
    return notice + Styled(harmless("\n".join(lines)), "dim")


def harmless(text: str) -> str:
    """Removes the control characters with which a model or a web page could command the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
