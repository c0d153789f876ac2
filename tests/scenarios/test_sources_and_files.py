"""Sources and providers' files, as Discord and the terminal show them."""

import re
from pathlib import Path

import pytest

from rig.bodies import drawing, noise, output_text, response
from rig.config import configure
from rig.limits import ApiError
from rig.world import SUPPRESS_EMBEDS

PICTURE = noise()
CITED = output_text("At noon.", {"type": "url_citation", "url": "https://www.example.org/a b", "title": "*Tides*"})


@pytest.mark.embedded
async def test_an_answer_shows_its_picture_and_its_sources_without_previews(stage):
    configure(stage, "responses")
    await stage.start()
    stage.backend.will(response(drawing(PICTURE), CITED))
    card, answer = stage.replies(await stage.opened())
    assert [stage.world.files[file["id"]] for file in card["attachments"]] == [PICTURE]
    assert r"-# [1] \*Tides\* · [example.org](<https://www.example.org/a%20b>)" in answer["content"]
    assert answer["flags"] & SUPPRESS_EMBEDS


@pytest.mark.embedded
async def test_a_file_that_discord_refuses_is_named_with_the_reason(stage):
    configure(stage, "responses")
    await stage.start()
    stage.rest.refuses_file = lambda name, data: ApiError(400, 20009, "Explicit content cannot be sent")
    stage.backend.will(response(drawing(PICTURE), CITED))
    thread = await stage.opened()
    await stage.sees(thread, "At noon.")
    assert "Not attached, because Discord took that for explicit content: image.png" in stage.shown(thread)
    assert not any(m["attachments"] for m in stage.replies(thread))


async def test_the_terminal_lists_sources_and_saves_files(stage):
    configure(stage, "responses")
    stage.env["TMPDIR"] = str(stage.folder)
    stage.backend.will(response(drawing(PICTURE), CITED))
    _, printed = await stage.cli("chat", typed="draw\n")
    assert "[1] *Tides* · https://www.example.org/a b" in printed
    assert Path(re.search(r"Saved (\S+)", printed)[1]).read_bytes() == PICTURE
