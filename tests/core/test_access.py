"""What is a question, who may ask, and which agent answers."""

import time
from dataclasses import replace

import pytest

from bot.core.services.history import Edit
from bot.domain.errors import Refusal
from bot.domain.history import DIRECT, TERMINAL
from bot.domain.phrases import Moment
from bot.domain.places import Addressee, Intent, Pick, Place, PlaceKind
from bot.domain.rules import Limits, Rule
from bot.domain.turns import TurnState
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, MODS, new_thread, until

IN_CHANNEL = Place(CHANNEL, PlaceKind.CHANNEL, CHANNEL)
BOBS_THREAD = Place(30, PlaceKind.THREAD, CHANNEL, owner_id=BOB.member.id)
DIRECT_CHAT = Place(31, PlaceKind.ONE_TO_ONE, 31)
CALL, QUESTION, _, CONTEXT, IGNORE = Intent


@pytest.mark.parametrize(
    ("place", "intents"),
    [
        (IN_CHANNEL, [CALL, IGNORE, IGNORE, IGNORE]),
        (new_thread(), [CALL, QUESTION, CONTEXT, QUESTION]),
        (DIRECT_CHAT, [CALL, QUESTION, CONTEXT, QUESTION]),
        (BOBS_THREAD, [CALL, QUESTION, IGNORE, IGNORE]),
    ],
    ids=["channel", "own thread", "direct", "another's thread"],
)
async def test_what_a_message_is_for_each_addressee(chat, place, intents):
    chat.start()
    assert [await chat.core.conversations.classify(place, addressee) for addressee in Addressee] == intents


async def test_anothers_thread_is_read_once_and_then_listened_to(chat):
    chat.start()
    conversations = chat.core.conversations
    await chat.core.controls.choose(ALICE, BOBS_THREAD, Pick("open"))
    assert await conversations.classify(BOBS_THREAD, Addressee.NOBODY) is IGNORE
    assert (await conversations.admit(ALICE, BOBS_THREAD, QUESTION, at=0)).needs_past
    await chat.send("hi", to=Addressee.BOT, place=BOBS_THREAD)
    assert await conversations.classify(BOBS_THREAD, Addressee.NOBODY) is CONTEXT
    assert not (await conversations.admit(ALICE, BOBS_THREAD, QUESTION, at=0)).needs_past


BARRIERS = {
    "in this channel": lambda core: core.servers.set_access(MANAGER, False, {}, channel_id=CHANNEL),
    "with your roles": lambda core: core.servers.set_access(MANAGER, True, {}, role_id=MODS),
    "suspended": lambda core: core.suspensions.suspend(MOD, ALICE, hours=None),
}


@pytest.mark.parametrize("words", [*BARRIERS, "limited to roles", "not switched me on"])
async def test_asking_checking_retrying_and_choosing_agree_on_who_may(chat, words):
    chat.start()
    await chat.ask()
    if words in BARRIERS:
        await BARRIERS[words](chat.core)
    elif words == "limited to roles":
        chat.start(roles=(str(MODS),))
    else:
        chat.start(limits=Limits(allowed_guilds=frozenset({1})))
    core = chat.core
    for attempt in (
        chat.send("again"),
        core.conversations.check(ALICE, chat.place),
        core.controls.retry(ALICE, chat.place),
        core.controls.choose(ALICE, chat.place, Pick(model="small")),
    ):
        with pytest.raises(Refusal, match=words):
            await attempt
    assert len(await chat.turns()) == 1


async def test_the_front_ends_obstacle_is_given_only_to_those_who_may_ask(chat):
    chat.start()
    blocked_work = replace(IN_CHANNEL, obstacle="No threads here.")
    await chat.core.suspensions.suspend(MOD, BOB, hours=2)
    with pytest.raises(Refusal, match="No threads"):
        await chat.core.conversations.check(ALICE, blocked_work)
    with pytest.raises(Refusal, match="suspended") as refused:
        await chat.core.conversations.check(BOB, blocked_work)
    assert isinstance(refused.value.phrase.values["end"], Moment) and "<t:" not in str(refused.value)


async def test_direct_messages_need_the_setting_and_the_terminal_has_no_limits(chat):
    limits = Limits(allowed_guilds=frozenset({GUILD}), turns_per_minute=1, member_tokens=0)
    chat.start(roles=("staff",), limits=limits)
    with pytest.raises(Refusal, match="direct messages"):
        await chat.send("hi", by=replace(ALICE, guild_id=DIRECT), place=DIRECT_CHAT)
    for _ in range(2):
        turn = await chat.ask(by=replace(ALICE, guild_id=TERMINAL))
        assert (turn.agent, turn.text) == ("agent", "Fine.")


async def test_a_new_thread_gets_the_pick_or_the_preference_or_the_first_agent_that_the_member_may_use(chat):
    async def choice(actor, pick=None):
        admission = await chat.core.conversations.admit(actor, IN_CHANNEL, QUESTION, at=0, pick=pick or Pick())
        return admission.conversation.agent, admission.conversation.model

    chat.start(roles=(str(MODS),))
    assert (await choice(MOD), await choice(ALICE)) == (("agent", "small"), ("open", "small"))
    await chat.core.controls.choose(MOD, IN_CHANNEL, Pick("open", "large"))
    assert (await choice(MOD), await choice(MOD, Pick("agent"))) == (("open", "large"), ("agent", "small"))
    for pick in (Pick("agent"), Pick(model="unlisted")):
        with pytest.raises(Refusal, match="is not"):
            await choice(ALICE, pick)


async def test_the_rate_counts_turns_at_the_time_of_asking_and_a_check_counts_nothing(chat):
    chat.start(limits=Limits(turns_per_minute=2))
    conversations = chat.core.conversations
    for minutes_ago in (9, 6, 3, 0, 0):
        await conversations.check(ALICE, IN_CHANNEL)
        await conversations.admit(ALICE, IN_CHANNEL, QUESTION, at=time.time() - 60 * minutes_ago)
    with pytest.raises(Refusal, match="Slow down"):
        await conversations.admit(ALICE, IN_CHANNEL, QUESTION, at=time.time())


async def test_only_a_question_that_joins_ones_own_is_not_counted(chat):
    chat.start(limits=Limits(turns_per_minute=1))
    chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second", by=BOB)
    await chat.send("and more", by=BOB)
    with pytest.raises(Refusal, match="Slow down"):
        await chat.send("third")


async def test_who_may_stop_reset_and_choose(chat):
    chat.start()
    controls = chat.core.controls
    await chat.core.servers.set_access(MANAGER, False, {}, role_id=MODS)
    chat.model.hold()
    await chat.send("hi")
    await until(lambda: chat.model.prompts)
    for attempt in (controls.stop, controls.reset, lambda *where: controls.choose(*where, Pick("open"))):
        with pytest.raises(Refusal, match="Only the member"):
            await attempt(BOB, chat.place)
    await controls.stop(MOD, chat.place)  # even where they may not ask
    assert (await chat.answer()).state is TurnState.STOPPED


async def test_changing_the_rules_takes_a_rank(chat):
    chat.start()
    servers = chat.core.servers
    for attempt in (
        servers.set_log(MOD, 1, 0),
        servers.set_tool_rule(ALICE, "*", Rule.DENY),
        chat.core.suspensions.suspend(MOD, MANAGER, hours=1),
    ):
        with pytest.raises(Refusal, match="Manage|superior"):
            await attempt
    assert (await servers.set_tool_rule(MOD, "*", Rule.DENY)).tools == {"*": Rule.DENY}


async def test_a_suspension_takes_back_a_question_and_bars_edits(chat):
    chat.start()
    older = await chat.send("harmless", by=BOB)
    await chat.answer()
    chat.model.hold()
    await chat.send("smuggled question", by=BOB)
    await until(lambda: len(chat.model.prompts) == 2)
    await chat.core.suspensions.suspend(MOD, BOB, hours=None)
    await chat.core.history.edit(Edit(older.id, GUILD, BOB.member, "smuggled edit", (), by_author=True))
    await chat.ask("well?")
    assert chat.model.read() == ["well?"]
