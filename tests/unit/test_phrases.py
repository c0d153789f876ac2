"""A Phrase picks its plural, shows its values as text, and comes back from the database as it went in."""

import pytest

from bot.discord_ui.render.phrases import marked_up
from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase, parts_of, plural, together
from bot.store import phrases


@pytest.mark.parametrize(("count", "shown"), [(0, "0 pages"), (1, "1 page"), (1200, "1,200 pages")])
def test_a_count_picks_the_wording(count, shown):
    assert str(plural("{count} page", "{count} pages", count)) == shown


def test_lists_and_inner_phrases_are_marked_up_and_their_text_is_escaped_once():
    inner = Phrase("{who} said {what}", {"who": Mention(7), "what": "*hi* {x}"})
    outer = Phrase("In {channels}: {why}.", {"channels": (ChannelMention(1), ChannelMention(2)), "why": inner})
    assert marked_up(outer) == r"In <#1>, <#2>: <@7> said \*hi\* {x}."


def test_every_kind_of_value_is_stored_whole():
    inner = plural("{count} hour", "{count} hours", 2, {"until": Moment(5, relative=True)})
    phrase = plural("{names} {inner}", "{names}s {inner}", 3, {"names": (Name("a"), "b"), "inner": inner})
    assert phrases.load(phrase.text, phrases.dump_values(phrase)) == phrase


def test_words_are_changed_in_values_at_any_depth_and_never_in_the_text():
    inner = Phrase("a {names}", {"names": (Name("b"), "c")})
    assert str(Phrase("d {inner} {n}", {"inner": inner, "n": 1}).with_words(str.upper)) == "d a B, C 1"


def test_reasons_are_joined_up_to_a_bound():
    assert together(None, None) is None and str(together(Phrase("a"), None, Phrase("b"))) == "a; b"
    joined = None
    for _ in range(100):
        joined = together(joined, Phrase("it is a picture"))
    assert parts_of(joined) == [Phrase("it is a picture")] * 20


def test_a_single_column_holds_a_phrase_or_nothing_or_the_english_of_an_earlier_release():
    reason = plural("{count} page of {name}", "{count} pages of {name}", 2, {"name": Name("a")})
    assert phrases.unpack(phrases.pack(reason)) == reason and phrases.unpack(phrases.pack(None)) is None
    assert marked_up(phrases.unpack("{a}_b_.md: it is empty")) == r"{a}\_b\_.md: it is empty"
