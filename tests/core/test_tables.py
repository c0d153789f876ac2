"""Checks the declarations in bot/store/tables.py against the real schema, and against what erasures really leave."""

import json
import pkgutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from bot.domain.guilds import GRACE_DAYS
from bot.domain.ids import DAY, new_id
from bot.domain.members import Member
from bot.domain.prompts import CallDelta
from bot.domain.rules import Shards
from bot.engines import common, postgres, sqlite_files
from bot.engines.urls import open_database
from bot.store import transfer, usage
from bot.store.database import insert
from bot.store.erasure import deletions, member_erasure, retention
from bot.store.table_rules import AFTER_GRACE, ByHand, Cascade, Expires, Kept, MemberId, Pruned
from bot.store.tables import TABLES
from harness.in_process import ALICE

MEMBER, WORD = 777_000_111_222_333_444, "zanzibar"
BYSTANDER, OTHER_WORD = 555_000_111_222_333_444, "kilimanjaro"

# Every column that is wide enough for an id or a word counts as personal, unless it is listed here.
NEVER_PERSONAL = """id guild_id channel_id category_id thread_id conversation_id message_id turn_id call_id role_id
    source_id page_id subject_id agent model provider kind state"""
NOT_PERSONAL_IN = {
    "attachments": "quote_id media_type left_out",
    "call_files": "media_type",
    "cases": "buttons_on",
    "changes": "text",
    "channels": "heard_until",
    "conversations": "trimmed_until summary_until in_channel_until former_agent handover",
    "corrections": "shown_in reply_id question_id post_id",
    "drafts": "layer",
    "exchanges": "watched draft",
    "facts": "name value",
    "logins": "name value",
    "grants": "tool",
    "layers": "name base description instructions",
    "leftovers": "chore",
    "messages": "copy_id",
    "notices": "text",
    "pages": "key version url links vouched_until due fingerprint",
    "passages": "position role language",
    "posts": "parts",
    "quoting_digests": "turn_ids checksum without_quotes",
    "reminders": "shown_in question_id",
    "reviews": "action",
    "schedules": "timing run_id run_thread_id",
    "servers": "log_channel_id rules",
    "sources": """name location link title problem pages passages counter revision embedded language stemmed
        includes excludes""",
    "spending": "tokens cost priced assumed",
    "tool_calls": "name call_key card_id",
    "turns": "question_id tokens omitted usage note_ids replaces",
    "usage": "tokens input cache_read cache_write output estimated cost priced assumed paid",
    "verdicts": "verdict",
    "visits": "key leads_to",
}
# The search indexes, and the columns that an engine generates, with what each is made from.
INDEXED = {"call_index": "tool_calls", "exchange_index": "exchanges", "passage_index": "passages"}
GENERATED = {"tags": "member_id", "words": "spaced", "pairs": "spaced"}


def migrated(extra="", version=9999):
    """Return the columns and the foreign keys of each table, and the columns of each search index."""
    with closing(sqlite3.connect(":memory:")) as raw:
        raw.row_factory = sqlite3.Row
        scripts = [step.script for step in common.pending_migrations("sqlite", 0) if step.version <= version]
        raw.executescript("\n".join([*scripts, extra]))
        listed = dict(map(tuple, raw.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")))
        indexes = [name for name, sql in listed.items() if "USING fts5 " in sql]
        tables = [name for name in listed if not name.startswith(tuple(indexes))]
        return (
            {name: raw.execute(f"PRAGMA table_info({name})").fetchall() for name in tables},
            {name: raw.execute(f"PRAGMA foreign_key_list({name})").fetchall() for name in tables},
            {name: [column["name"] for column in raw.execute(f"PRAGMA table_info({name})")] for name in indexes},
        )


COLUMNS, FOREIGN_KEYS, INDEXES = migrated()
MEMBER_COLUMNS = {(t.name, own.column): own.rule for t in TABLES for own in t.on_forget if isinstance(own, MemberId)}
WORD_COLUMNS = {(t.name, column): own.rule for t in TABLES for own in t.on_forget for column in own.words}
PERSONAL = MEMBER_COLUMNS | WORD_COLUMNS
KEPT = {column for column, rule in PERSONAL.items() if isinstance(rule, Kept)}
KEPT_FOR_GOOD = {column for column in KEPT if PERSONAL[column].until is None}


def without_a_rule(schema):
    missing = set(schema) - {table.name for table in TABLES}
    for table, columns in schema.items():
        harmless = f"{NEVER_PERSONAL} {NOT_PERSONAL_IN.get(table, '')}".split()
        for column in columns:
            name = column["name"]
            is_small_or_a_time = column["type"] in ("INTEGER", "DOUBLE PRECISION") or name.endswith("_at")
            if not (is_small_or_a_time or name in harmless or (table, name) in PERSONAL):
                missing.add(f"{table}.{name}")
    return missing


def test_every_table_and_every_personal_column_has_a_rule():
    assert not without_a_rule(COLUMNS), "Declare these in tables.py, or list a harmless column in NOT_PERSONAL_IN."
    assert sorted(table.name for table in TABLES) == sorted(COLUMNS)
    assert set(PERSONAL) <= {(table, column["name"]) for table in COLUMNS for column in COLUMNS[table]}


def test_a_new_table_or_column_without_a_rule_is_caught():
    added = {"author_id": "BIGINT", "x_by": "BIGINT", "asker": "BIGINT", "remark": "TEXT", "picture": "BYTEA"}
    script = "".join(f"ALTER TABLE cases ADD COLUMN {name} {kind};" for name, kind in added.items())
    schema, _, _ = migrated(f"{script} CREATE TABLE novelties (id BIGINT);")
    assert without_a_rule(schema) == {"novelties", *(f"cases.{name}" for name in added)}


def test_each_rule_names_a_real_foreign_key_or_function_and_the_copy_has_parents_first():
    earlier = set()
    for table in TABLES:
        keys = FOREIGN_KEYS[table.name]
        assert {key["table"] for key in keys} <= earlier, table.name
        earlier.add(table.name)
        for rule in (table.on_leave, table.retention, *(own.rule for own in table.on_forget)):
            match rule:
                case Cascade(parent):
                    assert (parent, "CASCADE") in {(key["table"], key["on_delete"]) for key in keys}, table.name
                case ByHand(function) | Kept(_, ByHand(function)):
                    assert callable(pkgutil.resolve_name(f"bot.store.{function}"))


@pytest.fixture
def url(database_url, tmp_path):
    return database_url or str(tmp_path / "test.db")


@pytest.fixture
async def db(url):
    async with open_database(url) as db:
        yield db


async def fill(sql, member_id=MEMBER, word=WORD, *, only_in=None, schema=COLUMNS):
    """Give a new server one row in every table, and return its id. All rows share that id, so every join finds them.

    With `only_in`, the member is in that column alone, and a bystander in the others.
    """
    shared_id = new_id()
    special = {
        ("conversations", "summary_until"): shared_id,
        ("conversations", "owned"): 1,
        ("conversations", "active_at"): shared_id,
        ("messages", "asks"): 1,
        ("turns", "parts"): json.dumps([{"text": word}]),
        ("servers", "rules"): "{}",
        ("facts", "name"): f"heard in {shared_id}",
        ("logins", "name"): f"login {shared_id}",
    }
    for table in (table for table in TABLES if table.name in schema):
        row = {}
        for column in schema[table.name]:
            name, kind = column["name"], column["type"]
            if (key := (table.name, name)) in special:
                row[name] = special[key]
            elif key in MEMBER_COLUMNS:
                row[name] = member_id if only_in in (None, key) else BYSTANDER
            elif key in WORD_COLUMNS:
                row[name] = word.encode() if kind == "BYTEA" else word
            elif kind == "BIGINT" and (name == "id" or name.endswith("_id")):
                row[name] = shared_id
            elif name == "day":
                row[name] = usage.today()
            elif (column["notnull"] or column["pk"]) and column["dflt_value"] is None:
                row[name] = {"TEXT": "", "BYTEA": b""}.get(kind, 0)
        await insert(sql, table.name, **row)
        assert await transfer.count(sql, table.name), f"{table.name} stayed empty"
    return shared_id


async def everything(sql):
    return {table: [dict(row) for row in await sql.fetch(f"SELECT * FROM {table}")] for table in COLUMNS}


async def traces(db, *needles):
    """Return each table and column in which one of these is found, in the rows or in a search index."""
    found = set()
    for table, rows in (await db.read(everything)).items():
        for row in rows:
            found |= {(table, name) for name, value in row.items() if any(str(n) in str(value) for n in needles)}
    if not isinstance(db, postgres.Postgres):
        either = " OR ".join(f"{prefix}{needle}" for needle in needles for prefix in ("", "m"))
        for index, columns in INDEXES.items():
            query = f"SELECT rowid FROM {index} WHERE {index} MATCH ?"
            for column in columns:
                if await db.read(lambda sql, *given: sql.fetch(*given), query, f"{column}: ({either})"):
                    found.add((INDEXED[index], column))
    return {(table, GENERATED.get(column, column)) for table, column in found}


async def rows_of(db, server_id):
    """Return the rows that `fill` gave a server, by table."""
    stored = await db.read(everything)
    found = {table: [row for row in rows if str(server_id) in str(row)] for table, rows in stored.items()}
    return {table: rows for table, rows in found.items() if rows}


async def expire_after(db, monkeypatch, days):
    now = time.time()
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: now + days * DAY)
        await db.write(retention.expire, Shards())


@pytest.mark.slow
@pytest.mark.both_engines
@pytest.mark.parametrize("everywhere", [True, False])
async def test_an_erased_member_is_found_only_where_that_is_declared(db, monkeypatch, everywhere):
    servers = [await db.write(fill)]
    for column in MEMBER_COLUMNS:  # so that one column's rule cannot cover for another's
        servers.append(await db.write(fill, word=OTHER_WORD, only_in=column))
    assert await traces(db, MEMBER, WORD) == set(PERSONAL)
    for server_id in [None] if everywhere else servers:
        await db.write(member_erasure.forget, MEMBER, server_id)
    assert await traces(db, MEMBER, WORD) - KEPT == set()
    await expire_after(db, monkeypatch, member_erasure.KEPT_DAYS + 0.1)
    assert await traces(db, MEMBER, WORD) == KEPT_FOR_GOOD


@pytest.mark.both_engines
async def test_an_erasure_spares_other_members_and_other_servers(db):
    here, elsewhere, bystanders = await db.write(fill), await db.write(fill), await db.write(fill, BYSTANDER)
    before = [await rows_of(db, elsewhere), await rows_of(db, bystanders)]
    await db.write(member_erasure.forget, MEMBER, here)
    assert await rows_of(db, elsewhere) == before[0]
    await db.write(member_erasure.forget, MEMBER)
    assert await rows_of(db, bystanders) == before[1]


@pytest.mark.both_engines
async def test_a_real_conversation_puts_its_member_only_in_declared_columns(chat):
    chat.start(tools=("calculator",))
    chat.model.will(CallDelta("key", "calculator", f'{{"expression": "{WORD}"}}'))
    await chat.ask(f"Where is {WORD}?", by=replace(ALICE, member=Member(MEMBER, WORD)))
    assert {("conversations", "starter_id"), ("tool_calls", "query")} <= await traces(chat.db, MEMBER, WORD)
    assert await traces(chat.db, MEMBER, WORD) <= set(PERSONAL)
    await chat.core.eraser.forget(MEMBER)
    assert await traces(chat.db, MEMBER, WORD) == {("erasures", "member_id"), ("usage", "member_id")}


@pytest.mark.both_engines
async def test_a_server_that_removes_the_bot_leaves_only_what_is_declared(db, monkeypatch):
    def final_rule(table):
        rule = table.on_leave
        return final_rule(next(t for t in TABLES if t.name == rule.parent)) if isinstance(rule, Cascade) else rule

    leaving, staying = await db.write(fill), await db.write(fill, BYSTANDER, OTHER_WORD)
    await db.write(lambda sql: sql.execute("DELETE FROM departures"))
    untouched = await rows_of(db, staying)
    kept = {table.name for table in TABLES if isinstance(table.on_leave, Kept)}
    for_a_while = {table.name for table in TABLES if final_rule(table) == AFTER_GRACE}
    # The server's row in `facts` is its checkpoint, and its review is of an exchange. Both of those go.
    kept -= {"facts", "reviews"}

    await db.write(deletions.leave_guild, leaving)
    await expire_after(db, monkeypatch, 0)
    assert set(await rows_of(db, leaving)) == kept | for_a_while and await rows_of(db, staying) == untouched
    await expire_after(db, monkeypatch, GRACE_DAYS + 0.1)
    assert set(await rows_of(db, leaving)) == kept - {"departures"}
    assert {table for table, _ in await traces(db, leaving, MEMBER, WORD)} <= kept
    assert for_a_while <= set(await rows_of(db, staying))


@pytest.mark.both_engines
async def test_a_server_with_nothing_but_an_agent_of_its_own_is_checked_at_the_start(db):
    await db.write(lambda sql: sql.execute("INSERT INTO layers VALUES (7, 'a', 'b', '', '', 0, '')"))
    assert await db.read(deletions.guilds) == [7]


@pytest.mark.both_engines
async def test_age_empties_every_table_that_is_not_declared_as_kept(db, monkeypatch):
    server_id = await db.write(fill)
    await db.write(lambda sql: sql.execute("UPDATE suspensions SET ends_at = 1"))
    await db.write(lambda sql: sql.execute("DELETE FROM departures"))
    dated = {table.name for table in TABLES if isinstance(table.retention, Pruned | Expires)}
    assert dated <= set(await rows_of(db, server_id))
    await expire_after(db, monkeypatch, usage.DAYS_IN_TOTAL)
    while await db.write(retention.prune, Shards(), new_id()):
        pass
    assert set(await rows_of(db, server_id)) == {table.name for table in TABLES if isinstance(table.retention, Kept)}


async def test_the_copy_to_postgres_brings_every_row_of_every_table(db, postgres_server):
    await db.write(fill)
    async with open_database(postgres_server.new_database()) as target:
        await target.write(transfer.copy_from_sqlite, db, lambda *progress: None)
        original, copied = await db.read(everything), await target.read(everything)
    for table, columns in COLUMNS.items():
        assert all(copied[table][0][column["name"]] == original[table][0][column["name"]] for column in columns), table


@pytest.mark.both_engines
async def test_the_upgrade_removes_what_earlier_erasures_left_and_nothing_newer(url, monkeypatch):
    async def erase_as_before(sql):
        schema, _, _ = migrated(version=18)
        erased, elsewhere = await fill(sql, schema=schema), await fill(sql, schema=schema)
        await sql.execute("DELETE FROM leftovers")
        await sql.execute("DELETE FROM erasures")
        await insert(sql, "erasures", member_id=MEMBER, id=new_id(), guild_id=erased)
        since = await fill(sql, schema=schema)
        await sql.execute("UPDATE conversations SET guild_id = ? WHERE id = ?", erased, since)
        await sql.execute("DELETE FROM departures WHERE guild_id <> ?", erased)
        return erased, elsewhere, since

    def until_18(*given):
        return [step for step in common.pending_migrations(*given) if step.version <= 18]

    with monkeypatch.context() as older:
        for engine in (sqlite_files, postgres):
            older.setattr(engine, "pending_migrations", until_18)
        async with open_database(url) as db:
            erased, *spared = await db.write(erase_as_before)
    async with open_database(url) as db:
        stored = await db.read(everything)
    members = {row["id"]: (row["starter_id"], row["last_asker_id"]) for row in stored["conversations"]}
    assert members == {erased: (0, -1)} | dict.fromkeys(spared, (MEMBER, MEMBER))
    for table, column in (("grants", "conversation_id"), ("layers", "guild_id"), ("drafts", "guild_id")):
        assert sorted(row[column] for row in stored[table]) == spared
    assert [row["id"] for row in stored["leftovers"] if row["chore"] == "anonymise"] == [erased]
