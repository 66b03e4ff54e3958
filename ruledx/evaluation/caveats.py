"""Warnings to print beside a score that may not hold for other patients."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding
from ruledx.evaluation.metrics import Score
from ruledx.messages import listing
from ruledx.rules.rule_set import RuleSet

NEAR_PERFECT = 0.95
_MOST_COLUMNS, _ROWS = 6, 10_000
# A warning names the heaviest columns, until they hold this share of a model's weight.
_MOST_OF_IT = 0.85


def score_caveats(
    findings: Iterable[Finding],
    rules: RuleSet | None,
    patients: Cohort,
    auc: float,
    *weights: Mapping[str, float],
) -> list[str]:
    """`auc` is the best AUC of any model. `weights` are the other models' column weights."""
    said = list(_from_checks(findings, (patients if rules is None else rules).schema.names))
    if auc >= NEAR_PERFECT:
        of_rules = [_column_weights(rules, patients.features)] if rules else []
        names = dict.fromkeys(name for each in (*of_rules, *weights) for name in _heaviest(each))
        columns = f", and rests mostly on {listing(names, 100)}" if names else ""
        said.append(
            f"An AUC of {auc:.2f} is near perfect{columns}. "
            "Check that each column is known before the outcome, and does not define it."
        )
    return said


def _from_checks(findings: Iterable[Finding], features: Sequence[str]) -> Iterator[str]:
    for finding in findings:
        if finding.kind == "leak" and (names := [n for n in finding.columns if n in features]):
            yield (
                f"The scores rest on {listing(names, 100)}, which may give the outcome away. "
                "Drop any that follows from the diagnosis, as a treatment does."
            )
        elif finding.kind == "twins":
            yield (
                "The scores may be too high: many test patients have a twin among the training "
                "patients, as if one person had several rows."
            )
        elif finding.kind == "overlap":
            yield "The scores are too high: some test patients are training patients too."


def reversed_outcome(score: Score) -> Iterator[str]:
    if (interval := score.intervals["auc"]) and interval[1] < 0.5:
        yield (
            f"The rules' AUC is {score['auc']:.2f}, clearly below chance. "
            "The two outcome labels may be swapped in this table."
        )


def _column_weights(rules: RuleSet, features: pd.DataFrame) -> Counter[str]:
    """How far each column's rules move these patients' log-odds."""
    holds, weights = rules.holds(features.iloc[:_ROWS]), Counter[str]()
    for columns in dict.fromkeys(rule.columns for rule in rules):
        moved = holds @ [rule.signed_weight * (rule.columns == columns) for rule in rules]
        weights.update(dict.fromkeys(columns, moved.std()))
    return weights


def _heaviest(weights: Mapping[str, float]) -> Iterator[str]:
    left = _MOST_OF_IT * sum(max(weight, 0) for weight in weights.values())
    for name, weight in Counter(weights).most_common(_MOST_COLUMNS):
        if left > 0:
            yield name
        left -= weight
