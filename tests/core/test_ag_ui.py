"""An agent that speaks AG-UI: what members see of a run, the bot's tools, approvals and questions."""

import base64
import json

import pytest

from bot.domain.agents import Agent, Provider
from bot.domain.calls import CallState
from bot.domain.records import Action
from bot.domain.rules import Rule
from bot.domain.turns import TurnState
from bot.domain.usage import Usage
from harness.in_process import MOD, until, viewing
from rig.remote_agents import calls, finishes, remote_agent, returns, says

HOLDS = [*calls("k", "refund", order=7), finishes({"id": "i", "reason": "tool_call", "toolCallId": "k"})]


@pytest.fixture
async def remote(chat):
    async with remote_agent() as remote:
        provider = Provider("own", "ag-ui", f"{remote.url}/agent/")
        params = {"forwardedProps": {"shop": 1}}
        chat.start("openai", others=[Agent("agent", provider, tools=("calculator",), params=params)])
        remote.otherwise = lambda request: [says("Fine."), finishes()]
        yield remote


def snapshot(*messages):
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}


def results_in(request):
    return {message["toolCallId"]: message["content"] for message in request["messages"] if message["role"] == "tool"}


async def held_call(chat):
    live = await until(lambda: chat.core.dispatcher.running_in(chat.place.id))
    return await until(lambda: next((call for call in live.saved.calls if call.state is CallState.WAITING), None))


async def test_a_run_shows_text_and_calls_hides_reasoning_and_counts_tokens(chat, remote):
    usage = [{"inputTokens": 50, "cachedInputTokens": 20, "outputTokens": 5}, {"inputTokens": 10, "outputTokens": 1}]
    thought = {"type": "REASONING_MESSAGE_CONTENT", "delta": "Hm."}
    run = [thought, says("Looking."), *calls("k", "find", title="Dune"), returns("k", "F-12"), says("A."), says("B.")]
    remote.will([*run, {"type": "STATE_SNAPSHOT"}, finishes(usage=usage)])
    turn = await chat.ask()
    assert (turn.state, turn.text) == (TurnState.DONE, "Looking.\n\nA.\n\nB.")
    assert [(call.name, call.query, call.result, call.by_provider) for call in turn.calls] == [
        ("find", "Dune", "F-12", True)
    ]
    assert turn.usage == {"": Usage(input=40, cache_read=20, output=6)}
    assert remote.posts[0][0] == "/agent/"


async def test_later_chunks_need_no_id(chat, remote):
    text = [{"messageId": "m", "delta": "On"}, {"delta": "e."}]
    call = [{"toolCallId": "k", "toolCallName": "find", "delta": '{"a":'}, {"delta": "1}"}]
    run = [chunk | {"type": "TEXT_MESSAGE_CHUNK"} for chunk in text] + [c | {"type": "TOOL_CALL_CHUNK"} for c in call]
    remote.will([*run, returns("k", "x"), finishes()])
    turn = await chat.ask()
    assert (turn.text, turn.calls[0].arguments) == ("One.", '{"a":1}')


DATA = b"\xff\xfe\xfd table"


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([{"kind": "binary", "media_type": "text/csv", "data": base64.urlsafe_b64encode(DATA).decode()}]),
        [
            {
                "type": "document",
                "source": {"type": "data", "mimeType": "text/csv", "value": base64.b64encode(DATA).decode()},
            }
        ],
    ],
    ids=["pydantic-ai's", "a part"],
)
async def test_a_file_in_a_result_is_attached_and_its_bytes_leave_the_text(chat, remote, content):
    remote.will([*calls("k", "export"), returns("k", content), finishes()])
    (call,) = (await chat.ask()).calls
    assert [(file.name, file.data) for file in call.files] == [("file.csv", DATA)]
    assert "text/csv" in call.result and "IHRhYmxl" not in call.result


async def test_the_bot_runs_only_its_own_call_and_sends_both_results_back(chat, remote):
    both = [*calls("a", "find", "m"), *calls("b", "calculator", "m", expression="17*23")]
    remote.will([*both, returns("a", "F-12", "r"), finishes()])
    assert (await chat.ask()).text == "Fine."
    first, second = remote.requests
    assert [tool["name"] for tool in first["tools"]] == ["calculator"] and second["threadId"] == first["threadId"]
    assert results_in(second) == {"a": "F-12", "b": "391"}
    assert [message["id"] for message in second["messages"][1:3]] == ["m", "r"]


async def test_a_snapshot_adds_only_what_was_not_streamed_and_its_ids_are_adopted(chat, remote):
    def run(request):
        again = {"id": "final", "role": "assistant", "content": "Streamed."}
        call = {"id": "k", "function": {"name": "find", "arguments": "{}"}}
        unstreamed = [
            {"id": "caller", "role": "assistant", "toolCalls": [call]},
            {"id": "result", "role": "tool", "toolCallId": "k", "content": "F-12"},
            {"id": "last", "role": "assistant", "content": "Written by a node."},
        ]
        return [says("Streamed."), snapshot(*request["messages"], again, *unstreamed), finishes()]

    await chat.ask()
    remote.will(run)
    turn = await chat.ask()
    assert turn.text == "Streamed.\n\nWritten by a node." and turn.calls[0].result == "F-12"
    await chat.ask()
    assert [message["id"] for message in remote.requests[-1]["messages"][3:7]] == ["final", "caller", "result", "last"]


@pytest.mark.parametrize("kept", [[], [{"content": "rewritten"}]], ids=["dropped", "rewritten"])
async def test_a_message_that_the_agent_no_longer_holds_as_it_was_is_not_sent_again(chat, remote, kept):
    def run(request):
        first, *rest = request["messages"]
        return [snapshot(*(first | change for change in kept), *rest), says("Two."), finishes()]

    await chat.ask("teal")
    remote.will(run)
    await chat.ask()
    await chat.ask()
    assert "teal" not in str(remote.requests[-1]) and "Two." in str(remote.requests[-1])


@pytest.mark.both_engines
async def test_a_held_call_waits_across_a_restart_and_is_resumed_without_a_result(chat, remote):
    remote.will(HOLDS, [returns("k", "Refunded."), finishes()])
    await chat.send("refund it")
    call = await held_call(chat)
    await chat.restart()
    await chat.core.moderation.decide(viewing(MOD), call.id, Action.APPROVE)
    turn = await chat.answer()
    assert turn.state is TurnState.DONE and [(c.state, c.result) for c in turn.calls] == [(CallState.DONE, "Refunded.")]
    first, second = remote.requests
    assert second["resume"] == [{"interruptId": "i", "status": "resolved", "payload": {"approved": True}}]
    assert second["threadId"] == first["threadId"] and results_in(second) == {}
    await chat.ask()
    assert results_in(remote.requests[-1]) == {"k": "Refunded."} and "resume" not in remote.requests[-1]


@pytest.mark.parametrize("by_rule", [False, True])
async def test_a_denied_call_is_resumed_as_denied_and_stays_so(chat, remote, by_rule):
    remote.will(HOLDS, [returns("k", "The tool call was denied."), says("Sorry."), finishes()])
    if by_rule:
        await chat.core.servers.set_tool_rule(MOD, "refund", Rule.DENY)
    await chat.send("refund it")
    if not by_rule:
        await chat.core.moderation.decide(viewing(MOD), (await held_call(chat)).id, Action.DENY)
    (call,) = (await chat.answer()).calls
    assert call.state is CallState.DENIED and results_in(remote.requests[1]) == {}
    assert remote.requests[1]["resume"][0]["payload"] == {"approved": False, "reason": call.result}


async def test_an_edit_during_an_approval_still_resumes_but_the_next_turn_starts_afresh(chat, remote):
    regretted = await chat.send("my code is 4417")
    await chat.answer()
    remote.will(HOLDS, [returns("k", "Refunded."), finishes()])
    await chat.send("refund it")
    call = await held_call(chat)
    await chat.core.eraser.delete_message(regretted.id)
    await chat.core.moderation.decide(viewing(MOD), call.id, Action.APPROVE)
    await chat.answer()
    await chat.ask()
    _, held, resumed, later = remote.requests
    assert held["threadId"] == resumed["threadId"] != later["threadId"] and "4417" not in str([resumed, later])


async def test_langchains_held_actions_get_a_decision_each(chat, remote):
    actions = [{"name": "refund", "args": {"order": order}} for order in (2, 1)]
    custom = {"type": "CUSTOM", "name": "on_interrupt", "value": json.dumps({"action_requests": actions})}
    remote.will([*calls("a", "refund", order=1), *calls("b", "refund", order=2), custom, finishes()])
    await chat.send("refund both")
    await held_call(chat)
    one, two = chat.core.dispatcher.running_in(chat.place.id).turn.calls
    await chat.core.moderation.decide(viewing(MOD), one.id, Action.APPROVE)
    await chat.core.moderation.decide(viewing(MOD), two.id, Action.DENY)
    await chat.answer()
    decisions = remote.requests[1]["forwardedProps"]["command"]["resume"]["decisions"]
    assert [decision["type"] for decision in decisions] == ["reject", "approve"]


async def test_an_approval_for_an_unseen_call_is_never_left_to_a_members_reply(chat, remote):
    remote.will([finishes({"id": "i", "reason": "tool_call", "toolCallId": "unseen"})])
    assert (await chat.ask()).state is TurnState.FAILED
    await chat.ask("yes")
    assert "resume" not in remote.requests[-1]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (
            [finishes({"id": "i", "reason": "input_required", "message": "Which branch?"})],
            {"resume": [{"interruptId": "i", "status": "resolved", "payload": "Harbour"}]},
        ),
        (
            [{"type": "CUSTOM", "name": "on_interrupt", "value": "Which branch?"}, finishes()],
            {"forwardedProps": {"shop": 1, "command": {"resume": "Harbour"}}},
        ),
    ],
    ids=["an interrupt", "LangGraph's event"],
)
async def test_the_next_message_answers_a_question_that_came_from_inside_a_tool(chat, remote, ending, expected):
    remote.will([*calls("k", "reserve", title="Emma"), *ending], [returns("k", "Reserved."), finishes()])
    assert (await chat.ask()).text == "Which branch?"
    (call,) = (await chat.ask("Harbour")).calls
    assert (call.name, call.query, call.result) == ("reserve", "Emma", "Reserved.")
    await chat.ask()
    _, resumed, later = remote.requests
    assert resumed | expected == resumed and results_in(resumed) == {}
    assert str(later).count("'reserve'") == 1 and later | expected != later


@pytest.mark.parametrize(
    ("reply", "said"),
    [({"detail": "wrong door"}, "other than AG-UI"), (307, "final slash"), ([{"type": "TOOL_CALL_RESULT"}], "format")],
)
async def test_an_address_that_is_no_ag_ui_agent_is_named_as_the_cause(chat, remote, reply, said):
    remote.will(reply)
    assert said in str((await chat.ask()).notice) and len(remote.requests) == 1
