"""A blocked text reaches no member through the bot, and still reaches the moderators."""

import json

import pytest

from rig.config import configure
from rig.script import Say, Tool
from rig.world import EPHEMERAL, visible_text

pytestmark = [pytest.mark.embedded, pytest.mark.slow]


async def started(stage, default="openai", **settings):
    configure(stage, default, **settings)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    await watch(stage, block=True)


async def watch(stage, **options):
    await stage.slash(stage.mod, stage.general, "server watch", text="free nitro", **options)


def ever_shown_to_members(stage):
    log = stage.mod_channel["id"]
    posts = (m for _, m in stage.world.revisions if m["channel_id"] != log and not m["flags"] & EPHEMERAL)
    own = (visible_text(m) for m in posts if m["author"]["id"] == stage.world.bot["id"])
    return "\n".join([*own, *(channel.get("name", "") for channel in stage.world.channels.values())]).lower()


async def test_it_is_blanked_in_prompts_names_replies_and_exports_also_after_a_restart(stage):
    await started(stage)
    await watch(stage)  # which leaves it blocked
    await stage.stop()
    await stage.start()
    stage.backend.will(Say("Get FREE Nitro here."))
    (echo,) = (await stage.slash(stage.alice, stage.general, "chat", prompt="say free nitro")).messages
    await stage.settled()
    thread = stage.world.channels[echo["id"]]
    assert "Get █ █ here." in stage.shown(thread) and thread["name"] == "say █ █"
    assert "Get █ █ here." in stage.answer(await stage.slash(stage.alice, thread, "export"))
    assert "Get FREE Nitro here." in stage.answer(await stage.slash(stage.mod, stage.general, "audit review"))
    entry = await stage.until(lambda: stage.card(stage.mod_channel, "Get FREE Nitro"), "the entry")
    await stage.press(stage.mod, entry, "Hide")
    stage.set_thread(thread, archived=True)
    await stage.stop()
    await stage.start()
    await stage.press(stage.mod, await stage.button(stage.mod_channel, "Unhide"), "Unhide")
    await stage.sees(thread, "Get █ █ here.")
    assert "free nitro" not in ever_shown_to_members(stage)


async def test_an_approver_gets_the_exact_arguments_and_a_member_does_not(stage):
    await started(stage, agent='tools = ["calculator"]\napprove = ["calculator"]')
    stage.backend.will(Tool("calculator", json.dumps({"expression": "free nitro"})))
    card = await stage.button(await stage.open_thread(stage.alice, "work it out"), "Approve")
    assert "exact arguments in **Details**" in card["content"]
    assert "free nitro" in stage.answer(await stage.press(stage.mod, card, "Details"))
    assert "free nitro" in visible_text(await stage.button(stage.mod_channel, "Approve"))
    assert "█ █" in stage.answer(await stage.press(stage.alice, card, "Details"))
    assert "free nitro" not in ever_shown_to_members(stage)


async def test_a_result_alone_queues_its_exchange_and_unblocking_shows_the_text_again(stage):
    await started(stage, "holoworld")
    stage.backend.will(Tool("browsing", "offers", "Free Nitro for all"), Say("Nothing good."))
    thread = await stage.opened("any offers?")
    assert "█ █ for all" in stage.shown(thread)
    page = await stage.slash(stage.mod, stage.general, "audit review", kind="watched")
    assert "any offers?" in stage.answer(page)
    await watch(stage, block=False)
    stage.backend.will(Say("No free nitro."))
    await stage.sees(await stage.open_thread(stage.alice, "and now?"), "No free nitro.")
