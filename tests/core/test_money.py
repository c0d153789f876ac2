"""Prices, costs and the monthly limit."""

import time
from calendar import timegm

import pytest

from bot.backends.openai_usage import usage_report
from bot.backends.prices import ListPrices
from bot.config.vendors import DEFAULT_ENDPOINTS, DEFAULT_MODELS
from bot.core.policy.prices import priced
from bot.discord_ui.render.statistics import spent_in_words
from bot.domain.agents import Agent, Provider
from bot.domain.money import DOLLAR, FREE, Price, Spent, is_free, month_around
from bot.domain.prompts import CallDelta, CallResult, TextDelta
from bot.domain.rules import Limits
from bot.domain.usage import Usage
from bot.store import usage as stored_usage
from bot.store.usage import Bill
from harness.in_process import BOB, CHANNEL, GUILD, MANAGER, MOD, new_thread, until, viewing

TWO_DOLLARS = Price(10_000, 50_000)  # for the scripted model's 100 + 20 tokens
ASSUMED = 2000  # for the same, at $10 and $50 a million


async def warnings(chat):
    return [str(change.what) for change in await chat.core.audit.changes(GUILD, 1) if not change.member_id]


@pytest.mark.both_engines
async def test_costs_are_priced_when_spent_and_an_unknown_price_is_not_free(chat):
    chat.start(price=TWO_DOLLARS)
    await chat.ask()
    chat.start(price=TWO_DOLLARS, prices={"small": Price(0, 50_000)})
    await chat.ask()
    chat.start()
    await chat.ask(by=BOB)
    costs = await chat.core.audit.costs(viewing(MOD).visibility, 90)
    total = Spent(360, 3 * DOLLAR, 240, ASSUMED)
    assert (costs.by_agent, costs.by_model, costs.by_channel) == ({"agent": total}, {"small": total}, {CHANNEL: total})
    assert [spent_in_words(spent) for spent in (total, costs.by_member[1], costs.by_member[2])] == [
        "$3.00 for 360 tokens, 120 of unknown price",
        "$3.00 for 240 tokens",
        "price unknown for 120 tokens",
    ]
    assert spent_in_words(Spent(1, 3, 1)) == "$0.0001 for 1 token" and costs.member_days == 31


@pytest.mark.both_engines
@pytest.mark.parametrize(("own", "ceiling"), [(5, None), (500, 5), (None, 5)])
async def test_the_monthly_limit_warns_once_and_then_holds_until_the_next_month(chat, monkeypatch, own, ceiling):
    chat.start(price=TWO_DOLLARS, limits=Limits(monthly_cost=ceiling and ceiling * DOLLAR))
    await chat.core.servers.set_monthly_cost(MANAGER, own and own * DOLLAR)
    await chat.ask()
    assert await warnings(chat) == []
    await chat.ask()
    assert await warnings(chat) == ["This server has spent 80% of its monthly limit or more: $4.00 of $5.00."]
    await chat.ask()
    assert "monthly spending limit" in str((await chat.ask()).notice) and len(await warnings(chat)) == 2
    _, next_month = month_around(time.time())
    monkeypatch.setattr(time, "time", lambda: next_month + 1.0)
    assert (await chat.ask()).text == "Fine."


@pytest.mark.both_engines
@pytest.mark.parametrize(("own", "ceiling"), [(5000, None), (None, 5000)])
async def test_tokens_of_unknown_price_count_against_a_limit_at_the_assumed_price(chat, own, ceiling):
    chat.start(limits=Limits(monthly_cost=ceiling))
    await chat.core.servers.set_monthly_cost(MANAGER, own)
    await chat.ask()
    await chat.ask()
    (warning,) = await warnings(chat)
    assert "80%" in warning and "$0.0040 is assumed" in warning
    await chat.ask()
    notice = str((await chat.ask()).notice)
    assert "monthly spending limit" in notice and ("MAX_MONTHLY_DOLLARS" in notice) == bool(ceiling)
    total = (await chat.core.audit.costs(viewing(MOD).visibility, 1)).total
    assert (spent_in_words(total), total.assumed) == ("price unknown for 360 tokens", 3 * ASSUMED)


@pytest.mark.both_engines
async def test_tokens_that_an_earlier_release_left_unpriced_use_up_no_limit(chat):
    chat.start(limits=Limits(monthly_cost=DOLLAR, paid_member_tokens=1000))
    await chat.ask()
    earlier = Bill(BOB.member.id, "agent", "scripted", "small")
    await chat.db.write(stored_usage.add, await chat.stored(), earlier, Usage(input=10**9))
    assert (await chat.ask(by=BOB)).text == "Fine."


@pytest.mark.parametrize(("price", "assumed"), [(None, ASSUMED + 30_000 + 250_000), (TWO_DOLLARS, 0), (FREE, 0)])
async def test_a_providers_own_tools_count_once_unless_the_owner_has_given_a_price(chat, price, assumed):
    chat.start(price=price, limits=Limits(monthly_cost=9 * DOLLAR))
    search = CallDelta("a", "web_search", "{}", by_provider=True)
    drawing = CallDelta("b", "image_generation", "{}", by_provider=True)
    chat.model.will(search, CallResult("a", "Found."), drawing, CallResult("b", "Drawn."), TextDelta("Fine."))
    await chat.ask()
    assert (await chat.core.servers.budget_of(MOD)).money.assumed == assumed


@pytest.mark.parametrize("price", [TWO_DOLLARS, Price(0, 50_000), None])
async def test_turns_at_once_do_not_overrun_the_limit(chat, price):
    chat.start(price=price)
    await chat.core.servers.set_monthly_cost(MANAGER, ASSUMED)
    release = chat.model.hold()
    await chat.send("first")
    await until(lambda: chat.model.prompts)
    await chat.send("second", by=BOB, place=new_thread())
    await until(lambda: any(live.turn.activity == "queued" for live in chat.core.dispatcher.live))
    release.set()
    await chat.answer()
    assert len(chat.model.prompts) == 1


def test_the_owners_price_beats_the_providers_report_which_beats_the_list():
    provider = Provider("p", "openai", "https://example.org/v1")
    plain = Agent("a", provider, model="m")
    usage = Usage(input=100, cache_read=100, cache_write=100, output=100)
    reported = Usage(input=400, cost=7, priced=400)
    own = Price(1, 10, cache_read=0.5)
    assert priced(usage, plain, "m", own).cost == 100 + 50 + 100 + 1000
    assert priced(reported, Agent("a", provider, model="m", price=own), "m", own).cost == 400
    assert priced(reported, plain, "m", own).cost == priced(reported, plain, "m", None).cost == 7
    assert priced(reported + Usage(input=400), plain, "m", own).cost == 7 + 400
    partly = priced(reported + Usage(input=400), plain, "m", None)
    assert (partly.cost, partly.priced, partly.assumed) == (7, 400, 4000)


@pytest.mark.parametrize(
    ("address", "assumed"),
    [
        ("https://openrouter.ai/api/v1", 0),
        *((f"http://{host}:4000/v1", 1000) for host in ("localhost", "10.0.0.2", "[::1]", "host.docker.internal")),
    ],
)
def test_a_reported_cost_of_nothing_is_not_believed_at_a_private_address(address, assumed):
    agent = Agent("a", Provider("p", "openai", address), model="m")
    assert priced(Usage(input=100, priced=100), agent, "m", None).assumed == assumed


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "model"), DEFAULT_MODELS.items())
async def test_every_default_model_has_a_price_at_its_vendors_address(kind, model):
    price = await ListPrices().look_up(DEFAULT_ENDPOINTS[kind][0], model)
    assert price and 0 < price.input < price.output


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"cost": 0.0012}, 1200),
        ({"cost": 0}, 0),
        ({"cost": {"total_cost": 0.5}}, 500_000),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2_100_000),
        ({"cost_in_usd_ticks": 78_280_000}, 7828),
        *(({"cost": odd}, None) for odd in (None, "1", -1, float("nan"), float("inf"), [])),
        ({"cost": 0, "is_byok": True}, None),
    ],
)
def test_a_providers_report_of_its_cost(fields, cost):
    usage = usage_report({"in": 5, "out": 5} | fields, "in", "out").usage
    assert (usage.cost, usage.priced) == ((0, 0) if cost is None else (cost, 10))


@pytest.mark.slow
async def test_list_prices_come_from_the_table_but_not_for_a_model_on_ones_own_machine():
    look_up = ListPrices().look_up
    listed = await look_up("https://api.openai.com/v1", "gpt-5")
    assert 0 < listed.cache_read < listed.input < listed.output
    assert await look_up("http://127.0.0.1:4000/v1", "openai/gpt-5") == listed, "a gateway"
    assert await look_up("http://localhost:11434/v1", "gpt-oss-20b") is None
    assert not is_free(await look_up("http://localhost:11434/v1", "gemini-2.0-flash-exp:free"))
    assert await look_up("https://api.openai.com/v1", "no-such-model") is None


def test_a_month_is_the_calendars():
    new_year = timegm((2027, 1, 1, 0, 0, 0))
    assert month_around(new_year - 1) == (timegm((2026, 12, 1, 0, 0, 0)), new_year)
