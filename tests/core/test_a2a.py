"""An agent that speaks A2A: its card, what members see of a task, questions, and cancelling."""

import asyncio

import pytest

from bot.backends.a2a import client
from bot.backends.a2a.cards import card_addresses, endpoint_in
from bot.domain.agents import Agent, Provider
from bot.domain.turns import TurnState
from bot.domain.usage import Usage
from harness.in_process import until
from rig.remote_agents import CARD_PATH, artifact, card, remote_agent, status, task

DONE = status("COMPLETED")
ASKS = [task("SUBMITTED"), artifact("Draft."), status("INPUT_REQUIRED", "Which branch?")]
CSV = {"raw": "YSxi", "filename": "loans.csv", "mediaType": "text/csv"}


def start(chat, remote, **settings):
    chat.start("openai", others=[Agent("agent", Provider("own", "a2a", f"{remote.url}/", "the-key"), **settings)])


@pytest.fixture
async def remote(chat, monkeypatch):
    monkeypatch.setattr(client, "_FIRST_POLL", 0.001)
    async with remote_agent() as remote:
        remote.cards[CARD_PATH] = card(f"{remote.url}/rpc")
        remote.otherwise = [task("SUBMITTED"), artifact("Fine."), DONE]
        start(chat, remote)
        yield remote


def methods(remote):
    return [request["method"] for request in remote.requests]


def messages(remote):
    return [request["params"]["message"] for request in remote.requests]


def working(*parts):
    return status("WORKING", *parts)


@pytest.mark.parametrize(
    ("updates", "text"),
    [
        ([artifact("We "), artifact("are ", "open.", append=True), DONE], "We are open."),
        ([artifact("Tuesday."), artifact("Thursday."), DONE], "Thursday."),
        ([artifact("A"), artifact("B", name="other"), artifact("a", append=True), DONE], "Aa\n\nB"),
        ([working("Searching..."), artifact("Found."), working("Tidying up..."), DONE], "Found."),
        ([working("At "), working("ten."), artifact("At ten."), status("COMPLETED", "At ten.")], "At ten."),
        ([working("At "), working("ten."), DONE], "At ten."),
        ([working("Searching..."), status("COMPLETED", "Found.")], "Found."),
        ([artifact({"data": {"shelf": "`F`"}}), DONE], '```json\n{\n  "shelf": "\\u0060F\\u0060"\n}\n```\n'),
        ([artifact({"url": "https://a.example/b", "filename": "b"}), DONE], "b: https://a.example/b\n"),
    ],
)
async def test_the_answer_is_shown_once_wherever_the_agent_puts_it(chat, remote, updates, text):
    remote.will([task("SUBMITTED"), *updates])
    turn = await chat.ask()
    assert (turn.state, turn.text) == (TurnState.DONE, text)
    path, headers = remote.posts[0]
    assert (path, headers["A2A-Version"], headers["Authorization"]) == ("/rpc", "1.0", "Bearer the-key")


async def test_adks_calls_become_cards_its_thoughts_stay_hidden_and_its_tokens_count(chat, remote):
    def marked(kind, **data):
        return {"data": {"id": "k", "name": "find"} | data, "metadata": {"adk_type": kind}}

    def counted(event):
        return {"adk_event_id": event, "adk_usage_metadata": {"promptTokenCount": 50.0, "candidatesTokenCount": 7.0}}

    thought = {"text": "Hm.", "metadata": {"adk_thought": True}}
    remote.will(
        [
            status("WORKING", thought, "Looking.", marked("function_call", args={"a": "Dune"}), metadata=counted("1")),
            working(marked("function_response", response={"shelf": 12})),
            status("WORKING", "Found.", metadata=counted("2")),
            artifact("Found.", CSV),
            status("COMPLETED", metadata=counted("2")),
        ]
    )
    turn = await chat.ask()
    call, attachments = turn.calls
    assert turn.text == "Looking.\n\nFound." and (call.name, call.query, call.result) == (
        "find",
        "Dune",
        '{"shelf": 12}',
    )
    assert [(file.name, file.data) for file in attachments.files] == [("loans.csv", b"a,b")]
    assert turn.usage == {"": Usage(input=100, output=14)}


async def test_version_0_3_has_its_own_names(chat, remote):
    remote.cards[CARD_PATH] = {"url": remote.url, "capabilities": {"streaming": True}}
    file = {"kind": "file", "file": {"bytes": "YSxi", "name": "loans.csv"}}
    results = [
        {
            "kind": "artifact-update",
            "artifact": {"artifactId": "a", "parts": [{"kind": "text", "text": "Here."}, file]},
        },
        {"kind": "status-update", "status": {"state": "completed"}},
    ]
    remote.will([{"result": result} for result in results])
    turn = await chat.ask()
    assert (turn.text, turn.calls[0].files[0].data) == ("Here.", b"a,b")
    assert methods(remote) == ["message/stream"] and "A2A-Version" not in remote.posts[0][1]
    assert (messages(remote)[0]["role"], messages(remote)[0]["parts"]) == (
        "user",
        [{"kind": "text", "text": "alice: hi"}],
    )


async def test_an_agent_without_streaming_is_asked_for_its_task_until_that_ends(chat, remote):
    def so_far(state, *pieces):
        artifacts = [{"artifactId": "a", "parts": [{"text": piece} for piece in pieces]}]
        return {"result": task(state, artifacts=artifacts)["result"]["task"]}

    remote.cards[CARD_PATH] = card(remote.url, streaming=False)
    remote.will(
        task("SUBMITTED"), so_far("WORKING", "We "), so_far("WORKING", "We "), so_far("COMPLETED", "We ", "do.")
    )
    assert (await chat.ask()).text == "We do."
    assert methods(remote) == ["SendMessage", "GetTask", "GetTask", "GetTask"]


async def test_a_task_that_stops_changing_is_given_up_and_cancelled(chat, remote):
    start(chat, remote, stream=False, idle_timeout=0.3)
    remote.otherwise = task("WORKING")
    assert (await chat.ask()).state is TurnState.FAILED
    assert methods(remote).count("SendMessage") == 1 and methods(remote)[-1] == "CancelTask"


@pytest.mark.parametrize("streams", [True, False])
async def test_stop_cancels_the_task(chat, remote, streams):
    start(chat, remote, stream=streams)
    remote.otherwise = busy = task("WORKING", "Counting.")
    remote.will([busy, asyncio.Event()] if streams else busy)
    await chat.send("count")
    live = await until(lambda: chat.core.dispatcher.running_in(chat.place.id))
    await until(lambda: live.turn.text)
    await chat.core.dispatcher.stop(live)
    assert [request["params"] for request in remote.requests if request["method"] == "CancelTask"] == [{"id": "task"}]


async def test_only_the_reply_goes_to_the_task_that_asked_and_what_it_had_shown_is_not_repeated(chat, remote):
    as_it_was = task(
        "INPUT_REQUIRED", "Which branch?", artifacts=[{"artifactId": "answer", "parts": [{"text": "Draft."}]}]
    )
    remote.will(ASKS, [as_it_was, status("COMPLETED", "Reserved.")])
    assert [(await chat.ask(text)).text for text in ("reserve", "Harbour", "thanks")] == [
        "Draft.\n\nWhich branch?",
        "Reserved.",
        "Fine.",
    ]
    assert [(it.get("contextId"), it.get("taskId"), it["parts"][0]["text"]) for it in messages(remote)] == [
        (None, None, "alice: reserve"),
        ("context", "task", "Harbour"),
        ("context", None, "alice: thanks"),
    ]


async def test_a_reply_to_a_forgotten_task_starts_afresh_with_the_history(chat, remote):
    answer = remote.otherwise
    await chat.ask("teal")
    remote.will(ASKS)
    await chat.ask("reserve")
    forgotten = {"error": {"code": -32001, "message": "Task not found"}}
    remote.otherwise = lambda request: forgotten if "taskId" in request["params"]["message"] else answer
    assert (await chat.ask("Harbour")).text == "Fine."
    last = messages(remote)[-1]
    assert "contextId" not in last and all(words in str(last) for words in ("teal", "Which branch?", "Harbour"))


@pytest.mark.parametrize("state", ["FAILED", "REJECTED", "CANCELED"])
async def test_a_task_that_ends_badly_gives_its_reason(chat, remote, state):
    remote.will([task("SUBMITTED"), artifact("So far"), status(state, "the index is away")])
    turn = await chat.ask()
    assert (turn.state, turn.text) == (TurnState.FAILED, "So far") and "the index is away" in str(turn.notice)
    assert methods(remote) == ["SendStreamingMessage"]


@pytest.mark.parametrize(
    ("served", "said"),
    [
        (404, "no A2A card"),
        (401, "refused the API key"),
        ({"url": "http://a.example", "preferredTransport": "GRPC"}, "no JSON-RPC"),
        ({"supportedInterfaces": [1]}, "not in the format"),
    ],
)
async def test_a_card_that_cannot_be_used_is_named_as_the_cause(chat, remote, served, said):
    remote.cards[CARD_PATH] = served
    assert said in str((await chat.ask()).notice) and not remote.requests


@pytest.mark.parametrize(
    ("base_url", "found_at", "named", "expected"),
    [
        ("https://a.example/", 0, "https://a.example/rpc", "https://a.example/rpc"),
        ("https://a.example/", 0, "http://other.example:8000/rpc", "https://a.example/rpc"),
        ("https://a.example/", 0, "https://b.example//c.example/", "https://a.example//c.example/"),
        ("https://a.example/desk", 0, "https://a.example/desk/rpc", "https://a.example/desk/rpc"),
        ("https://a.example/desk", 0, "http://inside.example/", "https://a.example/desk"),
        ("https://a.example/desk?k=1", 2, "https://a.example/desk2", "https://a.example/desk?k=1"),
        ("https://a.example/cards/desk.json", 0, "https://a.example/rpc", "https://a.example/rpc"),
    ],
)
def test_requests_stay_at_the_owners_origin_whatever_the_card_names(base_url, found_at, named, expected):
    provider = Provider("own", "a2a", base_url)
    assert endpoint_in(card(named), provider, list(card_addresses(provider))[found_at]).address == expected
