"""Whole exchanges in the log, the queue's buttons, and the commands for trouble."""

import re

import pytest

from bot.discord_ui.delivery import log_channel
from rig.config import configure
from rig.permissions import May
from rig.script import Say, Tool
from rig.stage import button_of
from rig.world import new_user, visible_text

pytestmark = pytest.mark.embedded


@pytest.fixture
async def desk(stage):
    configure(stage, "holoworld")
    stage.rest.limits.routes |= {"create_message": (50, 1), "edit_message": (50, 1)}
    stage.junior = stage.guild.add_member(new_user("junior"), "junior mods")
    stage.staff = stage.world.add_channel(stage.guild, "staff", only=("junior mods",))
    stage.guild.add_role("verified", 0)
    await stage.start()
    await server(stage, "log", channel=stage.mod_channel)
    return stage


async def server(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, f"server {command}", **options))


async def browse(stage, question, *queries, by=None, channel=None, reply="Done."):
    stage.backend.will(*(Tool("browsing", query, "found") for query in queries), Say(reply))
    thread = await stage.open_thread(by or stage.alice, question, channel=channel)
    await stage.until(lambda: "-# holoworld" in stage.shown(thread), "the signature")
    return thread


async def logged(stage, *words):
    return await stage.until(lambda: stage.card(stage.mod_channel, *words), f"an entry with {words}")


@pytest.mark.slow
async def test_an_entry_quotes_what_its_readers_may_read_until_it_is_deleted(desk):
    thread = await browse(desk, "open question", "first")
    await browse(desk, "closed question", "second", by=desk.junior, channel=desk.staff)
    reply = desk.replies(thread)[-1]
    entry = await logged(desk, "first", "open question", reply["id"])
    closed = await logged(desk, desk.junior["id"], "browsing", "Details")
    assert not re.search("closed question|second|found", visible_text(closed))
    assert "open question" in desk.answer(await desk.press(desk.mod, entry, "Details"))
    exported = desk.answer(await desk.slash(desk.mod, desk.general, "audit export"))
    assert '"link","question","reply","reply_link"' in exported and f'{reply["id"]}"' in exported
    desk.world.delete(desk.world.messages[desk.general["id"]][thread["id"]])
    desk.world.delete(reply)
    await desk.until(lambda: not re.search("open question|Done\\.", visible_text(entry)), "the quotes to go")


@pytest.mark.slow
async def test_a_reported_reply_can_be_hidden_and_shown_again(desk):
    thread = await browse(desk, "insult them", reply="nasty " * 500)
    before = desk.shown(thread)
    question = desk.world.messages[desk.general["id"]][thread["id"]]
    assert "none of my replies" in desk.answer(await desk.on_message(desk.bob, "Report", question))
    await desk.submit(desk.bob, await desk.on_message(desk.bob, "Report", desk.replies(thread)[-1]), "so rude")
    entry = await logged(desk, "insult them", "nasty", "so rude")
    await desk.press(desk.mod, entry, "Hide")
    await desk.until(lambda: "nasty" not in desk.shown(thread), "the reply to be hidden")
    assert "nasty" not in desk.answer(await desk.slash(desk.alice, thread, "export"))
    await desk.press(desk.mod, await desk.button(desk.mod_channel, "Unhide"), "Unhide")
    await desk.until(lambda: desk.shown(thread) == before, "the reply to be back")


@pytest.mark.slow
async def test_a_thumbs_down_counts_until_it_is_taken_back(desk):
    (reply,) = desk.replies(await browse(desk, "capital?", reply="Quito."))
    await desk.settled()
    desk.react(desk.alice, reply, "👍")
    desk.react(desk.bob, reply, "👎🏽")
    entry = await logged(desk, "Quito", f"Disliked by <@{desk.bob['id']}>")
    desk.react(desk.bob, reply, "👎🏽", event="REMOVE")
    await desk.until(lambda: "Disliked" not in visible_text(entry), "the mark to go")
    assert "Nothing is left" in desk.answer(await desk.slash(desk.mod, desk.general, "audit review"))


@pytest.mark.slow
async def test_each_action_brings_the_next_item_into_the_same_message(desk):
    thread = await browse(desk, "look", *(f"item{n}" for n in range(5)))
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review")).messages
    for number, label in enumerate(("Mark reviewed", "Flag", "Hide", "Skip", "Suspend")):
        assert f"item{number}" in visible_text(page) and f"{5 - number} left" in page["content"]
        use = await desk.press(desk.mod, page, label)
        if label in ("Flag", "Suspend"):
            await desk.submit(desk.mod, use, "because")
    assert "item2" not in desk.shown(thread) and "because" in await server(desk, "show")
    await desk.press(desk.mod, page, "Start again")
    assert "item3" in visible_text(page) and "1 left" in page["content"]


@pytest.mark.slow
async def test_a_page_is_reviewed_in_one_click_and_the_released_paging_button_works(desk):
    def items():
        return [int(number) for number in re.findall(r"item(\d+)", visible_text(page))]

    await browse(desk, "look", *(f"item{n}" for n in range(12)))
    (page,) = (await desk.slash(desk.mod, desk.general, "audit search", status="unreviewed")).messages
    await desk.press(desk.mod, page, "Next")
    await desk.press(desk.mod, page, "Mark reviewed")
    assert items() == [1, 0]
    await desk.press(desk.mod, page, "Previous")
    assert items() == [11, 10, 9, 8, 7] and not button_of(page, "Previous")
    button_of(page, "Next")["custom_id"] = f"page:{2**62}:1:0:0:"
    await desk.press(desk.mod, page, "Next")
    assert items() == [6, 5, 4, 3, 2]


@pytest.mark.slow
async def test_a_pause_is_told_once_and_what_it_turned_away_stays_unanswered(desk):
    thread = await browse(desk, "hello")
    await server(desk, "pause")
    desk.say(desk.alice, thread, "one")
    await desk.sees(thread, "paused")
    await desk.stop()
    desk.say(desk.alice, desk.general, f"{desk.mention} two")
    await desk.start()
    await desk.settled()
    assert "Paused" in await server(desk, "show") and "paused" in await server(desk, "check")
    await server(desk, "resume")
    assert len(desk.backend.requests) == 1 and desk.replies(desk.general) == []
    await desk.exchange(desk.alice, thread, "three")
    assert len(desk.backend.requests) == 2 and desk.replies(desk.general) == []


async def test_the_log_is_warned_of_new_readers_and_told_of_its_own_end(desk):
    role = desk.guild.roles["verified"]
    desk.permit(desk.mod_channel, role, allow=May.VIEW)
    await logged(desk, "Ordinary members can read", role["id"])
    assert role["id"] in await server(desk, "check")
    await server(desk, "log")
    await desk.sees(desk.mod_channel, f"<@{desk.mod['id']}> switched the log off")


@pytest.mark.slow
async def test_a_deleted_channels_rule_is_cleared_and_a_long_list_is_a_readable_file(desk):
    await server(desk, "access", rule="allow", channel=desk.staff)
    desk.world.dispatch("CHANNEL_DELETE", desk.world.channels.pop(desk.staff["id"]))
    assert "only a deleted channel" in await server(desk, "show")
    assert "**Channels:** all" in await server(desk, "access", rule="clear")
    for number in range(5):
        await server(desk, "watch", text=f"{number}{'*' * 99}")
        await server(desk, "watch", text=f"{number}{'*' * 99}", remove=True)
    changes = desk.answer(await desk.slash(desk.mod, desk.general, "audit changes"))
    assert (
        "as a file" in changes
        and "<t:" not in changes
        and re.search(r"\dZ morgan \(member \d+\) set the log.*#mod-log", changes)
    )


@pytest.mark.slow
async def test_a_member_is_erased_only_after_the_button_and_the_servers_costs_stay(stage):
    configure(stage, agent="price = { input = 1000, output = 5000 }")  # 20 cents a reply
    await stage.start()
    await stage.opened("I keep axolotls")
    await stage.opened("I keep bees", stage.bob)
    asked = await stage.slash(stage.mod, stage.general, "server erase", member=stage.alice)
    assert stage.files_holding("axolotl")
    await stage.press(stage.mod, asked.messages[0], "Erase")
    await stage.until(lambda: not stage.files_holding("axolotl"), "the erasure")
    assert stage.files_holding("I keep bees")
    assert "$0.40" in stage.answer(await stage.slash(stage.mod, stage.general, "audit costs"))
    assert stage.alice["id"] in stage.answer(await stage.slash(stage.mod, stage.general, "audit changes"))


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_quote_goes_when_its_channel_is_closed_to_a_reader_of_the_log(desk):
    await browse(desk, "open question", "first")
    await browse(desk, "staff question", "second", by=desk.mod, channel=desk.mod_channel)
    of_general = await logged(desk, "first", "open question")
    of_staff = await logged(desk, "second", "staff question")
    desk.permit(desk.general, desk.guild.roles["mods"], deny=May.VIEW)
    await desk.until(lambda: "open question" not in visible_text(of_general), "the quote to go")
    assert "first" not in visible_text(of_general) and "staff question" in visible_text(of_staff)


@pytest.mark.slow
async def test_a_quote_goes_when_the_log_is_opened_while_the_bot_is_away(desk):
    desk.permit(desk.staff, desk.guild.roles["mods"], allow=May.VIEW)
    await browse(desk, "staff question", "first", by=desk.mod, channel=desk.staff)
    entry = await logged(desk, "first", "staff question")
    await desk.stop()
    desk.permit(desk.mod_channel, desk.guild.roles["@everyone"], allow=May.VIEW)
    await desk.start()
    await desk.until(lambda: "staff question" not in visible_text(entry), "the quote to go")


@pytest.mark.slow
async def test_a_mention_or_a_custom_emoji_can_be_watched(desk):
    for number, text in enumerate((f"<@{desk.bob['id']}>", "<:pepe:123456789012345678>")):
        await server(desk, "watch", text=text)
        await browse(desk, f"what of {text} in case {number}?")
        await logged(desk, f"in case {number}?")


async def test_the_reason_for_a_suspension_stays_with_an_item_that_the_log_may_not_quote(desk):
    desk.backend.will(Tool("browsing", "debts", "found"), Say("Done."))
    await desk.slash(desk.alice, desk.general, "chat", prompt="look", private=True)
    entry = await logged(desk, "browsing", "Go to the reply")
    (page,) = (await desk.slash(desk.mod, desk.general, "audit review")).messages
    await desk.submit(desk.mod, await desk.press(desk.mod, page, "Suspend"), "lied about debts")
    await logged(desk, "suspended")
    await logged(desk, "Reviewed by")
    assert "debts" not in desk.shown(desk.mod_channel)
    assert "lied about debts" in desk.answer(await desk.press(desk.mod, entry, "Details"))


async def test_a_quote_goes_when_its_channel_is_closed_while_the_entry_is_on_its_way(desk, monkeypatch):
    await browse(desk, "open question", "first")
    entry = await logged(desk, "first", "Go to the reply")
    answers = iter([True])
    monkeypatch.setattr(log_channel, "may_quote", lambda *_: next(answers, False))
    await desk.press(desk.mod, entry, "Mark reviewed")
    await desk.until(lambda: "first" not in visible_text(entry), "the query to go")
