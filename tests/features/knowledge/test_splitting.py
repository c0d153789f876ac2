"""Cutting Markdown into passages that can be read alone, and keeping their places in their page."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.phrases import together, verbatim
from bot.parsing.worker import blocks, chunks, losses

GUIDE = """---
title: "Kiln guide"
---
Read this first.

## Firing
### Stoneware
Cone 6. <!-- check this --> See [glazes](glazes.md) and [the maker](https://example.org/kilns).

```sh
# no heading
```

Porcelain
---------
Cone 10.

## No food in the studio
"""


def test_each_passage_stands_under_the_path_of_its_headings():
    title, pieces = chunks.cut(GUIDE.replace("\n", "\r\n"), "kiln.md")
    assert title == "Kiln guide"
    assert [piece[:2] for piece in pieces] == [
        ("Kiln guide", "Read this first."),
        (
            "Kiln guide › Firing › Stoneware",
            "Cone 6.  See glazes and [the maker](https://example.org/kilns).\n\n```sh\n# no heading\n```",
        ),
        ("Kiln guide › Porcelain", "Cone 10."),
        ("Kiln guide › No food in the studio", "No food in the studio"),
    ]


@pytest.mark.parametrize(
    ("text", "title"), [("# One\n\ntext", "One"), ("text\n\n# Later\n\nmore", "a.md"), ("", "a.md")]
)
def test_the_title_is_the_opening_heading_or_else_the_name(text, title):
    assert chunks.cut(text, "a.md")[0] == title


@given(st.lists(st.sampled_from(["word ", "Ends. ", "\n", "\n\n", "雨。", "x" * 700, "é" * 1500]), max_size=80))
def test_no_passage_is_too_long_and_no_character_is_lost(pieces):
    text = "".join(pieces)
    _, found = chunks.cut(text, "a")
    assert all(0 < len(piece) <= chunks.LONGEST for _, piece, _ in found)
    assert "".join("".join(piece for _, piece, _ in found).split()) == "".join(text.split())


@given(st.text(st.sampled_from("#`~|{}[]()!-<>=\n a"), max_size=200))
def test_any_markup_can_be_cut(text):
    assert all(heading and piece.strip() for heading, piece, _ in chunks.cut(text, "a")[1])


def texts(markdown):
    return [piece.text for piece in chunks.cut(markdown, "a")[1]]


@pytest.mark.parametrize(
    ("line", "words", "anchor"),
    [
        ("## Open *circuit* {#e17}", "Open circuit", "e17"),
        ("## Open { #e17 }", "Open", "e17"),
        ("## Open {: #e17 .wide }", "Open", "e17"),
        ("## Open \\{#e17}", "Open", "e17"),
        ("## Open {/* #e17 */}", "Open", "e17"),
        ("## `fire(*zones)` &amp; [more](a.md) ##", "fire(*zones) & more", ""),
        ("## kiln add <name> in C#", "kiln add <name> in C#", ""),
        (blocks.heading_line(9, "`Kiln.__init__`", "a {b} 100%"), "Kiln.__init__", "a {b} 100%"),
    ],
)
def test_a_heading_gives_its_words_and_its_anchor(line, words, anchor):
    assert chunks.cut(f"# Kiln\n{line}\ntext", "a")[1] == [(f"Kiln › {words}", "text", anchor)]


def test_a_section_without_an_anchor_takes_the_one_above_and_the_title_has_none():
    text = "# Kiln {#kiln}\none\n## Errors {#errors}\ntwo\n### Rare\nthree\n## Care\nfour"
    assert [piece.anchor for piece in chunks.cut(text, "a")[1]] == ["", "errors", "errors", ""]


@pytest.mark.parametrize(("margin", "fence"), [("", "```"), ("    ", "```"), ("> ", "~~~"), ("", "````")])
def test_code_stays_whole_with_the_line_that_introduces_it(margin, fence):
    lines = [f"{fence}sh", *["# step", "fire [a](b) <!-- c -->", ""] * 40, fence]
    code = "\n".join(margin + line for line in lines)
    assert texts(f"{'Words. ' * 130}\n\nOn Linux:\n\n{code}\n\nDone.")[1:] == [f"On Linux:\n\n{code}", "Done."]


def test_a_label_does_not_end_a_passage():
    assert texts(f"{'Words. ' * 135}\n\nWindows:\n\n{'Click. ' * 20}")[1].startswith("Windows:\n\nClick.")


def test_each_part_of_very_long_code_has_its_own_fence():
    lines = [f"  zone_{number}: {number}" for number in range(600)]
    parts = [text.split("\n") for text in texts("\n".join(["```yaml", *lines, "```"]))]
    assert len(parts) > 1 and {(part[0], part[-1]) for part in parts} == {("```yaml", "```")}
    assert [line for part in parts for line in part[1:-1]] == lines


def test_code_may_end_as_people_end_it_in_discord():
    assert chunks.cut("```py\nfire()```\n# Fix\nCool it.", "a")[1][1].heading == "a › Fix"


@pytest.mark.parametrize("edge", ["|", ""])
def test_every_row_comes_with_the_names_of_its_columns(edge):
    rows = [f"{edge}Kiln {number} | yes{edge}" for number in range(300)]
    table = "\n".join([f"{edge}Kiln      | Salt{edge}", f"{edge}----------|:---{edge}", *rows])
    parts = [text.split("\n") for text in texts(table)]
    assert len(parts) > 1 and {part[0] for part in parts} == {f"{edge}Kiln | Salt{edge}"}
    assert [row for part in parts for row in part[2:]] == rows


def test_only_a_large_loss_of_text_is_reported():
    (caveat,) = losses.caveats("word " * 1000, "word " * 100)
    assert str(caveat) == "much of its text was not kept (about 10% was)" and losses.is_thin(
        together(verbatim("it is odd"), caveat)
    )
    assert losses.caveats("word " * 1000, "word " * 700) == losses.caveats("word " * 50, "word") == []
