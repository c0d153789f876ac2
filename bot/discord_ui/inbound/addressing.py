"""Works out to whom a message is addressed. Only mentions and punctuation are used, so it works in any language."""

import re

import discord
import regex

from bot.domain.markdown import without_code
from bot.domain.places import Addressee

_MENTION = r"<@[!&]?\d+>"
# Consecutive mentions count as one, even with a short word between them, which is likely to mean "and".
_NAMES = regex.compile(rf"{_MENTION}(?:[\s,，、&+/]*+(?:\w{{1,3}}\s*+)?{_MENTION})*+")
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー]{1,3}|[\p{L}\p{N}][\p{L}\p{M}\p{N}'’]*+")
_EMOJI = re.compile(r"<a?:\w+:\d+>")
_QUOTED_LINE = re.compile(r"(?m)^> .*")
_PAUSES = tuple(",，、،.。!！?？؟…\n")
_QUESTION_MARKS = "?？؟"
_SET_OFF = regex.compile(r"[ \t]*+(?:[,，、،.。!！?？؟…:：\n]|\W*+\Z)")
_HONORIFIC = regex.compile(r"\p{L}{1,3}[,，、!！]")
_JOINED = regex.compile(r"['’]?\p{L}")
_GREETING = 2  # words


def replied_to(message: discord.Message) -> discord.Message | None:
    target = message.reference.resolved if message.reference else None
    return target if isinstance(target, discord.Message) else None


def own_ids(guild: discord.Guild | None) -> set[int]:
    return {own.id for own in (guild.me, guild.self_role) if own} if guild else set()


def addressee_of(message: discord.Message, bot: discord.ClientUser | None) -> Addressee:
    typed = re.findall(r"<@[!&]?(\d+)>", without_code(message.content))
    if not own_ids(message.guild).isdisjoint({*map(int, typed), *(user.id for user in message.mentions)}):
        return Addressee.BOT
    target = replied_to(message)
    if target and target.author == bot:
        return Addressee.BOTS_MESSAGE
    if message.mention_everyone or (target and target.author != message.author) or is_an_aside(message.content):
        return Addressee.ANOTHER_MEMBER
    return Addressee.NOBODY


def is_an_aside(content: str) -> bool:
    """Says whether a message speaks to a mentioned member, rather than about them. In doubt, it says no."""
    text = _EMOJI.sub("", _QUOTED_LINE.sub("", without_code(content)))
    return any(_is_spoken_to(text[: name.start()], text[name.end() :]) for name in _NAMES.finditer(text))


def _is_spoken_to(before: str, after: str) -> bool:
    words_before = len(_WORD.findall(before))
    if _JOINED.match(after):  # "@bob's idea" and "@bobの意見", but not "@bobさん、"
        return not words_before and bool(_HONORIFIC.match(after))
    if not words_before:
        return True
    is_set_off = bool(_SET_OFF.match(after))
    if before.rstrip(" \t").endswith(_PAUSES):  # "are you in, @bob?"
        return is_set_off
    if is_set_off:  # "thanks @bob" and "hola @bob, …", but not "who is @bob?"
        return words_before <= _GREETING and after.lstrip()[:1] not in tuple(_QUESTION_MARKS)
    return words_before == 1 and not any(mark in after for mark in _QUESTION_MARKS)  # "lol @bob look"
