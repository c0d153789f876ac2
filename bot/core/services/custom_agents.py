"""Manages the agents that a server's managers define, each of which is based on one of the owner's agents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.policy.agents import Agents
from bot.domain.agents import Agent, CustomAgent
from bot.domain.errors import Refusal
from bot.domain.phrases import Name, Phrase
from bot.domain.rules import Actor
from bot.domain.text import clean, folded, one_line
from bot.store import custom_agents
from bot.store.database import Database, Sql
from bot.store.moderation import changes

MAX_AGENTS = 25
MAX_NAME = 40
MAX_DESCRIPTION = 100
MAX_INSTRUCTIONS = 4000  # all that a form takes

_MADE = Phrase("made the agent {name}, on {base}")
_CHANGED = Phrase("changed the agent {name}, on {base}")


@dataclass(frozen=True)
class AgentEdits:
    """Holds the changes that a manager asks for in a custom agent. A field that is None keeps its value."""

    base: str | None = None
    description: str | None = None
    model: str | None = None
    role_id: int | None = None


@dataclass(frozen=True)
class CustomAgents:
    """Backs `/server agent`: creates, changes and removes a server's own agents.

    A change is first checked and saved as a draft, and takes effect once the manager has submitted its instructions.
    """

    _db: Database
    _access: Access
    _agents: Agents
    _masker: Masker

    async def listed(self, guild_id: int) -> list[CustomAgent]:
        """Returns a server's custom agents, including those that the owner's later changes have made unusable."""
        return await self._db.read(custom_agents.of_server, guild_id)

    def bases(self) -> list[Agent]:
        return [agent for agent in self._agents.configured.agents.values() if agent.can_be_a_base]

    async def draft(self, actor: Actor, name: str, edits: AgentEdits) -> tuple[int, CustomAgent]:
        await self._access.check(actor, Rank.MANAGER)
        others = await self.listed(actor.guild_id)
        custom = _named(others, name) or CustomAgent(self._checked_name(name), edits.base or self._usual_base())
        custom = replace(custom, **{key: value for key, value in vars(edits).items() if value is not None})
        custom = replace(
            custom,
            description=one_line(self._masker.mask(custom.description), MAX_DESCRIPTION),
            role_id=0 if custom.role_id == actor.guild_id else custom.role_id,  # the role that everyone holds
        )
        self._check(custom, others)
        base = self._agents.configured.agents[custom.base]
        if edits.model and edits.model not in await self._agents.models(base):
            names = {"model": Name(edits.model), "base": Name(base.name)}
            raise Refusal(Phrase("{model} is not a model of {base}. Pick one from the list.", names))
        if edits.base and not edits.model and custom.model not in await self._agents.models(base):
            custom = replace(custom, model="")
        return await self._db.write(custom_agents.add_draft, actor.guild_id, custom), custom

    async def finish(self, actor: Actor, draft_id: int, instructions: str) -> CustomAgent:
        async def store(sql: Sql) -> CustomAgent:
            await self._access.check_in(sql, actor, Rank.MANAGER)
            custom = await custom_agents.take_draft(sql, actor.guild_id, draft_id)
            if custom is None:
                raise Refusal(Phrase("That form has expired. Use `/server agent` again."))
            others = await custom_agents.of_server(sql, actor.guild_id)
            before = _named(others, custom.name)
            custom = replace(custom, name=(before or custom).name, instructions=self._masker.mask(instructions).strip())
            self._check(custom, others)
            if custom != before:
                await custom_agents.save(sql, actor.guild_id, custom)
                what = (_CHANGED if before else _MADE).with_values(name=Name(custom.name), base=Name(custom.base))
                await changes.add(sql, actor.guild_id, actor.member.id, what)
            return custom

        if len(instructions) > MAX_INSTRUCTIONS:
            raise Refusal(Phrase("Instructions can have {limit} characters.", {"limit": MAX_INSTRUCTIONS}))
        return await self._db.write(store)

    async def remove(self, actor: Actor, name: str) -> CustomAgent:
        async def store(sql: Sql) -> CustomAgent:
            await self._access.check_in(sql, actor, Rank.MANAGER)
            custom = _named(await custom_agents.of_server(sql, actor.guild_id), name)
            if custom is None:
                raise Refusal(Phrase("{name} is none of this server's own agents.", {"name": Name(name)}))
            await custom_agents.remove(sql, actor.guild_id, custom.name)
            what = Phrase("removed the agent {name}", {"name": Name(custom.name)})
            await changes.add(sql, actor.guild_id, actor.member.id, what)
            return custom

        return await self._db.write(store)

    def _check(self, custom: CustomAgent, others: Sequence[CustomAgent]) -> None:
        if fault := self._agents.fault_of(custom):
            raise Refusal(fault)
        if len(others) >= MAX_AGENTS and not _named(others, custom.name):
            raise Refusal(
                Phrase("A server can have {limit} agents of its own. Remove one first.", {"limit": MAX_AGENTS})
            )

    def _usual_base(self) -> str:
        if not (bases := self.bases()):
            raise Refusal(Phrase("None of the bot owner's agents can be a base."))
        return bases[0].name

    def _checked_name(self, typed: str) -> str:
        name = " ".join(clean(typed).split())
        # Invisible characters would let it pass for another agent, and a name is shown wherever it answers.
        if not (0 < len(name) <= MAX_NAME and name.isprintable() and self._masker.mask(name) == name):
            raise Refusal(Phrase("A name has 1 to {limit} characters, all of them visible.", {"limit": MAX_NAME}))
        return name


def _named(among: Sequence[CustomAgent], name: str) -> CustomAgent | None:
    return next((custom for custom in among if folded(custom.name) == folded(name)), None)
