"""Downloads the files of a Discord message, and parses or transcribes them."""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import unquote, urlsplit

import discord
from cachetools import TTLCache

from bot.core.services.conversations import Admission
from bot.core.services.speech import TOO_LONG
from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.inbound.message_text import Shown, components_in
from bot.domain.errors import QueueFull
from bot.domain.fairness import FairQueue, Ticket, working_for
from bot.domain.history import Attachment
from bot.domain.phrases import Phrase
from bot.domain.speech import MAX_SECONDS, Recording
from bot.domain.tools import MAX_FILE_CHARACTERS
from bot.parsing import files
from bot.parsing.parser import Parser, Unreadable

_LARGE = 5_000_000  # bytes of one message's files
_DOWNLOAD_SECONDS = 70  # for one try
_OUTAGE_SECONDS = 150  # for this long, a download that fails temporarily is retried
_BRIEF_SECONDS = 10  # instead, where an outage is not the likely cause
_SHOWN_MEDIA = 4  # pictures and files of one message's embeds and components
_OF_UNKNOWN_LENGTH = 3_000_000  # bytes, which is about ten minutes of speech
_AUDIO = (".ogg", ".oga", ".opus", ".mp3", ".m4a", ".wav", ".flac", ".aac", ".weba")


def is_audio(file: discord.Attachment) -> bool:
    return (file.content_type or "").startswith("audio/") or file.filename.lower().endswith(_AUDIO)


def file_ids_in(message: discord.Message) -> list[int]:
    return [file.id for shown in _with_forwards(message) for file in shown.attachments]


def _with_forwards(message: discord.Message) -> list[Shown]:
    return [message, *message.message_snapshots]


@dataclass(frozen=True, eq=False)
class _RemoteFile:
    """Describes a file of a message, and how to download it."""

    id: int  # 0 for one in an embed or a component
    name: str
    size: int  # 0 if Discord does not say
    download: Callable[[], Awaitable[bytes]]
    is_audio: bool = False
    seconds: float = 0
    patience: float = _OUTAGE_SECONDS


class AttachmentReader:
    """Turns a message's files into attachments that a model can read.

    A message takes its turn with all its files, so only a few messages' texts are in memory at a time.
    """

    def __init__(self, client: discord.Client, core: Core, parser: Parser) -> None:
        self._client = client
        self._core = core
        self._parser = parser
        self._small = FairQueue("files", at_once=4, per_server=3, per_member=1)
        # To bound the memory that they take, a server's members share one slot for their large files.
        self._large = FairQueue("large_files", at_once=2, per_server=1, per_member=1)
        self._recordings = FairQueue("recordings", at_once=6, per_server=4, per_member=1)
        # Members whose earlier file failed through a whole outage. Their next files get only a brief try.
        self._waited_in_vain: TTLCache[int, bool] = TTLCache(1000, _OUTAGE_SECONDS)
        self._for_tools = any(agent.tools for agent in core.agents.configured.agents.values())

    async def of(
        self, message: discord.Message, admission: Admission, *, wanted: bool, is_asked: bool
    ) -> tuple[Attachment, ...]:
        """Returns a message's attachments.

        Unless the files are `wanted`, only their names are kept. A recording is transcribed only if it belongs to a
        question (`is_asked`).
        """
        uploads = list(self._in(message))
        read = {upload: [Attachment(upload.id, upload.name)] for upload in uploads}
        if wanted and uploads:
            with working_for(admission.actor.guild_id, admission.actor.member.id):
                for upload in uploads:
                    if upload.is_audio and is_asked:
                        read[upload] = [await self._transcript(upload, admission)]
                read |= await self._documents([upload for upload in uploads if not upload.is_audio], admission)
        return tuple(item for items in read.values() for item in items)

    async def _documents(self, uploads: list[_RemoteFile], admission: Admission) -> dict[_RemoteFile, list[Attachment]]:
        read = {}
        room = MAX_FILE_CHARACTERS if self._for_tools else 0
        size = sum(upload.size for upload in uploads if upload.size <= files.MAX_BYTES)
        with Ticket(self._large if size > _LARGE else self._small) as ticket:
            for upload in uploads:
                read[upload] = await self._document(upload, admission, ticket, room)
                room -= sum(len(text) for item in read[upload] for text in item.whole.values())
        return read

    async def _document(self, upload: _RemoteFile, admission: Admission, ticket: Ticket, room: int) -> list[Attachment]:
        try:
            data = await self._download(upload, admission, ticket)
        except Unreadable as reason:
            return [Attachment(upload.id, upload.name, problem=reason.phrase)]
        return await files.read_file(self._parser, upload.id, upload.name, data, room_for_tools=room)

    async def _transcript(self, upload: _RemoteFile, admission: Admission) -> Attachment:
        named = Attachment(upload.id, upload.name)
        with Ticket(self._recordings) as ticket:
            fetch = partial(self._recording, upload, admission, ticket)
            try:
                return await self._core.speech.transcribe(admission, named, fetch)
            except Unreadable as reason:
                return named.unread(reason.phrase)

    async def _recording(self, upload: _RemoteFile, admission: Admission, ticket: Ticket) -> Recording:
        if upload.seconds > MAX_SECONDS:
            raise Unreadable(TOO_LONG)
        data = await self._download(upload, admission, ticket)
        seconds = await files.seconds_of(self._parser, data)
        if seconds > MAX_SECONDS:
            raise Unreadable(TOO_LONG)
        if not seconds and len(data) > _OF_UNKNOWN_LENGTH:
            raise Unreadable(
                Phrase("it is over {size} MB, and does not say how long it is", {"size": _OF_UNKNOWN_LENGTH // 10**6})
            )
        name = upload.name if upload.name.lower().endswith((*_AUDIO, ".mp4", ".webm")) else ""
        return Recording(name, data, max(0, seconds), max(0, upload.seconds))

    async def _download(self, upload: _RemoteFile, admission: Admission, ticket: Ticket) -> bytes:
        """Downloads a file once the ticket has its slot, with retries. Between tries, others get the slot."""

        async def attempt() -> bytes:
            async with asyncio.timeout(_DOWNLOAD_SECONDS):
                return await upload.download()

        if upload.size > files.MAX_BYTES:
            raise Unreadable(files.TOO_LARGE)
        member_id = admission.actor.member.id
        patience = _BRIEF_SECONDS if member_id in self._waited_in_vain else upload.patience
        try:
            data = await persistently(attempt, within=patience, ticket=ticket)
        except QueueFull as reason:
            raise Unreadable(reason.phrase) from None
        except DiscordError as failure:
            if failure.transient and patience == _OUTAGE_SECONDS:
                self._waited_in_vain[member_id] = True
            raise Unreadable(Phrase("it could not be downloaded")) from None
        if len(data) > files.MAX_BYTES:
            raise Unreadable(files.TOO_LARGE)
        return data

    def _in(self, message: discord.Message) -> Iterator[_RemoteFile]:
        for shown in _with_forwards(message):
            for file in shown.attachments:
                yield _RemoteFile(file.id, file.filename, file.size, file.read, is_audio(file), file.duration or 0)
            names = {file.filename for file in shown.attachments}
            for url in list(dict.fromkeys(_media_in(shown)))[:_SHOWN_MEDIA]:
                name = unquote(posixpath.basename(urlsplit(url).path)) or "picture"
                if name not in names:  # it may be from another site, which can be down for good
                    yield _RemoteFile(0, name, 0, partial(self._client.http.get_from_cdn, url), patience=_BRIEF_SECONDS)


def _media_in(shown: Shown) -> Iterator[str]:
    """Returns the URLs of the media in a message's embeds and components.

    Only Discord's proxy URLs are used: the address that a message itself names is never fetched.
    """
    urls = []
    for embed in () if shown.flags.suppress_embeds else shown.embeds:
        urls.append(embed.thumbnail.proxy_url if embed.type in ("image", "gifv") else embed.image.proxy_url)
    for component in components_in(shown.components):
        if isinstance(component, discord.MediaGalleryComponent):
            urls += [item.media.proxy_url for item in component.items]
        elif isinstance(component, discord.FileComponent):
            urls.append(component.media.proxy_url)
    return filter(None, urls)
