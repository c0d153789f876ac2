"""Opens a SQLite file with its key, and converts it to another key. Every function here blocks."""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bot.domain.errors import SetupError, StorageError
from bot.domain.keys import Keys
from bot.engines import secure_delete

log = logging.getLogger(__name__)

_PLAIN = b"SQLite format 3\0"
_UNTOUCHED = "It was left as it is."


@dataclass(frozen=True)
class SqliteFile:
    """Holds a database's path and the key that opens it. An empty key means that the file is not encrypted."""

    path: Path
    key: str = field(default="", repr=False)

    @property
    def driver(self) -> Any:
        """Return the module that opens this file. SQLCipher's has the same names as sqlite3, but classes of its own."""
        return _sqlcipher() if self.key else sqlite3

    @property
    def deletes_securely(self) -> bool:
        """Tell whether the driver's SQLite can take a deleted row's words out of a search index at once."""
        return secure_delete.is_available(self.driver.sqlite_version_info)

    def connect(self, *, timeout: float = 60, read_only: bool = False) -> sqlite3.Connection:
        return _connect(self.driver, self, timeout, read_only)


def as_it_is(path: Path, keys: Keys) -> SqliteFile:
    """Return the file with whichever key opens it now. Raises StorageError if none does."""
    if not path.is_file() or not path.stat().st_size:
        return SqliteFile(path, keys.current)
    if is_plain(path):
        return SqliteFile(path)
    for key in filter(None, (keys.current, keys.old)):
        if _opens(file := SqliteFile(path, key)):
            return file
    if keys.current or keys.old:
        given = "DATABASE_KEY does not open" if not keys.old else "Neither DATABASE_KEY nor DATABASE_OLD_KEY opens"
        raise StorageError(f"{given} the database {path.name}. Set the key that it was encrypted with. {_UNTOUCHED}")
    raise StorageError(
        f"The database {path.name} is encrypted, or is damaged or is no SQLite database. {_UNTOUCHED} "
        "Set its DATABASE_KEY, or restore a backup, or move it aside."
    )


def convert(file: SqliteFile, key: str) -> None:
    """Rewrite a database under another key.

    The new file replaces the old in one step, so a kill leaves one of them whole.
    """
    log.warning("%s the database. This can take a while.", "Encrypting" if key else "Decrypting")
    cipher = _sqlcipher()
    partial = partial_of(file.path)
    try:
        with closing(_connect(cipher, file, timeout=2, read_only=False)) as connection:
            # Leaving WAL mode empties the journal into the file, and fails while anything else has the file open.
            if connection.execute("PRAGMA journal_mode = DELETE").fetchone()[0] != "delete":
                raise cipher.OperationalError("database is locked")
            export(connection, SqliteFile(partial, key))
        partial.replace(file.path.resolve())
    except (OSError, cipher.Error) as error:
        partial.unlink(missing_ok=True)
        why = "another process has it open. Stop that first" if "locked" in str(error) else str(error)
        raise StorageError(f"Could not change the key of {file.path.name}: {why}. {_UNTOUCHED}") from None


def partial_of(path: Path) -> Path:
    """Return the path at which a conversion is written."""
    return path.resolve().with_name(f"{path.name}.converting")


def copy(source: SqliteFile, target: SqliteFile) -> None:
    """Copy a database, where either file may be encrypted. Raises OSError."""
    cipher = _sqlcipher()
    try:
        with closing(_connect(cipher, source, timeout=60, read_only=False)) as connection:
            export(connection, target)
    except cipher.Error as error:
        raise OSError(str(error)) from None


def export(connection: sqlite3.Connection, target: SqliteFile) -> None:
    target.path.unlink(missing_ok=True)
    target.path.touch(mode=0o600)
    connection.execute("ATTACH DATABASE ? AS target KEY ?", (str(target.path), target.key))
    connection.execute("PRAGMA target.journal_mode = OFF")
    connection.execute("BEGIN")
    connection.execute("SELECT sqlcipher_export('target')").fetchall()
    connection.execute("COMMIT")
    connection.execute("DETACH DATABASE target")
    with target.path.open("r+b") as written:
        os.fsync(written.fileno())


def plain_copies(path: Path) -> list[Path]:
    """List the unencrypted databases beside this one, and in the working folder."""
    folders = {path.resolve().parent, Path.cwd()}
    # Closing a file that SQLite has open would cancel its locks.
    own = {Path(f"{path.resolve()}{ending}") for ending in ("", "-wal", "-shm", "-journal")}
    found = []
    for other in (other for folder in folders for other in folder.glob("*")):
        with suppress(OSError):
            if other not in own and is_plain(other):
                found.append(other)
    return sorted(found)


def is_plain(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_PLAIN)) == _PLAIN


def _opens(file: SqliteFile) -> bool:
    try:
        with closing(file.connect(read_only=True)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master").fetchall()
    except file.driver.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            return False
        if error.sqlite_errorcode != sqlite3.SQLITE_READONLY_ROLLBACK:  # only a writer can roll a journal back
            raise
    return True


def _connect(driver: Any, file: SqliteFile, timeout: float, read_only: bool) -> sqlite3.Connection:
    address = file.path.absolute().as_uri() + ("?mode=ro" if read_only else "")
    connection: sqlite3.Connection = driver.connect(address, uri=True, isolation_level=None, timeout=timeout)
    if file.key:
        connection.execute("PRAGMA cipher_log_level = NONE")
        connection.execute("PRAGMA key = '" + file.key.replace("'", "''") + "'")  # a pragma takes no parameter
    return connection


def _sqlcipher() -> Any:
    try:
        import sqlcipher3
    except ImportError:
        raise SetupError('DATABASE_KEY needs an extra. In the project\'s folder: pip install ".[encryption]"') from None
    return sqlcipher3
