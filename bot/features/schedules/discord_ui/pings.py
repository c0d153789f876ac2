"""This module posts reminders when they are due."""

import logging
from dataclasses import dataclass
from functools import partial

import discord

from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import TOO_MANY_THREADS, UNKNOWN_CHANNEL, DiscordError, persistently
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.invocations import Invocation
from bot.discord_ui.languages import speak
from bot.discord_ui.render.echoes import typed_after
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Button, Post
from bot.domain import clock
from bot.domain.errors import Refusal
from bot.domain.history import DIRECT
from bot.domain.ids import id_at
from bot.domain.phrases import Mention, Moment, Phrase, Value
from bot.domain.schedules import Reminder
from bot.features.schedules.alarm import LOOK_SECONDS
from bot.features.schedules.reminders import Reminders

log = logging.getLogger(__name__)
CLOCK_SLACK = 10  # seconds by which the bot's clock may be ahead of the one that dates Discord's messages
_LATE_SECONDS = 300
_LATE = Phrase("This reminder is late, because I could not post it in time.")
_HIDDEN = Phrase("A moderator has hidden its text.")


@dataclass(frozen=True)
class Pings:
    """Pings members with their reminders. A reminder stays stored until Discord has it, or has refused it for good."""

    _client: discord.Client
    _rest: Rest
    _reminders: Reminders

    async def deliver(self, reminder_id: int) -> None:
        try:
            await persistently(partial(self._try_to_post, reminder_id), within=LOOK_SECONDS)
        except DiscordError as failure:
            if failure.transient or failure.code == TOO_MANY_THREADS:
                return  # the next look tries again
            if failure.code != UNKNOWN_CHANNEL:
                log.warning("Discord refused a reminder (%s), so it is dropped.", failure)
            await self._reminders.remove(reminder_id)

    async def _try_to_post(self, reminder_id: int) -> None:
        """Post a reminder as things stand now, since it may have been cancelled or erased during an outage."""
        stored = await self._reminders.get(reminder_id)
        if stored is None or not self._could_post(stored):
            return
        category_id = getattr(self._client.get_channel(stored.channel_id), "category_id", None) or 0
        if reminder := await self._reminders.to_post(stored, category_id):
            # Always in doubt, since an earlier process may have posted it without living to store that.
            since = id_at(reminder.due_at - CLOCK_SLACK)
            speak(self._rest.languages.of(reminder.guild_id))
            post = reminder_post(reminder, clock.now())
            await self._rest.sender(reminder.shown_in, post, f"r{reminder.id}", since, in_doubt=True)()
            await self._reminders.remove(reminder.id)

    def _could_post(self, reminder: Reminder) -> bool:
        """Tell whether it is worth asking Discord. If not, the reminder waits for its server or for the permission."""
        if reminder.guild_id == DIRECT:
            return True
        guild = self._client.get_guild(reminder.guild_id)
        needed = "send_messages" if reminder.shown_in == reminder.channel_id else "send_messages_in_threads"
        return bool(guild and not guild.unavailable) and not permissions.lacking(
            self._client, reminder.channel_id, needed
        )


def reminder_post(reminder: Reminder, now: float) -> Post:
    """Render a reminder. Its button also keeps a reply's writer from mistaking it for an unconfirmed post."""
    values: dict[str, Value] = {"member": Mention(reminder.member_id), "when": Moment(reminder.due_at)}
    lead = f"⏰ {marked_up(Phrase('{member}, your reminder for {when}:', values))} "
    if now > reminder.due_at + _LATE_SECONDS:
        lead = f"⚠️ {marked_up(_LATE)}\n{lead}"  # `Rest.sender` knows a post by its other lines
    content = typed_after(lead, reminder.text or marked_up(_HIDDEN))
    return Post(
        content, rows=((Button(Phrase("Dismiss"), "dismiss", reminder.member_id),),), ping_member_id=reminder.member_id
    )


async def press_dismiss(invocation: Invocation, target: str) -> None:
    """Delete a posted reminder for its member, who could not otherwise take their words down."""
    message = invocation.interaction.message
    if message is None or int(target) != invocation.actor.member.id:
        raise Refusal(Phrase("That reminder is someone else's."))
    await invocation.update()
    await persistently(partial(invocation.services.rest.delete, invocation.channel_id, message.id), within=LOOK_SECONDS)
