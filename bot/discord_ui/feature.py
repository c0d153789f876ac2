"""This module is the seam through which a feature adds commands, buttons and listeners to Discord."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from typing import Any, ClassVar

from discord import app_commands

from bot.core.feature import Feature
from bot.core.policy.access import Rank
from bot.discord_ui.invocations import DiscordServices, Invocation
from bot.discord_ui.render.posts import Button
from bot.domain.agents import Agent
from bot.domain.phrases import Phrase
from bot.domain.records import Record
from bot.domain.rules import ServerRules

Subcommand = app_commands.Command[Any, ..., None]
Command = Subcommand | app_commands.Group | app_commands.ContextMenu
Buttons = Mapping[str, tuple[Rank, Callable[[Invocation, str], Awaitable[None]]]]
Listeners = Mapping[str, Callable[..., Coroutine[Any, Any, None]]]


class DiscordFeature(Feature):
    """Extends a Feature with what it shows and hears in Discord."""

    commands: ClassVar[Sequence[Command]] = ()
    server_commands: ClassVar[Sequence[Subcommand]] = ()  # which go under `/server`
    buttons: ClassVar[Buttons] = {}  # by the action in an id such as `action:target`, with the rank that it needs

    def connect(self, services: DiscordServices) -> Listeners:
        """Set up what needs the Discord client, and return listeners by discord.py's event names, without `on_`.

        Besides discord.py's events there is `thread_solved`, with the Actor and the Place. The bot's own
        edits are no event.
        """
        return {}

    def help_line(self, agents: Sequence[Agent], rules: ServerRules) -> Phrase | None:
        """Return the feature's line for `/help`, if it is switched on for one of the member's agents here."""
        return None

    async def server_settings(self, invocation: Invocation) -> Sequence[str]:
        """Return the feature's lines for `/server show`."""
        return ()

    def queue_buttons(self, item: Record, target: str) -> Sequence[Button]:
        """Return the feature's buttons for an item of `/audit review`. `Spot.parse` reads the target."""
        return ()
