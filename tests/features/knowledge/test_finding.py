"""These tests show what a model is given to read for a question, through the core and a real database."""

import asyncio
import json
import re
from dataclasses import dataclass

import pytest

from bot.domain.answers import cites_a_passage, sources_of
from bot.domain.channels import Answers
from bot.domain.errors import ContextOverflow, ProviderError, RequestRefused
from bot.domain.history import Attachment
from bot.domain.knowledge import Chunk, Embeddings, KnowledgeSource, Page, SourceKind
from bot.domain.phrases import verbatim
from bot.domain.prompts import CallDelta, TextDelta
from bot.features.knowledge.findings import Findings
from bot.features.knowledge.indexer import Indexer
from bot.features.knowledge.service import Knowledge
from bot.store import conversations
from bot.store.knowledge import sources
from harness.in_process import MANAGER, until
from harness.knowledge import Topics

KILN = "Stoneware fires at 1222 degrees."
PARKING = "Visitors leave bicycles behind the bakery."
ENGLISH_MODEL = Embeddings("Xenova/all-MiniLM-L6-v2")


@dataclass
class Picky(Topics):
    """This Embedder raises whatever `objection` returns for a request's texts."""

    objection: object = lambda texts: None
    requests: int = 0

    async def embed(self, texts):
        self.requests += 1
        if error := self.objection(texts):
            raise error
        return await super().embed(texts)


async def add(chat, name, *texts, index=True):
    page = Page(name, "", name, chunks=tuple(Chunk(name, text) for text in texts))
    reading = await chat.core.features.get(Knowledge).add(MANAGER, KnowledgeSource(SourceKind.FILE, name, name), page)
    source = (await reading).source
    if index:
        await chat.core.features.get(Indexer).complete(source)
    return source


async def search(chat, text):
    among = await chat.core.features.get(Knowledge).all_sources()
    return [hit.text for hit in await chat.core.features.get(Findings).search(among, text, 5, patience=60)]


async def limits(chat):
    among = await chat.core.features.get(Knowledge).all_sources()
    return str(await chat.core.features.get(Indexer).limits_of_meaning(among) or "")


def request(chat):
    history = chat.model.prompts[-1].history
    return "\n".join(own for entry in history for own in (entry.text, *(c.result for c in getattr(entry, "calls", ()))))


async def test_a_question_gets_about_13000_characters_with_each_page_together_and_in_order(chat):
    chat.start()
    for name in "abcdef":
        await add(chat, name, *(f"part{n} {'glaze ' * (n + 1)}{'filler ' * 100}" for n in range(5)))
    await chat.ask("which glaze?")
    material = chat.model.read()[0]
    given = re.findall(r"\[(\d+)\] (\w)\npart(\d)", material)
    pages = list(dict.fromkeys(page for _, page, _ in given))
    assert 12_000 < len(material) < 13_500 and "search again" in material
    assert given == sorted(given, key=lambda own: (pages.index(own[1]), own[2])) and len(given) > len(pages)
    assert [int(number) for number, _, _ in given] == list(range(1, len(given) + 1))


@pytest.mark.both_engines
async def test_a_passage_is_sent_once_and_keeps_its_number_through_restarts_and_searches(chat):
    chat.start()
    await add(chat, "kiln", KILN)
    await add(chat, "parking", PARKING)
    await chat.ask("how hot for stoneware?")
    await chat.ask("tell me more")
    await chat.restart()
    chat.model.will(CallDelta("call_1", "search_knowledge", json.dumps({"query": "stoneware bicycles"})))
    await chat.ask("any other way?")
    chat.model.will(TextDelta("Behind the bakery [2], and hot [1]."))
    turn = await chat.ask("where do visitors leave bicycles?")
    assert request(chat).count(KILN) == request(chat).count(PARKING) == 1
    assert [(source.number, source.title) for source in sources_of(turn)] == [(1, "kiln"), (2, "parking")]


async def test_a_passage_is_sent_again_once_its_turn_is_shortened_and_a_number_is_never_reused(chat):
    chat.start()
    kiln = await add(chat, "kiln", KILN)
    await add(chat, "parking", PARKING)
    first = await chat.ask("how hot for stoneware?")
    await chat.db.write(conversations.change, chat.place.id, trimmed_until=first.id)
    await chat.ask("tell me more")
    assert request(chat).count(f"[1] kiln\n{KILN}") == 1 and KILN in chat.model.read()[-2]
    await chat.core.features.get(Knowledge).remove(MANAGER, kiln)
    chat.model.will(TextDelta("See [1]."))
    turn = await chat.ask("and bicycles?")
    assert "[2] parking" in request(chat) and sources_of(turn) == []


async def test_citing_an_earlier_turns_passage_is_no_gap(chat):
    chat.start()
    await add(chat, "kiln", KILN)
    await chat.ask("how hot for stoneware?")
    await chat.ask("unrelated words: alpha beta gamma delta epsilon zeta")
    chat.model.will(TextDelta("As before [1]."))
    turn = await chat.ask("omega?")
    assert turn.lookups[0].passage_ids == () and cites_a_passage(turn)


async def test_of_turns_that_each_counted_from_one_only_the_latest_gives_its_passages(chat):
    chat.start()
    await add(chat, "kiln", KILN)
    await add(chat, "parking", PARKING)
    turns = [await chat.ask("stoneware?"), await chat.ask("bicycles?")]
    for turn in turns:
        stored = json.dumps([{"passage_ids": turn.lookups[0].passage_ids[:1], "first_number": 1, "query": ""}])
        await chat.db.write(
            lambda sql, *row: sql.execute("UPDATE turns SET lookups = ? WHERE id = ?", *row), stored, turn.id
        )
    await chat.ask("tell me more")
    assert re.findall(r"\[\d\] \w+\n", request(chat)) == ["[1] parking\n", "[2] kiln\n"]


@pytest.mark.both_engines
async def test_the_error_at_the_end_of_an_attached_log_is_looked_up_also_for_a_follow_up(chat):
    chat.start()
    log = "12:00:01 tick\n" * 9000 + "12:00:02 PortBusyError: the device is held\n"
    await chat.ask("it crashes", Attachment(1, "message.txt", log))
    await add(chat, "lock", "After PortBusyError, delete kiln.lck.")
    await chat.ask("any ideas?")
    assert "kiln.lck" in request(chat)


@pytest.mark.both_engines
async def test_a_change_of_language_stems_again_and_whole_words_answer_meanwhile(chat):
    chat.start()
    source = await add(chat, "Lager", "Die Häuser stehen am Fluss.")
    assert not await search(chat, "Haus")
    await chat.db.write(sources.change, source.id, language="de")
    assert await search(chat, "Häuser")
    for language, is_found in (("de", True), ("", False)):
        await chat.db.write(sources.change, source.id, language=language)
        await chat.core.features.get(Indexer).complete(source)
        assert await search(chat, "Häuser") and bool(await search(chat, "Haus")) is is_found
    await chat.core.features.get(Knowledge).remove(MANAGER, source)
    assert await chat.db.rank(["haus", "häuser"], [source.id], 5) == {}


@pytest.mark.both_engines
async def test_an_english_model_leaves_other_languages_to_their_words(chat):
    chat.start(embeddings=(model := Topics(), ENGLISH_MODEL))
    german = ["Das Steinzeug wird bei hoher Hitze und mit viel Geduld gebrannt.", "Das ist nicht nur ein Steinzeug."]
    await add(chat, "kiln", KILN, PARKING)
    await add(chat, "ofen", *german)
    assert not any("Steinzeug" in text for text in model.texts) and "2 passages" in await limits(chat)
    assert (await search(chat, "Steinzeug Hitze"))[:2] == german
    assert (await search(chat, "pottery"))[0] == KILN


@pytest.mark.parametrize("settings", [ENGLISH_MODEL, Embeddings("topics")], ids=["english", "other"])
async def test_small_talk_asks_no_model_where_only_cited_answers_are_wanted(chat, settings):
    chat.start(embeddings=(Topics(), settings))
    await add(chat, "kiln", f"{KILN} Good luck, everyone.")
    await chat.set_channel(answers=Answers.CITED)
    for text in ("Good morning everyone!", "what a lovely sunset"):
        await chat.open_post(text)
        assert await chat.turns() == [] and chat.model.prompts == []


async def test_the_words_answer_while_the_model_loads(chat):
    class Loading:
        async def embed(self, texts):
            asked.set()
            await asyncio.Event().wait()

    asked = asyncio.Event()
    chat.start(embeddings=(Loading(), ENGLISH_MODEL))
    chat.core.features.get(Indexer).catch_up([await add(chat, "kiln", KILN, index=False)])
    await until(asked.is_set)
    assert await search(chat, "stoneware") == [KILN] and "being prepared" in await limits(chat)


async def test_new_passages_leave_search_by_meaning_on_for_the_others(chat):
    chat.start(embeddings=(Topics(), Embeddings("topics")))
    await add(chat, "kiln", KILN, PARKING)
    await add(chat, "shop", "The shop sells aprons.", index=False)
    assert (await search(chat, "pottery"))[0] == KILN and (await search(chat, "aprons"))[0].endswith("aprons.")


async def test_a_refused_batch_is_split_with_its_texts_whole_and_the_size_is_remembered(chat):
    model = Picky(objection=lambda texts: len(texts) > 10 and RequestRefused(verbatim("At most 10.")))
    chat.start(embeddings=(model, Embeddings("topics")))
    texts = [f"Shelf {n} holds bowls. " * 20 for n in range(48)]
    await add(chat, "shelves", *texts)
    assert [text.partition("\n")[2] for text in model.texts[1:]] == texts and model.requests == 8


async def test_one_bad_passage_and_one_long_question_leave_search_by_meaning_on(chat):
    def objection(texts):
        if any("NaN" in text for text in texts):
            return RequestRefused(verbatim("Unsupported value."), transient=True)
        return max(map(len, texts)) > 300 and ContextOverflow(verbatim("Too long."))

    chat.start(embeddings=(Picky(objection=objection), Embeddings("topics")))
    await add(chat, "kiln", "NaN table", KILN + " Wait." * 100, PARKING)
    assert await search(chat, "NaN") == ["NaN table"]
    assert (await search(chat, "my cycle " + "squeaks " * 200))[0] == PARKING
    assert (await search(chat, "pottery"))[0].startswith(KILN) and "1 passage, which" in await limits(chat)


async def test_a_model_that_refuses_everything_is_away_and_costs_no_passage_its_vector(chat):
    model = Picky()
    chat.start(embeddings=(model, Embeddings("topics")))
    source = await add(chat, "kiln", KILN, PARKING, index=False)
    await chat.core.features.get(Indexer).try_model()
    model.objection = lambda texts: RequestRefused(verbatim("Out of memory."))
    with pytest.raises(ProviderError, match="Out of memory"):
        await chat.core.features.get(Indexer).complete(source)
    assert "is unavailable" in await limits(chat)
    model.objection = lambda texts: None
    await chat.core.features.get(Indexer).complete(source)
    assert (await search(chat, "pottery"))[0] == KILN and await limits(chat) == ""


async def test_without_a_model_the_list_says_that_search_by_meaning_is_off(chat):
    chat.start()
    assert "is off" in await limits(chat)
