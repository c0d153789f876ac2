"""This module tells front ends what they need to know of stored messages, and applies the edits that they report."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bot.core.ports import FrontEnd
from bot.core.services.eraser import Eraser
from bot.domain.audit import Viewer
from bot.domain.errors import Refusal
from bot.domain.history import Conversation, Entry, Message, Outline, PostedAnswer, ProxyCopy
from bot.domain.members import Member
from bot.domain.phrases import Phrase
from bot.domain.rules import Shards
from bot.domain.turns import Turn
from bot.store import (
    channel_replies,
    conversations,
    history,
    messages,
    posted_answers,
    posts,
    proxy_copies,
    quotes,
    servers,
    turns,
)
from bot.store.database import Database, Sql


@dataclass(frozen=True)
class Edit:
    """Describes a message as it stands after an edit."""

    message_id: int
    guild_id: int
    author: Member
    text: str
    attachment_ids: Collection[int]
    by_author: bool  # and not only a link preview that has appeared
    title: str = ""  # for a thread on it that has yet to be opened


@dataclass(frozen=True)
class History:
    """Reads and amends the stored messages."""

    _db: Database
    _eraser: Eraser
    _front_end: FrontEnd

    async def is_known(self, message_id: int) -> bool:
        """Tell whether this is a stored message, or a post of one of the bot's turns."""
        return await self._db.read(messages.known, message_id)

    async def is_stored_or_quoted(self, message_id: int) -> bool:
        return await self._db.read(messages.is_stored_or_quoted, message_id)

    async def author_of(self, message_id: int) -> Member | None:
        return await self._db.read(messages.author, message_id)

    async def text_of(self, message_id: int) -> str:
        row = await self._db.read(messages.row_of, message_id)
        return str(row["text"]) if row else ""

    async def may_read(self, guild_id: int, author_id: int, message_id: int) -> bool:
        """Tell whether a message that was found, as in a thread's past, may be shown to a model."""
        return await self._db.read(messages.readable, guild_id, author_id, message_id)

    async def is_suspended(self, guild_id: int, author_id: int) -> bool:
        return bool(await self._db.read(servers.suspension, guild_id, author_id))

    async def agent_of(self, post_id: int) -> str:
        """Return the name of the agent that wrote this post, if the post shows a turn."""
        return await self._db.read(posts.agent_of, post_id)

    async def answered_in_channel(self, post_id: int) -> Conversation | None:
        """Return the conversation of a post that shows a turn in a channel, and not in a thread."""
        return await self._db.read(channel_replies.conversation_shown_in, post_id)

    async def needs_no_thread(self, message_id: int) -> bool:
        """Tell whether this is a stored message in a channel whose answer does not wait for a thread on it."""
        return await self._db.read(channel_replies.has_message, message_id)

    async def opening_question(self, conversation_id: int) -> Message | None:
        """Return the message that a conversation began with, if a thread can still be opened on it."""
        return await self._db.read(channel_replies.opening_question, conversation_id)

    async def channel_of(self, turn: Turn) -> int:
        """Return the id of the thread or the channel in which a turn is shown."""
        conversation = await self._db.read(conversations.get, turn.conversation_id)
        return conversation.channel_of(turn) if conversation else turn.conversation_id

    async def edit(self, edit: Edit) -> None:
        """Apply an edit to the message and to every quote of it."""

        async def apply(sql: Sql) -> None:
            text = edit.text if edit.by_author else None
            await messages.edit(sql, edit.message_id, text, edit.attachment_ids)
            await quotes.edit(sql, edit.message_id, edit.author.name, text, edit.attachment_ids)
            if edit.by_author and edit.title:
                await conversations.retitle(sql, edit.message_id, edit.title)

        if not await self._db.read(servers.suspension, edit.guild_id, edit.author.id):
            await self._db.write(apply)
        elif edit.by_author:  # neither the new words nor those that were taken back may stay
            await self._eraser.delete_message(edit.message_id)

    async def replace_with_copy(self, message_id: int, copy: ProxyCopy, extra_copies: Sequence[ProxyCopy]) -> bool:
        """Let a proxy's copy stand for a message, whose deletion then erases nothing. False if it is not stored."""
        return await self._db.write(proxy_copies.replace_with_copy, message_id, copy, extra_copies)

    async def add_extra_copies(self, message_id: int, extra_copies: Sequence[ProxyCopy]) -> None:
        await self._db.write(proxy_copies.add_extra_copies, message_id, extra_copies)

    async def replace_copy(self, old_id: int, new: ProxyCopy) -> bool:
        return await self._db.write(proxy_copies.replace, old_id, new)

    async def unfinished_turns(self, shards: Shards) -> list[Turn]:
        """Return the turns that were running when the database was last written to."""
        found = []
        for conversation_id, guild_id in await self._db.read(turns.awaiting_answer):
            if shards.serves(guild_id) and (turn := await self._db.read(turns.unfinished, conversation_id)):
                found.append(turn)
        return found

    async def finish_turn(self, turn: Turn, answer: PostedAnswer, *, later_ones_too: bool) -> None:
        """End a turn that was finished after the database was last written to, as its posts show."""

        async def store(sql: Sql) -> None:
            if conversation := await conversations.get(sql, turn.conversation_id):
                await posted_answers.finish(sql, conversation, turn, answer)
                if later_ones_too:
                    await turns.waive_questions(sql, conversation.id)

        await self._db.write(store)

    async def turns_shown_in(self, message_ids: Collection[int]) -> dict[int, int]:
        """Return the turn of each of these messages that is a stored post of the bot's."""
        return await self._db.read(posts.among, message_ids)

    async def is_being_shown(self, conversation_id: int) -> bool:
        """Tell whether a turn there is not yet wholly on show, so that one of its posts may not be stored."""
        return await self._db.read(turns.any_undelivered, conversation_id)

    async def outline(self, conversation_id: int, *, limit: int) -> list[Outline]:
        """Return outlines of a conversation's newest quotes, posts and messages, up to `limit` of each."""
        return [
            *await self._db.read(quotes.outline, conversation_id, limit),
            *await self._db.read(posts.outline, conversation_id, limit),
            *await self._db.read(messages.outline, conversation_id, limit),
        ]

    async def export(self, viewer: Viewer, conversation: Conversation, *, limit: int) -> list[Entry]:
        place = (conversation.guild_id, conversation.channel_id, conversation.id)
        if not viewer.visibility.covers(*place, private=conversation.private, asker_id=conversation.starter_id):
            raise Refusal(Phrase("You may not read this thread's history, so I cannot export it for you."))
        return await self.entries(conversation.id, limit=limit)

    async def entries(self, conversation_id: int, *, limit: int) -> list[Entry]:
        """Return the newest messages and turns of a conversation, across resets."""
        if conversation := await self._db.read(conversations.get, conversation_id):
            await self._front_end.ensure_synced(conversation)
        return await self._db.read(history.whole, conversation_id, limit=limit)
