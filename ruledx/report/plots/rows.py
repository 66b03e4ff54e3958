"""Plots with a named row each: estimates with intervals, bars, and the SHAP beeswarm."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ruledx.data.cohort import is_measured
from ruledx.data.schema import Column, Schema
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import (
    FAINT,
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    SERIES,
    WIDTH,
    picture,
    text_width,
    wrapped,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 15
_SWARM_PATIENTS = 250
_SHADES = (NEGATIVE, "#6fa3d0", "#d9bf9f", "#dd8a5c", POSITIVE)
_CATEGORY, _UNMEASURED = "#7c6f9f", FAINT
_MARKERS = "osD^"
_KEYS = {_SHADES[0]: "low", _SHADES[-1]: "high", _CATEGORY: "category", _UNMEASURED: "not measured"}
# A label has a white background, so that no line runs through it.
_CLEARED = {"facecolor": "white", "linewidth": 0, "pad": 0}
_DIVIDER: dict[str, Any] = {"color": FAINT, "linewidth": 0.4, "zorder": 0}
# These lengths are in inches.
_LINE, _EDGE, _WIDEST_BESIDE, _SWARM_ROW = 0.15, 0.1, 1.6, 0.27
_TEXT_WIDTH = WIDTH - 2 * _EDGE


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

    def draw(axes: Axes, middles: np.ndarray) -> None:
        for at, (title, rows) in enumerate(series.items()):
            x, low, high = np.array(rows, dtype=float).T
            y = middles + 0.08 * (at - (len(series) - 1) / 2)
            style = list(order or series).index(title)
            axes.hlines(y, low, high, color=SERIES[style], linewidth=1.2)
            axes.plot(x, y, _MARKERS[style], color=SERIES[style], markersize=4, label=title)
        if mark is not None:
            axes.axvline(mark, color=INK, linewidth=0.8, zorder=1)
        axes.grid(axis="x")

    keys = [title for title in series if title]
    return _rows_picture(name, caption, labels, axis, draw, 0.12 + 0.08 * len(series), keys)


def plus_minus(values: ArrayLike, spreads: ArrayLike) -> np.ndarray:
    """A series for `estimates`."""
    middle, half = np.array(values, dtype=float), np.array(spreads, dtype=float)
    return np.column_stack([middle, middle - half, middle + half])


def bars(
    name: str, caption: str, rows: Sequence[tuple[str, float, str]], axis: str, colour: str
) -> Picture:
    """Each of `rows` is a label, a length, and the text at the end of its bar."""
    labels, lengths, texts = zip(*rows, strict=True)

    def draw(axes: Axes, middles: np.ndarray) -> None:
        axes.axvline(0, color=FAINT, linewidth=0.8, zorder=1)
        axes.hlines(middles, 0, lengths, color=colour, linewidth=10)
        for y, length, text in zip(middles, lengths, texts, strict=True):
            axes.text(max(length, 0), y, f"\u00a0{text}", va="center", color=MUTED, size=8)
        low, high = min(0, *lengths), max(0, *lengths)
        axes.set_xlim(low, high + 0.25 * (high - low or 1))

    return _rows_picture(name, caption, labels, axis, draw, 0.21)


def beeswarm(shap: pd.DataFrame, features: pd.DataFrame, schema: Schema) -> Picture:
    names = shap.abs().mean().sort_values(ascending=False, kind="stable").index[:MOST_ROWS]
    chosen = np.random.default_rng(0).permutation(len(shap))[:_SWARM_PATIENTS]

    colours = np.array([_colours(features[name].iloc[chosen], schema[name]) for name in names])

    def draw(axes: Axes, middles: np.ndarray) -> None:
        x = shap.iloc[chosen][names].to_numpy().T
        y = middles[:, None] + _SWARM_ROW * np.array([_swarm_offsets(row, np.ptp(x)) for row in x])
        axes.axvline(0, color=FAINT, linewidth=0.8, zorder=1)
        for colour in (*_SHADES, _CATEGORY, _UNMEASURED):
            if (dots := colours == colour).any():
                axes.plot(x[dots], y[dots], "o", c=colour, ms=2.8, mew=0)
                axes.plot([], [], "o", c=colour, ms=5, mew=0, label=_KEYS.get(colour))

    sample = f"a random {len(chosen)} of " if len(chosen) < len(shap) else ""
    caption = (
        f"SHAP beeswarm of {sample}the {len(shap):,} patients, coloured by the "
        "feature's value. Dots to the right raise the risk."
    )
    columns = [schema[name] for name in names]
    labels = [
        f"{c.name} (high: {c.categories[1]})" if len(c.categories) == 2 else c.name for c in columns
    ]
    keys, axis = (
        [key for colour, key in _KEYS.items() if colour in colours],
        "SHAP value (log-odds)",
    )
    return _rows_picture("shap-beeswarm", caption, labels, axis, draw, _SWARM_ROW, keys)


def _rows_picture(
    name: str,
    caption: str,
    labels: Sequence[str],
    axis: str,
    draw: Callable[[Axes, np.ndarray], None],
    row: float,
    keys: Sequence[str] = (),
) -> Picture:
    """`draw` gets each row's middle, in inches from the top. A row is `row` inches high.

    Short labels stand beside their rows, and long ones above them. `keys` are the legend's.
    """
    labels = [wrapped(label, _TEXT_WIDTH) for label in labels]
    widest = max(map(text_width, labels), default=0)
    beside = widest <= _WIDEST_BESIDE
    left = _EDGE + (widest + 0.1 if beside else 0.1)
    above = np.array([0 if beside else _LINE * (x.count("\n") + 1) + 0.08 for x in labels])
    ends = np.cumsum(above + row)
    height = 0.08 + ends.max(initial=0)
    across = _legend_columns(keys)
    top = 0.1 + 0.2 * math.ceil(len(keys) / across)
    axis = wrapped(axis, WIDTH - left)
    bottom = 0.5 + _LINE * axis.count("\n")

    def framed(axes: Axes) -> None:
        draw(axes, ends - row / 2)
        axes.set(ylim=(height, 0), yticks=(), xlabel=axis)
        axes.locator_params(axis="x", nbins=4)
        axes.spines["left"].set_visible(False)
        if not beside:
            # Lines divide the rows, to show which label a mark far to the right belongs to.
            axes.hlines(ends[:-1], 0, 1, transform=axes.get_yaxis_transform(), **_DIVIDER)
        # Text is drawn three times as fast as tick labels.
        write = partial(axes.text, transform=axes.get_yaxis_transform())
        for end, label in zip(ends, labels, strict=True):
            if beside:
                write(-0.04, end - row / 2, label, ha="right", va="center")
            else:
                write(-0.03, end - row, label, va="bottom", bbox=_CLEARED)
        if keys:
            style = {"handletextpad": 0, "columnspacing": 0.6, "borderaxespad": 0}
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=across, **style)

    size = WIDTH, top + height + bottom
    return picture(name, caption, framed, size=size, margins=(left, bottom, 0.2, top))


def _legend_columns(keys: Sequence[str]) -> int:
    widths = [text_width(key) + 0.33 for key in keys] or [0]
    return len(widths) if sum(widths) <= _TEXT_WIDTH else 2 if 2 * max(widths) <= _TEXT_WIDTH else 1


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
    rank = values.astype(float).where(measured).rank(method="dense")
    share = ((rank - 1) / max(rank.max() - 1, 1)).fillna(0).to_numpy()
    shades = np.array(_SHADES)[np.minimum(share * len(_SHADES), len(_SHADES) - 1).astype(int)]
    return np.where(measured, shades, _UNMEASURED)
