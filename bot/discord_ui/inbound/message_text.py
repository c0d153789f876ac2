"""Converts a Discord message to plain text: everything that a person sees of it, except the contents of its files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import discord
from cachetools import TTLCache

from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError
from bot.discord_ui.delivery.rest import Rest
from bot.discord_ui.inbound.addressing import own_ids
from bot.discord_ui.people import Person, member_of
from bot.domain.markdown import outside_code, without_code
from bot.domain.members import Member

Shown = discord.Message | discord.MessageSnapshot
NO_TEXT = "[a message without text]"
_MOST_LOOKUPS = 8  # for one text
_MENTION = re.compile(r"<(@!?|@&|#)(\d{1,20})>")
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")
_COMMAND = re.compile(r"<(/[^<>:\n]{1,100}):\d+>")
_TIMESTAMP = re.compile(r"<t:(-?\d{1,13})(?::[a-zA-Z])?>")


class MessageText:
    """Renders messages as text for a model. Mentions become names and timestamps become times, except in code."""

    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._fetched: TTLCache[tuple[int, int], Member | None] = TTLCache(5000, 3600)  # by server and member

    def said(self, message: discord.Message, *, with_embeds: bool = True) -> str:
        people = [message.author, *message.mentions]
        content = self.plain(message.content, message.guild, people)
        extras = (self._plain(text, message.guild, people) for text in _besides_content(message, with_embeds))
        text = "\n".join(filter(None, [content, *extras]))
        return text if text or message.attachments else NO_TEXT

    def plain(self, content: str, guild: discord.Guild | None, people: Sequence[Person] = ()) -> str:
        """Converts a message's content to plain text. A mention that only calls the bot, at either end, is removed."""
        if ids := "|".join(map(str, own_ids(guild))):
            call = rf"<@[!&]?(?:{ids})>"
            content = re.sub(rf"\A\s*(?:{call}(?!['’])[\s,:]*)+|(?<=[.!?。！？\n])[ \t]*{call}\s*\Z", "", content)
        return self._plain(content, guild, people).strip()

    async def learn_names_in(self, message: discord.Message) -> None:
        texts = [message.content, *_besides_content(message, with_embeds=True)]
        await self.learn_names("\n".join(texts), message.guild, [message.author, *message.mentions])

    async def learn_names(self, text: str, guild: discord.Guild | None, people: Sequence[Person] = ()) -> None:
        """Fetches and caches the names of the unknown members that a text mentions.

        Discord supplies them only for mentions in a message's own content.
        """
        if guild is None:
            return
        ids = dict.fromkeys(int(n) for kind, n in _MENTION.findall(without_code(text)) if kind in ("@", "@!"))
        unknown = [n for n in ids if (guild.id, n) not in self._fetched and not self._person(n, guild, people)]
        for member_id in unknown[:_MOST_LOOKUPS]:
            try:
                member = await self._rest.read(partial(guild.fetch_member, member_id))
            except DiscordError as failure:
                if failure.transient:
                    return
                member = None
            self._fetched[guild.id, member_id] = member_of(member) if member else None

    def name_of(self, member_id: int, guild: discord.Guild) -> str:
        """Returns a member's name if it is cached or has been learned, or else an empty one."""
        person = self._person(member_id, guild, ())
        return person.name if person else ""

    def _plain(self, text: str, guild: discord.Guild | None, people: Sequence[Person]) -> str:
        holders = {person.display_name: person.id for person in people[:1]}

        def name(found: re.Match[str]) -> str:
            target = int(found[2])
            if found[1] == "#":
                channel = guild.get_channel_or_thread(target) if guild else None
                return f"#{channel.name if channel and not permissions.is_hidden(channel) else 'unknown-channel'}"
            if found[1] == "@&":
                role = guild.get_role(target) if guild else None
                return f"@{role.name if role else 'unknown-role'}"
            if (person := self._person(target, guild, people)) is None:
                return "@someone"
            return f"@{(person if holders.setdefault(person.name, target) == target else person.tagged()).name}"

        def in_words(prose: str) -> str:
            prose = _COMMAND.sub(r"\1", _EMOJI.sub(r"\1", _TIMESTAMP.sub(_time, prose)))
            return _MENTION.sub(name, prose)

        return outside_code(text, in_words) if "<" in text else text

    def _person(self, member_id: int, guild: discord.Guild | None, people: Sequence[Person]) -> Member | None:
        if person := discord.utils.get(people, id=member_id) or (guild.get_member(member_id) if guild else None):
            return member_of(person)
        return self._fetched.get((guild.id, member_id)) if guild else None


def _time(found: re.Match[str]) -> str:
    with suppress(ValueError, OverflowError, OSError):
        return _moment(datetime.fromtimestamp(int(found[1]), UTC))
    return found[0]


def _moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%A %Y-%m-%d %H:%M:%S}".removesuffix(":00") + " UTC"


def _besides_content(message: discord.Message, with_embeds: bool) -> Iterator[str]:
    yield from _extras(message, with_embeds)
    if message.poll:
        yield from _poll(message.poll)
    for snapshot in message.message_snapshots:
        yield from ("[forwarded message]", snapshot.content, *_extras(snapshot, with_embeds=True), "[end]")


def _extras(shown: Shown, with_embeds: bool) -> Iterator[str]:
    yield from (f"[sticker: {sticker.name}]" for sticker in shown.stickers)
    if with_embeds and not shown.flags.suppress_embeds:
        for embed in shown.embeds:
            yield from _embed(embed)
    yield from filter(None, map(_component_text, components_in(shown.components)))


def _poll(poll: discord.Poll) -> Iterator[str]:
    yield f"[poll: {poll.question}]"
    for answer in poll.answers:
        emoji = str(getattr(answer.emoji, "name", answer.emoji) or "")
        votes = f"({answer.vote_count} votes)" if poll.total_votes else ""
        yield " ".join(filter(None, ["-", emoji, answer.text, votes]))


def _embed(embed: discord.Embed) -> Iterator[str]:
    lines = [
        embed.provider.name,
        _linked(embed.author.name, embed.author.url),
        _linked(embed.title, embed.url),
        embed.description,
        *(f"{field.name}: {field.value}" for field in embed.fields),
        embed.image.url and f"[picture: {embed.image.url}]",
        embed.footer.text,
        _moment(embed.timestamp) if embed.timestamp else None,
    ]
    yield from ("[embed]" if embed.type == "rich" else "[link preview]", *filter(None, lines), "[end]")


def _linked(label: str | None, url: str | None) -> str | None:
    return f"{label} ({url})" if label and url else label or url


def components_in(components: Iterable[object]) -> Iterator[object]:
    """Yields the components and all those nested in them, depth first."""
    for component in components:
        yield component
        if isinstance(component, discord.Container | discord.ActionRow):
            yield from components_in(component.children)
        elif isinstance(component, discord.SectionComponent):
            yield from components_in([*component.children, component.accessory])


def _component_text(component: object) -> str:
    match component:
        case discord.TextDisplay():
            return component.content
        case discord.Button():
            return f"[button: {_linked(component.label or getattr(component.emoji, 'name', ''), component.url)}]"
        case discord.SelectMenu():
            options = (": ".join(filter(None, [option.label, option.description])) for option in component.options)
            return f"[menu: {' | '.join(filter(None, [component.placeholder, *options]))}]"
        case discord.MediaGalleryComponent():
            return "\n".join(f"[picture: {item.description or item.media.url}]" for item in component.items)
        case discord.ThumbnailComponent():
            return f"[picture: {component.description or component.media.url}]"
        case _:
            return ""
