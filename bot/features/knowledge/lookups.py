"""Looks a turn's question up before its first request, and lets the model search further."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from bot.core.live import LiveTurn
from bot.domain.agents import Agent
from bot.domain.errors import ToolError
from bot.domain.knowledge import Passage
from bot.domain.text import Json, clean
from bot.domain.tools import SEARCH_KNOWLEDGE, Output, Tool, TurnContext
from bot.domain.turns import Lookup, passages_by_number
from bot.features.knowledge.prompt import in_reading_order
from bot.features.knowledge.queries import Query, follow_up, query_for
from bot.features.knowledge.retriever import Retriever, Room
from bot.store.database import Database
from bot.store.knowledge import questions
from bot.store.knowledge.questions import Said

FOR_A_QUESTION = Room(passages=40, characters=12_800)
FOR_A_SEARCH = Room(passages=20, characters=6000)

_DESCRIPTION = (
    "Search this community's own documents and solved questions. If you have no passage that answers the question, "
    "search before you give up, in the words that the documents would likely use, such as a setting's name."
)
_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "A few key words, in the documents' language"}},
    "required": ["query"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Lookups:
    """Records in a turn which passages were found for it. It has lookups exactly if its agent has knowledge there."""

    _db: Database
    _retriever: Retriever

    async def look_up_question(self, live: LiveTurn, agent: Agent) -> None:
        place = live.conversation
        if not live.turn.lookups and (among := await self._retriever.open_to(agent, place.guild_id, place.channel_id)):
            asked, before = await self._db.read(questions.said_in, place, live.turn)
            query = await asyncio.to_thread(_query, asked, before, is_unasked=live.withheld)
            found = await self._retriever.search(among, query, FOR_A_QUESTION, is_unasked=live.withheld)
            await self._record(live, found, "")

    def tool(self, live: LiveTurn, agent: Agent) -> Tool:
        async def run(arguments: Json, context: TurnContext) -> Output:
            if not (typed := clean(arguments["query"])).strip():
                raise ToolError("the query is empty.")
            among = await self._retriever.open_to(agent, context.guild_id, context.channel_id)
            found = await self._retriever.search(among, query_for(typed), FOR_A_SEARCH)
            if all(lookup.query != typed for lookup in live.turn.lookups):
                await self._record(live, found, typed)
                if found:
                    return Output("Passages were found, but cannot be given.")  # unless a request puts them here
            return Output("Nothing was found beyond the passages that you have." if found else "Nothing was found.")

        return Tool(SEARCH_KNOWLEDGE, _DESCRIPTION, _SCHEMA, run, optional=True, quiet=True, reads_only=True)

    async def _record(self, live: LiveTurn, found: Sequence[Passage], query: str) -> None:
        """Add a lookup to the turn. A passage keeps the number that it has in the thread, or gets an unused one."""
        earlier = [*await self._db.read(questions.lookups_in_thread, live.conversation.id), *live.turn.lookups]
        numbers = {passage_id: number for number, passage_id in passages_by_number(earlier).items()}
        first_number = max([live.next_source_number, *(lookup.next_number for lookup in earlier)])
        new = (passage.id for passage in in_reading_order(found) if passage.id not in numbers)
        numbers |= dict(zip(new, count(first_number)))
        ids = tuple(passage.id for passage in found)
        lookup = Lookup(ids, first_number, query, tuple(numbers[passage_id] for passage_id in ids))
        live.turn = replace(live.turn, lookups=(*live.turn.lookups, lookup))


def _query(asked: Said, before: Sequence[Said], *, is_unasked: bool) -> Query:
    def query_of(said: Said) -> Query:
        return query_for(said.text, title=said.title, files=said.files, context=query_for(said.quoted).own_text)

    query = query_of(asked)
    return Query() if is_unasked and query.is_vague else follow_up(query, map(query_of, before))
