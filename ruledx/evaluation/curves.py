"""What a report plots about a model's scores: ROC, calibration, net benefit and their spread.

The ROC and calibration curves are those of scikit-learn's `roc_curve` and `calibration_curve`. They
are counted with numpy, because importing scikit-learn takes longer than a whole diagnosis.
"""

import numpy as np

from ruledx.evaluation.calibration import CalibrationMetrics, fit
from ruledx.files import Record

_ROC_POINTS = 400
_THRESHOLDS = np.arange(1, 100) / 100
_PATIENTS_PER_BIN = 25
_RISK_BINS = np.arange(21) / 20


class Roc(Record):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Calibration(CalibrationMetrics):
    predicted: list[float]
    observed: list[float]


class DecisionCurve(Record):
    threshold: list[float]
    net_benefit: list[float]
    treat_all: list[float]


class Spread(Record):
    """The risks of the patients with one outcome. `counts` are in equal steps from 0 to 1."""

    quartiles: list[float]
    counts: list[int]


class Distribution(Record):
    positive: Spread
    negative: Spread


class Curves(Record):
    roc: Roc | None = None
    calibration: Calibration | None = None
    decision: DecisionCurve | None = None
    distribution: Distribution | None = None


def curves(
    truth: np.ndarray, score: np.ndarray, groups: np.ndarray | None = None, *, is_risk: bool
) -> Curves:
    """A vote share ranks patients but is not a risk, so it gets only the ROC curve."""
    if truth.all() or not truth.any():
        return Curves()
    roc = _roc(truth, score)
    if not is_risk:
        return Curves(roc=roc)
    return Curves(
        roc=roc,
        calibration=_calibration(truth, score, groups),
        decision=_decision(truth, score),
        distribution=Distribution(positive=_spread(score[truth]), negative=_spread(score[~truth])),
    )


def _roc(truth: np.ndarray, score: np.ndarray) -> Roc:
    _, rank = np.unique(-score, return_inverse=True)
    # Each row counts the negative and the positive patients with one score, from the highest down.
    steps = np.column_stack([np.bincount(rank, side) for side in (~truth, truth)])
    # A point between two equal steps lies on a straight line, so it is left out.
    corners = np.ones(len(steps), bool)
    corners[1:-1] = (steps[1:-1] != steps[2:]).any(axis=1)
    false_rate, true_rate = (
        np.vstack([(0, 0), steps.cumsum(axis=0)[corners]]) / steps.sum(axis=0)
    ).T
    kept = np.unique(np.linspace(0, len(true_rate) - 1, _ROC_POINTS).round().astype(int))
    return Roc(
        false_positive_rate=_rounded(false_rate[kept]), true_positive_rate=_rounded(true_rate[kept])
    )


def _calibration(truth: np.ndarray, risk: np.ndarray, groups: np.ndarray | None) -> Calibration:
    bins = int(np.clip(len(truth) // _PATIENTS_PER_BIN, 2, 10))
    edges = np.percentile(risk, 100 * np.linspace(0, 1, bins + 1)[1:-1])
    _, in_bin, sizes = np.unique(
        np.searchsorted(edges, risk), return_inverse=True, return_counts=True
    )
    predicted, observed = (np.bincount(in_bin, values) / sizes for values in (risk, truth))
    return Calibration(
        predicted=_rounded(predicted), observed=_rounded(observed), **dict(fit(truth, risk, groups))
    )


def _spread(risk: np.ndarray) -> Spread:
    counts, _ = np.histogram(risk, _RISK_BINS)
    return Spread(quartiles=_rounded(np.percentile(risk, [25, 50, 75])), counts=counts.tolist())


def _decision(truth: np.ndarray, risk: np.ndarray) -> DecisionCurve:
    odds = _THRESHOLDS / (1 - _THRESHOLDS)

    def treated(members: np.ndarray) -> np.ndarray:
        return (members.sum() - np.searchsorted(np.sort(risk[members]), _THRESHOLDS)) / len(truth)

    return DecisionCurve(
        threshold=_rounded(_THRESHOLDS),
        net_benefit=_rounded(treated(truth) - treated(~truth) * odds),
        treat_all=_rounded(truth.mean() - (1 - truth.mean()) * odds),
    )


def _rounded(values: np.ndarray) -> list[float]:
    return values.round(4).tolist()
