"""This feature lets agents keep short notes about a member, which only that member's later questions bring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from bot.core.feature import PromptContext, TerminalCommand
from bot.core.live import LiveTurn
from bot.discord_ui.feature import Command, DiscordFeature
from bot.domain.agents import Agent
from bot.domain.phrases import Phrase
from bot.domain.rules import Actor, ServerRules
from bot.domain.tools import Tool
from bot.features import Host
from bot.features.memory.commands import memory_command
from bot.features.memory.notes import REMEMBER, Notes, remembers
from bot.features.memory.prompt import NotesContext
from bot.features.memory.service import Memory


class MemoryFeature(DiscordFeature):
    """Attaches the `remember` tool, the notes in a prompt and `/memory`."""

    tool_names = (REMEMBER,)
    commands: ClassVar[Sequence[Command]] = (memory_command,)

    def __init__(self, host: Host) -> None:
        core = host.core
        self._notes = Notes(host.db, core.front_end)
        self._memory = Memory(host.db, core.access, core.agents, core.masker)
        core.features.provide(self._memory)

    def help_line(self, agents: Sequence[Agent], rules: ServerRules) -> Phrase | None:
        if any(map(remembers, agents)):
            return Phrase("`/memory` what agents remember of you")
        return None

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        return [self._notes.tool(live)] if remembers(agent) else []

    async def prompt_context(self, live: LiveTurn, agent: Agent) -> PromptContext:
        load = partial(self._notes.usable_in, live, agent)
        if usable := await load():
            live.turn = replace(live.turn, note_ids=live.turn.note_ids | {note.id for note in usable})
            await self._notes.mark_used(usable)
        return NotesContext(live.turn.asker, usable, load)

    def terminal_commands(self) -> Mapping[str, TerminalCommand]:
        return {"/memory": TerminalCommand("/memory [clear]", self._list_in_the_terminal)}

    async def _list_in_the_terminal(self, actor: Actor, option: str) -> str:
        if option == "clear":
            await self._memory.remove(actor, await self._memory.notes_of(actor))
        return "\n".join(f"- {note.text}" for note in await self._memory.notes_of(actor)) or "There are no notes."
