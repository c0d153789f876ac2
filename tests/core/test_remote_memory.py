"""In either protocol, a remote agent reads each message once and as it now is, and is never set to work twice."""

import asyncio
import json
from collections import defaultdict
from uuid import uuid4

import pytest

from bot.domain.agents import Agent, Provider
from bot.domain.places import Pick
from bot.domain.records import Action
from bot.domain.turns import TurnState
from harness.in_process import ALICE, BOB, until
from rig.remote_agents import CARD_PATH, CUT, artifact, card, finishes, remote_agent, says, status, task
from rig.script import Refuse

ERROR = {"type": "RUN_ERROR", "message": "overloaded", "error": {"code": -32603, "message": "overloaded"}}  # in both


class Memory:
    """Plays an agent that adds each message with a new id to a conversation of its own, and removes none."""

    def __init__(self, kind):
        self.kind = kind
        self.conversations = defaultdict(dict)
        self.read = ""  # by its model, for the latest request
        self.answers = 0

    def __call__(self, request):
        if self.kind == "ag-ui":
            key, new = request["threadId"], {message["id"]: message for message in request["messages"]}
        else:
            message = request["params"]["message"]
            key, new = message.get("contextId") or str(uuid4()), {message["messageId"]: message}
        held = self.conversations[key] = new | self.conversations[key]
        self.read = json.dumps([it.get("content") or it.get("parts") for it in held.values()])
        self.answers += 1
        held[own_id := str(uuid4())] = {"content": (text := f"Answer {self.answers}.")}
        if self.kind == "ag-ui":
            return [says(text, own_id), finishes()]
        return [task("SUBMITTED", context=key), artifact(text), status("COMPLETED")]

    def counts(self, *texts):
        return [self.read.count(text) for text in texts]

    @property
    def has_begun(self):
        return {"type": "RUN_STARTED"} if self.kind == "ag-ui" else task("SUBMITTED")


@pytest.fixture(params=["ag-ui", "a2a"])
async def remote(request, chat):
    async with remote_agent() as remote:
        remote.cards[CARD_PATH] = card(remote.url)
        remote.otherwise = Memory(request.param)
        chat.start("openai", others=[Agent("agent", Provider("own", request.param, remote.url), fallback=("open",))])
        yield remote


@pytest.fixture
def memory(remote):
    return remote.otherwise


def sent(remote):
    return [request for request in remote.requests if request.get("method") != "CancelTask"]


async def test_one_conversation_lasts_through_members_and_restarts(chat, memory):
    await chat.ask("teal")
    await chat.ask("plum", by=BOB)
    await chat.restart()
    await chat.ask("which?")
    assert memory.counts("alice: teal", "Answer 1.", "bob: plum", "Answer 2.", "which?") == [1] * 5
    assert len(memory.conversations) == 1


@pytest.mark.slow
@pytest.mark.parametrize("change", ["delete", "hide", "forget", "reset"])
async def test_what_has_left_the_history_is_gone_from_what_the_agent_reads(chat, memory, change):
    await chat.ask("teal")
    message = await chat.send("4417", by=BOB)
    turn = await chat.answer()
    changes = {
        "delete": (lambda: chat.core.eraser.delete_message(message.id), [1, 0, 1]),
        "hide": (lambda: chat.review(turn.id, Action.HIDE), [1, 1, 0]),
        "forget": (lambda: chat.core.eraser.forget(BOB.member.id), [1, 0, 0]),
        "reset": (lambda: chat.core.controls.reset(ALICE, chat.place), [0, 0, 0]),
    }
    make, expected = changes[change]
    await make()
    await chat.ask()
    assert memory.counts("teal", "4417", "Answer 2.") == expected


@pytest.mark.slow
@pytest.mark.parametrize("had_failed", [False, True])
async def test_a_retry_starts_afresh_and_the_next_turn_goes_on_from_it(chat, remote, memory, had_failed):
    await chat.ask("teal")
    if had_failed:
        remote.will(lambda request: memory(request) and [memory.has_begun, ERROR])
    await chat.ask("plum")
    await chat.core.controls.retry(ALICE, chat.place)
    await chat.answer()
    await chat.ask()
    assert memory.counts("teal", "plum", "Answer 2.", "Answer 3.") == [1, 1, 0, 1] and len(memory.conversations) == 2


async def test_the_agent_learns_what_another_has_answered_meanwhile(chat, memory):
    await chat.ask("teal")
    await chat.core.controls.choose(ALICE, chat.place, Pick("open"))
    await chat.ask("plum")
    await chat.core.controls.choose(ALICE, chat.place, Pick("agent"))
    await chat.ask()
    await chat.ask()
    assert memory.counts("teal", "Answer 1.", "plum", "Fine.") == [1] * 4 and len(memory.conversations) == 2


@pytest.mark.slow
@pytest.mark.parametrize("failure", ["500", "502", "cut", "error"])
async def test_work_that_may_have_begun_is_neither_sent_again_nor_given_to_a_fallback(chat, remote, memory, failure):
    await chat.ask("word " * 800)  # a history that could be shortened
    remote.will({"500": 500, "502": 502, "cut": [memory.has_begun, CUT], "error": [ERROR]}[failure], {"result": {}})
    turn = await chat.ask()
    assert turn.state is TurnState.FAILED and "may have" in str(turn.notice)
    assert len(sent(remote)) == 2 and not chat.backend.requests


async def test_work_that_a_restart_cut_off_is_not_sent_again(chat, remote, memory):
    remote.will([memory.has_begun, asyncio.Event()], {"result": {}})
    await chat.send("order it")
    await until(lambda: remote.requests)
    await chat.restart()
    assert (await chat.answer()).state is TurnState.INTERRUPTED and len(sent(remote)) == 1


async def test_an_agent_that_surely_took_nothing_on_falls_back(chat, remote):
    remote.otherwise = 503
    assert (await chat.ask()).agent == "open"


async def test_a_remote_agent_can_be_the_fallback(chat, remote, memory):
    spare = Agent("spare", Provider("own", memory.kind, remote.url))
    chat.start("openai", fallback=("spare",), tools=("calculator",), others=[spare])
    await chat.ask("teal")
    chat.backend.will(Refuse(401))
    assert (await chat.ask()).text == "Answer 1." and memory.counts("teal", "Fine.") == [1, 1]
