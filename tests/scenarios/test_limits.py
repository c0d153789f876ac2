"""Budgets, access, suspensions, floods and secrets."""

import asyncio

import pytest

from rig.backend import API_KEY
from rig.config import configure
from rig.script import Pause, Say, Tool
from rig.world import new_user


async def server(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, f"server {command}", **options))


@pytest.mark.both_engines
async def test_parallel_threads_do_not_multiply_the_overshoot(bot):
    await server(bot, "budget", tokens=100)
    bot.backend.otherwise = lambda request: [Pause(1), Say("Fine.")]
    threads = await asyncio.gather(*(bot.opened(f"question {n}") for n in range(4)))
    assert len(bot.backend.requests) == 1
    assert sum("budget is used up. It resets <t:" in bot.shown(thread) for thread in threads) == 3


async def test_a_role_a_total_and_the_owners_ceiling_all_bound_a_budget(stage):
    configure(stage, "holoworld")
    stage.env = {"MAX_MEMBER_TOKENS": "5000"}
    await stage.start()
    await server(stage, "budget", tokens=0)
    assert "ceiling" in await server(stage, "budget", tokens=10**6, role=stage.guild.roles["mods"], total=1)
    assert "Your daily" in stage.shown(await stage.opened())
    assert "Fine." in stage.shown(await stage.opened(user=stage.mod))
    usage = stage.answer(await stage.slash(stage.mod, stage.general, "usage"))
    assert "of 5,000" in usage and "used **0**" not in usage, "Holoworld reports no usage, so it is estimated"
    assert "This server's daily" in stage.shown(await stage.opened(user=stage.mod))


async def test_access_rules_are_enforced_shown_and_explained(stage):
    configure(stage)
    other, muted = stage.world.add_channel(stage.guild, "other"), stage.guild.add_role("muted", 0)
    stage.guild.add_member(stage.bob, "muted")
    await stage.start()
    await server(stage, "access", rule="allow", channel=stage.general)
    await server(stage, "access", rule="block", role=muted)
    stage.say(stage.alice, other, f"{stage.mention} hi")
    stage.say(stage.bob, stage.general, f"{stage.mention} hi")
    await stage.sees(other, "in this channel")
    await stage.sees(stage.general, "your roles")
    assert stage.backend.requests == [] and f"only <#{stage.general['id']}>" in await server(stage, "show")
    assert "in this channel" in await server(stage, "check", channel=other)
    assert "Nothing stops me" in await server(stage, "check")


async def test_a_suspended_members_words_are_not_even_context_until_it_is_lifted(bot):
    thread = await bot.opened()
    await server(bot, "suspend", member=bot.bob, hours=2)
    assert f"<@{bot.bob['id']}> until <t:" in await server(bot, "show")
    smuggled = bot.say(bot.bob, thread, f"<@{bot.alice['id']}> smuggled")
    reply = {"type": 19, "message_reference": {"message_id": smuggled["id"], "channel_id": thread["id"]}}
    assert "smuggled" not in (await bot.exchange(bot.alice, thread, f"{bot.mention} well?", **reply))[1].text
    assert "Erase" in bot.answer(await bot.slash(bot.bob, thread, "forget"))
    await server(bot, "unsuspend", member=bot.bob)
    await bot.exchange(bot.bob, thread, "back again")


async def test_an_agent_is_limited_to_roles_and_the_bot_to_servers(stage):
    configure(stage, "staff", extra='[agents.staff]\nprovider = "openai"\nmodel = "large"\nroles = ["mods"]')
    elsewhere = stage.world.add_guild()
    lobby, stranger = stage.world.add_channel(elsewhere, "lobby"), elsewhere.add_member(new_user("stranger"))
    stage.env = {"ALLOWED_GUILDS": stage.guild.id}
    await stage.start()
    thread = await stage.opened(user=stage.mod)
    stage.say(stage.alice, thread, "me too")
    stage.say(stranger, lobby, f"{stage.mention} hi")
    await stage.sees(thread, "limited to roles")
    await stage.sees(lobby, "not switched me on")
    assert "not an agent that you can use" in stage.answer(
        await stage.slash(stage.alice, stage.general, "agent", name="staff")
    )
    assert len(stage.backend.requests) == 1


async def test_a_flood_is_slowed_with_one_notice(bot):
    for number in range(25):
        bot.say(bot.alice, bot.general, f"{bot.mention} question {number}")
    await bot.sees(bot.general, "Slow down")
    await bot.quiet()
    assert len(bot.backend.requests) == 20 and len(bot.replies(bot.general)) == 1


async def test_secrets_are_masked_in_replies_cards_and_exports(stage):
    configure(stage, "holoworld")
    await stage.start()
    key = "sk-" + "a1" * 20
    stage.backend.will(Say(f"Use {API_KEY[:9]}"), Pause(1.2), Say(API_KEY[9:]), Tool("read", key, key), Say("Done."))
    thread = await stage.opened(f"is {key} mine?")
    exports = [await stage.slash(stage.mod, thread, command) for command in ("export", "audit export")]
    seen = thread["name"] + str(stage.world.revisions) + "".join(map(stage.answer, exports))
    assert "•••" in stage.shown(thread) and API_KEY[:9] not in seen and key not in seen


async def test_a_member_without_budget_does_not_spoil_a_shared_turn(bot):
    await server(bot, "budget", tokens=0)
    await server(bot, "budget", tokens=10**6, role=bot.guild.roles["mods"])
    bot.backend.will(Say("one two three", rate=2))
    thread = await bot.open_thread(bot.mod, "count")
    await bot.sees(thread, "one")
    bot.say(bot.mod, thread, "and then?")
    bot.say(bot.bob, thread, "me too")
    await bot.sees(thread, "Fine.")
    assert "Your daily" in bot.shown(thread) and "me too" not in bot.backend.requests[-1].text


async def test_a_moderator_can_stop_a_reply_where_they_may_not_ask(bot):
    await server(bot, "access", rule="block", role=bot.guild.roles["mods"])
    bot.backend.will(Say("So far"), Pause(60))
    thread = await bot.open_thread(bot.alice, "hi")
    await bot.press(bot.mod, await bot.button(thread, "Stop"), "Stop")
    await bot.sees(thread, "Stopped.")


async def test_a_suspension_takes_back_a_question_and_bars_edits(bot):
    thread = await bot.opened()
    older, _ = await bot.exchange(bot.bob, thread, "harmless")
    bot.backend.will(Say("So far"), Pause(60))
    bot.say(bot.bob, thread, "smuggled question")
    await bot.sees(thread, "So far")
    await server(bot, "suspend", member=bot.bob)
    bot.amend(older, "smuggled edit")
    assert "smuggled" not in (await bot.exchange(bot.alice, thread, "well?"))[1].text
