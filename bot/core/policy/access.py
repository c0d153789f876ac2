"""The one check for every way in: messages, commands, autocomplete and buttons."""

from collections import deque
from enum import Enum, auto

from cachetools import TTLCache

from bot.domain.errors import Refusal
from bot.domain.history import DIRECT, Conversation
from bot.domain.rules import Actor, Limits, ServerRules, Suspension
from bot.store import servers
from bot.store.database import Database, Sql


class Rank(Enum):
    ANYONE = auto()  # not checked at all
    MEMBER = auto()
    MEMBER_OR_MODERATOR = auto()  # a moderator can step in even where they may not ask
    MODERATOR = auto()
    MANAGER = auto()


class Gate:
    def __init__(self, db: Database, limits: Limits) -> None:
        self._db = db
        self._limits = limits
        self._turn_times: TTLCache[int, deque[float]] = TTLCache(100_000, 60)

    def serves(self, guild_id: int) -> bool:
        if guild_id == DIRECT:
            return self._limits.allow_dms
        return not self._limits.allowed_guilds or guild_id in self._limits.allowed_guilds

    async def check(self, actor: Actor, rank: Rank = Rank.MEMBER) -> ServerRules:
        """Raise a Refusal that says why not, or return the server's rules."""

        async def read(sql: Sql) -> tuple[ServerRules, Suspension | None]:
            return await servers.rules(sql, actor.guild_id), await servers.suspension(
                sql, actor.guild_id, actor.member.id
            )

        if rank is Rank.ANYONE:
            return ServerRules()
        if not self.serves(actor.guild_id):
            where = "in direct messages" if actor.guild_id == DIRECT else "in this server"
            raise Refusal(f"My owner has not switched me on {where}.")
        rules, suspension = await self._db.read(read)
        # Managers keep the moderators' commands, or a suspension could never be undone.
        if suspension and not (actor.manages_server and rank is not Rank.MEMBER):
            until = f"<t:{int(suspension.ends_at)}:f>" if suspension.ends_at else "a moderator lifts it"
            raise Refusal(f"You are suspended from using this bot until {until}.")
        if rank is Rank.MANAGER and not actor.manages_server:
            raise Refusal("This needs the Manage Server permission.")
        if rank is Rank.MODERATOR and not rules.moderates(actor):
            raise Refusal("This is for moderators: members with Manage Messages or a moderator role.")
        as_member = rank is Rank.MEMBER or (rank is Rank.MEMBER_OR_MODERATOR and not rules.moderates(actor))
        if as_member and not rules.admits_channel(actor.channel_ids):
            raise Refusal("This server does not let me answer in this channel.")
        if as_member and not rules.admits_roles(actor.member.role_ids):
            raise Refusal("This server does not let members with your roles use me.")
        return rules

    def count_turn(self, member_id: int, at: float) -> None:
        """Note that the member starts a turn, unless they have started too many in the last minute."""
        times = self._turn_times.get(member_id) or deque(maxlen=self._limits.turns_per_minute)
        if len(times) == times.maxlen and abs(at - times[0]) < 60:
            raise Refusal(
                f"Slow down a little: that is too many questions in a minute. Ask again <t:{int(times[0]) + 61}:R>."
            )
        times.append(at)
        self._turn_times[member_id] = times


def check_steers(actor: Actor, rules: ServerRules, conversation: Conversation) -> None:
    if actor.member.id not in (conversation.starter_id, conversation.last_asker_id) and not rules.moderates(actor):
        raise Refusal("Only the member who started this thread, the last one to ask, or a moderator can do that.")
