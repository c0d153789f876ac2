"""The work of rendering an answer grows in step with its length, whatever a model writes."""

import sys

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.discord_ui.render.pages import Paginator
from bot.discord_ui.render.replies import pages_of
from bot.domain.turns import Text

PIECES = [
    "> ",
    "|",
    "| a ",
    "|-",
    "\n",
    " ",
    "*",
    "**",
    "_",
    "||",
    "~~",
    "`",
    "```",
    "[",
    "](",
    "[1]",
    "$",
    "\\(",
    "word",
]
motifs = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join)
SHORT = 16_000  # characters. A page's break looks eight pages ahead, so a shorter text does less for each of its pages


def work_of(text):
    """Count the function calls that rendering makes, built-in ones too, and the characters that it gives."""
    calls = 0

    def count(frame, event, argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        pages = pages_of(Text(text))
    finally:
        sys.setprofile(None)
    return calls + sum(map(len, pages))


def assert_linear(text_of_length):
    """Three times the text would be nine times the work, if the work were quadratic."""
    assert work_of(text_of_length(3 * SHORT)) < 6 * work_of(text_of_length(SHORT)) + 10 * SHORT


def repeated(motif, length):
    return motif * (length // len(motif))


@pytest.mark.slow
@settings(max_examples=15)
@given(motifs, motifs)
@example("> ", "word ")
@example("~~", "| a ")
def test_any_two_repeated_motifs_take_linear_work(first, second):
    assert_linear(lambda length: repeated(first, length // 2) + repeated(second, length // 2) + "end")


@pytest.mark.slow
@pytest.mark.parametrize("heading", ["| a ", "a"], ids=["many columns", "one long name"])
def test_a_wide_table_with_many_short_rows_takes_linear_work(heading):
    def table(length):
        return f"| a | b | {repeated(heading, length // 2)}|\n|-|-|\n" + repeated("|1|2|3|\n", length // 2)

    assert_linear(table)


def test_a_deeply_nested_quote_takes_no_more_pages_than_its_length_needs():
    assert len(pages_of(Text("> " * 1000 + "and so on " * 30))) == 2


def test_pages_past_the_limit_are_never_made():
    pages = Paginator(100, most_pages=3)
    pages.feed("| " + "word " * 1000, final=True)  # a line that is held back, and then comes all at once
    assert len(pages.finished) == len(pages.all) == 3
