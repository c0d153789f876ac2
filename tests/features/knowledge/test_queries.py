"""These tests show which parts of a post a search goes by, and how rankings and languages are handled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.domain.answers import cited_by_number
from bot.domain.knowledge import Passage, Role
from bot.domain.turns import Source
from bot.features.knowledge.queries import Query, follow_up, query_for
from bot.features.knowledge.retriever import Room
from bot.features.knowledge.scores import fused, with_their_pages
from bot.store.knowledge.languages import KNOWN, may_be_english, stemming_language
from bot.store.knowledge.terms import indexed, search_terms

PYTHON_FRAMES = "".join(f'  File "kiln/mod{n}.py", line {n}, in step{n}\n    return call{n}()\n' for n in range(80))
JAVA_FRAMES = "".join(f"\tat org.kiln.Step{n}.run(Step{n}.java:{n})\n" for n in range(80))
ROUTINE = "".join(f"[12:00:{n:02}] INFO loaded module{n}, missing nothing\n" for n in range(60))
PASTES = [
    f"Traceback (most recent call last):\n{PYTHON_FRAMES}PortBusyError: the device is held",
    f"java.lang.RuntimeException: wrapped\n{JAVA_FRAMES}Caused by: java.io.IOException: device is held\n{JAVA_FRAMES}",
    f"{ROUTINE}[12:01:00] ERROR the device is held\n{ROUTINE}",
    f"{ROUTINE}[12:01:00] WARN the device is held\n{ROUTINE}",
]


@pytest.mark.parametrize("paste", PASTES, ids=["python", "java", "error", "warning"])
@pytest.mark.parametrize("form", ["fenced", "bare", "attached", "attached from Windows"])
def test_a_paste_is_searched_by_its_error_and_not_by_its_frames(paste, form):
    text = {"fenced": f"It crashes:\n```text\n{paste}\n```", "bare": f"It crashes:\n{paste}"}.get(form, "It crashes")
    files = {"attached": [paste], "attached from Windows": [paste.replace("\n", "\r\n")]}.get(form, [])
    query = query_for(text, files=files)
    assert {"crashes", "device", "held"} <= set(query.terms()) and "device is held" in query.gist
    assert not any(term.startswith(("step", "module", "12")) for term in query.terms())


def test_an_error_is_searched_without_its_labels_and_also_by_the_words_in_its_name():
    query = query_for("```\n[12:00:01] [main/ERROR]: OutOfMemoryError\n```")
    assert query.gist == "OutOfMemoryError" and {"outofmemoryerror", "memory"} <= set(query.terms())


@pytest.mark.parametrize(
    "text", ["at what heat is stoneware at cone 6", "#1 trouble: stoneware", "```\nmy\nnew\nstoneware\nmug\n```"]
)
def test_words_that_only_look_pasted_are_searched(text):
    assert "stoneware" in query_for(text).terms()


def test_a_file_that_is_no_log_adds_nothing():
    assert query_for("my essay", files=["It failed, and I cannot say why."]) == Query("my essay")


def test_a_long_post_keeps_its_question_and_its_identifiers():
    story = " ".join(f"On day{n} I fired batch{n} again." for n in range(60))
    query = query_for(f"{story} Why does the damper rattle? I set ramp_speed. {story.replace('day', 'week')}")
    assert {"damper", "rattle", "ramp speed", "day0", "week59"} <= set(query.terms()) and "rattle" in query.gist


def test_pasted_settings_count_by_their_names_and_addresses_not_at_all():
    settings = "kiln:\n  max_ramp: 4\n  colour: red\n  zones: 2\n  fan: on"
    terms = query_for(f"<@123> too slow, see https://example.org/paste\n```yaml\n{settings}\n```").terms()
    assert terms == ["too", "slow", "see", "max ramp"]


def test_a_title_counts_three_times_unless_it_says_nothing():
    assert query_for("it rattles", title="Damper").terms() == ["rattles", "damper", "damper", "damper"]
    assert query_for("it rattles", title="Help pls, urgent").terms() == ["rattles"]


def test_a_vague_question_is_searched_by_the_topic_and_another_only_with_its_help():
    earlier = [Query("tell me more"), Query("how hot for stoneware?")]
    assert follow_up(Query("go on"), earlier).terms() == ["hot", "stoneware"]
    assert follow_up(Query("any way?"), earlier).terms() == ["hot", "stoneware", "hot", "stoneware", "way"]
    assert follow_up(Query("what does luck do?"), []).terms() == ["luck"]
    assert follow_up(Query("and porcelain?"), earlier).terms() == ["porcelain", "porcelain", "hot", "stoneware"]
    assert follow_up(Query("Thanks, good morning!"), []) == Query()


@given(st.lists(st.sampled_from(["```", "\n", "Error: ", '"', "a_b", "雨", "?", "\ud83d", "\0", "12:00:00", "x" * 99])))
def test_any_text_gives_a_bounded_query_without_syntax(pieces):
    text = "".join(pieces)
    query = query_for(text)
    assert len(query.gist) <= 410 and all(term and '"' not in term for term in query.terms("de"))


@pytest.mark.parametrize(
    ("locale", "written", "asked"),
    [
        ("de", "Die Häuser", "Wo ist das Haus?"),
        ("fr", "Les chevaux", "un cheval"),
        ("es-419", "Las canciones", "la canción"),
        ("pt-BR", "Os servidores", "o servidor"),
        ("ru", "Настройки", "как в настройках"),
        ("tr", "İstekler", "istek"),
        ("no", "Ovnene", "en ovn"),
    ],
)
def test_a_word_finds_its_other_forms_and_stop_words_are_dropped(locale, written, asked):
    language = stemming_language(locale)
    (term,) = search_terms(asked, language)
    assert term in indexed(written, language).split()


def test_every_language_that_can_be_set_can_be_searched():
    assert all(search_terms("Kiln", stemming_language(code)) for code in KNOWN)


@pytest.mark.parametrize(
    ("text", "is_english"),
    [
        ("Set the door sensor to die after a minute, as José does in his café.", True),
        ("```sh\nuv run --no-sync pytest -x\n```", True),
        ("Der Ofen wird mit dem Regler auf die richtige Temperatur gebracht.", False),
        ("Zet de oven aan met de knop en wacht tot hij warm is.", False),
        ("Anda dapat mengatur suhu dengan tombol ini untuk tungku.", False),
        ("Установите max_tokens в файле config.toml", False),
        ("在 config.toml 中设置温度", False),
    ],
)
def test_text_in_another_language_is_told_from_english_and_code(text, is_english):
    assert may_be_english(text) is is_english


def test_fusion_favours_what_both_rankings_find():
    assert list(fused({1: 9, 2: 8, 3: 1}, {4: 0.9, 2: 0.8, 3: 0.1}, {1, 2, 3, 4}, 0.7)) == [2, 4, 1, 3]


def test_passages_with_vectors_do_not_crowd_out_those_without():
    assert list(fused({1: 9, 2: 5, 3: 1}, {4: 0.9, 5: 0.1}, {4, 5}, 0.7))[:2] == [1, 2]


def test_a_passage_gains_from_the_matches_on_its_page():
    assert list(with_their_pages({1: 1, 2: 0.6, 3: 0.5}, {1: 10, 2: 20, 3: 10})) == [1, 3, 2]


def test_room_is_filled_with_what_fits_but_never_with_a_post_without_its_fix():
    def passage(number, key, size, role=Role.NONE):
        return Passage(number, 1, key, "", "", "x" * size, 0, role=role)

    ranked = [passage(1, "a", 500), passage(2, "post", 900, Role.FIX), passage(3, "post", 10), passage(4, "b", 300)]
    assert [own.id for own in Room(9, 1000).filled_from(ranked)] == [1, 4]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Cone 6【1】.", [1]),
        ("高温【1，2】［３］", [1, 2, 3]),
        ("Cone 6【2†L4-L9】", [2]),
        ("Cone 6 [1200]", [1200]),
        ("Rate it [1-10], or see `【1】`.", []),
    ],
)
def test_wide_brackets_and_high_numbers_cite(text, numbers):
    offered = [Source(n, "Kiln") for n in (*range(1, 20), 1200)]
    assert [source.number for source in cited_by_number(text, offered)] == numbers
