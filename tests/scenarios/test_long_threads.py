"""Threads and messages that do not fit the context."""

import pytest

from rig.config import configure
from rig.script import Refuse, Say

pytestmark = pytest.mark.embedded

LONG = "lorem ipsum " * 150


def summaries(stage):
    return [request for request in stage.backend.requests if "Summarise this" in request.text]


@pytest.mark.slow
@pytest.mark.both_engines
async def test_a_thread_longer_than_the_context_window_goes_on(stage):
    configure(stage, agent="context_tokens = 2000")
    await stage.start()
    too_long = Refuse(400, "This model's maximum context length is 2000 tokens")
    stage.backend.otherwise = lambda r: (
        [too_long] if len(r.text) > 10_000 else [Say(f"Noted {r.text.rpartition('item-')[2][:2]}.")]
    )
    thread = await stage.open_thread(stage.alice, "item-00")
    await stage.sees(thread, "Noted 00.")
    for number in range(1, 9):
        stage.say(stage.alice, thread, "lorem ipsum " * 150 + f"item-{number:02}")
        await stage.sees(thread, f"Noted {number:02}.")


@pytest.mark.both_engines
@pytest.mark.slow
async def test_older_turns_are_summarised_once_in_a_while_and_a_deletion_drops_the_summary(stage):
    configure(stage, agent='context_tokens = 4000\ntools = ["calculator"]')
    stage.rest.limits.routes["create_message"] = (50, 1)
    await stage.start()

    def reply(request):
        if request in summaries(stage):
            return [Say("GIST of a secret" if "secret" in request.text else "GIST")]
        return [Say(f"Noted {request.text.rpartition('item-')[2][:2]}.")]

    async def ask(number):
        stage.say(stage.alice, thread, f"{LONG}item-{number:02}")
        await stage.sees(thread, f"Noted {number:02}.")
        return stage.backend.requests[-1].body["messages"]

    stage.backend.otherwise = reply
    thread = await stage.opened("a secret")
    sent = [await ask(number) for number in range(12)]
    assert 1 <= len(summaries(stage)) <= 4 and not any("tools" in request.body for request in summaries(stage))
    assert sum(later[: len(earlier)] == earlier for earlier, later in zip(sent, sent[1:], strict=False)) >= 7
    assert "GIST of a secret" in str(sent[-1]) and stage.shown(thread).count("are summarised") == 1
    assert "a secret" in stage.answer(await stage.slash(stage.alice, thread, "export"))
    stage.world.delete(stage.world.message(stage.general["id"], thread["id"]))
    await stage.settled()
    assert "secret" not in str(await ask(12))


async def test_holoworld_drops_old_turns_instead(stage):
    configure(stage, "short", extra='[agents.short]\nprovider = "holoworld"\nagent_id = "a"\ncontext_tokens = 1500')
    await stage.start()
    thread = await stage.opened("the very first")
    for _ in range(4):
        _, request = await stage.exchange(stage.alice, thread, LONG)
    assert len(stage.backend.requests) == 5 and "the very first" not in request.text


async def test_a_request_that_is_too_long_is_shrunk_and_a_message_that_cannot_fit_is_named(bot):
    thread = await bot.opened(LONG)
    await bot.exchange(bot.alice, thread, LONG)
    too_long = Refuse(400, "maximum context length exceeded")
    bot.backend.otherwise = lambda request: [too_long] if len(request.text) > 3000 else [Say("Shrunk.")]
    bot.say(bot.alice, thread, "short")
    await bot.sees(thread, "Shrunk.")
    bot.say(bot.alice, thread, LONG * 2)
    await bot.sees(thread, "too long for this agent")
    await bot.exchange(bot.alice, thread, "short again")
