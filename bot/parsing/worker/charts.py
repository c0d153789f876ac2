"""Draws a chart with matplotlib.

The background is opaque, so that the chart reads the same in dark and light themes.
"""

import io
import math
import textwrap
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

# Okabe and Ito's, which people with any kind of colour vision can tell apart, and four more.
_SAFE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#B8A900")
_MORE = ("#7B3294", "#8C510A", "#A6D96A", "#F4A6A6")
_COLOURS = (*_SAFE, *_MORE)
_FOR_OTHER_SCRIPTS = ("Noto Sans", "Droid Sans", "WenQuanYi", "Microsoft YaHei", "Malgun", "PingFang", "Arial Unicode")
_AXIS = 450  # points that are left for the labels along the bottom
_GAP = 6  # points between two of them
_FEWEST_UPRIGHT = 10  # labels; where fewer would fit, they are slanted
_MOST_SLANTED = 16
_MOST_BARS_NAMED = 30
_LONGEST_NAME = 26
_HEAD = 10  # characters that stay of a label whose middle is left out


def draw(chart: dict[str, Any]) -> bytes:
    installed = sorted({font.name for font in fontManager.ttflist if font.name.startswith(_FOR_OTHER_SCRIPTS)})
    warnings.simplefilter("ignore")  # a letter that no font has is drawn as a box
    matplotlib.rcParams["font.family"] = ["DejaVu Sans", *installed]
    matplotlib.rcParams["font.size"] = 13
    matplotlib.rcParams["text.parse_math"] = False
    figure = Figure((8, 5), dpi=130, facecolor="white", layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(textwrap.fill(chart["title"], 55), fontweight="bold", fontsize=15)
    if chart["kind"] == "pie":
        _pie(figure, axes, chart)
    else:
        _on_axes(figure, axes, chart)
    out = io.BytesIO()
    # `savefig` would draw it twice, and stronger compression would take much of the time.
    FigureCanvasAgg(figure).print_png(out, pil_kwargs={"compress_type": zlib.Z_RLE})  # type: ignore[no-untyped-call]
    return out.getvalue()


def _pie(figure: Figure, axes: Axes, chart: dict[str, Any]) -> None:
    values = [value or 0 for value in chart["series"][0]["values"]]
    wedges = axes.pie(values, colors=_COLOURS, startangle=90, counterclock=False, wedgeprops={"edgecolor": "white"})[0]
    shares = zip(_shortened(chart["labels"]), values, strict=True)
    names = [f"{label} ({value / sum(values):.0%})" for label, value in shares]
    figure.legend(wedges, names, loc="outside right center", frameon=False)


def _on_axes(figure: Figure, axes: Axes, chart: dict[str, Any]) -> None:
    kind = chart["kind"]
    labels = _shortened(chart["labels"])
    series = chart["series"]
    positions = chart["positions"] or range(len(labels))
    upright = _side_by_side(labels)
    is_sideways = kind == "bar" and upright < len(labels) <= _MOST_BARS_NAMED
    width = 0.8 / len(series)
    drawn: list[Any] = []
    for number, own in enumerate(series):
        values = [math.nan if value is None else value for value in own["values"]]
        colour = _COLOURS[number]
        if kind == "bar":
            shifted = [position - 0.4 + width * (number + 0.5) for position in positions]
            drawn.append((axes.barh if is_sideways else axes.bar)(shifted, values, width, color=colour))
        elif kind == "line":
            drawn += axes.plot(positions, values, color=colour, linewidth=2.5, marker="o" if len(labels) <= 40 else "")
        else:
            drawn.append(axes.scatter(positions, values, color=colour))
    names, amounts = (axes.yaxis, axes.xaxis) if is_sideways else (axes.xaxis, axes.yaxis)
    if is_sideways:
        axes.invert_yaxis()
        figure.set_figheight(max(5, 1.5 + 0.27 * len(labels)))
    if chart["positions"]:
        _number(names, chart["positions"], ".12g")  # no separators, as the positions may be years
        if len(set(positions)) == 1:
            names.set_ticks(positions[:1])
    elif is_sideways or len(labels) <= upright:
        names.set_ticks(positions, labels)
    else:
        is_slanted = upright < _FEWEST_UPRIGHT or len(labels) <= _MOST_SLANTED
        step = math.ceil(len(labels) / (_MOST_SLANTED if is_slanted else upright))
        names.set_ticks(positions[::step], labels[::step])
        if is_slanted:
            figure.autofmt_xdate(rotation=45)
    names.set_label_text(chart["x_title"])
    amounts.set_label_text(chart["y_title"])
    _number(amounts, [value for own in series for value in own["values"] if value is not None], ",.12g")
    amounts.grid(color="#dddddd")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if len(series) > 1 or (series[0]["name"] and not chart["y_title"]):
        legend = _shortened([own["name"] for own in series])
        figure.legend(drawn, legend, loc="outside lower center", ncols=min(len(series), 3), frameon=False)


def _number(axis: Axis, values: list[float], style: str) -> None:
    """Set up a numeric axis. Whole numbers get whole ticks, and long numbers get fewer ticks."""
    ends = [format(value, style) for value in (min(values), max(values))]
    most = min(8, _side_by_side(ends) - 1) if axis is axis.axes.xaxis else 8
    is_whole = all(value == int(value) for value in values)
    axis.set_major_locator(MaxNLocator(max(2, most), steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1))
    axis.set_major_formatter(FuncFormatter(lambda value, _: format(value, style)))


def _side_by_side(labels: Iterable[str]) -> int:
    """Return how many labels of this length fit along the bottom of the chart."""
    longest = sorted(labels, key=len)[-_MOST_BARS_NAMED:]
    widths = (text_to_path.get_text_width_height_descent(label, FontProperties(), False)[0] for label in longest)
    return int(_AXIS / (max(widths) + _GAP))


def _shortened(labels: list[str]) -> list[str]:
    """Shorten long labels. Labels that begin alike keep the part in which they differ, or else are numbered."""
    names = {label: _cut(label, _LONGEST_NAME) for label in labels}
    alike = defaultdict(list)
    for label in sorted(names):
        alike[names[label]].append(label)
    tail = _LONGEST_NAME - _HEAD - 1
    for group in (group for group in alike.values() if len(group) > 1):
        shared = len(commonprefix(group))
        for label in group:
            names[label] = f"{label[:_HEAD]}…{_cut(label[min(shared - 4, len(label) - tail) :], tail)}"
    uses = Counter(names.values())
    return [f"{names[label]} #{n}" if uses[names[label]] > 1 else names[label] for n, label in enumerate(labels, 1)]


def _cut(label: str, length: int) -> str:
    return label if len(label) <= length else label[: length - 1] + "…"
