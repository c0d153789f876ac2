"""Discord's messages as pages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import discord

from bot.core.wiring import Core
from bot.discord_ui.delivery.failures import persistently
from bot.discord_ui.hearing.reader import Reader, answer_in, is_from_a_person
from bot.discord_ui.hearing.titles import title_for
from bot.discord_ui.hearing.wording import NO_TEXT
from bot.domain.errors import SourceFailure
from bot.domain.history import Member, Message
from bot.domain.knowledge import SEPARATOR, Chunk, Page
from bot.parsing import files
from bot.parsing.parser import Parser, Unreadable

_PERSON = re.compile(r"<@!?\d+>")


@dataclass(frozen=True)
class Pages:
    """Each method fills in a page that has its key, its version and its address."""

    client: discord.Client
    core: Core
    reader: Reader
    parser: Parser

    async def of_post(self, page: Page, post: discord.Thread, said: Sequence[discord.Message]) -> Page:
        """People's words only, and no names."""
        kept = [m for m in said if is_from_a_person(m) and await self._may_use(post.guild.id, m.author.id, m.id)]
        has_title = await self._may_use(post.guild.id, post.owner_id, post.id)
        words = (self.reader.wording.plain(_PERSON.sub("@someone", m.content), post.guild) for m in kept)
        authors = {m.id: m.author.id for m in kept} | ({post.id: post.owner_id} if has_title else {})
        page = await self._cut(page, post.name if has_title else "A solved post", "\n\n".join(filter(None, words)))
        left_out = {m.author.id for m in said if is_from_a_person(m) and m.id not in authors}
        return await self._noting_suspensions(replace(page, authors=tuple(authors.items())), post.guild.id, left_out)

    async def of_message(self, page: Page, guild_id: int, message: discord.Message, title: str = "") -> Page:
        """With its files."""
        author = await self.core.history.author_of(message.id)  # of a proxy's copy, the real member
        author_id = author.id if author else message.author.id
        if not await self._may_use(guild_id, author_id, message.id):
            page = replace(page, problem="I may not use what its author wrote")
            return await self._noting_suspensions(page, guild_id, {author_id})
        await self.reader.wording.learn_names_in(message)
        text = answer_in(message) if message.author == self.client.user else self.reader.words_in(message)
        text = "" if text == NO_TEXT else text
        if not title:
            title = title_for(Message(0, Member(0, ""), text), str) if text else "A message"
        page = await self._cut(page, title, text)
        for file in message.attachments:
            read = await self.of_file(file)
            chunks = (Chunk(f"{title}{SEPARATOR}{chunk.heading}", chunk.text) for chunk in read.chunks)
            problems = filter(None, [page.problem, read.problem and f"{file.filename}: {read.problem}"])
            page = replace(page, chunks=(*page.chunks, *chunks), problem="; ".join(problems))
        problem = page.problem or ("" if page.chunks else "it holds no text")
        return replace(page, authors=((message.id, author_id),), problem=problem)

    async def of_file(self, file: discord.Attachment) -> Page:
        if file.size > files.MAX_BYTES:
            return Page(file.filename, "", problem=files.TOO_LARGE)
        return await files.read_page(self.parser, file.filename, await persistently(file.read, within=10))

    async def _cut(self, page: Page, title: str, text: str) -> Page:
        try:
            cut = await self.parser.cut(text.encode(errors="replace"), title, kind="message")
        except Unreadable as reason:
            raise SourceFailure(str(reason)) from None
        return replace(page, title=cut.title, chunks=cut.chunks)

    async def _noting_suspensions(self, page: Page, guild_id: int, left_out: set[int]) -> Page:
        """A suspension passes, so such a page gets no version, and is read again at each sync."""
        for author_id in left_out:
            if await self.core.history.is_suspended(guild_id, author_id):
                return replace(page, version="", problem="what a suspended member wrote is left out for now")
        return page

    async def _may_use(self, guild_id: int, author_id: int, message_id: int) -> bool:
        return await self.core.history.may_read(guild_id, author_id, message_id)
