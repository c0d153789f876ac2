"""Who said what, what is erased, and long threads."""

from datetime import UTC, datetime

import pytest

from rig.config import configure
from rig.script import Pause, Refuse, Say, Tool

LONG = "lorem ipsum " * 150


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


def summaries(stage):
    return [request for request in stage.backend.requests if "Summarise this" in request.text]


async def test_the_model_gets_names_the_date_and_what_a_reply_replies_to(bot):
    thread = await bot.opened()
    aside = bot.say(bot.bob, thread, f"<@{bot.alice['id']}> see <#{bot.general['id']}>")
    await bot.quiet()
    assert len(bot.backend.requests) == 1
    _, request = await bot.exchange(bot.alice, thread, f"{bot.mention} true?", **reply_to(aside))
    system, *_, last = (message["content"] for message in request.body["messages"])
    assert "Discord" in system and f"{datetime.now(UTC):%Y-%m}" in system
    assert last == "bob: @alice see #general\n\nalice: [replying to bob: @alice see #general]\ntrue?"


async def test_a_name_is_either_an_address_or_a_topic(bot):
    thread, bob = await bot.opened(), f"<@{bot.bob['id']}>"
    for aside in ("good point {}", "lol {} look", "ok {}, see you", "Hey there {}! All well?", "are you in, {}?"):
        bot.say(bot.alice, thread, aside.format(bob))
    await bot.quiet()
    assert len(bot.backend.requests) == 1
    for question in ("what did {} mean?", "ok, write a poem for {}", "{}'s idea: is it sound?"):
        await bot.exchange(bot.alice, thread, question.format(bob))


async def test_in_anothers_thread_it_reads_the_past_and_answers_a_reply(bot):
    start = bot.say(bot.bob, bot.general, "the opening words")
    thread = bot.world.add_thread(bot.general, bot.bob, "the title", start=start)
    bot.say(bot.bob, thread, "a recent remark")
    _, request = await bot.exchange(bot.alice, thread, f"{bot.mention} well?")
    assert request.text.index("the title") < request.text.index("opening words") < request.text.index("recent remark")
    await bot.exchange(bot.bob, thread, "and then?", **reply_to(bot.replies(thread)[0]))


async def test_a_file_that_cannot_be_read_is_named_to_both(bot):
    thread = await bot.opened()
    files = [("broken.pdf", b"%PDF-1.7 nonsense", "application/pdf"), ("huge.txt", bytes(20_000_001), None)]
    _, request = await bot.exchange(bot.alice, thread, "read these", files=files)
    await bot.sees(thread, "huge.txt was not read: it is larger than 20 MB")
    assert "broken.pdf was not read" in bot.shown(thread) and "broken.pdf was not read" in request.text
    await bot.exchange(bot.alice, thread, "never mind")


async def test_bulk_deletion_and_the_bots_own_messages_leave_the_history(bot):
    thread = await bot.opened()
    asked, _ = await bot.exchange(bot.alice, thread, "a regretted question")
    await bot.quiet()
    ids = [asked["id"], bot.replies(thread)[-1]["id"]]
    bot.world.dispatch("MESSAGE_DELETE_BULK", {"ids": ids, "channel_id": thread["id"], "guild_id": bot.guild.id})
    await bot.quiet(0.5)
    _, request = await bot.exchange(bot.alice, thread, "what was that?")
    assert "Fine." in request.text and "regretted" not in request.text and "Answer 1." not in request.text


@pytest.mark.parametrize("event", ["THREAD_DELETE", "GUILD_DELETE"])
async def test_deleting_the_place_erases_the_history_but_not_the_tool_records(stage, event):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "keptrecord", "found"), Say("Quokkas."))
    thread = await stage.opened("Zanzibarbara")
    stage.world.dispatch(event, thread if event == "THREAD_DELETE" else {"id": stage.guild.id})
    await stage.until(lambda: not stage.files_holding("Zanzibarbara") + stage.files_holding("Quokkas"), "the erasure")
    assert stage.files_holding("keptrecord")


async def test_what_was_forgotten_leaves_the_index_and_is_not_read_again(stage):
    configure(stage, "holoworld")
    await stage.start()
    stage.backend.will(Tool("browsing", "zanzibarbara", "quokkas"), Say("Done."))
    await stage.opened()
    thread = stage.world.add_thread(stage.general, stage.bob, "ours")
    stage.say(stage.alice, thread, "my cat is Zanzibarbara")
    asked = await stage.slash(stage.alice, thread, "forget")
    assert "remain" in stage.answer(asked)
    await stage.press(stage.alice, asked.messages[0], "Erase")
    await stage.until(lambda: "is erased" in stage.answer(asked), "the confirmation")
    await stage.exchange(stage.bob, thread, f"{stage.mention} whose cat?")
    assert not stage.files_holding("nzibarbara") + stage.files_holding("uokkas")


async def test_retry_can_use_another_model_for_one_answer(bot):
    thread = await bot.opened()
    await bot.slash(bot.alice, thread, "retry", model="large")
    await bot.sees(thread, "openai · large")
    assert len(bot.replies(thread)) == 1
    assert (await bot.exchange(bot.alice, thread, "more"))[1].body["model"] == "small"


@pytest.mark.both_engines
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
    await stage.quiet(0.5)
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


async def test_deleting_one_of_a_turns_questions_leaves_the_other_its_answer(bot):
    bot.backend.will(Say("one two three", rate=2))
    bot.backend.will(Say("To both"), Pause(60))
    thread = await bot.open_thread(bot.alice, "count")
    await bot.sees(thread, "one")
    bot.say(bot.bob, thread, "a real question")
    oops = bot.say(bot.alice, thread, "oops")
    await bot.sees(thread, "To both")
    bot.world.delete(oops)
    await bot.sees(thread, "Fine.")
    assert bot.backend.requests[-1].body["messages"][-1]["content"] == "bob: a real question"


async def test_a_quote_carries_its_file_and_follows_edits(bot):
    quoted = bot.say(bot.bob, bot.general, "meet in Paris", [("notes.txt", b"bring figs", None)])
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} what is this?", **reply_to(quoted))
    thread = await bot.until(lambda: bot.world.channels.get(asked["id"]), "a thread")
    await bot.sees(thread, "Fine.")
    bot.amend(quoted, "meet in Rome")
    await bot.quiet()
    _, request = await bot.exchange(bot.alice, thread, "where?")
    assert "bring figs" in request.text and "Rome" in request.text and "Paris" not in request.text


async def test_forgetting_reaches_a_quoted_prompt_and_retried_turns(stage):
    configure(stage, "holoworld")
    await stage.start()
    for _ in range(3):
        stage.backend.will(Tool("browsing", "zanzibarbara", "found"), Say("Done."))
    (echo,) = (await stage.slash(stage.alice, stage.general, "chat", prompt="my cat is Zanzibarbara")).messages
    thread = await stage.until(lambda: stage.world.channels.get(echo["id"]), "a thread")
    for _ in range(2):
        await stage.quiet()
        await stage.slash(stage.mod, thread, "retry")
    await stage.exchange(stage.bob, thread, "what a name", **reply_to(echo))
    await stage.press(stage.alice, (await stage.slash(stage.alice, thread, "forget")).messages[0], "Erase")
    await stage.until(lambda: not stage.files_holding("zanzibarbara"), "the erasure")


async def test_a_refused_file_does_not_crowd_out_the_history(stage):
    configure(stage, agent="context_tokens = 2000")
    await stage.start()
    thread = await stage.opened("my colour is teal")
    stage.say(stage.alice, thread, "", [("big.txt", LONG.encode() * 20, None)])
    await stage.sees(thread, "too long for this agent")
    _, request = await stage.exchange(stage.alice, thread, "which colour?")
    assert "teal" in request.text and len(stage.backend.requests) == 2
