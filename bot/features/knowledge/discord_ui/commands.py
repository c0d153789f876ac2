"""This module has `/knowledge`, and the message command Add to knowledge."""

import asyncio
import re
from collections.abc import Sequence

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.discord_ui import audiences, permissions
from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.forms import form
from bot.discord_ui.inbound import tags
from bot.discord_ui.invocations import IN_SERVERS, LISTED_FOR_STAFF, Invocation, invocation_of, needs, staff_group
from bot.discord_ui.places import place_of
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.domain.errors import Refusal
from bot.domain.knowledge import OWNER, KnowledgeSource, SourceKind
from bot.domain.text import clean
from bot.features.knowledge.discord_ui.pages import MessagePages
from bot.features.knowledge.discord_ui.render import gap_lines, named, passages_post, status_lines
from bot.features.knowledge.findings import GAP_DAYS, Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge, SourceStatus

_SHOWN = 6
_QUICK_SECONDS = 8
_TOKEN_SECONDS = 800  # for which a command can still be answered

group = staff_group("knowledge", "What agents here answer from")


@group.command(description="Add a file, a site, a forum's solved posts or a channel's pins", extras=needs(Rank.MANAGER))
@app_commands.describe(
    file="Text, PDF, Word, Excel or PowerPoint. One of the same name is replaced",
    url="A site, a sitemap or an llms.txt. Only what is under it is read",
    channel="A forum, for its solved posts, or a text channel, for its pins",
)
async def add(
    interaction: discord.Interaction,
    file: discord.Attachment | None = None,
    url: Range[str, 1, 1000] | None = None,
    channel: discord.TextChannel | discord.ForumChannel | None = None,
) -> None:
    if not (file or url or channel):
        raise Refusal("Give a `file`, a `url` or a `channel`.")
    invocation = invocation_of(interaction)
    wanted = [*([_site(url)] if url else []), *([_channel(invocation, channel)] if channel else [])]
    readings = []
    if file:
        page = await invocation.core.features.get(MessagePages).of_file(file)
        if not page.chunks:
            raise Refusal(f"**{inert(file.filename)}** was not read: {inert(page.problem, 300)}.")
        upload = KnowledgeSource(SourceKind.FILE, file.filename, file.filename)
        readings.append(await _knowledge(invocation).add(invocation.actor, upload, page))
    readings += [await _knowledge(invocation).add(invocation.actor, source) for source in wanted]
    await _report(invocation, readings)


def _knowledge(invocation: Invocation) -> Knowledge:
    return invocation.core.features.get(Knowledge)


def _site(typed: str) -> KnowledgeSource:
    address = clean(typed).strip().strip("<>\"'")
    address = address if "://" in address else f"https://{address}"
    if re.match(r"\w+://[^/]*@", address):
        raise Refusal("An address with a password cannot be added, since answers link to it.")
    return KnowledgeSource(SourceKind.SITE, address, address)


def _channel(invocation: Invocation, channel: discord.TextChannel | discord.ForumChannel) -> KnowledgeSource:
    _check_readable(invocation, channel)
    if isinstance(channel, discord.TextChannel):
        return KnowledgeSource(SourceKind.PINS, f"#{channel.name}", str(channel.id), channel_id=channel.id)
    here = invocation.rules.at(place_of(channel).channel_ids)
    if not (tags.solved_tag(channel, here) or here.helpers):
        raise Refusal(
            f"That forum has no tag named **{tags.USUAL_NAME}**. Add one, or pick one with `/server channel`."
        )
    return KnowledgeSource(SourceKind.FORUM, f"#{channel.name}", str(channel.id), channel_id=channel.id)


def _check_readable(invocation: Invocation, place: object) -> None:
    if not isinstance(place, audiences.Readable) or (isinstance(place, discord.Thread) and place.is_private()):
        raise Refusal("What is in a private thread cannot be added, since no other thread could use it.")
    channel_id = place_of(place).channel_id
    if missing := permissions.lacking(invocation.interaction.client, channel_id, "read_message_history"):
        raise Refusal(f"I cannot read <#{channel_id}>, because I lack the {permissions.named(missing)}.")
    if not audiences.member_may_read(invocation.member, place):
        raise Refusal(f"You may not read <#{channel_id}>, so you cannot add it.")


async def _add_message(interaction: discord.Interaction, message: discord.Message) -> None:
    invocation = invocation_of(interaction)
    _check_readable(invocation, invocation.channel)
    form_id = f"learn:{message.id}:{interaction.id}"  # which tells when the manager saw the message
    await invocation.ask(form("Add to knowledge", form_id, "A title, under which it is cited", 100))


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
        title or f"Message {target}",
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
            "I am reading it, and agents use each page at once. `/knowledge list` shows how far I am."
        )
        await asyncio.wait(slow, timeout=_TOKEN_SECONDS)
    if lines := [line for reading in readings if reading.done() for line in _outcome(reading.result())]:
        await invocation.reply(listing("\n".join(lines), "knowledge.md", invocation.member.guild))


def _outcome(status: SourceStatus) -> list[str]:
    source = status.source
    if not source.id:
        why = source.problem or next(iter(status.problems.values()), "it holds nothing that I can use")
        return [f"I did not add {named(source)}: {inert(why, 400)}."]
    first, *warnings = status_lines(status)
    lines = [f"Added {first}.", *warnings]
    if source.channel_id:
        lines.append("-# It is used only in threads whose readers may all read that channel.")
    return lines


@group.command(name="list", description="List the sources, and what was not read", extras=needs(Rank.MODERATOR))
async def list_sources(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    agents = (await core.agents.roster(invocation.actor.guild_id)).agents.values()
    in_use = {name for agent in agents for name in agent.knowledge}
    owners = [source for source in await _knowledge(invocation).sources_of(OWNER) if source.name in in_use]
    lines = []
    listed = [*owners, *await _visible_sources(invocation)]
    for source in listed:
        first, *warnings = status_lines(await _knowledge(invocation).status_of(source))
        lines += [f"- {first}", *(f"  {warning}" for warning in warnings)]
    if lines and not any(agent.abilities.knowledge for agent in agents):
        lines.append("⚠️ No agent here uses any of it, since agents that run elsewhere take no knowledge.")
    if lines and (limits := await core.features.get(Indexer).limits_of_meaning(listed)):
        lines.append(f"ℹ️ {marked_up(limits)}")
    text = "\n".join(lines) or "There is no knowledge here yet. A manager can use `/knowledge add`."
    await invocation.reply(listing(text, "knowledge.md", invocation.member.guild))


async def _visible_sources(invocation: Invocation) -> list[KnowledgeSource]:
    seen = invocation.visibility.channels
    found = await _knowledge(invocation).sources_of(invocation.actor.guild_id)
    return [source for source in found if seen is None or source.channel_id in (0, *seen)]


async def _removable(invocation: Invocation) -> dict[str, tuple[KnowledgeSource, str]]:
    """The sources, and their single posts and pins, each under a label of its own."""
    by_id = {source.id: source for source in await _visible_sources(invocation)}
    labelled: dict[str, tuple[KnowledgeSource, str]] = {}
    items = [(source.name, source, "") for source in by_id.values()]
    for source_id, key, title in await _knowledge(invocation).page_titles(invocation.actor.guild_id):
        items += [(title, by_id[source_id], key)] if source_id in by_id else []
    for label, source, key in items:
        labelled[f"{label} ({key or source.id})" if label in labelled else label] = (source, key)
    return labelled


async def _offer_sources(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(await _removable(invocation_of(interaction)), ""), typed)


@group.command(description="Remove a source, or a single post", extras=needs(Rank.MANAGER))
@app_commands.describe(source="Pick one, or paste the link to a post or a message")
@app_commands.autocomplete(source=_offer_sources)
async def remove(interaction: discord.Interaction, source: str) -> None:
    invocation = invocation_of(interaction)
    removable = await _removable(invocation)
    label = meant(removable, source) or meant(removable, f"#{source.strip()}")
    await _remove(invocation, *(removable[label] if label else await _linked(invocation, source)))


async def press_unlearn(invocation: Invocation, target: str) -> None:
    await _remove(invocation, *await _linked(invocation, target))


async def _linked(invocation: Invocation, typed: str) -> tuple[KnowledgeSource, str]:
    """What a link, a mention or an id stands for. Of several ids, the narrowest is the last."""
    found = await _visible_sources(invocation)
    for number in reversed(re.findall(r"\d{15,20}", typed)[-2:]):
        for source in found:
            if source.channel_id and source.location.rpartition("/")[2] == number:
                if source.kind is SourceKind.MESSAGE or typed.rstrip("> /").endswith(number):
                    return source, ""
            elif source.channel_id and await _knowledge(invocation).has_page(source, number):
                return source, number
    raise Refusal("That is not in this server's knowledge. Pick a source from the list.")


async def _remove(invocation: Invocation, source: KnowledgeSource, key: str) -> None:
    await _knowledge(invocation).remove(invocation.actor, source, key)
    what = f"That one of {named(source)} is removed, and stays out." if key else f"I have removed {named(source)}."
    await invocation.reply(what)


@group.command(description="Show what an agent would find here", extras=needs(Rank.MODERATOR))
@app_commands.describe(text="A question")
async def search(interaction: discord.Interaction, text: str) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    agent = (await core.conversations.choice_at(invocation.actor, invocation.place)).agent
    among = await core.features.get(Findings).open_to(agent, invocation.actor.guild_id, invocation.place.channel_id)
    seen = invocation.visibility.channels
    among = [source for source in among if seen is None or source.channel_id in (0, *seen)]
    if not among:
        raise Refusal(f"**{inert(agent.name)}** has no knowledge that it may use in this channel.")
    found = await core.features.get(Findings).search(among, clean(text), _SHOWN)
    await invocation.reply(passages_post(found, agent.name) if found else "Nothing was found.")


@group.command(description="Recent questions with no citation, a 👎 or a handover", extras=needs(Rank.MODERATOR))
async def gaps(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    lines = gap_lines(await invocation.core.features.get(Findings).gaps(invocation.visibility))
    heading = f"**Gaps of the last {GAP_DAYS} days, the most asked first:**"
    await invocation.reply(listing("\n".join([heading, *(lines or ["none"])]), "gaps.md", invocation.member.guild))
