"""This module says whose word counts for the knowledge. Discord tells only who is staff now, not who once was."""

from dataclasses import dataclass, field
from functools import partial

import discord

from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.inbound.fetching import Fetch
from bot.discord_ui.inbound.proxies import is_from_a_webhook
from bot.discord_ui.people import actor_of
from bot.domain.ids import id_at
from bot.domain.rules import ServerRules


@dataclass(frozen=True)
class Staff:
    """Tells who is a helper or a moderator of one channel. It looks each member up once, so use it for one sync."""

    fetch: Fetch
    channel: discord.abc.GuildChannel
    rules: ServerRules
    _verdicts: dict[int, bool] = field(default_factory=dict)

    async def include(self, member_id: int) -> bool:
        """Tell whether a member is a helper, a moderator or the bot itself. Someone who has left is not."""
        guild = self.channel.guild
        if member_id not in self._verdicts:
            try:
                actor = actor_of(await self.fetch(partial(guild.fetch_member, member_id)), guild.id, self.channel)
            except DiscordError as failure:
                if failure.transient:
                    raise
                self._verdicts[member_id] = False
            else:
                is_staff = self.rules.is_staff(actor)
                self._verdicts[member_id] = is_staff or member_id == guild.me.id
        return self._verdicts[member_id]

    async def stand_for(self, message: discord.Message, author_id: int, vouched_at: int) -> bool:
        """Tell whether a message is as it was at the vouching, or was edited by someone whose word counts.

        `author_id` is the real member behind a proxy's copy. A link preview sets no time of edit, and so is none.
        """
        if message.edited_at is None or id_at(message.edited_at.timestamp()) <= vouched_at:
            return True
        if message.author.id == self.channel.guild.me.id:
            return True
        if is_from_a_webhook(message) and author_id == message.author.id:
            # An application's webhook may be a proxy or a bridge, through which members edit.
            return message.application_id is None or message.flags.is_crossposted
        return await self.include(author_id)
