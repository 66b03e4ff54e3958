"""How well each model did: ROC, calibration and decision curves, and confusion matrices."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from ruledx.data.schema import Outcome
from ruledx.evaluation.metrics import Confusion
from ruledx.evaluation.scorecard import Scorecard
from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import FAINT, INK, MUTED, SERIES, picture
from ruledx.report.summary import MODEL_NAMES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = dict(zip(MODEL_NAMES, SERIES, strict=False))
# Dashes tell the models apart in black and white.
_DASHES = {"rules": "-", "agent": "-.", "lightgbm": (0, (4, 1.5))}
_square_picture = partial(picture, size=(3.7, 3.5), margins=(0.6, 0.5, 0.12, 0.08))
_LONGEST_LABEL = 11
_TICKS = (0, 0.25, 0.5, 0.75, 1)


def curve_pictures(metrics: Scorecard) -> list[Picture]:
    """None where the patients all have one outcome."""
    if metrics.curves["rules"].roc is None:
        return []
    return [_roc(metrics), _calibration(metrics), _decision(metrics)]


def confusion_pictures(metrics: Scorecard, outcome: Outcome) -> list[Picture]:
    return [
        confusion_picture(
            f"confusion-{name}", MODEL_NAMES[name], _COLOURS[name], each.confusion, outcome
        )
        for name, each in metrics.models.items()
    ]


def _line(axes: Axes, name: str, x: list[float], y: list[float], label: str, **style: Any) -> None:
    axes.plot(x, y, color=_COLOURS[name], linestyle=_DASHES[name], label=label, **style)


def _unit_square(axes: Axes, x: str, y: str) -> None:
    axes.plot((0, 1), (0, 1), color=FAINT, linewidth=1)
    axes.set(xlabel=x, ylabel=y, xticks=_TICKS, yticks=_TICKS, xlim=(0, 1), ylim=(0, 1.01))


def _roc(metrics: Scorecard) -> Picture:
    curves = {name: each.roc for name, each in metrics.curves.items() if each.roc}

    def draw(axes: Axes) -> None:
        _unit_square(axes, "1 − specificity", "Sensitivity")
        for name, curve in curves.items():
            values = metrics.models[name].values()
            label = f"{MODEL_NAMES[name]}, AUC {values['auc']:.3f}"
            _line(axes, name, curve.false_positive_rate, curve.true_positive_rate, label)
            axes.plot(1 - values["specificity"], values["sensitivity"], "o", color=_COLOURS[name])
        axes.legend(loc="lower right")

    caption = "ROC curves. A dot marks the sensitivity and specificity of a model's verdicts."
    return _square_picture("roc", caption, draw)


def _calibration(metrics: Scorecard) -> Picture:
    curves = {name: each.calibration for name, each in metrics.curves.items() if each.calibration}

    def draw(axes: Axes) -> None:
        _unit_square(axes, "Predicted risk", "Observed share")
        for name, curve in curves.items():
            x, y = curve.predicted, curve.observed
            _line(axes, name, x, y, MODEL_NAMES[name], marker="o", markersize=3.5)
        axes.legend(loc="upper left")

    scores = [
        f"{MODEL_NAMES[name]}: Brier score {curve.brier:.3f}, slope "
        + ("n/a." if curve.slope is None else f"{curve.slope:.2f}.")
        for name, curve in curves.items()
    ]
    caption = " ".join(["Calibration, by quantile of risk; the diagonal is ideal.", *scores])
    return _square_picture("calibration", caption, draw)


def _decision(metrics: Scorecard) -> Picture:
    curves = {name: each.decision for name, each in metrics.curves.items() if each.decision}
    most = metrics.positives / metrics.patients

    def draw(axes: Axes) -> None:
        for name, curve in curves.items():
            _line(axes, name, curve.threshold, curve.net_benefit, MODEL_NAMES[name])
        plot = partial(axes.plot, linewidth=1, zorder=1)
        plot(curve.threshold, curve.treat_all, ":", c=MUTED, label="Treat all")
        plot((0, 1), (0, 0), c=FAINT, label="Treat none")
        axes.set(xlabel="Threshold probability", ylabel="Net benefit", xticks=_TICKS)
        axes.set(xlim=(0, 1), ylim=(-0.15 * most, 1.3 * most))
        axes.locator_params(axis="y", nbins=5)
        axes.legend(loc="upper right", ncols=2, columnspacing=1)

    caption = "Decision curves. A model helps where it lies above treating all and treating none."
    return _square_picture("decision", caption, draw)


def confusion_picture(
    name: str, title: str, colour: str, cells: Confusion, outcome: Outcome
) -> Picture:
    undecided = cells.undecided_positive + cells.undecided_negative
    counts = [
        [cells.true_positive, cells.false_negative, cells.undecided_positive],
        [cells.false_positive, cells.true_negative, cells.undecided_negative],
    ]
    labels = [outcome.positive, outcome.negative]
    if max(map(len, labels)) > _LONGEST_LABEL:
        labels = ["positive", "negative"]
    calls = [*labels, "undecided"] if undecided else labels

    def draw(axes: Axes) -> None:
        axes.set(xlim=(0, len(calls)), ylim=(2, 0), xticks=(), yticks=())
        axes.set_axis_off()
        centred = partial(axes.text, ha="center", va="center")
        centred(len(calls) / 2, -0.5, f"Verdict: {title}", weight="bold")
        centred(
            -(0.13 + 0.029 * max(map(len, labels))) * len(calls),
            1,
            "Truth",
            rotation=90,
            weight="bold",
        )
        for x, call in enumerate(calls):
            centred(x + 0.5, -0.18, call, color=MUTED)
        for y, line in enumerate(counts):
            axes.text(-0.06, y + 0.5, labels[y], color=MUTED, ha="right", va="center")
            for x, count in enumerate(line[: len(calls)]):
                depth = 0.05 + 0.5 * count / max(sum(line), 1)
                xs, ys = (x, x + 1, x + 1, x), (y, y, y + 1, y + 1)
                axes.fill(xs, ys, facecolor=(colour, depth), edgecolor="white", linewidth=3)
                centred(x + 0.5, y + 0.5, f"{count:,}", color=INK, size=12)

    (caught, missed, _), (alarms, cleared, _) = counts
    caption = (
        f"{title}: {caught:,} true and {alarms:,} false positives, {cleared:,} true "
        f"and {missed:,} false negatives" + (f", {undecided:,} undecided." if undecided else ".")
    )
    return picture(name, caption, draw, size=(3.7, 1.8), margins=(1.15, 0.03, 0.2, 0.45))
