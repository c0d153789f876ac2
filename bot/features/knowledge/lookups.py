"""Looks a turn's question up before its first request, and lets the model search further."""

from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.domain.agents import Agent
from bot.domain.answers import sources_of
from bot.domain.errors import ToolError
from bot.domain.history import Lookup
from bot.domain.text import Json, clean
from bot.domain.tools import SEARCH_KNOWLEDGE, Output, Tool, TurnContext
from bot.features.knowledge.retriever import Retriever
from bot.store import history
from bot.store.database import Database

PASSAGES = 6  # for each search

_DESCRIPTION = (
    "Search this community's own documents and solved questions. Use it when the passages that you were given do "
    "not answer the question, with other words or for one part of it."
)
_SCHEMA = {
    "type": "object",
    "properties": {"query": {"type": "string", "description": "A few key words, in the documents' language"}},
    "required": ["query"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Lookups:
    """Searches the knowledge for a turn. A turn gets lookups only where its agent has knowledge to search."""

    _db: Database
    _retriever: Retriever

    async def look_up_question(self, live: LiveTurn, agent: Agent) -> None:
        place = live.conversation
        if not live.turn.lookups and (among := await self._retriever.open_to(agent, place.guild_id, place.channel_id)):
            asked, before = await self._db.read(history.words_to_look_up, place, live.turn)
            found = await self._retriever.search(among, asked, PASSAGES, context=before)
            live.turn = replace(live.turn, lookups=(Lookup(tuple(passage.id for passage in found)),))

    def tool(self, live: LiveTurn, agent: Agent) -> Tool:
        async def run(arguments: Json, context: TurnContext) -> Output:
            if not (query := clean(arguments["query"])).strip():
                raise ToolError("the query is empty.")
            among = await self._retriever.open_to(agent, context.guild_id, context.channel_id)
            found = await self._retriever.search(among, query, PASSAGES)
            lookups = live.turn.lookups
            given = {n: number for lookup in lookups for number, n in lookup.numbered.items()}
            if all(lookup.query != query for lookup in lookups):
                new = tuple(passage.id for passage in found if passage.id not in given)
                taken = [*given.values(), *(source.number for source in sources_of(live.turn))]
                live.turn = replace(live.turn, lookups=(*lookups, Lookup(new, 1 + max(taken, default=0), query)))
                if new:
                    return Output("Passages were found, but cannot be given.")  # unless a request puts them here
            return Output("Nothing was found beyond the passages that you have." if found else "Nothing was found.")

        return Tool(SEARCH_KNOWLEDGE, _DESCRIPTION, _SCHEMA, run, optional=True, quiet=True, reads_only=True)
