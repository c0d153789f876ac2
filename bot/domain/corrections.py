"""Defines a correction: the right answer that staff give in place of one of the agent's."""

import re
from dataclasses import dataclass

from bot.domain.history import Message
from bot.domain.ids import time_of
from bot.domain.knowledge import Chunk, Page, Role
from bot.domain.members import Member
from bot.domain.text import iso_time, one_line

MAX_ANSWER = 1800  # characters, so that it fits one post
MAX_QUESTION = 1000
REFUSED = -1  # stands for the id of a post that Discord would not take

_PERSON = re.compile(r"<@!?\d+>")


@dataclass(frozen=True, kw_only=True)
class Correction:
    """Holds a correction, with the reply that it is about and the post that shows it."""

    id: int
    guild_id: int
    channel_id: int
    conversation_id: int
    shown_in: int  # the thread or the channel that has the reply
    turn_id: int
    reply_id: int
    question_id: int
    asker_id: int
    author_id: int
    question: str
    staff_wording: str  # what stays of the question once its asker's words have gone
    answer: str
    source_id: int = 0  # of the knowledge, unless its thread is private
    post_id: int = 0

    def as_message(self, turn_id: int) -> Message:
        """Returns the correction as it stands in its thread's history, where this turn is the first to read it."""
        heading = "[The server's staff have corrected an earlier answer here. This overrides it, and all passages.]"
        return Message(self.id, Member(0, ""), f"{heading}\n{self._in_words()}\n[end]", asks=False, turn_id=turn_id)

    def as_page(self) -> Page:
        """Returns the correction as a page of the knowledge. Citations show its heading, which quotes nobody."""
        heading = f"Correction of {iso_time(time_of(self.id))[:10]}"
        place = f"https://discord.com/channels/{self.guild_id}/{self.shown_in}"
        return Page(
            key=str(self.id),
            version="",
            title=one_line(_PERSON.sub("@someone", self.answer), 80),
            url=f"{place}/{self.post_id}" if self.post_id > 0 else place,
            chunks=(Chunk(heading, self._in_words(), role=Role.CORRECTION),),
        )

    def _in_words(self) -> str:
        text = f"Q: {self.question}\nA: {self.answer}" if self.question else self.answer
        return _PERSON.sub("@someone", text)
