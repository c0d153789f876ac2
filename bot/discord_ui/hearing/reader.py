"""The one reader of Discord's messages: of a question, and of every other message that comes with one."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote, urlsplit

import discord

from bot.core.services.history import History
from bot.core.tasks import Locks
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.hearing.addressing import replied_to
from bot.discord_ui.hearing.proxies import is_from_a_known_proxy, is_from_a_webhook, words_of
from bot.discord_ui.hearing.wording import Shown, Wording, components_in
from bot.discord_ui.people import guild_id_of, member_of
from bot.domain.history import Attachment, Member, Message, Quote, QuoteKind
from bot.parsing import files
from bot.parsing.parser import Parser

_FILES_AT_ONCE = 4
_FILE_SECONDS = 90  # for waiting, downloading and parsing
_DOWNLOAD_SECONDS = 10  # in which one that has failed is tried again
_SHOWN_MEDIA = 4  # pictures and files of one message's embeds and components
_SPOKEN = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


def is_from_a_person(message: discord.Message) -> bool:
    return message.type in _SPOKEN[:2] and not message.author.bot


@dataclass(frozen=True)
class _Upload:
    id: int  # 0 for one that cannot be taken off its message
    name: str
    size: int  # 0 if Discord does not say
    download: Callable[[], Awaitable[bytes]]


class Reader:
    """Reads a message, its files, and what it replies to."""

    def __init__(self, client: discord.Client, history: History, wording: Wording, parser: Parser) -> None:
        self.wording = wording
        self._client = client
        self._history = history
        self._parser = parser
        self._file_slots = asyncio.Semaphore(_FILES_AT_ONCE)
        self._members = Locks()

    def words_in(self, message: discord.Message, *, is_copy: bool = False) -> str:
        """A proxy's copy is read without what the proxy has added to it."""
        if is_copy:
            return words_of(self.wording.said(message, with_embeds=False))
        return self.wording.said(message)

    async def read(self, message: discord.Message, *, asks: bool, with_files: bool, agent: str) -> Message:
        """`agent` is the one that will read it."""
        await self.wording.learn_names_in(message)
        is_copy = is_from_a_webhook(message) and not message.author.bot
        attachments = await self._files(message, message.author.id, wanted=with_files)
        read = Message(
            message.id, member_of(message.author), self.words_in(message, is_copy=is_copy), asks, attachments
        )
        if target := replied_to(message):
            read = await self.with_quote(read, target, QuoteKind.REPLY, with_files=with_files and asks, agent=agent)
        return read

    async def with_quote(
        self, read: Message, source: discord.Message, kind: QuoteKind, *, with_files: bool, agent: str
    ) -> Message:
        """Unless it has that one already, or it may not be read."""
        if source.id in (read.id, *(quote.message_id for quote in read.quotes)):
            return read
        stored = await self._history.author_of(source.id)  # of a `/chat` prompt or a copy, that is the real member
        author = stored or member_of(source.author)
        if not await self._history.may_read(guild_id_of(source), author.id, source.id):
            return read
        attachments: tuple[Attachment, ...] = ()
        if source.author == self._client.user and not stored:
            wrote_it = await self._history.agent_of(source.id)
            author = Member(author.id, "you" if wrote_it in ("", agent) else f'another agent, "{wrote_it}"')
            text = answer_in(source)
        else:
            await self.wording.learn_names_in(source)
            text = self.words_in(source, is_copy=bool(stored) and is_from_a_webhook(source))
            attachments = await self._files(source, read.author.id, wanted=with_files)
        return replace(
            read,
            quotes=(*read.quotes, Quote(source.id, source.channel.id, author, text, kind)),
            attachments=(*(replace(item, quote_id=source.id) for item in attachments), *read.attachments),
        )

    def is_conversation(self, message: discord.Message) -> bool:
        """Whether it is something that a person or another bot has said, and whose author is known."""
        return message.type in _SPOKEN and message.author != self._client.user and not is_from_a_known_proxy(message)

    async def _files(self, message: discord.Message, asker_id: int, *, wanted: bool) -> tuple[Attachment, ...]:
        read = []
        for upload in self._uploads(message):
            read += await self._file(upload, asker_id) if wanted else [Attachment(upload.id, upload.name)]
        return tuple(read)

    def _uploads(self, message: discord.Message) -> Iterator[_Upload]:
        with_forwards: list[Shown] = [message, *message.message_snapshots]
        for shown in with_forwards:
            for file in shown.attachments:
                yield _Upload(file.id if shown is message else 0, file.filename, file.size, file.read)
            names = {file.filename for file in shown.attachments}
            for url in list(dict.fromkeys(_media_in(shown)))[:_SHOWN_MEDIA]:
                name = unquote(posixpath.basename(urlsplit(url).path)) or "picture"
                if name not in names:
                    yield _Upload(0, name, 0, partial(self._client.http.get_from_cdn, url))

    async def _file(self, upload: _Upload, asker_id: int) -> list[Attachment]:
        problem = files.TOO_LARGE
        if upload.size <= files.MAX_BYTES:
            try:
                # One at a time for each member, so that nobody's files hold up everyone's.
                async with asyncio.timeout(_FILE_SECONDS), self._members[asker_id], self._file_slots:
                    data = await persistently(upload.download, within=_DOWNLOAD_SECONDS)
                    if len(data) <= files.MAX_BYTES:
                        return await files.read_file(self._parser, upload.id, upload.name, data)
            except (DiscordError, TimeoutError):
                problem = "it could not be downloaded"
        return [Attachment(upload.id, upload.name, problem=problem)]


def answer_in(post: discord.Message) -> str:
    """Cards stay out of quotes, where a moderator could no longer hide them."""
    return "\n".join(line for line in post.content.split("\n") if not line.startswith("-# ")).strip() or "[a tool call]"


def _media_in(shown: Shown) -> Iterator[str]:
    """Only through Discord's own proxy: the address that a message names is never fetched."""
    urls = []
    for embed in () if shown.flags.suppress_embeds else shown.embeds:
        urls.append(embed.thumbnail.proxy_url if embed.type in ("image", "gifv") else embed.image.proxy_url)
    for component in components_in(shown.components):
        if isinstance(component, discord.MediaGalleryComponent):
            urls += [item.media.proxy_url for item in component.items]
        elif isinstance(component, discord.FileComponent):
            urls.append(component.media.proxy_url)
    return filter(None, urls)
