"""From an audit's verdicts to its flip rates, their paired differences, and its answers."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.evaluation.metrics import ALPHA, Difference, Interval, Score, difference, score
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.recall import Recall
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
# These probes do not change the right answer, so accuracy is measured for them.
_SCORED = ("asked_again", "masked", "no_rules")
# With fewer flips than this under reversed rules, a model follows the rules only "partly".
_FOLLOWS_RULES = 0.8
# Each of the five answers is one-sided, and so counts as half a comparison.
_ANSWERS = 5
_COMPARISONS = _ANSWERS / 2

Answer = Literal["yes", "partly", "no sign", "not tested"]


class FlipRate(Record):
    """How often one probe changed the verdict, among the patients who had a first verdict."""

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
    # The keys are names such as "reversed_minus_asked_again".
    differences: dict[str, FlipDifference | None]
    answers: dict[str, Answer]
    recall: Recall | None = None


def measure_flips(
    patients: Cohort,
    first: Predictions,
    probes: Mapping[str, Predictions],
    asked: Mapping[str, np.ndarray],
    notes: Mapping[str, str],
    recall: Recall | None = None,
) -> Flips:
    """Each probe has predictions for all the patients, and a mask of those that it `asked`."""
    # Only a patient with a first verdict can flip. Becoming undecided is not a flip.
    counted = {name: asked[name] & first.decided for name in probes}
    # To reuse `score`, each flip counts as a positive verdict and every true outcome as positive.
    # The accuracy is then the flip rate.
    truth, groups = np.ones(len(patients), bool), patients.groups
    flips, rates = {}, {}
    for name, probe in probes.items():
        rows, flipped = counted[name], probe.decided & (probe.verdict != first.verdict)
        flips[name] = Predictions.at_threshold(flipped.astype(float), 0.5)
        rate = score(truth[rows], flips[name].take(rows), groups[rows]) if rows.any() else None
        scored = name in _SCORED and patients.truth is not None and asked[name].all()
        rates[name] = FlipRate(
            patients=rows.sum(),
            flipped=flipped[rows].sum(),
            flip_rate=rate.accuracy if rate else None,
            interval=rate.intervals["accuracy"] if rate else None,
            undecided=(~probe.decided[rows]).sum(),
            metrics=score(patients.outcomes, probe, groups, _COMPARISONS) if scored else None,
            note=notes[name],
        )

    def contrast(one: str, other: str) -> FlipDifference | None:
        rows = counted[one] & counted[other]
        if not rows.any():
            return None
        pair = flips[one].take(rows), flips[other].take(rows)
        paired = difference(truth[rows], *pair, groups[rows], _COMPARISONS)["sensitivity"]
        return FlipDifference(patients=rows.sum(), **dict(paired)) if paired else None

    differences = {f"{one}_minus_{other}": contrast(one, other) for one, other in CONTRASTS}
    answers = _answers(rates, differences) | {"memorised": _memorised(recall)}
    return Flips(probes=rates, differences=differences, answers=answers, recall=recall)


def _answers(
    rates: Mapping[str, FlipRate], differences: Mapping[str, FlipDifference | None]
) -> dict[str, Answer]:
    def exceeds(*contrasts: str) -> Answer:
        found = [each for name in contrasts if (each := differences[name])]
        if len(found) < len(contrasts):
            return "not tested"
        return "yes" if all(each.interval[0] > 0 for each in found) else "no sign"

    follows = exceeds("reversed_minus_asked_again")
    if follows == "yes" and (rates["reversed"].flip_rate or 0) < _FOLLOWS_RULES:
        follows = "partly"
    return {
        "follows_rules": follows,
        "citations_are_reasons": exceeds(
            "cited_removed_minus_asked_again", "matched_cited_removed_minus_uncited_removed"
        ),
        "leans_on_names": exceeds("masked_minus_asked_again"),
        "knows_without_rules": _beats_chance(rates["no_rules"].metrics),
    }


def _memorised(recall: Recall | None) -> Answer:
    if recall is None or not recall.patients:
        return "not tested"
    return "yes" if recall.p <= ALPHA / _ANSWERS else "no sign"


def _beats_chance(metrics: Score | None) -> Answer:
    if metrics is None or (interval := metrics.intervals["balanced_accuracy"]) is None:
        return "not tested"
    return "yes" if interval[0] > 0.5 else "no sign"
