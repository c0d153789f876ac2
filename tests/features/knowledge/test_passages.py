"""Cutting pages into passages, and the words under which they are found."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from bot.domain.answers import cited_by_number
from bot.domain.history import Source
from bot.domain.records import Gap
from bot.features.knowledge.findings import grouped
from bot.features.knowledge.retriever import fused
from bot.features.knowledge.sources.addresses import Scope
from bot.features.knowledge.sources.folders import link_to
from bot.parsing.worker import chunks, pages
from bot.store.knowledge.terms import indexed, search_terms
from bot.store.knowledge.vectors import Vector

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
    assert pieces == [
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
    assert all(0 < len(piece) <= chunks.LONGEST for _, piece in found)
    assert "".join("".join(piece for _, piece in found).split()) == "".join(text.split())


@given(st.text(st.sampled_from("#`[]()!-<>=\n a"), max_size=200))
def test_any_markup_can_be_cut(text):
    assert all(heading and piece.strip() for heading, piece in chunks.cut(text, "a")[1])


def test_a_sitemap_gives_its_addresses_also_when_it_is_packed():
    listed = b'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc> /a#top </loc></url></urlset>'
    for data in (listed, gzip.compress(listed)):
        assert pages.answer(data, "file", "map", "https://example.org/map.xml")["links"] == ["https://example.org/a"]


@pytest.mark.parametrize(
    ("typed", "terms"),
    [
        ("How do I fire the kiln?", ["fire", "kiln"]),
        ("what does the WHO say", ["who", "say"]),
        ('"a" AND (b* OR -c:) NEAR', ["and", "b", "or", "c", "near"]),
        ("窯の温度", ["窯の", "の温", "温度"]),
        ("雨?", ["雨*"]),
        ("ＫＩＬＮ किताब", ["kiln", "किताब"]),
    ],
)
def test_a_questions_terms(typed, terms):
    assert search_terms(typed) == terms


@given(st.text(max_size=60))
def test_a_text_is_indexed_under_each_of_its_own_terms(text):
    assert all(term.removesuffix("*") in indexed(text).lower() for term in search_terms(text) if term.isascii())
    assert not any('"' in term for term in search_terms(text))


@pytest.mark.parametrize(
    ("start", "other", "is_under"),
    [
        ("https://example.org/docs", "http://www.example.org/docs/a", True),
        ("https://example.org/docs/index.html", "https://example.org/docs/b/c", True),
        ("https://example.org/sitemap.xml", "https://example.org/a", True),
        ("https://example.org/docs", "https://example.org/docs-old/a", False),
        ("https://example.org/docs/", "https://example.org/docs/%2e%2e/admin", False),
        ("https://example.org/docs/v1.2", "https://example.org/docs/v1.3", False),
        ("https://example.org/", "https://example.org:8443/", False),
        ("https://example.org/", "https://cdn.example.org/", False),
    ],
)
def test_what_is_under_an_address(start, other, is_under):
    assert Scope(URL(start)).holds(URL(other)) is is_under


def test_a_file_is_cited_under_its_folders_link():
    assert link_to("https://example.org/b", "a/new kiln.md") == "https://example.org/b/a/new%20kiln.md"
    assert link_to("https://example.org/{stem}", "a/kiln.md") == "https://example.org/a/kiln"
    assert link_to("https://example.org/{stem}", "a/index.md") == "https://example.org/a"
    assert link_to("", "a.md") == ""


@pytest.mark.parametrize("text", ["`a[1]`", "```\na[1]\n```", "~~~\na[1]\n~~~", "[2]", "```py\na[1]"])
def test_code_and_other_numbers_cite_nothing(text):
    assert cited_by_number(text, [Source(1, "Kiln")]) == []


def test_fusion_favours_what_both_rankings_find():
    assert list(fused({1: 9, 2: 8, 3: 1}, {4: 0.9, 2: 0.8, 3: 0.1})) == [2, 1, 4, 3]


def test_a_vector_keeps_its_direction_in_bytes():
    assert Vector.of([0.3, -0.4, 0]).cosine(Vector.of([3, -4, 0])) == pytest.approx(1)
    assert Vector.of([1, 0]).cosine(Vector.of([1, 1])) == pytest.approx(0.707, abs=0.01)
    assert Vector.of([0, 0]).cosine(Vector.of([1, 1])) == 0


def test_alike_questions_stand_together_and_first():
    asked = ["Where do I park?", "Is stoneware microwave safe?", "can stoneware go in microwaves"]
    groups = grouped([Gap(question, "", frozenset()) for question in asked])
    assert [[gap.question for gap in group] for group in groups] == [asked[1:], asked[:1]]
