"""This module calls a channel's helpers, for a member who asks for them or for an agent that gives up."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.feature import Feature
from bot.core.live import LiveTurn
from bot.core.outbox import Outbox
from bot.domain.agents import Agent
from bot.domain.errors import Refusal, ToolError
from bot.domain.history import Handover
from bot.domain.ids import new_id
from bot.domain.notices import Notice, NoticeKind
from bot.domain.phrases import Mention, Phrase, RoleMention
from bot.domain.text import Json
from bot.domain.tools import Output, Tool, TurnContext
from bot.store import cases, conversations, notices, rate_limits, servers
from bot.store.database import Sql

HAND_OVER = "hand_over"
NO_HELPERS = Phrase("This channel has no helpers. A manager can name them with `/server channel`.")
_BY_THE_AGENT = Phrase("{role}, the agent hands {member} over to you.")
_BY_A_MEMBER = Phrase("{role}, {member} asks for a person.")
_DESCRIPTION = (
    "Call this server's human helpers to the thread, and step back. Use it when the member asks for a person, "
    "when the matter needs staff, or when you cannot help. Then tell the member in a sentence."
)
_SCHEMA = {
    "type": "object",
    "properties": {"reason": {"type": "string", "description": "What the helpers need to know, in a sentence"}},
    "required": ["reason"],
}


async def call_helpers(sql: Sql, conversation_id: int, member_id: int, *, by_agent: bool) -> None:
    """Hand a thread over, with a ping that counts against this member. After a Refusal, nothing has changed."""
    conversation = await conversations.get(sql, conversation_id)
    helpers = conversation and (await servers.rules(sql, conversation.guild_id)).at(conversation.channel_ids).helpers
    if not (conversation and helpers):
        raise Refusal(NO_HELPERS)
    if conversation.handover is Handover.CALLED:
        raise Refusal(Phrase("The helpers have already been called to this thread."))
    if not await rate_limits.take_ping(sql, conversation.guild_id, member_id, "handover"):
        raise Refusal(
            Phrase(
                "One member can call the helpers {limit} times an hour. Try again later.",
                {"limit": rate_limits.PINGS_AN_HOUR},
            )
        )
    await conversations.change(sql, conversation_id, handover=Handover.CALLED)
    await cases.add(sql, conversation)
    await cases.note_call(sql, conversation_id)
    call = _BY_THE_AGENT if by_agent else _BY_A_MEMBER
    phrase = call.with_values(role=RoleMention(helpers), member=Mention(member_id))
    await notices.add(sql, Notice(new_id(), conversation.guild_id, conversation_id, phrase, NoticeKind.HANDOVER))


@dataclass(frozen=True)
class HandOver(Feature):
    """Offers the `hand_over` tool in channels that have helpers."""

    tool_names = (HAND_OVER,)
    _outbox: Outbox

    async def tools(self, live: LiveTurn, agent: Agent) -> Sequence[Tool]:
        if not live.here.helpers:
            return ()
        return [Tool(HAND_OVER, _DESCRIPTION, _SCHEMA, self._hand_over, optional=True)]

    async def _hand_over(self, arguments: Json, context: TurnContext) -> Output:
        # The reason stays on the call's card, where moderators can hide it.
        try:
            await self._outbox.write(call_helpers, context.thread_id, context.asker.id, by_agent=True)
        except Refusal as refusal:
            raise ToolError(str(refusal)) from None
        called = Phrase("The helpers have been called.")
        return Output(str(called), caption=called)
