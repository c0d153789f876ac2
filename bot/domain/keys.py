"""The keys of an encrypted database."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Keys:
    """One that is empty stands for no encryption."""

    current: str = field(default="", repr=False)
    old: str = field(default="", repr=False)  # from which the database is converted, if it still has that


NO_KEYS = Keys()
