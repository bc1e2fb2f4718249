"""Small charts, as SVG images in data URLs."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_STYLE: Any = {
    "font.size": 9,
    "text.parse_math": False,  # a user's "$" is no formula
    "svg.fonttype": "none",
    "svg.hashsalt": "djax",
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_MOST_POINTS = 150
_MOST_LABELS = 8


class Chart(NamedTuple):
    title: str
    url: str


def lines(
    title: str, across: str, series: Mapping[str, tuple[Sequence[Any], Sequence[Any]]]
) -> Chart:
    """Long series are averaged in equal stretches."""
    with _axes(across) as axes:
        for xs, ys in series.values():
            stretches = np.array_split(
                np.array([xs, ys], float), min(len(xs), _MOST_POINTS), axis=1
            )
            axes.plot(
                *np.transpose([s.mean(1) for s in stretches]), marker="." if len(xs) < 20 else None
            )
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        if 1 < len(series) <= _MOST_LABELS:
            axes.legend(axes.lines, list(series))
        return _finish(title, axes)


def bars(title: str, groups: Mapping[str, Mapping[str, float]]) -> Chart:
    names = list(dict.fromkeys(name for shares in groups.values() for name in shares))[::-1]
    with _axes("share") as axes:
        for n, shares in enumerate(groups.values()):
            places = np.arange(len(names)) - 0.8 * (n + 0.5) / len(groups) + 0.4
            axes.barh(places, [shares.get(name, 0) for name in names], 0.8 / len(groups))
        axes.set_yticks(range(len(names)), names)
        axes.legend(axes.containers, list(groups))
        return _finish(title, axes)


def points(
    title: str, across: str, xs: Sequence[Any], ys: Sequence[float], spreads: Sequence[float]
) -> Chart:
    is_numeric = all(isinstance(x, int | float) and not isinstance(x, bool) for x in xs)
    with _axes(across) as axes:
        axes.errorbar(
            xs if is_numeric else [f"{x!s:.24}" for x in xs], ys, spreads, fmt="o", capsize=3
        )
        if is_numeric:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        if is_numeric and min(xs) > 0 and max(xs) > 30 * min(xs):
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        return _finish(title, axes)


@contextlib.contextmanager
def _axes(across: str) -> Iterator[Any]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        yield Figure((4.2, 2.7), layout="constrained").add_subplot(xlabel=across)


def _finish(title: str, axes: Any) -> Chart:
    svg = io.BytesIO()
    axes.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Chart(title, f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}")
