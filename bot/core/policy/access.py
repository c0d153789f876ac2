"""Checks whether a member may use the bot. Messages, commands, autocomplete, buttons and the terminal all use it."""

from collections import deque
from enum import Enum, auto

from cachetools import TTLCache

from bot.core.policy.served import ServedGuilds
from bot.domain import clock
from bot.domain.errors import Paused, Refusal
from bot.domain.history import TERMINAL
from bot.domain.phrases import Moment, Phrase
from bot.domain.rules import Actor, Limits, ServerRules, Suspension
from bot.store import servers
from bot.store.database import Database, Sql


class Rank(Enum):
    """Says who may use a command or a button, or send a message to the bot."""

    ANYONE = auto()  # not checked at all
    MEMBER = auto()
    MEMBER_OR_MODERATOR = auto()  # a moderator can step in even where they may not ask
    MEMBER_OR_HELPER = auto()  # and so can the place's helpers
    MODERATOR = auto()
    MANAGER = auto()


class Access:
    """Applies the owner's limits, a server's rules and its suspensions to one member."""

    def __init__(self, db: Database, limits: Limits, served: ServedGuilds) -> None:
        self._db = db
        self._served = served
        self._limits = limits
        self._turn_times: TTLCache[int, deque[float]] = TTLCache(100_000, 60)

    async def check(self, actor: Actor, rank: Rank = Rank.MEMBER) -> ServerRules:
        """Raise a Refusal that says why not, or return the server's rules."""
        if rank is Rank.ANYONE or actor.guild_id == TERMINAL:
            return ServerRules()
        await self._served.check(actor)
        return await self._db.read(self.check_in, actor, rank)

    async def check_in(self, sql: Sql, actor: Actor, rank: Rank = Rank.MEMBER) -> ServerRules:
        """Check the server's own rules again inside a transaction, for a member who has passed `check`."""
        if actor.guild_id == TERMINAL:
            return ServerRules()
        rules, suspension = await servers.rules_and_suspension(sql, actor.guild_id, actor.member.id)
        # Managers keep the moderators' commands: they could take the bot's permissions away in any case.
        if suspension and not (actor.manages_server and rank is not Rank.MEMBER):
            raise Refusal(_suspended(suspension))
        if rank is Rank.MANAGER and not actor.manages_server:
            raise Refusal(Phrase("This needs the Manage Server permission."))
        if rank is Rank.MODERATOR and not rules.moderates(actor):
            raise Refusal(Phrase("This is for moderators: members with Manage Messages or a moderator role."))
        as_member = _acts_as_a_member(actor, rank, rules)
        if as_member and not rules.admits_channel(actor.channel_ids):
            raise Refusal(Phrase("This server does not let me answer in this channel."))
        if as_member and not rules.admits_roles(actor.member.role_ids):
            raise Refusal(Phrase("This server does not let members with your roles use me."))
        return rules

    def count_turn(self, actor: Actor, at: float) -> None:
        """Note that the member starts a turn, unless they have started too many in the last minute."""
        if actor.guild_id == TERMINAL:
            return
        times = self._turn_times.get(actor.member.id) or deque(maxlen=self._limits.turns_per_minute)
        if len(times) == times.maxlen and abs(at - times[0]) < 60:
            when = Moment(int(times[0]) + 61, relative=True)
            text = Phrase("Slow down a little: that is too many questions in a minute. Ask again {when}.")
            raise Refusal(text.with_values(when=when))
        times.append(at)
        self._turn_times[actor.member.id] = times


def _acts_as_a_member(actor: Actor, rank: Rank, rules: ServerRules) -> bool:
    if rank is Rank.MEMBER_OR_HELPER:
        return not rules.is_staff(actor)
    return rank is Rank.MEMBER or (rank is Rank.MEMBER_OR_MODERATOR and not rules.moderates(actor))


def check_not_paused(rules: ServerRules, asked_at: float) -> None:
    """Raises Paused if the bot is paused. A question that was asked during a pause is not answered later either."""
    if rules.pause and rules.is_paused(clock.now()):
        if not rules.pause.ends_at:
            raise Paused(Phrase("The moderators have paused me until they resume me. Please ask again after that."))
        end = Moment(int(rules.pause.ends_at))
        raise Paused(Phrase("The moderators have paused me until {end}. Please ask again after that.", {"end": end}))
    if rules.is_paused(asked_at):
        raise Paused(Phrase("I was paused when you asked this. Please ask again."))


def _suspended(suspension: Suspension) -> Phrase:
    if suspension.ends_at is None:
        return Phrase("You are suspended from using this bot until a moderator lifts it.")
    return Phrase("You are suspended from using this bot until {end}.", {"end": Moment(int(suspension.ends_at))})
