"""Reports a reply to the moderators when a member reacts to it with a thumbs-down."""

from contextlib import suppress

import discord

from bot.core.tasks import Locks
from bot.core.wiring import Core
from bot.discord_ui.people import actor_of
from bot.domain.errors import Refusal
from bot.domain.records import Action


def is_a_thumbs_down(event: discord.RawReactionActionEvent) -> bool:
    return event.guild_id is not None and (event.emoji.name or "").startswith("👎")  # in any skin tone


class Reactions:
    """Records and withdraws thumbs-down reactions on replies. The member is never told whether theirs counted."""

    def __init__(self, client: discord.Client, core: Core) -> None:
        self._client = client
        self._core = core
        self._in_order = Locks()

    async def take(self, event: discord.RawReactionActionEvent) -> None:
        moderation = self._core.moderation
        async with self._in_order[event.message_id]:
            with suppress(Refusal):
                turn_id = await moderation.reply_shown_in(event.message_id)
                if event.event_type == "REACTION_REMOVE":
                    await moderation.withdraw_dislike(event.user_id, turn_id)
                elif event.member and not event.member.bot:
                    actor = actor_of(event.member, event.guild_id, self._client.get_channel(event.channel_id))
                    await moderation.report_reply(actor, turn_id, Action.DISLIKE)
