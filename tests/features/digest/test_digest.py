"""These tests show the weekly digest, and the figures that it shares with `/audit stats`."""

import pytest

from bot.features.digest import service
from bot.features.digest.service import WEEK, latest_due_at
from rig.config import configure
from rig.script import Refuse, Say
from rig.world import visible_text


def test_a_digest_is_due_each_full_week_and_missed_ones_are_not_made_up():
    assert latest_due_at(100, 100 + WEEK - 1) == latest_due_at(100, 50) == 0
    assert latest_due_at(100, 100 + WEEK) == latest_due_at(100, 99 + 2 * WEEK) == 100 + WEEK
    assert latest_due_at(100, 100 + 3.5 * WEEK) == 100 + 3 * WEEK


async def run(stage, command, **options):
    return stage.answer(await stage.slash(stage.mod, stage.general, command, **options))


async def start(stage):
    stage.forum = stage.add_help_forum()
    stage.desk = stage.world.add_channel(stage.guild, "desk", only=("mods", "helpers"))
    configure(stage)
    await stage.start()
    await run(stage, "server channel", channel=stage.forum, answers="everything", helpers=stage.helpers)


async def posted(stage, user, title, step):
    stage.backend.will(step)
    post = stage.post(user, stage.forum, title, "What now?")
    await stage.button(post, "Solved")
    return post


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.both_engines
async def test_stats_count_questions_and_failures_and_link_the_open_posts(stage):
    await start(stage)
    first, deleted, last = [await posted(stage, stage.alice, title, Say("Try this.")) for title in "abc"]
    failed = await posted(stage, stage.bob, "d", Refuse(401))
    await stage.press(stage.bob, await stage.button(failed, "Solved"), "Solved")
    stage.world.dispatch("THREAD_DELETE", stage.world.channels.pop(deleted["id"]))
    await stage.settled()
    stats = await run(stage, "audit stats")
    assert "3 questions from 2 members" in stats and "Failed answers: 1" in stats and "agent alone: 0" in stats
    assert stats.index(first["id"]) < stats.index(last["id"])
    assert deleted["id"] not in stats and failed["id"] not in stats


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.both_engines
async def test_one_digest_is_posted_and_it_quotes_only_what_the_log_may_for_as_long_as_it_may(stage, monkeypatch):
    def digests():
        return [text for text in map(visible_text, stage.replies(stage.desk)) if "last seven days" in text]

    async def restart():
        await stage.stop()
        await stage.start()
        await stage.ready()

    await start(stage)
    assert "needs a log channel" in await run(stage, "server log", digest=True)
    await run(stage, "server log", channel=stage.desk)
    await run(stage, "server log", digest=True)
    assert f"<#{stage.desk['id']}>, with a weekly digest" in await run(stage, "server show")
    post = await posted(stage, stage.alice, "Quokka in the kiln", Say("Try this."))
    await stage.press(stage.alice, await stage.button(post, "Ask a person"), "Ask a person")
    await stage.until(lambda: stage.world.pings, "the call for the helpers")
    stage.world.pings.clear()
    stage.backend.will(Say("No idea."))
    secret = await stage.open_thread(stage.mod, "who gets a wombat?", channel=stage.mod_channel)
    await stage.sees(secret, "No idea.")
    await stage.settled()
    stage.react(stage.mod, stage.replies(secret)[-1], "👎")
    await stage.settled()

    due_at = int(service.clock.now())
    monkeypatch.setattr(service, "latest_due_at", lambda since, now: due_at)
    await restart()
    (digest,) = await stage.until(digests, "the digest")
    assert "Quokka" in digest and "wombat" not in digest and secret["id"] in digest
    assert "Handed over: 1" in digest and "tokens" in digest and "waits for a person" in digest
    await restart()
    await stage.press(stage.alice, (await stage.slash(stage.alice, stage.general, "forget")).messages[0], "Erase")
    await stage.until(lambda: "Quokka" not in digests()[0], "her words to go")
    assert len(digests()) == 1 and len(stage.backend.requests) == 2
