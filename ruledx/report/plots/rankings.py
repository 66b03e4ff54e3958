"""Plots with a named row each: bars, and the SHAP beeswarm."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.data.schema import Column, Schema
from ruledx.explanation.values import is_measured
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import FAINT, MUTED, NEGATIVE, POSITIVE, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ROWS = 15
_SWARM_PATIENTS = 250
_SHADES = (NEGATIVE, "#6fa3d0", "#d9bf9f", "#dd8a5c", POSITIVE)
_CATEGORY, _UNMEASURED = "#7c6f9f", FAINT
_LINE = 40  # letters
_WIDTH, _LINE_HEIGHT, _LETTER_WIDTH = 5.7, 0.15, 0.07  # inches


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
        y = np.array([place + _spread(line, np.ptp(x)) for place, line in enumerate(x)])
        colours = np.array([_colours(features[name].iloc[chosen], schema[name]) for name in names])
        keys = {_SHADES[0]: "low", _SHADES[-1]: "high"}
        keys |= {_CATEGORY: "category", _UNMEASURED: "not measured"}
        for colour in (*_SHADES, _CATEGORY, _UNMEASURED):
            if (dots := colours == colour).any():
                axes.plot(x[dots], y[dots], "o", c=colour, ms=2.8, mew=0, label=keys.get(colour))
        axes.legend(
            loc="lower right",
            bbox_to_anchor=(1, 1),
            ncols=4,
            borderaxespad=0,
            handletextpad=0,
            columnspacing=0.6,
            markerscale=2,
            fontsize=8,
        )

    sample = f"a random {len(chosen)} of " if len(chosen) < len(shap) else ""
    caption = (
        f"SHAP beeswarm of {sample}the {len(shap):,} patients, coloured by the "
        f"feature's value. Dots to the right point to {schema.outcome.name} = "
        f"{schema.outcome.positive}."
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
        # Plain text costs a third of what ticks do.
        for y, label in enumerate(labels):
            axes.text(
                -0.02, y, label, ha="right", va="center", transform=axes.get_yaxis_transform()
            )

    widest = max(sum(1 if letter.isascii() else 1.8 for letter in line) for line in chain(*lines))
    left = min(0.3 + _LETTER_WIDTH * widest, 0.65 * _WIDTH)
    size = (_WIDTH, 0.8 + (_LINE_HEIGHT * max(map(len, lines)) + 0.12) * len(labels))
    return picture(name, caption, framed, size=size, margins=(left, 0.5, 0.2, 0.25))


def _spread(x: np.ndarray, extent: float) -> np.ndarray:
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
