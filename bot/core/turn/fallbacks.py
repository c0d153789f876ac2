"""This module chooses the agents that may answer when a turn's own provider fails, and hands the turn to the next."""

from dataclasses import dataclass, replace

from bot.core.live import LiveTurn
from bot.core.policy.agents import Agents
from bot.core.policy.budgets import Budgets
from bot.core.ports import FrontEnd
from bot.core.turn.saving import TurnSaver
from bot.domain.agents import Agent
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase, Remark
from bot.domain.rules import Actor
from bot.domain.turns import Activity
from bot.store import turns
from bot.store.database import Database


@dataclass(frozen=True)
class Lineup:
    """Holds a thread's own agent, the agents that may still stand in for it, and the remarks that are not theirs."""

    own: Agent
    stand_ins: tuple[Agent, ...]
    remarks: tuple[Remark, ...]


@dataclass(frozen=True)
class Fallbacks:
    """Lines up a turn's fallbacks, and changes its agent. The thread's own choice of agent is never changed."""

    _db: Database
    _saver: TurnSaver
    _agents: Agents
    _budgets: Budgets
    _front_end: FrontEnd

    async def line_up(self, live: LiveTurn, agent: Agent) -> Lineup:
        """Return those of the agent's fallbacks that the payer may use, in their order."""
        own, names = agent, agent.fallback
        if not (names or live.resumed):
            return Lineup(own, (), live.turn.remarks)
        roster = (await self._agents.roster(live.conversation.guild_id)).agents
        of_the_thread = roster.get(live.conversation.agent, agent)
        if live.resumed and agent.name in of_the_thread.fallback:  # it stood in before a restart. Lists do not chain
            own, names = of_the_thread, of_the_thread.fallback[of_the_thread.fallback.index(agent.name) + 1 :]
            live.stands_in = True
        stand_ins = [roster[name] for name in names if await self._may_stand_in(live, roster[name])]
        return Lineup(own, tuple(stand_ins), live.turn.remarks)

    async def hand_over(self, live: LiveTurn, lineup: Lineup, agent: Agent) -> None:
        """Give the turn to this agent, with nothing left of what was prepared for the one before."""
        await self._saver.save(live)  # which charges that one for what it has used, such as for a summary
        told = Remark(
            Phrase(
                "{former} is not available now, so this question went to {agent}.",
                {"former": lineup.own.name, "agent": agent.name},
            )
        )
        turn = replace(
            live.turn,
            agent=agent.name,
            model=agent.model,
            provider=agent.provider.name,
            parts=(),
            remarks=(*lineup.remarks, told),
            thought_seconds=0,
            omitted={},
            lookups=(),
            activity=Activity.WORKING,
        )
        live.turn = turn
        live.agent = agent
        live.stands_in = True
        await self._db.write(turns.reassign, turn)

    async def _may_stand_in(self, live: LiveTurn, agent: Agent) -> bool:
        guild_id, payer = live.conversation.guild_id, live.turn.payer
        # A turn stores its members' roles by id alone.
        names = self._front_end.ports.directory.role_names(guild_id, payer.role_ids) if agent.role_names else ()
        if not Actor(payer, guild_id, role_names=frozenset(names)).may_use(agent):
            return False
        if (live.withheld or live.turn.draft) and agent.acts_at_its_provider:  # nothing may act unseen
            return False
        try:
            await self._budgets.check(guild_id, payer, agent, agent.model)
        except Refusal:  # as when a free model would fall back on a paid one
            return False
        return True
