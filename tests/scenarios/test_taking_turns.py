"""One server's or member's files, calls and sources do not keep others waiting."""

import asyncio
import gc
import json
import weakref

import discord
import pytest

from bot.discord_ui.inbound import attachments
from bot.domain import fairness
from bot.parsing import files
from rig.config import configure
from rig.script import Tool
from rig.world import new_user

pytestmark = [pytest.mark.embedded, pytest.mark.slow]


@pytest.fixture
def cdn(monkeypatch):
    """Notes each download. Those of files named `held…` wait until `open` is set."""
    read = discord.Attachment.read

    class Cdn:
        asked_for, open = [], asyncio.Event()

    async def download(file):
        Cdn.asked_for.append(file.filename)
        if file.filename.startswith("held"):
            await Cdn.open.wait()
        return await read(file)

    monkeypatch.setattr(discord.Attachment, "read", download)
    return Cdn


def crowd(stage, count):
    for number in range(count):
        member = stage.guild.add_member(new_user(f"raider{number}"))
        stage.say(member, stage.general, f"{stage.mention} look", [(f"held{number}.log", b"some words", None)])


@pytest.mark.parametrize(("large", "queue", "at_once"), [(10**6, "files", 3), (5, "large_files", 1)])
async def test_a_crowds_files_wait_undownloaded_while_another_servers_is_read(
    stage, cdn, monkeypatch, large, queue, at_once
):
    monkeypatch.setattr(attachments, "_LARGE", large)
    other = stage.world.add_guild()
    member, channel = other.add_member(new_user("zoe")), stage.world.add_channel(other, "general")
    configure(stage)
    await stage.start()
    crowd(stage, 6)
    await stage.until(lambda: fairness.queue_lengths()[queue] == 6 - at_once, "the queue")
    thread = await stage.open_thread(member, "read it", [("notes.txt", b"salary Alpha", None)], channel=channel)
    await stage.sees(thread, "Fine.")
    assert "Alpha" in stage.backend.requests[0].text and len(cdn.asked_for) == at_once + 1
    cdn.open.set()
    await stage.until(lambda: sum("some words" in request.text for request in stage.backend.requests) == 6, "the rest")


async def test_a_file_past_the_bound_is_refused_at_once_with_the_reason(bot, cdn, monkeypatch):
    monkeypatch.setattr(fairness, "WAITING_PER_SERVER", 1)
    crowd(bot, 4)
    await bot.until(lambda: fairness.queue_lengths()["files"] == 1, "the queue")
    thread = await bot.open_thread(bot.alice, "read it", [("notes.txt", b"Alpha", None)])
    await bot.sees(thread, "too many others are already waiting")
    assert "notes.txt" not in cdn.asked_for
    cdn.open.set()


async def test_a_files_text_leaves_memory_once_it_is_stored(bot, monkeypatch):
    read_file, made = files.read_file, []

    async def noting(*arguments, **options):
        items = await read_file(*arguments, **options)
        made.extend(map(weakref.ref, items))
        return items

    monkeypatch.setattr(files, "read_file", noting)
    await bot.sees(await bot.open_thread(bot.alice, "read it", [("notes.txt", b"Alpha", None)]), "Fine.")
    await bot.settled()
    gc.collect()
    assert [alive() for alive in made] == [None]


async def test_no_more_of_a_messages_files_is_kept_than_tools_can_have(stage, monkeypatch):
    monkeypatch.setattr(attachments, "MAX_FILE_CHARACTERS", 250)
    monkeypatch.setattr(files, "MAX_TEXT", 20)
    configure(stage, agent='tools = ["python"]')
    await stage.start()
    stage.backend.will(Tool("python", json.dumps({"code": "{name: len(text) for name, text in files.items()}"})))
    thread = await stage.open_thread(stage.alice, "sum", [(f"{n}.csv", b"1,2\n" * 25, None) for n in range(4)])
    await stage.sees(thread, "Fine.")
    assert "{'0.csv': 100, '1.csv': 100}" in stage.backend.requests[-1].text
