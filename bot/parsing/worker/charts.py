"""Draws a chart. Its ground is opaque, so that it reads the same in a dark theme and in a light one."""

import io
import math
import textwrap
import warnings
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter

# Okabe and Ito's, which people with any kind of colour vision can tell apart, and four more.
_SAFE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#B8A900")
_MORE = ("#7B3294", "#8C510A", "#A6D96A", "#F4A6A6")
_COLOURS = (*_SAFE, *_MORE)
_FOR_OTHER_SCRIPTS = ("Noto Sans", "Droid Sans", "WenQuanYi", "Microsoft YaHei", "Malgun", "PingFang", "Arial Unicode")
_MOST_TICKS = 12
_MOST_BARS_NAMED = 30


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
    figure.savefig(out, format="png")
    return out.getvalue()


def _pie(figure: Figure, axes: Axes, chart: dict[str, Any]) -> None:
    values = [value or 0 for value in chart["series"][0]["values"]]
    wedges = axes.pie(values, colors=_COLOURS, startangle=90, counterclock=False, wedgeprops={"edgecolor": "white"})[0]
    shares = zip(chart["labels"], values, strict=True)
    names = [f"{_short(label)} ({value / sum(values):.0%})" for label, value in shares]
    figure.legend(wedges, names, loc="outside right center", frameon=False)


def _on_axes(figure: Figure, axes: Axes, chart: dict[str, Any]) -> None:
    kind = chart["kind"]
    labels = chart["labels"]
    series = chart["series"]
    positions = chart["positions"] or range(len(labels))
    is_sideways = kind == "bar" and len(labels) <= _MOST_BARS_NAMED and len(labels) * max(map(len, labels)) > 70
    width = 0.8 / len(series)
    drawn: list[Any] = []
    for number, own in enumerate(series):
        values = [math.nan if value is None else value for value in own["values"]]
        colour = _COLOURS[number]
        if kind == "bar":
            shifted = [position - 0.4 + width * (number + 0.5) for position in positions]
            drawn.append((axes.barh if is_sideways else axes.bar)(shifted, values, width, color=colour))
        elif kind == "line":
            drawn += axes.plot(positions, values, color=colour, linewidth=2.5, marker="o" * (len(labels) <= 40))
        else:
            drawn.append(axes.scatter(positions, values, color=colour))
    names, amounts = (axes.yaxis, axes.xaxis) if is_sideways else (axes.xaxis, axes.yaxis)
    if is_sideways:
        axes.invert_yaxis()
        figure.set_figheight(max(5, 1.5 + 0.27 * len(labels)))
    if not chart["positions"]:
        shown = range(0, len(labels), 1 if is_sideways else math.ceil(len(labels) / _MOST_TICKS))
        names.set_ticks(shown, [_short(labels[position]) for position in shown])
        if not is_sideways and len(shown) * max(map(len, labels)) > 70:
            figure.autofmt_xdate()
    names.set_label_text(chart["x_title"])
    amounts.set_label_text(chart["y_title"])
    amounts.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
    amounts.grid(color="#dddddd")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if len(series) > 1 or (series[0]["name"] and not chart["y_title"]):
        legend = [_short(own["name"]) for own in series]
        figure.legend(drawn, legend, loc="outside lower center", ncols=min(len(series), 3), frameon=False)


def _short(label: str) -> str:
    return label if len(label) <= 26 else label[:25] + "…"
