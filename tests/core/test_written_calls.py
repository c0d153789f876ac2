"""A tool call that a model writes as its whole answer is run, and never shown as the answer."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.model.written_calls import CallWatch, WrittenCall, calls_in
from bot.domain.calls import CallState
from bot.domain.prompts import TextDelta
from harness.in_process import until

CALL = '{"name": "calculator", "arguments": {"expression": "6*7"}}'
FORMS = [
    CALL,
    f"\n```json\n{CALL}\n```\n",
    f"<tool_call>\n{CALL}\n</tool_call>",
    f"[TOOL_CALLS][{CALL}]",
    '[TOOL_CALLS]calculator[ARGS]{"expression": "6*7"}',
    '<|python_tag|>{"type": "function", "name": "calculator", "parameters": {"expression": "6*7"}}',
    f'{{"tool_calls": [{{"id": "1", "type": "function", "function": {CALL}}}]}}',
    "<tool_call>\n<function=calculator>\n<parameter=expression>\n6*7\n</parameter>\n</function>\n</tool_call>",
    '<function=calculator>{"expression": "6*7"}</function>',
    '[calculator(expression="6*7")]',
]
ANSWERS = [
    '{"name": "Ada", "age": 36}',
    f"A call looks like this: {CALL}",
    f"```json\n{CALL}\n```\nThat is the form.",
    '```json\n{"name": "weather", "arguments": {}}\n```',
    '{"name": "calculator", "parameters": {}, "description": "Adds"}',
    "[1] says so.",
    "[",
]


@pytest.mark.parametrize("form", FORMS)
@given(size=st.integers(1, 40))
def test_a_call_is_held_back_however_it_is_split(form, size):
    watch = CallWatch()
    assert not any(watch.feed(form[start : start + size]) for start in range(0, len(form), size))
    assert calls_in(watch.held, ["calculator"]) == [WrittenCall("calculator", '{"expression": "6*7"}')]


@pytest.mark.parametrize("between", ["\n", "; ", "</tool_call>\n<tool_call>"])
def test_several_calls_are_all_found(between):
    assert len(calls_in(CALL + between + CALL, ["calculator"])) == 2


PIECES = [*FORMS, "{", "}", "[", "]", '"name":', '"arguments":', '"a"', ",", "f(x=", "{1}", "{[]:1}", ")", "\\ud83d"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_no_text_makes_the_search_for_calls_fail(text):
    assert all(isinstance(call.arguments, str) for call in calls_in(text, ["calculator"]))


@pytest.mark.parametrize("start", ["Hello", '{"name": "Ada", "age"', "```python\n", "[1] ", "<b>", '[{"id"'])
def test_an_ordinary_answer_is_not_held_back(start):
    assert CallWatch().feed(start) == start


@pytest.mark.slow
@pytest.mark.parametrize("answer", ANSWERS)
async def test_an_answer_that_only_resembles_a_call_is_posted_whole(chat, answer):
    chat.start(tools=("calculator",))
    chat.model.will(*map(TextDelta, answer))
    turn = await chat.ask()
    assert (turn.text, turn.calls, turn.remarks) == (answer, [], ())


async def test_a_written_call_is_run_and_its_text_never_shows(chat):
    chat.start(tools=("calculator",))
    go_on = asyncio.Event()
    chat.model.will(TextDelta(f"<think>Multiply.</think>{CALL}"), go_on)
    chat.model.will(TextDelta("It is 42."))
    await chat.send("6 times 7?")
    await until(lambda: chat.model.prompts)
    assert [live.turn.text for live in chat.core.dispatcher.live] == [""]
    go_on.set()
    turn = await chat.answer()
    assert (turn.text, [call.result for call in turn.calls]) == ("It is 42.", ["42"])


async def test_the_model_is_told_of_broken_json_in_a_written_call(chat):
    chat.start(tools=("calculator",))
    chat.model.will(TextDelta('{"name": "calculator", "arguments": {"expression": 6*7}}'))
    turn = await chat.ask()
    assert turn.text == "Fine." and turn.calls[0].state is CallState.FAILED and "JSON" in turn.calls[0].result


async def test_a_written_call_of_a_tool_that_is_not_offered_is_explained(chat):
    chat.start()
    chat.model.will(TextDelta(CALL))
    turn = await chat.ask()
    assert not turn.calls and "nothing was run" in str(turn.remarks[0])
