import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.discord_ui.languages import speak
from bot.discord_ui.render.cards import cards_post
from bot.discord_ui.render.details import details_post, with_exchanges_before
from bot.discord_ui.render.posts import width, without_extras
from bot.discord_ui.render.records import entry_post, log_post
from bot.discord_ui.render.replies import Renderer
from bot.discord_ui.render.search_results import hits_post
from bot.domain.calls import CallState, File, ToolCall
from bot.domain.drafts import DraftState
from bot.domain.members import Member
from bot.domain.phrases import Moment, Phrase, Remark, verbatim
from bot.domain.records import Action, CallRecord, ExchangeRecord, QueueKind, Review
from bot.domain.turns import Citation, Source, Text, Turn, TurnState
from rig.shapes import check_message
from rig.world import embed_text

ID = 2**62
awkward = st.builds(
    lambda bits, times: "".join(bits) * times,
    st.lists(st.sampled_from(["a", "問", "🧵", "`", "```", "\n", "\x01", '"', "\\", "*", " "]), max_size=6),
    st.sampled_from([1, 30, 3000]),
)
states = st.sampled_from([TurnState.RUNNING, TurnState.FAILED])
locales = st.sampled_from(["en-US", "de", "fr", "ja"])
calls = st.builds(
    ToolCall,
    st.just(ID),
    awkward,
    st.just("key"),
    awkward,
    awkward,
    st.sampled_from(CallState),
    grantable=st.booleans(),
)


def fits(post):
    payload = post.payload()
    check_message(payload | {"attachments": post.files})
    assert len(json.dumps([payload["embeds"], payload["components"]], ensure_ascii=False).encode()) < 9000
    assert width(post.content) <= 2000 and len(post.rows) <= 5 and all(len(row) <= 5 for row in post.rows)
    assert all(field["value"].count("```") in (0, 2) for embed in post.embeds for field in embed.get("fields", ()))
    return True


def turn_of(*parts, **fields):
    return Turn(ID, 1, 1, Member(1, "alice"), "agent", "model", "provider", parts=parts, **fields)


@pytest.fixture(autouse=True)
def english_afterwards():
    yield
    speak("en-US")


@pytest.mark.slow
@given(
    st.lists(calls, min_size=1, max_size=6), awkward, st.sampled_from([TurnState.RUNNING, TurnState.FAILED]), locales
)
def test_any_burst_of_calls_fits_every_limit(burst, text, state, locale):
    speak(locale)
    burst = [replace(call, id=ID + number) for number, call in enumerate(burst)]
    for post in Renderer().render(
        turn_of(
            Text(text), *burst, state=state, notice=Phrase(text), remarks=(Remark(verbatim(text), verbatim(text)),) * 6
        )
    ):
        assert fits(post) and fits(without_extras(post, embeds=False, files=False))


@pytest.mark.slow
@settings(max_examples=30)
@given(calls, awkward, locales)
def test_moderators_views_fit_every_limit(call, text, locale):
    speak(locale)
    reviews = (Review(Action.FLAG, ID, 1e9, text[:200]),) * 20
    facts = dict.fromkeys(["id", "guild_id", "channel_id", "conversation_id", "turn_id", "member_id", "reply_id"], ID)
    facts |= dict.fromkeys(["member_name", "agent", "model", "question", "reply"], text)
    facts |= {"private": False, "flagged": True, "reported": True, "hidden": True, "reviews": reviews}
    exchange = ExchangeRecord(**facts, watched=(text[:100] or "a",) * 9, calls=(call,) * 20)
    draft = replace(exchange, draft=DraftState.WAITING, queued_as=QueueKind.DRAFT, reply=text * 9)
    for record in (CallRecord(**facts, call=call, card_id=ID), exchange, draft):
        hits = [replace(record, id=ID + number) for number in range(5)]
        assert fits(entry_post(record)) and fits(hits_post(hits, 1, text[:9].split())) and fits(details_post(record))
        assert fits(with_exchanges_before(details_post(record), [exchange] * 3))


@given(calls, awkward, st.booleans())
def test_a_routine_call_takes_four_short_lines_at_most(call, text, quotes):
    facts = dict.fromkeys(["id", "guild_id", "channel_id", "conversation_id", "turn_id", "member_id"], ID)
    facts |= dict.fromkeys(["member_name", "agent", "model", "question", "reply"], text)
    call = replace(call, name="calculator", state=CallState.DONE, reads_only=True)
    reviews = (Review(Action.GRANT, ID, 1e9, text[:200]),)
    post = log_post(CallRecord(**facts, private=False, call=call, reviews=reviews), quotes=quotes)
    lines = re.sub(r"\(https://\S+|<@\d+>", "", embed_text(post.embeds[0])).splitlines()
    assert fits(post) and len(post.rows) == 1 and len(lines) <= 4 and max(map(len, lines)) <= 80


def test_fifteen_calls_share_two_messages_and_a_cut_is_marked():
    call = ToolCall(1, "search", "key", "q", "long " * 999, CallState.DONE)
    posts = Renderer().render(turn_of(*(replace(call, id=n) for n in range(15))))
    assert [len(post.embeds) for post in posts] == [8, 7]
    assert "…" in posts[0].embeds[0]["description"] and len(posts[0].embeds[0]["description"]) < 400


def test_an_approval_hides_nothing():
    sly = ToolCall(1, "run", "key", json.dumps({"code": "safe\u202e```evil"}), state=CallState.WAITING)
    assert r"safe\u202e\u0060\u0060\u0060evil" in cards_post([sly]).embeds[0]["description"]
    long = replace(sly, arguments=json.dumps({"code": "x" * 5000 + "evil"}))
    assert json.loads(cards_post([long]).files[0].data) == json.loads(long.arguments)


def test_text_that_was_withdrawn_leaves_the_posts():
    renderer = Renderer()
    renderer.render(turn_of(Text("a secret plan")))
    assert [post.content for post in renderer.render(turn_of(Text("Hello there, friend")))] == ["Hello there, friend"]


@pytest.mark.slow
@given(st.lists(st.tuples(awkward, awkward), min_size=1, max_size=40))
def test_any_sources_fit_every_limit(pages):
    sources = (Source(number, title, f"https://example.org/{path}") for number, (title, path) in enumerate(pages, 1))
    posts = Renderer().render(turn_of(Text("So.", tuple(map(Citation, sources))), state=TurnState.DONE))
    assert all(map(fits, posts)) and sum(post.content.count("-# [") for post in posts) == min(len(pages), 30)


def test_only_a_web_address_becomes_a_link_and_no_mark_breaks_code():
    text = "```\nx = 1\n```"
    citations = (Citation(Source(1, "", "javascript:alert(1)"), 6), Citation(Source(2, "b"), len(text)))
    (post,) = Renderer().render(turn_of(Text(text, citations), state=TurnState.DONE))
    assert post.content.splitlines()[:5] == [*text.splitlines(), "-# [1] javascript:alert(1)", "-# [2] b"]


def test_no_stage_of_a_growing_text_shows_a_sandbox_link():
    text, renderer = "Get [the sums](sandbox:/mnt/data/sums(1).csv) or ![](sandbox:/mnt/data/p.png).", Renderer()
    stages = [renderer.render(turn_of(Text(text[:end])))[0].content for end in range(1, len(text) + 1)]
    assert stages[-1] == "Get the sums (sums(1).csv) or p.png." and not any("sandbox:" in stage for stage in stages)


def test_cards_share_a_message_only_while_their_files_fit():
    files = tuple(File(f"{number}.txt", "text/plain", b"x") for number in range(6))
    burst = [ToolCall(number, "run", "key", files=files[:count]) for number, count in enumerate((6, 6, 0))]
    assert [post.files for post in Renderer().render(turn_of(*burst))] == [files, files]


def test_a_notice_shows_its_time_and_remarks_past_the_fourth_lose_only_their_reasons():
    notice = Phrase("It *resets* {when}.", {"when": Moment(5, relative=True)})
    remarks = tuple(Remark(verbatim(f"a: {number} was not read"), Phrase("it is empty")) for number in range(6))
    (post,) = Renderer().render(turn_of(state=TurnState.FAILED, notice=notice, remarks=remarks))
    lines = post.content.splitlines()
    assert lines[0] == "⚠️ It *resets* <t:5:R>." and lines[5] == "-# ℹ️ a: 4 was not read. a: 5 was not read."


def short_card(name, arguments, result):
    return cards_post([ToolCall(1, name, "key", json.dumps(arguments), result, CallState.DONE)]).embeds[0][
        "description"
    ]


def test_results_read_as_people_would_write_them():
    link = "• [Tides](<https://www.example.org/a>) · example.org"
    assert link in short_card("web_search", {"query": "q"}, "Tides\nhttps://www.example.org/a\nA long snippet")
    assert link in short_card(
        "find", {}, json.dumps({"hits": [{"title": "Tides", "url": "https://www.example.org/a"}]})
    )
    assert short_card("list", {}, json.dumps({"items": list("abcde")})) == "• a\n• b\n• c\nand 2 more"
    assert short_card("python", {"code": "print(6 * 7)"}, "42") == "```py\nprint(6 * 7)\n```\n→ 42"


@pytest.mark.slow
@given(calls)
def test_a_finished_card_is_a_few_lines(call):
    assert cards_post([replace(call, state=CallState.DONE)]).embeds[0].get("description", "").count("\n") < 10


def test_several_calls_share_one_menu_and_only_one_that_waits_has_buttons():
    def labels(post):
        return [button.shown_label for row in post.rows for button in row]

    done = [ToolCall(n, "search", "key", "q", "found", CallState.DONE) for n in (1, 2, 3)]
    assert labels(cards_post(done[:1])) == ["Details", "Report"] and labels(cards_post(done)) == []
    assert [[option.value for option in menu.options] for menu in cards_post(done).menus] == [["1", "2", "3"]]
    assert labels(cards_post([done[0], replace(done[1], state=CallState.WAITING)]))[:2] == ["Approve #2", "Deny #2"]


def test_the_answer_goes_ahead_of_a_long_line_of_cards():
    done = [ToolCall(n, "search", "key", "q", "found", CallState.DONE) for n in range(100)]
    posts = Renderer().render(turn_of(*done, Text("So."), state=TurnState.DONE))
    assert posts[2].content.startswith("So.") and sum(len(post.embeds) for post in posts) == 100


def test_a_notice_names_no_account_whichever_way_the_providers_words_came():
    notice = Phrase("The provider declined to answer this. Ask ann@acme.example.")
    (post,) = Renderer().render(turn_of(state=TurnState.FAILED, notice=notice))
    assert "declined" in post.content and "acme" not in post.content


@pytest.mark.parametrize("state", CallState)
def test_an_entry_without_quotes_has_no_words_and_details_has_them_all(state):
    call = ToolCall(1, "run", "key", json.dumps({"code": "QUERY\u202e" + "x" * 4000}), "RESULT", state)
    facts = dict.fromkeys(["id", "guild_id", "channel_id", "conversation_id", "turn_id", "member_id"], ID)
    facts |= {"member_name": "alice", "agent": "agent", "model": "model", "question": "ASKED", "reply": "REPLIED"}
    facts |= {"private": True, "reviews": (Review(Action.FLAG, 7, 1e9, "NOTED"),)}
    words = {"QUERY", "ASKED", "REPLIED", "NOTED", r"\u202e" if state is CallState.WAITING else "RESULT"}
    for record, own in (
        (CallRecord(**facts, call=call), words),
        (ExchangeRecord(**facts, watched=("WATCHWORD",), calls=(call,)), {*words, "WATCHWORD"}),
    ):
        entry = entry_post(record, quotes=False)
        assert fits(entry) and not any(word in str(entry) for word in own) and not entry.files
        assert entry.rows == entry_post(record).rows and entry.embeds[0]["title"] in str(entry_post(record))
        assert all(kept in str(entry) for kept in (f"<@{record.member_id}>", record.link_to(0), "Flagged by <@7>"))
        assert all(word in details_post(record).files[0].data.decode() for word in own)


@pytest.mark.parametrize("state", [CallState.RUNNING, CallState.DONE, CallState.FAILED])
def test_a_charts_card_shows_its_title_and_no_words_for_the_model(state):
    arguments = '{"kind": "bar", "title": "Rain in May", "labels": ["a"], "series": []}'
    chart = ToolCall(1, "chart", "key", arguments, "" if state is CallState.RUNNING else "Told the model.", state)
    post = cards_post([chart, replace(chart, id=2)])
    assert [embed["description"] for embed in post.embeds] == ["Rain in May", "Rain in May"]
    assert [option.description for option in post.menus[0].options] == ["Rain in May", "Rain in May"]
