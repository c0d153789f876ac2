"""What the bot says in a place, other than an answer."""

from dataclasses import dataclass
from enum import StrEnum

from bot.domain.phrases import Phrase


class NoticeKind(StrEnum):
    """The values are stored."""

    PLAIN = "plain"
    REPLY = "reply"  # to the message whose id it has
    HANDOVER = "handover"  # it pings the role among its values
    LEARNED = "learned"  # its thread has entered the knowledge


@dataclass(frozen=True)
class Notice:
    """One line, such as why a member gets no answer."""

    id: int  # of what it is about
    guild_id: int
    channel_id: int
    phrase: Phrase
    kind: NoticeKind
