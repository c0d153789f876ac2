"""This module lets members see, add and remove their own notes."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.core.masking import Masker
from bot.core.policy.access import Access
from bot.core.policy.agents import Agents
from bot.domain.errors import Refusal
from bot.domain.ids import new_id
from bot.domain.notes import Note
from bot.domain.phrases import Phrase
from bot.domain.places import Place
from bot.domain.rules import Actor
from bot.domain.text import folded
from bot.features.memory.notes import keep, uses_notes
from bot.store import notes, servers
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Memory:
    """Backs `/memory`: lists, adds and removes the caller's own notes, and nobody else's."""

    _db: Database
    _access: Access
    _agents: Agents
    _masker: Masker

    async def is_on(self, guild_id: int) -> bool:
        rules = await self._db.read(servers.rules, guild_id)
        return any(uses_notes(agent, rules) for agent in (await self._agents.roster(guild_id)).agents.values())

    async def notes_of(self, actor: Actor, *, with_hidden: bool = True) -> list[Note]:
        return await self._db.read(notes.of_member, actor.guild_id, actor.member.id, with_hidden=with_hidden)

    async def add(self, actor: Actor, place: Place, text: str) -> None:
        await self._access.check(actor)
        if not await self.is_on(actor.guild_id):
            raise Refusal(Phrase("No agent here takes notes, so this one would never be used."))
        text = " ".join(self._masker.mask(text).split())
        thread_id = place.id if place.private else 0
        await self._db.write(
            keep, Note(new_id(), actor.guild_id, actor.member.id, place.channel_id, thread_id, 0, text)
        )

    async def remove(self, actor: Actor, unwanted: Collection[Note]) -> None:
        """Remove these notes, and any others of the member's that say the same."""

        async def store(sql: Sql) -> None:
            own = await notes.of_member(sql, actor.guild_id, actor.member.id)
            await notes.remove(sql, actor.guild_id, actor.member.id, [n for n in own if folded(n.text) in texts])

        texts = {folded(note.text) for note in unwanted}
        await self._db.write(store)
        await self._db.empty_journal()
