"""Implements the `/server` commands for dealing with trouble: watching for texts, pausing, and suspending members."""

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.discord_ui.commands import overview
from bot.discord_ui.commands.choices import offer
from bot.discord_ui.invocations import invocation_of, needs
from bot.discord_ui.people import actor_of
from bot.discord_ui.render.phrases import marked_up
from bot.domain.phrases import Markup, Mention, Name, Phrase
from bot.domain.records import MAX_NOTE
from bot.domain.text import clean, folded


async def _offer_watched(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(invocation_of(interaction).rules.watched, ""), typed)


@app_commands.command(description="Bring exchanges that hold a text to the moderators", extras=needs(Rank.MODERATOR))
@app_commands.describe(
    text="Plain text, in any letter case",
    block="Also blank it in everything that I post for members",
    remove="Stop watching for it",
)
@app_commands.autocomplete(text=_offer_watched)
async def watch(
    interaction: discord.Interaction, text: Range[str, 1, 100], block: bool | None = None, remove: bool = False
) -> None:
    invocation = invocation_of(interaction)
    message_text = invocation.services.reader.message_text  # questions are stored with names in place of mentions
    await message_text.learn_names(text, interaction.guild, [interaction.user])
    text = message_text.plain(text, interaction.guild, [interaction.user])
    rules = await invocation.core.servers.set_watched(invocation.actor, clean(text), watched=not remove, blocked=block)
    named = Name(invocation.core.masker.mask(text))
    if remove:
        return await invocation.reply(Phrase("I no longer watch for {text}.", {"text": named}))
    told = Phrase("From now on, a question, reply or query that holds {text} goes to `/audit review`.")
    if rules.log_channel_id:
        told = Phrase("From now on, a question, reply or query that holds {text} goes to the log and `/audit review`.")
    lines = [marked_up(told.with_values(text=named))]
    if folded(clean(text)) in map(folded, rules.blocked):
        lines.append(marked_up(Phrase("I also blank it in everything that I post for members, even inside a word.")))
    return await invocation.reply("\n".join(lines))


@app_commands.command(description="Stop all replies in this server at once", extras=needs(Rank.MODERATOR))
@app_commands.describe(minutes="For how long. Leave it out for until /server resume")
async def pause(interaction: discord.Interaction, minutes: Range[int, 1, 1_000_000] | None = None) -> None:
    invocation = invocation_of(interaction)
    rules = await invocation.core.servers.pause(invocation.actor, minutes)
    warning = marked_up(Phrase("What is asked meanwhile is not answered later."))
    await invocation.reply(f"{overview.pause(rules)} {warning}")


@app_commands.command(description="End a pause", extras=needs(Rank.MODERATOR))
async def resume(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    await invocation.core.servers.resume(invocation.actor)
    await invocation.reply(Phrase("I am answering again."))


@app_commands.command(description="Bar a member from using the bot", extras=needs(Rank.MODERATOR))
@app_commands.describe(
    member="The member", hours="For how long. Leave it out for until lifted", reason="For the other moderators"
)
async def suspend(
    interaction: discord.Interaction,
    member: discord.User,
    hours: Range[float, 0.0, 100_000.0] | None = None,
    reason: Range[str, 0, MAX_NOTE] = "",
) -> None:
    invocation = invocation_of(interaction)
    target = actor_of(member, invocation.actor.guild_id, None)
    suspension = await invocation.core.suspensions.suspend(invocation.actor, target, hours=hours, reason=reason)
    await invocation.reply(Phrase("Suspended: {suspension}", {"suspension": Markup(overview.suspension(suspension))}))


@app_commands.command(description="Lift a member's suspension", extras=needs(Rank.MODERATOR))
@app_commands.describe(member="The member")
async def unsuspend(interaction: discord.Interaction, member: discord.User) -> None:
    invocation = invocation_of(interaction)
    if await invocation.core.suspensions.lift(invocation.actor, member.id):
        await invocation.reply(Phrase("{member} can use the bot again.", {"member": Mention(member.id)}))
    else:
        await invocation.reply(Phrase("{member} is not suspended.", {"member": Mention(member.id)}))
