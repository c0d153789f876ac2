"""What moderators and managers set for their server: its rules, and who is suspended."""

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from bot.core.policy.access import Access, Rank
from bot.core.policy.budgets import Budgets, BudgetStatus
from bot.core.turn.dispatcher import Dispatcher
from bot.domain.errors import Refusal
from bot.domain.rules import Actor, Rule, ServerRules, Suspension
from bot.store import erasure, leftovers, servers
from bot.store.database import Database, Sql

K = TypeVar("K")
V = TypeVar("V")
MAX_RULES = 200  # of each kind


@dataclass(frozen=True)
class Servers:
    """A method that changes the rules checks the member's rank, and returns the rules as they then are."""

    _db: Database
    _access: Access
    _budgets: Budgets
    _dispatcher: Dispatcher

    async def set_log(self, actor: Actor, channel_id: int, ping_role_id: int) -> ServerRules:
        if ping_role_id == actor.guild_id:  # which is the id of the role that everyone holds
            raise Refusal("I will not ping everyone. Pick a moderators' role.")
        changed = await self._change(
            actor, Rank.MANAGER, lambda rules: replace(rules, log_channel_id=channel_id, ping_role_id=ping_role_id)
        )
        if not channel_id:
            await self._db.write(leftovers.add_open_entries_of_guild, actor.guild_id)
        return changed

    async def set_reads_above(self, actor: Actor, reads: bool) -> ServerRules:
        return await self._change(actor, Rank.MANAGER, lambda rules: replace(rules, reads_above=reads))

    async def set_server_tokens(self, actor: Actor, limit: int | None) -> ServerRules:
        return await self._change(actor, Rank.MANAGER, lambda rules: replace(rules, server_tokens=limit))

    async def set_member_tokens(self, actor: Actor, limit: int | None, *, role_id: int = 0) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            if role_id:
                return replace(rules, role_tokens=_with(rules.role_tokens, role_id, limit))
            return replace(rules, member_tokens=limit)

        return await self._change(actor, Rank.MANAGER, change)

    async def set_access(
        self, actor: Actor, allowed: bool | None, *, channel_id: int = 0, role_id: int = 0
    ) -> ServerRules:
        """With None, the rule is removed."""

        def change(rules: ServerRules) -> ServerRules:
            if channel_id:
                rules = replace(rules, channels=_with(rules.channels, channel_id, allowed))
            if role_id:
                rules = replace(rules, roles=_with(rules.roles, role_id, allowed))
            return rules

        return await self._change(actor, Rank.MANAGER, change)

    async def set_moderator_role(self, actor: Actor, role_id: int, *, moderates: bool) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            others = rules.moderator_roles - {role_id}
            return replace(rules, moderator_roles=others | {role_id} if moderates else others)

        if moderates and role_id == actor.guild_id:
            raise Refusal("That would make everyone a moderator. Pick another role.")
        return await self._change(actor, Rank.MANAGER, change)

    async def set_tool_rule(self, actor: Actor, pattern: str, rule: Rule) -> ServerRules:
        stored = None if rule is Rule.ALLOW else rule
        return await self._change(
            actor, Rank.MODERATOR, lambda rules: replace(rules, tools=_with(rules.tools, pattern, stored))
        )

    async def suspend(self, actor: Actor, member_id: int, *, hours: float | None, is_manager: bool) -> Suspension:
        """Suspend a member, and take back what they have asked and not yet had answered."""
        await self._access.check(actor, Rank.MODERATOR)
        if is_manager and not actor.manages_server:
            raise Refusal("Only someone with Manage Server can suspend a member who has it.")
        suspension = Suspension(member_id, actor.member.id, time.time() + hours * 3600 if hours else None)
        in_server = (live for live in self._dispatcher.live if live.conversation.guild_id == actor.guild_id)
        under_way = [live for live in in_server if live.running]

        async def store(sql: Sql) -> Collection[int]:
            await servers.suspend(sql, actor.guild_id, suspension)
            turn_ids = [0, *(live.id for live in under_way)]
            return await erasure.delete_unanswered(sql, actor.guild_id, member_id, turn_ids)

        upset_turns = await self._db.write(store)
        for live in under_way:
            if live.id in upset_turns or member_id in (live.turn.asker.id, live.turn.payer.id):
                await self._dispatcher.withdraw(live)
        return suspension

    async def unsuspend(self, actor: Actor, member_id: int) -> bool:
        """False if the member was not suspended."""
        await self._access.check(actor, Rank.MODERATOR)
        return await self._db.write(servers.unsuspend, actor.guild_id, member_id)

    async def suspensions(self, guild_id: int) -> list[Suspension]:
        return await self._db.read(servers.suspensions, guild_id)

    async def budget_of(self, actor: Actor) -> BudgetStatus:
        return await self._budgets.status(actor.guild_id, actor.member)

    async def _change(self, actor: Actor, rank: Rank, change: Callable[[ServerRules], ServerRules]) -> ServerRules:
        await self._access.check(actor, rank)
        return await self._db.write(servers.change_rules, actor.guild_id, change)


def _with(table: Mapping[K, V], key: K, value: V | None) -> dict[K, V]:
    """The table with this entry, or with None, without it."""
    others = {other: kept for other, kept in table.items() if other != key}
    if value is None:
        return others
    if len(others) >= MAX_RULES:
        raise Refusal(f"A server can have {MAX_RULES} rules of this kind. Remove one first.")
    return others | {key: value}
