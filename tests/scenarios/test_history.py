"""What the model is given of members' messages."""

import base64
import re
from datetime import UTC, datetime

import pytest

from rig.config import configure
from rig.world import timestamp

pytestmark = pytest.mark.embedded

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def reply_to(message):
    reference = {"message_id": message["id"], "channel_id": message["channel_id"]}
    return {"type": 19, "message_reference": reference, "referenced_message": dict(message)}


@pytest.mark.both_engines
async def test_history_follows_edits_and_deletions(bot):
    thread = await bot.opened("I live in Paris")
    secret, _ = await bot.exchange(bot.alice, thread, "my PIN is 4821")
    await bot.exchange(bot.alice, thread, "anyway")
    bot.amend(bot.world.message(bot.general["id"], thread["id"]), f"{bot.mention} I live in Rome")
    bot.world.delete(secret)
    await bot.settled()
    _, request = await bot.exchange(bot.alice, thread, "where do I live?")
    assert "Rome" in request.text and "Paris" not in request.text and "PIN is" not in request.text


@pytest.mark.slow
@pytest.mark.both_engines
async def test_attachments_and_forwards_reach_the_model(stage):
    configure(stage, agent="vision = true")
    await stage.start()
    thread = await stage.opened()
    files = [
        ("message.txt", "a long paste, café".encode(), "text/plain; charset=utf-8"),
        ("main.rs", b"fn main() {}", None),
    ]
    files += [("shot.webp", PNG, "image/webp"), ("clip.mp4", b"\0\0\0\x18ftypmp42" + bytes(99), "video/mp4")]
    _, request = await stage.exchange(stage.alice, thread, "", files=files)
    assert all(part in request.text for part in ("a long paste, café", "fn main()", "data:image/", "clip.mp4"))
    assert "data:image/webp;base64,iVBOR" not in request.text

    stage.world.files.clear()  # attachment links expire
    snapshot = {
        "type": 0,
        "content": "lunch at noon",
        "embeds": [],
        "attachments": [],
        "timestamp": timestamp(),
        "edited_timestamp": None,
    }
    reference = {"type": 1, "message_id": "1", "channel_id": stage.general["id"]}
    _, request = await stage.exchange(
        stage.alice, thread, "", message_reference=reference, message_snapshots=[{"message": snapshot}]
    )
    assert "lunch at noon" in request.text and "a long paste" in request.text


async def test_the_model_gets_names_the_date_and_what_a_reply_replies_to(bot):
    thread = await bot.opened()
    aside = bot.say(bot.bob, thread, f"<@{bot.alice['id']}> see <#{bot.general['id']}>")
    await bot.settled()
    assert len(bot.backend.requests) == 1
    _, request = await bot.exchange(bot.alice, thread, f"{bot.mention} true?", **reply_to(aside))
    system, *_, last = (message["content"] for message in request.body["messages"])
    assert "Discord" in system and f"{datetime.now(UTC):%Y-%m}" in last
    untimed = re.sub(r"\[[^]]* UTC\] ", "", last)
    assert untimed == "bob: @alice see #general\n\nalice: [replying to bob: @alice see #general]\ntrue?"


@pytest.mark.slow
async def test_a_file_that_cannot_be_read_is_named_to_both(bot):
    thread = await bot.opened()
    files = [("broken.pdf", b"%PDF-1.7 nonsense", "application/pdf"), ("huge.txt", bytes(20_000_001), None)]
    _, request = await bot.exchange(bot.alice, thread, "read these", files=files)
    await bot.sees(thread, "huge.txt was not read: it is larger than 20 MB")
    assert "broken.pdf was not read" in bot.shown(thread) and "broken.pdf was not read" in request.text
    await bot.exchange(bot.alice, thread, "never mind")


@pytest.mark.slow
async def test_a_quote_carries_its_file_and_follows_edits(bot):
    quoted = bot.say(bot.bob, bot.general, "meet in Paris", [("notes.txt", b"bring figs", None)])
    asked = bot.say(bot.alice, bot.general, f"{bot.mention} what is this?", **reply_to(quoted))
    thread = await bot.until(lambda: bot.world.channels.get(asked["id"]), "a thread")
    await bot.sees(thread, "Fine.")
    bot.amend(quoted, "meet in Rome")
    await bot.settled()
    _, request = await bot.exchange(bot.alice, thread, "where?")
    assert "bring figs" in request.text and "Rome" in request.text and "Paris" not in request.text
