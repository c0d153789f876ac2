"""This module has `threadwise chat`, which offers the same agents, tools and history in a terminal."""

import asyncio
import io
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from dataclasses import replace

from prompt_toolkit import PromptSession
from rich.console import Console

from bot.app import on_signals, open_for_the_terminal
from bot.cli.knowledge import sync_one
from bot.cli.terminal import TerminalPresenter, harmless, operator
from bot.config.load import Config
from bot.core.offline import OFFLINE
from bot.core.services.choices import Choice
from bot.core.wiring import Core
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Message
from bot.domain.ids import new_id
from bot.domain.knowledge import OWNER, SourceKind
from bot.domain.phrases import verbatim
from bot.domain.places import Addressee, Pick, Place, PlaceKind
from bot.features.knowledge.service import Knowledge
from bot.features.knowledge.sync import KnowledgeSync

_HELP = "Commands: /agent [NAME], /model [NAME], /retry, /reset, {of_features}/quit. Ctrl-C stops a reply."
ReadLine = Callable[[str], Awaitable[str]]
_MCP_SECONDS = 60  # the chat has only just started them, and its first question may need their tools


async def chat(config: Config, *, afresh: bool) -> None:
    read_line: ReadLine = PromptSession[str]().prompt_async if sys.stdin.isatty() else _read_piped
    async with open_for_the_terminal(config) as core:
        session = _Chat(core, read_line)
        await session.begin(afresh=afresh)
        while True:
            try:
                line = (await read_line("> ")).strip()
                if line in ("/quit", "/exit"):
                    return
                await session.handle(line)
            except Refusal as refusal:
                session.say(str(refusal))
            except (EOFError, KeyboardInterrupt):
                return


async def _read_piped(prompt: str) -> str:
    # A daemon thread, because a read of an idle pipe cannot be interrupted and must not hold up the exit.
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()
    pipe = io.FileIO(sys.stdin.fileno(), closefd=False)
    threading.Thread(target=lambda: line.set_result(pipe.readline()), daemon=True).start()
    if data := await asyncio.wrap_future(line):
        return data.decode("utf-8-sig", "replace")
    raise EOFError


class _Chat:
    """Carries out the lines that are typed in one terminal chat."""

    def __init__(self, core: Core, read_line: ReadLine) -> None:
        self._core = core
        self._read_line = read_line
        self._actor = operator("user")
        self._console = Console(highlight=False)
        presenter = TerminalPresenter(self._console, core, self._actor, self._confirm)
        core.front_end.attach(replace(OFFLINE, presenter=presenter))
        self._commands = {name: own for feature in core.features for name, own in feature.terminal_commands().items()}
        self._help = _HELP.format(of_features="".join(f"{command.usage}, " for command in self._commands.values()))
        self._place = _place(new_id())
        self._carried_over = Pick()  # into a new chat, which is not stored before its first message

    def say(self, text: str) -> None:
        self._console.print(text, style="dim", markup=False, soft_wrap=True)

    async def begin(self, *, afresh: bool) -> None:
        await self._sync_knowledge()
        verb = "A new chat"
        if not afresh and (last := await self._core.conversations.last_in_terminal()):
            self._place = _place(last.id)
            verb = "Going on with the last chat"
        choice = await self._choice()
        self.say(f"{verb}, with {_named(choice)}.\n{self._help}\n")
        await self._core.toolbox.wait_for_servers(choice.agent.tools, _MCP_SECONDS)

    async def handle(self, line: str) -> None:
        command, _, name = line.partition(" ")
        if command == "/agent":
            await self._pick_agent(name.strip())
        elif command == "/model":
            await self._pick_model(name.strip())
        elif command == "/reset":
            await self._start_afresh()
        elif command in self._commands:
            self.say(harmless(await self._commands[command].run(self._actor, name.strip())))
        elif command == "/retry":
            await self._await_reply(self._retry())
        elif command[1:].isalpha() and command.startswith("/"):
            self.say(self._help)
        elif line:
            await self._await_reply(self._ask(line))

    async def _sync_knowledge(self) -> None:
        """Read the owner's folders again, and sites that have never been read."""
        await self._core.features.get(KnowledgeSync).settle()
        for source in await self._core.features.get(Knowledge).sources_of(OWNER):
            if source.kind is SourceKind.FOLDER or not source.synced_at:
                await sync_one(self._core, source, Console(highlight=False, markup=False, style="dim"))

    async def _ask(self, line: str) -> None:
        conversations = self._core.conversations
        intent = await conversations.classify(self._place, Addressee.NOBODY)
        admission = await conversations.admit(self._actor, self._place, intent, at=clock.now(), pick=self._carried_over)
        await conversations.submit(admission, [Message(new_id(), self._actor.member, line)])

    async def _await_reply(self, start: Awaitable[None]) -> None:
        with on_signals(self._stop, signal.SIGINT):
            await start
            await self._core.dispatcher.idle()

    def _stop(self) -> None:
        if live := self._core.dispatcher.running_in(self._place.id):
            live.stop()

    async def _confirm(self, question: str) -> bool:
        if not sys.stdin.isatty():
            self.say(f"{question} [y/N]")
        try:
            return (await self._read_line(f"{question} [y/N] ")).strip().lower() in ("y", "yes")
        except EOFError:
            return False
        except KeyboardInterrupt:
            self._stop()
            return False

    async def _pick_agent(self, name: str) -> None:
        agents = (await self._core.agents.roster(TERMINAL)).agents
        if name not in agents:
            raise Refusal(verbatim(f"The agents are: {', '.join(agents)}."))
        await self._switch(Pick(name, agents[name].model))

    async def _pick_model(self, name: str) -> None:
        agent = (await self._choice()).agent
        models = await self._core.agents.models(agent)
        if not models:
            raise Refusal(verbatim(f"{agent.name} has no choice of model."))
        if name not in models:
            raise Refusal(verbatim(f"The models are: {', '.join(models)}."))
        await self._switch(Pick(agent.name, name))

    async def _switch(self, pick: Pick) -> None:
        choice = await self._core.controls.choose(self._actor, self._place, pick)
        self._carried_over = Pick()
        self.say(f"Now using {_named(choice)}.")

    async def _start_afresh(self) -> None:
        kept = await self._choice()
        self._place = _place(new_id())
        self._carried_over = Pick(kept.agent.name, kept.model)
        self.say("Starting afresh.")

    async def _retry(self) -> None:
        if not (await self._choice()).is_stored:
            raise Refusal(verbatim("There is no question here to answer again."))
        await self._core.controls.retry(self._actor, self._place)

    async def _choice(self) -> Choice:
        return await self._core.choices.at(self._actor, self._place, self._carried_over)


def _place(conversation_id: int) -> Place:
    return Place(conversation_id, PlaceKind.ONE_TO_ONE, conversation_id)


def _named(choice: Choice) -> str:
    return f"{choice.agent.name} ({choice.model})" if choice.model else choice.agent.name
