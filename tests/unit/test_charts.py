import io
from dataclasses import replace
from itertools import pairwise
from string import ascii_uppercase

import pytest
from matplotlib.figure import Figure
from PIL import Image

from bot.domain.blocklist import Blocklist
from bot.domain.errors import ToolError
from bot.domain.members import Member
from bot.domain.tools import TurnContext
from bot.parsing.parser import Parser
from bot.parsing.worker.charts import draw
from bot.tools.chart import alt_text, chart_tool, validate_chart

CONTEXT = TurnContext(Member(1, "alice"), "agent", "model", 2, 3, 4)
RAIN = {"kind": "bar", "title": "Rain", "labels": ["May", "June"], "series": [{"name": "mm", "values": [3, 9]}]}


def with_values(*values, **changes):
    return RAIN | {"series": [{"name": "mm", "values": list(values)}]} | changes


@pytest.mark.parametrize("kind", ["bar", "line", "scatter", "pie"])
@pytest.mark.slow
async def test_any_label_is_drawn_as_text_on_an_opaque_ground(kind):
    labels = [r"$\frac{1}{$", "雨 🌧️ שלום\x00\ud83d", "_hidden " * 40]
    chart = with_values(3, None, 9, kind=kind, labels=labels, title=labels[0], y_title="$x^$")
    (file,) = (await chart_tool(parser := Parser()).run(chart, CONTEXT)).files
    await parser.aclose()
    picture = Image.open(io.BytesIO(file.data))
    assert picture.format == "PNG" and picture.convert("RGBA").getextrema()[3] == (255, 255)
    assert len(picture.getcolors(1 << 24)) > 20 and file.description.startswith(f"{kind.capitalize()} chart")


@pytest.mark.parametrize(
    ("chart", "words"),
    [
        (RAIN | {"kind": "donut"}, "one of bar, line"),
        (RAIN | {"labels": []}, "labels must be a list"),
        (RAIN | {"series": [[3, 9]]}, "each series must be like"),
        (RAIN | {"series": RAIN["series"] * 13}, "1 to 12"),
        (with_values(3), "1 values, but there are 2 labels"),
        (with_values(3, "9 mm"), "`9 mm` is none"),
        (with_values(3, float("nan")), "finite"),
        (with_values(3, True), "finite"),
        (with_values(None, None), "no number"),
        (with_values(3, -9, kind="pie"), "no negative"),
        (with_values(0, 0, kind="pie"), "not all zero"),
    ],
)
def test_bad_data_says_how_to_mend_it(chart, words):
    with pytest.raises(ToolError, match=words):
        validate_chart(chart)


def test_the_alt_text_has_the_figures_or_their_range():
    assert alt_text(validate_chart(with_values("3", 9.5))) == "Bar chart: Rain. mm: May 3, June 9.5"
    long = validate_chart(with_values(*range(30), labels=list(range(1990, 2020))))
    assert alt_text(long).endswith("30 values, lowest 0 (1990), highest 29 (2019)")


@pytest.fixture
def drawn(monkeypatch):
    """Gives the figure of a chart with these labels."""
    figures, paint = [], Figure.draw
    monkeypatch.setattr(Figure, "draw", lambda *given: (figures.append(given[0]), paint(*given)))

    def figure_of(kind, labels):
        draw(validate_chart(with_values(*range(1, len(labels) + 1), kind=kind, labels=labels)))
        return figures[-1]

    return figure_of


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bar", "line"])
@pytest.mark.parametrize("labels", [list(ascii_uppercase[:20]), [f"W{letter}" for letter in ascii_uppercase[:15]]])
def test_every_label_is_shown_where_there_is_room(drawn, kind, labels):
    (axes,) = drawn(kind, labels).axes
    (names,) = [ticks for ticks in (axes.get_xticklabels(), axes.get_yticklabels()) if ticks[0].get_text() in labels]
    assert [name.get_text() for name in names] == labels
    boxes = [name.get_window_extent() for name in names if not name.get_rotation()]
    assert not any(one.overlaps(other) for one, other in pairwise(boxes))


def test_labels_that_are_shortened_still_differ(drawn):
    labels = [f"Customer satisfaction survey, Q{n}" for n in (1, 2)]
    labels += [f"Sales of glazed pots in the {side} of the country, in Q{n}" for side in "NS" for n in (1, 2)]
    names = [text.get_text().rpartition(" (")[0] for text in drawn("pie", labels).legends[0].texts]
    assert len(set(names)) == len(labels) and names[0].endswith("Q1") and max(map(len, names)) <= 30


@pytest.mark.parametrize("years", [[2020, 2021, 2022], [2020]])
def test_whole_numbers_get_whole_ticks(drawn, years):
    (axes,) = drawn("scatter", years).axes
    ticks = [tick.get_text() for tick in (*axes.get_xticklabels(), *axes.get_yticklabels())]
    assert "2020" in ticks and not any("." in tick for tick in ticks)


@pytest.mark.slow
async def test_a_blocked_text_is_blanked_before_it_is_drawn():
    def saying(word):
        series = [{"name": word, "values": [1, 2]}]
        return RAIN | {"title": word, "x_title": word, "y_title": word, "labels": [word, "June"], "series": series}

    tool = chart_tool(parser := Parser())
    drawn = await tool.run(saying("Nitro"), replace(CONTEXT, blocklist=Blocklist(("nitro",))))
    expected = await tool.run(saying("█"), CONTEXT)
    await parser.aclose()
    assert drawn.files == expected.files
