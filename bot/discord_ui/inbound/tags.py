"""Finds the tag that marks a forum's posts as solved, and reports its use to the core."""

from collections.abc import Collection
from dataclasses import dataclass

import discord

from bot.core.wiring import Core
from bot.discord_ui.places import place_of
from bot.domain.channels import ChannelRules
from bot.domain.text import folded

USUAL_NAME = "Solved"  # not for Discord to show, but the name of a tag to look for


def tag_named(forum: discord.ForumChannel, wanted: str) -> discord.ForumTag | None:
    """Finds a forum's tag by its id or its name. An emoji beside the name is ignored."""
    tags = forum.available_tags
    exact = (tag for tag in tags if folded(wanted) in (str(tag.id), folded(tag.name)))
    alike = (tag for tag in tags if _letters(wanted) and _letters(tag.name) == _letters(wanted))
    return next(exact, None) or next(alike, None)


def solved_tag(forum: discord.ForumChannel, here: ChannelRules) -> discord.ForumTag | None:
    return tag_named(forum, here.solved_tag or USUAL_NAME)


def tag_ids(post: discord.Thread) -> list[int]:
    return [tag.id for tag in post.applied_tags]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, folded(name)))


@dataclass(frozen=True)
class Tags:
    """Tells the core's help desk which forum posts have the solved tag."""

    core: Core

    async def sweep(self, guild: discord.Guild) -> None:
        if (await self.core.servers.rules(guild.id)).by_channel:
            for thread in guild.threads:
                await self.note(thread)

    async def note(self, thread: discord.Thread) -> None:
        await self.note_ids(thread.parent, thread.id, tag_ids(thread))

    async def note_ids(self, forum: object, post_id: int, applied: Collection[int]) -> None:
        if not isinstance(forum, discord.ForumChannel):
            return
        here = (await self.core.servers.rules(forum.guild.id)).at(place_of(forum).channel_ids)
        if here.is_for_help and (tag := solved_tag(forum, here)):
            await self.core.helpdesk.note_tag(post_id, tagged=tag.id in applied)
