"""Plots of a benchmark or a study: estimates in rows, and patients on a plane."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ruledx.data.schema import Outcome
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import FAINT, INK, NEGATIVE, POSITIVE, SERIES, picture, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ruledx.jobs.studies.figures import Plane

_MARKERS = "osD"
_WIDTH, _LETTER_WIDTH = 5.7, 0.068


def estimates(
    name: str,
    caption: str,
    labels: Sequence[str],
    series: Mapping[str, tuple[Sequence[float], Sequence[float]]],
    axis: str,
    *,
    mark: float | None = None,
    order: Sequence[str] = (),
) -> Picture:
    """A row for each label. Each series has a dot and a half-width per row, NaN for none.

    A series takes its colour from its place in `order`, so that it keeps it from plot to plot.
    """
    labels = [shortened(label, 46) for label in labels]

    def draw(axes: Axes) -> None:
        for at, (title, (centres, halves)) in enumerate(series.items()):
            x, half = np.array(centres, dtype=float), np.array(halves, dtype=float)
            y = np.arange(len(labels)) + 0.22 * (at - (len(series) - 1) / 2)
            style = list(order or series).index(title)
            axes.hlines(y, x - half, x + half, color=SERIES[style], linewidth=1.2)
            axes.plot(x, y, _MARKERS[style], color=SERIES[style], markersize=4, label=title)
        if mark is not None:
            axes.axvline(mark, color=INK, linewidth=0.8, zorder=1)
        axes.set_yticks(range(len(labels)), labels, color=INK)
        axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=axis)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
        axes.legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=3, handletextpad=0, borderaxespad=0
        )

    widest = max(sum(1 if letter.isascii() else 1.8 for letter in label) for label in labels)
    margins = (min(0.35 + _LETTER_WIDTH * widest, 0.6 * _WIDTH), 0.5, 0.2, 0.3)
    size = (_WIDTH, 0.9 + len(labels) * (0.15 + 0.07 * len(series)))
    return picture(name, caption, draw, size=size, margins=margins)


def plane_pictures(plane: Plane, outcome: Outcome) -> list[Picture]:
    def svm(axes: Axes) -> None:
        _patients(axes, plane, outcome)
        _level(axes, plane, plane.margin, 0, "-", "Boundary")
        _level(axes, plane, plane.margin, -1, "--", "Margins")
        _level(axes, plane, plane.margin, 1, "--", None)
        _legend(axes)

    def network(axes: Axes) -> None:
        _patients(axes, plane, outcome)
        _level(axes, plane, plane.risk, 0.5, "-", "Risk 0.5")
        _level(axes, plane, plane.risk, 0.25, ":", "Risk 0.25")
        _legend(axes)

    shared = (
        f"{len(plane.points):,} test patients on the first two principal components, and the {{}} "
        "refitted on those two. Verdicts use all features, so one may differ from its side here."
    )
    return [
        picture(name, shared.format(title), draw, size=(5.7, 4.6), margins=(0.65, 0.5, 0.15, 0.5))
        for name, title, draw in (("pca-svm", "SVM", svm), ("pca-network", "network", network))
    ]


def _patients(axes: Axes, plane: Plane, outcome: Outcome) -> None:
    for positive, colour, marker in ((False, NEGATIVE, "o"), (True, POSITIVE, "^")):
        label = f"{shortened(outcome.name, 14)} = {shortened(outcome.label(positive), 12)}"
        x, y = plane.points[plane.truth == positive].T
        axes.plot(x, y, marker, color=colour, markersize=3.5, mew=0, alpha=0.65, label=" " + label)
    axes.plot(*plane.patient, "*", color="#f5c518", mec=INK, ms=15, zorder=5, label="New patient")
    first, second = (
        f"Component {at} ({share:.0%} of variance)" for at, share in enumerate(plane.variance, 1)
    )
    axes.set(xlabel=first, ylabel=second, xlim=plane.x[[0, -1]], ylim=plane.y[[0, -1]])


def _level(
    axes: Axes, plane: Plane, surface: np.ndarray, level: float, dashes: str, label: str | None
) -> None:
    crosses = surface.min() < level < surface.max()
    if crosses:
        axes.contour(
            plane.x, plane.y, surface, [level], colors=INK, linestyles=dashes, linewidths=1.1
        )
    if label:
        text = label if crosses else f"{label} (off the plot)"
        axes.plot([], [], dashes, color=INK if crosses else FAINT, linewidth=1.1, label=text)


def _legend(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, fontsize=8)
