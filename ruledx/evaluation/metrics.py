"""Metrics with 95% intervals, and paired differences between two models.

An undecided patient stays in every denominator and is never right. A metric that the patients
cannot give, such as AUC with one class, is None.
"""

import math
from collections.abc import Iterable

import numpy as np

from ruledx.evaluation.predictions import NEGATIVE, POSITIVE, UNDECIDED, Predictions
from ruledx.files import Record
from ruledx.rules.counts import Z_95, wilson

METRICS = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "accuracy": "Accuracy",
}
_DRAWS = 4000

Interval = tuple[float, float]


class Confusion(Record):
    true_positive: int
    false_negative: int
    undecided_positive: int
    true_negative: int
    false_positive: int
    undecided_negative: int


class Score(Record):
    """One model's metrics on one set of patients. `score["auc"]` is `score.auc`."""

    auc: float | None
    balanced_accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    precision: float | None
    f1: float | None
    accuracy: float | None
    kappa: float
    intervals: dict[str, Interval | None]
    undecided: int
    confusion: Confusion

    def __getitem__(self, metric: str) -> float | None:
        return getattr(self, metric)

    def values(self, metrics: Iterable[str] = METRICS) -> dict[str, float]:
        """These metrics as numbers to compute with: NaN in place of None."""
        return {name: math.nan if (value := self[name]) is None else value for name in metrics}


class Difference(Record):
    difference: float
    interval: Interval
    within_noise: bool


# By metric.
Differences = dict[str, Difference | None]


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    return float(_placements(truth, scores)[truth].mean())


def score(truth: np.ndarray, predictions: Predictions, groups: np.ndarray | None = None) -> Score:
    """Rows that share a number in `groups` are one patient's, which widens the intervals."""
    table = np.bincount(truth * 3 + predictions.calls, minlength=6).reshape(2, 3)
    independent = _independent_share(groups)
    values = {name: float(rate) for name, rate in _rates(table).items() if not np.isnan(rate)}
    intervals = _rate_intervals(table * independent)
    if truth.any() and not truth.all():
        values["auc"], intervals["auc"] = _auc_with_interval(truth, predictions.score, independent)
    return Score(
        **{name: values.get(name) for name in METRICS},
        kappa=_kappa(table),
        intervals={name: intervals[name] if name in values else None for name in METRICS},
        undecided=table[:, UNDECIDED].sum(),
        confusion=Confusion(
            true_positive=table[1, POSITIVE],
            false_negative=table[1, NEGATIVE],
            undecided_positive=table[1, UNDECIDED],
            true_negative=table[0, NEGATIVE],
            false_positive=table[0, POSITIVE],
            undecided_negative=table[0, UNDECIDED],
        ),
    )


def difference(
    truth: np.ndarray, first: Predictions, second: Predictions, groups: np.ndarray | None = None
) -> Differences:
    """First minus second, paired by patient, for each of METRICS."""
    independent = _independent_share(groups)
    joint = np.bincount(truth * 9 + first.calls * 3 + second.calls, minlength=18).reshape(2, 3, 3)
    # A prior of half a patient for each kind of disagreement widens a small sample's interval.
    prior = np.zeros(joint.shape)
    prior[:, POSITIVE, NEGATIVE] = prior[:, NEGATIVE, POSITIVE] = 0.5
    draws = np.random.default_rng(0).gamma(joint * independent + prior, size=(_DRAWS, 2, 3, 3))
    drawn = _rate_differences(draws)
    differences = {
        name: _with_interval(float(observed), *np.quantile(drawn[name], [0.025, 0.975]))
        for name, observed in _rate_differences(joint).items()
    }
    return {"auc": _auc_difference(truth, first.score, second.score, independent), **differences}


def _independent_share(groups: np.ndarray | None) -> float:
    """Kish's effective sample size as a share of the rows, if a patient's rows are identical."""
    if groups is None:
        return 1.0
    return len(groups) / float((np.unique_counts(groups).counts ** 2).sum())


def _rates(table: np.ndarray) -> dict[str, np.ndarray]:
    """From counts indexed [..., truth, call]."""
    true_pos, true_neg = table[..., 1, POSITIVE], table[..., 0, NEGATIVE]
    positives, negatives = table[..., 1, :].sum(-1), table[..., 0, :].sum(-1)
    called_pos = table[..., POSITIVE].sum(-1)
    with np.errstate(invalid="ignore"):
        return {
            "balanced_accuracy": (true_pos / positives + true_neg / negatives) / 2,
            "sensitivity": true_pos / positives,
            "specificity": true_neg / negatives,
            "precision": np.nan_to_num(true_pos / called_pos),
            "f1": np.nan_to_num(2 * true_pos / (called_pos + positives)),
            "accuracy": (true_pos + true_neg) / (positives + negatives),
        }


def _rate_intervals(table: np.ndarray) -> dict[str, Interval]:
    true_pos, true_neg = float(table[1, POSITIVE]), float(table[0, NEGATIVE])
    negatives, positives = table.sum(axis=1).tolist()
    called_pos = float(table[:, POSITIVE].sum())
    sensitivity, specificity = wilson(true_pos, positives), wilson(true_neg, negatives)
    rates = {name: float(rate) for name, rate in _rates(table).items()}
    balanced = rates["balanced_accuracy"]
    # Newcombe's square-and-add for a mean of two independent proportions.
    below, above = (
        math.dist(ends, (rates["sensitivity"], rates["specificity"])) / 2
        for ends in zip(sensitivity, specificity, strict=True)
    )
    # F1 is 2J / (1 + J), where the Jaccard index J is a proportion.
    low, high = wilson(true_pos, max(true_pos, called_pos + positives - true_pos))
    return {
        "balanced_accuracy": (balanced - below, balanced + above),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": wilson(true_pos, called_pos),
        "f1": (2 * low / (1 + low), 2 * high / (1 + high)),
        "accuracy": wilson(true_pos + true_neg, positives + negatives),
    }


def _kappa(table: np.ndarray) -> float:
    shares = table / table.sum()
    chance = shares.sum(axis=1) @ shares.sum(axis=0)[:2]
    return float((shares.trace() - chance) / (1 - chance)) if chance < 1 else 0.0


def _placements(truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each patient, the share of the other class that the scores order correctly with them."""
    _, rank = np.unique(scores, return_inverse=True)

    def share_below(members: np.ndarray) -> np.ndarray:
        at_rank = np.bincount(rank[members], minlength=rank.max() + 1)
        return ((at_rank.cumsum() - at_rank / 2) / members.sum())[rank]

    return np.where(truth, share_below(~truth), 1 - share_below(truth))


def _delong_variance(truth: np.ndarray, placements: np.ndarray) -> float:
    classes = (placements[truth], placements[~truth])
    if min(map(len, classes)) < 2:
        return 0.25  # the largest that a share's variance can be
    return float(sum(members.var(ddof=1) / len(members) for members in classes))


def _auc_with_interval(
    truth: np.ndarray, scores: np.ndarray, independent: float
) -> tuple[float, Interval]:
    """Wilson's interval at DeLong's variance, which stays in 0 to 1 and never has zero width."""
    placements = _placements(truth, scores)
    area, variance = float(placements[truth].mean()), _delong_variance(truth, placements)
    rarer_class = int(min(truth.sum(), (~truth).sum()))
    trials = independent * (area * (1 - area) / variance if variance > 1e-15 else rarer_class)
    return area, wilson(area * trials, trials)


def _rate_differences(joint: np.ndarray) -> dict[str, np.ndarray]:
    """From counts indexed [..., truth, first's call, second's call]."""
    first, second = _rates(joint.sum(axis=-1)), _rates(joint.sum(axis=-2))
    return {name: first[name] - second[name] for name in first}


def _auc_difference(
    truth: np.ndarray, first: np.ndarray, second: np.ndarray, independent: float
) -> Difference | None:
    if truth.all() or not truth.any():
        return None
    differences = _placements(truth, first) - _placements(truth, second)
    mean = float(differences[truth].mean())
    margin = Z_95 * math.sqrt(_delong_variance(truth, differences) / independent)
    return _with_interval(mean, max(mean - margin, -1), min(mean + margin, 1))


def _with_interval(estimate: float, low: float, high: float) -> Difference | None:
    if math.isnan(estimate):
        return None
    low, high = float(min(low, estimate)), float(max(high, estimate))
    return Difference(difference=estimate, interval=(low, high), within_noise=low <= 0 <= high)
