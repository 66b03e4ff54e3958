"""RuleSet: applying, showing and saving a list of rules."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.data.schema import Column, Schema
from ruledx.data.words import SAS_ZERO, counted
from ruledx.rules import storage
from ruledx.rules.card import card_text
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
    """A list of weighted rules, and the risk and verdict that it gives.

    logit(risk) = logit(base_rate) + the signed weights of the rules that hold. Get one from
    `ruledx.mine`, `RuleClassifier.rules_` or `RuleSet.load`. You can iterate over it, and index
    it by a rule's id or position.

    In every method, `features` is a DataFrame with a row for each patient and the training
    columns in any order, and `truth` is a boolean array that is True for a positive patient.

    Parameters
    ----------
    rules : tuple of Rule
        Each has an `id`, `conditions`, an `outcome`, a `weight` and training `counts`.
    schema : Schema
        The training columns and the outcome's labels.
    base_rate : float
        The share of positive training patients.
    threshold : float
        The risk from which a verdict is positive.
    miner : "targeted", "paper" or "given"
        The miner that found the rules.
    search : Search
        The search's algorithm, evaluations and seconds, and whether the list `beats_chance`.
    intercept : float, optional
        For a list with points, or a given one: the log-odds at a total of 0,
        in place of logit(base_rate).

    Attributes
    ----------
    by_id : dict of str to Rule
        The rules by their ids. Each parameter is an attribute too.

    Examples
    --------
    >>> import pandas as pd
    >>> from ruledx import RuleClassifier
    >>> table = pd.DataFrame({"glucose": [90, 100, 110, 150, 160, 170] * 10})
    >>> truth = (table["glucose"] > 125).to_numpy()
    >>> rules = RuleClassifier().fit(table, truth).rules_
    >>> rules.text(rules["R1"])
    'if glucose < 150 then outcome = False'
    >>> patients = pd.DataFrame({"glucose": [95, 180, None]})
    >>> risk, verdict, decided = rules.decide(patients)
    >>> verdict.tolist(), decided.tolist()
    ([False, True, False], [True, True, False])
    >>> rules.holds(patients)[:, 0].tolist(), rules.unjudged(patients)[:, 0].tolist()
    ([True, False, False], [False, False, True])
    >>> rules.count(table, truth)[0]
    Counts(held=30, correct=30, rows=60, concluded=30)
    """

    rules: tuple[Rule, ...]
    schema: Schema = field(repr=False)
    base_rate: float
    threshold: float
    miner: str = "targeted"
    search: Search = field(default_factory=Search)
    intercept: float | None = None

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
        lines = [
            f"{rule.id}: {self.text(rule)} ({_strength(rule)}; "
            f"right for {rule.counts.correct:,} of {rule.counts.held:,})"
            for rule in self
        ]
        return "\n".join([*lines, self.search.caveat]).strip() if lines else NO_RULES

    def _repr_html_(self) -> str:
        from ruledx.report.notebook import rules_html

        return rules_html(self)

    @cached_property
    def by_id(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self}

    @property
    def start(self) -> float:
        """The log-odds of a patient for whom no rule holds."""
        return logit(self.base_rate) if self.intercept is None else self.intercept

    @property
    def point_weight(self) -> float | None:
        """The weight of one point; None for a list without points."""
        return next((round(rule.weight / rule.points, 9) for rule in self if rule.points), None)

    def text(self, rule: Rule) -> str:
        """A rule of this list as "if ... then ...", without its weight."""
        return plain_text(rule, self.schema)

    def card(self) -> str:
        """The points card as text: each rule's points, and the risk at each total.

        A list that was mined without `points` raises RuledxError.
        """
        return card_text(self)

    def holds(self, features: pd.DataFrame) -> np.ndarray:
        """Which rules hold for each patient.

        Returns
        -------
        ndarray of bool, of shape (patients, rules)
        """
        return self._each_rule(Coverage.holds, features)

    def unjudged(self, features: pd.DataFrame) -> np.ndarray:
        """Which rules cannot be judged for each patient.

        Returns
        -------
        ndarray of bool, of shape (patients, rules)
            True where no condition fails, but a value is missing or a category is unseen.
        """
        return self._each_rule(Coverage.undecidable, features)

    def risk(self, features: pd.DataFrame) -> np.ndarray:
        """Each patient's risk of the positive outcome: the first array of `decide`."""
        return self.decide(features)[0]

    def decide(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Apply the list to patients.

        Returns
        -------
        risk : ndarray of float
            The probability of the positive outcome.
        verdict : ndarray of bool
            True where the patient is decided and the risk reaches the threshold.
        decided : ndarray of bool
            False where no weighted rule holds, or the two sides tie at the default threshold. A
            list with an `intercept` decides every patient for whom it can judge a rule.
        """
        coverage = self._coverage(features)
        balance, informed = np.zeros(len(features)), np.zeros(len(features), bool)
        for rule in self:
            if rule.signed_weight:
                held = coverage.holds(rule)
                balance += held * rule.signed_weight
                informed |= held if self.intercept is None else ~coverage.undecidable(rule)
        expected = sum(self.expected(coverage).values(), np.zeros(len(features)))
        return self.weigh(balance + expected, informed | (expected != 0))

    def expected(self, coverage: Coverage) -> dict[int, np.ndarray]:
        """By a rule's position, what it adds where a reading such as >60 leaves it open.

        Such a patient is not average, as one with a missing value may be. So the rule adds its
        weight times the chance that it holds, in whole points if the list has points.
        """
        found = {}
        for place, rule in enumerate(self):
            if rule.signed_weight and (chance := coverage.chance(rule, self.schema)) is not None:
                chance = (chance * rule.points).round() / rule.points if rule.points else chance
                found[place] = chance * rule.signed_weight
        return found

    def weigh(
        self, balance: np.ndarray, informed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`decide`, from the sum of the signed weights that hold. Elementwise, in any shape.

        `informed` is False where the list has nothing to go on.
        """
        balance = balance.round(9)  # so that 0.1 + 0.2 ties with 0.3, as it does for a reader
        level = balance == 0 if self.intercept is None else ~informed
        risk = np.where(level, self.base_rate, expit(self.start + balance))
        decided = informed & (~level | (self.threshold != self.base_rate))
        return risk, decided & (risk >= self.threshold), decided

    def count(self, features: pd.DataFrame, truth: np.ndarray) -> list[Counts]:
        """Count the rules on other patients.

        Returns
        -------
        list of Counts
            For each rule `held`, `correct`, `support`, `confidence`, `interval` and `lift`.
        """
        coverage = self._coverage(features)
        return [coverage.counts(rule, np.asarray(truth), self.schema.outcome) for rule in self]

    def to_frame(self) -> pd.DataFrame:
        """A table with a row for each rule: its text, weight and measures on the training rows."""
        names = ["id", "when", "outcome", "weight", *_MEASURES, "confidence_low", "confidence_high"]
        frame = pd.DataFrame([self._row(rule) for rule in self], columns=names)
        return frame.assign(points=[rule.points for rule in self]) if self.point_weight else frame

    def to_niaarm(self, features: pd.DataFrame, truth: np.ndarray) -> RuleList:
        """The rules as a `niaarm.RuleList`, measured on these patients, for NiaARM's plots."""
        from ruledx.rules.search.to_niaarm import rule_list

        return rule_list(self, self.schema, self._typed(features), np.asarray(truth))

    def save(self, path: str | Path) -> None:
        """Write the list as a rules file.

        Parameters
        ----------
        path : str or Path
            The JSON file to write. A file that is already there is replaced.
        """
        parts = self.rules, self.schema, self.base_rate, self.threshold, self.miner, self.search
        storage.save(Path(path), (*parts, self.intercept))

    @staticmethod
    def load(path: str | Path) -> RuleSet:
        """Read a list that was saved. An invalid file raises RuledxError.

        Parameters
        ----------
        path : str or Path
            A rules file, or a run folder that holds one.
        """
        return RuleSet(*storage.load(Path(path)))

    def _row(self, rule: Rule) -> list[str | float | None]:
        label = None if rule.outcome is None else self.schema.outcome.label(rule.outcome)
        measures = [getattr(rule.counts, name) for name in _MEASURES]
        return [rule.id, rule.when, label, rule.weight, *measures, *rule.counts.interval]

    def _typed(self, features: pd.DataFrame) -> pd.DataFrame:
        """The table with the types of the training columns."""
        dtypes = {name: dtype.name for name, dtype in features.dtypes.items()}
        raw = [column for column in self.schema.columns if not _is_typed(features, column, dtypes)]
        if not raw:
            return features
        from ruledx.data.columns.reader import conform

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


def _strength(rule: Rule) -> str:
    return f"weight {rule.weight:.2f}" if rule.points is None else counted(rule.points, "point")


def _is_typed(features: pd.DataFrame, column: Column, dtypes: dict[str, str]) -> bool:
    if dtypes.get(column.name) != ("float64" if column.kind == "number" else "category"):
        return False
    values = features[column.name].array
    if column.kind == "category":
        return set(values.categories) <= {*column.categories, column.other}
    numbers, codes = values.to_numpy(), [*column.numeric_codes, *[0] * (column.zero == "missing")]
    # Only a few readings lie outside the training range, so this test is quick.
    outside = numbers[(numbers < (column.low or 0)) | (numbers > (column.high or 0))]
    is_impossible = np.isin(outside, [*(column.impossible or ()), SAS_ZERO])
    return not (is_impossible.any() or (codes and np.isin(numbers, codes).any()))
