"""A Phrase picks its plural, shows its values as text, and comes back from the database as it went in."""

import pytest

from bot.discord_ui.render.phrases import marked_up
from bot.domain.phrases import ChannelMention, Mention, Moment, Name, Phrase, plural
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
