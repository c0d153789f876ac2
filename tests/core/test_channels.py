"""A channel's own agent, its lock, and answers that nobody has asked for."""

import time
from dataclasses import replace

import pytest

from bot.domain.channels import WHOLE_SERVER, Answers, ChannelRules
from bot.domain.errors import Refusal
from bot.domain.places import Addressee, Intent, Pick, Place, PlaceKind
from bot.domain.rules import Limits, Shards
from harness.in_process import ALICE, BOB, CHANNEL, GUILD, MANAGER, MOD, new_post, until

CATEGORY = 30
HERE = Place(CHANNEL, PlaceKind.CHANNEL, CHANNEL, category_id=CATEGORY)
ELSEWHERE = Place(21, PlaceKind.CHANNEL, 21)


async def who_answers(chat, place=HERE, by=ALICE):
    choice = await chat.core.choices.at(by, place)
    return choice.agent.name, choice.model


@pytest.mark.both_engines
async def test_of_each_setting_the_nearest_wins_and_what_is_left_out_is_kept(chat):
    chat.start()
    await chat.set_channel(CATEGORY, agent="open", answers=Answers.EVERYTHING, helpers=9)
    await chat.set_channel(answers=Answers.MENTIONS)
    rules = await chat.set_channel(locked=True)
    assert rules.at(HERE.channel_ids).agent == "open" and not rules.at(HERE.channel_ids).answers_unasked
    rules = await chat.core.channels.set(MANAGER, CHANNEL, ChannelRules(), clear=True)
    assert list(rules.by_channel) == [CATEGORY]
    assert len(await chat.core.audit.changes(GUILD, 1)) == 4

    await chat.restart()
    await chat.core.channels.recall(Shards())
    assert chat.core.channels.could_concern_us(GUILD, HERE, Addressee.NOBODY)
    assert not chat.core.channels.could_concern_us(GUILD, ELSEWHERE, Addressee.NOBODY)


@pytest.mark.parametrize(
    ("actor", "given", "why"),
    [
        (MOD, {"locked": True}, "Manage Server"),
        (MANAGER, {"agent": "x"}, "no agent"),
        (MANAGER, {"helpers": GUILD}, "everyone"),
    ],
)
async def test_a_setting_that_cannot_work_is_refused(chat, actor, given, why):
    chat.start()
    with pytest.raises(Refusal, match=why):
        await chat.core.channels.set(actor, CHANNEL, ChannelRules(**given))


async def test_a_channels_agent_beats_a_choice_made_elsewhere_but_not_one_made_there(chat):
    chat.start()
    await chat.core.controls.choose(ALICE, ELSEWHERE, Pick("open", "large"))
    assert await who_answers(chat) == ("open", "large")
    await chat.set_channel(agent="agent")
    assert await who_answers(chat) == ("agent", "small")
    await chat.core.controls.choose(ALICE, HERE, Pick("open"))
    assert await who_answers(chat) == ("open", "small") and await who_answers(chat, ELSEWHERE) == ("open", "large")


@pytest.mark.parametrize("locked", [False, True])
async def test_a_channels_agent_is_no_way_past_its_roles(chat, locked):
    chat.start(roles=("staff",))
    await chat.set_channel(agent="agent", locked=locked)
    if locked:
        with pytest.raises(Refusal, match="limited to roles"):
            await chat.ask()
    else:
        assert (await chat.ask()).agent == "open"


async def test_a_lock_closes_every_route_and_takes_in_older_threads(chat):
    chat.start()
    controls = chat.core.controls
    await controls.choose(ALICE, chat.place, Pick("open", "large"))
    await controls.choose(ALICE, HERE, Pick("open", "large"))
    await chat.ask()
    await chat.set_channel(agent="open", locked=True)
    for attempt in (
        controls.choose(ALICE, chat.place, Pick("agent")),
        controls.choose(MOD, chat.place, Pick(model="large")),
        controls.choose(ALICE, HERE, Pick("agent")),
        controls.retry(ALICE, chat.place, model="large"),
        chat.core.conversations.admit(ALICE, HERE, Intent.CALL, at=time.time(), pick=Pick("agent")),
    ):
        with pytest.raises(Refusal, match="locked"):
            await attempt
    await controls.retry(ALICE, chat.place)
    assert (await chat.answer()).model == "small" and await who_answers(chat) == ("open", "small")

    await chat.set_channel(agent="agent")
    told, next_one = await chat.ask(), await chat.ask()
    assert told.agent == "agent" and "open is no longer" in str(told.remarks[0]) and not next_one.remarks


async def queue_a_question_and_lock(chat, agent):
    await chat.core.controls.choose(ALICE, chat.place, Pick("open", "large"))
    release = chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second")
    await chat.set_channel(agent=agent, locked=True)
    release.set()
    return await chat.answer()


@pytest.mark.parametrize("agent", ["open", "agent"])
async def test_a_lock_holds_for_a_question_that_was_already_waiting(chat, agent):
    chat.start()
    turn = await queue_a_question_and_lock(chat, agent)
    assert (turn.state, turn.agent, turn.model) == ("done", agent, "small")


async def test_a_lock_takes_no_waiting_question_past_its_agents_roles(chat):
    chat.start(roles=("staff",))
    turn = await queue_a_question_and_lock(chat, "agent")
    assert "Retry" in str(turn.notice) and len(chat.model.prompts) == 1
    with pytest.raises(Refusal, match="limited to roles"):
        await chat.core.controls.retry(ALICE, chat.place)
    await chat.core.controls.retry(replace(ALICE, role_names=frozenset({"staff"})), chat.place)
    retried = await chat.answer()
    assert (retried.state, retried.agent) == ("done", "agent")


async def test_only_what_is_for_anyone_and_newer_than_the_setting_is_an_open_question(chat):
    chat.start()
    before = time.time() - 1
    await chat.set_channel(answers=Answers.EVERYTHING)

    async def classify(place, to, at=None):
        return await chat.core.conversations.classify(place, to, guild_id=GUILD, at=at or time.time())

    assert await classify(HERE, Addressee.NOBODY) is Intent.OPEN_QUESTION
    assert await classify(new_post(), Addressee.ANOTHER_MEMBER) is Intent.OPEN_QUESTION
    assert await classify(HERE, Addressee.ANOTHER_MEMBER) is Intent.IGNORE
    assert await classify(HERE, Addressee.NOBODY, before) is Intent.IGNORE
    assert await classify(ELSEWHERE, Addressee.NOBODY) is Intent.IGNORE
    assert await classify(replace(new_post(), just_opened=False), Addressee.NOBODY) is Intent.IGNORE


@pytest.mark.parametrize("to", [Addressee.NOBODY, Addressee.BOT])
async def test_a_post_goes_on_like_one_of_the_bots_own_threads(chat, to):
    chat.start()
    await chat.set_channel(answers=Answers.EVERYTHING)
    await chat.open_post("first", to=to)
    await chat.answer()
    await chat.ask("second", by=BOB)
    assert chat.model.read() == ["first", "second"]


@pytest.mark.both_engines
async def test_an_open_question_that_loses_the_race_for_the_budget_is_dropped_unseen(chat):
    chat.start(limits=Limits(server_tokens=100))
    await chat.set_channel(answers=Answers.EVERYTHING)
    release = chat.model.hold()
    await chat.open_post("first")
    await until(lambda: chat.model.prompts)
    await chat.open_post("second", by=BOB)
    withheld = await until(lambda: chat.core.dispatcher.running_in(chat.place.id))
    release.set()
    assert await chat.turns() == [] and withheld.withheld and withheld.abandoned
    await chat.send("hello?", by=BOB)
    assert await chat.turns() == [] and len(chat.model.prompts) == 1
    with pytest.raises(Refusal, match="budget"):
        await chat.open_post("third", by=BOB)


async def test_the_servers_default_holds_wherever_no_channel_or_category_has_its_own(chat):
    chat.start()
    await chat.set_channel(WHOLE_SERVER, answers=Answers.EVERYTHING, locked=True)
    rules = await chat.set_channel(answers=Answers.MENTIONS)
    assert (rules.at([CHANNEL]).answers, rules.at([CHANNEL]).locked) == (Answers.MENTIONS, True)
    assert rules.at(ELSEWHERE.channel_ids).answers is Answers.EVERYTHING
    assert chat.core.channels.could_concern_us(GUILD, ELSEWHERE, Addressee.NOBODY)


async def test_the_log_channel_does_not_inherit_the_servers_unasked_answers(chat):
    chat.start()
    await chat.core.servers.set_log(MANAGER, ELSEWHERE.id, 0)
    await chat.set_channel(WHOLE_SERVER, answers=Answers.EVERYTHING)
    classify = chat.core.conversations.classify
    assert await classify(HERE, Addressee.NOBODY, guild_id=GUILD) is Intent.OPEN_QUESTION
    assert await classify(ELSEWHERE, Addressee.NOBODY, guild_id=GUILD) is Intent.IGNORE
