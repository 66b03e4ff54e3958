"""What changes when a model is refitted on resamples: its scores, its risks and its rules."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.evaluation.calibration import fit
from ruledx.evaluation.metrics import METRICS, score
from ruledx.evaluation.predictions import Predictions
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet

CALIBRATION = {
    "brier": "Brier score",
    "intercept": "Calibration intercept",
    "slope": "Calibration slope",
}
_PATIENTS_AT_A_TIME = 20_000
# Each metric has three values: on the rows that were fitted, on all rows, and on the other rows.
Optimism = dict[str, tuple[float, ...]]


def optimism(truth: np.ndarray, predictions: Predictions, fitted: np.ndarray) -> Optimism:
    """`predictions` are for all rows, and the model learned from the positions `fitted`."""
    everyone = np.arange(len(truth))
    own, *others = (
        _figures(truth[rows], predictions.take(rows))
        for rows in (fitted, everyone, np.setdiff1d(everyone, fitted))
    )
    return {name: tuple(each.get(name, math.nan) for each in (own, *others)) for name in own}


def _figures(truth: np.ndarray, predictions: Predictions) -> dict[str, float]:
    if truth.all() or not truth.any():
        return {}
    figures = score(truth, predictions).values(METRICS)
    if predictions.is_risk:
        figures |= fit(truth, predictions.score).model_dump(include=set(CALIBRATION))
    return figures


def risk_instability(
    patients: Cohort, final: Predictions, refits: Sequence[Predictions]
) -> pd.DataFrame:
    """For each patient, the middle 95% of the refits' risks, and how far they are from `final`."""
    ranges = []
    for start in range(0, len(patients), _PATIENTS_AT_A_TIME):
        rows = slice(start, start + _PATIENTS_AT_A_TIME)
        risks = np.column_stack([each.score[rows] for each in refits])
        change = abs(risks - final.score[rows, None]).mean(axis=1)
        ranges.append([final.score[rows], *np.quantile(risks, [0.025, 0.975], axis=1), change])
    names = ["risk", "low", "high", "mean_change"]
    table = pd.DataFrame(np.hstack(ranges).T.astype(float).round(4), columns=names)
    outcome, calls = patients.schema.outcome, final.calls
    table.insert(0, "patient", patients.features.index)
    table.insert(1, "verdict", np.array([outcome.negative, outcome.positive, ""], object)[calls])
    return table.assign(other_verdict=sum(each.calls != calls for each in refits) / len(refits))


def rule_returns(final: RuleSet | None, refits: Sequence[RuleSet | None]) -> pd.DataFrame:
    """For each rule, the share of refits with a rule on its columns, and with its cut-offs too."""
    rows, found = [], [_cutoffs_by_columns(each or ()) for each in refits]
    for rule in final or ():
        assert final is not None
        [(columns, cutoffs)] = _cutoffs_by_columns([rule]).items()
        alike = [each[columns] for each in found if columns in each]
        shares = len(alike) / len(refits), sum(cutoffs <= each for each in alike) / len(refits)
        rows.append((rule.id, final.text(rule), *shares))
    return pd.DataFrame(rows, columns=["id", "rule", "columns", "cutoffs"])


def _cutoffs_by_columns(rules: Iterable[Rule]) -> dict[frozenset[str], set[object]]:
    """The cut-offs of all rules on the same columns are pooled, since neighbours share one."""
    found: dict[frozenset[str], set[object]] = {}
    for rule in rules:
        cutoffs = found.setdefault(frozenset(rule.columns), set())
        for each in rule.conditions:
            low = None if each.is_above_zero else each.low
            # For categories, the cut-off is their division into those named and the others.
            between = frozenset(map(frozenset, (each.categories, each.others)))
            ends = (between,) if each.categories or each.missing else (low, each.high)
            cutoffs.update((each.column, end) for end in ends if end is not None)
    return found
