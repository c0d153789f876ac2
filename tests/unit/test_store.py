import asyncio
import json
import os
import time
from dataclasses import replace
from typing import get_args

import pytest

from bot.domain.audit import ResultPage, Selection, Visibility
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.errors import SetupError, StorageError
from bot.domain.history import Attachment, Conversation, Message
from bot.domain.ids import id_at, new_id
from bot.domain.members import Member
from bot.domain.phrases import Moment, Phrase
from bot.domain.places import Pick
from bot.domain.records import Action
from bot.domain.rules import Shards
from bot.domain.turns import Block, Break, Citation, Opaque, Part, Source, Text, Turn, TurnState
from bot.domain.usage import Usage
from bot.engines import common, sqlite_files
from bot.engines.urls import open_database
from bot.store import conversations, history, messages, parts, transfer, turns, usage
from bot.store.erasure import member_erasure, retention
from bot.store.moderation import audit, exchanges, log_entries, records, reviews
from harness.released import store_as_released

ALICE, BOB = Member(1, "alice", frozenset({7})), Member(2, "bob")
GUILD = 2 << 22
HERE = Conversation(10, GUILD, 20, ALICE.id, "agent", "model")
BILL = usage.Bill(ALICE.id, "agent", "provider", "model")
EVERYTHING = Visibility(GUILD, 9, None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.db"


@pytest.fixture
async def db(database_url, path):
    async with open_database(database_url or str(path), Shards()) as db:
        yield db


async def answered(db, asker=ALICE, text="hi", query="tide times", *, place=HERE, at=None, state=CallState.DONE):
    first = id_at(at) if at else new_id()
    picture = Attachment(5, "a.png", image=File("a.png", "image/png", b"\x89\0"))
    question = Message(first, asker, text, attachments=(picture,))
    call = ToolCall(first + 2 if at else new_id(), "search", "key", query, f"about {query}", state, started_at=1.5)
    parts = (Text("So."), Opaque({"a": 1}), call)
    turn = Turn(first + 1 if at else new_id(), place.id, first, asker, "agent", "model", "p", TurnState.DONE, parts)
    await db.write(messages.add, place, [question])
    await db.write(turns.add, turn)
    await db.write(turns.save, place, turn, [call])
    return replace(question, turn_id=turn.id), turn


async def loaded(db, place=HERE):
    return await db.read(history.load, place.id, after=0, until=2**63 - 1, limit=99, images=9)


async def flag(db, subject_id):
    await db.write(reviews.add, await db.read(records.get, subject_id), 9, Action.FLAG)


async def found(db, selection, visibility=EVERYTHING):
    return [r.call.query for r in await db.read(audit.search_calls, visibility, selection, ResultPage(99))]


@pytest.mark.both_engines
async def test_a_history_comes_back_as_it_went_in_and_only_once(db):
    question, turn = await answered(db, text="'; DROP TABLE turns; -- ? 🧵")
    await db.write(messages.add, HERE, [question])
    assert await loaded(db) == [question, turn]


@pytest.mark.both_engines
async def test_text_that_no_database_takes_is_cleaned(db):
    await answered(db, text="a\0b\ud800c")
    assert (await loaded(db))[0].text == "abc"


@pytest.mark.both_engines
async def test_a_write_that_fails_leaves_nothing(db):
    async def half(sql):
        await conversations.add(sql, HERE)
        raise KeyError

    with pytest.raises(KeyError):
        await db.write(half)
    assert await db.read(conversations.get, HERE.id) is None


@pytest.mark.both_engines
async def test_any_typed_text_is_a_search(db):
    for query in ("tide times", "Café prices", "https://example.org/a-b", "東京の天気", "100% *"):
        await answered(db, query=query)
    wanted = {"TIMES tide": "tide times", "cafe": "Café prices", "example.org": "https://example.org/a-b"}
    for text, query in (wanted | {"天気": "東京の天気", "%": "100% *", '"tide': "tide times"}).items():
        assert await found(db, Selection(text)) == [query]
    for text in ("tide OR NOT", "NEAR(", "tags: isdone", "' --", "\\", "a:* & !b <-> c", "_"):
        assert await found(db, Selection(text)) == []


@pytest.mark.both_engines
async def test_a_search_has_filters_and_shows_only_what_the_caller_can_view(db):
    _, old = await answered(db, query="old", at=time.time() - 999)
    await answered(db, BOB, query="failed", state=CallState.FAILED)
    await answered(db, query="private", place=replace(HERE, id=11, private=True))
    await answered(db, query="staff", place=replace(HERE, id=12, channel_id=21))
    await answered(db, query="elsewhere", place=replace(HERE, id=13, guild_id=0))
    await flag(db, old.calls[0].id)
    assert await found(db, Selection(), Visibility(GUILD, 9, frozenset({20}))) == ["failed", "old"]
    assert await found(db, Selection(), Visibility(GUILD, 9, frozenset({20}), frozenset({20}))) == [
        "private",
        "failed",
        "old",
    ]
    assert await found(db, Selection(), Visibility(GUILD, 9, frozenset())) == []
    assert await found(db, Selection(status="flagged")) == ["old"]
    assert await found(db, Selection(member_id=2, tool="search", status="failed")) == ["failed"]
    assert await found(db, Selection(since=id_at(time.time() - 60))) == ["staff", "private", "failed"]
    assert sorted((t.calls, t.failed) for t in await db.read(audit.tally, EVERYTHING, Selection())) == [(1, 1), (3, 0)]


@pytest.mark.both_engines
async def test_of_many_decisions_exactly_one_counts(db):
    _, turn = await answered(db, state=CallState.WAITING)
    decisions = (db.write(reviews.decide, turn.calls[0].id, member, Action.APPROVE) for member in range(1, 9))
    assert sum(await asyncio.gather(*decisions)) == 1


@pytest.mark.both_engines
async def test_forgetting_keeps_only_flagged_calls_and_counters(db):
    _, flagged = await answered(db, query="flagged")
    await answered(db, query="ordinary")
    bobs = await answered(db, BOB, query="bobs")
    await flag(db, flagged.calls[0].id)
    await db.write(conversations.save_compaction, replace(HERE, summary="alice said", summary_until=bobs[1].id))
    await db.write(usage.add, HERE, BILL, Usage(120))
    await db.write(member_erasure.forget, ALICE.id)
    assert await loaded(db) == list(bobs) and await found(db, Selection()) == ["bobs", "flagged"]
    assert (await db.read(conversations.get, HERE.id)).summary == ""
    assert await db.read(usage.spent, GUILD, ALICE.id) == (120, 120)


@pytest.mark.both_engines
async def test_retention_prunes_old_data_of_its_own_shards_only(db):
    other_shard = replace(HERE, id=11, guild_id=3 << 22)
    await answered(db, at=time.time() - 999)
    theirs, recent = await answered(db, place=other_shard, at=time.time() - 998), await answered(db, query="new")
    while await db.write(retention.prune, Shards(2, (0,)), id_at(time.time() - 60)):
        pass
    assert (await loaded(db), await loaded(db, other_shard)) == (list(recent), list(theirs))
    assert await found(db, Selection()) == ["new"]


@pytest.mark.both_engines
async def test_what_the_first_release_stored_opens_whole(database_url, path, monkeypatch):
    await store_as_released(database_url or str(path), monkeypatch)
    async with open_database(database_url or str(path)) as db:
        turn, refused = await db.read(turns.get, 12), await db.read(turns.get, 14)
        await db.write(usage.add, HERE, BILL, Usage(5))
        assert await db.read(usage.spent, GUILD, ALICE.id) == (125, 125)
        assert await found(db, Selection("tide")) == ["tide times"]
        question, *_ = await db.read(history.whole, 10, limit=9)
        while await db.write(exchanges.fill_in, Shards()):
            pass
        _, exchange = await db.read(audit.search_exchanges, EVERYTHING, Selection("when"), ResultPage(9))
        assert (exchange.question, exchange.reply) == ("when\n[file n.txt]", "So.")
        assert [review.note for review in (await db.read(records.get, 13)).reviews] == ["look"]
        assert (await db.read(log_entries.next_due, GUILD)).subject_id == 13
        assert not await db.read(messages.readable, GUILD, 77, 4)
        assert await db.read(conversations.preferences, GUILD, 1) == {0: Pick("agent", "large")}
        assert (await db.read(usage.total_since, GUILD, 0)).tokens == 125
        await db.write(member_erasure.forget, 2)
        unquoted, *_ = await db.read(history.whole, 10, limit=9)
    assert question.spoken == "alice: [replying to bob: at high tide]\nwhen\n[n.txt]\nnotes\n[end]"
    assert "high tide" not in unquoted.spoken
    files = (File("a.txt", "text/plain", b"a"),)
    call = ToolCall(13, "search", "key", "tide times", "noon", CallState.DONE, started_at=1.5, files=files, begun=True)
    assert (turn.parts, turn.asker, turn.tokens) == ((Text("So."), Opaque({"a": 1}), call, Break()), ALICE, 120)
    when = {"when": Moment(1798329600, relative=True)}
    assert refused.notice == Phrase("This server's daily token budget is used up. It resets {when}.", when)
    assert list(map(str, refused.remarks)) == ["a was not read: it is empty."]


async def test_a_database_with_data_is_copied_before_a_migration_and_the_copy_expires(path, monkeypatch):
    await store_as_released(str(path), monkeypatch)
    async with open_database(str(path)):
        pass
    (copy,) = path.parent.glob("*.bak")
    assert b"tide times" in copy.read_bytes() and not (copy.stat().st_mode | path.stat().st_mode) & 0o077
    os.utime(copy, (0, 0))
    sqlite_files.expire_copies(path)
    assert not copy.exists()


@pytest.mark.both_engines
async def test_a_newer_database_is_refused(db, database_url, path):
    await db.write(lambda sql: sql.execute("INSERT INTO schema_versions VALUES (999)"))
    with pytest.raises(SetupError, match="Upgrade Threadwise"):
        await open_database(database_url or str(path)).__aenter__()


@pytest.mark.both_engines
async def test_processes_that_start_together_migrate_once(database_url, path):
    async def start():
        async with open_database(database_url or str(path)) as db:
            return await db.read(transfer.count, "schema_versions")

    assert await asyncio.gather(*(start() for _ in range(4))) == [len(common.pending_migrations("sqlite", 0))] * 4
    assert not list(path.parent.glob("*.bak")), "nobody took a half-made database for an old one"


async def test_a_corrupt_file_is_named_and_left_alone(path):
    path.write_bytes(b"not a database " * 99)
    with pytest.raises(StorageError, match="damaged"):
        await open_database(str(path)).__aenter__()
    assert path.read_bytes() == b"not a database " * 99


async def test_a_full_disk_is_named_and_destroys_nothing(db):
    before = await answered(db)
    await db.write(lambda sql: sql.fetch("PRAGMA max_page_count = 1"))  # no more pages than it has now
    with pytest.raises(StorageError, match="disk is full"):
        await answered(db, text="x" * 999_999)
    assert await loaded(db) == list(before)


async def test_a_lost_connection_that_postgres_still_holds_does_not_keep_the_shards(postgres_server):
    async def relay(from_bot, to_bot):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", postgres_server.port)
        bot_ends.append(to_bot)
        server_ends.append(to_server)
        await asyncio.gather(pour(from_bot, to_server), pour(from_server, to_bot))

    async def pour(source, sink):
        while data := await source.read(65536):
            sink.write(data)

    bot_ends, server_ends = [], []
    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        url = postgres_server.new_database().replace(
            f":{postgres_server.port}/", f":{proxy.sockets[0].getsockname()[1]}/"
        )
        async with open_database(url, Shards()) as db:
            bot_ends[0].transport.abort()  # the server's end stays open, and with it the lock
            stored = await answered(db)
            assert await loaded(db) == list(stored)
        for end in bot_ends + server_ends:
            end.close()


@pytest.mark.both_engines
async def test_a_bystander_cannot_erase_the_record_of_anothers_call(db):
    await db.write(messages.add, HERE, [Message(new_id(), BOB, "lol", asks=False)])
    await answered(db)
    await db.write(member_erasure.forget, BOB.id)
    assert await found(db, Selection()) == ["tide times"]


@pytest.mark.slow
async def test_erased_words_leave_a_search_index_of_many_segments(db, path):
    await answered(db, query="zanzibarbara")
    for number in range(60):
        await answered(db, BOB, query=" ".join(f"w{number}x{n}" for n in range(2000)))
    await db.write(member_erasure.forget, ALICE.id)
    await db.scrub()
    assert not any(b"anzibarbara" in file.read_bytes() for file in path.parent.iterdir())


def test_every_kind_of_part_comes_back_as_it_was_stored():
    call = ToolCall(1, "search", "key")
    text = Text("So.", (Citation(Source(1, "a", "b"), 3),), (Block(3, {"a": 1}, True),))
    examples = [text, call, Opaque({"a": 1}, "key", "digest", True), Break()]
    assert set(map(type, examples)) == set(get_args(Part))
    assert [
        parts.decode(stored, {1: call}) for stored in json.loads(parts.dump(map(parts.encode, examples)))
    ] == examples
