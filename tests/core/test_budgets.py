"""What is spent, who pays, and when a budget refuses."""

import asyncio
from dataclasses import replace

import pytest

from bot.backends.prices import ListPrices
from bot.core.policy.budgets import Budgets
from bot.domain.agents import Agent, Provider
from bot.domain.errors import Refusal
from bot.domain.history import TERMINAL
from bot.domain.money import FREE, Price
from bot.domain.phrases import Moment
from bot.domain.prompts import CallDelta, TextDelta
from bot.domain.rules import Limits
from bot.domain.turns import Activity
from bot.domain.usage import Usage
from harness.in_process import ALICE, BOB, GUILD, MANAGER, MOD, MODS, new_thread, until
from rig.bodies import completion, message, output_text, response, text_block


async def usage_rows(chat):
    rows = await chat.db.read(lambda sql: sql.fetch("SELECT * FROM usage ORDER BY model"))
    kinds = ("input", "cache_read", "cache_write", "output", "estimated")
    assert all(row["tokens"] == sum(row[kind] for kind in kinds[:4]) for row in rows)
    return {(row["provider"], row["model"]): Usage(*(row[kind] for kind in kinds)) for row in rows}


@pytest.mark.both_engines
async def test_parallel_threads_do_not_multiply_the_overshoot(chat):
    chat.start()
    await chat.core.servers.set_member_tokens(MANAGER, 100)
    release = chat.model.hold()
    threads = [new_thread() for _ in range(4)]
    await asyncio.gather(*(chat.send("hi", place=thread) for thread in threads))
    await until(lambda: sum(live.turn.activity is Activity.QUEUED for live in chat.core.dispatcher.live) == 3)
    release.set()
    notices = [turn.notice for thread in threads for turn in await chat.turns(thread) if turn.notice]
    assert len(chat.model.prompts) == 1 and len(notices) == 3
    assert notices[0].text.startswith("Your daily") and isinstance(notices[0].values["when"], Moment)


async def test_a_role_a_total_and_the_owners_ceiling_all_bound_a_budget(chat):
    chat.start(limits=Limits(member_tokens=5000))
    servers = chat.core.servers
    await servers.set_member_tokens(MANAGER, 0)
    await servers.set_member_tokens(MANAGER, 10**6, role_id=MODS)
    await servers.set_server_tokens(MANAGER, 1)
    assert "Your daily" in str((await chat.ask()).notice)
    assert (await chat.ask(by=MOD)).text == "Fine." and (await servers.budget_of(MOD)).member.left == 5000 - 120
    assert "This server's daily" in str((await chat.ask(by=MOD)).notice)


@pytest.mark.parametrize(
    ("limits", "setting"),
    [
        (Limits(member_tokens=100), "MAX_MEMBER_TOKENS"),
        (Limits(paid_member_tokens=100), "MAX_MEMBER_TOKENS"),
        (Limits(server_tokens=100), "MAX_SERVER_TOKENS"),
    ],
)
async def test_a_refusal_names_the_setting_only_if_the_owners_ceiling_binds(chat, limits, setting):
    chat.start(limits=limits)
    await chat.ask()
    assert setting in str((await chat.ask()).notice)
    await chat.core.servers.set_member_tokens(MANAGER, 50)
    await chat.core.servers.set_server_tokens(MANAGER, 50)
    assert "MAX_" not in str((await chat.ask()).notice)


@pytest.mark.both_engines
async def test_free_models_neither_count_towards_the_default_ceiling_nor_are_refused_by_it(chat):
    limits = Limits(paid_member_tokens=200)
    for price in (FREE, FREE, Price(3, 15), None, FREE):
        chat.start(limits=limits, price=price)
        assert (await chat.ask()).text == "Fine."
    status = await chat.core.servers.budget_of(ALICE)
    assert (status.member.used, status.paid.used) == (600, 240)
    chat.start(limits=limits)
    await chat.core.servers.set_member_tokens(MANAGER, 10**9)
    assert "Your daily" in str((await chat.ask()).notice) and (await chat.ask(by=BOB)).text == "Fine."


async def test_the_check_excuses_free_models_and_the_terminal_but_only_from_the_default_ceiling(chat):
    chat.start()
    paid = Agent("a", Provider("p", "openai", chat.url), model="m", models="*", prices={"gratis": FREE})
    demo = Agent("demo", Provider("demo", "demo"))
    budgets = Budgets(chat.db, chat.core.prices, Limits(paid_member_tokens=0))
    await budgets.check(GUILD, ALICE.member, paid, "gratis")
    await budgets.check(GUILD, ALICE.member, demo, "")
    await budgets.check(TERMINAL, ALICE.member, paid, "m")
    with pytest.raises(Refusal, match="MAX_MEMBER_TOKENS"):
        await budgets.check(GUILD, ALICE.member, replace(paid, price=Price(0, 0, cache_write=1)), "m")
    with pytest.raises(Refusal, match="MAX_MEMBER_TOKENS"):
        await Budgets(chat.db, chat.core.prices, Limits(member_tokens=0)).check(GUILD, ALICE.member, demo, "")


async def test_under_the_default_ceiling_turns_wait_neither_for_a_price_nor_for_each_other(chat, monkeypatch):
    looked_up = asyncio.Event()

    async def look_up(*question):
        await looked_up.wait()

    monkeypatch.setattr(ListPrices, "look_up", look_up)
    chat.start(limits=Limits(paid_member_tokens=5_000_000))
    releases = [chat.model.hold() for _ in range(4)]
    for _ in releases:
        await chat.send("hi", place=new_thread())
    await until(lambda: len(chat.model.prompts) == 4)
    for event in (looked_up, *releases):
        event.set()


async def test_parallel_threads_do_not_pass_the_default_ceiling_together(chat):
    chat.start(limits=Limits(paid_member_tokens=100))
    release = chat.model.hold()
    await asyncio.gather(*(chat.send("hi", place=new_thread()) for _ in range(3)))
    await until(lambda: sum(live.turn.activity is Activity.QUEUED for live in chat.core.dispatcher.live) == 2)
    release.set()
    await chat.core.dispatcher.idle()
    assert len(chat.model.prompts) == 1


async def test_without_budget_a_question_joins_no_queue_and_a_retry_loses_no_answer(chat):
    chat.start()
    await chat.core.servers.set_member_tokens(MANAGER, 100)
    await chat.ask()
    with pytest.raises(Refusal, match="Your daily"):
        await chat.core.controls.retry(ALICE, chat.place)
    chat.model.hold()
    await chat.send("hi", by=BOB)
    await until(lambda: len(chat.model.prompts) == 2)
    with pytest.raises(Refusal, match="Your daily"):
        await chat.send("me too")
    assert "Fine." in [entry.text for entry in chat.model.prompts[-1].history]


@pytest.mark.both_engines
async def test_each_round_is_billed_once(chat):
    chat.start(tools=("calculator",))
    chat.model.will(TextDelta("So."), *(CallDelta(key, "calculator", '{"expression": "1+1"}') for key in "ab"))
    assert (await chat.ask()).usage == {"small": Usage(input=200, output=40)}
    assert await usage_rows(chat) == {("scripted", "small"): Usage(input=200, output=40)}


CACHED = {"input_tokens": 100, "cache_read_input_tokens": 800, "cache_creation_input_tokens": 50, "output_tokens": 7}
ADVISED = CACHED | {"iterations": [CACHED, {"model": "advisor", "input_tokens": 9, "output_tokens": 1}]}
CHAT = {"prompt_tokens": 900, "completion_tokens": 7}
KINDS = {
    "anthropic": ("anthropic", message(text_block("Hi."), usage=CACHED), {"small": Usage(100, 800, 50, 7)}),
    "an advisor": (
        "anthropic",
        message(text_block("Hi."), usage=ADVISED),
        {"small": Usage(100, 800, 50, 7), "advisor": Usage(9, 0, 0, 1)},
    ),
    "responses": (
        "responses",
        response(output_text("Hi."), usage={"input_tokens": 900, "input_tokens_details": {"cached_tokens": 800}}),
        {"small": Usage(100, 800)},
    ),
    "openrouter": (
        "openai",
        completion(
            {"content": "Hi."}, usage=CHAT | {"prompt_tokens_details": {"cached_tokens": 800, "cache_write_tokens": 50}}
        ),
        {"small": Usage(50, 800, 50, 7)},
    ),
    "deepseek": (
        "openai",
        completion({"content": "Hi."}, usage=CHAT | {"prompt_cache_hit_tokens": 800}),
        {"small": Usage(100, 800, 0, 7)},
    ),
    "reasoning in the total alone": (
        "openai",
        completion({"content": "Hi."}, usage=CHAT | {"total_tokens": 1000}),
        {"small": Usage(900, 0, 0, 100)},
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", KINDS)
async def test_usage_is_kept_by_kind_provider_and_model(chat, case):
    dialect, body, expected = KINDS[case]
    chat.start(dialect)
    chat.backend.will(body)
    assert (await chat.ask()).usage == expected
    assert await usage_rows(chat) == {(dialect, model): usage for model, usage in expected.items()}


async def test_what_no_provider_reports_is_marked_as_estimated(chat):
    chat.start("holoworld")
    await chat.ask()
    (usage,) = (await usage_rows(chat)).values()
    assert usage.input > usage.output > 0 and usage.estimated == usage.total
