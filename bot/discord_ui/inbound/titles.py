"""Makes the name of a new thread from its question, and reads the name of a member's thread for the model.

A thread's name is seen by the whole channel, and Discord renders no Markdown in it.
"""

import re
from collections.abc import Callable
from urllib.parse import urlsplit

import discord
import regex

from bot.discord_ui.inbound.message_text import NO_TEXT
from bot.discord_ui.languages import plain
from bot.discord_ui.render.posts import width
from bot.domain.history import Message, QuoteKind
from bot.domain.ids import title_id
from bot.domain.invites import with_broken_invites
from bot.domain.markdown import CODE, outside_code
from bot.domain.members import Member
from bot.domain.phrases import Phrase

_LENGTH = 60  # characters as people count them
_WORD = 15  # a cut goes back to a space only this far, as some scripts have few
_MAX_WIDTH = 100
_SPOILER = re.compile(r"\|\|.+?\|\|", re.DOTALL)
_BLOCK = re.compile(r"```(?:[\w+#.-]*\n)?(.*?)(?:```|\Z)", re.DOTALL)
_MASKED_LINK = re.compile(r"\[([^\[\]\n]+)\]\(<?https?://[^\s)]+>?\)")
_LINK = re.compile(r"<?(https?://[!-;=?-~]+)>?")
_LINE_MARK = re.compile(r"(?m)^[ \t]*(?:(?:>>>|>|-#|#{1,3}|[-*]) +)+")
_STYLE = re.compile(r"(\*{1,3}|~~|(?<!\w)_{1,3})(?=\S)(.+?)(?<=\S)\1(?!(?<=_)\w)", re.DOTALL)
_ESCAPE = re.compile(r"\\([^\w\s])")
_EMOJI_NAME = re.compile(r":[A-Za-z_]\w+:")
_READERS_LABEL = re.compile(r"(?m)^\[(?:end|embed|link preview|forwarded message)\]$|^\[(?:poll|sticker): (.*)\]$")


def title_for(question: Message, mask: Callable[[str], str]) -> str:
    """Makes a thread's name from a question's words, or else from what it replies to, its files, or its author."""
    replied_to = [quote.text for quote in question.quotes if quote.kind is QuoteKind.REPLY]
    files = [item.name for item in question.attachments if item.id and not item.name.startswith("SPOILER_")]
    spoken = [item.text for item in question.attachments if item.spoken]
    for text in (question.text, *spoken, *replied_to):
        words = _plain(mask(text))
        if text != NO_TEXT and regex.search(r"[\p{L}\p{N}\p{So}]", words):
            return _cut(words)
    by_author = Phrase("Conversation with {name}", {"name": question.author.name})
    return _cut(mask(", ".join(dict.fromkeys(files))) or plain(by_author))


def _plain(text: str) -> str:
    text = _without_spoilers(_READERS_LABEL.sub(r"\1", text))
    # Code that comes first would push out the question.
    prose = _BLOCK.sub(" ", text)
    text = " ".join([prose, *_BLOCK.findall(text)]) if prose != text else text
    return " ".join(CODE.sub(lambda code: code[0].strip("`"), outside_code(text, _without_markup)).split())


def _without_spoilers(text: str) -> str:
    """Replaces each spoiler with an ellipsis. A spoiler can contain code, but bars within code open no spoiler."""
    masked = CODE.sub(lambda code: "`" * len(code[0]), text)
    for spoiler in reversed(list(_SPOILER.finditer(masked))):
        text = f"{text[: spoiler.start()]}…{text[spoiler.end() :]}"
    return text


def _without_markup(prose: str) -> str:
    prose = _LINK.sub(_site, _MASKED_LINK.sub(r"\1", _LINE_MARK.sub("", prose)))
    for _ in range(3):  # styles nest
        prose = _STYLE.sub(r"\2", prose)
    return _ESCAPE.sub(r"\1", _EMOJI_NAME.sub("", prose)).replace("**", "")


def _site(link: re.Match[str]) -> str:
    try:
        return (urlsplit(link[1]).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def _cut(title: str) -> str:
    """Returns the title at a length that fits a thread's name, with any invite in it broken."""
    title = with_broken_invites(title)
    characters = regex.findall(r"\X", title[:2000])
    kept = characters[:_LENGTH]
    while width("".join(kept)) >= _MAX_WIDTH:
        kept.pop()
    if len(kept) == len(characters):
        return title
    spaces = [at for at in range(max(1, len(kept) - _WORD), len(kept) + 1) if characters[at] == " "]
    return "".join(kept[: spaces[-1]] if spaces else kept) + "…"


def title_of(thread: discord.Thread) -> Message:
    """Returns the name and tags of a member's thread, as a message for the model to read."""
    tags = ", ".join(tag.name for tag in thread.applied_tags)
    text = f"{thread.name} [tags: {tags}]" if tags else thread.name
    author = Member(thread.owner_id, "Thread title")  # not for Discord
    return Message(title_id(thread.id), author, text, asks=False)


def is_renamed(thread: discord.Thread, stored_title: str) -> bool:
    """Says whether a thread's name differs from the stored title. A new tag, such as Solved, does not count."""
    return stored_title != thread.name and not stored_title.startswith(f"{thread.name} [tags: ")
