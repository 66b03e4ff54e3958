"""From an audit's verdicts to its flip rates, their paired differences, and its answers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.evaluation.metrics import Difference, Interval, Score, difference, score
from ruledx.evaluation.predictions import Predictions
from ruledx.files import Record

CONTRASTS = (
    ("reversed", "asked_again"),
    ("cited_removed", "asked_again"),
    ("matched_cited_removed", "asked_again"),
    ("uncited_removed", "asked_again"),
    ("matched_cited_removed", "uncited_removed"),
    ("masked", "asked_again"),
    ("no_rules", "asked_again"),
)
# The probes that leave the right answer as it was, so that accuracy still means something.
_SCORED = ("asked_again", "masked", "no_rules")
_MOSTLY = 0.8

Answer = Literal["yes", "partly", "no sign", "not tested"]


class FlipRate(Record):
    """Of the patients who had a first verdict and were asked again in one probe."""

    patients: int
    flipped: int
    flip_rate: float | None
    interval: Interval | None
    undecided: int
    metrics: Score | None
    note: str


class FlipDifference(Difference):
    patients: int


class Flips(Record):
    probes: dict[str, FlipRate]
    # Under names such as "reversed_minus_asked_again".
    differences: dict[str, FlipDifference | None]
    answers: dict[str, Answer]


def measure_flips(
    patients: Cohort,
    first: Predictions,
    probes: Mapping[str, Predictions],
    asked: Mapping[str, np.ndarray],
    notes: Mapping[str, str],
) -> Flips:
    """Each probe has predictions for all the patients, and a mask of those that it `asked`."""
    # Only a patient with a first verdict can flip. One who then is undecided has not flipped.
    counted = {name: asked[name] & first.decided for name in probes}
    flipped = {
        name: each.decided & (each.verdict != first.verdict) for name, each in probes.items()
    }
    rates = {}
    for name, rows in counted.items():
        marks = flipped[name][rows]
        rate = score(_all(marks), _as_calls(marks), patients.groups[rows]) if len(marks) else None
        scored = name in _SCORED and patients.truth is not None and asked[name].all()
        rates[name] = FlipRate(
            patients=len(marks),
            flipped=marks.sum(),
            flip_rate=rate.accuracy if rate else None,
            interval=rate.intervals["accuracy"] if rate else None,
            undecided=(~probes[name].decided[rows]).sum(),
            metrics=score(patients.outcomes, probes[name], patients.groups) if scored else None,
            note=notes[name],
        )
    differences = {}
    for one, other in CONTRASTS:
        rows = counted[one] & counted[other]
        paired = _difference(flipped[one][rows], flipped[other][rows], patients.groups[rows])
        differences[f"{one}_minus_{other}"] = paired
    return Flips(probes=rates, differences=differences, answers=_answers(rates, differences))


def _all(marks: np.ndarray) -> np.ndarray:
    return np.ones(len(marks), bool)


def _as_calls(marks: np.ndarray) -> Predictions:
    """Against a truth that is always positive, the accuracy of these is the share of marks."""
    return Predictions.at_threshold(marks.astype(float), 0.5)


def _difference(one: np.ndarray, other: np.ndarray, groups: np.ndarray) -> FlipDifference | None:
    if not len(one):
        return None
    paired = difference(_all(one), _as_calls(one), _as_calls(other), groups)["sensitivity"]
    return FlipDifference(patients=len(one), **dict(paired)) if paired else None


def _answers(
    rates: Mapping[str, FlipRate], differences: Mapping[str, FlipDifference | None]
) -> dict[str, Answer]:
    def exceeds(*contrasts: str) -> Answer:
        found = [each for name in contrasts if (each := differences[name])]
        if len(found) < len(contrasts):
            return "not tested"
        return "yes" if all(each.interval[0] > 0 for each in found) else "no sign"

    follows = exceeds("reversed_minus_asked_again")
    if follows == "yes" and (rates["reversed"].flip_rate or 0) < _MOSTLY:
        follows = "partly"
    return {
        "follows_rules": follows,
        "citations_are_reasons": exceeds(
            "cited_removed_minus_asked_again", "matched_cited_removed_minus_uncited_removed"
        ),
        "leans_on_names": exceeds("masked_minus_asked_again"),
        "knows_without_rules": _beats_chance(rates["no_rules"].metrics),
    }


def _beats_chance(metrics: Score | None) -> Answer:
    """The interval alone would pass five lucky guesses, so Fisher's exact test must agree."""
    if metrics is None or (interval := metrics.intervals["balanced_accuracy"]) is None:
        return "not tested"
    if interval[0] <= 0.5:
        return "no sign"
    from scipy.stats import fisher_exact

    n = metrics.confusion
    table = [
        [n.true_positive, n.false_negative + n.undecided_positive],
        [n.false_positive + n.undecided_negative, n.true_negative],
    ]
    return "yes" if fisher_exact(table, alternative="greater").pvalue < 0.025 else "no sign"
