"""Help forums, a server's own agents and handover, as Discord shows them."""

import pytest

from rig.config import configure
from rig.limits import components_in
from rig.permissions import May
from rig.rest import LOST, Fault
from rig.script import Say, Tool
from rig.stage import button_of

pytestmark = pytest.mark.embedded


@pytest.fixture
async def desk(stage):
    stage.forum = stage.add_help_forum()
    stage.bug, stage.solved = (tag["id"] for tag in stage.forum["available_tags"])
    stage.category = stage.world.add_channel(stage.guild, "support", 4)
    stage.ask = stage.world.add_channel(stage.guild, "ask")
    stage.ask["parent_id"] = stage.forum["parent_id"] = stage.category["id"]
    configure(stage)
    await stage.start()
    await server(stage, "channel", channel=stage.category, answers="everything", helpers=stage.helpers)
    return stage


async def server(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, f"server {command}", **options))


async def answered_post(stage, tags=()):
    thread = stage.post(stage.alice, stage.forum, "Printer jams", "After page two.", tags)
    return thread, await stage.button(thread, "Solved")


async def stats(stage):
    return stage.answer(await stage.slash(stage.mod, stage.general, "audit stats"))


async def test_a_post_is_read_with_its_title_and_tags_and_only_the_newest_answer_has_buttons(desk):
    thread, first = await answered_post(desk, ["Bug"])
    assert "Printer jams [tags: Bug]" in desk.backend.requests[0].text
    await desk.exchange(desk.alice, thread, "Still stuck.")
    await desk.until(lambda: not button_of(first, "Solved"), "the old buttons to go")
    assert button_of(desk.replies(thread)[-1], "Ask a person") and "Fine." in first["content"]


async def test_a_post_whose_message_overtakes_its_thread_is_answered(desk):
    dispatch = desk.world.dispatch
    desk.world.dispatch = lambda event, data: None if event == "THREAD_CREATE" else dispatch(event, data)
    await answered_post(desk)
    assert "Printer jams" in desk.backend.requests[0].text


@pytest.mark.slow
async def test_posts_from_the_time_away_are_answered_once_unless_a_helper_came_first(desk):
    tagged, _ = await answered_post(desk)
    await desk.stop()
    tagged["applied_tags"] = [desk.solved]
    missed = desk.post(desk.bob, desk.forum, "Missed", "Anyone?")
    taken = desk.post(desk.bob, desk.forum, "Taken", "Help!")
    desk.say(desk.helper, taken, "Here I am.")
    question = desk.say(desk.bob, desk.ask, "And here?")
    await desk.start()
    await desk.sees(missed, "Fine.")
    await desk.sees(await desk.until(lambda: desk.world.channels.get(question["id"]), "a thread"), "Fine.")
    await desk.stop()
    await desk.start()
    await desk.ready()
    await desk.settled()
    assert len(desk.backend.requests) == 3 and not desk.replies(taken)
    assert "3 questions**\nSolved by the agent alone: 1\nHanded over: 1 (0 solved since)\nStill open: 1" in await stats(
        desk
    )


@pytest.mark.parametrize("obstacle", ["suspend", "budget", "pause", "permission"])
async def test_who_did_not_address_the_bot_gets_no_refusal(desk, obstacle):
    if obstacle == "permission":
        for channel in (desk.ask, desk.forum):
            desk.permit(channel, desk.world.bot, deny=May.SEND_IN_THREADS)
    else:
        await server(desk, obstacle, **{"suspend": {"member": desk.alice}, "budget": {"tokens": 0}}.get(obstacle, {}))
    desk.post(desk.alice, desk.forum, "Title", "Text")
    desk.say(desk.alice, desk.ask, "Question?")
    await desk.settled()
    assert not [route for _, route, _ in desk.rest.calls if route in ("create_message", "create_thread", "typing")]
    assert not desk.backend.requests


@pytest.mark.slow
async def test_the_agents_handover_pings_once_though_its_send_is_in_doubt(desk):
    desk.world.nonce_seconds = 0
    desk.rest.faults.append(Fault("create_message", LOST, applied=True, times=3))
    desk.backend.will(Tool("hand_over", '{"reason": "Needs staff. @everyone"}'))
    desk.backend.will(Say("They are coming."))
    thread, _ = await answered_post(desk)
    call = await desk.button(thread, "Bring the agent back")
    await desk.settled()
    assert desk.world.pings == [desk.helpers["id"]] and desk.card(thread, "Needs staff.")
    desk.world.pings.clear()
    assert "stepped back" in desk.answer(await desk.slash(desk.mod, thread, "server check"))
    await desk.press(desk.helper, call, "Bring the agent back")
    await desk.exchange(desk.alice, thread, "Thanks.")


async def test_a_role_that_cannot_be_pinged_is_named_wherever_it_matters(desk):
    quiet_role = desk.guild.roles["junior mods"]
    assert "cannot be pinged" in await server(desk, "channel", channel=desk.forum, helpers=quiet_role)
    assert "cannot be pinged" in await server(desk, "check", channel=desk.forum)
    thread, _ = await answered_post(desk)
    assert "cannot be pinged" in desk.answer(await desk.slash(desk.alice, thread, "handover"))
    await desk.sees(thread, "cannot be pinged")
    desk.world.pings.clear()


async def test_solved_is_recorded_without_manage_threads_and_tagged_once_the_bot_has_it(desk):
    thread, reply = await answered_post(desk, ["Bug"])
    assert "Manage Threads" in desk.answer(await desk.press(desk.alice, reply, "Solved"))
    assert "agent alone: 1" in await stats(desk) and thread["applied_tags"] == [desk.bug]
    desk.permit(desk.forum, desk.world.bot, allow=May.MANAGE_THREADS)
    await desk.slash(desk.helper, thread, "solved")
    await desk.until(lambda: thread["applied_tags"] == [desk.bug, desk.solved], "the tag")
    thread["applied_tags"] = []
    desk.set_thread(thread)
    await desk.settled()
    assert "Still open: 1" in await stats(desk) and not button_of(reply, "Solved")


async def test_another_tag_can_stand_for_solved(desk):
    assert "none of the forum's tags" in await server(desk, "channel", channel=desk.forum, solved_tag="Done")
    assert "solved tag **Bug**" in await server(desk, "channel", channel=desk.forum, solved_tag="bug")
    thread, _ = await answered_post(desk)
    thread["applied_tags"] = [desk.bug]
    desk.set_thread(thread, archived=True)
    await desk.settled()
    assert "agent alone: 1" in await stats(desk)


@pytest.mark.slow
async def test_an_agent_is_made_in_a_form_and_picked_from_a_menu(bot):
    opened = await bot.slash(bot.mod, bot.general, "server agent", name="pirate", description="Talks salty")
    await bot.submit(bot.mod, opened, "Say arr.")
    again = await bot.slash(bot.mod, bot.general, "server agent", name="Pirate", model="large")
    assert "Say arr." in str(again.callback)
    await bot.submit(bot.mod, again, "Say ahoy.")
    assert "**pirate** on openai · large · Talks salty" in await server(bot, "show")

    (menu,) = (await bot.slash(bot.alice, bot.general, "agent")).messages
    (select,) = (part for part in components_in(menu) if part["type"] == 3)
    assert {"label": "pirate", "description": "Talks salty"}.items() <= select["options"][-1].items()
    await bot.choose(bot.alice, menu, "pirate")
    assert "-# pirate · large" in bot.shown(await bot.opened()) and "Say ahoy." in bot.backend.requests[0].text
    assert "Say ahoy." in await server(bot, "agent", name="pirate", remove=True)
    assert "Say more." in bot.answer(await bot.submit(bot.mod, again, "Say more."))


async def test_a_posts_title_is_part_of_its_question_for_moderators(desk):
    await server(desk, "watch", text="printer")
    await answered_post(desk)
    assert "Printer jams" in desk.answer(await desk.slash(desk.mod, desk.general, "audit review"))
    assert "page two" in desk.answer(await desk.slash(desk.mod, desk.general, "audit messages", text="jams"))


@pytest.mark.slow
@pytest.mark.parametrize("is_away", [False, True])
async def test_a_post_that_is_renamed_loses_its_old_title(desk, is_away):
    thread, _ = await answered_post(desk, ["Bug"])
    if is_away:
        await desk.stop()
    thread["name"] = "Scanner"
    desk.world.dispatch("THREAD_UPDATE", thread)
    await (desk.start() if is_away else desk.settled())
    _, request = await desk.exchange(desk.alice, thread, "well?")
    assert "Scanner [tags: Bug]" in request.text and "Printer" not in request.text
    assert "page two" not in desk.answer(await desk.slash(desk.mod, desk.general, "audit messages", text="jams"))


async def test_a_post_from_a_pause_counts_as_a_question_and_is_not_answered_later(desk):
    await server(desk, "pause")
    thread = desk.post(desk.alice, desk.forum, "Printer jams", "After page two.")
    await desk.settled()
    await server(desk, "resume")
    await desk.stop()
    await desk.start()
    assert "1 question" in await stats(desk) and not desk.backend.requests
    _, request = await desk.exchange(desk.alice, thread, f"{desk.mention} and now?")
    assert "After page two." in request.text
