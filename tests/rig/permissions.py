"""Lists Discord's permissions, and works out which of them a member has in a channel."""

from collections.abc import Collection, Iterable
from enum import IntFlag

from .limits import Json


class May(IntFlag):
    """Names the permission bits that the simulated Discord checks."""

    ADMINISTER = 1 << 3
    MANAGE_GUILD = 1 << 5
    REACT = 1 << 6
    VIEW_AUDIT_LOG = 1 << 7
    VIEW = 1 << 10
    SEND = 1 << 11
    MANAGE_MESSAGES = 1 << 13
    EMBED = 1 << 14
    ATTACH = 1 << 15
    READ_HISTORY = 1 << 16
    USE_COMMANDS = 1 << 31
    MANAGE_THREADS = 1 << 34
    CREATE_PUBLIC_THREADS = 1 << 35
    CREATE_PRIVATE_THREADS = 1 << 36
    SEND_IN_THREADS = 1 << 38
    TIME_OUT = 1 << 40


EVERYTHING = (1 << 53) - 1
# What the bot's invite link asks for. A test holds the two together.
INVITED = int(
    (May.VIEW | May.SEND | May.EMBED | May.ATTACH | May.READ_HISTORY)
    | (May.CREATE_PUBLIC_THREADS | May.CREATE_PRIVATE_THREADS | May.SEND_IN_THREADS)
)
MEMBER_PERMISSIONS = int(INVITED | May.REACT | May.USE_COMMANDS)
MODERATOR_PERMISSIONS = int(
    MEMBER_PERMISSIONS | May.MANAGE_GUILD | May.VIEW_AUDIT_LOG | May.MANAGE_MESSAGES | May.MANAGE_THREADS | May.TIME_OUT
)


def with_overwrites(base: int, overwrites: Iterable[Json], guild_id: str, roles: Collection[str], user_id: str) -> int:
    """@everyone's overwrite comes first, then those of all the member's roles together, then their own."""
    if base & May.ADMINISTER:
        return EVERYTHING
    for targets in ({guild_id}, roles, {user_id}):
        matching = [overwrite for overwrite in overwrites if overwrite["id"] in targets]
        for overwrite in matching:
            base &= ~int(overwrite["deny"])
        for overwrite in matching:
            base |= int(overwrite["allow"])
    return base
