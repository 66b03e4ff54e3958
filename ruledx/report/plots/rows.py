"""Plots with a named row each: estimates with intervals, bars, and the SHAP beeswarm."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruledx.data.schema import Column, Schema
from ruledx.explanation.evidence import is_measured
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import (
    FAINT,
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    SERIES,
    picture,
    shortened,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 15
_SWARM_PATIENTS = 250
_SHADES = (NEGATIVE, "#6fa3d0", "#d9bf9f", "#dd8a5c", POSITIVE)
_CATEGORY, _UNMEASURED = "#7c6f9f", FAINT
_MARKERS = "osD"
_LINE = 40  # letters
_WIDTH, _LINE_HEIGHT, _LETTER_WIDTH = 5.7, 0.15, 0.07  # inches


def estimates(
    name: str,
    caption: str,
    labels: Sequence[str],
    series: Mapping[str, ArrayLike],
    axis: str,
    *,
    mark: float | None = None,
    order: Sequence[str] = (),
) -> Picture:
    """Each series has a (value, low, high) for each label, with NaN or None where it is unknown.

    A series takes its colour from its place in `order`, so that it keeps it from plot to plot.
    """
    labels = [shortened(label, 46) for label in labels]

    def draw(axes: Axes) -> None:
        for at, (title, rows) in enumerate(series.items()):
            x, low, high = np.array(rows, dtype=float).T
            y = np.arange(len(labels)) + 0.22 * (at - (len(series) - 1) / 2)
            style = list(order or series).index(title)
            axes.hlines(y, low, high, color=SERIES[style], linewidth=1.2)
            axes.plot(x, y, _MARKERS[style], color=SERIES[style], markersize=4, label=title)
        if mark is not None:
            axes.axvline(mark, color=INK, linewidth=0.8, zorder=1)
        axes.set_yticks(range(len(labels)), labels, color=INK)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=axis)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
        _legend_above(axes, ncols=3)

    margins = (min(0.35 + 0.068 * _widest(labels), 0.6 * _WIDTH), 0.5, 0.2, 0.3)
    size = (_WIDTH, 0.9 + len(labels) * (0.15 + 0.07 * len(series)))
    return picture(name, caption, draw, size=size, margins=margins)


def plus_minus(values: ArrayLike, spreads: ArrayLike) -> np.ndarray:
    """A series for `estimates`."""
    middle, half = np.array(values, dtype=float), np.array(spreads, dtype=float)
    return np.column_stack([middle, middle - half, middle + half])


def bars(
    name: str, caption: str, rows: Sequence[tuple[str, float, str]], axis: str, colour: str
) -> Picture:
    """Each of `rows` is a label, a length, and the text at the end of its bar."""
    labels, lengths, texts = zip(*rows, strict=True)

    def draw(axes: Axes) -> None:
        axes.hlines(range(len(rows)), 0, lengths, color=colour, linewidth=12)
        for y, (length, text) in enumerate(zip(lengths, texts, strict=True)):
            axes.text(max(length, 0), y, f"\u00a0\u00a0{text}", va="center", color=MUTED, size=8)
        low, high = min(0, *lengths), max(0, *lengths)
        axes.set_xlim(low, high + 0.2 * (high - low or 1))

    return _rows_picture(name, caption, labels, axis, draw)


def beeswarm(shap: pd.DataFrame, features: pd.DataFrame, schema: Schema) -> Picture:
    names = shap.abs().mean().sort_values(ascending=False, kind="stable").index[:MOST_ROWS]
    chosen = np.random.default_rng(0).permutation(len(shap))[:_SWARM_PATIENTS]

    def draw(axes: Axes) -> None:
        x = shap.iloc[chosen][names].to_numpy().T
        y = np.array([place + _swarm_offsets(line, np.ptp(x)) for place, line in enumerate(x)])
        colours = np.array([_colours(features[name].iloc[chosen], schema[name]) for name in names])
        keys = {_SHADES[0]: "low", _SHADES[-1]: "high"}
        keys |= {_CATEGORY: "category", _UNMEASURED: "not measured"}
        for colour in (*_SHADES, _CATEGORY, _UNMEASURED):
            if (dots := colours == colour).any():
                axes.plot(x[dots], y[dots], "o", c=colour, ms=2.8, mew=0, label=keys.get(colour))
        _legend_above(axes, ncols=4, columnspacing=0.6, markerscale=2, fontsize=8)

    sample = f"a random {len(chosen)} of " if len(chosen) < len(shap) else ""
    caption = (
        f"SHAP beeswarm of {sample}the {len(shap):,} patients, coloured by the "
        "feature's value. Dots to the right raise the risk."
    )
    columns = [schema[name] for name in names]
    labels = [
        f"{c.name} (high: {c.categories[1]})" if len(c.categories) == 2 else c.name for c in columns
    ]
    return _rows_picture("shap-beeswarm", caption, labels, "SHAP value (log-odds)", draw)


def _rows_picture(
    name: str, caption: str, labels: Sequence[str], axis: str, draw: Callable[[Axes], None]
) -> Picture:
    labels = [
        "\n".join(textwrap.wrap(label, _LINE, max_lines=3, placeholder="…")) for label in labels
    ]
    lines = [label.split("\n") for label in labels]

    def framed(axes: Axes) -> None:
        draw(axes)
        axes.axvline(0, color=FAINT, linewidth=0.8, zorder=1)
        axes.set(ylim=(len(labels) - 0.4, -0.6), yticks=(), xlabel=axis)
        axes.locator_params(axis="x", nbins=5)
        axes.spines["left"].set_visible(False)
        # Text is drawn three times as fast as tick labels.
        for y, label in enumerate(labels):
            axes.text(
                -0.02, y, label, ha="right", va="center", transform=axes.get_yaxis_transform()
            )

    left = min(0.3 + _LETTER_WIDTH * _widest(chain(*lines)), 0.65 * _WIDTH)
    size = (_WIDTH, 0.8 + (_LINE_HEIGHT * max(map(len, lines)) + 0.12) * len(labels))
    return picture(name, caption, framed, size=size, margins=(left, 0.5, 0.2, 0.25))


def _widest(lines: Iterable[str]) -> float:
    """In Latin letters. Those of other scripts can be nearly twice as wide."""
    return max(sum(1 if letter.isascii() else 1.8 for letter in line) for line in lines)


def _legend_above(axes: Axes, **style: float) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, handletextpad=0, **style)


def _swarm_offsets(x: np.ndarray, extent: float) -> np.ndarray:
    """Offsets that stack neighbouring dots alternately above and below their row."""
    bins = pd.Series(np.round(60 * x / (extent or 1)))
    order = bins.groupby(bins).cumcount().to_numpy()
    layers = (order + 1) // 2 * np.where(order % 2, 1, -1)
    return 0.38 * layers / max(np.abs(layers).max(), 5)


def _colours(values: pd.Series, column: Column) -> np.ndarray:
    measured = is_measured(values, column)
    if len(column.categories) == 2:
        known = [values == category for category in column.categories]
        return np.select(known, [_SHADES[0], _SHADES[-1]], _UNMEASURED)
    if column.kind == "category":
        return np.where(measured, _CATEGORY, _UNMEASURED)
    rank = values.where(measured).rank(method="dense")
    share = ((rank - 1) / max(rank.max() - 1, 1)).fillna(0).to_numpy()
    shades = np.array(_SHADES)[np.minimum(share * len(_SHADES), len(_SHADES) - 1).astype(int)]
    return np.where(measured, shades, _UNMEASURED)
