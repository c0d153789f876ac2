"""`chat`: the same agents, tools and history, in a terminal."""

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

from bot.app import on_signals, open_core
from bot.cli.terminal import TerminalPresenter, operator
from bot.config.load import Config
from bot.core.wiring import Core
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL, Conversation, Message, TurnState
from bot.domain.ids import new_id
from bot.parsing.parser import Parser
from bot.store import conversations, turns

_HELP = "Commands: /agent [NAME], /model [NAME], /retry, /reset, /quit. Ctrl-C stops a reply."
ReadLine = Callable[[str], Awaitable[str]]


async def chat(config: Config, *, afresh: bool) -> None:
    read_line: ReadLine = PromptSession[str]().prompt_async if sys.stdin.isatty() else _read_piped
    async with open_core(config, Parser()) as core:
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
    def __init__(self, core: Core, read_line: ReadLine) -> None:
        self._core = core
        self._read_line = read_line
        self._actor = operator("user")
        self._console = Console(highlight=False)
        core.dispatcher.presenter = TerminalPresenter(self._console, core, self._actor, self._confirm)
        self._conversation = self._new_conversation()

    def say(self, text: str) -> None:
        self._console.print(text, style="dim", markup=False, soft_wrap=True)

    async def begin(self, *, afresh: bool) -> None:
        db = self._core.db
        last = None if afresh else await db.read(conversations.latest_in_terminal)
        turn = await db.read(turns.latest, last.id) if last else None
        # A turn that is still open is another terminal's, or was cut short. Either way it is not ours to go on with.
        if last and not (turn and turn.state is TurnState.RUNNING):
            self._conversation = last
        verb = "Going on with the last chat" if self._conversation is last else "A new chat"
        self.say(f"{verb}, with {self._choice()}.\n{_HELP}\n")

    async def handle(self, line: str) -> None:
        command, _, name = line.partition(" ")
        dispatcher = self._core.dispatcher
        member = self._actor.member
        if command == "/agent":
            await self._pick_agent(name.strip())
        elif command == "/model":
            await self._pick_model(name.strip())
        elif command == "/reset":
            self._conversation = self._new_conversation(self._conversation.agent, self._conversation.model)
            self.say("Starting afresh.")
        elif command == "/retry":
            await self._await_reply(dispatcher.retry(self._conversation, member))
        elif command[1:].isalpha() and command.startswith("/"):
            self.say(_HELP)
        elif line:
            await self._await_reply(dispatcher.submit(self._conversation, [Message(new_id(), member, line)]))

    async def _await_reply(self, start: Awaitable[None]) -> None:
        with on_signals(self._stop, signal.SIGINT):
            await start
            await self._core.dispatcher.idle()

    def _stop(self) -> None:
        if live := self._core.dispatcher.running_in(self._conversation.id):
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
        agents = self._core.catalog.agents
        if name not in agents:
            raise Refusal(f"The agents are: {', '.join(agents)}.")
        await self._switch(name, agents[name].model)

    async def _pick_model(self, name: str) -> None:
        agent, _ = self._core.catalog.resolve(self._conversation.agent, "")
        models = await self._core.catalog.models(agent)
        if name not in models:
            raise Refusal(
                f"The models are: {', '.join(models)}." if models else f"{agent.name} has no choice of model."
            )
        await self._switch(agent.name, name)

    async def _switch(self, agent: str, model: str) -> None:
        self._conversation = replace(self._conversation, agent=agent, model=model)
        await self._core.db.write(conversations.choose, self._conversation, agent, model)
        self.say(f"Now using {self._choice()}.")

    def _new_conversation(self, agent: str = "", model: str = "") -> Conversation:
        conversation_id = new_id()
        return Conversation(conversation_id, TERMINAL, conversation_id, self._actor.member.id, agent, model)

    def _choice(self) -> str:
        agent, model = self._core.catalog.resolve(self._conversation.agent, self._conversation.model)
        return f"{agent.name} ({model})" if model else agent.name
