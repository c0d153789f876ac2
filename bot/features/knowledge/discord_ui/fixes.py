"""Picks the messages of a solved post that hold its fix. Discord marks none, so this goes by who wrote what."""

from collections.abc import Sequence

import discord

from bot.features.knowledge.discord_ui.staff import Staff
from bot.features.knowledge.small_talk import topic_words

_MOST_LOOKED_UP = 25  # of a post's authors
_OWN_FIX_WORDS = 4  # fewer, from whoever asked, are thanks


async def fixes_in(post: discord.Thread, said: Sequence[discord.Message], staff: Staff) -> set[int]:
    """Return the ids of the likeliest answers among people's messages. A post that only the agent answered has none.

    These are the last answer, the last two of the staff member who answered last, and the asker's account of what
    helped. A post that staff wrote and nobody answered is a guide, and so its own fix.
    """
    replies = [message for message in said if message.author.id != post.owner_id and _tells_something(message)]
    fixes = replies[-1:]
    for author_id in list(dict.fromkeys(reply.author.id for reply in reversed(replies)))[:_MOST_LOOKED_UP]:
        if await staff.include(author_id):
            fixes += [reply for reply in replies if reply.author.id == author_id][-2:]
            break
    own = [message for message in said if message.author.id == post.owner_id]
    closing = [message for message in own if message.id > (replies[-1].id if replies else post.id)]
    fixes += [message for message in closing if _tells_something(message, _OWN_FIX_WORDS)][-1:]
    if own and not fixes and await staff.include(post.owner_id):
        fixes = own
    return {message.id for message in fixes}


def _tells_something(message: discord.Message, words: int = 1) -> bool:
    """Tell whether a message is more than thanks, "same here" or a question in return."""
    text = message.content.strip()
    is_only_a_question = text.endswith(("?", "？")) and not any(end in text for end in (". ", "! ", "\n", "。", "`"))
    return bool(message.attachments) or (len(topic_words(text)) >= words and not is_only_a_question)
