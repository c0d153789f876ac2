"""This module has the `/knowledge` group, with its commands that list, search and remove."""

import asyncio
import re

import discord
from discord import app_commands
from discord.app_commands import Choice

from bot.core.policy.access import Rank
from bot.discord_ui.commands.choices import meant, offer
from bot.discord_ui.invocations import Invocation, invocation_of, needs, staff_group
from bot.discord_ui.render.listings import listing
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import inert
from bot.domain.errors import Refusal
from bot.domain.knowledge import OWNER, KnowledgeSource, SourceKind
from bot.domain.phrases import Name, Phrase
from bot.domain.text import clean
from bot.features.knowledge.discord_ui import adding
from bot.features.knowledge.discord_ui.render import gap_lines, label_of, named, page_lines, passages_post, status_lines
from bot.features.knowledge.findings import GAP_DAYS, Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge

_SHOWN = 6
_CORRECTIONS_SHOWN = 3  # of each channel, unless its pages are listed

group = staff_group("knowledge", "What agents here answer from")
group.add_command(adding.add)


def _knowledge(invocation: Invocation) -> Knowledge:
    return invocation.core.features.get(Knowledge)


async def _listable(invocation: Invocation) -> dict[str, KnowledgeSource]:
    """The owner's collections that are used here and the server's own sources, each under a label of its own."""
    agents = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents.values()
    in_use = {name for agent in agents for name in agent.knowledge}
    owners = [source for source in await _knowledge(invocation).sources_of(OWNER) if source.name in in_use]
    labelled: dict[str, KnowledgeSource] = {}
    for source in (*owners, *await _visible_sources(invocation)):
        label = label_of(source, invocation.member.guild)
        labelled[f"{label} ({source.id})" if label in labelled else label] = source
    return labelled


async def _offer_listable(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    return offer(dict.fromkeys(await _listable(invocation_of(interaction)), ""), typed)


@group.command(name="list", description="List the sources, and what was not read", extras=needs(Rank.MODERATOR))
@app_commands.describe(source="List each page of this source")
@app_commands.autocomplete(source=_offer_listable)
async def list_sources(interaction: discord.Interaction, source: str | None = None) -> None:
    invocation = invocation_of(interaction)
    await (_list_pages(invocation, source) if source else _list_sources(invocation))


async def _list_pages(invocation: Invocation, typed: str) -> None:
    listable = await _listable(invocation)
    label = (
        meant(listable, typed) or meant(listable, f"#{typed.strip()}") or meant(listable, f"https://{typed.strip()}")
    )
    source = listable[label] if label else (await _linked(invocation, typed))[0]
    lines = status_lines(await _knowledge(invocation).status_of(source))
    lines += await asyncio.to_thread(page_lines, source, await _knowledge(invocation).pages_of(source))
    await invocation.reply(listing("\n".join(lines), "pages.md", invocation.member.guild))


async def _list_sources(invocation: Invocation) -> None:
    core = invocation.core
    agents = (await core.agents.roster(invocation.actor.guild_id)).agents.values()
    lines = []
    listed = list((await _listable(invocation)).values())
    for source in listed:
        first, *warnings = status_lines(await _knowledge(invocation).status_of(source))
        if source.agent and all(agent.name != source.agent for agent in agents):
            unused = Phrase("There is no agent {name} any more, so none uses this.", {"name": Name(source.agent)})
            warnings.append(f"⚠️ {marked_up(unused)}")
        lines += [f"- {first}", *(f"  {warning}" for warning in warnings)]
        if source.kind is SourceKind.CORRECTIONS:
            newest = (await _knowledge(invocation).pages_of(source))[-_CORRECTIONS_SHOWN:]
            lines += [f"  - {inert(page.title)} [↗](<{page.url}>)" for page in reversed(newest)]
    if lines and not any(agent.abilities.knowledge for agent in agents):
        unused = Phrase("No agent here uses any of it, since agents that run elsewhere take no knowledge.")
        lines.append(f"⚠️ {marked_up(unused)}")
    if lines and (limits := await core.features.get(Indexer).limits_of_meaning(listed)):
        lines.append(f"ℹ️ {marked_up(limits)}")
    text = "\n".join(lines) or marked_up(Phrase("There is no knowledge here yet. A manager can use `/knowledge add`."))
    await invocation.reply(listing(text, "knowledge.md", invocation.member.guild))


async def _visible_sources(invocation: Invocation) -> list[KnowledgeSource]:
    seen = invocation.visibility.channels
    found = await _knowledge(invocation).sources_of(invocation.actor.guild_id)
    return [source for source in found if seen is None or source.channel_id in (0, *seen)]


async def _removable(invocation: Invocation) -> dict[str, tuple[KnowledgeSource, str]]:
    """The sources, and their single posts and pins, each under a label of its own."""
    by_id = {source.id: source for source in await _visible_sources(invocation)}
    labelled: dict[str, tuple[KnowledgeSource, str]] = {}
    items = [(label_of(source, invocation.member.guild), source, "") for source in by_id.values()]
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
            elif source.channel_id and (key := await _knowledge(invocation).key_of(source, number)):
                return source, key
    raise Refusal(Phrase("That is not in this server's knowledge. Pick a source from the list."))


async def _remove(invocation: Invocation, source: KnowledgeSource, key: str) -> None:
    await _knowledge(invocation).remove(invocation.actor, source, key)
    told = Phrase("That page of {source} is removed, and stays out.") if key else Phrase("I have removed {source}.")
    await invocation.reply(told.with_values(source=named(source)))


@group.command(description="Show what an agent would find here", extras=needs(Rank.MODERATOR))
@app_commands.describe(text="A question")
async def search(interaction: discord.Interaction, text: str) -> None:
    invocation = invocation_of(interaction)
    core = invocation.core
    agent = (await core.choices.at(invocation.actor, invocation.place)).agent
    among = await core.features.get(Findings).open_to(agent, invocation.actor.guild_id, invocation.place.channel_id)
    seen = invocation.visibility.channels
    among = [source for source in among if seen is None or source.channel_id in (0, *seen)]
    if not among:
        raise Refusal(Phrase("{agent} has no knowledge that it may use in this channel.", {"agent": Name(agent.name)}))
    found = await core.features.get(Findings).search(among, clean(text), _SHOWN)
    await invocation.reply(passages_post(found, agent.name) if found else Phrase("Nothing was found."))


@group.command(description="Recent questions with no citation, a 👎 or a handover", extras=needs(Rank.MODERATOR))
async def gaps(interaction: discord.Interaction) -> None:
    invocation = invocation_of(interaction)
    lines = gap_lines(await invocation.core.features.get(Findings).gaps(invocation.visibility))
    heading = marked_up(Phrase("**Gaps of the last {days} days, the most asked first:**", {"days": GAP_DAYS}))
    lines = lines or [marked_up(Phrase("none"))]
    await invocation.reply(listing("\n".join([heading, *lines]), "gaps.md", invocation.member.guild))
