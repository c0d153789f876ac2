import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.masking import Masker
from bot.core.model.think_tags import ThinkTags, Withdraw
from bot.core.services.call_exports import csv_line
from bot.domain.prompts import TextDelta
from bot.domain.tools import api_name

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


def without_thoughts(written, size):
    tags, shown = ThinkTags(), ""
    for piece in [*in_pieces(written, size), ""]:
        for event in tags.feed(piece, final=not piece):
            if isinstance(event, Withdraw):
                shown = ""
            elif isinstance(event, TextDelta):
                shown += event.text
    return shown + tags.release_doubtful()


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("<think>plan</think>\n\nHello", "Hello"),
        ("<think> let me see </think> it is 4", "it is 4"),
        ("<thought>plan</thought>Hello", "Hello"),
        ("<thinking>\nplan\n</think>Hello", "Hello"),
        ("<reasoning>plan</reasoning>Hello", "Hello"),
        ("<seed:think>plan</seed:think>Hello", "Hello"),
        ("[THINK]plan[/THINK]Hello [1]", "Hello [1]"),
        ("◁think▷plan◁/think▷Hello", "Hello"),
        ("<|channel>thought\nplan<channel|>Hello", "Hello"),
        ("<|channel|>analysis<|message|>plan<|end|><|start|>assistant<|channel|>final<|message|>Hello", "Hello"),
        ("One.\n<think>more</think>\nTwo.", "One.\nTwo."),
        ("Let me see. <think>plan</think> Four.", "Let me see.  Four."),
        ("<think>They ask what the </think> tag does.</think>It ends a thought.", "It ends a thought."),
        ("plan</think>Hello", "Hello"),
        ("So I plan.\n</think>\n\nHello", "Hello"),
        ("a stray ` here\n</think>Hello", "Hello"),
        ("<think>never closed", ""),
        ("<think>我想一下</think>你好", "你好"),
        ("我想一下。</think>你好", "你好"),
        ("所以是四</think>\n\n四。", "四。"),
        ("so it is 4 </think>\n\nFour.", "Four."),
        ("They ask about <think> tags.\n</think>\n\nHello", "Hello"),
        ("Let me check: <thinking>plan</thinking> Four.", "Let me check:  Four."),
        ("好的<think>我想一下</think>答案", "好的答案"),
        ("<think>...plan</think>Hello", "Hello"),
        ("<think>so say </think> and that is 4.", " and that is 4."),
    ],
)
@given(size=st.integers(1, 12))
def test_thoughts_stay_hidden_however_their_tags_are_split(written, answer, size):
    assert without_thoughts(written, size) == answer


@pytest.mark.parametrize(
    "written",
    [
        "```\n</think>\n```",
        "1 < 2 and `<think>` is a tag",
        "Models write <think> first.",
        "They reason between <think> and </think>, and then answer.",
        "Use <thought>...</thought> or <think>your reasoning</think> for that.",
        "The thought ends at </think> before the answer.",
        'It writes "<think>" and later "</think>".',
        "<think> and </think> are tags.",
        "- <think> opens it\n- </think> closes it",
        "<think> ist ein Tag.",
        "Two exist.\n\n1. <think> for opening\n2. </think> for closing",
        "There is one:\n\n<thought>\n\nIt marks reasoning.",
        "The closing tag is:\n</think>\nThat is all.",
        "It sits between <think> and </think>\n\nNext.",
        "| <think> | Opens |\n| </think> | Closes |",
        "模型使用<think>和</think>标签。",
    ],
)
@given(size=st.integers(1, 12))
def test_a_tag_that_is_only_mentioned_loses_no_words(written, size):
    assert without_thoughts(written, size) == written


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<th", "[", " and", "A", " ", ".", "\n", "`"])), st.integers(1, 9)
)
def test_where_the_pieces_fall_changes_nothing(bits, size):
    written = "".join(bits)
    assert without_thoughts(written, size) == without_thoughts(written, len(written) + 1)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "  =1", "\r=1", "＝1"])
def test_no_cell_is_a_formula(cell):
    assert next(csv.reader([csv_line([cell, 'a "b", c'])])) == [f"'{cell}", 'a "b", c']


@given(st.lists(st.text("ab._-é 9", min_size=1, max_size=90), unique=True, max_size=8))
def test_tool_names_become_acceptable_and_stay_distinct(names):
    wired = {api_name(name) for name in names}
    assert len(wired) == len(names)
    assert all(len(name) <= 64 and name.isascii() and name.replace("-", "_").isidentifier() for name in wired)
