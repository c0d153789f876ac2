"""Finds the answers that Discord shows and the database lacks, so that no question is answered twice.

The database falls behind Discord when a backup is restored, or when a power cut undoes its last writes.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import discord

from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.fetching import Fetch, page_after
from bot.discord_ui.inbound.follow_ups import FollowUps
from bot.discord_ui.inbound.reader import answer_in, is_from_a_person
from bot.discord_ui.people import guild_id_of
from bot.discord_ui.render.posts import inert
from bot.domain.history import PostedAnswer
from bot.domain.rules import Shards
from bot.domain.turns import Turn

_BUTTONS_OF_A_TURN = {"stop", "retry", "details", "solved"}
_LONGEST_NOTICE = 500  # characters. A longer reply is the first page of an answer
_START_SECONDS = 10  # for which a start waits for Discord to show the unfinished turns


@dataclass(frozen=True)
class PostedAnswers:
    """Compares questions and unfinished turns with the bot's own posts that follow them."""

    client: discord.Client
    core: Core
    rest: Rest
    follow_ups: FollowUps

    async def among(self, missed: Sequence[discord.Message], *, since: int) -> dict[int, PostedAnswer]:
        """Return the answers to those of a channel's missed messages that have one, by message.

        Posts from `since` on are this session's own. Posts count for the last message above them, and the
        messages before that one get an answer with no posts.
        """
        if not missed:
            return {}
        if isinstance(missed[0].channel, discord.abc.GuildChannel):
            return await self._in_the_channel(missed)
        posts = await self._unknown_posts(missed[0].channel.id, [own for own in missed if own.id < since])
        answers = {}
        asked = [message for message in missed if is_from_a_person(message)]
        for message, following in zip(asked, [*asked[1:], None], strict=False):
            if later := [post for post in posts if post.id > message.id]:
                answers[message.id] = _answer_in([own for own in later if following is None or own.id < following.id])
        return answers

    async def in_its_thread(self, fetch: Fetch, question: discord.Message) -> PostedAnswer | None:
        """Return the answer to a channel's message in the thread that it has opened or gone on with, if any."""
        continued = await self.follow_ups.place_continued_by(question)
        if not (continued or question.flags.has_thread):
            return None
        thread_id = continued.id if continued else question.id
        thread = self.client.get_partial_messageable(thread_id, guild_id=guild_id_of(question))
        try:
            said = await page_after(fetch, thread, question.id)
        except DiscordError as failure:
            if failure.transient:
                raise
            return None
        posts = await self._unknown_posts(thread_id, said)
        if not posts or (continued and f"/{question.id}" not in posts[0].content):  # such an answer links to it
            return None
        next_question = min((own.id for own in said if is_from_a_person(own) and own.id > posts[0].id), default=0)
        return _answer_in([post for post in posts if not next_question or post.id < next_question])

    async def settle_unfinished_turns(self, shards: Shards) -> None:
        """End the turns that are stored as running, but whose whole answer is on show. Call it before recovery."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await asyncio.gather(*map(self._settle, await self.core.history.unfinished_turns(shards)))

    async def _in_the_channel(self, missed: Sequence[discord.Message]) -> dict[int, PostedAnswer]:
        """Return the answers that were given in a channel itself, where each of their posts replies to the question."""
        answers = {}
        for question_id in set(filter(None, map(_replied_id, filter(self._shows_a_turn, missed)))):
            replies = [post for post in missed if _replied_id(post) == question_id]
            if posts := await self._unknown_posts(question_id, replies):
                answers[question_id] = replace(_answer_in(posts), in_channel=True)
        return answers

    async def _settle(self, turn: Turn) -> None:
        """Finishes a running turn if its signed answer is already in Discord.

        A turn's end is stored before it is shown, so a signature means that the database has gone back in time.
        """
        channel_id = await self.core.history.channel_of(turn)
        try:
            said = await page_after(self.rest.read, self.client.get_partial_messageable(channel_id), turn.question_id)
        except DiscordError:
            return
        if channel_id != turn.conversation_id:
            said = [message for message in said if _replied_id(message) == turn.question_id]
        posts = list(filter(self._shows_a_turn, said))
        turn_ids = await self.core.history.turns_shown_in([post.id for post in posts])
        posts = [post for post in posts if turn_ids.get(post.id, turn.id) == turn.id]
        signed = [post.id for post in posts if _is_signed_by(post, turn.agent)]
        if signed:
            answer = _answer_in([post for post in posts if post.id <= signed[0]])
            await self.core.history.finish_turn(turn, answer, later_ones_too=len(signed) > 1)

    async def _unknown_posts(self, conversation_id: int, said: Sequence[discord.Message]) -> list[discord.Message]:
        posts = list(filter(self._shows_a_turn, said))
        known = await self.core.history.turns_shown_in([post.id for post in posts]) if posts else {}
        unknown = [post for post in posts if post.id not in known]
        # A kill can come between sending one post and storing its id, and that one is its turn's to take over.
        if unknown and await self.core.history.is_being_shown(conversation_id):
            del unknown[0]
        # Plain words alone may be an announcement. A turn has a button, or ends in its signature's small print.
        return unknown if any(post.components or "\n-# " in f"\n{post.content}" for post in unknown) else []

    def _shows_a_turn(self, message: discord.Message) -> bool:
        """Tell a turn's posts from the bot's notices, which have other buttons, or are short and bare replies."""
        if message.author != self.client.user:
            return False
        if message.type not in (discord.MessageType.default, discord.MessageType.reply):
            return False
        if actions := _actions_of(message):
            return bool(actions & _BUTTONS_OF_A_TURN)
        is_bare = len(message.content) <= _LONGEST_NOTICE and "\n-# " not in f"\n{message.content}"
        return not (_replied_id(message) and is_bare)


def _replied_id(message: discord.Message) -> int:
    return (message.reference and message.reference.message_id) or 0


def _actions_of(post: discord.Message) -> set[str]:
    rows = (row.children for row in post.components if isinstance(row, discord.ActionRow))
    return {(control.custom_id or "").partition(":")[0] for row in rows for control in row}


def _is_signed_by(post: discord.Message, agent: str) -> bool:
    signer = post.content.rpartition("\n")[2].partition(" · ")[0]
    return signer == f"-# {inert(agent, 60)}" and _actions_of(post).isdisjoint({"stop", "retry"})


def _answer_in(posts: Sequence[discord.Message]) -> PostedAnswer:
    return PostedAnswer({post.id: "" if post.embeds else answer_in(post) for post in posts})
