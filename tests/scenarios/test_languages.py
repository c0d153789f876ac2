"""Private answers follow the caller's Discord, and what a whole channel sees follows the server."""

import re

import pytest

from rig.config import configure
from rig.limits import components_in
from rig.script import Refuse, Say, Tool
from rig.world import visible_text

pytestmark = pytest.mark.embedded
ENGLISH = re.compile(r"(?i)\b(the|and|you|your|this|that|with|until|not|by)\b")
JAPANESE = re.compile("[ぁ-ヿ一-鿿]")


def labels_of(message):
    return [part["label"] for part in components_in(message) if part.get("label")]


async def test_public_text_follows_the_server_whoever_has_caused_it(stage):
    configure(stage, agent='tools = ["calculator"]\napprove = ["calculator"]')
    stage.guild.locale = "ja"
    stage.alice["locale"] = stage.mod["locale"] = "de"
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
    stage.backend.will(Tool("calculator", '{"expression": "1+1"}'))
    stage.backend.will(Refuse(404, "???"))
    await stage.slash(stage.alice, stage.general, "chat", prompt="1+1")
    entry = await stage.until(lambda: [m for m in stage.replies(stage.mod_channel) if labels_of(m)], "the entry")
    await stage.press(stage.mod, entry[0], labels_of(entry[0])[0])
    thread = await stage.until(lambda: stage.world.channels.get(stage.replies(stage.general)[0]["id"]), "the thread")
    await stage.sees(thread, "???")
    await stage.slash(stage.alice, thread, "reset")
    await stage.settled()
    for message in (*stage.replies(thread), *stage.replies(stage.mod_channel)):
        assert JAPANESE.search(visible_text(message)) and not ENGLISH.search(visible_text(message))
        assert all(map(JAPANESE.search, labels_of(message)))
    assert not any(JAPANESE.search(request.text) for request in stage.backend.requests)


@pytest.mark.slow
@pytest.mark.parametrize("locale", ["de", "fr", "es-419", "pt-BR", "ja", "zh-CN"])
async def test_each_private_answer_is_in_the_callers_language(bot, locale):
    bot.backend.will(Say("42"))
    thread = await bot.opened("6*7")
    bot.mod["locale"] = locale
    commands = ("help", "usage", "forget", "agent", "server show", "server check", "audit stats", "audit costs")
    for command in (*commands, "audit review", "audit messages", "audit changes", "knowledge list", "reminders"):
        answer = bot.answer(await bot.slash(bot.mod, thread, command))
        assert answer and not ENGLISH.search(answer), f"/{command}: {answer}"
        assert command != "help" or len(answer) <= 1000


async def test_a_manager_sets_the_language_and_it_outlives_a_restart(bot):
    thread = await bot.opened()
    await bot.slash(bot.mod, bot.general, "server language", language="ja")
    await bot.stop()
    await bot.start()
    assert JAPANESE.search(bot.answer(await bot.slash(bot.alice, thread, "reset")))
    await bot.slash(bot.mod, bot.general, "server language", language="default")
    assert "Starting afresh" in bot.answer(await bot.slash(bot.alice, thread, "reset"))


async def test_staffs_commands_are_listed_only_for_staff_and_a_moderators_role_is_told_how_to_see_them(bot):
    role = bot.guild.add_role("stewards", 0)
    bot.world.dispatch("GUILD_ROLE_CREATE", {"guild_id": bot.guild.id, "role": role})
    hidden = {name for name, command in bot.world.commands.items() if command.get("default_member_permissions")}
    assert hidden == {"server", "audit", "knowledge", "Add to knowledge"}
    assert "Integrations" in bot.answer(await bot.slash(bot.mod, bot.general, "server moderators", role=role))
    assert "Integrations" in bot.answer(await bot.slash(bot.mod, bot.general, "server check"))


@pytest.mark.parametrize("fate", ["done", "denied", "hidden"])
async def test_a_card_says_in_the_servers_language_what_the_model_is_told_in_english(stage, fate):
    configure(stage, agent='tools = ["remember"]')
    stage.guild.locale = "ja"
    await stage.start()
    if fate == "denied":
        await stage.slash(stage.mod, stage.general, "server tool", name="remember", rule="deny")
    stage.backend.will(Tool("remember", '{"note": "1234"}'))
    thread = await stage.opened("1234")
    if fate == "hidden":
        await stage.slash(stage.mod, stage.general, "server log", channel=stage.mod_channel)
        stage.backend.will(Tool("remember", '{"note": "5678"}'))
        await stage.exchange(stage.alice, thread, "5678")
        await stage.press(stage.mod, await stage.button(stage.mod_channel, "非表示"), "非表示")
        await stage.until(lambda: not stage.card(thread, "5678"), "the hiding")
    await stage.settled()
    description = [post for post in stage.replies(thread) if post["embeds"]][-1]["embeds"][0]["description"]
    assert JAPANESE.search(description) and not ENGLISH.search(description)
    assert not any(JAPANESE.search(request.text) for request in stage.backend.requests)


@pytest.mark.slow
async def test_help_fits_in_every_language_with_everything_switched_on(stage):
    stage.world.portal["privacy_policy_url"] = "https://example.org/privacy"
    configure(stage, agent='tools = ["remember", "remind", "read_channel", "search_messages"]')
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server reading", enabled=True)
    for replies in ("thread", "channel"):
        await stage.slash(stage.mod, stage.general, "server channel", channel=stage.general, replies=replies)
        for stage.alice["locale"] in ("en-US", "de", "fr", "es-ES", "pt-BR", "ja", "zh-CN"):
            answer = stage.answer(await stage.slash(stage.alice, stage.general, "help"))
            assert answer.count("\n") == 10 and len(answer) <= 1000, (len(answer), answer)
