"""Renders a command's response as a message, or as an attached file if it is too long for one."""

import re
from collections.abc import Callable

import discord

from bot.discord_ui.languages import plain
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, width
from bot.domain.calls import File
from bot.domain.phrases import Phrase
from bot.domain.text import iso_time

_MARKUP = re.compile(r"<(t:|@&|@|#)(\d{1,20})(?::\w)?>")


def listing(text: str, file_name: str, guild: discord.Guild, name_of: Callable[[int], str] = lambda _: "") -> Post:
    """Returns the text as a post, or as a file if it is too long.

    A file is read outside Discord, so its mentions and timestamps are written out.
    """

    def in_words(markup: re.Match[str]) -> str:
        number = int(markup[2])
        if markup[1] == "t:":
            return iso_time(number) if number < 10**11 else markup[0]
        if markup[1] == "@":
            member = plain(Phrase("member {id}", {"id": str(number)}))
            return f"{name} ({member})" if (name := name_of(number)) else member
        named = guild.get_channel(number) if markup[1] == "#" else guild.get_role(number)
        return f"{markup[1][0]}{named.name.removeprefix('@') if named else number}"

    if width(text) <= MAX_CONTENT:
        return Post(text)
    file = File(file_name, "text/plain", _MARKUP.sub(in_words, text).encode())
    return Post(marked_up(Phrase("The list is long, so here it is as a file.")), files=(file,))
