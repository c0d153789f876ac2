"""Several shards, several processes, and PostgreSQL."""

import asyncio
import signal

import pytest

from benchmarks.shards import add_server, start_shard
from rig.config import configure
from rig.postgres import running_server
from rig.script import Pause, Say, Tool

on_postgres = pytest.mark.parametrize("database_url", ["postgres"], indirect=True)


async def ask_in(stage, place, text="hi"):
    thread = await stage.open_thread(place[0], text, channel=place[1])
    await stage.sees(thread, "Fine.")
    return thread


async def test_one_process_shards_when_discord_asks(stage):
    configure(stage)
    stage.rest.shards, places = 2, [add_server(stage, number) for number in range(2)]
    await stage.start()
    await stage.until(lambda: "Ready as" in stage.log(), "both shards", 30)
    for place in places:
        await ask_in(stage, place)
    assert set(stage.gateway.connections) == {0, 1}


@pytest.mark.both_engines
async def test_each_process_recovers_only_its_own_servers_and_forgetting_spans_them(stage):
    configure(stage)
    places = [add_server(stage, number) for number in range(2)]
    person = stage.world.guilds[places[1][1]["guild_id"]].add_member(places[0][0])
    first, _ = await start_shard(stage, 0), await start_shard(stage, 1)
    stage.backend.will(Say("Slowly"), Pause(60))
    slow = await stage.open_thread(places[1][0], "hi", channel=places[1][1])
    await stage.sees(slow, "Slowly")
    first.kill()
    await first.wait()
    await start_shard(stage, 0)
    thread = await ask_in(stage, (person, places[1][1]), "Zanzibarbara")
    assert len(stage.backend.requests) == 2
    assert [route for _, route, _ in stage.rest.calls].count("sync_commands") == 1
    await stage.press(person, (await stage.slash(person, places[0][1], "forget")).messages[0], "Erase")
    assert "Zanzibarbara" not in (await stage.exchange(places[1][0], thread, "who?"))[1].text


@on_postgres
async def test_a_standby_takes_over_and_nothing_is_answered_twice(stage):
    configure(stage)
    person, channel = add_server(stage, 0)
    holder = await start_shard(stage, 0)
    await start_shard(stage, 0, standby=True)
    stage.backend.will(Say("Slowly"), Pause(60))
    thread = await stage.open_thread(person, "hi", channel=channel)
    await stage.sees(thread, "Slowly")
    assert stage.gateway.identifies == 1
    holder.send_signal(signal.SIGKILL)
    stage.say(person, thread, "said in between")
    await stage.until(lambda: stage.shown(thread).count("Fine.") == 2, "both answers", 30)
    await stage.until(lambda: "Slowly" not in stage.shown(thread), "the first attempt to go")
    await stage.quiet()  # and no third answer comes
    assert len(stage.backend.requests) == 3 and "Slowly" not in stage.shown(thread)


async def test_a_restart_of_postgres_delays_turns_and_loses_none(stage, postgres_server):
    configure(stage)
    with running_server() as own:  # the other tests share theirs
        stage.database_url = own.new_database()
        await stage.start()
        stage.backend.will(Say("one two three four", rate=3))
        thread = await stage.open_thread(stage.alice, "count")
        await stage.sees(thread, "one")
        await asyncio.to_thread(own.stop)
        stage.say(stage.alice, thread, "during the outage")
        await asyncio.sleep(2)
        await asyncio.to_thread(own.start)
        await stage.sees(thread, "Fine.")
        assert len(stage.backend.requests) == 2 and "three four" in stage.backend.requests[-1].text
        assert await stage.stop() == 0


async def test_a_sqlite_database_is_copied_into_postgres(stage, postgres_server):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "tide times", "High tide 06:12"), Say("Done."))
    thread, url = await stage.opened("my colour is teal"), postgres_server.new_database()
    assert "Stop it first" in (await stage.cli("copy-to-postgres", url))[1]
    await stage.stop()
    status, printed = await stage.cli("copy-to-postgres", url)
    assert status == 0 and "tool_calls" in printed and "1/1" in printed, printed
    assert "already holds data" in (await stage.cli("copy-to-postgres", url))[1]
    stage.database_url = url
    await stage.start()
    assert "teal" in (await stage.exchange(stage.alice, thread, "which colour?"))[1].text
    assert "06:12" in stage.answer(await stage.slash(stage.mod, stage.general, "audit search", text="tide"))
    assert "pg_dump" in (await stage.cli("backup", "copy.db"))[1]


async def test_forget_in_one_process_stops_the_reply_that_another_is_writing(stage):
    configure(stage)
    channels = []
    for shard in range(2):
        guild = stage.world.add_guild(str((10**9 + shard) << 22))
        guild.add_member(stage.alice)
        channels.append(stage.world.add_channel(guild, "general"))
    for shard in range(2):
        stage.env |= {"SHARD_COUNT": "2", "SHARD_IDS": str(shard)}
        await stage.start()
        await stage.ready()
    stage.backend.will(Say("About your diagnosis:"), Pause(120))
    thread = await stage.open_thread(stage.alice, "I am ill", channel=channels[1])
    await stage.sees(thread, "diagnosis")
    await stage.press(stage.alice, (await stage.slash(stage.alice, channels[0], "forget")).messages[0], "Erase")
    await stage.until(lambda: "Turn stopped" in stage.log(), "the reply to stop")
