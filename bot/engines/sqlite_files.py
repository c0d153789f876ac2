"""Creates, locks, migrates and copies the SQLite file. Every function here blocks."""

import logging
import sqlite3
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from bot.domain.errors import DiskFault, SetupError, StorageError
from bot.domain.keys import Keys
from bot.domain.rules import Shards
from bot.engines import encryption, secure_delete
from bot.engines.common import PATIENCE, VERSION_TABLE, pending_migrations
from bot.engines.encryption import SqliteFile

log = logging.getLogger(__name__)
COPY_DAYS = 14
_FIRST_WITH_SECURE_DELETE = 15  # of the schema's versions
_DAMAGED = "is damaged or is no SQLite database. It was left as it is. Restore a backup, or move it aside"
_CAUSES = {
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Nothing stored is lost. Free some space",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Check whether the disk is full or failing",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check DATABASE_URL and the folder's permissions",
    sqlite3.SQLITE_READONLY: "is read-only. Check the permissions of the file and its folder",
    sqlite3.SQLITE_BUSY: "stays locked. Close the program that holds it",
}


def explain(error: Exception, path: Path) -> StorageError | None:
    """Return an error that says what an owner can do about this one, or None if it is a bug of ours."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    kind = DiskFault if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) else StorageError
    return kind(f"The database {path.name} {_CAUSES[code]}.") if code in _CAUSES else None


def create(path: Path) -> None:
    """Create the file, for its owner alone to read. SQLite gives the journal the same permissions."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not path.exists():
            path.touch(mode=0o600)
        elif path.is_file() and path.stat().st_mode & 0o077:
            path.chmod(0o600)
    except OSError as error:
        raise _unusable(path, error) from None


def _unusable(path: Path, error: OSError) -> StorageError:
    return StorageError(f"Cannot use the database {path}: {error.strerror}. Check DATABASE_URL.")


def claim(path: Path, shards: Shards) -> ExitStack:
    """Lock the shards until the returned stack closes, or the process dies."""
    path = path.resolve()
    prefix = f"{path.name}.shard-"
    with ExitStack() as held:
        try:
            for shard in shards.ids:
                name = f"{prefix}{shard}-of-{shards.count}.lock"
                held.enter_context(FileLock(path.with_name(name), blocking=False, thread_local=False, mode=0o600))
            # Under another shard count, any shard overlaps with ours.
            for other in path.parent.iterdir():
                if other.name.startswith(prefix) and not other.name.endswith(f"-of-{shards.count}.lock"):
                    with FileLock(other, blocking=False):
                        pass
        except Timeout:
            raise SetupError(
                f"Another Threadwise process is already running on {path} with the same shards. Stop it first."
            ) from None
        return held.pop_all()


def prepare(path: Path, keys: Keys) -> SqliteFile:
    """Give the file its key and the current schema.

    One process does that at a time, so that each step runs once, after a backup copy.
    """
    file = SqliteFile(path, keys.current)
    try:
        with FileLock(f"{path.resolve()}.upgrade.lock", timeout=PATIENCE, mode=0o600):
            encryption.partial_of(path).unlink(missing_ok=True)  # a kill may have left this, unencrypted
            if (found := encryption.as_it_is(path, keys)) != file:
                encryption.convert(found, file.key)
            _upgrade(file)
    except Timeout:
        raise StorageError(f"Another process has been upgrading {path} for {PATIENCE // 60} minutes.") from None
    except OSError as error:
        raise _unusable(path, error) from None
    expire_copies(path)
    for other in encryption.plain_copies(path) if file.key else ():
        log.warning("%s is not encrypted. If it is a copy of the database, delete it.", other)
    return file


def _upgrade(file: SqliteFile) -> None:
    with closing(file.connect()) as connection:
        connection.execute("PRAGMA secure_delete = ON")  # or the pages that a rebuilt index frees keep their words
        current = _version(connection)
        pending = pending_migrations("sqlite", current)
        connection.execute("PRAGMA journal_mode = WAL")
        if pending and current:
            target = file.path.with_name(f"{file.path.name}.before-{pending[0].version}.bak")
            copy(file, replace(file, path=target))
            log.info("Copied the database to %s before upgrading it. The copy is kept for %d days.", target, COPY_DAYS)
        if current >= _FIRST_WITH_SECURE_DELETE and not file.deletes_securely:
            secure_delete.switch(connection, on=False)  # first, since a migration may write to an index
        for migration in pending:
            record = f"{VERSION_TABLE}; INSERT INTO schema_versions VALUES ({migration.version});"
            connection.executescript(f"BEGIN IMMEDIATE; {record}\n{migration.script}\nCOMMIT;")
        if file.deletes_securely:
            secure_delete.switch(connection, on=True)


def _version(connection: sqlite3.Connection) -> int:
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'schema_versions'").fetchall():
        return 0
    return int(connection.execute("SELECT coalesce(max(version), 0) FROM schema_versions").fetchall()[0][0])


def expire_copies(path: Path) -> None:
    for other in path.parent.iterdir():
        is_copy = other.name.startswith(f"{path.name}.before-") and other.suffix == ".bak"
        if is_copy and other.stat().st_mtime < time.time() - COPY_DAYS * 86_400:
            other.unlink(missing_ok=True)


def copy(source: SqliteFile, target: SqliteFile) -> None:
    """Make a consistent copy, even while another process writes. The target appears whole or not at all."""
    partial = target.path.with_name(f"{target.path.name}.partial")
    try:
        if source.key or target.key:
            encryption.copy(source, replace(target, path=partial))
        else:
            partial.unlink(missing_ok=True)
            partial.touch(mode=0o600)
            with closing(source.connect()) as original, closing(sqlite3.connect(partial)) as duplicate:
                original.backup(duplicate)
                duplicate.execute("PRAGMA journal_mode = DELETE")  # one file, with nothing beside it
        partial.replace(target.path)
    except (OSError, sqlite3.Error) as error:
        partial.unlink(missing_ok=True)
        raise StorageError(f"Could not copy {source.path} to {target.path}: {error}") from None


def damage(file: SqliteFile) -> str | None:
    """Check the whole file, and describe the first fault, if there is one."""
    with closing(file.connect()) as connection:
        try:
            verdict = connection.execute("PRAGMA quick_check(1)").fetchall()[0][0]
        except file.driver.DatabaseError as error:
            return str(explain(error, file.path) or error)
    return None if verdict == "ok" else f"The database {file.path.name} {_DAMAGED}."
