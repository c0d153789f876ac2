"""Which messages are only emoji, a sticker or a GIF."""

from types import SimpleNamespace

import pytest

from bot.discord_ui.inbound.wordless import is_wordless

GIF = SimpleNamespace(content_type="image/gif")
SCREENSHOT = SimpleNamespace(content_type="image/png")


def message(content="", **fields):
    usual = {"poll": None, "message_snapshots": [], "attachments": [], "embeds": [], "stickers": []}
    return SimpleNamespace(content=content, **usual | fields)


@pytest.mark.parametrize(
    "content",
    [
        *("😂 😂", "👍🏽", "❤️", "👨‍👩‍👧", "🇯🇵", "🏴󠁧󠁢󠁳󠁣󠁴󠁿", "<:kekw:1><a:dance:2>\n🎉"),
        *("https://tenor.com/view/otter-gif-1", "https://example.com/a.GIF?size=2 😂"),
    ],
)
def test_emoji_and_links_to_gifs_are_no_words(content):
    assert is_wordless(message(content))


@pytest.mark.parametrize(
    "content", ["42", "2️⃣", "#", "*", "?", "ok 👍", "好", "<@1> 🤔", "https://example.com", "https://nottenor.com/a", ""]
)
def test_numbers_marks_mentions_and_other_links_are_words(content):
    assert not is_wordless(message(content))


def test_a_sticker_or_a_gif_counts_only_when_nothing_else_comes_with_it():
    assert is_wordless(message(stickers=["wave"])) and is_wordless(message(attachments=[GIF]))
    assert is_wordless(message("https://a.b/c", embeds=[SimpleNamespace(type="gifv", url="https://a.b/c")]))
    assert not is_wordless(message("who is this?", stickers=["wave"]))
    assert not is_wordless(message("🤔", attachments=[SCREENSHOT]))
    assert not is_wordless(message("🤔", message_snapshots=["a forward"]))
