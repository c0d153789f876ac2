import re

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.render.pages import PAGE, Pages
from bot.discord_ui.render.posts import width
from bot.discord_ui.render.tidy import Tidier

FAMILY = "👨‍👩‍👧"
LINK = "[a long label](https://example.org/a_b)"
PROSE = ["word", "x" * 30, " ", " ", "\n", "\n\n", "日本語", FAMILY, "e\u0301", f" {LINK} "]
MARKUP = ["`", "```", "```py\n", "\n```\n", "~~~", "|", "| a | b |\n", "|-|-|\n", "#### ", "---", "**", "\r\n", "\t"]
MARKUP += [">", "\n> "]
prose = st.lists(st.sampled_from(PROSE), max_size=120).map("".join)
anything = st.lists(st.sampled_from(PROSE + MARKUP) | st.text(max_size=3), max_size=120).map("".join)
sizes = st.lists(st.integers(1, 40), min_size=1, max_size=10)


def pieces(text, lengths):
    while text:
        for length in lengths:
            yield text[:length]
            text = text[length:]


def split(text, limit=PAGE):
    pages = Pages(limit)
    pages.feed(text, final=True)
    return pages.all


def tidy(text):
    return Tidier().feed(text, final=True).removesuffix("\n")


def solid(text):
    return re.sub(r"(?m)^```.*|\s", "", text)


@given(anything, sizes)
def test_any_text_in_any_pieces_is_well_formed_in_every_edit_and_never_shifts(text, lengths):
    pages, finished = Pages(100), []
    for piece in pieces(text, lengths):
        pages.feed(piece)
        assert pages.finished[: len(finished)] == finished
        finished = list(pages.finished)
        assert all(page.strip() and width(page) <= 110 and page.count("```") % 2 == 0 for page in pages.all)
    pages.feed("", final=True)
    assert pages.all == split(text, 100)


@given(anything)
def test_splitting_loses_and_repeats_nothing(text):
    assert solid("\n".join(split(text, 100))) == solid(tidy(text))


@given(prose)
def test_no_link_or_character_is_cut(text):
    pages = split(text, 100)
    assert sum(page.count(LINK) for page in pages) == text.count(LINK)
    assert sum(page.count(FAMILY) for page in pages) == text.count(FAMILY)
    assert not any(regex.match(r"\p{M}", page) for page in pages)


@given(st.lists(st.text("ab |#-_*\t", max_size=40), min_size=1, max_size=40))
def test_code_is_left_alone(lines):
    code = "\n".join(["start", *lines, "end"])
    blocks = [re.fullmatch(r"```py\n(.*)\n```", page, re.S)[1] for page in split(f"```py\n{code}\n```", 150)]
    assert "\n".join(blocks) == code


def test_a_page_ends_at_a_paragraph_then_a_line_then_a_word():
    assert split("a" * 40 + "\n\n" + "b" * 30 + "\n" + "c " * 30, 100)[0] == "a" * 40
    assert split("a" * 40 + "\n" + "b " * 50, 100)[0] == "a" * 40
    assert split("a" * 40 + " " + "b" * 90, 100)[0] == "a" * 40


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("| fruit | price |\n|---|--:|\n| fig | 2 |", "**fruit · price**\n- **fig** · 2"),
        ("|a|b|c|\n|-|-|-|\n|1|`x|y`|3|\n\nafter", "**a · b · c**\n- **1** · b: `x|y` · c: 3\n\nafter"),
        ("a | b\n--- | ---\n1 | 2", "a | b\n- **1** · 2"),
        ("| not a table\nls | wc", "| not a table\nls | wc"),
        (
            "> | a | b |\n> |-|-|\n> | 1 | 2 |\n> ---\n> #### Deep",
            "> **a · b**\n> - **1** · 2\n> ────────────\n> ### Deep",
        ),
        ("##### Deep\n### Fine", "### Deep\n### Fine"),
        ("a\n\n***\n\nb", "a\n\n────────────\n\nb"),
        ("~~~sh\nls\n~~~", "```sh\nls\n```"),
        ("````md\n```py\nx\n```\n````", "```md\n``\u200b`py\nx\n``\u200b`\n```"),
        ("Here: ```py\nx = 1```\ndone", "Here: \n```py\nx = 1\n```\ndone"),
        ("use ```x``` inline", "use ``x`` inline"),
    ],
)
def test_what_discord_cannot_show_is_made_readable(written, shown):
    assert tidy(written) == shown
