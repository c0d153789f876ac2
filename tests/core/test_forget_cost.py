"""`/forget` costs what the member has stored, not what the database holds, and still leaves no word on disk."""

import pytest

from bot.domain.audit import ResultPage, Selection, Visibility
from bot.domain.keys import Keys
from bot.engines.encryption import SqliteFile
from bot.engines.urls import open_database
from bot.store.erasure import member_erasure
from bot.store.moderation import audit
from harness.in_process import ALICE, BOB, GUILD

KEY = Keys("SQLCipher brings a SQLite that has secure-delete")
STRANGER = 404


async def statements_of(db, work):
    seen = []
    await db._writer.set_trace_callback(seen.append)
    await work
    await db._writer.set_trace_callback(None)
    return [statement for statement in seen if not statement.startswith(("--", "BEGIN", "COMMIT", "PRAGMA"))]


async def test_forgetting_a_stranger_walks_through_no_table_and_merges_no_index(chat):
    chat.start()
    await chat.ask("hello")
    statements = await statements_of(chat.db, chat.core.eraser.forget(STRANGER))
    assert statements and not [statement for statement in statements if "'merge'" in statement]
    for statement in statements:
        plan = await chat.db._writer.execute_fetchall(f"EXPLAIN QUERY PLAN {statement}")
        steps = [row["detail"] for row in plan if row["detail"].startswith("SCAN") or ">?" in row["detail"]]
        assert set(steps) <= {"SCAN led", "SCAN servers"} or "_config" in statement, statement


async def test_the_words_of_a_member_who_deleted_their_question_still_leave_the_file_on_forget(chat, tmp_path):
    chat.start()
    turn = await chat.ask("I am from Zanzibarbara")
    await chat.core.eraser.delete_place(GUILD, turn.conversation_id)
    await chat.core.eraser.forget(ALICE.member.id)
    assert not any(b"anzibarbara" in file.read_bytes() for file in tmp_path.glob("test.db*"))


async def add_exchange(sql, exchange_id, member_id, question):
    await sql.execute(
        """INSERT INTO exchanges (id, guild_id, member_id, question, channel_id, conversation_id, private, member_name,
        agent, model) VALUES (?, ?, ?, ?, 1, 1, 0, '', '', '')""",
        *(exchange_id, GUILD, member_id, question),
    )


@pytest.fixture
async def with_secure_delete(tmp_path):
    """The path of a database in which ALICE has been forgotten, with the statements that this took."""
    path = tmp_path / "secure.db"
    async with open_database(str(path), None, KEY) as db:
        await db.write(add_exchange, 1, ALICE.member.id, "zanzibarbara")
        await db.write(add_exchange, 2, BOB.member.id, "timbuktu")
        await db.write(member_erasure.forget, ALICE.member.id)
        return path, await statements_of(db, db.scrub())


@pytest.mark.slow
async def test_with_secure_delete_the_words_leave_the_index_without_a_merge(with_secure_delete):
    path, statements = with_secure_delete
    connection = SqliteFile(path, KEY.current).connect()
    index = b"".join(block for (block,) in connection.execute("SELECT block FROM exchange_index_data"))
    connection.close()
    assert statements == [] and b"imbuktu" in index and b"anzibarbara" not in index


@pytest.mark.slow
async def test_that_index_still_works_in_the_sqlite_that_python_has_however_old(with_secure_delete):
    path, _ = with_secure_delete
    async with open_database(str(path), None, Keys("", KEY.current)) as db:
        await db.write(add_exchange, 3, BOB.member.id, "timbuktu again")
        found = await db.read(audit.search_exchanges, Visibility(GUILD, 9, None), Selection("timbuktu"), ResultPage(6))
    assert len(found) == 2
