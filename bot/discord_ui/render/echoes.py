"""Shows what a member typed into `/chat` in a post of the bot's, where it must not pass for the bot's own words."""

import re

from bot.discord_ui.render.posts import MAX_CONTENT, defuse, inert, unlinked, width
from bot.domain.invites import with_broken_invites
from bot.domain.markdown import CODE
from bot.domain.text import clip

_SPOILER = "||"
_CODE_OR_ADDRESS = re.compile(rf"{CODE.pattern}|https?://[^\s`|<>]*[^\s`|<>.,;:!?)\]]", re.DOTALL)
_LANGUAGE = re.compile(r"[\w+#.-]{0,30}\n")
_MARKUP = re.compile(r"[\\*~`\[\]<>]|(?<![^\W_])[_#]|_(?![^\W_])")


def echo_of(name: str, prompt: str) -> str:
    """Returns the member's name and prompt as one message, cut to fit."""
    return typed_after(f"**{inert(name)}:** ", prompt)


def typed_after(lead: str, prompt: str) -> str:
    """Returns the bot's own words and then someone else's as one message, cut to fit.

    Line breaks, code and spoilers work as typed. An address is shown as code, and any other markup as plain text.
    """
    length = MAX_CONTENT - width(lead)
    while (excess := width(echo := lead + _inert_lines(prompt, length)) - MAX_CONTENT) > 0:
        length = min(length, len(prompt)) - max(1, excess // 4)
    return echo


def _inert_lines(prompt: str, length: int) -> str:
    text = clip(prompt, length)
    bars = _CODE_OR_ADDRESS.sub(" ", text).count(_SPOILER)
    pieces = []
    end = 0
    for found in _CODE_OR_ADDRESS.finditer(text):
        prose = _escaped(text[end : found.start()])
        code = _as_code(found[0])
        if bars:  # a spoiler that ended within the code would end the code too
            code = re.sub(r"\|(?=\|)", "|\u200b", code)
        pieces += [prose or ("\u200b" if end else ""), code]  # backticks that touched would make another mark
        end = found.end()
    pieces.append(_escaped(text[end:]))
    if bars % 2 and text != prompt:
        pieces.append(_SPOILER)
    return with_broken_invites("".join(pieces))


def _escaped(prose: str) -> str:
    return unlinked(_MARKUP.sub(r"\\\g<0>", prose))


def _as_code(typed: str) -> str:
    """Returns code or an address in a form that Discord is certain to take for code, whatever fence it was typed in."""
    if not typed.startswith("```"):
        return typed if typed.startswith("`") else f"`{typed}`"
    body = typed.strip("`")
    language = found[0] if (found := _LANGUAGE.match(body)) else ""
    code = body.removeprefix(language).strip("\n")
    return f"```{language.strip()}\n{defuse(code)}\n```" if code.strip() else _escaped(typed)
