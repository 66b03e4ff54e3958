"""A list of weighted rules, and the risk and verdict that it gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ruledx.data.schema import Column, Schema
from ruledx.rules import storage
from ruledx.rules.counts import Counts
from ruledx.rules.coverage import Coverage
from ruledx.rules.notation import plain_text
from ruledx.rules.rule import Rule
from ruledx.rules.search import Search

if TYPE_CHECKING:
    from niaarm import RuleList

NO_RULES = "No reliable rule: nothing in these columns predicts the outcome better than chance."
_MEASURES = ("held", "correct", "support", "confidence", "lift")


def logit(risk: float) -> float:
    return math.log(risk / (1 - risk))


def expit(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -700, 700)))


@dataclass(frozen=True)
class RuleSet:
    """logit(risk) = logit(base_rate) + the signed weights of the rules that hold.

    Methods take `features` with the columns of `schema`, and answer in the order of its rows.
    """

    rules: tuple[Rule, ...]
    schema: Schema = field(repr=False)
    base_rate: float
    threshold: float
    miner: str = "targeted"
    search: Search = field(default_factory=Search)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    def __contains__(self, rule: object) -> bool:
        return rule in self.by_id if isinstance(rule, str) else rule in self.rules

    def __getitem__(self, key: str | int) -> Rule:
        """A rule by its id or its position."""
        return self.by_id[key] if isinstance(key, str) else self.rules[key]

    def __str__(self) -> str:
        lines = (
            f"{rule.id}: {self.text(rule)} (weight {rule.weight:.2f}; "
            f"right for {rule.counts.correct:,} of {rule.counts.held:,})"
            for rule in self
        )
        return "\n".join(lines) or NO_RULES

    @cached_property
    def by_id(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self}

    def text(self, rule: Rule) -> str:
        return plain_text(rule, self.schema)

    def holds(self, features: pd.DataFrame) -> np.ndarray:
        """bool[patients, rules]"""
        return self._each_rule(Coverage.holds, features)

    def unjudged(self, features: pd.DataFrame) -> np.ndarray:
        """bool[patients, rules]: a gap or an unseen category is all that stands in the way."""
        return self._each_rule(Coverage.undecidable, features)

    def risk(self, features: pd.DataFrame) -> np.ndarray:
        return self.decide(features)[0]

    def decide(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Risk, verdict (risk reaches the threshold) and whether there is a verdict at all.

        There is none if no rule with an outcome holds, or the two sides tie at the default
        threshold.
        """
        coverage = self._coverage(features)
        balance, any_holds = np.zeros(len(features)), np.zeros(len(features), bool)
        for rule in self:
            if rule.signed_weight:
                held = coverage.holds(rule)
                balance += held * rule.signed_weight
                any_holds |= held
        return self.weigh(balance, any_holds)

    def weigh(
        self, balance: np.ndarray, any_holds: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`decide`, from the sum of the signed weights that hold. Elementwise, in any shape."""
        balance = balance.round(9)  # so that 0.1 + 0.2 ties with 0.3, as it does for a reader
        risk = np.where(balance == 0, self.base_rate, expit(logit(self.base_rate) + balance))
        decided = any_holds & ((balance != 0) | (self.threshold != self.base_rate))
        return risk, decided & (risk >= self.threshold), decided

    def count(self, features: pd.DataFrame, truth: np.ndarray) -> list[Counts]:
        coverage = self._coverage(features)
        return [coverage.counts(rule, np.asarray(truth), self.schema.outcome) for rule in self]

    def to_frame(self) -> pd.DataFrame:
        """A row per rule, with its measures on the training rows."""
        names = ["id", "when", "outcome", "weight", *_MEASURES, "confidence_low", "confidence_high"]
        return pd.DataFrame([self._row(rule) for rule in self], columns=names)

    def to_niaarm(self, features: pd.DataFrame, truth: np.ndarray) -> RuleList:
        """The rules as NiaARM's, measured on these patients. `truth` is True for a positive."""
        from ruledx.rules.search.to_niaarm import rule_list

        return rule_list(self, self.schema, self._typed(features), np.asarray(truth))

    def save(self, path: str | Path) -> None:
        parts = self.rules, self.schema, self.base_rate, self.threshold, self.miner, self.search
        storage.save(Path(path), parts)

    @staticmethod
    def load(path: str | Path) -> RuleSet:
        """Read a rules file, or the one in a run folder."""
        return RuleSet(*storage.load(Path(path)))

    def _row(self, rule: Rule) -> list[Any]:
        label = None if rule.outcome is None else self.schema.outcome.label(rule.outcome)
        measures = [getattr(rule.counts, name) for name in _MEASURES]
        return [rule.id, rule.when, label, rule.weight, *measures, *rule.counts.interval]

    def _typed(self, features: pd.DataFrame) -> pd.DataFrame:
        """A table straight from pandas is read by the training columns' types."""
        dtypes = {name: dtype.name for name, dtype in features.dtypes.items()}
        raw = [column for column in self.schema.columns if not _is_typed(features, column, dtypes)]
        if not raw:
            return features
        from ruledx.data.columns.frame import conform

        read = conform(features, raw)
        columns = {
            name: (read if name in read else features)[name].array for name in self.schema.names
        }
        return pd.DataFrame(columns, copy=False)

    def _coverage(self, features: pd.DataFrame) -> Coverage:
        return Coverage(self._typed(features))

    def _each_rule(
        self, judge: Callable[[Coverage, Rule], np.ndarray], features: pd.DataFrame
    ) -> np.ndarray:
        coverage = self._coverage(features)
        answers = np.empty((len(self), len(features)), bool)
        for answer, rule in zip(answers, self, strict=True):
            answer[:] = judge(coverage, rule)
        return answers.T


def _is_typed(features: pd.DataFrame, column: Column, dtypes: dict[str, str]) -> bool:
    if dtypes.get(column.name) != ("float64" if column.kind == "number" else "category"):
        return False
    values = features[column.name].array
    if column.kind == "category":
        return set(values.categories) <= set(column.categories)
    return column.zero != "missing" or not (values.to_numpy() == 0).any()
