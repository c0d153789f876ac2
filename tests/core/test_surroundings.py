"""The model is told where it is, the time, and what it cannot do, in words that stay the same as time passes."""

from types import SimpleNamespace

import pytest

from bot.core.prompt.speakers import with_times
from bot.domain import clock
from bot.domain.history import Message
from bot.domain.ids import DAY, id_at, time_of
from bot.domain.places import Surroundings
from bot.domain.rules import Rule
from bot.domain.text import spoken_time
from bot.tools.functions import function_tool
from harness.in_process import ALICE, MOD
from rig.config import configure

NOON = 1_798_632_000  # Wednesday 2026-12-30, UTC


def web_search(query: str) -> str:
    """Search the web."""
    return ""


async def test_a_request_repeats_the_one_before_it_a_day_later_and_each_question_has_its_own_time(chat, monkeypatch):
    chat.start("openai")
    first = await chat.ask("what is the time?")
    tomorrow = clock.now() + DAY
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    await chat.ask("and now?")
    before, after = (request.body["messages"] for request in chat.backend.requests)
    assert after[: len(before)] == before
    assert before[-1]["content"] == f"[{spoken_time(time_of(first.question_id))}] alice: what is the time?"
    assert after[-1]["content"] == f"[{spoken_time(tomorrow)}] alice: and now?"


def test_a_question_that_is_answered_much_later_says_when():
    said = [Message(id_at(NOON + seconds), ALICE.member, "hi", turn_id=id_at(NOON + 7200)) for seconds in (0, 60)]
    assert [message.when for message in with_times(said)] == [
        "Wed 2026-12-30 12:00 UTC",
        "Wed 2026-12-30 12:01 UTC, answered Wed 2026-12-30 14:00 UTC",
    ]


async def test_what_the_model_cannot_do_follows_from_the_tools_that_the_turn_has(chat):
    chat.start(offered=[function_tool(web_search)], tools=("web_search",))
    await chat.ask()
    await chat.core.servers.set_tool_rule(MOD, "web_search", Rule.DENY)
    await chat.ask()
    having, denied = (prompt.system for prompt in chat.model.prompts)
    assert "Unless one of your tools does it, you cannot: open links, run code" in having
    assert "You have no tools, so you cannot: search the web, open links" in denied


async def test_a_long_topic_leaves_a_small_model_room_for_the_question(chat):
    chat.start(context_tokens=600)
    place = Surroundings("Bot", "Potters", "help", 'No "sales".\n' * 340)
    chat.use_ports(places=SimpleNamespace(surroundings_of=lambda conversation: place))
    assert (await chat.ask()).text == "Fine."
    assert r'is "No \"sales\". No' in chat.model.prompts[0].system


@pytest.mark.embedded
async def test_in_discord_the_model_is_told_its_nickname_and_its_place_but_not_the_threads_title(stage):
    stage.guild.members[stage.world.bot["id"]]["nick"] = "Clay"
    stage.general["topic"] = "Glazes and firing"
    configure(stage)
    await stage.start()
    stage.say(stage.bob, stage.general, "The kiln is free.")
    thread = await stage.opened("my code is quokka")
    stage.amend(stage.world.message(stage.general["id"], thread["id"]), f"{stage.mention} hello")
    await stage.settled()
    _, request = await stage.exchange(stage.alice, thread, "where are we?")
    system, question = (message["content"] for message in request.body["messages"][:2])
    assert all(fact in system for fact in ('"Clay"', '"Test server"', "#general", "Glazes and firing", "<t:"))
    assert question.startswith("[said just before in #general: only the last few messages")
    assert "quokka" in thread["name"] and "quokka" not in request.text
