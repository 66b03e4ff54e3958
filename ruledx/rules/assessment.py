"""Scoring patients by a rule list. Every output reads its risks and verdicts from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.data.cohort import has_values
from ruledx.data.schema import Value
from ruledx.rules.coverage import Coverage

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True, eq=False)
class Assessment:
    """What a rule list says of some patients. Get one from `RuleSet.assess`.

    Attributes
    ----------
    holds : ndarray of bool, of shape (patients, rules)
        The rules that hold.
    unjudged : ndarray of bool, of shape (patients, rules)
        The rules that can't be judged: no condition fails, but a value is missing, a category is
        unseen, or a limit such as >60 leaves the rule open.
    contributions : ndarray of float, of shape (patients, rules)
        What each rule adds to the log-odds.
    balance : ndarray of float
        The sum of each patient's contributions.
    risk : ndarray of float
        The probability of the positive outcome.
    verdict : Categorical
        The label of an outcome. It is missing if the patient has no value by which any rule
        can be judged.
    positive, decided : ndarray of bool
        Whether the verdict is the positive outcome, and whether there is a verdict.
    """

    rules: RuleSet = field(repr=False)
    holds: np.ndarray
    unjudged: np.ndarray
    # Keyed by a rule's position: its chance of holding where a limit leaves it open, otherwise 0.
    chances: Mapping[int, np.ndarray]
    has_values: np.ndarray

    @cached_property
    def expected(self) -> dict[int, np.ndarray]:
        """What each rule adds for the patients whose limit leaves it open, by the rule's position.

        A reading such as >60 is informative, unlike a missing value. So the rule adds its
        weight times the chance that it holds, in whole points if the list has points.
        """
        found = {}
        for place, chance in self.chances.items():
            rule = self.rules[place]
            share = (chance * rule.points).round() / rule.points if rule.points else chance
            found[place] = share * rule.signed_weight
        return found

    @cached_property
    def for_limits(self) -> np.ndarray:
        """The part of `balance` that comes from the rules that a limit leaves open."""
        return sum(self.expected.values(), np.zeros(len(self.holds)))

    @cached_property
    def contributions(self) -> np.ndarray:
        added = self.holds * self.rules.signed_weights
        for place, expected in self.expected.items():
            added[:, place] += expected
        return added

    @cached_property
    def balance(self) -> np.ndarray:
        # einsum avoids the matrix of patients by rules that `contributions` would allocate.
        return np.einsum("pr,r->p", self.holds, self.rules.signed_weights) + self.for_limits

    @cached_property
    def is_informed(self) -> np.ndarray:
        """Whether a weighted rule can be judged for the patient, or adds weight for a limit."""
        judged = ~self.unjudged[:, self.rules.signed_weights != 0]
        return judged.any(axis=1) | (self.for_limits != 0)

    @cached_property
    def risk(self) -> np.ndarray:
        return np.where(self.is_informed, self.rules.risk_at(self.balance), self.rules.base_rate)

    @cached_property
    def decided(self) -> np.ndarray:
        return self.has_values & self.is_informed

    @cached_property
    def positive(self) -> np.ndarray:
        return self.decided & self.rules.policy.is_positive(self.risk)

    @cached_property
    def verdict(self) -> pd.Categorical:
        codes = np.where(self.decided, self.positive, -1)
        outcome = self.rules.schema.outcome
        return pd.Categorical.from_codes(codes, [outcome.negative, outcome.positive])


def assess(rules: RuleSet, features: pd.DataFrame) -> Assessment:
    """`features` has the types of the training columns."""
    coverage, chances = Coverage(features), {}
    holds, unjudged = np.empty((2, len(rules), len(features)), bool)
    for place, rule in enumerate(rules):
        holds[place], unjudged[place] = coverage.judge(rule)
        if coverage.has_limits(rule):
            chances[place] = unjudged[place] * coverage.chance(rule, rules.schema)
    return Assessment(rules, holds.T, unjudged.T, chances, has_values(features, rules.schema))


def assess_patient(rules: RuleSet, values: Mapping[str, Value]) -> Assessment:
    """`assess` for one patient, without a DataFrame, which is too slow to build for each prompt."""
    judgements = [rule.judge(values) for rule in rules]
    chances = {
        place: np.array([rules[place].chance(values, rules.schema)])
        for place, judgement in enumerate(judgements)
        if judgement is None and rules[place].weight
    }
    holds = np.array([[each is True for each in judgements]], bool)
    unjudged = np.array([[each is None for each in judgements]], bool)
    return Assessment(rules, holds, unjudged, chances, np.array([rules.schema.has_values(values)]))
