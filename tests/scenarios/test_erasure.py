"""Deletions, /forget and retention."""

import time

import pytest

from bot.domain.history import Conversation, Message
from bot.domain.ids import id_at
from bot.domain.members import Member
from bot.engines.urls import open_database
from bot.store import messages
from rig.config import configure
from rig.script import Say, Tool

pytestmark = pytest.mark.embedded


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


@pytest.mark.slow
@pytest.mark.both_engines
async def test_export_gives_the_transcript_and_forget_leaves_no_trace(bot):
    thread = await bot.opened()
    await bot.exchange(bot.alice, thread, "my cat is Zanzibarbara")
    await bot.exchange(bot.bob, thread, "my dog is Rex")
    assert "Zanzibarbara" in bot.answer(await bot.slash(bot.alice, thread, "export"))
    await bot.press(bot.alice, (await bot.slash(bot.alice, thread, "forget")).messages[0], "Erase")
    await bot.settled()
    _, request = await bot.exchange(bot.bob, thread, "who is who?")
    assert "Rex" in request.text and "Zanzibarbara" not in request.text
    await bot.stop()
    assert not [
        path for path in bot.folder.rglob("*") if path.is_file() and b"zanzibarbara" in path.read_bytes().lower()
    ]


async def test_bulk_deletion_and_the_bots_own_messages_leave_the_history(bot):
    thread = await bot.opened()
    asked, _ = await bot.exchange(bot.alice, thread, "a regretted question")
    await bot.settled()
    ids = [asked["id"], bot.replies(thread)[-1]["id"]]
    bot.world.dispatch("MESSAGE_DELETE_BULK", {"ids": ids, "channel_id": thread["id"], "guild_id": bot.guild.id})
    await bot.settled()
    _, request = await bot.exchange(bot.alice, thread, "what was that?")
    assert "Fine." in request.text and "regretted" not in request.text and "Answer 1." not in request.text


@pytest.mark.parametrize("event", ["THREAD_DELETE", "GUILD_DELETE"])
async def test_deleting_the_place_erases_the_history_but_not_the_tool_records(stage, event):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "keptrecord", "found"), Say("Quokkas."))
    thread = await stage.opened("Zanzibarbara")
    stage.world.dispatch(event, thread if event == "THREAD_DELETE" else {"id": stage.guild.id})
    await stage.until(lambda: not stage.files_holding("Zanzibarbara") + stage.files_holding("Quokkas"), "the erasure")
    assert stage.files_holding("keptrecord")


@pytest.mark.slow
async def test_what_was_forgotten_leaves_the_index_and_is_not_read_again(stage):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "zanzibarbara", "quokkas"), Say("Done."))
    await stage.opened()
    thread = stage.world.add_thread(stage.general, stage.bob, "ours")
    stage.say(stage.alice, thread, "my cat is Zanzibarbara")
    asked = await stage.slash(stage.alice, thread, "forget")
    assert "remain" in stage.answer(asked)
    await stage.press(stage.alice, asked.messages[0], "Erase")
    await stage.until(lambda: "is erased" in stage.answer(asked), "the confirmation")
    await stage.exchange(stage.bob, thread, f"{stage.mention} whose cat?")
    assert not stage.files_holding("nzibarbara") + stage.files_holding("uokkas")


@pytest.mark.slow
async def test_forgetting_reaches_a_quoted_prompt_and_retried_turns(stage):
    configure(stage, "holoworld")
    await stage.start()
    for _ in range(3):
        stage.backend.will(Tool("browsing", "zanzibarbara", "found"), Say("Done."))
    (echo,) = (await stage.slash(stage.alice, stage.general, "chat", prompt="my cat is Zanzibarbara")).messages
    thread = await stage.until(lambda: stage.world.channels.get(echo["id"]), "a thread")
    for _ in range(2):
        await stage.settled()
        await stage.slash(stage.mod, thread, "retry")
    await stage.exchange(stage.bob, thread, "what a name", **reply_to(echo))
    await stage.press(stage.alice, (await stage.slash(stage.alice, thread, "forget")).messages[0], "Erase")
    await stage.until(lambda: not stage.files_holding("zanzibarbara"), "the erasure")


@pytest.mark.slow
async def test_a_server_that_removed_the_bot_meanwhile_is_erased(bot):
    await bot.opened("Zanzibarbara")
    await bot.until(lambda: "Ready as" in bot.log(), "the first start to finish")
    await bot.stop()
    del bot.world.guilds[bot.guild.id]
    await bot.start()
    await bot.until(lambda: not bot.files_holding("Zanzibarbara"), "the erasure")


async def test_old_data_is_pruned_at_the_start(stage):
    old = Message(id_at(time.time() - 3 * 86_400), Member(1, "alice"), "Zanzibarbara", asks=False)
    async with open_database(str(stage.folder / "data/threadwise.db")) as db:
        await db.write(messages.add, Conversation(old.id, int(stage.guild.id), 1, 1, "demo", ""), [old])
    assert stage.files_holding("Zanzibarbara")
    stage.env = {"RETENTION_DAYS": "2"}
    await stage.start()
    await stage.until(lambda: not stage.files_holding("Zanzibarbara"), "the pruning")
