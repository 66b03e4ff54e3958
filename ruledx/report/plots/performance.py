"""How well a model did: its curves, its confusion matrix and its decision boundary."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ruledx.data.schema import Outcome
from ruledx.evaluation.curves import Curves, Distribution
from ruledx.evaluation.metrics import Confusion
from ruledx.evaluation.scorecard import Scorecard
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import (
    FAINT,
    INK,
    MUTED,
    NEGATIVE,
    POSITIVE,
    SERIES,
    picture,
    text_width,
)
from ruledx.report.summary import MODEL_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ruledx.jobs.studies.figures import Plane

_COLOURS = dict(zip(MODEL_NAMES, SERIES, strict=False))
# Dashes tell the models apart in black and white.
_DASHES = ("-", "-.", (0, (4, 1.5)))
# A level is one contour line: its height, its dashes and its label in the legend.
_Level = tuple[float, str, str]
# These widths are in inches.
_WIDEST_LABEL, _WIDEST_KEY = 0.8, 1.6
_TICKS = (0, 0.25, 0.5, 0.75, 1)


def curve_pictures(scores: Scorecard) -> list[Picture]:
    """The ROC, calibration and decision curves. There are none if all outcomes are the same."""
    if scores.curves["rules"].roc is None:
        return []
    curves = {title: scores.curves.get(name, Curves()) for name, title in MODEL_NAMES.items()}
    return [_roc(scores), *risk_pictures(curves, scores.positives / scores.patients)]


def risk_pictures(curves: Mapping[str, Curves], prevalence: float) -> list[Picture]:
    """`curves` are by title, and a model's place among them gives its colour."""
    return [_calibration(curves), _decision(curves, prevalence)] if curves else []


def distribution_pictures(scores: Scorecard, thresholds: Mapping[str, float]) -> Iterator[Picture]:
    """A plot for each model that gives risks. The agent's has no line, as it has no threshold."""
    for name, each in scores.curves.items():
        if each.distribution:
            caption = f"{MODEL_NAMES[name]}: risks by true outcome."
            caption += " The dotted line is the threshold." * (name in thresholds)
            draw = partial(_draw_distribution, each.distribution, thresholds.get(name))
            margins = 0.6, 0.5, 0.15, 0.3
            yield picture(f"risks-{name}", caption, draw, size=(3.7, 2.6), margins=margins)


def _draw_distribution(found: Distribution, threshold: float | None, axes: Axes) -> None:
    sides = (
        ("Positive", found.positive, POSITIVE, "-"),
        ("Negative", found.negative, NEGATIVE, "--"),
    )
    for label, spread, colour, dashes in sides:
        shares = 100 * np.array(spread.counts) / (total := sum(spread.counts))
        style: dict[str, Any] = {
            "fill": True,
            "fc": (colour, 0.2),
            "ec": colour,
            "ls": dashes,
            "lw": 1.3,
        }
        axes.stairs(
            shares, np.linspace(0, 1, len(shares) + 1), label=f"{label} ({total:,})", **style
        )
    if threshold is not None:
        axes.axvline(threshold, color=INK, linestyle=":", linewidth=1)
    axes.set(xlabel="Predicted risk", ylabel="% of that outcome", xticks=_TICKS, xlim=(0, 1))
    axes.locator_params(axis="y", nbins=4)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0, columnspacing=1)


def confusion_pictures(scores: Scorecard, outcome: Outcome) -> Iterator[Picture]:
    for name, score in scores.models.items():
        title, colour = MODEL_NAMES[name], _COLOURS[name]
        yield confusion_picture(f"confusion-{name}", title, colour, score.confusion, outcome)


def _line(axes: Axes, place: int, x: list[float], y: list[float], label: str, **style: Any) -> None:
    colour, dashes = SERIES[place % len(SERIES)], _DASHES[place % len(_DASHES)]
    axes.plot(x, y, color=colour, linestyle=dashes, label=label, **style)


def _unit_square(axes: Axes, x: str, y: str) -> None:
    axes.plot((0, 1), (0, 1), color=FAINT, linewidth=1)
    axes.set(xlabel=x, ylabel=y, xticks=_TICKS, yticks=_TICKS, xlim=(0, 1), ylim=(0, 1.01))


def _roc(scores: Scorecard) -> Picture:
    curves = {name: each.roc for name, each in scores.curves.items() if each.roc}

    def draw(axes: Axes) -> None:
        _unit_square(axes, "1 − specificity", "Sensitivity")
        for name, curve in curves.items():
            values = scores.models[name].values()
            label = f"{MODEL_NAMES[name]}, AUC {values['auc']:.3f}"
            place = list(MODEL_NAMES).index(name)
            _line(axes, place, curve.false_positive_rate, curve.true_positive_rate, label)
            axes.plot(1 - values["specificity"], values["sensitivity"], "o", color=_COLOURS[name])
        axes.legend(loc="lower right")

    caption = "ROC curves. A dot marks the sensitivity and specificity of a model's verdicts."
    return picture("roc", caption, draw)


def _calibration(models: Mapping[str, Curves]) -> Picture:
    curves = {name: each.calibration for name, each in models.items() if each.calibration}

    def draw(axes: Axes) -> None:
        _unit_square(axes, "Predicted risk", "Observed share")
        for name, curve in curves.items():
            x, y = curve.predicted, curve.observed
            _line(axes, list(models).index(name), x, y, name, marker="o", markersize=3.5)
        axes.legend(loc="upper left")

    fits = [
        f"{name}: Brier score {curve.brier:.3f}, slope "
        + ("n/a." if curve.slope is None else f"{curve.slope:.2f}.")
        for name, curve in curves.items()
    ]
    caption = " ".join(["Calibration, by quantile of risk; the diagonal is ideal.", *fits])
    return picture("calibration", caption, draw)


def _decision(models: Mapping[str, Curves], most: float) -> Picture:
    curves = {name: each.decision for name, each in models.items() if each.decision}

    def draw(axes: Axes) -> None:
        for name, curve in curves.items():
            _line(axes, list(models).index(name), curve.threshold, curve.net_benefit, name)
        plot = partial(axes.plot, linewidth=1, zorder=1)
        plot(curve.threshold, curve.treat_all, ":", c=MUTED, label="Treat all")
        plot((0, 1), (0, 0), c=FAINT, label="Treat none")
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", xticks=_TICKS)
        axes.set(xlim=(0, 1), ylim=(-0.15 * most, 1.3 * most))
        axes.locator_params(axis="y", nbins=5)
        axes.legend(loc="upper right", ncols=2, columnspacing=1)

    caption = "Decision curves. A model helps where it lies above treating all and treating none."
    return picture("decision", caption, draw)


def confusion_picture(
    name: str, title: str, colour: str, cells: Confusion, outcome: Outcome
) -> Picture:
    undecided = cells.undecided_positive + cells.undecided_negative
    counts = [
        [cells.true_positive, cells.false_negative, cells.undecided_positive],
        [cells.false_positive, cells.true_negative, cells.undecided_negative],
    ]
    labels = [outcome.positive, outcome.negative]
    if max(map(text_width, labels)) > _WIDEST_LABEL:
        labels = ["positive", "negative"]
    verdicts = ["positive", "negative", "undecided"][: 3 if undecided else 2]

    def draw(axes: Axes) -> None:
        axes.set(xlim=(0, len(verdicts)), ylim=(2, 0), xticks=(), yticks=())
        axes.set_axis_off()
        centred = partial(axes.text, ha="center", va="center")
        centred(len(verdicts) / 2, -0.5, f"Screening: {title}", weight="bold")
        left = -(0.13 + 0.4 * max(map(text_width, labels))) * len(verdicts)
        centred(left, 1, "Truth", rotation=90, weight="bold")
        for x, verdict in enumerate(verdicts):
            centred(x + 0.5, -0.18, verdict, color=MUTED)
        for y, line in enumerate(counts):
            axes.text(-0.06, y + 0.5, labels[y], color=MUTED, ha="right", va="center")
            for x, count in enumerate(line[: len(verdicts)]):
                depth = 0.05 + 0.5 * count / max(sum(line), 1)
                xs, ys = (x, x + 1, x + 1, x), (y, y, y + 1, y + 1)
                axes.fill(xs, ys, facecolor=(colour, depth), edgecolor="white", linewidth=3)
                centred(x + 0.5, y + 0.5, f"{count:,}", color=INK, size=12)

    caption = (
        f"{title}: {cells.true_positive:,} true and {cells.false_positive:,} false positives, "
        f"{cells.true_negative:,} true and {cells.false_negative:,} false negatives"
    )
    caption += f", {undecided:,} undecided." if undecided else "."
    return picture(name, caption, draw, size=(3.7, 1.8), margins=(1.15, 0.03, 0.2, 0.45))


def plane_pictures(plane: Plane, outcome: Outcome) -> Iterator[Picture]:
    margins = [(0, "-", "Boundary"), (-1, "--", "Margins"), (1, "--", "")]
    risks = [(0.5, "-", "Risk 0.5"), (0.25, ":", "Risk 0.25")]
    for model, surface, levels in ("SVM", plane.margin, margins), ("network", plane.risk, risks):
        caption = (
            f"{len(plane.points):,} test patients on the first two principal components, and the "
            f"{model} refitted on those two. Verdicts use all features, so one may differ from its "
            "side here."
        )
        draw = partial(_draw_plane, plane, outcome, surface, levels)
        name = f"pca-{model.lower()}"
        yield picture(name, caption, draw, size=(5.7, 4.6), margins=(0.65, 0.5, 0.15, 0.5))


def _draw_plane(
    plane: Plane, outcome: Outcome, surface: np.ndarray, levels: Sequence[_Level], axes: Axes
) -> None:
    labels = [f"{outcome.name} = {label}" for label in (outcome.negative, outcome.positive)]
    if max(map(text_width, labels)) > _WIDEST_KEY:
        labels = ["Negative", "Positive"]
    for positive, colour, marker in ((False, NEGATIVE, "o"), (True, POSITIVE, "^")):
        label = labels[positive]
        x, y = plane.points[plane.truth == positive].T
        axes.plot(x, y, marker, color=colour, markersize=3.5, mew=0, alpha=0.65, label=" " + label)
    axes.plot(*plane.patient, "*", color="#f5c518", mec=INK, ms=15, zorder=5, label="New patient")
    first, second = (
        f"Component {at} ({share:.0%} of variance)" for at, share in enumerate(plane.variance, 1)
    )
    axes.set(xlabel=first, ylabel=second, xlim=plane.x[[0, -1]], ylim=plane.y[[0, -1]])
    for level, dashes, label in levels:
        if crosses := surface.min() < level < surface.max():
            axes.contour(
                plane.x, plane.y, surface, [level], colors=INK, linestyles=dashes, linewidths=1.1
            )
        if label:
            text = label if crosses else f"{label} (off the plot)"
            axes.plot([], [], dashes, color=INK if crosses else FAINT, linewidth=1.1, label=text)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, fontsize=8)
