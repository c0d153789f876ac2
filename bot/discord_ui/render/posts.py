"""Models a Discord message as an immutable value, so that the wanted state can be compared with what is shown.

It also has the functions that measure, cut and escape text for Discord.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum

from bot.discord_ui.languages import plain
from bot.domain.calls import File
from bot.domain.invites import with_broken_invites
from bot.domain.phrases import Phrase
from bot.domain.text import Json

MAX_CONTENT = 2000
MAX_ROWS = 5
MAX_OPTIONS = 25
NO_ATTACH_FILES = Phrase("I lack the **Attach Files** permission")
_CARDS_AS_TEXT = Phrase("Tool cards need the **Embed Links** permission, which I lack here.")
_NOT_ATTACHED = Phrase("Not attached, because {reason}: {names}")
_SUPPRESS_EMBEDS = 1 << 2
_MARKUP = re.compile(r"[\\*~|`\[\]>]|(?<![^\W_])_|_(?![^\W_])|^(?=-?#{1,3} ).")


class Style(IntEnum):
    """Names the colours of a button, with the numbers that Discord's API uses."""

    BLUE = 1
    GREY = 2
    GREEN = 3
    RED = 4


@dataclass(frozen=True)
class Button:
    """Describes a button. Its custom id carries all that a click needs, so it still works after a restart."""

    label: Phrase
    action: str
    target: int | str
    style: Style = Style.GREY

    @property
    def custom_id(self) -> str:
        return f"{self.action}:{self.target}"

    @property
    def shown_label(self) -> str:
        return plain(self.label)


@dataclass(frozen=True)
class Option:
    """Describes one option of a select menu."""

    label: str
    value: str
    description: str = ""


@dataclass(frozen=True)
class Menu:
    """Describes a select menu. The value of the chosen option is handled like a button's target."""

    placeholder: str
    action: str
    options: tuple[Option, ...]

    def payload(self, number: int) -> Json:
        options = [{key: text for key, text in vars(option).items() if text} for option in self.options]
        return {"type": 3, "custom_id": f"{self.action}:#{number}", "placeholder": self.placeholder, "options": options}


@dataclass(frozen=True)
class Post:
    """Describes one message of the bot's: its content, embeds, components and files."""

    content: str = ""
    embeds: tuple[Json, ...] = ()
    rows: tuple[tuple[Button, ...], ...] = ()
    files: tuple[File, ...] = ()
    ping_role_id: int = 0
    parts: tuple[int, ...] = ()  # the positions, in its turn, of what it shows
    call_ids: tuple[int, ...] = ()
    menus: tuple[Menu, ...] = ()  # each takes a row, above the buttons
    verbatim: bool = False  # it is for staff or an approver, so blocked texts are not blanked in it
    ping_member_id: int = 0

    def payload(self) -> Json:
        buttons = (
            [{"type": 2, "style": b.style.value, "label": b.shown_label, "custom_id": b.custom_id} for b in row]
            for row in self.rows
        )
        menus = ([menu.payload(number)] for number, menu in enumerate(self.menus))
        return {
            "content": self.content,
            "embeds": list(self.embeds),
            "components": [{"type": 1, "components": row} for row in (*menus, *buttons)],
            "flags": 0 if self.embeds else _SUPPRESS_EMBEDS,  # no link previews
            "allowed_mentions": {
                "parse": [],
                "roles": [str(self.ping_role_id)] if self.ping_role_id else [],
                "users": [str(self.ping_member_id)] if self.ping_member_id else [],
            },
        }


def width(text: str) -> int:
    """Returns a text's length in UTF-16 units, the stricter of the two ways in which Discord is said to count."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "replace")) // 2


def narrowed(text: str, limit: int) -> str:
    """Truncates a text to a `width` of `limit`. Unlike `fit`, this leaves as much room for Japanese as for English."""
    if width(text) <= limit:
        return text
    return text.encode("utf-16-le", "replace")[: 2 * (limit - 1)].decode("utf-16-le", "ignore") + "…"


def weight(text: str) -> int:
    """Returns a text's size in bytes as JSON. Discord fails on embeds of legal length that have too many bytes."""
    return len(json.dumps(text, ensure_ascii=False).encode(errors="replace")) - 2


def fit(text: str, limit: int, mark: str = "…") -> str:
    """Truncates a text to a `weight` of `limit` bytes. That also bounds its `width`, which is never greater."""
    if len(text) <= limit and weight(text) <= limit:
        return text
    text = text[:limit]
    while text and (excess := weight(text + mark) - limit) > 0:
        text = text[: -max(1, excess // 6)]
    return text + mark


def inert(text: str, limit: int = 100) -> str:
    """Escapes untrusted text as one line that Discord will neither format nor link, cut to `limit` bytes."""
    escaped = _MARKUP.sub(r"\\\g<0>", with_broken_invites(" ".join(text[: limit * 4].split())))
    cut = fit(unlinked(escaped), limit)
    return cut if cut == escaped else re.sub(r"\\+…$", "…", cut)


def unlinked(text: str) -> str:
    """Returns the text with an invisible space in each address, `@everyone` and `@here`, so that none lights up."""
    return re.sub(r":(?=//)|@(?=everyone|here)", "\\g<0>\u200b", text)


def defuse(text: str) -> str:
    """Break up runs of backticks that would open or close a code block."""
    return re.sub(r"``(?=`)", "``\u200b", text)


def code_block(text: str, limit: int, *, lines: int = 1000, mark: str = "… [cut]", language: str = "") -> str:
    """Puts untrusted text in a code block that it cannot break out of, of at most `limit` bytes."""
    kept = text[: limit + 1].strip("\n").split("\n")
    body = defuse("\n".join(kept[:lines])) + (mark if len(kept) > lines else "")
    return f"```{language}\n{fit(body, limit - 10 - len(language), mark)}\n```"


def without_files(post: Post, reasons: Mapping[File, Phrase]) -> Post:
    """Replaces the given files of a post with a line that names them and says why they are missing."""
    missing: dict[str, list[str]] = {}
    for file in post.files:
        if file in reasons:
            missing.setdefault(plain(reasons[file]), []).append(inert(file.name, 60))
    if not missing:
        return post
    told = (_NOT_ATTACHED.with_values(reason=why, names=fit(", ".join(names), 250)) for why, names in missing.items())
    notes = [f"-# {plain(sentence)}" for sentence in told]
    kept = tuple(file for file in post.files if file not in reasons)
    return replace(post, content="\n".join([fit(post.content, 1000), *notes]).strip(), files=kept)


def without_extras(post: Post, *, embeds: bool, files: bool) -> Post:
    """Adapts a post to a channel where the bot may not use embeds, or may not attach files."""
    if not files:
        post = without_files(post, dict.fromkeys(post.files, NO_ATTACH_FILES))
    if embeds or not post.embeds:
        return post
    lines = [fit(post.content, 450)]
    room = 1400 // len(post.embeds)
    for embed in post.embeds:
        texts = [embed.get("description", ""), *(field["value"] for field in embed.get("fields", ()))]
        body = "\n".join(re.sub(r"```\w*\n?", "", text).strip() for text in texts if text)
        lines.append(f"{fit(embed['title'], 60)}\n{code_block(body, room - 60)}")
    lines.append(f"-# {plain(_CARDS_AS_TEXT)}")
    return replace(post, content="\n".join(lines).strip(), embeds=())
