"""This module keeps notes about a member, and says where each may be used."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.live import LiveTurn
from bot.core.ports import FrontEnd
from bot.domain import clock
from bot.domain.agents import Agent
from bot.domain.errors import Refusal, ToolError
from bot.domain.ids import DAY, id_at, new_id
from bot.domain.notes import MAX_NOTE_LENGTH, MAX_NOTES, Note
from bot.domain.phrases import Phrase
from bot.domain.rules import Rule, ServerRules
from bot.domain.text import Json, clean, folded
from bot.domain.tools import Output, Tool, TurnContext
from bot.store import notes, servers, turns
from bot.store.database import Database, Sql

REMEMBER = "remember"
_DESCRIPTION = (
    "Keep a short note about the member who is asking, for their later conversations: a lasting fact or a wish of "
    "theirs, such as their set-up or how they like answers. Never a secret, and nothing about other people."
)
_SCHEMA = {
    "type": "object",
    "properties": {"note": {"type": "string", "description": f"One fact, in at most {MAX_NOTE_LENGTH} characters"}},
    "required": ["note"],
    "additionalProperties": False,
}


def remembers(agent: Agent) -> bool:
    """Tell whether the agent lists the tool by its very name, so that no pattern switches it on."""
    return REMEMBER in agent.tools


def uses_notes(agent: Agent, rules: ServerRules) -> bool:
    """Tell whether the agent gets notes. A server that denies the tool has switched off the old notes too."""
    return remembers(agent) and rules.rule_for(REMEMBER, agent) is not Rule.DENY


async def keep(sql: Sql, note: Note) -> None:
    """Store a note, unless the member has it already. Raises a Refusal past a limit."""
    if not 0 < len(note.text) <= MAX_NOTE_LENGTH:
        raise Refusal(Phrase("A note has 1 to {limit} characters.", {"limit": MAX_NOTE_LENGTH}))
    others = await notes.of_member(sql, note.guild_id, note.member_id)
    place = (note.channel_id, note.thread_id)
    if any(folded(own.text) == folded(note.text) and (own.channel_id, own.thread_id) == place for own in others):
        return
    if len(others) >= MAX_NOTES:
        raise Refusal(
            Phrase(
                "A member can have {limit} notes. One has to be removed first, with `/memory`.", {"limit": MAX_NOTES}
            )
        )
    await notes.add(sql, note)


@dataclass(frozen=True)
class Notes:
    """Loads the asker's notes for a turn, and provides the `remember` tool."""

    _db: Database
    _front_end: FrontEnd

    async def usable_in(self, live: LiveTurn, agent: Agent) -> tuple[Note, ...]:
        place = live.conversation
        if not (remembers(agent) and uses_notes(agent, await self._db.read(servers.rules, place.guild_id))):
            return ()
        found = await self._db.read(notes.of_member, place.guild_id, live.turn.asker.id, with_hidden=False)
        if place.guild_id <= 0:  # where there is no audience but the member
            return tuple(found)
        in_reach = (note for note in found if note.thread_id in (0, place.id))
        return tuple(note for note in in_reach if self._front_end.may_show(note.channel_id, place.channel_id))

    async def mark_used(self, used: Sequence[Note]) -> None:
        """Keep these notes from expiring. Each is written to once a day at most."""
        yesterday = id_at(clock.now() - DAY)
        if due := [note for note in used if max(note.id, note.used_at) < yesterday]:
            await self._db.write(notes.mark_used, due)

    def tool(self, live: LiveTurn) -> Tool:
        async def store(sql: Sql, note: Note) -> None:
            if not await turns.is_in_force(sql, live.id):  # its member may just have been forgotten
                raise Refusal(Phrase("This reply has been erased."))
            await keep(sql, note)

        async def run(arguments: Json, context: TurnContext) -> Output:
            typed = clean(arguments["note"])
            call_id = next(call.id for call in reversed(live.turn.calls) if call.personal and call.query == typed)
            thread_id = context.thread_id if live.conversation.private else 0
            text = " ".join(typed.split())
            note = Note(new_id(), context.guild_id, context.asker.id, context.channel_id, thread_id, call_id, text)
            try:
                await self._db.write(store, note)
            except Refusal as refusal:
                raise ToolError(str(refusal)) from None
            kept = Phrase("Kept. `/memory` lists the notes, and removes them.")
            return Output(str(kept), caption=kept)

        return Tool(REMEMBER, _DESCRIPTION, _SCHEMA, run, personal=True)
