"""Implements `/server channel`, and describes a channel's settings in words."""

from typing import Literal

import discord
from discord import app_commands
from discord.app_commands import Choice, Range

from bot.core.policy.access import Rank
from bot.discord_ui import permissions
from bot.discord_ui.commands.choices import chosen, offer
from bot.discord_ui.inbound import tags
from bot.discord_ui.invocations import Invocation, invocation_of, needs
from bot.discord_ui.places import place_of
from bot.discord_ui.render.phrases import marked_up
from bot.domain.channels import WHOLE_SERVER, Answers, ChannelRules, Replies
from bot.domain.errors import Refusal
from bot.domain.phrases import Name, Phrase, RoleMention
from bot.domain.rules import ServerRules
from bot.domain.text import clean

Settable = discord.TextChannel | discord.ForumChannel | discord.CategoryChannel  # a media channel is a forum
_REPLIES = {Replies.THREAD: Phrase("replies in the thread"), Replies.CHANNEL: Phrase("replies in the channel")}
_WHAT_IS_ANSWERED = {
    Answers.MENTIONS: Phrase("Outside my own threads, I answer only when mentioned or replied to."),
    Answers.EVERYTHING: Phrase("I answer every new post, and every message that is not addressed to another member."),
    Answers.CITED: Phrase("I answer new posts and messages unasked only if my answer cites the knowledge."),
}
_AS_DRAFTS = Phrase("Unless a message addresses me, my answer goes to the log as a draft.")
_NO_LOG = Phrase("There is no log channel that I can post drafts in, so I answer only mentions there.")
_CANNOT_DRAFT = Phrase("Its agent runs tools of its own, so it writes no drafts, and answers only mentions there.")


async def _offer_agents(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    invocation = invocation_of(interaction)
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    return offer({agent.name: agent.description for agent in roster.agents.values()}, typed)


async def _offer_tags(interaction: discord.Interaction, typed: str) -> list[Choice[str]]:
    given = interaction.namespace.channel
    forum = interaction.client.get_channel(given.id) if given else None
    names = [tag.name for tag in forum.available_tags] if isinstance(forum, discord.ForumChannel) else []
    return offer(dict.fromkeys(names, ""), typed)


@app_commands.command(
    description="Give a channel its agent, its helpers, and what to answer", extras=needs(Rank.MANAGER)
)
@app_commands.describe(
    channel="A text channel, a forum or a category. Leave it out to set the whole server's default",
    agent="Who answers new threads there",
    answers="Only mentions, everything, or unasked only what the knowledge answers",
    replies="Answer in a new thread, or in the channel until someone replies to the answer",
    locked="Members cannot pick another agent or model there",
    helpers="The role that is pinged when someone asks for a person",
    solved_tag="The forum's tag for solved posts, unless it is named Solved",
    review="An answer that nobody asked me for goes to the log as a draft, for staff to send",
    clear="First remove all of its settings",
)
@app_commands.autocomplete(agent=_offer_agents, solved_tag=_offer_tags)
async def channel(
    interaction: discord.Interaction,
    channel: Settable | None = None,
    agent: str | None = None,
    answers: Literal["mentions", "everything", "cited"] | None = None,
    replies: Literal["thread", "channel"] | None = None,
    locked: bool | None = None,
    helpers: discord.Role | None = None,
    solved_tag: Range[str, 1, 50] | None = None,
    review: bool | None = None,
    clear: bool = False,
) -> None:
    invocation = invocation_of(interaction)
    if replies == "channel" and isinstance(channel, discord.ForumChannel):
        raise Refusal(Phrase("A forum has only posts, so I cannot reply in the channel itself."))
    roster = await invocation.core.agents.roster(invocation.actor.guild_id)
    given = ChannelRules(
        agent=chosen(roster.agents, agent) if agent else None,
        locked=locked,
        review=review,
        answers=Answers(answers) if answers else None,
        replies=Replies(replies) if replies else None,
        helpers=helpers.id if helpers else None,
        solved_tag=_tag_to_store(channel, clean(solved_tag).strip()) if solved_tag else None,
    )
    channel_id, category_id = (channel.id, place_of(channel).category_id) if channel else (WHOLE_SERVER, 0)
    rules = await invocation.core.channels.set(
        invocation.actor, channel_id, given, clear=clear, category_id=category_id
    )
    here = rules.at((channel_id, category_id))
    lines = [f"{name_of(channel_id)}: {described(here, channel)}"]
    if isinstance(channel, discord.TextChannel | discord.ForumChannel):
        lines += [f"⚠️ {fault}" for fault in _obstacles(channel, rules)]
    lines += [f"⚠️ {fault}" for fault in await faults(invocation, channel, here)]
    await invocation.reply("\n".join([*lines, f"-# {what_is_answered(here)}"]))


def name_of(channel_id: int) -> str:
    return marked_up(Phrase("The whole server")) if channel_id == WHOLE_SERVER else f"<#{channel_id}>"


def described(own: ChannelRules, place: object) -> str:
    tag = tags.solved_tag(place, own) if isinstance(place, discord.ForumChannel) else None
    settings = [
        (own.agent, Phrase("agent {agent}", {"agent": Name(own.agent or "")})),
        (own.locked, Phrase("locked") if own.locked else Phrase("not locked")),
        (own.answers, Phrase("answers {answers}", {"answers": str(own.answers)})),
        (own.replies, _REPLIES[own.replies or Replies.THREAD]),
        (own.helpers, Phrase("helpers {helpers}", {"helpers": RoleMention(own.helpers or 0)})),
        (own.review, Phrase("review on") if own.review else Phrase("review off")),
        (own.solved_tag, Phrase("solved tag {tag}", {"tag": Name(tag.name if tag else own.solved_tag or "")})),
    ]
    given = [words for value, words in settings if value is not None] or [Phrase("no settings of its own")]
    return " · ".join(map(marked_up, given))


def what_is_answered(here: ChannelRules) -> str:
    text = marked_up(_WHAT_IS_ANSWERED[here.answers or Answers.MENTIONS])
    return f"{text} {marked_up(_AS_DRAFTS)}" if here.review else text


async def faults(invocation: Invocation, place: object, here: ChannelRules) -> list[str]:
    """Returns a sentence for each problem that keeps a channel's settings from working in full."""
    found = []
    agents = (await invocation.core.agents.roster(invocation.actor.guild_id)).agents
    if here.agent and here.agent not in agents:
        found.append(marked_up(Phrase("Its agent, {agent}, is gone, so another answers.", {"agent": Name(here.agent)})))
    elif here.agent and (agents[here.agent].roles or agents[here.agent].role_id):
        no_answer = Phrase("Its agent is limited to roles. Members without them get no answer.")
        another = Phrase("Its agent is limited to roles. Members without them get another agent.")
        found.append(marked_up(no_answer if here.locked else another))
    if here.answers is Answers.CITED and isinstance(place, discord.TextChannel | discord.ForumChannel):
        agent = agents.get(here.agent or "") or next(iter(agents.values()))
        if not await invocation.core.features.have_sources(agent, place.guild.id, place.id):
            found.append(
                marked_up(Phrase("Its agent has no knowledge that it may use there, so it answers nothing unasked."))
            )
    if here.review and not invocation.core.front_end.ports.places.can_log_in(invocation.rules.log_channel_id):
        found.append(marked_up(_NO_LOG))
    if here.review and (agents.get(here.agent or "") or next(iter(agents.values()))).acts_at_its_provider:
        found.append(marked_up(_CANNOT_DRAFT))
    if here.helpers and (fault := permissions.why_no_ping(place, here.helpers)):
        helpers = Phrase("The helpers are {helpers}. {why}", {"helpers": RoleMention(here.helpers), "why": fault})
        found.append(marked_up(helpers))
    if here.helpers and here.replies is Replies.CHANNEL and isinstance(place, discord.TextChannel):
        found.append(marked_up(Phrase("Helpers work in threads, so I still open one for every question there.")))
    forum = place.parent if isinstance(place, discord.Thread) else place
    if here.helpers and isinstance(forum, discord.ForumChannel):
        if tags.solved_tag(forum, here) is None:
            no_tag = Phrase("The forum has no tag for solved posts. Add one named {tag}, or pick one.")
            found.append(marked_up(no_tag.with_values(tag=Name(tags.USUAL_NAME))))
        elif not permissions.held_in(forum).manage_threads:
            found.append(marked_up(Phrase("To tag solved posts, I need the **Manage Threads** permission there.")))
    return found


def _obstacles(place: discord.TextChannel | discord.ForumChannel, rules: ServerRules) -> list[str]:
    found = []
    if not rules.admits_channel(place_of(place).channel_ids):
        found.append(marked_up(Phrase("`/server access` does not let me answer there.")))
    if missing := permissions.missing_from(permissions.held_in(place), *permissions.needed_in(place)):
        found.append(marked_up(Phrase("I lack {permissions} there.", {"permissions": permissions.named(missing)})))
    return found


def _tag_to_store(place: Settable | None, typed: str) -> str:
    """Returns the value to store for a typed solved tag.

    For a forum it is the tag's id, so that the tag can be renamed. For a category or the server it is the name.
    """
    if place is None or isinstance(place, discord.CategoryChannel):
        return typed
    if not isinstance(place, discord.ForumChannel):
        raise Refusal(Phrase("Only a forum has tags."))
    if tag := tags.tag_named(place, typed):
        return str(tag.id)
    raise Refusal(Phrase("That is none of the forum's tags. Pick one from the list."))
