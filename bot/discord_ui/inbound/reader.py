"""Converts Discord messages to the core's `Message`. Every message that a model gets is read here."""

from dataclasses import dataclass, replace

import discord

from bot.core.services.conversations import Admission
from bot.core.services.history import History
from bot.discord_ui.inbound.addressing import replied_to
from bot.discord_ui.inbound.attachments import AttachmentReader
from bot.discord_ui.inbound.message_text import MessageText
from bot.discord_ui.inbound.proxies import is_from_a_known_proxy, is_from_a_webhook, words_of
from bot.discord_ui.people import guild_id_of, member_of
from bot.domain.history import Attachment, Message, Quote, QuoteKind
from bot.domain.members import Member

_A_CALL = "[a tool call]"  # not for Discord
_ANOTHER = 'another agent, "{}"'  # not for Discord
_SPOKEN = (
    discord.MessageType.default,
    discord.MessageType.reply,
    discord.MessageType.chat_input_command,
    discord.MessageType.context_menu_command,
)


def is_from_a_person(message: discord.Message) -> bool:
    return message.type in _SPOKEN[:2] and not message.author.bot


@dataclass(frozen=True)
class Reader:
    """Reads a message, its files, and what it replies to."""

    client: discord.Client
    history: History
    message_text: MessageText
    uploads: AttachmentReader

    def words_in(self, message: discord.Message, *, is_copy: bool = False) -> str:
        """Returns a message's text. A proxy's copy is read without what the proxy has added to it."""
        if is_copy:
            return words_of(self.message_text.said(message, with_embeds=False))
        return self.message_text.said(message)

    async def read(self, message: discord.Message, *, asks: bool, with_files: bool, admission: Admission) -> Message:
        await self.message_text.learn_names_in(message)
        is_copy = is_from_a_webhook(message) and not message.author.bot
        attachments = await self.uploads.of(message, admission, wanted=with_files, is_asked=asks)
        read = Message(
            message.id, member_of(message.author), self.words_in(message, is_copy=is_copy), asks, attachments
        )
        if target := replied_to(message):
            read = await self.with_quote(
                read, target, QuoteKind.REPLY, with_files=with_files and asks, admission=admission
            )
        return read

    async def with_quote(
        self, read: Message, source: discord.Message, kind: QuoteKind, *, with_files: bool, admission: Admission
    ) -> Message:
        """Returns `read` with `source` added as a quote, unless it is quoted already or may not be read."""
        if source.id in (read.id, *(quote.message_id for quote in read.quotes)):
            return read
        stored = await self.history.author_of(source.id)  # of a `/chat` prompt or a copy, that is the real member
        author = stored or member_of(source.author)
        if not await self.history.may_read(guild_id_of(source), author.id, source.id):
            return read
        attachments: tuple[Attachment, ...] = ()
        if source.author == self.client.user and not stored:
            wrote_it = await self.history.agent_of(source.id)
            author = Member(
                author.id,
                "you" if wrote_it in ("", admission.conversation.agent) else _ANOTHER.format(wrote_it),
            )
            text = answer_in(source) or _A_CALL
        else:
            await self.message_text.learn_names_in(source)
            text = self.words_in(source, is_copy=bool(stored) and is_from_a_webhook(source))
            attachments = await self.uploads.of(source, admission, wanted=with_files, is_asked=True)
        return replace(
            read,
            quotes=(*read.quotes, Quote(source.id, source.channel.id, author, text, kind)),
            attachments=(*(replace(item, quote_id=source.id) for item in attachments), *read.attachments),
        )

    def is_conversation(self, message: discord.Message) -> bool:
        """Says whether a person or another bot said this.

        A known proxy's copy does not count: its author is unknown.
        """
        return message.type in _SPOKEN and message.author != self.client.user and not is_from_a_known_proxy(message)


def answer_in(post: discord.Message) -> str:
    """Returns the answer's text in one of the bot's posts, without the small print.

    Cards are left out, because a moderator could no longer hide them in a quote.
    """
    controls = (control for row in post.components for control in getattr(row, "children", ()))
    if any((control.custom_id or "").startswith("details:") for control in controls):
        return ""
    return "\n".join(line for line in post.content.split("\n") if not line.startswith("-# ")).strip()
