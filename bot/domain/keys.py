"""Defines the keys of an encrypted database."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Keys:
    """Holds the database's current and previous encryption keys. An empty key stands for no encryption."""

    current: str = field(default="", repr=False)
    old: str = field(default="", repr=False)  # a database that still has this key is converted to the current one


NO_KEYS = Keys()
