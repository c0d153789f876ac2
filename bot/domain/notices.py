"""Defines notices: the messages that the bot posts other than answers."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.phrases import Phrase


class NoticeKind(StrEnum):
    """Says how a notice is posted. The values are stored in the database."""

    PLAIN = "plain"
    REPLY = "reply"  # to the message whose id it has
    HANDOVER = "handover"  # it pings the role among its values
    LEARNED = "learned"  # its thread has entered the knowledge


@dataclass(frozen=True)
class Notice:
    """Holds one line for the bot to post, such as the reason why a member gets no answer."""

    id: int  # of what it is about
    guild_id: int
    channel_id: int
    phrase: Phrase
    kind: NoticeKind
