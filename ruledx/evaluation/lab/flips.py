"""From an audit's verdicts to its flip rates, their paired differences, and its answers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.evaluation.measures.metrics import difference, score
from ruledx.evaluation.measures.predictions import Predictions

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


@dataclass(frozen=True)
class Answers:
    """One probe's verdicts on the whole sample; a patient who was not `asked` has none."""

    said: Predictions
    asked: np.ndarray


def measure(patients: Cohort, first: Predictions, probes: Mapping[str, Answers]) -> dict[str, Any]:
    # Only a patient with a first verdict can flip. One who then is undecided has not flipped.
    counted = {name: each.asked & first.decided for name, each in probes.items()}
    flipped = {
        name: each.said.decided & (each.said.verdict != first.verdict)
        for name, each in probes.items()
    }
    rates = {
        name: {
            **_rate(flipped[name][rows], patients.groups[rows]),
            "undecided": int((~probes[name].said.decided[rows]).sum()),
            "metrics": _accuracy(patients, probes[name]) if name in _SCORED else None,
        }
        for name, rows in counted.items()
    }
    gaps = {}
    for one, other in CONTRASTS:
        rows = counted[one] & counted[other]
        gap = _gap(flipped[one][rows], flipped[other][rows], patients.groups[rows])
        gaps[f"{one}_minus_{other}"] = gap
    return {"probes": rates, "differences": gaps, "answers": _answers(rates, gaps)}


def _as_calls(marks: np.ndarray) -> Predictions:
    """Against a truth that is always positive, the accuracy of these is the share of marks."""
    return Predictions.at_threshold(marks.astype(float), 0.5)


def _rate(marks: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    counts = {"patients": len(marks), "flipped": int(marks.sum())}
    if not len(marks):
        return {**counts, "flip_rate": None, "interval": None}
    scored = score(np.ones(len(marks), bool), _as_calls(marks), groups)
    return {**counts, "flip_rate": scored["accuracy"], "interval": scored["intervals"]["accuracy"]}


def _gap(one: np.ndarray, other: np.ndarray, groups: np.ndarray) -> dict[str, Any] | None:
    if not len(one):
        return None
    gap = difference(np.ones(len(one), bool), _as_calls(one), _as_calls(other), groups)
    return {"patients": len(one), **(gap["sensitivity"] or {})}


def _accuracy(patients: Cohort, answers: Answers) -> dict[str, Any] | None:
    if patients.truth is None or not answers.asked.all():
        return None
    return score(patients.truth, answers.said, patients.groups)


def _answers(rates: Mapping[str, Any], gaps: Mapping[str, Any]) -> dict[str, str]:
    """Each is "yes", "no sign" or "not tested"; following the rules can also be "partly"."""

    def exceeds(*contrasts: str) -> str:
        found = [gaps[name] for name in contrasts]
        if None in found:
            return "not tested"
        return "yes" if all(gap["interval"][0] > 0 for gap in found) else "no sign"

    follows = exceeds("reversed_minus_asked_again")
    if follows == "yes" and rates["reversed"]["flip_rate"] < _MOSTLY:
        follows = "partly"
    return {
        "follows_rules": follows,
        "citations_are_reasons": exceeds(
            "cited_removed_minus_asked_again", "matched_cited_removed_minus_uncited_removed"
        ),
        "leans_on_names": exceeds("masked_minus_asked_again"),
        "knows_without_rules": _beats_chance(rates["no_rules"]["metrics"]),
    }


def _beats_chance(metrics: Mapping[str, Any] | None) -> str:
    """The interval alone would pass five lucky guesses, so Fisher's exact test must agree."""
    if metrics is None or metrics["balanced_accuracy"] is None:
        return "not tested"
    if metrics["intervals"]["balanced_accuracy"][0] <= 0.5:
        return "no sign"
    from scipy.stats import fisher_exact

    n = metrics["confusion"]
    table = [
        [n["true_positive"], n["false_negative"] + n["undecided_positive"]],
        [n["false_positive"] + n["undecided_negative"], n["true_negative"]],
    ]
    return "yes" if fisher_exact(table, alternative="greater").pvalue < 0.025 else "no sign"
