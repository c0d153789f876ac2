"""This module turns Discord's messages into pages of the knowledge."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import discord

from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import DiscordError, persistently
from bot.discord_ui.inbound.attachments import is_audio
from bot.discord_ui.inbound.message_text import NO_TEXT
from bot.discord_ui.inbound.reader import Reader, answer_in
from bot.discord_ui.inbound.titles import title_for
from bot.domain import edits
from bot.domain.errors import SourceFailure
from bot.domain.history import Message
from bot.domain.knowledge import SEPARATOR, Chunk, KnowledgeSource, Page, Role, SourceKind
from bot.domain.members import Member
from bot.domain.phrases import Phrase, together
from bot.features.knowledge.discord_ui.fixes import fixes_in
from bot.features.knowledge.discord_ui.staff import Staff
from bot.features.knowledge.service import Knowledge
from bot.parsing import files
from bot.parsing.parser import Parser, Unreadable

# Any member can attach files to a post, and a few logs must not fill the server's knowledge.
MAX_POST_FILES = 10
MAX_FILE_PASSAGES = 50
MAX_FIX_PASSAGES = 5  # which come along whenever their post is found

_PERSON = re.compile(r"<@!?\d+>")
_TOO_MANY = Phrase(
    "it and any earlier files are left out, since only a post's last {limit} are read", {"limit": MAX_POST_FILES}
)


@dataclass(frozen=True)
class MessagePages:
    """Reads messages into a page. The caller has already given the page its key, its version and its address."""

    client: discord.Client
    core: Core
    reader: Reader
    parser: Parser

    async def of_post(
        self,
        page: Page,
        post: discord.Thread,
        said: Sequence[discord.Message],
        staff: Staff,
        *,
        edited: Collection[int],
        is_renamed: bool,
    ) -> Page:
        """Fill a page with people's words and files, without their names.

        The `edited` messages and a changed title are left out, but the page goes on following them.
        """
        usable = [m for m in said if await self._may_use(post.guild.id, m.author.id, m.id)]
        kept = [m for m in usable if m.id not in edited]
        has_title = await self._may_use(post.guild.id, post.owner_id, post.id)
        fixes = await fixes_in(post, kept, staff)
        authors = {m.id: m.author.id for m in usable} | ({post.id: post.owner_id} if has_title else {})
        title = post.name if has_title and not is_renamed else "A solved post"  # not for Discord
        page = await self._with_words_of_post(page, title, post.guild, kept, fixes)
        of_the_fix = {file.id for m in kept if m.id in fixes for file in m.attachments}
        page = await self._with_files_of_post(page, title, [file for m in kept for file in m.attachments], of_the_fix)
        page = page if fixes else replace(page, chunks=_in_role(page.chunks, Role.UNANSWERED))
        left_out = {m.author.id for m in said if m.id not in authors}
        return await self._noting_suspensions(replace(page, authors=tuple(authors.items())), post.guild.id, left_out)

    async def of_message(self, page: Page, source: KnowledgeSource, message: discord.Message, staff: Staff) -> Page:
        """Fill a page with a message and its files, unless a member has edited it since the page's vouching."""
        guild_id, title = source.guild_id, source.title
        author = await self.core.history.author_of(message.id)  # of a proxy's copy, the real member
        author_id = author.id if author else message.author.id
        if not await self._may_use(guild_id, author_id, message.id):
            page = replace(page, problem=Phrase("I may not use what its author wrote"))
            return await self._noting_suspensions(page, guild_id, {author_id})
        if not await staff.stand_for(message, author_id, page.vouched_at):
            edited = edits.OF_A_PIN if source.kind is SourceKind.PINS else edits.OF_AN_ADDED_MESSAGE
            return replace(page, authors=((message.id, author_id),), problem=edited)
        await self.reader.message_text.learn_names_in(message)
        text = answer_in(message) if message.author == self.client.user else self.reader.words_in(message)
        text = "" if text == NO_TEXT else text
        if not title:
            title = title_for(Message(0, Member(0, ""), text), str) if text else "A message"
        page = await self._cut(page, title, text)
        for file in message.attachments:
            page = _with_file(page, title, await self._attached(file))
        problem = page.problem or (None if page.chunks else Phrase("it holds no text"))
        return replace(page, authors=((message.id, author_id),), problem=problem)

    async def of_file(self, file: discord.Attachment) -> Page:
        if file.size > files.MAX_BYTES:
            return Page(file.filename, "", problem=files.TOO_LARGE)
        data = await persistently(file.read, within=10)
        return await files.read_page(self.parser, file.filename, data, is_a_members=True)

    async def _with_words_of_post(
        self, page: Page, title: str, guild: discord.Guild, said: Sequence[discord.Message], fixes: Collection[int]
    ) -> Page:
        """Cut a post's messages into passages. Unless it fits one passage, its fix gets passages of its own."""

        def words_in(messages: Iterable[discord.Message]) -> str:
            texts = (self.reader.message_text.plain(_PERSON.sub("@someone", m.content), guild) for m in messages)
            return "\n\n".join(filter(None, texts))

        page = await self._cut(page, title, words_in(said))
        if len(page.chunks) <= 1 or not fixes:
            return replace(page, chunks=_in_role(page.chunks, Role.FIX))
        chunks: list[Chunk] = []
        room = MAX_FIX_PASSAGES
        for is_fix, messages in groupby(reversed(said), lambda message: message.id in fixes):
            cut = (await self._cut(page, title, words_in(reversed(list(messages))))).chunks
            marked = _in_role(cut[:room], Role.FIX) if is_fix else ()
            room -= len(marked)
            chunks = [*marked, *cut[len(marked) :], *chunks]
        return replace(page, chunks=tuple(chunks))

    async def _with_files_of_post(
        self, page: Page, title: str, attached: Sequence[discord.Attachment], of_the_fix: Collection[int]
    ) -> Page:
        """Add a post's files, the last first, since the answer is likelier there. A fix brings its file's beginning."""
        room = MAX_POST_FILES
        for file in reversed(attached):
            if not room:
                return _with_file(page, title, Page(file.filename, "", problem=_TOO_MANY))
            read = await self._attached(file)
            room -= not _is_a_picture(file)
            if len(read.chunks) > MAX_FILE_PASSAGES:
                read = replace(
                    read, chunks=read.chunks[:MAX_FILE_PASSAGES], problem=Phrase("only its beginning was read")
                )
            if file.id in of_the_fix:
                read = replace(read, chunks=(*_in_role(read.chunks[:1], Role.FIX), *read.chunks[1:]))
            page = _with_file(page, title, read)
        return page

    async def _attached(self, file: discord.Attachment) -> Page:
        """A recording is not transcribed for this, since nobody would pay for it."""
        if _is_a_picture(file):
            return Page(file.filename, "", problem=files.IS_A_PICTURE)
        if is_audio(file):
            if words := await self.core.features.get(Knowledge).words_of_recording(file.id):
                return await self._cut(Page(file.filename, ""), "A recording", words)
            return Page(file.filename, "", problem=Phrase("it is a recording that I have not listened to"))
        try:
            return await self.of_file(file)
        except DiscordError as failure:
            if failure.transient:
                raise
            return Page(file.filename, "", problem=Phrase("it could not be downloaded"))

    async def _cut(self, page: Page, title: str, text: str) -> Page:
        try:
            cut = await self.parser.cut(text.encode(errors="replace"), title, kind="message")
        except Unreadable as reason:
            raise SourceFailure(reason.phrase) from None
        return replace(page, title=cut.title, chunks=cut.chunks)

    async def _noting_suspensions(self, page: Page, guild_id: int, left_out: set[int]) -> Page:
        """A suspension passes, so such a page gets no version, and is read again at each sync."""
        for author_id in left_out:
            if await self.core.history.is_suspended(guild_id, author_id):
                return replace(page, version="", problem=Phrase("what a suspended member wrote is left out for now"))
        return page

    async def _may_use(self, guild_id: int, author_id: int, message_id: int) -> bool:
        return await self.core.history.may_read(guild_id, author_id, message_id)


def _is_a_picture(file: discord.Attachment) -> bool:
    """As Discord has found, which saves the download."""
    return bool(file.width) and (file.content_type or "").startswith("image/")


def _in_role(chunks: Iterable[Chunk], role: Role) -> tuple[Chunk, ...]:
    return tuple(replace(chunk, role=role) for chunk in chunks)


def _with_file(page: Page, title: str, file: Page) -> Page:
    chunks = (replace(chunk, heading=f"{title}{SEPARATOR}{chunk.heading}") for chunk in file.chunks)
    of_the_file = file.problem and Phrase("{what}: {detail}", {"what": file.key, "detail": file.problem})
    return replace(page, chunks=(*page.chunks, *chunks), problem=together(page.problem, of_the_file))
