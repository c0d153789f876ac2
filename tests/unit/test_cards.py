import json
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from bot.discord_ui.render.cards import cards_post
from bot.discord_ui.render.posts import width, without_extras
from bot.discord_ui.render.records import details_post, entry_post, hits_post
from bot.discord_ui.render.replies import Renderer
from bot.domain.calls import Action, CallRecord, CallState, Review, ToolCall
from bot.domain.history import Member, Text, Turn, TurnState
from rig.limits import check_message

ID = 2**62
awkward = st.builds(
    lambda bits, times: "".join(bits) * times,
    st.lists(st.sampled_from(["a", "問", "🧵", "`", "```", "\n", "\x01", '"', "\\", "*", " "]), max_size=6),
    st.sampled_from([1, 30, 3000]),
)
calls = st.builds(ToolCall, st.just(ID), awkward, st.just("key"), awkward, awkward, st.sampled_from(CallState))


def fits(post):
    payload = post.payload()
    check_message(payload | {"attachments": post.files})
    assert len(json.dumps([payload["embeds"], payload["components"]], ensure_ascii=False).encode()) < 9000
    assert width(post.content) <= 2000 and len(post.rows) <= 5 and all(len(row) <= 5 for row in post.rows)
    assert all(field["value"].count("```") in (0, 2) for embed in post.embeds for field in embed.get("fields", ()))
    return True


def turn_of(*parts, **fields):
    return Turn(ID, 1, 1, Member(1, "alice"), "agent", "model", "provider", parts=parts, **fields)


@given(st.lists(calls, min_size=1, max_size=6), awkward, st.sampled_from([TurnState.RUNNING, TurnState.FAILED]))
def test_any_burst_of_calls_fits_every_limit(burst, text, state):
    for post in Renderer().render(turn_of(Text(text), *burst, state=state, notice=text, remarks=(text,) * 6)):
        assert fits(post) and fits(without_extras(post, embeds=False, files=False))


@given(calls, awkward)
def test_moderators_views_fit_every_limit(call, text):
    reviews = (Review(Action.FLAG, ID, 1e9, text[:200]),) * 20
    record = CallRecord(call, ID, ID, ID, False, ID, ID, text, text, text, ID, True, True, True, reviews)
    assert fits(entry_post(record)) and fits(hits_post([record] * 5, 1)) and fits(details_post(call))


def test_fifteen_calls_share_three_messages_and_a_cut_is_marked():
    call = ToolCall(1, "search", "key", "q", "long " * 999, CallState.DONE)
    posts = Renderer().render(turn_of(*(replace(call, id=n) for n in range(15))))
    assert [len(post.embeds) for post in posts] == [5, 5, 5]
    assert "[cut: see Details]" in posts[0].embeds[0]["fields"][1]["value"]


def test_an_approval_hides_nothing():
    sly = ToolCall(1, "run", "key", json.dumps({"code": "safe\u202e```evil"}), state=CallState.WAITING)
    assert r"safe\u202e\u0060\u0060\u0060evil" in cards_post([sly]).embeds[0]["description"]
    long = replace(sly, arguments=json.dumps({"code": "x" * 5000 + "evil"}))
    assert json.loads(cards_post([long]).files[0].data) == json.loads(long.arguments)


def test_text_that_was_withdrawn_leaves_the_posts():
    renderer = Renderer()
    renderer.render(turn_of(Text("a secret plan")))
    assert [post.content for post in renderer.render(turn_of(Text("Hello there, friend")))] == ["Hello there, friend"]
