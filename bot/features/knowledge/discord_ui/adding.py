"""This module has `/knowledge add`, and the message command Add to knowledge."""

import asyncio
import re
from collections.abc import Sequence

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.discord_ui import audiences, permissions
from bot.discord_ui.commands.choices import chosen, offer
from bot.discord_ui.forms import form
from bot.discord_ui.inbound import tags
from bot.discord_ui.invocations import IN_SERVERS, LISTED_FOR_STAFF, Invocation, invocation_of, needs
from bot.discord_ui.languages import plain
from bot.discord_ui.places import place_of
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.domain.errors import Refusal
from bot.domain.fairness import working_for
from bot.domain.knowledge import KnowledgeSource, SourceKind
from bot.domain.phrases import ChannelMention, Markup, Name, Phrase
from bot.domain.text import clean
from bot.features.knowledge.discord_ui.pages import MessagePages
from bot.features.knowledge.discord_ui.render import named, status_lines
from bot.features.knowledge.service import Choices, Knowledge, SourceStatus

EVERY_AGENT = "*"
NO_PATTERNS = "none"

_NOTHING_OF_USE = Phrase("it holds nothing that I can use")
_QUICK_SECONDS = 8
_TOKEN_SECONDS = 800  # for which a command can still be answered


async def _agents(invocation: Invocation) -> dict[str, str]:
    """Return the descriptions of the agents that take knowledge, by name."""
    agents = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents.values()
    return {agent.name: agent.description for agent in agents if agent.abilities.knowledge}


async def _offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer({EVERY_AGENT: marked_up(Phrase("Every agent")), **await _agents(invocation_of(interaction))}, typed)


@app_commands.command(
    description="Add a file, a site, a forum's solved posts or a channel's pins", extras=needs(Rank.MANAGER)
)
@app_commands.describe(
    file="Text, PDF, Word, Excel or PowerPoint. One of the same name is replaced",
    url="A site, a sitemap or an llms.txt. Only what is under it is read",
    channel="A forum, for its solved posts, or a text channel, for its pins",
    agent="Keep it to this agent. * opens it to every agent again",
    exclude="Paths of the site to leave out, such as: blog/*, *.pdf. none takes them all in again",
)
@app_commands.autocomplete(agent=_offer_agents)
async def add(
    interaction: discord.Interaction,
    file: discord.Attachment | None = None,
    url: Range[str, 1, 1000] | None = None,
    channel: discord.TextChannel | discord.ForumChannel | None = None,
    agent: str | None = None,
    exclude: Range[str, 1, 1000] | None = None,
) -> None:
    if not (file or url or channel):
        raise Refusal(Phrase("Give a `file`, a `url` or a `channel`."))
    if exclude and not url:
        raise Refusal(Phrase("`exclude` leaves out pages of a site, so give the site's `url` too."))
    invocation = invocation_of(interaction)
    choices = Choices(await _agent(invocation, agent) if agent else None, _patterns(exclude) if exclude else None)
    wanted = [*([_site(url)] if url else []), *([_channel(invocation, channel)] if channel else [])]
    readings = []
    if file:
        with working_for(invocation.actor.guild_id, invocation.actor.member.id):
            page = await invocation.core.features.get(MessagePages).of_file(file)
        if not page.chunks:
            why = page.problem or _NOTHING_OF_USE
            raise Refusal(Phrase("{name} was not read: {why}.", {"name": Name(file.filename), "why": why}))
        upload = KnowledgeSource(SourceKind.FILE, file.filename, file.filename)
        readings.append(await _knowledge(invocation).add(invocation.actor, upload, page, choices))
    readings += [await _knowledge(invocation).add(invocation.actor, source, choices=choices) for source in wanted]
    await _report(invocation, readings)


def _knowledge(invocation: Invocation) -> Knowledge:
    return invocation.core.features.get(Knowledge)


async def _agent(invocation: Invocation, typed: str) -> str:
    agents = await _agents(invocation)
    name = chosen([EVERY_AGENT, *agents], typed)
    if name == EVERY_AGENT:
        return ""
    if name not in agents:
        raise Refusal(
            Phrase("No agent named {name} takes knowledge here. Pick one from the list.", {"name": Name(name)})
        )
    return name


def _patterns(typed: str) -> str:
    """Return the patterns one to a line. They may be typed with commas or spaces, or as a config file's list."""
    listed = re.sub(r"^\[(?=\s*[\"'])|(?<=[\"'])\s*\]$", "", clean(typed).strip())
    patterns = re.findall(r"[^\s,;\"'`<>]+", listed)
    return "" if listed.casefold() == NO_PATTERNS else "\n".join(dict.fromkeys(patterns))


def _site(typed: str) -> KnowledgeSource:
    address = clean(typed).strip().strip("<>\"'")
    address = address if "://" in address else f"https://{address}"
    if re.match(r"\w+://[^/]*@", address):
        raise Refusal(Phrase("An address with a password cannot be added, since answers link to it."))
    return KnowledgeSource(SourceKind.SITE, address, address)


def _channel(invocation: Invocation, channel: discord.TextChannel | discord.ForumChannel) -> KnowledgeSource:
    _check_readable(invocation, channel)
    if isinstance(channel, discord.TextChannel):
        return KnowledgeSource(SourceKind.PINS, f"#{channel.name}", str(channel.id), channel_id=channel.id)
    here = invocation.rules.at(place_of(channel).channel_ids)
    if not (tags.solved_tag(channel, here) or here.helpers):
        told = Phrase("That forum has no tag named {tag}. Add one, or pick one with `/server channel`.")
        raise Refusal(told.with_values(tag=Name(tags.USUAL_NAME)))
    return KnowledgeSource(SourceKind.FORUM, f"#{channel.name}", str(channel.id), channel_id=channel.id)


def _check_readable(invocation: Invocation, place: object) -> None:
    if not isinstance(place, audiences.Readable) or (isinstance(place, discord.Thread) and place.is_private()):
        raise Refusal(Phrase("What is in a private thread cannot be added, since no other thread could use it."))
    channel_id = place_of(place).channel_id
    if missing := permissions.lacking(invocation.interaction.client, channel_id, "read_message_history"):
        told = Phrase("I cannot read {channel}, because I lack {permissions}.")
        raise Refusal(told.with_values(channel=ChannelMention(channel_id), permissions=permissions.named(missing)))
    if not audiences.member_may_read(invocation.member, place):
        told = Phrase("You may not read {channel}, so you cannot add it.", {"channel": ChannelMention(channel_id)})
        raise Refusal(told)


async def _add_message(interaction: discord.Interaction, message: discord.Message) -> None:
    invocation = invocation_of(interaction)
    _check_readable(invocation, invocation.channel)
    form_id = f"learn:{message.id}:{interaction.id}"  # which tells when the manager saw the message
    await invocation.ask(form(Phrase("Add to knowledge"), form_id, Phrase("A title, under which it is cited"), 100))


add_message = app_commands.ContextMenu(
    name="Add to knowledge", callback=_add_message, allowed_contexts=IN_SERVERS, extras=needs(Rank.MANAGER)
)
add_message.default_permissions = LISTED_FOR_STAFF


async def submit_message(invocation: Invocation, target: str) -> None:
    target, _, seen_at = target.partition(":")
    title = " ".join(invocation.typed.split())
    place = invocation.place
    source = KnowledgeSource(
        SourceKind.MESSAGE,
        title or plain(Phrase("Message {id}", {"id": target})),
        f"{place.id}/{target}",
        title=title,
        channel_id=place.channel_id,
        added_at=int(seen_at or 0),
    )
    await _report(invocation, [await _knowledge(invocation).add(invocation.actor, source)])


async def _report(invocation: Invocation, readings: Sequence[asyncio.Task[SourceStatus]]) -> None:
    _, slow = await asyncio.wait(readings, timeout=_QUICK_SECONDS)
    if slow:
        await invocation.reply(
            Phrase("I am reading it, and agents use each page at once. `/knowledge list` shows how far I am.")
        )
        await asyncio.wait(slow, timeout=_TOKEN_SECONDS)
    if lines := [line for reading in readings if reading.done() for line in _outcome(reading.result())]:
        await invocation.reply(listing("\n".join(lines), "knowledge.md", invocation.member.guild))


def _outcome(status: SourceStatus) -> list[str]:
    source = status.source
    if not source.id:
        why = source.problem or next(iter(status.problems.values()), _NOTHING_OF_USE)
        return [marked_up(Phrase("I did not add {source}: {why}.", {"source": named(source), "why": why}))]
    first, *warnings = status_lines(status)
    lines = [marked_up(Phrase("Added {source}.", {"source": Markup(first)})), *warnings]
    if source.channel_id:
        lines.append("-# " + marked_up(Phrase("It is used only in threads whose readers may all read that channel.")))
    return lines
