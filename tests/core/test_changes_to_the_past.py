"""Deleted pages, erasures that overtake a message, and the check before a history is used."""

import time
from dataclasses import replace

import pytest

from bot.discord_ui.render.replies import Renderer, pages_of
from bot.domain.answers import sources_of
from bot.domain.errors import Refusal
from bot.domain.history import Message, Quote
from bot.domain.ids import new_id
from bot.domain.phrases import Phrase
from bot.domain.places import Intent
from bot.domain.prompts import TextDelta
from bot.domain.rules import Shards
from bot.domain.turns import Citation, Source, Text, TurnState
from bot.store import posts, transfer, turns
from harness.in_process import ALICE, BOB, until
from rig.script import Refuse


async def on_show(chat, turn):
    """Store its posts as a writer would. They get the ids 1, 2 and so on."""
    for post_id, post in enumerate(Renderer().render(turn), 1):
        await chat.db.write(posts.save, post_id, turn.id, post.parts, post.call_ids)


async def delete_posts(chat, *post_ids):
    for post_id in post_ids:
        await chat.core.eraser.delete_message(post_id, pages_of)
    return await chat.answer()


def pages(count):
    return "\n\n".join(f"p{number:02} " * 300 for number in range(1, count + 1))


@pytest.mark.slow
@pytest.mark.both_engines
@pytest.mark.parametrize(
    ("count", "deleted", "left"),
    [
        (1, [1], []),
        (4, [2], [1, 3, 4]),
        (4, [2, 3], [1, 4]),
        (4, [4, 1], [2, 3]),
        (3, [2, 1, 3], []),
        (12, [9], range(1, 9)),  # the file that holds the rest
        (12, [3], [1, 2, *range(4, 13)]),
    ],
)
async def test_deleting_a_page_takes_out_that_page_only(chat, count, deleted, left):
    chat.start()
    chat.model.will(TextDelta(pages(count)))
    await on_show(chat, await chat.ask())
    words = (await delete_posts(chat, *deleted)).text.split()
    assert words == [f"p{number:02}" for number in left for _ in range(300)]


async def test_a_deleted_page_takes_only_its_own_sources_along(chat):
    chat.start()
    turn = await chat.ask()
    text, first, second = pages(2), Source(1, "First"), Source(2, "Second")
    turn = replace(turn, parts=(Text(text, (Citation(first, 3), Citation(second, len(text)))),))
    await chat.db.write(turns.save, await chat.stored(), turn, [])
    await on_show(chat, turn)
    turn = await delete_posts(chat, 1)
    assert sources_of(turn) == [second] and turn.text.endswith("p02 [2]")


@pytest.mark.both_engines
async def test_forgetting_wins_against_a_message_and_a_quote_that_are_still_being_read(chat):
    chat.start()
    conversations = chat.core.conversations
    admissions = [await conversations.admit(who, chat.place, Intent.QUESTION, at=time.time()) for who in (ALICE, BOB)]
    hers = Message(new_id(), ALICE.member, "secret")
    his = Message(new_id(), BOB.member, "what?", quotes=(Quote(hers.id, 1, ALICE.member, "secret"),))
    await chat.core.eraser.forget(ALICE.member.id)
    await conversations.submit(admissions[0], [hers])
    assert await chat.db.read(transfer.count, "conversations") == 0
    await conversations.submit(admissions[1], [his])
    await chat.answer()
    assert [entry.body for entry in chat.model.prompts[0].history if isinstance(entry, Message)] == ["what?"]


async def test_no_request_and_no_export_goes_ahead_of_the_witness(chat):
    class Unsure:
        async def ensure_synced(self, conversation):
            raise Refusal(Phrase("Cannot tell."))

    chat.start()
    chat.use_ports(history_sync=Unsure())
    turn = await chat.ask()
    assert (turn.state, str(turn.notice), chat.model.prompts) == (TurnState.FAILED, "Cannot tell.", [])
    with pytest.raises(Refusal):
        await chat.core.history.entries(chat.place.id, limit=10)


async def test_a_request_that_waits_for_a_busy_provider_goes_without_what_is_deleted_meanwhile(chat):
    chat.start("openai")
    regretted = await chat.send("Alpha")
    await chat.answer()
    chat.backend.will(Refuse(429, retry_after=1))
    await chat.send("go on", by=BOB)
    await until(lambda: len(chat.backend.requests) == 2)
    await chat.core.eraser.delete_message(regretted.id)
    assert (await chat.answer()).state is TurnState.DONE
    assert ["Alpha" in request.text for request in chat.backend.requests] == [True, True, False]


async def test_a_deleted_messages_words_leave_the_indexes_at_the_next_pruning(chat, tmp_path):
    chat.start()
    regretted = await chat.send("marzipan")
    await chat.answer()
    await chat.core.eraser.delete_message(regretted.id)
    await chat.core.eraser.prune(Shards(), 0)
    files = list(tmp_path.rglob("*.db*"))
    assert files and not any(b"marzipan" in file.read_bytes() for file in files)
