"""This module decides which servers, and whose direct messages, the owner's credit is spent on."""

import logging

from cachetools import TTLCache

from bot.core.ports import FrontEnd
from bot.core.tasks import Locks
from bot.domain.errors import Refusal
from bot.domain.guilds import GuildDirectory, Verdict
from bot.domain.history import DIRECT
from bot.domain.phrases import Phrase
from bot.domain.rules import Actor, Limits
from bot.store import guilds
from bot.store.database import Database, Sql

log = logging.getLogger(__name__)

MOST_LOOKED_THROUGH = 100  # servers, for someone who sends a direct message
_NO_DIRECT_MESSAGES = Phrase("My owner has not switched me on in direct messages.")
_ONLY_MEMBERS = Phrase("In direct messages I answer only the members of a server where I am switched on.")
_NOT_HERE = Phrase(
    "My owner has not switched me on in this server. To do that, they add its id, {id}, to ALLOWED_GUILDS."
)


class ServedGuilds:
    """Applies ALLOWED_GUILDS, and where that is unset, serves only the servers of the app's owner and team.

    Each verdict is stored. So a server stays served when the app is made public, and a stranger's server stays
    refused when the app is made private.
    """

    def __init__(self, db: Database, limits: Limits, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._db = db
        self._limits = limits
        self._served: set[int] = set()
        self._refused: TTLCache[int, bool] = TTLCache(10_000, 60)
        self._members: TTLCache[int, bool] = TTLCache(10_000, 3600)
        self._strangers: TTLCache[int, bool] = TTLCache(10_000, 300)
        self._asking = Locks()

    @property
    def _directory(self) -> GuildDirectory:
        return self._front_end.ports.directory

    async def check(self, actor: Actor) -> None:
        """Raise a Refusal unless the member is in a served server, or in a direct message, is a member of one."""
        if actor.guild_id != DIRECT:
            if not await self.serves(actor.guild_id):
                raise Refusal(_NOT_HERE.with_values(id=str(actor.guild_id)))
        elif not self._limits.allow_dms:
            raise Refusal(_NO_DIRECT_MESSAGES)
        elif not await self._is_a_member(actor.member.id):
            raise Refusal(_ONLY_MEMBERS)

    async def serves(self, guild_id: int) -> bool:
        """Tell whether the server is served. Raises a Refusal if Discord has to be asked, and fails."""
        if self._limits.allowed_guilds:
            return guild_id in self._limits.allowed_guilds
        if self._limits.serves_all_guilds or guild_id in self._served:
            return True
        async with self._asking[guild_id]:
            if guild_id not in self._served and guild_id not in self._refused:
                if await self._judge(guild_id) is Verdict.REFUSED:
                    self._refused[guild_id] = True
                else:
                    self._served.add(guild_id)
        return guild_id in self._served

    def forget(self, guild_id: int) -> None:
        """Drop what is cached of a server that has removed the bot."""
        self._served.discard(guild_id)
        self._refused.pop(guild_id, None)
        self._members.clear()

    async def trusts_role_names(self, sql: Sql, guild_id: int) -> bool:
        """Tell whether a role's name can open an agent here. Any server can make a role of any name."""
        if self._directory.is_owned_by_team(guild_id):
            return True
        if self._limits.allowed_guilds or self._limits.serves_all_guilds:
            return self._limits.allowed_guilds == {guild_id}
        return await guilds.is_the_only_one_served(sql, guild_id)

    async def verdicts(self) -> dict[int, Verdict]:
        """Return the stored verdicts, or none if ALLOWED_GUILDS decides in their place."""
        if self._limits.allowed_guilds or self._limits.serves_all_guilds:
            return {}
        return await self._db.read(guilds.verdicts)

    async def was_upgraded(self) -> bool:
        """Tell whether the database has servers from a release that had other defaults."""
        return Verdict.HISTORY in (await self._db.read(guilds.verdicts)).values()

    async def _judge(self, guild_id: int) -> Verdict:
        stored = await self._db.read(guilds.verdict, guild_id)
        if stored not in (None, Verdict.REFUSED):
            return stored
        if self._directory.is_owned_by_team(guild_id):
            verdict = Verdict.TEAM
        elif stored is None and not await self._directory.is_app_public():
            verdict = Verdict.PRIVATE_APP
        else:
            verdict = Verdict.TEAM if await self._directory.is_managed_by_team(guild_id) else Verdict.REFUSED
        if verdict is not stored:
            await self._db.write(guilds.save_verdict, guild_id, verdict)
            if verdict is Verdict.REFUSED:
                log.warning("Server %d is not yours or your team's. To serve it, list it in ALLOWED_GUILDS.", guild_id)
        return verdict

    async def _is_a_member(self, user_id: int) -> bool:
        if self._limits.serves_all_guilds:
            return True
        async with self._asking[user_id]:
            if user_id not in self._members and user_id not in self._strangers:
                is_member = await self._look_for(user_id)
                (self._members if is_member else self._strangers)[user_id] = True
            return user_id in self._members

    async def _look_for(self, user_id: int) -> bool:
        """Look for the user in the served servers. Just after a first start, those have yet to be judged."""
        verdicts = await self.verdicts()
        refused = {guild_id for guild_id, verdict in verdicts.items() if verdict is Verdict.REFUSED}
        candidates = self._limits.allowed_guilds or {*verdicts, *self._directory.guild_ids()} - refused
        likely = await self._db.read(guilds.used_by, user_id)
        in_order = sorted(candidates, key=lambda guild_id: (guild_id not in likely, guild_id not in verdicts))
        for guild_id in in_order[:MOST_LOOKED_THROUGH]:
            if await self._directory.has_member(guild_id, user_id) and await self.serves(guild_id):
                return True
        return False
