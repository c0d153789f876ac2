"""Has SQLite's search indexes remove a deleted row's words at once, where its version can. Every function here blocks.

Without FTS5's `secure-delete`, the words stay until the whole index is merged, which takes long in a large database.
"""

import logging
import sqlite3

log = logging.getLogger(__name__)

_REFILLS = {
    "exchange_index": "INSERT INTO exchange_index (exchange_index) VALUES ('rebuild')",
    "call_index": "INSERT INTO call_index (call_index) VALUES ('rebuild')",
    "passage_index": """INSERT INTO passage_index (rowid, heading, text)
        SELECT id, heading_terms, coalesce(nullif(terms, ''), text) FROM passages""",
}
INDEXES = tuple(_REFILLS)
_SINCE = (3, 42)
_OLDER_FORMAT = 4  # FTS5 raises an index's format on its first secure deletion, and an older SQLite then refuses it


def is_available(sqlite_version: tuple[int, ...]) -> bool:
    return sqlite_version >= _SINCE


def switch(connection: sqlite3.Connection, *, on: bool) -> None:
    """Switch secure deletion on, or off for a SQLite that lacks it. A database can move between the two."""
    for index in INDEXES:
        settings = dict(connection.execute(f"SELECT k, v FROM {index}_config").fetchall())
        if bool(settings.get("secure-delete")) != on:
            steps = _steps_to_switch_on(index) if on else _steps_to_switch_off(index)
            connection.executescript(f"BEGIN IMMEDIATE; {steps}; COMMIT;")


def _steps_to_switch_on(index: str) -> str:
    """The merge comes first, since it removes the words of the rows that were deleted until now."""
    return f"""INSERT INTO {index} ({index}) VALUES ('optimize');
        INSERT INTO {index} ({index}, rank) VALUES ('secure-delete', 1)"""


def _steps_to_switch_off(index: str) -> str:
    log.info("Rebuilding %s for this older version of SQLite.", index)
    return f"""DELETE FROM {index}_config WHERE k = 'secure-delete';
        UPDATE {index}_config SET v = {_OLDER_FORMAT} WHERE k = 'version';
        INSERT INTO {index} ({index}) VALUES ('delete-all');
        {_REFILLS[index]}"""
