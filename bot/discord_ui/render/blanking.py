"""Blanks a server's blocked texts in every part of a post that a member can read."""

import asyncio
import re
from dataclasses import replace
from typing import Any

from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import Menu, Post
from bot.domain.blocklist import Blocklist
from bot.domain.calls import File
from bot.domain.phrases import Phrase

_WORDS_OF_AN_EMBED = ("title", "description", "name", "value", "text")
_STRETCH = re.compile(r"(?s:.{1,100000}).*")  # of a file, up to the end of a line, which bounds the search's memory
_READ_FIRST = Phrase("Blocked text is blanked here. Read the exact arguments in **Details** before you approve.")


async def blanked(post: Post, blocklist: Blocklist) -> Post:
    """Returns the post as members may see it. The labels of its buttons are the bot's own words, and stay."""
    if post.verbatim or not blocklist:
        return post
    return await asyncio.to_thread(_blanked, post, blocklist) if post.files else _blanked(post, blocklist)


def _blanked(post: Post, blocklist: Blocklist) -> Post:
    content = blocklist.blank(post.content)
    embeds = tuple(_in_embed(embed, blocklist) for embed in post.embeds)
    files = tuple(_in_file(file, blocklist) for file in post.files)
    asks_for_approval = any(button.action == "approve" for row in post.rows for button in row)
    if asks_for_approval and (embeds, files) != (post.embeds, post.files):
        content += f"\n{marked_up(_READ_FIRST)}"
    menus = tuple(_in_menu(menu, blocklist) for menu in post.menus)
    return replace(post, content=content, embeds=embeds, files=files, menus=menus)


def _in_embed(part: Any, blocklist: Blocklist) -> Any:
    if isinstance(part, list):
        return [_in_embed(item, blocklist) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: blocklist.blank(value) if key in _WORDS_OF_AN_EMBED else _in_embed(value, blocklist)
        for key, value in part.items()
    }


def _in_menu(menu: Menu, blocklist: Blocklist) -> Menu:
    options = (
        replace(option, label=blocklist.blank(option.label), description=blocklist.blank(option.description))
        for option in menu.options
    )
    return replace(menu, options=tuple(options))


def _in_file(file: File, blocklist: Blocklist) -> File:
    data = file.data
    if file.is_text:
        stretches = _STRETCH.findall(data.decode(errors="surrogateescape"))
        data = "".join(map(blocklist.blank, stretches)).encode(errors="surrogateescape")
    return replace(file, name=blocklist.blank(file.name), data=data, description=blocklist.blank(file.description))
