"""The words under which passages are found, and other small parts of the knowledge."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from bot.domain.answers import cited_by_number
from bot.domain.records import Gap
from bot.domain.turns import Source
from bot.features.knowledge.sources.addresses import Scope
from bot.parsing.worker import pages
from bot.store.knowledge.gaps import grouped
from bot.store.knowledge.terms import indexed, search_terms
from bot.store.knowledge.vectors import Vector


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


@pytest.mark.parametrize("text", ["`a[1]`", "```\na[1]\n```", "~~~\na[1]\n~~~", "[2]", "```py\na[1]"])
def test_code_and_other_numbers_cite_nothing(text):
    assert cited_by_number(text, [Source(1, "Kiln")]) == []


def test_a_vector_keeps_its_direction_in_bytes():
    assert Vector.of([0.3, -0.4, 0]).cosine(Vector.of([3, -4, 0])) == pytest.approx(1)
    assert Vector.of([1, 0]).cosine(Vector.of([1, 1])) == pytest.approx(0.707, abs=0.01)
    assert Vector.of([0, 0]).cosine(Vector.of([1, 1])) == pytest.approx(0, abs=0.001)


def test_alike_questions_stand_together_and_first():
    asked = ["Where do I park?", "Is stoneware microwave safe?", "can stoneware go in microwaves"]
    groups = grouped([Gap(question, "", frozenset()) for question in asked])
    assert [[gap.question for gap in group] for group in groups] == [asked[1:], asked[:1]]
