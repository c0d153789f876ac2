"""This feature lets agents read and search a server's channels, as far as everyone in their thread may."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import ClassVar

from bot.core.feature import Material, PromptContext
from bot.core.live import LiveTurn
from bot.discord_ui.feature import DiscordFeature, Listeners, Subcommand
from bot.discord_ui.invocations import DiscordServices, Invocation
from bot.domain.agents import Agent
from bot.domain.errors import ToolError
from bot.domain.history import Conversation
from bot.domain.phrases import Phrase
from bot.domain.rules import Rule, ServerRules
from bot.domain.tools import Tool
from bot.domain.turns import Turn
from bot.features import Host
from bot.features.reading import queries
from bot.features.reading.discord_ui import commands
from bot.features.reading.discord_ui.access import ServerAccess
from bot.features.reading.discord_ui.messages import Messages
from bot.features.reading.discord_ui.reader import DiscordReader
from bot.features.reading.prompt import MessagesContext
from bot.features.reading.results import TOOL_NAMES, ChatMessage, Reference, references_in
from bot.features.reading.tools import ReadingTools

_ONLY_THIS_CONVERSATION = "You see only this conversation and your tools' results: never guess what else was said."
_SWITCHED_OFF = "You cannot read or search channels until a manager runs `/server reading enabled:True`."


class ReadingFeature(DiscordFeature):
    """Attaches `read_channel`, `search_messages`, the messages' words in a prompt, and `/server reading`."""

    tool_names = TOOL_NAMES
    default_tools = TOOL_NAMES
    server_commands: ClassVar[Sequence[Subcommand]] = (commands.reading,)

    def __init__(self, host: Host) -> None:
        self._db = host.db
        self._servers = host.core.servers
        self._access: ServerAccess | None = None  # without Discord there is nothing to read

    def connect(self, services: DiscordServices) -> Listeners:
        self._access = ServerAccess(services)
        return self._access.listeners()

    async def server_settings(self, invocation: Invocation) -> Sequence[str]:
        return [commands.described(invocation.rules)]

    async def highest_source_number(self, live: LiveTurn, agent: Agent) -> int:
        if not _could_read(live.conversation, agent):
            return 0
        return await self._db.read(queries.highest_number, live.conversation.id)

    def help_line(self, agents: Sequence[Agent], rules: ServerRules) -> Phrase | None:
        if rules.reads_channels and any(agent.lists(name) for agent in agents for name in TOOL_NAMES):
            return Phrase("Ask what you have missed: I can read the channels that everyone in your thread can.")
        return None

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        if not await self._rules_if_on(live.conversation, agent):
            return ()
        tools = ReadingTools(live, partial(self._open_reader, live, agent))
        return [tool for tool in tools.both() if agent.lists(tool.name)]

    async def limitations(self, live: LiveTurn, agent: Agent, offered: Collection[str]) -> Sequence[str]:
        conversation = live.conversation
        if conversation.guild_id <= 0 or any(name in offered for name in TOOL_NAMES):
            return ()
        if _could_read(conversation, agent) and not (await self._servers.rules(conversation.guild_id)).reads_channels:
            return [_ONLY_THIS_CONVERSATION, _SWITCHED_OFF]
        return [_ONLY_THIS_CONVERSATION]

    async def prompt_context(self, live: LiveTurn, agent: Agent) -> PromptContext:
        return MessagesContext(live, partial(self._recall, live.conversation, live.turn, agent))

    async def material_in(self, conversation: Conversation, agent: Agent, turns: Sequence[Turn]) -> Sequence[Material]:
        if not (references := references_in(turns)):
            return ()
        # A server's chat is never public. The model's own answers may still repeat a message that is gone.
        found = await self._recall(conversation, turns[-1], agent, references)
        return [Material(""), *(Material(message.text) for message in found.values())]

    def note_data_changed(self) -> None:
        if self._access:
            self._access.cache.clear()

    async def _rules_if_on(self, conversation: Conversation, agent: Agent) -> ServerRules | None:
        """Return the server's rules if this agent may read there."""
        if not _could_read(conversation, agent):
            return None
        rules = await self._servers.rules(conversation.guild_id)
        has_a_tool = any(agent.lists(name) and rules.rule_for(name, agent) is not Rule.DENY for name in TOOL_NAMES)
        return rules if rules.reads_channels and has_a_tool else None

    async def _messages_for(self, conversation: Conversation, turn: Turn, agent: Agent) -> Messages | None:
        if not (self._access and (rules := await self._rules_if_on(conversation, agent))):
            return None

        async def readable_among(authors: Mapping[int, int]) -> set[int]:
            return await self._db.read(queries.readable_among, conversation.guild_id, authors)

        return self._access.messages_for(conversation, turn, rules, readable_among)

    async def _open_reader(self, live: LiveTurn, agent: Agent) -> DiscordReader:
        if not (messages := await self._messages_for(live.conversation, live.turn, agent)):
            raise ToolError("this server cannot be read now. A manager may have switched that off.")
        return DiscordReader(messages, live.turn.question_id)

    async def _recall(
        self, conversation: Conversation, turn: Turn, agent: Agent, references: Sequence[Reference]
    ) -> dict[int, ChatMessage]:
        messages = await self._messages_for(conversation, turn, agent)
        return await messages.recall(references) if messages else {}


def _could_read(conversation: Conversation, agent: Agent) -> bool:
    """Tell whether the conversation is in a server, and the agent has one of the tools."""
    return conversation.guild_id > 0 and any(map(agent.lists, TOOL_NAMES))
