"""DATABASE_KEY, on real SQLCipher files."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from bot.domain.errors import SetupError, StorageError
from bot.domain.keys import Keys
from bot.engines import sqlite_files
from bot.engines.encryption import SqliteFile, is_plain
from bot.engines.urls import open_database
from bot.store import metadata
from harness.released import store_as_released

KEY, OTHER = Keys('it\'s a "key"; ключ'), Keys("another")
WORD = "vermilion"
DYING = """
import os, signal, sys
from pathlib import Path
from bot.domain.keys import Keys
from bot.engines import sqlite_files

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

path, step, *keys = Path(sys.argv[1]), *sys.argv[2:]
if step == "swapping":
    Path.replace = die
elif step == "copying":
    os.fsync = die
connection = sqlite_files.prepare(path, Keys(*keys)).connect()
connection.execute("UPDATE facts SET value = value || ' red'")
die()
"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "test.db"


async def store(path, keys):
    async with open_database(str(path), None, keys) as db:
        await db.write(metadata.settle, "word", WORD)
        return readable_files(path)


async def stored(path, keys):
    async def words(sql):
        return [row["value"] for row in await sql.fetch("SELECT value FROM facts")]

    async with open_database(str(path), None, keys) as db:
        return await db.read(words)


def readable_files(path, word=WORD):
    """In a process of its own, since closing a file here would drop this one's locks on it."""
    found = subprocess.run(["grep", "-rl", word, "."], cwd=path.parent, capture_output=True, text=True)
    return found.stdout.split()


def die_while(step, path, keys):
    command = [sys.executable, "-c", DYING, path, step, keys.current, keys.old]
    assert subprocess.run(command).returncode == -signal.SIGKILL


@pytest.mark.slow
async def test_neither_the_file_nor_its_journal_nor_a_backup_can_be_read(path):
    assert await store(path, KEY) == []
    sqlite_files.copy(SqliteFile(path, KEY.current), SqliteFile(path.with_name("copy.db"), KEY.current))
    assert readable_files(path) == [] and await stored(path.with_name("copy.db"), KEY) == [WORD]


@pytest.mark.slow
async def test_a_key_is_set_changed_and_removed(path):
    assert await store(path, Keys())
    assert await stored(path, KEY) == [WORD] and readable_files(path) == []
    for _ in range(2):  # the old key may stay set
        assert await stored(path, Keys(OTHER.current, old=KEY.current)) == [WORD]
    with pytest.raises(StorageError, match="DATABASE_KEY does not open"):
        await stored(path, KEY)
    assert await stored(path, Keys(old=OTHER.current)) == [WORD] and is_plain(path)


@pytest.mark.parametrize("keys", [Keys(), OTHER])
@pytest.mark.slow
async def test_a_wrong_or_missing_key_harms_nothing_even_with_a_journal_left_by_a_kill(path, keys):
    await store(path, KEY)
    die_while("writing", path, KEY)
    with pytest.raises(StorageError, match="DATABASE_KEY"):
        await stored(path, keys)
    assert await stored(path, KEY) == [f"{WORD} red"]


@pytest.mark.parametrize("step", ["copying", "swapping"])
@pytest.mark.slow
async def test_a_conversion_that_is_killed_is_done_again_with_what_was_in_the_journal(path, step):
    await store(path, Keys())
    die_while("writing", path, Keys())
    die_while(step, path, KEY)
    assert is_plain(path)
    assert await stored(path, KEY) == [f"{WORD} red"] and readable_files(path) == []


@pytest.mark.slow
async def test_a_decryption_that_is_killed_leaves_nothing_plain_after_the_next_start(path):
    await store(path, KEY)
    die_while("swapping", path, Keys(old=KEY.current))
    assert readable_files(path)
    assert await stored(path, KEY) == [WORD] and readable_files(path) == []


@pytest.mark.slow
async def test_it_is_not_converted_under_another_process(path):
    await store(path, Keys())
    script = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); print(*c.execute('SELECT 1 FROM facts')); input()"
    with subprocess.Popen(
        [sys.executable, "-uc", script, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(StorageError, match="another process has it open"):
            await stored(path, KEY)
        other.communicate(b"\n")
    assert await stored(path, KEY) == [WORD]


@pytest.mark.slow
async def test_plain_copies_are_named_and_the_copy_before_an_upgrade_is_none(path, monkeypatch, caplog):
    await store_as_released(str(path), monkeypatch)
    with closing(sqlite3.connect("backup.db")) as backup:
        backup.execute("CREATE TABLE old (words)")
    await store(path, KEY)
    assert list(path.parent.glob("*.before-4.bak")) and readable_files(path, "tide") == []
    assert [record.args[0].name for record in caplog.records if "not encrypted" in record.msg] == ["backup.db"]


@pytest.mark.slow
async def test_a_plain_copy_is_named_although_its_name_begins_like_a_journals(path, caplog):
    await store(path, KEY)
    dated = path.with_name(f"{path.name}-2026-12-01")
    with closing(sqlite3.connect(dated)) as backup:
        backup.execute("CREATE TABLE old (words)")
    await store(path, KEY)
    assert [record.args[0].name for record in caplog.records if "not encrypted" in record.msg] == [dated.name]


def test_postgres_refuses_a_key_that_it_would_not_use():
    with pytest.raises(SetupError, match="only SQLite"):
        open_database("postgresql://nobody@nowhere/none", None, KEY)
