"""Pauses, blocks, standing approvals, the order of the staff, and the record of changes."""

import asyncio
import time
from dataclasses import replace

import pytest

from bot.domain.errors import Paused, Refusal
from bot.domain.members import Member
from bot.domain.places import Intent
from bot.domain.prompts import CallDelta
from bot.domain.records import Action
from bot.domain.rules import Rule
from bot.domain.turns import TurnState
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, MODS, OWNER, new_thread, until, viewing

CATEGORY = 30
ADMIN = replace(MANAGER, member=Member(8, "ada"), administers=True)


async def busy(chat, second=BOB):
    """Alice's reply is being written, and another question waits."""
    chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second", by=second)


@pytest.mark.both_engines
async def test_a_pause_stops_everything_and_nothing_from_it_is_answered_later(chat):
    chat.start()
    servers = chat.core.servers
    await busy(chat)
    slow = await chat.core.conversations.admit(BOB, chat.place, Intent.QUESTION, at=time.time())
    await servers.pause(MOD, None)
    (turn,) = await chat.turns()
    assert turn.state is TurnState.STOPPED and "paused" in str(turn.notice) and "no answer" in str(turn.remarks[0])
    await chat.restart()
    meanwhile = time.time()
    for attempt in (
        chat.send("third"),
        chat.core.controls.retry(ALICE, chat.place),
        chat.core.conversations.submit(slow, [chat.message("with a slow file", BOB)]),
    ):
        with pytest.raises(Paused):
            await attempt
    assert [await servers.is_new_to_the_pause(GUILD, member_id) for member_id in (1, 1, 2)] == [True, False, True]
    await servers.resume(MOD)
    with pytest.raises(Paused, match="was paused"):
        await chat.core.conversations.admit(BOB, chat.place, Intent.QUESTION, at=meanwhile)
    await asyncio.sleep(0.01)
    assert (await chat.ask()).text == "Fine." and len(chat.model.prompts) == 2
    await servers.pause(MOD, 0.001)
    await asyncio.sleep(0.08)
    assert (await chat.ask()).text == "Fine." and await servers.is_new_to_the_pause(GUILD, 1)


async def test_a_reply_that_was_killed_does_not_go_on_into_a_pause(chat):
    chat.start()
    chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.close()
    await chat.core.servers.pause(MOD, None)
    await chat.restart()
    assert "paused" in str((await chat.answer()).notice) and len(chat.model.prompts) == 1


@pytest.mark.parametrize(("allowed", "channel_id"), [(False, CHANNEL), (False, CATEGORY), (True, 99)])
async def test_a_rule_that_shuts_a_channel_out_stops_its_replies(chat, allowed, channel_id):
    chat.start()
    await busy(chat)
    await chat.core.servers.set_access(MANAGER, allowed, {CHANNEL: CATEGORY}, channel_id=channel_id)
    assert [turn.state for turn in await chat.turns()] == [TurnState.STOPPED]


async def test_blocking_a_role_drops_only_its_members_questions(chat):
    chat.start()
    release = chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second", by=MOD)
    await chat.core.servers.set_access(MANAGER, False, {}, role_id=MODS)
    release.set()
    assert [turn.state for turn in await chat.turns()] == [TurnState.DONE]


@pytest.mark.parametrize("kind", ["channel_id", "role_id"])
async def test_blocking_the_last_one_allowed_opens_nothing_until_that_rule_is_cleared(chat, kind):
    chat.start()
    for allowed, target in ((True, 98), (False, 98), (False, 98), (False, 99), (None, 99), (True, 99), (None, 99)):
        await chat.core.servers.set_access(MANAGER, allowed, {}, **{kind: target})
        with pytest.raises(Refusal, match="does not let"):
            await chat.ask()
    await chat.core.servers.set_access(MANAGER, None, {}, **{kind: 98})
    assert (await chat.ask()).text == "Fine."


async def waiting(chat, *, count=1, by=ALICE, place=None):
    def calls():
        found = [call for live in chat.core.dispatcher.live for call in live.saved.calls if call.state == "waiting"]
        return found if len(found) == count else None

    chat.model.will(*(CallDelta(f"k{n}", "calculator", '{"expression": "1+1"}') for n in range(count)))
    await chat.send("sums", by=by, place=place)
    return (await until(calls))[0]


@pytest.mark.both_engines
async def test_an_approval_stands_for_one_member_in_one_thread_until_the_rule_is_set_again(chat):
    async def is_held(**who):
        call = await waiting(chat, **who)
        await chat.core.moderation.decide(viewing(MOD), call.id, Action.DENY, "Not\ntoday.")
        (*_, turn) = await chat.turns(who.get("place"))
        return turn.calls[0].result.endswith("Their reason: Not today.")

    chat.start(tools=("calculator",))
    await chat.core.servers.set_tool_rule(MOD, "calculator", Rule.ASK)
    call = await waiting(chat, count=2)
    await chat.core.moderation.decide(viewing(MOD), call.id, Action.GRANT)
    assert call.grantable and [call.result for call in (await chat.answer()).calls] == ["2", "2"]
    await chat.restart()
    chat.model.will(CallDelta("key", "calculator", '{"expression": "2+2"}'))
    (call,) = (await chat.ask()).calls
    assert (call.result, call.decided_by) == ("4", MOD.member.id)
    assert await is_held(by=BOB) and await is_held(place=new_thread())
    await chat.core.servers.set_tool_rule(MOD, "calc*", Rule.ASK)
    assert await is_held()


async def test_the_owners_approval_never_stands_for_a_thread(chat):
    chat.start(tools=("calculator",), approve=("calculator",))
    await chat.core.servers.set_tool_rule(MOD, "calculator", Rule.ASK)
    call = await waiting(chat)
    with pytest.raises(Refusal, match="each call"):
        await chat.core.moderation.decide(viewing(MANAGER), call.id, Action.GRANT)
    assert not call.grantable


async def test_only_a_superior_suspends(chat):
    chat.start()
    order = [ALICE, MOD, MANAGER, ADMIN, OWNER]
    for height, actor in enumerate(order[1:], 1):
        for target in order[height:]:
            with pytest.raises(Refusal, match="peer or a superior"):
                await chat.core.suspensions.suspend(actor, target, hours=1)
        for target in order[:height]:
            await chat.core.suspensions.suspend(actor, target, hours=1)
            assert await chat.core.suspensions.lift(actor, target.member.id)
    with pytest.raises(Refusal, match="more than 0"):
        await chat.core.suspensions.suspend(MOD, ALICE, hours=0)


@pytest.mark.both_engines
async def test_a_superiors_suspension_and_ones_own_cannot_be_lifted_or_shortened(chat):
    chat.start()
    suspensions = chat.core.suspensions
    await suspensions.suspend(ADMIN, ALICE, hours=None, reason="spam {x}")
    await suspensions.suspend(ADMIN, MANAGER, hours=None)
    for attempt, words in (
        (suspensions.lift(MOD, ALICE.member.id), "above you"),
        (suspensions.suspend(MOD, ALICE, hours=0.001), "above you"),
        (suspensions.lift(MANAGER, MANAGER.member.id), "your own"),
    ):
        with pytest.raises(Refusal, match=words):
            await attempt
    assert [one.reason for one in await suspensions.in_force(GUILD)] == ["spam {x}", ""]
    assert await suspensions.lift(OWNER, ALICE.member.id)


@pytest.mark.both_engines
async def test_every_change_is_recorded_and_one_that_changes_nothing_is_not(chat):
    chat.start()
    servers = chat.core.servers
    made = {
        "log channel to channel 9, pinging role 7": servers.set_log(MANAGER, 9, MODS),
        "above a mention off": servers.set_reads_above(MANAGER, False),
        "server's daily tokens to 1,000": servers.set_server_tokens(MANAGER, 1000),
        "tokens of role 7 to 5": servers.set_member_tokens(MANAGER, 5, role_id=MODS),
        "spending to $2.50": servers.set_monthly_cost(MANAGER, 2_500_000),
        "blocked channel 5": servers.set_access(MANAGER, False, {}, channel_id=5),
        "let role 7 moderate": servers.set_moderator_role(MANAGER, MODS, moderates=True),
        "tool {x} to deny": servers.set_tool_rule(MANAGER, "{x}", Rule.DENY),
        "watch for nitro": servers.set_watched(MANAGER, "nitro", watched=True),
        "paused": servers.pause(MANAGER, 5),
        "ended the pause": servers.resume(MANAGER),
        "suspended member 1 until it is lifted: spam": chat.core.suspensions.suspend(
            MANAGER, ALICE, hours=None, reason="spam"
        ),
        "lifted the suspension of member 1": chat.core.suspensions.lift(MANAGER, 1),
        "erased the data of member 1": chat.core.eraser.erase_member(MANAGER, 1),
    }
    for change in made.values():
        await change
    await servers.set_reads_above(MANAGER, False)
    recorded = (await chat.core.audit.changes(GUILD, 1))[::-1]
    for words, change in zip(made, recorded, strict=True):
        assert words in str(change.what) and change.member_id == MANAGER.member.id
