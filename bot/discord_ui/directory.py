"""Asks Discord who is behind the app and who is in its servers, so that the core can decide whom to serve."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import TypeVar

import discord
from cachetools import TTLCache

from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.domain.errors import Refusal
from bot.domain.phrases import Phrase

T = TypeVar("T")

_PATIENCE = 60  # seconds, through an outage
_CANNOT_TELL = Phrase("Discord would not tell me whether I may answer here. Please ask again.")


def team_of(application: discord.AppInfo) -> set[int]:
    """Return the ids of the app's owner, or of its team's owner and the members who have accepted their invitation."""
    if application.team is None:
        return {application.owner.id}
    accepted = discord.TeamMembershipState.accepted
    members = {member.id for member in application.team.members if member.membership_state is accepted}
    return members | {application.team.owner_id or 0}


class DiscordDirectory:
    """Implements the core's GuildDirectory. It needs no privileged intent, since it asks for one member at a time."""

    def __init__(self, client: discord.Client, rest: Rest) -> None:
        self._client = client
        self._rest = rest
        self._latest: discord.AppInfo | None = None
        self._is_fresh: TTLCache[str, bool] = TTLCache(1, 60)
        self._fetching = asyncio.Lock()

    def doubt_the_app(self) -> None:
        """Have the app's settings read again, because the owner may have changed them before a new invite."""
        self._is_fresh.clear()

    def guild_ids(self) -> set[int]:
        return {guild.id for guild in self._client.guilds}

    async def is_app_public(self) -> bool:
        return (await self._application()).bot_public

    def is_owned_by_team(self, guild_id: int) -> bool:
        guild = self._client.get_guild(guild_id)
        application = self._latest or self._client.application
        return bool(guild and application and guild.owner_id in team_of(application))

    async def is_managed_by_team(self, guild_id: int) -> bool:
        team = team_of(await self._application())
        guild = self._client.get_guild(guild_id)
        if guild is None or guild.unavailable:
            raise Refusal(_CANNOT_TELL)
        if guild.owner_id in team:
            return True
        for user_id in team:
            member = await self._fetch(partial(guild.fetch_member, user_id))
            if member and member.guild_permissions.manage_guild:
                return True
        return False

    def role_names(self, guild_id: int, role_ids: Collection[int]) -> Collection[str]:
        guild = self._client.get_guild(guild_id)
        return [role.name for role in map(guild.get_role, role_ids) if role] if guild else []

    async def has_member(self, guild_id: int, user_id: int) -> bool:
        guild = self._client.get_guild(guild_id)
        if guild and guild.owner_id == user_id:
            return True
        return await self._fetch(partial(self._client.http.get_member, guild_id, user_id)) is not None

    async def _application(self) -> discord.AppInfo:
        async with self._fetching:
            if not self._is_fresh:
                self._latest = await self._fetch(self._client.application_info)
                self._is_fresh["application"] = True
        if self._latest is None:
            raise Refusal(_CANNOT_TELL)
        return self._latest

    async def _fetch(self, request: Callable[[], Awaitable[T]]) -> T | None:
        """Runs a fetch, with retries. Returns None if Discord has no such thing, or does not let the bot see it."""
        try:
            return await persistently(partial(self._rest.read, request), within=_PATIENCE)
        except DiscordError as failure:
            if failure.transient:
                raise Refusal(_CANNOT_TELL) from None
            return None
