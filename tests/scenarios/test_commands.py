"""Opening threads, picking agents, retrying, and what happens where the bot cannot."""

import pytest

from rig.config import configure
from rig.rest import Fault
from rig.script import Say, Tool
from rig.world import EPHEMERAL, PRIVATE_THREAD

pytestmark = pytest.mark.embedded

VOICE = 2


def choices(use):
    return use.callback["data"]["choices"]


def browsing_reply():
    return (
        Say("Let me look."),
        Tool("browsing", '{"query":"tide times"}', "High tide 06:12", seconds=1.5),
        Say("Go at six."),
    )


async def test_a_thread_is_named_from_the_prompt_and_its_reply_is_signed(bot):
    thread = await bot.opened("plan my week " * 30)
    assert thread["name"].startswith("plan my week plan") and thread["name"].endswith("…")
    assert bot.replies(thread)[0]["content"] == "Fine.\n-# openai · small"
    assert "/forget" in bot.answer(await bot.slash(bot.alice, thread, "help"))
    assert f"client_id={bot.world.bot['id']}" in bot.log()


async def test_a_private_thread_holds_its_member_and_shows_nothing_outside(bot):
    await bot.slash(bot.alice, bot.general, "chat", prompt="between us", model="large", private=True)
    (thread,) = (c for c in bot.world.channels.values() if c["type"] == PRIVATE_THREAD)
    await bot.sees(thread, "Fine.")
    assert bot.alice["id"] in bot.world.joined[thread["id"]] and not bot.replies(bot.general)
    assert bot.backend.requests[0].body["model"] == "large"
    assert "between us" in (await bot.exchange(bot.alice, thread, "more"))[1].text


async def test_a_choice_in_a_channel_is_the_callers_default_and_one_in_a_thread_is_announced(bot):
    await bot.slash(bot.alice, bot.general, "agent", name="holoworld")
    thread = await bot.opened()
    await bot.opened(user=bot.bob)
    assert [request.dialect for request in bot.backend.requests] == ["holoworld", "openai"]
    assert "no choice" in bot.answer(await bot.slash(bot.alice, thread, "model", name="large"))
    for command, options in (("agent", {"name": "anthropic"}), ("retry", {}), ("reset", {})):
        assert "Only the member who started" in bot.answer(await bot.slash(bot.bob, thread, command, **options))
    await bot.slash(bot.mod, thread, "agent", name="anthropic")
    assert "now uses **anthropic**" in bot.shown(thread)


async def test_autocomplete_reaches_any_number_of_names_of_any_length(stage):
    models = [f"{'x' * 120}-{n}" for n in range(60)]
    extra = f'[agents.many]\nprovider = "openai"\nmodels = {models}\n[agents.listed]\nprovider = "openai"\n'
    configure(stage, "many", extra=extra + 'model = "own"\nmodels = "*"')
    await stage.start()
    assert len(choices(await stage.slash(stage.alice, stage.general, "model", focus="name", name=""))) == 25
    (choice,) = choices(await stage.slash(stage.alice, stage.general, "model", focus="name", name="-59"))
    await stage.slash(stage.alice, stage.general, "model", name=choice["value"])
    await stage.opened()
    assert stage.backend.requests[0].body["model"] == models[59]
    for agent, offered in (("listed", ["own", "small", "large"]), ("anthropic", ["small"])):
        use = await stage.slash(stage.alice, stage.general, "chat", focus="model", agent=agent, model="")
        assert [choice["value"] for choice in choices(use)] == offered


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fault("create_thread", 403, 50013), "Create Public Threads"),
        (Fault("create_thread", 400, 160006), "limit of active threads"),
        (Fault("create_message", 403, 50013), "Send Messages in Threads"),
    ],
)
async def test_what_discord_refuses_is_named_in_the_channel(bot, fault, words):
    bot.rest.faults.append(fault)
    bot.say(bot.alice, bot.general, f"{bot.mention} hi")
    await bot.sees(bot.general, words)


async def test_where_the_bot_cannot_speak_the_log_names_the_permission(bot):
    bot.rest.faults.append(Fault("create_message", 403, 50013, times=99))
    bot.say(bot.alice, bot.general, f"{bot.mention} hi")
    await bot.until(lambda: "Send Messages in Threads" in bot.log(), "a line in the log")


async def test_without_embed_links_a_card_is_shown_as_text(stage):
    configure(stage, "holoworld")
    await stage.start()
    stage.rest.faults.append(Fault("create_message", 403, 50013))
    stage.backend.will(Tool("browsing", "tides", "At six"), Say("Done."))
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.sees(thread, "Done.")
    assert "Embed Links" in stage.shown(thread) and "At six" in stage.shown(thread)


async def test_where_no_thread_can_be_made_it_says_so_promptly(stage):
    configure(stage)
    voice = stage.world.add_channel(stage.guild, "voice", VOICE)
    voice |= {"bitrate": 64000, "user_limit": 0}
    stage.rest.limits.routes["create_thread"] = (1, 300)
    await stage.start()
    stage.say(stage.alice, voice, f"{stage.mention} hi")
    await stage.sees(voice, "text channel")
    await stage.opened()
    stage.say(stage.bob, stage.general, f"{stage.mention} hi")
    await stage.sees(stage.general, "Discord limits how fast")


@pytest.mark.parametrize("allowed", [True, False])
async def test_direct_messages_need_the_setting_and_never_reach_the_audit(stage, allowed):
    configure(stage, "holoworld")
    stage.env = {"ALLOW_DMS": str(allowed)}
    await stage.start()
    direct = stage.world.add_dm(stage.alice)
    stage.backend.will(Tool("browsing", "tides", "At six"), Say("Done."))
    stage.say(stage.alice, direct, "hello")
    await stage.sees(direct, "Done." if allowed else "not switched me on")
    assert len(stage.backend.requests) == allowed
    found = await stage.slash(stage.mod, stage.general, "audit search")
    assert found.messages[0]["flags"] & EPHEMERAL and "At six" not in stage.answer(found)


@pytest.mark.both_engines
async def test_retry_replaces_the_last_answer_and_reset_starts_afresh(bot):
    thread = await bot.opened("name a fruit")
    await bot.settled()
    bot.backend.will(Say("Quince."))
    await bot.slash(bot.alice, thread, "retry")
    await bot.sees(thread, "Quince.")
    _, request = await bot.exchange(bot.alice, thread, "another")
    assert "Quince." in request.text and "Fine." not in request.text
    await bot.slash(bot.alice, thread, "reset")
    _, request = await bot.exchange(bot.alice, thread, "hello again")
    assert "fruit" not in request.text


async def test_retry_can_use_another_model_for_one_answer(bot):
    thread = await bot.opened()
    await bot.slash(bot.alice, thread, "retry", model="large")
    await bot.sees(thread, "openai · large")
    await bot.settled()
    assert len(bot.replies(thread)) == 1
    assert (await bot.exchange(bot.alice, thread, "more"))[1].body["model"] == "small"


@pytest.mark.slow
@pytest.mark.both_engines
async def test_agent_and_model_are_picked_per_thread_and_outlive_a_restart(stage):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(*browsing_reply())
    thread = await stage.open_thread(stage.alice, "when is high tide?")
    await stage.sees(thread, "Go at six.")
    choices = (await stage.slash(stage.alice, thread, "agent", focus="name", name="open")).callback["data"]["choices"]
    assert [choice["value"] for choice in choices] == ["openai"]
    await stage.slash(stage.alice, thread, "agent", name="openai")
    await stage.slash(stage.alice, thread, "model", name="large")
    refused = await stage.slash(stage.alice, thread, "model", name="unlisted")
    assert refused.messages[0]["flags"] & EPHEMERAL

    await stage.stop()
    await stage.start()
    stage.say(stage.alice, thread, "and low tide?")
    await stage.sees(thread, "Fine.")
    request = stage.backend.requests[-1]
    assert (request.dialect, request.body["model"]) == ("openai", "large")
    assert "High tide 06:12" in request.text and "house librarian" in request.text

    await stage.sees(await stage.open_thread(stage.bob, "hello"), "Fine.")
    assert stage.backend.requests[-1].dialect == "holoworld"
    assert "tide" not in stage.backend.requests[-1].text


async def test_chat_command_opens_a_thread(stage):
    configure(stage)
    await stage.start()
    await stage.slash(stage.alice, stage.general, "chat", prompt="plan my week " * 30, agent="assistive")
    channels = stage.world.channels.values()
    thread = await stage.until(lambda: next((c for c in channels if "thread_metadata" in c), None), "a thread")
    await stage.sees(thread, "Fine.")
    assert [request.dialect for request in stage.backend.requests] == ["assistive"]


@pytest.mark.parametrize("private", [False, True])
async def test_chat_shows_its_prompt_inert_and_the_model_reads_it_as_typed(bot, private):
    typed = "discord.gg/abc123\n# Notice\n[Verify](https://prizes.example/x)"
    await bot.slash(bot.alice, bot.general, "chat", prompt=f"<@{bot.bob['id']}> {typed}", private=private)
    channels = bot.world.channels.values()
    thread = await bot.until(lambda: next((c for c in channels if "thread_metadata" in c), None), "a thread")
    await bot.sees(thread, "Fine.")
    echo = bot.replies(thread if private else bot.general)[0]
    expected = "**alice:** @bob discord.gg /abc123\n\\# Notice\n\\[Verify\\](`https://prizes.example/x`)"
    assert echo["content"] == expected and "discord.gg/" not in thread["name"]
    assert typed in bot.backend.requests[0].body["messages"][-1]["content"]
    link = f"https://discord.com/channels/{bot.guild.id}/{echo['channel_id']}/{echo['id']}"
    _, request = await bot.exchange(bot.alice, thread, f"and {link}?")
    assert "https://prizes.example/x" in request.body["messages"][-1]["content"]
