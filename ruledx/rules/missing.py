"""Finding the patients whose verdict could change if their missing values were measured."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ruledx.data.schema import Schema
from ruledx.rules.assessment import Assessment
from ruledx.rules.rule import Rule
from ruledx.rules.totals import representative_values


def could_turn(assessment: Assessment) -> np.ndarray:
    """Patients who would screen positive for some of the values they lack, and negative for others.

    Each rule on several columns is assumed to be free to hold or fail, so no patient is missed.
    """
    rules, groups = assessment.rules, dict[object, list[int]]()
    for place, rule in enumerate(rules):
        if rule.signed_weight:
            groups.setdefault(rule.columns if len(rule.columns) == 1 else place, []).append(place)
    # How far the missing values could lower and raise each patient's sum of weights.
    changes = np.zeros((2, len(assessment.holds)))
    for places in groups.values():
        changes += _extreme_changes(assessment, places)
    lowest, highest = assessment.balance - assessment.for_limits + changes
    balances = np.array([lowest, assessment.balance, highest])
    positive = rules.policy.is_positive(rules.risk_at(balances))
    return changes.any(axis=0) & positive.any(axis=0) & ~positive.all(axis=0)


def _extreme_changes(assessment: Assessment, places: list[int]) -> np.ndarray:
    """The least and the most that these rules could add, beyond what those that hold add now."""
    group, schema = [assessment.rules[place] for place in places], assessment.rules.schema
    holds, weights = assessment.holds[:, places], assessment.rules.signed_weights[places]
    on_missing = [_is_on_missing(rule, schema) for rule in group]
    is_open = assessment.unjudged[:, places] | (holds & on_missing)
    extremes = np.zeros((2, len(holds)))
    if len(rows := np.flatnonzero(is_open.any(axis=1))):
        patterns, holds, judged = _patterns(group, schema), holds[rows], ~is_open[rows]
        # A pattern is impossible for a patient if it contradicts a rule that was judged.
        impossible = patterns @ (judged & ~holds).T | ~patterns @ (judged & holds).T
        changes = np.ma.array((patterns @ weights)[:, None] - holds @ weights, mask=impossible)
        if len(patterns):
            extremes[:, rows] = changes.min(axis=0).filled(0), changes.max(axis=0).filled(0)
    return extremes


def _is_on_missing(rule: Rule, schema: Schema) -> bool:
    """Whether the rule holds only because a value was not measured."""
    return any(
        (each.missing and not schema[each.column].is_tick_box)
        or (each.low == each.high == 0 and schema[each.column].zero == "suspect")
        for each in rule.conditions
    )


def _patterns(group: Sequence[Rule], schema: Schema) -> np.ndarray:
    """A row for each set of these rules that can hold together once the patient is measured."""
    name, *others = group[0].columns
    if others:
        return np.array([[False], [True]])
    values = [each for each in representative_values(schema[name], group) if each is not None]
    found = np.array([[rule.judge({name: value}) for rule in group] for value in values], object)
    return np.unique(found[~pd.isna(found).any(axis=1)].astype(bool), axis=0)
