"""Changes the settings that moderators and managers give their server. Each change is recorded with who made it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from bot.core.masking import Masker
from bot.core.policy.access import Access, Rank
from bot.core.policy.billing import warn_of_spending
from bot.core.policy.budgets import Budgets, BudgetStatus
from bot.core.turn.dispatcher import Dispatcher
from bot.domain import clock
from bot.domain.blocklist import Blocklist
from bot.domain.errors import Refusal
from bot.domain.history import Conversation
from bot.domain.ids import id_at
from bot.domain.members import Member
from bot.domain.money import in_dollars
from bot.domain.phrases import ChannelMention, Moment, Name, Phrase, RoleMention, Value
from bot.domain.rules import Actor, Limits, Pause, Rule, ServerRules, Shards
from bot.domain.text import folded
from bot.store import post_cleanup, rate_limits, servers
from bot.store.database import Database, Sql
from bot.store.moderation import changes, grants

K = TypeVar("K")
V = TypeVar("V")

MAX_RULES = 200  # of each kind

_ACCESS_CHANGES = {
    True: Phrase("allowed {it}"),
    False: Phrase("blocked {it}"),
    None: Phrase("cleared the rule for {it}"),
}
_WATCH_CHANGES = {
    None: Phrase("began to watch for {it}"),
    True: Phrase("blocked {it}"),
    False: Phrase("had {it} watched, and not blocked"),
}
_NO_LIMIT = Phrase("no limit")
_PAUSED = Phrase("Stopped, because a moderator has paused the bot.")
_BLOCKED = Phrase("Stopped, because this server no longer lets me answer this.")


@dataclass(frozen=True)
class Servers:
    """Backs `/server`: reads and changes a server's rules.

    Each method that changes the rules checks the member's rank, and returns the new rules.
    """

    _db: Database
    _access: Access
    _budgets: Budgets
    _dispatcher: Dispatcher
    _masker: Masker
    _limits: Limits
    blocklists: dict[int, Blocklist] = field(default_factory=dict)  # of the servers that have one, for every post
    languages: dict[int, str] = field(default_factory=dict)  # of those that have chosen one

    async def recall(self, shards: Shards) -> None:
        """Loads the blocklists and languages, before the first post. Only this process changes them."""
        for guild_id, rules in (await self._db.read(servers.all_rules, shards)).items():
            self._remember(guild_id, rules)

    async def rules(self, guild_id: int) -> ServerRules:
        return await self._db.read(servers.rules, guild_id)

    async def set_log(self, actor: Actor, channel_id: int, ping_role_id: int) -> ServerRules:
        if ping_role_id == actor.guild_id:  # which is the id of the role that everyone holds
            raise Refusal(Phrase("I will not ping everyone. Pick a moderators' role."))
        what = Phrase("switched the log off")
        if channel_id:
            what = Phrase("set the log channel to {channel}")
            if ping_role_id:
                what = Phrase("set the log channel to {channel}, pinging {role}", {"role": RoleMention(ping_role_id)})
            what = what.with_values(channel=ChannelMention(channel_id))
        changed = await self._set(actor, what, log_channel_id=channel_id, ping_role_id=ping_role_id)
        if not channel_id:
            await self._db.write(post_cleanup.add_open_entries, actor.guild_id)
        return changed

    async def set_digest(self, actor: Actor, enabled: bool) -> ServerRules:
        """Switches the log's weekly digest. Switching it on once more keeps its day."""
        rules = await self.rules(actor.guild_id)
        if not enabled:
            return await self._set(actor, Phrase("switched the weekly digest off"), digest_since=0)
        if not rules.log_channel_id:
            raise Refusal(Phrase("The digest needs a log channel. Name one with `channel`."))
        since = rules.digest_since or int(clock.now())
        return await self._set(actor, Phrase("switched the weekly digest on"), digest_since=since)

    async def note_log_readers(self, guild_id: int, channel_id: int, role_ids: Collection[int]) -> None:
        """Records which roles of ordinary members can read the log, and warns the log whenever those change."""
        roles = tuple(map(RoleMention, sorted(role_ids)[:10]))
        warning = Phrase(
            "Ordinary members can read this log: {roles}. They see who uses, reports and changes what.",
            {"roles": roles},
        )
        state = " ".join(map(str, [channel_id, *sorted(role_ids)])) if roles else ""
        await self._db.write(changes.warn, guild_id, "log readers", state, warning if roles else None)

    async def set_language(self, actor: Actor, locale: str) -> ServerRules:
        """Sets the language of the bot's public texts and of the knowledge. Empty means the server's own locale."""
        what = Phrase("set the language to {language}", {"language": Name(locale)})
        if not locale:
            what = Phrase("set the language to the server's own")
        rules = await self._set(actor, what, language=locale)
        self._remember(actor.guild_id, rules)
        return rules

    async def set_reads_above(self, actor: Actor, reads: bool) -> ServerRules:
        what = Phrase("switched reading the messages above a mention off")
        if reads:
            what = Phrase("switched reading the messages above a mention on")
        return await self._set(actor, what, reads_above=reads)

    async def set_server_tokens(self, actor: Actor, limit: int | None) -> ServerRules:
        what = Phrase("set the server's daily tokens to {limit}", {"limit": _tokens(limit)})
        return await self._set(actor, what, server_tokens=limit)

    async def set_member_tokens(self, actor: Actor, limit: int | None, *, role_id: int = 0) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            return replace(rules, role_tokens=with_entry(rules.role_tokens, role_id, limit))

        if role_id:
            what = Phrase(
                "set the daily tokens of {role} to {limit}", {"limit": _tokens(limit), "role": RoleMention(role_id)}
            )
            return await self.change(actor, Rank.MANAGER, what, change)
        what = Phrase("set each member's daily tokens to {limit}", {"limit": _tokens(limit)})
        return await self._set(actor, what, member_tokens=limit)

    async def set_monthly_cost(self, actor: Actor, limit: int | None) -> ServerRules:
        amount = _NO_LIMIT if limit is None else in_dollars(limit)
        what = Phrase("set the monthly spending to {limit}", {"limit": amount})
        rules = await self._set(actor, what, monthly_cost=limit)
        await self._db.write(warn_of_spending, actor.guild_id, self._limits)
        return rules

    async def set_access(
        self,
        actor: Actor,
        allowed: bool | None,
        categories: Mapping[int, int],
        *,
        channel_id: int = 0,
        role_id: int = 0,
    ) -> ServerRules:
        """Allows or blocks a channel or a role, and stops the replies that are now blocked.

        With None, the rule is removed. `categories` maps each channel's id to its category's.
        """

        def change(rules: ServerRules) -> ServerRules:
            target = channel_id or role_id
            before = rules.channels if channel_id else rules.roles
            after = with_entry(before, target, allowed)
            closing = rules.closing_blocks if allowed is False else rules.closing_blocks - {target}
            if allowed is False and before.get(target) and not any(after.values()):
                closing |= {target}
            rules = replace(rules, closing_blocks=closing)
            return replace(rules, channels=after) if channel_id else replace(rules, roles=after)

        def is_blocked(conversation: Conversation, member: Member) -> bool:
            places = (conversation.id, conversation.channel_id, categories.get(conversation.channel_id, 0))
            return not (rules.admits_channel(places) and rules.admits_roles(member.role_ids))

        what = _ACCESS_CHANGES[allowed].with_values(
            it=ChannelMention(channel_id) if channel_id else RoleMention(role_id)
        )
        rules = await self.change(actor, Rank.MANAGER, what, change)
        await self._dispatcher.halt(actor.guild_id, is_blocked, _BLOCKED)
        return rules

    async def set_moderator_role(self, actor: Actor, role_id: int, *, moderates: bool) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            others = rules.moderator_roles - {role_id}
            return replace(rules, moderator_roles=others | {role_id} if moderates else others)

        if moderates and role_id == actor.guild_id:
            raise Refusal(Phrase("That would make everyone a moderator. Pick another role."))
        what = (
            Phrase("let {role} moderate the bot") if moderates else Phrase("took moderating the bot away from {role}")
        )
        return await self.change(actor, Rank.MANAGER, what.with_values(role=RoleMention(role_id)), change)

    async def set_tool_rule(self, actor: Actor, pattern: str, rule: Rule) -> ServerRules:
        """Sets the rule for a tool or a pattern, and withdraws its approvals that stood for a whole thread."""

        def change(rules: ServerRules) -> ServerRules:
            return replace(rules, tools=with_entry(rules.tools, pattern, None if rule is Rule.ALLOW else rule))

        tool = Name(self._masker.mask(pattern))
        what = Phrase("set the rule for the tool {tool} to {rule}", {"tool": tool, "rule": rule.value})
        rules = await self.change(actor, Rank.MODERATOR, what, change)
        await self._db.write(grants.withdraw_tools, actor.guild_id, pattern)
        return rules

    async def set_watched(self, actor: Actor, text: str, *, watched: bool, blocked: bool | None = None) -> ServerRules:
        """Starts or stops watching for a text. Unless `blocked` is given, a text that is blocked stays so."""

        def change(rules: ServerRules) -> ServerRules:
            known = {folded(other): other for other in rules.watched}
            if not watched and key not in known:
                raise Refusal(Phrase("That text is not watched. `/server show` lists those that are."))
            known = with_entry(known, key, text if watched else None)
            blocked_keys = set(map(folded, rules.blocked))
            if blocked is not None:
                blocked_keys = blocked_keys | {key} if blocked else blocked_keys - {key}
            still_blocked = tuple(known[other] for other in known if other in blocked_keys)
            return replace(rules, watched=tuple(known.values()), blocked=still_blocked)

        text = " ".join(self._masker.mask(text).split())
        key = folded(text)
        if not text:
            raise Refusal(Phrase("Give the text to watch for."))
        what = (_WATCH_CHANGES[blocked] if watched else Phrase("stopped watching for {it}")).with_values(it=Name(text))
        rules = await self.change(actor, Rank.MODERATOR, what, change)
        self._remember(actor.guild_id, rules)
        return rules

    async def pause(self, actor: Actor, minutes: float | None) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            began_at = rules.pause.began_at if rules.pause and rules.is_paused(now) else now
            return replace(rules, pause=Pause(began_at, ends_at))

        now = clock.now()
        ends_at = None if minutes is None else now + 60 * minutes
        what = Phrase("paused the bot until it is resumed")
        if ends_at:
            what = Phrase("paused the bot until {end}", {"end": Moment(int(ends_at))})
        rules = await self.change(actor, Rank.MODERATOR, what, change)
        await self._dispatcher.halt(actor.guild_id, lambda *_: True, _PAUSED)
        return rules

    async def resume(self, actor: Actor) -> ServerRules:
        def change(rules: ServerRules) -> ServerRules:
            if not (rules.pause and rules.is_paused(clock.now())):
                raise Refusal(Phrase("I am not paused here."))
            return replace(rules, pause=replace(rules.pause, ends_at=clock.now()))

        return await self.change(actor, Rank.MODERATOR, Phrase("ended the pause"), change)

    async def is_new_to_the_pause(self, guild_id: int, member_id: int) -> bool:
        """Says whether a member has yet to be told of the pause.

        It returns True only once for each member and pause.
        """

        async def take(sql: Sql) -> bool:
            pause = (await servers.rules(sql, guild_id)).pause or Pause(0)
            return await rate_limits.take(sql, guild_id, member_id, "pause", most=1, since=id_at(pause.began_at))

        return await self._db.write(take)

    async def budget_of(self, actor: Actor) -> BudgetStatus:
        return await self._budgets.status(actor.guild_id, actor.member)

    async def change(
        self, actor: Actor, rank: Rank, what: Phrase, change: Callable[[ServerRules], ServerRules]
    ) -> ServerRules:
        async def store(sql: Sql) -> ServerRules:
            before = await self._access.check_in(sql, actor, rank)
            after = change(before)
            if after != before:
                await servers.save_rules(sql, actor.guild_id, after)
                await changes.add(sql, actor.guild_id, actor.member.id, what)
            return after

        return await self._db.write_durably(store)

    def _remember(self, guild_id: int, rules: ServerRules) -> None:
        self.languages.pop(guild_id, None)
        if rules.language:
            self.languages[guild_id] = rules.language
        self.blocklists.pop(guild_id, None)
        if rules.blocked:
            self.blocklists[guild_id] = rules.blocklist

    async def _set(self, actor: Actor, what: Phrase, **fields: Any) -> ServerRules:
        return await self.change(actor, Rank.MANAGER, what, lambda rules: replace(rules, **fields))


def _tokens(limit: int | None) -> Value:
    return _NO_LIMIT if limit is None else limit


def with_entry(table: Mapping[K, V], key: K, value: V | None) -> dict[K, V]:
    """Returns a copy of the table with this entry, or without it if `value` is None. Refuses more than MAX_RULES."""
    others = {other: kept for other, kept in table.items() if other != key}
    if value is None:
        return others
    if len(others) >= MAX_RULES:
        raise Refusal(Phrase("A server can have {limit} rules of this kind. Remove one first.", {"limit": MAX_RULES}))
    return {**table, key: value}
