import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.masking import Masker
from bot.core.think_tags import ThinkTags, Withdraw
from bot.core.transcripts import csv_line
from bot.domain.prompts import TextDelta
from bot.domain.tools import wire_name

SECRET = "the-configured-secret"
KEYS = [SECRET, "sk-proj-" + "a1" * 20, "ghp_" + "B2" * 18, "AKIA" + "C3" * 8]


def in_pieces(text, size):
    return [text[at : at + size] for at in range(0, len(text), size)]


@given(
    st.lists(
        st.sampled_from([*KEYS, "the", "sk-", "task-list", "/sk-hynix-posts-record-quarterly-profit/", "🧵"]),
        max_size=8,
    ),
    st.integers(1, 30),
)
def test_secrets_are_masked_in_any_pieces(words, size):
    masker, text = Masker([SECRET]), " ".join(words)
    stream = masker.stream()
    shown = "".join(stream.feed(piece) for piece in in_pieces(text, size)) + stream.feed("", final=True)
    assert shown == masker.mask(text) == " ".join(word[:3] + "•••••" if word in KEYS else word for word in words)


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>plan</think>\n\nHello", "Hello"),
        ("plan</think>Hello", "Hello"),
        ("a stray ` here\n</think>Hello", "Hello"),
        ("```\n</think>\n```", "```\n</think>\n```"),
        ("<think>never closed", ""),
        ("1 < 2 and `<think>` is a tag", "1 < 2 and `<think>` is a tag"),
        ("Models write <think> first.", "Models write <think> first."),
    ],
)
@given(size=st.integers(1, 12))
def test_think_tags_split_anywhere(written, answer, size):
    tags, shown = ThinkTags(), ""
    for piece in [*in_pieces(written, size), ""]:
        for event in tags.feed(piece, final=not piece):
            shown = "" if isinstance(event, Withdraw) else shown + event.text * isinstance(event, TextDelta)
    assert shown == answer


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "\r=1", "＝1"])
def test_no_cell_is_a_formula(cell):
    assert next(csv.reader([csv_line([cell, 'a "b", c'])])) == [f"'{cell}", 'a "b", c']


@given(st.lists(st.text("ab._-é 9", min_size=1, max_size=90), unique=True, max_size=8))
def test_tool_names_become_acceptable_and_stay_distinct(names):
    wired = {wire_name(name) for name in names}
    assert len(wired) == len(names)
    assert all(len(name) <= 64 and name.isascii() and name.replace("-", "_").isidentifier() for name in wired)
