"""A request that waits for its provider does not carry what has been removed meanwhile."""

import pytest

from bot.domain.answers import sources_of
from bot.domain.knowledge import Chunk, KnowledgeSource, Page, SourceKind
from bot.domain.prompts import TextDelta
from bot.features.knowledge.service import Knowledge
from harness.in_process import MANAGER, until
from rig.script import Refuse


async def add_page(chat, text):
    upload = Page("kiln.md", "", "Kiln", chunks=(Chunk("Kiln", text),))
    reading = await chat.core.features.get(Knowledge).add(
        MANAGER, KnowledgeSource(SourceKind.FILE, "kiln.md", "kiln.md"), upload
    )
    return (await reading).source


async def test_it_is_built_again_without_a_removed_passage(chat):
    chat.start("openai")
    source = await add_page(chat, "Stoneware fires at 1222 degrees.")
    chat.backend.will(Refuse(429, retry_after=1))
    await chat.send("how hot for stoneware?")
    await until(lambda: chat.backend.requests)
    assert "1222" in chat.last_request
    await chat.core.features.get(Knowledge).remove(MANAGER, source)
    assert (await chat.answer()).text == "Fine." and "1222" not in chat.last_request


@pytest.mark.parametrize(
    ("question", "passage", "is_cited"),
    [
        ("stoneware: items[0] fails", "Stoneware.", False),
        ("stoneware?", "For stoneware, read items[i].", False),
        ("stoneware items?", "Stoneware items[are here](https://example.org).", True),
    ],
)
async def test_a_name_that_the_question_or_a_passage_indexes_is_no_citation(chat, question, passage, is_cited):
    chat.start()
    await add_page(chat, passage)
    chat.model.will(TextDelta("It is too short for items[1] there."))
    assert bool(sources_of(await chat.ask(question))) is is_cited
