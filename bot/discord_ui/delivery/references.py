"""Works out how an answer shows whose question it is for: as a Discord reply, by a line of small print, or not."""

from dataclasses import dataclass, replace

import discord

from bot.core.live import LiveTurn
from bot.discord_ui import permissions
from bot.discord_ui.render.phrases import marked_up
from bot.discord_ui.render.posts import MAX_CONTENT, Post, width
from bot.domain.phrases import Mention, Phrase
from bot.store import messages
from bot.store.database import Database


@dataclass(frozen=True)
class Reference:
    """Points from an answer to its question. The default points nowhere."""

    reply_to: int = 0
    asker_id: int = 0  # who is named in small print, where a reply is not possible
    link: str = ""

    def added_to(self, post: Post) -> Post:
        """Puts the small print at the top of an answer's first post, without the link if there is no room for that."""
        if not self.asker_id:
            return post
        name = marked_up(Phrase("For {member}", {"member": Mention(self.asker_id)}))
        contents = (f"-# ↪ {line}\n{post.content}".rstrip() for line in (f"{name} {self.link}", name))
        return replace(post, content=next((text for text in contents if width(text) <= MAX_CONTENT), post.content))


async def reference_of(client: discord.Client, db: Database, live: LiveTurn) -> Reference:
    """Returns the reference that a turn needs if its first post is sent now.

    An answer that follows its question directly, in the same thread, needs none.
    """
    conversation = live.conversation
    question = await db.read(messages.standing_of, live.turn.question_id)
    if question is None:
        return Reference()
    is_in_forum = isinstance(client.get_channel(conversation.channel_id), discord.ForumChannel)
    opens_thread = live.turn.question_id == conversation.id and not is_in_forum
    asked_in = conversation.channel_id if question.in_channel or opens_thread else conversation.id
    if live.channel_id == conversation.id and not (question.in_channel or question.is_followed):
        # Other bots' messages are not stored. Discord itself writes the first one in a thread that is opened.
        newest = getattr(client.get_channel(conversation.id), "last_message_id", None) or 0
        if opens_thread or newest <= question.shown_as:
            return Reference()
    if asked_in == live.channel_id and not permissions.lacking(client, conversation.channel_id, "read_message_history"):
        return Reference(reply_to=question.shown_as)
    link = f"https://discord.com/channels/{conversation.guild_id}/{asked_in}/{question.shown_as}"
    return Reference(asker_id=live.turn.asker.id, link=link)
