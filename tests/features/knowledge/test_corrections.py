"""These tests show what a correction does to its thread and to the knowledge, through the core and a real database."""

from dataclasses import replace

import pytest

from bot.domain.corrections import Correction
from bot.domain.errors import Refusal
from bot.domain.ids import new_id
from bot.domain.knowledge import Chunk, KnowledgeSource, Page, SourceKind
from bot.domain.phrases import verbatim
from bot.domain.prompts import TextDelta
from bot.domain.rules import Shards
from bot.features.knowledge.corrections import likeness
from bot.features.knowledge.corrections.service import Corrections, Entries
from bot.features.knowledge.queries import query_for
from bot.features.knowledge.service import Knowledge
from bot.store import history, messages, posts
from bot.store.erasure import deletions, retention
from bot.store.knowledge import corrections, wording
from harness.in_process import ALICE, BOB, MANAGER, MOD, new_thread, viewing

QUESTION = "how hot do I fire stoneware?"
RIGHT = "The studio's new kiln needs 1240 degrees."


async def answered(chat, question=QUESTION):
    chat.model.will(TextDelta("About 900 degrees."))
    await chat.ask(question)
    *_, turn = await chat.db.read(history.whole, chat.place.id, limit=10)
    await chat.db.write(posts.save, new_id(), turn.id, [0], [])
    return turn


async def correct(chat, turn, answer=RIGHT, question=None, *, opened=None):
    service = chat.core.features.get(Corrections)
    opened = opened or await service.begin(viewing(MOD), turn.id)
    entries = Entries(answer, opened.question if question is None else question, opened.checksum)
    return await service.correct(viewing(MOD), turn.id, entries, {})


async def told(chat, question=QUESTION):
    """Return what the model reads when somebody else asks this in a new thread."""
    chat.place = new_thread()
    await chat.ask(question, by=BOB)
    return "\n".join(chat.model.read())


async def stored(chat):
    rows = [await chat.db.read(lambda sql, t=t: sql.fetch(f"SELECT * FROM {t}")) for t in ("corrections", "passages")]
    return str([dict(row) for table in rows for row in table])


def is_alike(asked, question=QUESTION, answer=RIGHT, *, title="", cosine=0, language=""):
    ids = "id guild_id channel_id conversation_id shown_in turn_id reply_id question_id asker_id author_id"
    correction = Correction(**dict.fromkeys(ids.split(), 1), question=question, staff_wording="", answer=answer)
    return likeness.alike(query_for(asked, title=title), {7: correction}, {7: cosine}, language) == [7]


@pytest.mark.parametrize(
    "asked",
    [
        "How hot should my stoneware be fired?",
        "What temperature for firing stoneware?",
        "what does the new kiln need",
        "I made six mugs for my aunt last Tuesday and dried them on the shelf. How hot do you fire stoneware? Thanks",
    ],
)
def test_a_like_question_gets_a_correction(asked):
    assert is_alike(asked)


@pytest.mark.parametrize(
    "asked",
    ["where is the studio?", "how do I glaze stoneware?", "who cleans the studio kiln?", "is there a fire exit", "thx"],
)
def test_a_word_or_two_in_common_bring_no_correction(asked):
    assert not is_alike(asked)


def test_a_title_a_meaning_and_other_languages_count():
    assert is_alike("My aunt wants six mugs by Tuesday, and a teapot", title="Firing stoneware")
    assert is_alike("which heat for mugs?", cosine=0.7) and not is_alike("which heat for mugs?", cosine=0.4)
    german = {"question": "Wie heiß brenne ich die Tassen?", "answer": "Bei 1240 Grad.", "language": "de"}
    assert is_alike("Wie heiß muss ich eine Tasse brennen?", **german)
    assert not is_alike("Wie finde ich die Werkstatt?", **german)
    assert is_alike("陶器は何度で焼きますか？", "陶器は何度で焼くの？", "1240度です。")


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        ("I am Zanzi, how hot do I fire stoneware?", ""),
        ("Zanzi: how hot do I fire stoneware mugs?", "mugs?"),
        ("Zanzi", ""),
        ("Which temperature does stoneware need?", "Which temperature does stoneware need?"),
    ],
)
def test_a_question_stays_the_askers_unless_staff_write_it_anew(typed, left):
    of_the_staff = wording.staff_wording(typed, "I am Zanzi, how hot do I fire stoneware?")
    assert wording.remaining(typed, of_the_staff, "") == left


@pytest.mark.both_engines
async def test_a_correction_keeps_its_place_in_the_thread_and_comes_before_better_matches(chat):
    chat.start()
    page = Page("guide", "", "guide", chunks=(Chunk("How hot to fire stoneware", "Fire stoneware hot: 1222."),))
    await (await chat.core.features.get(Knowledge).add(MANAGER, KnowledgeSource(SourceKind.FILE, "g", "g"), page))
    await correct(chat, await answered(chat))
    assert RIGHT in (await chat.db.read(history.whole, chat.place.id, limit=10))[-1].text
    await chat.ask("where do I park?")
    before = chat.model.read()
    await chat.ask("and my bicycle?")
    assert chat.model.read()[: len(before)] == before and RIGHT in before[-2]
    material = await told(chat)
    assert material.index("overrides all other") < material.index(RIGHT) < material.index("1222")
    assert RIGHT not in await told(chat, "who cleans the studio?")


async def test_correcting_again_replaces_and_of_two_corrections_the_newer_comes_first(chat):
    chat.start()
    turn = await answered(chat)
    await correct(chat, turn, "It takes 1100.")
    assert (await chat.core.features.get(Corrections).begin(viewing(MOD), turn.id)).answer == "It takes 1100."
    await correct(chat, turn, "It takes 1200.")
    chat.place = new_thread()
    await correct(chat, await answered(chat), "It takes 1300.")
    material = await told(chat)
    assert "1100" not in material and material.index("takes 1300") < material.index("takes 1200")


@pytest.mark.both_engines
@pytest.mark.parametrize("event", ["forget", "delete", "edit", "delete the thread"])
async def test_the_askers_words_leave_and_the_staffs_stay(chat, event):
    chat.start()
    turn = await answered(chat, f"I am Zanzi, {QUESTION}")
    await correct(chat, turn, "Fire stoneware as hot as 1240 degrees.")
    assert "Zanzi" in await stored(chat)
    if event == "forget":
        await chat.core.eraser.forget(ALICE.member.id)
    elif event == "delete":
        await chat.db.write(deletions.delete_message, turn.question_id)
    elif event == "edit":
        await chat.db.write(messages.edit, turn.question_id, QUESTION, ())
    else:
        await chat.db.write(deletions.delete_conversations, [chat.place.id])
    assert "Zanzi" not in await stored(chat) and "1240" in await told(chat)


async def test_words_that_were_erased_while_the_form_was_open_are_not_stored(chat):
    chat.start()
    turn = await answered(chat, f"I am Zanzi, {QUESTION}")
    opened = await chat.core.features.get(Corrections).begin(viewing(MOD), turn.id)
    await chat.core.eraser.forget(ALICE.member.id)
    await correct(chat, turn, opened=opened)
    assert "Zanzi" not in await stored(chat) and "1240" in await stored(chat)


@pytest.mark.both_engines
async def test_a_correction_outlasts_retention_but_not_its_authors_erasure(chat):
    chat.start()
    await correct(chat, await answered(chat))
    while await chat.db.write(retention.prune, Shards(), new_id()):
        pass
    assert RIGHT in await told(chat)
    await chat.core.eraser.forget(MOD.member.id)
    assert await stored(chat) == "[]" and await chat.core.features.get(Knowledge).all_sources() == []


async def test_a_correction_that_was_removed_from_the_knowledge_does_not_come_back(chat):
    chat.start()
    correction = await correct(chat, await answered(chat))
    knowledge = chat.core.features.get(Knowledge)
    await knowledge.remove(MANAGER, (await knowledge.all_sources())[0], str(correction.id))
    await chat.db.write(corrections.note_post, correction, new_id())
    await chat.ask("really?")
    assert RIGHT in "".join(chat.model.read()) and RIGHT not in await told(chat)


async def test_a_private_threads_correction_stays_there_and_members_correct_nothing(chat):
    chat.start()
    chat.place = replace(chat.place, private=True)
    turn = await answered(chat)
    service = chat.core.features.get(Corrections)
    with pytest.raises(Refusal, match="Only moderators"):
        await service.begin(viewing(ALICE), turn.id)
    inside = replace(viewing(MOD), visibility=replace(viewing(MOD).visibility, inside_id=chat.place.id))
    await service.correct(inside, turn.id, Entries(RIGHT, QUESTION, 0), {})
    await chat.ask("really?")
    assert RIGHT in "".join(chat.model.read()) and RIGHT not in await told(chat)


async def test_a_correction_is_left_out_while_its_thread_cannot_be_checked_for_missed_edits(chat):
    class OutOfReach:
        async def ensure_synced(self, conversation):
            if conversation.id == corrected_in:
                raise Refusal(verbatim("Discord is down."))

    chat.start()
    corrected_in = chat.place.id
    await correct(chat, await answered(chat))
    assert RIGHT in await told(chat)
    chat.use_ports(history_sync=OutOfReach())
    assert RIGHT not in await told(chat)


@pytest.mark.both_engines
async def test_an_edit_reaches_a_correction_whose_thread_has_been_pruned(chat):
    chat.start()
    turn = await answered(chat, f"I am Zanzi, {QUESTION}")
    await correct(chat, turn)
    while await chat.db.write(retention.prune, Shards(), new_id()):
        pass
    await chat.core.features.get(Corrections).note_edit(turn.question_id, QUESTION)
    assert "Zanzi" not in await stored(chat) and RIGHT in await told(chat)
