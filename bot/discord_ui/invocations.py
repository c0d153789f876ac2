"""This module wraps one use of a command or a button, and answers it within Discord's three seconds."""

import asyncio
import io
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import discord

from bot.core.policy.access import Rank
from bot.core.tasks import Tasks, log_failure, wait_at_most
from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import ALREADY_ANSWERED, TOO_LARGE, DiscordError, persistently, translated
from bot.discord_ui.delivery.notices import Notices
from bot.discord_ui.delivery.redraws import Redraws
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.delivery.uploads import Uploads, put_with_files
from bot.discord_ui.forms import typed_into
from bot.discord_ui.inbound.coverage import Coverages
from bot.discord_ui.inbound.reader import Reader
from bot.discord_ui.languages import speak, speaking
from bot.discord_ui.people import actor_of, visibility_of
from bot.discord_ui.places import Channel, place_of
from bot.discord_ui.render.blanking import blanked
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, fit
from bot.domain.audit import Viewer, Visibility
from bot.domain.blocklist import Blocklist
from bot.domain.errors import Refusal, ThreadwiseError
from bot.domain.history import DIRECT
from bot.domain.phrases import Phrase
from bot.domain.places import Place
from bot.domain.rules import Actor, ServerRules
from bot.domain.text import Json, clean, clip
from bot.parsing.parser import Parser

log = logging.getLogger(__name__)
IN_SERVERS = discord.app_commands.AppCommandContext(guild=True, dm_channel=False, private_channel=False)
LISTED_FOR_STAFF = discord.Permissions(manage_messages=True)  # it only hides a command: every use is still checked
PATIENCE = 180  # seconds for which a command waits out an outage, well within the life of its token
_DEFER_AFTER = 1.5


@dataclass(frozen=True)
class DiscordServices:
    """Holds the parts of the Discord front end that commands, buttons and features work with."""

    client: discord.Client
    core: Core
    rest: Rest
    redraws: Redraws
    notices: Notices
    reader: Reader
    parser: Parser
    coverages: Coverages
    tasks: Tasks


@dataclass
class Invocation:
    """Represents one use of a command, an autocomplete, a button or a form, and sends its answers."""

    services: DiscordServices
    interaction: discord.Interaction
    actor: Actor
    rules: ServerRules = field(default_factory=ServerRules)
    _answering: asyncio.Lock = field(default_factory=asyncio.Lock)
    _answered: asyncio.Event = field(default_factory=asyncio.Event)
    _filled: bool = False  # the "thinking…" of a deferral has been replaced

    @property
    def core(self) -> Core:
        return self.services.core

    @property
    def channel_id(self) -> int:
        return self.interaction.channel_id or 0

    @property
    def channel(self) -> Channel:
        return self.interaction.channel or discord.Object(self.channel_id)

    @property
    def place(self) -> Place:
        return place_of(self.channel)

    @property
    def member(self) -> discord.Member:
        if not isinstance(self.interaction.user, discord.Member):
            raise Refusal(Phrase("This works only in a server."))
        return self.interaction.user

    @cached_property
    def visibility(self) -> Visibility:
        if not self.interaction.guild_id:
            return Visibility(DIRECT, self.actor.member.id, frozenset({self.channel_id}))
        known = {self.place.channel_id: self.interaction.permissions}
        return visibility_of(self.member, known, inside_id=self.channel_id)

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.actor, self.visibility)

    @property
    def typed(self) -> str:
        """Return what was written into a form's first field."""
        return clean(next(typed_into(self.interaction), ""))

    async def reply(self, answer: Post | Phrase | str) -> None:
        """Answer so that only the caller sees it."""
        if isinstance(answer, Phrase):
            answer = marked_up(answer)
        post = await self._as_shown(Post(answer) if isinstance(answer, str) else answer, is_private=True)
        response = self.interaction.response
        async with self._answering:
            self._answered.set()
            with translated():
                if not response.is_done() and not post.files:
                    await response.send_message(**_as_new(post))
                    return
                if not response.is_done():  # an upload would have to fit within the three seconds too
                    await response.defer(ephemeral=True, thinking=True)
            if response.type is discord.InteractionResponseType.deferred_channel_message and not self._filled:
                await self._put(post, self._edit_original)
                self._filled = True
            else:
                await self._follow_up(post)

    async def announce(self, said: Phrase | str) -> int:
        """Answer for the whole channel to see, in the server's language. Returns the message's id."""
        with speaking(self.services.rest.languages.of(self.actor.guild_id)):
            text = marked_up(said) if isinstance(said, Phrase) else said
        async with self._answering:
            self._answered.set()
            if not self.interaction.response.is_done():
                return await self._respond_in_public(self._blocklist.blank(text))
        await self.reply(Phrase("Done."))  # a deferred answer is private for good
        send = self.services.rest.sender(self.channel_id, Post(text), f"i{self.interaction.id}", self.interaction.id)
        return await persistently(send, within=PATIENCE)

    async def update(self, post: Post | None = None) -> None:
        """Replace the message whose button was pressed, or with None, only acknowledge the press."""
        if post:
            message = self.interaction.message
            post = await self._as_shown(post, is_private=bool(message and message.flags.ephemeral))
        response = self.interaction.response
        async with self._answering:
            self._answered.set()
            with translated():
                if not response.is_done() and post and not post.files:
                    await response.edit_message(**_options(post), attachments=[])
                    return
                if not response.is_done():
                    await response.defer()
            if post:
                await self._put(post, self._edit_original)

    async def ask(self, modal: discord.ui.Modal) -> None:
        modal.stop()  # its answer is routed by its id, like a button's, so discord.py need not keep it
        async with self._answering:
            if self.interaction.response.is_done():  # a form can only be the first answer
                raise Refusal(Phrase("I was too slow to open the form. Please try again."))
            self._answered.set()
            with translated():
                await self.interaction.response.send_modal(modal)

    async def fail(self, error: BaseException) -> None:
        if isinstance(error, DiscordError):
            log.warning("Discord failed a command or a button (%s).", error)
            told = Phrase("Discord would not carry that out ({error}). Please try again.", {"error": error.phrase})
            error = Refusal(told)
        if not isinstance(error, Refusal):
            log_failure("A command or a button", error)
        if self.interaction.type is discord.InteractionType.autocomplete:
            return await self.interaction.response.autocomplete([])
        otherwise = Phrase("Something went wrong inside the bot. Its log has the details.")
        with suppress(DiscordError):  # there is no other way to tell them
            await self.reply(error.phrase if isinstance(error, ThreadwiseError) else otherwise)
        return None

    @property
    def _blocklist(self) -> Blocklist:
        return self.services.rest.blocklist(self.actor.guild_id)

    async def _as_shown(self, post: Post, *, is_private: bool) -> Post:
        """Blank the server's blocked texts, unless only a moderator sees the post."""
        if is_private and self.rules.moderates(self.actor):
            return post
        return await blanked(post, self._blocklist)

    async def _respond_in_public(self, text: str) -> int:
        try:
            with translated():
                if message_id := (await self.interaction.response.send_message(text, suppress_embeds=True)).message_id:
                    return message_id
        except DiscordError as failure:
            if not (failure.in_doubt or failure.code == ALREADY_ANSWERED):  # by discord.py's own first try
                raise
        return (await persistently(self.interaction.original_response, within=PATIENCE)).id

    async def _put(self, post: Post, put: Callable[[Post], Awaitable[None]]) -> None:
        limit = self.interaction.filesize_limit
        too_large = {file: TOO_LARGE for file in post.files if len(file.data) > limit}
        await put_with_files(post, put, Uploads(too_large))

    async def _edit_original(self, post: Post) -> None:
        async def edit() -> None:
            await self.interaction.edit_original_response(**_options(post), attachments=_files(post))

        await persistently(edit, within=PATIENCE)

    async def _follow_up(self, post: Post) -> None:
        sent: discord.WebhookMessage | None = None

        async def put(shaped: Post) -> None:
            nonlocal sent
            with translated():
                if sent is None:
                    sent = await self.interaction.followup.send(**_as_new(shaped), wait=True)
                else:
                    await sent.edit(**_options(shaped), attachments=_files(shaped))

        await self._put(post, put)

    async def _defer_if_slow(self) -> None:
        await wait_at_most(self._answered, _DEFER_AFTER)
        async with self._answering:
            if not self._answered.is_set():
                with suppress(DiscordError), translated():  # the answer itself fails next, and is logged
                    await self.interaction.response.defer(ephemeral=True, thinking=self.interaction.message is None)


async def begin(services: DiscordServices, interaction: discord.Interaction, rank: Rank) -> Invocation | None:
    """Check the caller of an interaction. None means that they have been refused, and told why."""
    speak(str(interaction.locale.value))
    invocation = Invocation(
        services, interaction, actor_of(interaction.user, interaction.guild_id, interaction.channel)
    )
    interaction.extras["invocation"] = invocation
    if interaction.type is not discord.InteractionType.autocomplete:
        services.tasks.spawn(invocation._defer_if_slow())
    try:
        invocation.rules = await services.core.access.check(invocation.actor, rank)
    except ThreadwiseError as error:
        await invocation.fail(error)
        return None
    return invocation


def invocation_of(interaction: discord.Interaction) -> Invocation:
    invocation: Invocation = interaction.extras["invocation"]
    return invocation


def needs(rank: Rank) -> dict[Any, Any]:
    """Return the `extras` of a command that needs another rank than a member's."""
    return {"rank": rank}


def staff_group(name: str, description: str) -> discord.app_commands.Group:
    """Return a group of commands that works in servers, and that Discord lists only for staff."""
    return discord.app_commands.Group(
        name=name, description=description, allowed_contexts=IN_SERVERS, default_permissions=LISTED_FOR_STAFF
    )


def _options(post: Post) -> Json:
    view = discord.ui.View(timeout=None)
    for row, menu in enumerate(post.menus):
        given = menu.payload(row)
        options = [discord.SelectOption(**option) for option in given["options"]]
        view.add_item(
            discord.ui.Select(custom_id=given["custom_id"], placeholder=menu.placeholder, options=options, row=row)
        )
    for row, buttons in enumerate(post.rows, len(post.menus)):
        for button in buttons:
            style = discord.ButtonStyle(button.style.value)
            label = button.shown_label
            view.add_item(discord.ui.Button(label=label, custom_id=button.custom_id, style=style, row=row))
    view.stop()  # clicks are routed by their ids, so discord.py need not keep it
    embeds = [discord.Embed.from_dict(embed) for embed in post.embeds]
    return {"content": clip(post.content, MAX_CONTENT), "embeds": embeds, "view": view if view.children else None}


def _as_new(post: Post) -> Json:
    given = _options(post) | {"files": _files(post), "ephemeral": True, "suppress_embeds": not post.embeds}
    return {key: value for key, value in given.items() if value}


def _files(post: Post) -> list[discord.File]:
    return [
        discord.File(io.BytesIO(file.data), file.name, description=fit(file.description, 1024) or None)
        for file in post.files
    ]
