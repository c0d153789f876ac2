"""Builds modal forms and reads their answers. Like a button, a form carries in its id all that its handler needs."""

from collections.abc import Iterator

import discord

from bot.discord_ui.languages import plain
from bot.discord_ui.render.posts import narrowed
from bot.domain.phrases import Phrase
from bot.domain.text import Json

LONGEST_TEXT = 4000  # that a form's field takes
_LONGEST_LABEL = 45


def form(title: Phrase, custom_id: str, label: Phrase, limit: int, *, filled_in: str = "") -> discord.ui.Modal:
    """Builds a modal with one text field, which may be left empty."""
    style = discord.TextStyle.paragraph if limit > 200 else discord.TextStyle.short
    field = discord.ui.TextInput[discord.ui.Modal](
        style=style, required=False, max_length=limit, default=filled_in or None
    )
    modal = discord.ui.Modal(title=narrowed(plain(title), _LONGEST_LABEL), custom_id=custom_id)
    return modal.add_item(discord.ui.Label(text=narrowed(plain(label), _LONGEST_LABEL), component=field))


def typed_into(interaction: discord.Interaction) -> Iterator[str]:
    """Yields the text of each field of a submitted modal. Any other interaction yields nothing."""
    data: Json = dict(interaction.data or {})
    for row in data.get("components", ()):
        yield (row.get("component") or row["components"][0]).get("value") or ""
