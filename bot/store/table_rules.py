"""Defines the rules with which `tables.py` says what happens to each table's rows.

The functions in `erasure/` carry out DELETE, AFTER_GRACE, `Reset`, `Pruned` and `Expires` for every table that has
them. `Kept`, `Cascade` and `ByHand` run nothing: they are claims, which tests/core/test_tables.py checks.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

from bot.domain.ids import id_at


@dataclass(frozen=True)
class Delete:
    """Deletes the rows at once."""


@dataclass(frozen=True)
class DeleteAfterGrace:
    """Deletes a server's rows GRACE_DAYS after the server removed the bot, unless it has invited the bot back."""


DELETE = Delete()
AFTER_GRACE = DeleteAfterGrace()


@dataclass(frozen=True)
class Reset:
    """Keeps a member's rows, and overwrites their personal columns with these SQL assignments."""

    assignments: str


@dataclass(frozen=True)
class Pruned:
    """Deletes the rows that are older than the owner's retention, if they also meet the SQL condition `only_if`."""

    age: str = "id"  # the column with an id that dates the row
    last_used: str = ""  # a column with an id. Under the default retention, a row that was used lately stays
    only_if: str = "TRUE"


@dataclass(frozen=True)
class Expires:
    """Deletes the rows a fixed number of days after the time in their `age` column, whatever the retention is."""

    days: int
    age: str = "id"
    unit: Callable[[float], float] = id_at  # turns a Unix time into a value of that column


@dataclass(frozen=True)
class Cascade:
    """States that a foreign key deletes the rows together with their row in the `parent` table."""

    parent: str


@dataclass(frozen=True)
class ByHand:
    """Names the function that deals with the rows, by its path below `bot.store`."""

    function: str


@dataclass(frozen=True)
class Kept:
    """States that the data stays, and why. With `until`, the data stays only until that function removes it."""

    why: str
    until: ByHand | None = None


@dataclass(frozen=True)
class MemberId:
    """Gives the rule on `/forget` for a column with a member's id, and for the columns with that member's `words`."""

    column: str
    rule: Delete | Reset | ByHand | Kept
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Words:
    """Gives the rule on `/forget` for columns that hold a member's words or files, and follow no `MemberId`'s rule."""

    words: Sequence[str]
    rule: Cascade | ByHand | Kept


@dataclass(frozen=True)
class Table:
    """Declares what happens to one table on `/forget`, on leaving a server, with age, and in a copy to PostgreSQL."""

    name: str
    _: KW_ONLY
    on_forget: Sequence[MemberId | Words]
    on_leave: Delete | DeleteAfterGrace | Cascade | ByHand | Kept
    retention: Pruned | Expires | Cascade | ByHand | Kept
    server_via: str = ""  # for a table without `guild_id`: a condition that finds its rows, with {} for one on servers
    copy_batch: int = 500  # how many rows a copy holds in memory at a time

    def in_servers(self, condition: str) -> str:
        """Turn a condition on `guild_id` into one on this table's rows."""
        return self.server_via.format(condition) if self.server_via else condition
