"""Budgets, access rules, suspensions, floods and secrets."""

import pytest

from rig.backend import API_KEY
from rig.config import configure
from rig.script import Pause, Say, Tool
from rig.world import new_user, visible_text

pytestmark = pytest.mark.embedded


async def search(stage, user=None, **filters):
    return await stage.slash(user or stage.mod, stage.general, "audit search", **filters)


async def server(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, f"server {command}", **options))


async def test_a_named_role_moderates_but_does_not_manage(stage):
    configure(stage)
    helpers = stage.guild.add_role("helpers", 0)
    stage.guild.add_member(stage.bob, "helpers")
    await stage.start()
    assert "for moderators" in stage.answer(await search(stage, stage.bob))
    await stage.slash(stage.mod, stage.general, "server moderators", role=helpers)
    assert "Nothing matches" in stage.answer(await search(stage, stage.bob))
    assert "Manage Server" in stage.answer(await stage.slash(stage.bob, stage.general, "server budget", tokens=1))


async def test_a_role_a_total_and_the_owners_ceiling_all_bound_a_budget(stage):
    configure(stage, "holoworld")
    stage.env = {"MAX_MEMBER_TOKENS": "5000"}
    await stage.start()
    await server(stage, "budget", tokens=0)
    assert "ceiling" in await server(stage, "budget", tokens=10**6, role=stage.guild.roles["mods"], total=1)
    assert "Your daily token budget is used up. It resets <t:" in stage.shown(await stage.opened())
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
    assert "limited to roles" in stage.answer(await stage.slash(stage.mod, thread, "server check", member=stage.alice))


@pytest.mark.slow
async def test_a_flood_is_slowed_with_one_notice(bot):
    for number in range(25):
        bot.say(bot.alice, bot.general, f"{bot.mention} question {number}")
    await bot.sees(bot.general, "Slow down")
    await bot.settled()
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


@pytest.mark.both_engines
async def test_a_daily_budget_holds_across_a_restart(stage):
    configure(stage)
    await stage.start()
    await stage.slash(stage.mod, stage.general, "server budget", tokens=100)
    thread = await stage.open_thread(stage.alice, "hi")  # the backend reports 120 tokens
    await stage.sees(thread, "Fine.")
    await stage.settled()
    assert "120" in stage.answer(await stage.slash(stage.alice, thread, "usage"))
    await stage.stop()
    await stage.start()
    before = len(stage.replies(thread))
    stage.say(stage.alice, thread, "more")
    await stage.until(lambda: len(stage.replies(thread)) > before, "a notice")
    assert len(stage.backend.requests) == 1 and "<t:" in visible_text(stage.replies(thread)[-1])
    await stage.sees(await stage.open_thread(stage.bob, "hi"), "Fine.")


@pytest.mark.both_engines
async def test_a_suspended_member_is_refused_on_every_way_in(stage):
    configure(stage)
    await stage.start()
    thread = await stage.open_thread(stage.alice, "hi")
    await stage.sees(thread, "Fine.")
    await stage.slash(stage.mod, stage.general, "server suspend", member=stage.alice)
    stage.say(stage.alice, thread, "more")
    stage.say(stage.alice, stage.general, f"{stage.mention} more")
    await stage.slash(stage.alice, stage.general, "chat", prompt="more")
    await stage.slash(stage.alice, thread, "agent", name="holoworld")
    await stage.settled()
    assert len(stage.backend.requests) == 1
    stage.say(stage.bob, thread, "my turn")
    await stage.until(lambda: len(stage.backend.requests) == 2, "bob's request")
    assert stage.backend.requests[-1].dialect == "openai"
