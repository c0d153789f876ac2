import re

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.render.pages import PAGE, Paginator
from bot.discord_ui.render.posts import width
from bot.discord_ui.render.tidy import MarkdownFilter

FAMILY = "👨‍👩‍👧"
LINK = "[a label (example.org)](https://example.org/a_b)"
PROSE = ["word", "x" * 30, " ", " ", "\n", "\n\n", "日本語", FAMILY, "e\u0301", f" {LINK} "]
MARKUP = ["`", "```", "```py\n", "\n```\n", "~~~", "|", "| a | b |\n", "|-|-|\n", "#### ", "---", "**", "\r\n", "\t"]
MARKUP += [">", "\n> ", "\n>>> ", "||", "*", "_", "__", "~~", "\\", "。"]
prose = st.lists(st.sampled_from(PROSE), max_size=120).map("".join)
anything = st.lists(st.sampled_from(PROSE + MARKUP) | st.text(max_size=3), max_size=120).map("".join)
sizes = st.lists(st.integers(1, 40), min_size=1, max_size=10)


def pieces(text, lengths):
    while text:
        for length in lengths:
            yield text[:length]
            text = text[length:]


def split(text, limit=PAGE):
    pages = Paginator(limit)
    pages.feed(text, final=True)
    return pages.all


def tidy(text):
    return MarkdownFilter().feed(text, final=True).removesuffix("\n")


def unmarked(text):
    return re.sub(r"(?m)^```.*|[\s|*_~`>#-]", "", text)


def frames(text, limit=PAGE):
    """Every page as it is shown after each character."""
    pages = Paginator(limit)
    for character in text:
        pages.feed(character)
        yield from pages.all


@pytest.mark.slow
@given(anything, sizes)
def test_any_text_in_any_pieces_is_well_formed_in_every_edit_and_never_shifts(text, lengths):
    pages, finished = Paginator(100), []
    for piece in pieces(text, lengths):
        pages.feed(piece)
        assert pages.finished[: len(finished)] == finished
        finished = list(pages.finished)
        assert all(page.strip() and width(page) <= 125 and page.count("```") % 2 == 0 for page in pages.all)
    pages.feed("", final=True)
    assert pages.all == split(text, 100)


@pytest.mark.slow
@given(anything)
def test_splitting_loses_and_repeats_nothing(text):
    assert unmarked("\n".join(split(text, 100))) == unmarked(tidy(text))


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
        ("| fruit | price |\n|---|--:|\n| fig | 2 |", "- fruit: **fig** · price: 2"),
        ("| only | names |\n|-|-|\nafter", "**only · names**\nafter"),
        (f"| {'x' * 61} |\n|-|\n| 1 |", f"**{'x' * 61}**\n- {'x' * 59}…: **1**"),
        ("|a|b|c|\n|-|-|-|\n|1|`x|y`|3|\n\nafter", "- a: **1** · b: `x|y` · c: 3\n\nafter"),
        ("a | b\n--- | ---\n1 | 2", "a | b\n- a: **1** · b: 2"),
        ("| not a table\nls | wc", "| not a table\nls | wc"),
        (
            "> | a | b |\n> |-|-|\n> | 1 | 2 |\n> ---\n> #### Deep",
            "> - a: **1** · b: 2\n> ────────────\n> ### Deep",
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


WORDS = "one two three four five six. " * 12


@pytest.mark.parametrize("mark", ["||", "**", "*", "__", "_", "~~", "`", "***", "||**"])
def test_a_style_is_closed_and_opened_again_at_each_cut(mark):
    first, *middle, last = split(f"See {mark}{WORDS}end{mark[::-1]} now.", 100)
    assert first.startswith(f"See {mark}one") and first.endswith(mark[::-1])
    assert last.startswith(mark) and last.endswith(f"end{mark[::-1]} now.")
    assert middle and all(re.fullmatch(rf"{re.escape(mark)}\w[\w .]+{re.escape(mark[::-1])}", page) for page in middle)


@pytest.mark.parametrize(
    "hidden",
    [
        "secret " * 200,
        " secret " * 30,
        "secret one.\n\n" * 30,
        "\n" + "- secret **item**\n" * 30,
        "\n> secret " + "secret " * 40 + "\nsecret",
        "```py\n" + "secret = a | b\n" * 30 + "```",
        "秘密 secret。" * 40,
    ],
    ids=["long", "spaced", "paragraphs", "list", "quote", "code", "Japanese"],
)
def test_a_spoiler_is_never_open_to_view(hidden):
    text = f"The ending: ||{hidden}|| That is all."
    for page in [*frames(text, 100), *split(text, 100), *split(text[:-20], 100)]:  # the last was stopped
        assert "secr" not in re.sub(r"(?s)\|\|.+?\|\|", "", page)
    assert split(text, 100)[-1].endswith("That is all.")


@pytest.mark.parametrize("stray", ["a || b", "a||b", "2*3", "2 ** 3", "*args", "**kwargs", "snake_case", "a ` b"])
def test_a_mark_that_never_closes_stays_as_it_was_written(stray):
    text = f"Use {stray} here. {WORDS}".strip()
    assert " ".join(split(text, 100)) == text


def test_while_it_is_written_no_half_of_a_mark_shows():
    assert list(dict.fromkeys(frames("a **bc** `d*` 2*3"))) == [
        *("a", "a **b**", "a **bc**", "a **bc** `d`", "a **bc** `d*`"),
        *("a **bc** `d*` 2", "a **bc** `d*` 2*3"),
    ]


@pytest.mark.parametrize("mark", ["> ", ">>> ", "-# ", "## ", "> **"])
def test_a_line_that_is_cut_keeps_its_style(mark):
    assert all(page.startswith(mark) for page in split(f"{mark}{WORDS}end**", 100))


def test_only_a_quote_of_all_that_follows_outlasts_its_line():
    assert split(f">>> Quoted.\n{WORDS}", 100)[-1].startswith(">>> ")
    assert not split(f"> Quoted.\n{WORDS}", 100)[-1].startswith(">")
    assert not split(f"```py\n>>> 1 + 1\n```\n{WORDS}", 100)[-1].startswith(">")


@pytest.mark.parametrize(
    ("sentence", "ending"),
    [("町は静かに眠っていました。", "。"), ("他说：「我用 Python 写。」", "」"), ("第一个分句很长很长，", "，")],
)
def test_text_without_spaces_is_cut_after_a_sentence_or_else_a_clause(sentence, ending):
    pages = split(sentence * 30, 100)
    assert len(pages) > 2 and all(page.endswith(ending) for page in pages) and "".join(pages) == sentence * 30


def test_a_spoiler_in_a_table_stays_one():
    assert tidy("| who | did |\n|-|-|\n| Ann | ||it|| |") == "- who: **Ann** · did: ||it||"


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["`\x01a\\🧵```", "```\x01a\\🧵`", "\x01a\\🧵````", "```\\"])
def test_backticks_that_meet_at_a_cut_open_no_block(unit):
    pages = Paginator()
    pages.feed(unit * 3000, final=True)
    assert len(pages.all) < 30 and not any(page.startswith("```") for page in pages.all)
