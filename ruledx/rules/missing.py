"""What a patient's missing values leave open."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ruledx.rules.card import telling_values
from ruledx.rules.coverage import Coverage
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet


def could_turn(rules: RuleSet, features: pd.DataFrame) -> np.ndarray:
    """Patients who would screen positive for some of the values they lack, and negative for others.

    Rules on several columns are taken to hold or fail freely, so no such patient is missed.
    """
    coverage, groups = Coverage(features), dict[object, list[Rule]]()
    for rule in (rule for rule in rules if rule.signed_weight):
        groups.setdefault(rule.columns if len(rule.columns) == 1 else rule, []).append(rule)
    balance = np.zeros(len(features))
    lowest, highest = np.zeros((2, len(features)))
    for group in groups.values():
        weights = np.array([rule.signed_weight for rule in group])
        holds = np.array([coverage.holds(rule) for rule in group])
        is_open = np.array([_is_open(rule, rules, coverage) for rule in group])
        balance += (now := weights @ holds)
        if len(rows := np.flatnonzero(is_open.any(axis=0))):
            ways = _ways(group, rules)
            judged = ~is_open[:, rows]
            # [ways, patients]: a way is possible if it agrees with every rule that was judged.
            possible = ~(ways @ (judged & ~holds[:, rows]) | ~ways @ (judged & holds[:, rows]))
            changes = (ways @ weights)[:, None] - now[rows]
            known = possible.any(axis=0)
            lowest[rows] += np.where(
                known, np.where(possible, changes, np.inf).min(axis=0, initial=np.inf), 0
            )
            highest[rows] += np.where(
                known, np.where(possible, changes, -np.inf).max(axis=0, initial=-np.inf), 0
            )
    expected = sum(rules.expected(coverage).values(), np.zeros(len(features)))
    rows = np.flatnonzero((lowest != 0) | (highest != 0))
    sums = balance[rows] + np.array([lowest[rows], expected[rows], highest[rows]])
    _, verdicts, _ = rules.weigh(sums, np.ones(sums.shape, bool))
    turns = np.zeros(len(features), bool)
    turns[rows] = verdicts.any(axis=0) & ~verdicts.all(axis=0)
    return turns


def _is_open(rule: Rule, rules: RuleSet, coverage: Coverage) -> np.ndarray:
    """Where the rule is not judged, or holds only because a value was not measured."""
    on_missing = any(
        (each.missing and not rules.schema[each.column].is_tick_box)
        or (each.low == each.high == 0 and rules.schema[each.column].zero == "suspect")
        for each in rule.conditions
    )
    return coverage.undecidable(rule) | (coverage.holds(rule) & on_missing)


def _ways(group: Sequence[Rule], rules: RuleSet) -> np.ndarray:
    """[ways, rules]: each set of these rules that can hold together for a measured patient."""
    name, *others = group[0].columns
    if others:
        return np.array([[False], [True]])
    column = rules.schema[name]
    values = [each for each in telling_values(column, group) if each is not None]
    ways = np.array([[rule.judge({name: value}) for rule in group] for value in values], object)
    return np.unique(ways[~pd.isna(ways).any(axis=1)].astype(bool), axis=0)
