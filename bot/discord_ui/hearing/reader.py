"""Turns a Discord message into what a model should read of it."""

import asyncio
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import discord

from bot.core.services.history import History
from bot.core.tasks import Locks
from bot.discord_ui import permissions
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.hearing.fetching import Fetch, page_before
from bot.discord_ui.people import guild_id_of, member_of
from bot.domain.history import Attachment, Member, Message, Quote
from bot.domain.places import Addressee
from bot.domain.text import clip
from bot.parsing import files
from bot.parsing.parser import Parser

PAST_MESSAGES = 50  # read when the bot is first mentioned in someone else's thread
OLD_WITH_FILES = 5  # of the messages that are read only as context, the last so many
_QUOTE = 1000  # characters
_FILES_AT_ONCE = 4
_FILE_SECONDS = 90  # for waiting, downloading and parsing
_DOWNLOAD_SECONDS = 10  # in which one that has failed is tried again
_MENTION = re.compile(r"<(@!?|@&|#)(\d+)>")
_LEAD_IN = (  # words that can stand before a name without making it the topic
    r"hey|hi|hello|yo|there|welcome|bye|cc|thanks|thank you|thx|ty|sorry|congrats|lol|lmao|(?:ha)+|oh|wow|btw"
    r"|ok|okay|yes|yeah|yep|no|nope|sure|agreed|exactly|(?:good|great|nice|fair|well)(?: \w+)?"
)
_TO_ANOTHER = re.compile(
    rf"^\W{{0,9}}?(?:(?:{_LEAD_IN})\W{{1,3}}){{0,3}}<@[!&]?\d+>(?!['’]s)"
    r"|(?:,|\b(?:you|think|thanks|cc)) ?<@!?\d+>\W{0,9}$",
    re.IGNORECASE,
)
_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def is_from_a_person(message: discord.Message) -> bool:
    ordinary = message.type in (discord.MessageType.default, discord.MessageType.reply)
    return ordinary and not message.author.bot


def replied_to(message: discord.Message) -> discord.Message | None:
    target = message.reference.resolved if message.reference else None
    return target if isinstance(target, discord.Message) else None


def _own_ids(guild: discord.Guild | None) -> set[int]:
    return {own.id for own in (guild.me, guild.self_role) if own} if guild else set()


def plain_text(content: str, guild: discord.Guild | None, people: Sequence[discord.abc.User] = ()) -> str:
    """Mentions become names, and those of the bot go."""

    def name(found: re.Match[str]) -> str:
        kind = found[1]
        target = int(found[2])
        if target in _own_ids(guild):
            return ""
        if kind == "#":
            channel = guild.get_channel_or_thread(target) if guild else None
            return f"#{channel.name if channel and not permissions.is_hidden(channel) else 'unknown-channel'}"
        if kind == "@&":
            role = guild.get_role(target) if guild else None
            return f"@{role.name if role else 'unknown-role'}"
        person = discord.utils.get(people, id=target) or (guild.get_member(target) if guild else None)
        return f"@{person.display_name if person else 'someone'}"

    return _EMOJI.sub(r"\1", _MENTION.sub(name, content)).strip()


class Reader:
    """Reads messages, their files, and what they reply to."""

    def __init__(self, client: discord.Client, history: History, parser: Parser) -> None:
        self._client = client
        self._history = history
        self._parser = parser
        self._file_slots = asyncio.Semaphore(_FILES_AT_ONCE)
        self._members = Locks()

    def addressee(self, message: discord.Message) -> Addressee:
        """Another member is addressed by a reply, or by a name that opens or closes the message."""
        mentioned = {int(target) for _, target in _MENTION.findall(message.content)}
        mentioned |= {user.id for user in message.mentions}
        if not _own_ids(message.guild).isdisjoint(mentioned):
            return Addressee.BOT
        target = replied_to(message)
        if target and target.author == self._client.user:
            return Addressee.BOTS_MESSAGE
        by_name = message.mention_everyone or _TO_ANOTHER.search(message.content)
        if by_name or (target and target.author != message.author):
            return Addressee.ANOTHER_MEMBER
        return Addressee.NOBODY

    def said(self, message: discord.Message, *, by_a_person: bool = False) -> str:
        text = plain_text(message.content, message.guild, message.mentions)
        extras = [f"[sticker: {sticker.name}]" for sticker in message.stickers]
        extras += [f"[poll: {message.poll.question}]"] if message.poll else []
        if message.author.bot and not by_a_person:  # a person's embeds are only link previews
            extras += _embed_texts(message.embeds)
        extras += [plain_text(text, message.guild, message.mentions) for text in _component_texts(message.components)]
        text = "\n".join(filter(None, [text, *extras]))
        if text or message.attachments or message.message_snapshots:
            return text
        return "[a message without text]"

    async def read(self, message: discord.Message, *, asks: bool, with_files: bool = True) -> Message:
        uploads = list(message.attachments)
        forwards = []
        for snapshot in message.message_snapshots:
            own_words = "\n".join([snapshot.content, *_component_texts(snapshot.components)])
            text = "\n".join([plain_text(own_words, message.guild), *_embed_texts(snapshot.embeds)])
            forwards.append(Attachment(0, "forwarded message", text.strip()))
            uploads += snapshot.attachments
        own = {upload.id for upload in message.attachments}
        read = []
        for upload in uploads:
            file_id = upload.id if upload.id in own else 0  # a forward's files cannot be taken off the message
            read.append(await self._file(message, upload, file_id, with_files))
        target = replied_to(message)
        author = member_of(message.author)
        quote = await self.quote(target) if target else None
        return Message(message.id, author, self.said(message), asks, (*forwards, *read), quote)

    async def past(self, fetch: Fetch, thread: discord.Thread, before: discord.Message) -> list[Message]:
        """The title, the opening message and the recent messages. Raises DiscordError."""
        page = await page_before(fetch, thread, before.id, PAST_MESSAGES)
        found = {message.id: message for message in page if is_from_a_person(message)}
        needs_opening = thread.id not in found and thread.id != before.id and not thread.is_private()
        if needs_opening and (opening := await self._opening(fetch, thread)):
            found[opening.id] = opening
        ids = [n for n in sorted(found) if await self._is_news(found[n])]
        recent = {thread.id, *ids[-OLD_WITH_FILES:]}
        past = await asyncio.gather(*(self.read(found[n], asks=False, with_files=n in recent) for n in ids))
        return [*await self.title(thread), *past]

    async def title(self, thread: discord.Thread) -> list[Message]:
        # Its id is the thread's, a millisecond earlier: that sorts first, and no real message has it.
        title = Message(thread.id - (1 << 22), Member(thread.owner_id, "Thread title"), thread.name, asks=False)
        return [title] if await self._history.may_read(thread.guild.id, thread.owner_id, title.id) else []

    async def _opening(self, fetch: Fetch, thread: discord.Thread) -> discord.Message | None:
        home_id = thread.id if isinstance(thread.parent, discord.ForumChannel) else thread.parent_id
        home = self._client.get_partial_messageable(home_id, guild_id=thread.guild.id)
        try:
            return await fetch(partial(home.fetch_message, thread.id))
        except DiscordError as failure:
            if failure.transient:
                raise
            return None

    async def _is_news(self, message: discord.Message) -> bool:
        if await self._history.is_known(message.id):
            return False
        return await self._history.may_read(guild_id_of(message), message.author.id, message.id)

    async def quote(self, target: discord.Message) -> Quote | None:
        """What a reply to this message carries of it."""
        stored = await self._history.author_of(target.id)  # the bot posts a `/chat` prompt for its author
        author = stored or member_of(target.author)
        if not await self._history.may_read(guild_id_of(target), author.id, target.id):
            return None
        if target.author == self._client.user and not stored:
            # Cards stay out of quotes, where a moderator could no longer hide them.
            text = re.sub(r"(?m)^-# .*", "", target.content).strip() or "[a tool call]"
            return Quote(target.id, author.id, f"you: {clip(text, _QUOTE)}")
        pieces = [clip(self.said(target, by_a_person=bool(stored)), _QUOTE)]
        for upload in target.attachments:  # those of a stored message are in the history already
            text = "" if stored else (await self._file(target, upload, 0, wanted=True)).text
            pieces.append(f"[{upload.filename}]\n{text}\n[end]" if text else f"[{upload.filename}, not shown here]")
        return Quote(target.id, author.id, f"{author.name}: {' '.join(filter(None, pieces))}")

    async def _file(
        self, message: discord.Message, upload: discord.Attachment, file_id: int, wanted: bool
    ) -> Attachment:
        problem = "only the files of the latest messages are read"
        if upload.size > files.MAX_BYTES:
            problem = f"it is larger than {files.MAX_BYTES // 10**6} MB"
        elif wanted:
            try:
                # One at a time for each member, so that nobody's files hold up everyone's.
                async with asyncio.timeout(_FILE_SECONDS), self._members[message.author.id], self._file_slots:
                    data = await persistently(upload.read, within=_DOWNLOAD_SECONDS)
                    return await files.read_file(self._parser, file_id, upload.filename, data)
            except (DiscordError, TimeoutError):
                problem = "it could not be downloaded"
        return Attachment(file_id, upload.filename, problem=problem)


def _embed_texts(embeds: Sequence[discord.Embed]) -> list[str]:
    texts = [(e.title, e.description, *(f"{field.name}: {field.value}" for field in e.fields)) for e in embeds]
    return [text for group in texts for text in group if text]


def _component_texts(components: Iterable[object]) -> Iterator[str]:
    for component in components:
        match component:
            case discord.TextDisplay():
                yield component.content
            case discord.Container() | discord.ActionRow():
                yield from _component_texts(component.children)
            case discord.SectionComponent():
                yield from _component_texts([*component.children, component.accessory])
            case discord.Button(label=str()):
                yield f"[button: {' '.join(filter(None, [component.label, component.url]))}]"
            case discord.MediaGalleryComponent():
                yield from (f"[picture: {item.description or 'not shown here'}]" for item in component.items)
            case _:
                pass
