"""A provider fails: another agent answers, and the owner and each server are told once."""

import asyncio
from dataclasses import replace

import pytest

from bot.core.model import provider_health
from bot.domain.agents import Agent, Provider
from bot.domain.money import Price
from bot.domain.outages import Fault
from bot.domain.prompts import TextDelta
from bot.domain.rules import Limits
from bot.domain.turns import TurnState
from bot.store.moderation import changes
from harness.in_process import ALICE, BOB, GUILD, MOD, new_thread, until
from rig.backend import API_KEY
from rig.ports import free_port
from rig.script import Fail, Finish, HangUp, Pause, Refuse, Say, Think, Tool

DOWN = Refuse(503, "Service Unavailable")
EXPIRED = Refuse(401, "Incorrect API key provided.")


def spare(chat, name="spare", dialect="anthropic", **settings):
    return Agent(name, Provider(name, dialect, f"{chat.url}/{dialect}/v1", API_KEY), model="other", **settings)


def start(chat, *steps, spares=(), **settings):
    """The thread's own agent is the only one in the dialect `openai`, and always replies with these steps."""
    spares = spares or [spare(chat)]
    chat.start("openai", **{"fallback": tuple(agent.name for agent in spares), "others": spares} | settings)
    failing(chat, *steps)


def failing(chat, *steps):
    chat.backend.otherwise = lambda request: steps if request.dialect == "openai" else [Say("Second choice.")]


def asked(chat, dialect="openai"):
    return sum(request.dialect == dialect for request in chat.backend.requests)


async def told(chat, guild_id=GUILD):
    newest = await chat.db.read(changes.newest, guild_id, since=0, limit=99)
    return [str(change.what) for change in reversed(newest) if not change.member_id]


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        [DOWN],
        [Refuse(500)],
        [Refuse(429, retry_after=100)],
        [Refuse(402)],
        [EXPIRED],
        [Refuse(400, "API key not valid. Please pass a valid API key.")],
        [Fail("Overloaded")],
        [Think("Hm."), HangUp()],
    ],
    ids=str,
)
async def test_the_next_agent_answers_under_its_own_name_and_the_thread_keeps_its_agent(chat, steps):
    start(chat, Say("First choice."))
    await chat.ask("teal")
    failing(chat, *steps)
    turn = await chat.ask()
    assert (turn.state, turn.agent, turn.model, turn.text) == (TurnState.DONE, "spare", "other", "Second choice.")
    assert list(map(str, turn.remarks)) == ["agent is not available now, so this question went to spare."]
    assert "teal" in chat.last_request and (await chat.stored()).agent == "agent"
    assert (await chat.core.moderation.for_the_log(turn.id)).agent == "spare"


@pytest.mark.parametrize(
    "steps",
    [
        [Say("So far"), HangUp()],
        [Finish("content_filter")],
        [Refuse(400, "The prompt was filtered.")],
        [Refuse(403, "Your input was flagged.")],
    ],
    ids=str,
)
async def test_nothing_falls_back_after_text_or_a_refusal_of_the_content(chat, steps):
    start(chat, *steps)
    await chat.ask()
    assert not asked(chat, "anthropic") and not await told(chat)


@pytest.mark.parametrize(("before", "stream"), [([TextDelta("So far, so good.")], True), ([], False)])
async def test_a_silence_is_sat_out_after_text_and_without_streaming(chat, before, stream):
    chat.start(fallback=("open",), fallback_after=0.01, stream=stream)
    chat.model.will(*before, silence := asyncio.Event(), TextDelta("Done."))
    await chat.send("hi")
    await until(lambda: chat.model.prompts)
    asyncio.get_running_loop().call_later(0.1, silence.set)
    turn = await chat.answer()
    assert (turn.state, turn.agent) == (TurnState.DONE, "agent")


async def test_nothing_falls_back_after_a_tool_has_run(chat):
    start(chat, DOWN, tools=("calculator",))
    chat.backend.will(Tool("calculator", '{"expression": "1"}'))
    assert (await chat.ask()).state is TurnState.FAILED and not asked(chat, "anthropic")


async def test_a_silent_provider_is_given_up_then_skipped_then_asked_again(chat, monkeypatch):
    start(chat, Pause(60), fallback_after=0.3)
    assert [(await chat.ask()).agent for _ in range(2)] == ["spare", "spare"] and asked(chat) == 1
    monkeypatch.setattr(provider_health, "SKIP_SECONDS", 0)
    start(chat, EXPIRED)
    await chat.ask()
    failing(chat, Say("Back."))
    assert (await chat.ask()).text == "Back."


async def test_a_rate_limit_on_one_model_spares_the_providers_others_and_is_not_told(chat):
    same_provider = replace(spare(chat), provider=Provider("openai", "openai", f"{chat.url}/openai/v1", API_KEY))
    start(chat, spares=[same_provider, spare(chat, "last")])
    chat.backend.otherwise = lambda request: [Say("Hi.") if request.body["model"] == "other" else Refuse(429, "", 100)]
    assert [(await chat.ask()).agent for _ in range(2)] == ["spare", "spare"]
    assert asked(chat) == 3 and not await told(chat)


async def test_lists_do_not_chain_even_after_a_restart(chat):
    start(chat, EXPIRED, fallback=("spare",), others=[spare(chat, fallback=("third",)), spare(chat, "third")])
    chat.backend.will(EXPIRED)
    chat.backend.will(Pause(60))
    await chat.send("hi")
    await until(lambda: asked(chat, "anthropic"))
    chat.backend.will(Refuse(402))
    await chat.restart()
    turn = await chat.answer()
    assert (turn.state, turn.agent, asked(chat, "anthropic")) == (TurnState.FAILED, "spare", 2)


@pytest.mark.parametrize("role", ["7", "mods"], ids=["by id", "by name"])
async def test_a_fallback_that_the_member_may_not_use_is_passed_over(chat, role):
    start(chat, EXPIRED, spares=[spare(chat, "senior", roles=(role,)), spare(chat)])
    assert [(await chat.ask(by=member)).agent for member in (MOD, ALICE)] == ["senior", "spare"]


async def test_a_free_model_falls_back_on_a_paid_one_only_within_the_members_ceiling(chat):
    paid = spare(chat, price=Price(10_000, 50_000))
    start(chat, EXPIRED, spares=[paid], price=Price(0, 0), limits=Limits(paid_member_tokens=100))
    assert [(await chat.ask()).state for _ in range(2)] == [TurnState.DONE, TurnState.FAILED]
    bills = await chat.db.read(lambda sql: sql.fetch("SELECT agent, cost FROM spending"))
    assert [(bill["agent"], bill["cost"]) for bill in bills] == [("spare", 2_000_000)]


async def test_a_locked_channel_falls_back_too(chat):
    start(chat, EXPIRED)
    await chat.set_channel(agent="agent", locked=True)
    assert (await chat.ask()).agent == "spare"


async def test_a_fallback_with_a_small_window_costs_the_thread_no_history(chat):
    start(chat, Say("Noted."), spares=[spare(chat, context_tokens=1500)])
    for _ in range(4):
        await chat.ask("word " * 400)
    failing(chat, EXPIRED)
    assert (await chat.ask()).agent == "spare" and (await chat.stored()).summary_until == 0


@pytest.mark.both_engines
async def test_each_server_that_meets_a_refused_key_is_told_once_and_of_the_recovery_after_a_restart(chat, caplog):
    start(chat, EXPIRED, fallback=())
    elsewhere = replace(BOB, guild_id=GUILD * 2)
    await chat.ask()
    await chat.ask()
    await chat.send("hi", by=elsewhere, place=new_thread())
    await chat.answer()
    assert caplog.text.count("HTTP 401") == 1 and "Incorrect" not in caplog.text
    assert [(str(it.service), it.fault) for it in chat.core.outages.current] == [("providers.openai", Fault.LOGIN)]
    await chat.restart()
    await chat.ask()
    await chat.restart()
    failing(chat, Say("Back."))
    await chat.ask()
    await chat.ask()
    for guild_id in (GUILD, GUILD * 2):
        failure, recovery = await told(chat, guild_id)
        assert "key (HTTP 401)" in failure and recovery == "The provider openai answers again."
    assert caplog.text.count("answers again") == 1 and not chat.core.outages.current


@pytest.mark.parametrize(
    ("step", "meaning", "cause"),
    [
        (DOWN, "The agent cannot answer just now. Try again later.", "HTTP 503"),
        (Refuse(429, "Slow {down}"), "The agent is getting too many requests.", "Slow {down}"),
        (Refuse(402), "The agent cannot answer until the bot's owner adds credit.", "run out of credit"),
        (Refuse(401, f"{API_KEY} is wrong"), "The agent cannot answer until the bot's owner mends", "HTTP 401"),
        (Refuse(404), "The agent could not answer this.", "does not know this model"),
    ],
)
async def test_a_notice_says_what_it_means_and_then_the_cause(chat, step, meaning, cause):
    start(chat, step, fallback=())
    notice = str((await chat.ask()).notice)
    assert notice.startswith(meaning) and cause in notice and API_KEY not in notice


async def test_a_provider_that_cannot_be_reached_is_down(chat):
    spares = [spare(chat)]
    chat.url = f"http://127.0.0.1:{free_port()}"
    start(chat, spares=spares)
    assert (await chat.ask()).agent == "spare"
    assert await told(chat) == ["The provider openai is down (no proper answer), so its agents cannot answer."]
