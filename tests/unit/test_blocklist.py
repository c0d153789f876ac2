"""Finding and blanking blocked texts, in a text, in a growing reply, and in every part of a post."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.render.blanking import blanked
from bot.discord_ui.render.pages import PAGE
from bot.discord_ui.render.posts import Menu, Option, Post, inert
from bot.discord_ui.render.replies import Renderer
from bot.domain.blocklist import Blocklist
from bot.domain.calls import File
from bot.domain.members import Member
from bot.domain.text import folded
from bot.domain.turns import Text, Turn, TurnState

NITRO = Blocklist(("free nitro",))
texts = st.lists(st.sampled_from(["free", "FREE", " ", "\n", "nitro", "ｎitro", "*", "é", "ß", "🧵", "a"]), max_size=14)


def reply(text, state=TurnState.RUNNING):
    turn = Turn(1, 1, 1, Member(1, "alice"), "agent", "model", "provider", state, (Text(text),))
    return [post.content for post in Renderer(blocklist=NITRO).render(turn)]


@pytest.mark.parametrize(
    ("blocked", "text", "shown"),
    [
        ("free nitro", "Get FREE  Nitro!", "Get █  █!"),
        ("free nitro", "**free** `ni`tro", "**█** `█`█"),
        ("free nitro", "é fr\u200bee\n> ｎｉｔｒｏ é", "é █\n█ █ é"),
        ("free nitro", "free of nitro", "free of nitro"),
        ("strasse", "die Straße hier", "die ██ hier"),
        ("café", "cafe\u0301 cafe", "█ cafe"),
        ("istanbul", "İSTANBUL!", "██!"),
        ("東京", "明日の東京は", "明日の█は"),
        ("a_b", "about a_b", "about █"),
        (".*", "any .* thing", "any █ thing"),
        ("ab", "a b", "a b"),
        ("\u200b", "anything", "anything"),
        (
            "44",
            "<@1445> <t:44:R> https://discord.com/channels/44/44 44",
            "<@1445> <t:44:R> https://discord.com/channels/44/44 █",
        ),
    ],
)
def test_a_blocked_text_is_blanked_as_a_reader_would_see_it(blocked, text, shown):
    assert Blocklist((blocked,)).blank(text) == shown


@pytest.mark.parametrize("blocked", ["_scam_ link", "https://scam.example", "discord.gg/scam", "@everyone scam"])
def test_the_bots_own_escapes_hide_nothing(blocked):
    assert "scam" not in Blocklist((blocked,)).blank(inert(f"see {blocked} now"))


def test_texts_that_overlap_are_both_blanked_and_a_run_of_marks_is_no_trap():
    assert Blocklist(("free nitro", "nitro codes")).blank("free nitro codes") == "█ █ █"
    assert Blocklist(("*" * 99 + "x",)).found_in("*" * 5000) == []


@given(texts.map("".join))
def test_nothing_blocked_is_left_and_nothing_else_changes(text):
    shown = NITRO.blank(text)
    assert "free nitro" not in folded(shown.replace("*", "")) and len(shown) <= len(text)
    assert (shown != text) == ("free nitro" in folded(text.replace("*", "")))


def test_a_growing_reply_never_shows_the_beginning_of_a_blocked_text():
    text = "Get FREE Nitro now"
    shown = {NITRO.blank(reply(text[:length])[0]) for length in range(3, len(text) + 1)}
    assert shown == {"Get", "Get █ █", "Get █ █ n", "Get █ █ no", "Get █ █ now"}
    assert reply("It is free", TurnState.DONE)[0].startswith("It is free")


def test_a_page_break_hides_nothing():
    first, second = reply("a" * (PAGE - 6) + " free nitro and more words", TurnState.DONE)
    assert first.endswith("a █") and second.startswith("█ and")


async def test_every_part_of_a_post_is_blanked_but_a_pictures_bytes():
    words = "free nitro"
    embed = {"title": words, "description": words, "fields": [{"name": words, "value": words}], "color": 1}
    picture = File(f"{words}.png", "image/png", b"\0" + words.encode(), words)
    table = File("a.csv", "application/octet-stream", b"caf\xe9," + words.encode())
    menu = Menu("Open", "details", (Option(words, "1", words),))
    post = Post(words, (embed | {"footer": {"text": words}},), files=(picture, table), menus=(menu,))
    shown = await blanked(post, NITRO)
    assert words not in json.dumps(shown.payload())
    assert shown.files[0] == File("█ █.png", "image/png", picture.data, "█ █")
    assert shown.files[1].data == b"caf\xe9," + "█ █".encode()
