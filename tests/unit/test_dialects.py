"""Every stream here is synthetic: written by hand, after what providers are known to send."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.backends.client import DIALECTS, dialect_for
from bot.backends.decoder import Decoder
from bot.backends.framing import MAX_FRAME
from bot.core.live import LiveTurn
from bot.core.masking import Masker
from bot.core.model.turn_builder import MAX_REPLY, TurnBuilder
from bot.domain.agents import Agent, Provider
from bot.domain.calls import CallState
from bot.domain.errors import ProviderError
from bot.domain.history import Conversation, Message
from bot.domain.members import Member
from bot.domain.prompts import Cause, Prompt, TextDelta
from bot.domain.tools import Tool
from bot.domain.turns import Break, Text, Turn
from rig import dialects as rig
from rig import script

ALICE = Member(1, "alice")
TURN = Turn(2, 1, 1, ALICE, "agent", "model", "own")
QUESTION = Message(1, ALICE, "hi", turn_id=2)


def prompt_for(kind, *history, provider="own", base_url=""):
    agent = Agent("agent", Provider(provider, kind, base_url), agent_id="id")
    return Prompt(agent, "model", "system", (QUESTION, *(history or [TURN])), (Tool("f", "", {}, None),))


def reading_of(kind, *chunks):
    live = LiveTurn(Conversation(1, 1, 1, 1, "agent", "model"), TURN)
    dialect = dialect_for(kind)(prompt_for(kind))
    dialect.request()
    builder, decoder = TurnBuilder(live, Masker(()), {}, 0), Decoder(dialect, whole=False)
    for number, chunk in enumerate([*chunks, b""]):
        for event in decoder.feed(chunk, final=number == len(chunks)):
            builder.take(event)
    builder.close(complete=True)
    return live.turn, builder.ending


def sse(*events):
    return "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events).encode()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def call(name=None, arguments=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def chat(*events):
    return reading_of("openai", sse(*events, "[DONE]"))[0]


def holoworld(*chunks):
    return reading_of("holoworld", "\n\n".join(map(json.dumps, [*chunks, {"type": "end"}])).encode())[0]


def anthropic(*blocks, stop="end_turn"):
    events = []
    for index, (block, *deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events += [{"type": "ping"}, {"type": "content_block_stop", "index": index}]
    return reading_of("anthropic", sse(*events, {"type": "message_delta", "delta": {"stop_reason": stop}}))


def request_after(kind, turn, provider="own"):
    parts = [
        replace(p, result="r", state=CallState.DONE) if p in turn.calls and not p.settled else p for p in turn.parts
    ]
    return dialect_for(kind)(prompt_for(kind, replace(turn, parts=(*parts, Break())), provider=provider)).request()


def called(turn):
    return [(c.name, c.arguments) for c in turn.calls]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in DIALECTS if kind.removeprefix("openai-") in rig.DIALECTS])
@given(size=st.integers(1, 50), newline=st.sampled_from(["\n", "\r\n"]), bom=st.booleans(), last_blank=st.booleans())
def test_any_split_of_the_bytes_gives_the_same_turn(kind, size, newline, bom, last_blank):
    text, arguments = "naïve 日本語 🧵 a\u2028b\x85 [DONE] [END] data: x", '{"q":"é🧵"}'
    writer = rig.DIALECTS[kind.removeprefix("openai-")]()
    tool = script.Tool("f", arguments, "found" if kind == "holoworld" else None, "id1")
    frames = [*writer.text(text, thinking=False), *writer.tool(tool), *writer.end()]
    body = "".join(frame for frame in frames if isinstance(frame, str))
    data = ("\ufeff" * bom + (body if last_blank else body.rstrip()).replace("\n", newline)).encode()
    turn, _ = reading_of(kind, *(data[at : at + size] for at in range(0, len(data), size)))
    assert (turn.text, called(turn)) == (text, [("f", arguments)])


def test_a_frame_or_a_reply_past_its_limit_is_refused():
    with pytest.raises(ProviderError, match="frame that is too large"):
        reading_of("openai", b"data: " + b"x" * (MAX_FRAME + 1))
    with pytest.raises(ProviderError, match="too long"):
        chat(*[delta(content="x" * (MAX_REPLY // 2))] * 3)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([call("f", "{}", id="a"), call("g", "[", id="b"), call(None, "]")], id="no index"),
        pytest.param([call("f", "{}", id="a", index=1), call("g", "[]", id="b", index=2)], id="index from one"),
        pytest.param([call("f", "{}", id="a", index=0), call("g", "[]", id="b", index=0)], id="always index zero"),
        pytest.param([call("f", "{}", index=0), call("g", "[]", index=0)], id="no ids"),
        pytest.param([call("f", "{", id="a"), call("", "}", id=""), call("g", "[]", id="b")], id="empty id and name"),
        pytest.param([call("f", "{", id="a"), call("f", "}", id="a"), call("g", "[]", id="b")], id="repeated name"),
        pytest.param([call("f", None, id="a"), call(None, "{}"), call("g", "[]", id="b"), delta("stop")], id="stop"),
        pytest.param(
            [call("f", "{", id="a", index=0), call("g", "[]", id="b", index=1), call(None, "}", index=0)],
            id="interleaved",
        ),
    ],
)
def test_calls_are_told_apart(events):
    assert called(chat(*events)) == [("f", "{}"), ("g", "[]")]


@pytest.mark.parametrize(
    "chunk",
    [
        {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}},
        delta("stop") | {"usage": {"total_tokens": 7}},
        delta("stop") | {"x_groq": {"usage": {"total_tokens": 7}}},
    ],
)
def test_usage_is_found_wherever_it_is(chunk):
    assert chat({"choices": []}, delta(content="hi"), chunk).tokens == 7


@pytest.mark.parametrize(
    "thought",
    [
        delta(reasoning_content="hm"),
        delta(reasoning="hm", reasoning_details=[{"type": "reasoning.text", "text": "hm"}]),
        delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]),
        delta(content="<think>hm</think>\n"),
        delta(content="hm</think>\n"),
    ],
)
def test_reasoning_is_never_the_answer(thought):
    turn = chat(thought, delta(content="Yes."))
    assert turn.text == "Yes." and turn.thought_seconds > 0


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("openai", b": comment\n\n" + sse(delta("stop"), {"error": {"message": "the cause"}})),
        ("openai", b"event: error\n" + sse({"error": {"message": "the cause", "code": "tool_use_failed"}})),
        ("anthropic", sse({"type": "error", "error": {"type": "overloaded_error", "message": "the cause"}})),
        ("openai-responses", sse({"type": "error", "message": "the cause"})),
        ("holoworld", b'{"type":"error","content":"the cause"}'),
        ("assistive", sse({"error": "the cause"})),
    ],
)
def test_an_error_after_status_200_is_named(kind, body):
    with pytest.raises(ProviderError, match="the cause") as raised:
        reading_of(kind, body)
    assert raised.value.transient == (kind == "anthropic")


def test_signatures_and_reasoning_go_back_to_their_own_provider_only():
    extra = {"google": {"thought_signature": "gemini-signed"}}
    turn = chat(
        delta(reasoning_content="deep", reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "ro"}]),
        delta(reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "uter", "signature": "last"}]),
        call("f", "", id="call_of_another_length"),
        delta(tool_calls=[{"extra_content": extra}]),
    )
    own = request_after("openai", turn)["messages"][2]
    assert (own["reasoning_content"], own["tool_calls"][0]["extra_content"]) == ("deep", extra)
    assert own["reasoning_details"] == [{"type": "reasoning.text", "index": 0, "text": "router", "signature": "last"}]
    assert own["tool_calls"][0]["function"]["arguments"] == "{}"
    other = request_after("openai", turn, "mistral")["messages"][2]
    assert set(other) == {"role", "content", "tool_calls"} and set(other["tool_calls"][0]) == {"id", "type", "function"}
    assert len(other["tool_calls"][0]["id"]) == 9 and other["tool_calls"][0]["id"].isalnum()


def test_no_optional_field_is_sent_that_a_provider_could_refuse():
    usual = dialect_for("openai")(prompt_for("openai")).request()
    assert set(usual) == {"model", "messages", "stream", "stream_options", "tools"}
    assert (
        "stream_options" not in dialect_for("openai")(prompt_for("openai", base_url="https://api.mistral.ai")).request()
    )


def test_anthropic_gets_its_thinking_back_unchanged_and_caches():
    thinking = [{"type": "thinking_delta", "thinking": "hm"}, {"type": "signature_delta", "signature": "s"}]
    redacted = {"type": "redacted_thinking", "data": "sealed"}
    no_input = [{"type": "tool_use", "id": "a", "name": "f"}, {"type": "input_json_delta", "partial_json": ""}]
    turn, _ = anthropic([{"type": "thinking", "thinking": ""}, *thinking], [redacted], no_input, stop="tool_use")
    body = request_after("anthropic", turn)
    assert body["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "hm", "signature": "s"},
        redacted,
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
    ]
    assert body["cache_control"] == {"type": "ephemeral"} and body["system"] == "system" and "temperature" not in body
    assert "sealed" not in json.dumps(request_after("anthropic", turn, "other"))


def test_anthropics_server_tools_are_recorded_as_the_providers():
    use = {"type": "server_tool_use", "id": "a", "name": "web_search", "input": {"query": "tides"}}
    hits = [{"title": "Tides", "url": "https://example.org", "encrypted_content": "sealed"}]
    turn, _ = anthropic([use], [{"type": "web_search_tool_result", "tool_use_id": "a", "content": hits}])
    (found,) = turn.calls
    assert (found.by_provider, found.query, found.result) == (True, "tides", "Tides\nhttps://example.org")


@pytest.mark.parametrize(
    ("stop", "ending"),
    [("pause_turn", Cause.PAUSE), ("refusal", Cause.REFUSAL), ("model_context_window_exceeded", Cause.LENGTH)],
)
def test_anthropics_unusual_endings(stop, ending):
    assert anthropic([{"type": "text", "text": "so"}], stop=stop)[1].cause is ending


def test_holoworld_keeps_several_calls_and_the_text_after_them_apart():
    turn = holoworld(
        {"type": "start"},
        {"type": "tool_call", "name": "f", "id": "a", "index": 0, "args": "one"},
        {"type": "tool_call", "name": "g", "id": "b", "index": 1, "args": "tw"},
        {"type": "tool_call", "index": 1, "args": "o"},
        {"type": "unknown", "original": {}},
        {"type": "completion", "reason": "tool_use"},
        {"type": "tool_result", "id": "b", "content": "second"},
        {"type": "tool_result", "content": "first"},
        {"type": "content", "content": "Done."},
    )
    assert [(c.name, c.arguments, c.result) for c in turn.calls] == [("f", "one", "first"), ("g", "two", "second")]
    assert turn.parts[-1] == Text("Done.")


def test_assistive_tells_its_own_calls_from_ours_and_needs_its_end():
    events = [
        {"tool_calls": [{"id": "a", "function": {"name": "browsing", "arguments": "x"}}]},
        {"tool_calls": [{"id": "b"}]},
        {"tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
        *({}, "[DONE]", {"role": "tool", "tool_call_id": "a", "content": "found"}, "[DONE]"),
    ]
    turn, _ = reading_of("assistive", sse(*events, "[END]"))
    assert [(c.name, c.by_provider, c.settled) for c in turn.calls] == [("browsing", True, True), ("f", False, False)]
    with pytest.raises(ProviderError, match="cut off"):
        reading_of("assistive", sse(*events))


def test_escapes_in_arguments_hide_no_secret_and_no_broken_character():
    (found,) = chat(call("f", r'{"q":"\u0073k-' + "a1" * 20 + r' \ud83d"}', id="a")).calls
    assert found.query == "sk-••••• "


_CHUNK_FIELDS = {
    "usage": st.sampled_from([None, {"prompt_tokens": 1, "completion_tokens": 2}]),
    "citations": st.just(["https://example.org"]),
    "x_groq": st.sampled_from([{}, {"usage": {"prompt_tokens": 1, "completion_tokens": 2}}]),
    "object": st.just("chat.completion.chunk"),
}
_DELTA_FIELDS = {
    "content": st.none() | st.text(max_size=3) | st.just([{"type": "text", "text": "part"}]),
    "role": st.just("assistant"),
    "reasoning": st.just("hm"),
}


@given(
    st.fixed_dictionaries({}, optional=_CHUNK_FIELDS),
    st.fixed_dictionaries({}, optional=_DELTA_FIELDS),
    st.sampled_from([None, "", "stop", "length"]),
)
def test_the_shortcut_for_plain_text_takes_only_frames_that_hold_nothing_else(beside, fields, finish):
    dialect = dialect_for("openai")(prompt_for("openai"))
    frame = json.dumps(delta(finish, **fields) | beside)
    if text := dialect.plain_text(frame):
        assert list(dialect.read(frame)) == [TextDelta(text)] and not dialect.complete


def test_a_token_takes_the_shortcut_and_a_garbled_frame_does_not():
    dialect = dialect_for("openai")(prompt_for("openai"))
    assert dialect.plain_text(json.dumps(delta(content="kiln") | {"usage": None})) == "kiln"
    assert not any(map(dialect.plain_text, ["[DONE]", "{", "[]", '{"choices": []}', '{"choices": [{"delta": "a"}]}']))
