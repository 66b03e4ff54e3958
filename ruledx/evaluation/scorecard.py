"""The content of metrics.json: every model measured on the same patients."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import Field

from ruledx.data.cohort import Cohort
from ruledx.data.schema import show_value
from ruledx.evaluation.added_value import AddedValue, added_value
from ruledx.evaluation.calibration import CalibrationMetrics, fit
from ruledx.evaluation.curves import Curves, curves
from ruledx.evaluation.metrics import (
    Differences,
    Interval,
    Score,
    copies_of,
    difference,
    prevalence,
    score,
)
from ruledx.evaluation.predictions import Predictions
from ruledx.files import Record
from ruledx.rules.counts import Counts
from ruledx.rules.rule_set import RuleSet

PAIRS = (("agent", "rules"), ("rules", "lightgbm"))
_MOST_LEVELS = 20
_MOST_NUMBERS = 8


class Importance(Record):
    feature: str
    auc_drop: float


class BaselineRecord(Record):
    """What LightGBM was tuned to, and which features it uses, the most important first."""

    parameters: dict[str, int | float]
    threshold: float
    shap_base: float
    importance: list[Importance]


class GroupScores(Record):
    patients: int
    positives: int
    # The keys are "rules" and, where they were used, "agent" and "lightgbm".
    models: dict[str, Score]


class Subgroup(GroupScores):
    # This is the interval for the share of positive patients.
    observed_interval: Interval | None = None
    # There is an entry for each model that gives risks.
    calibration: dict[str, CalibrationMetrics] = Field(default_factory=dict)


class Scorecard(GroupScores):
    # The keys are names such as "agent_minus_rules".
    differences: dict[str, Differences]
    curves: dict[str, Curves]
    # These are each rule's counts on these patients, by the rule's id.
    rules: dict[str, Counts]
    # The outer keys are columns, and the inner keys are their levels.
    subgroups: dict[str, dict[str, Subgroup]]
    baseline: BaselineRecord | None = None
    # The intervals of `differences` allow for this many comparisons.
    comparisons: int = 0
    # This says whether the agent adds anything to the rules' risk.
    added_value: AddedValue | None = None

    def reversals(self, rules: RuleSet) -> dict[str, str]:
        """By id, the rules that beat chance in training and fall short of it on these patients."""
        found = {}
        for rule in rules:
            here = self.rules[rule.id]
            if rule.counts.lift > 1 > here.lift and here.held and here.concluded:
                clear = here.interval[1] < here.concluded / here.rows
                found[rule.id] = "reversed" if clear else "reversed, within noise"
        return found


def scorecard(test: Cohort, rules: RuleSet, models: Mapping[str, Predictions]) -> Scorecard:
    truth, groups = test.outcomes, test.groups
    pairs = [(one, other) for one, other in PAIRS if one in models and other in models]
    comparisons = len(pairs) + ("agent" in models)
    agent = models.get("agent")
    return Scorecard(
        **dict(_measure(test, models, np.arange(len(test)))),
        differences={
            f"{one}_minus_{other}": difference(
                truth, models[one], models[other], groups, comparisons
            )
            for one, other in pairs
        },
        comparisons=comparisons,
        curves={
            name: curves(truth, each.score, groups, is_risk=each.is_risk)
            for name, each in models.items()
        },
        rules=dict(zip(rules.by_id, rules.count(test.features, truth), strict=True)),
        subgroups={
            name: {level: _subgroup(test, models, rows) for level, rows in _levels(values).items()}
            for name, values in test.subgroups.items()
        },
    ).adding(added_value=agent and added_value(truth, agent, models["rules"], groups, comparisons))


def _measure(test: Cohort, models: Mapping[str, Predictions], rows: np.ndarray) -> GroupScores:
    truth, groups = test.outcomes[rows], test.groups[rows]
    scores = {name: score(truth, each.take(rows), groups) for name, each in models.items()}
    return GroupScores(patients=len(rows), positives=truth.sum(), models=scores)


def _subgroup(test: Cohort, models: Mapping[str, Predictions], rows: np.ndarray) -> Subgroup:
    truth, groups = test.outcomes[rows], test.groups[rows]
    risks = {name: each.score[rows] for name, each in models.items() if each.is_risk}
    return Subgroup(
        **dict(_measure(test, models, rows)),
        observed_interval=prevalence(truth, np.ones_like(truth), copies_of(truth, groups))[1],
        calibration={name: fit(truth, risk, groups) for name, risk in risks.items()},
    )


def _levels(values: pd.Series) -> dict[str, np.ndarray]:
    """The rows of each subgroup. A measurement is cut at its quartiles; rare labels are pooled."""
    values = values.reset_index(drop=True)
    if values.dtype != "category":
        numbers, levels = values.astype(float), {}
        many = numbers.nunique() > _MOST_NUMBERS
        bands = pd.qcut(numbers, 4, duplicates="drop") if many else numbers
        for _, band in numbers.groupby(bands, observed=True):
            ends = values[[band.idxmin(), band.idxmax()]]
            levels[" to ".join(dict.fromkeys(map(show_value, ends)))] = band.index
    else:
        common = values.isin(values.value_counts().index[:_MOST_LEVELS])
        kept = values[common]
        levels = {str(label): band.index for label, band in kept.groupby(kept, observed=True)}
        levels["(other)"] = values.index[~common & values.notna()]
    levels["(missing)"] = values.index[values.isna()]
    return {level: rows.to_numpy() for level, rows in levels.items() if len(rows)}
