"""Metrics with 95% intervals, and paired differences between two models.

An undecided patient stays in every denominator and is never right. A metric that the patients
cannot give, such as AUC with one class, is None. docs/statistics.md explains the intervals.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer

from ruledx.evaluation.predictions import NEGATIVE, POSITIVE, UNDECIDED, Predictions
from ruledx.files import Record

METRICS = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "f1": "F1",
    "accuracy": "Accuracy",
}
# These say what a verdict means for a patient. They are never compared between models.
PREDICTIVE = {
    "npv": "NPV",
    "lr_positive": "Positive likelihood ratio",
    "lr_negative": "Negative likelihood ratio",
}
# This is the chance of any false claim in one output. It is divided equally among the output's
# comparisons (Bonferroni).
ALPHA = 0.05
# A patient who is not in the sample is assumed to differ from the others by at least this much in
# placement (see `_placements`). The value was chosen by simulation.
_PLACEMENT_STEP = 1 / 3

Interval = tuple[float, float]
# JSON has no number for infinity.
_Unbounded = Annotated[
    float, PlainSerializer(lambda x: "Infinity" if x == math.inf else x, when_used="json")
]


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
    npv: float | None = None
    lr_positive: _Unbounded | None = None
    lr_negative: _Unbounded | None = None
    intervals: dict[str, tuple[float, _Unbounded] | None]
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


# The keys are the names in METRICS.
Differences = dict[str, Difference | None]


@dataclass(frozen=True)
class _Estimate:
    """A metric's value, and the parts from which its variance is computed."""

    value: float
    # This says how far each row moves the value.
    influence: np.ndarray
    # This is the effective sample size. For a metric of both classes, it is that of the rarer one.
    patients: float
    # This is the variance that one more patient would add by being unlike the others. A small
    # sample often has no such patient, and would otherwise give too narrow an interval.
    unseen: float


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    return float(_placements(truth, scores)[0][truth].mean())


def score(
    truth: np.ndarray,
    predictions: Predictions,
    groups: np.ndarray | None = None,
    comparisons: float = 1,
) -> Score:
    """Rows that share a number in `groups` are one patient's, which widens the intervals."""
    table = np.bincount(truth * 3 + predictions.calls, minlength=6).reshape(2, 3)
    copies = copies_of(truth, groups)
    estimates = _estimates(truth, predictions, copies)
    values = {name: each.value for name, each in estimates.items() if not math.isnan(each.value)}
    intervals = _intervals(estimates, groups, ALPHA / comparisons)
    for name, found in _predictive(truth, predictions.calls, copies, ALPHA / comparisons):
        values[name], intervals[name] = found
    names = [*METRICS, *PREDICTIVE]
    negatives, positives = table.tolist()
    return Score(
        **{name: values.get(name) for name in names},
        kappa=_kappa(table),
        intervals={name: intervals[name] if name in values else None for name in names},
        undecided=negatives[UNDECIDED] + positives[UNDECIDED],
        confusion=Confusion(
            true_positive=positives[POSITIVE],
            false_negative=positives[NEGATIVE],
            undecided_positive=positives[UNDECIDED],
            true_negative=negatives[NEGATIVE],
            false_positive=negatives[POSITIVE],
            undecided_negative=negatives[UNDECIDED],
        ),
    )


def difference(
    truth: np.ndarray,
    first: Predictions,
    second: Predictions,
    groups: np.ndarray | None = None,
    comparisons: float = 1,
) -> Differences:
    """First minus second, paired by patient, for each of METRICS.

    `comparisons` is how many differences the same output judges. Their intervals hold together.
    """
    copies = copies_of(truth, groups)
    one, other = _estimates(truth, first, copies), _estimates(truth, second, copies)
    return {name: _paired(one[name], other[name], copies, ALPHA / comparisons) for name in METRICS}


def copies_of(truth: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """For each row, how many rows its patient has. They may be identical, so they count as one."""
    if groups is None:
        return np.ones(len(truth))
    _, patient, rows = np.unique(groups, return_inverse=True, return_counts=True)
    return rows[patient].astype(float)


def _estimates(
    truth: np.ndarray, predictions: Predictions, copies: np.ndarray
) -> dict[str, _Estimate]:
    calls = predictions.calls
    called, right = calls == POSITIVE, calls == truth
    sensitivity = _share(right & truth, truth, copies)
    specificity = _share(right & ~truth, ~truth, copies)
    balanced = _Estimate(
        value=(sensitivity.value + specificity.value) / 2,
        influence=(sensitivity.influence + specificity.influence) / 2,
        patients=min(sensitivity.patients, specificity.patients),
        unseen=(sensitivity.unseen + specificity.unseen) / 4,
    )
    return {
        "auc": _auc(truth, predictions.score, balanced),
        "balanced_accuracy": balanced,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": _share(called & truth, called, copies, empty=0.0),
        "f1": _share(called & truth, called / 2 + truth / 2, copies, empty=0.0),
        "accuracy": _share(right, np.ones(len(truth)), copies),
    }


def prevalence(
    truth: np.ndarray, among: np.ndarray, copies: np.ndarray, alpha: float = ALPHA
) -> tuple[float, Interval]:
    """The share of the rows `among` that have the outcome, and its interval.

    By chance, those rows may include no patient who has many rows. So every patient is assumed to
    have the mean number of rows of the class in which that mean is larger.
    """
    most = max(copies[side].mean() for side in (truth, ~truth) if side.any())
    return _exact(truth, among, np.full(len(truth), most), alpha)


def _exact(
    hits: np.ndarray, among: np.ndarray, copies: np.ndarray, alpha: float
) -> tuple[float, Interval]:
    found = _share(hits & among, among, copies)
    return found.value, _clopper_pearson(found.value, found.patients, alpha)


def _predictive(
    truth: np.ndarray, calls: np.ndarray, copies: np.ndarray, alpha: float
) -> Iterator[tuple[str, tuple[float, Interval]]]:
    """Each PREDICTIVE metric that these patients can give. Undecided is a verdict of its own."""
    positive, negative = calls == POSITIVE, calls == NEGATIVE
    if negative.any():
        yield "npv", prevalence(~truth, negative, copies, alpha)
    for name, called in ("lr_positive", positive), ("lr_negative", negative):
        if called.any() and truth.any() and not truth.all():
            ill, well = (_exact(called, side, copies, alpha) for side in (truth, ~truth))
            ratio = ill[0] / well[0] if well[0] else math.inf
            high = 1 / _lowest_ratio(well, ill) if well[0] else math.inf
            yield name, (ratio, (_lowest_ratio(ill, well), high))


def _lowest_ratio(above: tuple[float, Interval], below: tuple[float, Interval]) -> float:
    """The lower limit for the ratio of two independent shares (Donner and Zou's MOVER)."""
    (one, (low, _)), (other, (_, high)) = above, below
    near, far, both = low * (2 * one - low), high * (2 * other - high), one * other
    return near / (both + math.sqrt(max(both**2 - near * far, 0))) if one else 0.0


def _share(
    hits: np.ndarray, trials: np.ndarray, copies: np.ndarray, empty: float = math.nan
) -> _Estimate:
    if not (total := float(trials.sum())):
        return _Estimate(empty, np.zeros(len(hits)), 0.0, math.inf)
    value = float(hits.sum()) / total
    # This is Kish's effective sample size. By chance, these rows may include no patient who has
    # many rows, so the mean number of copies over all rows is a lower limit.
    patients = total / float(max((trials * copies).sum() / total, copies.mean()))
    return _Estimate(value, (hits - value * trials) / total, patients, 1 / patients**2)


def _auc(truth: np.ndarray, scores: np.ndarray, balanced: _Estimate) -> _Estimate:
    """AUC with DeLong's influences. Its effective sample size is that of `balanced` accuracy."""
    if math.isnan(balanced.value):
        return balanced
    placements, step = _placements(truth, scores)
    area, class_size = float(placements[truth].mean()), np.where(truth, truth.sum(), (~truth).sum())
    # `balanced.unseen` assumes a step of one half, so it is scaled to the step in placement.
    unseen = balanced.unseen * (2 * max(step, _PLACEMENT_STEP)) ** 2
    return _Estimate(area, (placements - area) / class_size, balanced.patients, unseen)


def _placements(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, float]:
    """For each patient, the share of the other class that the scores order correctly with them.

    The second result is the longest step in placement between two neighbouring scores. It is long
    only where many scores are tied.
    """
    _, rank, tied = np.unique(scores, return_inverse=True, return_counts=True)

    def share_below(members: np.ndarray) -> np.ndarray:
        at_rank = np.bincount(rank[members], minlength=len(tied))
        return ((at_rank.cumsum() - at_rank / 2) / members.sum())[rank]

    step = float(np.convolve(tied, [1, 1]).max()) / 2 / len(scores)
    return np.where(truth, share_below(~truth), 1 - share_below(truth)), step


def _intervals(
    estimates: dict[str, _Estimate], groups: np.ndarray | None, alpha: float
) -> dict[str, Interval]:
    found = {
        name: _clopper_pearson(estimates[name].value, estimates[name].patients, alpha)
        for name in ("sensitivity", "specificity", "precision", "accuracy")
    }
    # Balanced accuracy is a mean of two independent shares, so Newcombe's square-and-add applies.
    both = estimates["sensitivity"].value, estimates["specificity"].value
    below, above = (
        math.dist(ends, both) / 2
        for ends in zip(found["sensitivity"], found["specificity"], strict=True)
    )
    balanced = estimates["balanced_accuracy"].value
    found["balanced_accuracy"] = balanced - below, balanced + above
    # F1 is 2J / (1 + J), where the Jaccard index J is a share.
    f1 = estimates["f1"]
    low, high = _clopper_pearson(f1.value / (2 - f1.value), f1.patients * (2 - f1.value), alpha)
    found["f1"] = 2 * low / (1 + low), 2 * high / (1 + high)
    # AUC is treated as a share, with the sample size that gives its variance (Korn and Graubard).
    area = estimates["auc"]
    # One person's rows move AUC together, so their influences are added first (Obuchowski).
    people = np.arange(len(area.influence)) if groups is None else np.unique_inverse(groups)[1]
    variance = float((np.bincount(people, area.influence) ** 2).sum()) + 2 * area.unseen
    patients = max(area.patients, area.value * (1 - area.value) / variance)
    return found | {"auc": _clopper_pearson(area.value, patients, alpha)}


def _clopper_pearson(share: float, patients: float, alpha: float) -> Interval:
    from scipy.special import betaincinv  # Reading a stored score must not load scipy.

    hits, misses = share * patients, (1 - share) * patients
    low = betaincinv(hits, misses + 1, alpha / 2) if hits else 0.0
    high = betaincinv(hits + 1, misses, 1 - alpha / 2) if misses else 1.0
    return float(low), float(high)


def _paired(
    one: _Estimate, other: _Estimate, copies: np.ndarray, alpha: float
) -> Difference | None:
    """Student's t interval, with an unseen patient in favour of each side (Bonett and Price)."""
    from scipy.special import stdtrit

    if math.isnan(value := one.value - other.value):
        return None
    # The larger the difference, the further from it is an unseen patient who favours the loser.
    unseen = (one.unseen + other.unseen) * (1 + abs(value)) ** 2
    variance = float((copies * (one.influence - other.influence) ** 2).sum()) + unseen
    freedom = min(one.patients, other.patients) - 1
    margin = stdtrit(freedom, 1 - alpha / 2) * math.sqrt(variance) if freedom > 0 else math.inf
    low, high = float(max(value - margin, -1)), float(min(value + margin, 1))
    return Difference(difference=value, interval=(low, high), within_noise=low <= 0 <= high)


def _kappa(table: np.ndarray) -> float:
    shares = table / table.sum()
    chance = shares.sum(axis=1) @ shares.sum(axis=0)[:2]
    return float((shares.trace() - chance) / (1 - chance)) if chance < 1 else 0.0
