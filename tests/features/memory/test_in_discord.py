"""Members see, add and remove their notes with /memory, and a note's card goes with it."""

import json

import discord
import pytest

from rig.config import configure
from rig.script import Say, Tool

pytestmark = pytest.mark.embedded


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


async def forget(stage, thread):
    asked = await stage.slash(stage.alice, thread, "forget")
    await stage.press(stage.alice, asked.messages[0], "Erase")


async def test_memory_is_private_and_a_removed_note_leaves_its_card_and_the_database(stage):
    configure(stage, agent='tools = ["remember"]')
    await stage.start()
    stage.backend.will(Tool("remember", '{"note": "Uses Fedora"}'))
    stage.backend.will(Say("Noted."))
    thread = await stage.open_thread(stage.alice, "keep that in mind")
    await stage.sees(thread, "Noted.")
    await stage.until(lambda: stage.card(thread, "Uses Fedora"), "the card")
    listed = await stage.slash(stage.alice, stage.general, "memory", add="Likes @everyone oolong")
    assert "Fedora" in stage.answer(listed) and "oolong" in stage.answer(listed) and listed.messages[0]["flags"] & 64
    assert "no notes" in stage.answer(await stage.slash(stage.bob, stage.general, "memory"))
    assert "Fedora" not in stage.answer(await stage.slash(stage.alice, stage.general, "memory", remove="1"))
    await stage.until(lambda: not stage.card(thread, "Fedora"), "the card to change")
    await forget(stage, thread)
    await stage.until(lambda: not (stage.files_holding("Fedora") or stage.files_holding("oolong")), "the erasure")


async def test_no_note_is_used_or_taken_while_the_server_denies_the_tool(stage):
    configure(stage, agent='tools = ["remember"]')
    await stage.start()
    thread = await stage.opened()
    stage.backend.will(Tool("remember", '{"note": "Uses Fedora"}'))
    await stage.exchange(stage.alice, thread, "keep that in mind")
    await stage.slash(stage.alice, stage.general, "memory", add="Likes oolong")
    await stage.slash(stage.mod, stage.general, "server tool", name="remember", rule="deny")
    _, request = await stage.exchange(stage.alice, thread, "well?")
    assert "Fedora" not in json.dumps(request.body) and "oolong" not in request.text
    assert "never be used" in stage.answer(await stage.slash(stage.alice, stage.general, "memory", add="More"))
    assert "none of them is used" in stage.answer(await stage.slash(stage.alice, stage.general, "memory"))
    await stage.slash(stage.mod, stage.general, "server tool", name="remember", rule="allow")
    assert "oolong" in (await stage.exchange(stage.alice, thread, "well?"))[1].text


async def test_memory_says_that_a_note_from_a_deleted_channel_is_not_used(stage):
    event = stage.world.add_channel(stage.guild, "event")
    configure(stage, agent='tools = ["remember"]')
    await stage.start()
    await stage.slash(stage.alice, event, "memory", add="Uses Fedora")
    assert "not used" not in stage.answer(await stage.slash(stage.alice, stage.general, "memory", add="Likes oolong"))
    stage.world.dispatch("CHANNEL_DELETE", stage.world.channels.pop(event["id"]))
    listed = stage.answer(await stage.slash(stage.alice, stage.general, "memory"))
    assert ["Fedora" in line for line in listed.splitlines() if "not used" in line] == [True]
    await stage.opened()
    assert "oolong" in stage.backend.requests[-1].text and "Fedora" not in stage.backend.requests[-1].text


@pytest.mark.slow
async def test_a_card_that_is_written_as_text_is_not_quoted(stage):
    stage.permit(stage.general, stage.world.bot, deny=discord.Permissions(embed_links=True).value)
    configure(stage, agent='tools = ["remember"]')
    await stage.start()
    stage.backend.will(Tool("remember", '{"note": "Uses Fedora"}'))
    thread = await stage.opened()
    await stage.sees(thread, "Fine.")
    card = stage.replies(thread)[0]
    assert "Fedora" in card["content"]
    not_yet_stored = card | {"id": str(int(card["id"]) + 1)}
    for post in (card, not_yet_stored):
        _, request = await stage.exchange(stage.bob, thread, "what is this?", **reply_to(post))
        assert "[a tool call]" in request.text and "Fedora" not in request.text
    added = await stage.submit(stage.mod, await stage.on_message(stage.mod, "Add to knowledge", card), "A card")
    assert "holds no text" in stage.answer(added)
    assert "Uses Fedora" not in stage.answer(await stage.slash(stage.mod, thread, "knowledge search", text="fedora"))


async def test_forget_takes_down_a_notes_card(stage):
    configure(stage, agent='tools = ["remember"]')
    await stage.start()
    thread = await stage.opened(user=stage.bob)
    stage.backend.will(Tool("remember", '{"note": "Lives at 9 Quince Lane"}'))
    await stage.exchange(stage.alice, thread, "keep my address in mind")
    await stage.until(lambda: stage.card(thread, "Quince"), "the card")
    await forget(stage, thread)
    await stage.until(lambda: "Quince" not in stage.shown(thread), "the words to go")


@pytest.mark.parametrize("is_on", [True, False])
async def test_help_names_the_command_only_where_an_agent_takes_notes(stage, is_on):
    configure(stage, agent='tools = ["remember"]' if is_on else "")
    await stage.start()
    assert ("/memory" in stage.answer(await stage.slash(stage.alice, stage.general, "help"))) is is_on
