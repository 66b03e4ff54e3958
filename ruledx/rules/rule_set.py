"""RuleSet: applying, showing and saving a list of rules."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.data.censored import is_censored_column
from ruledx.data.schema import Column, Schema
from ruledx.data.vocabulary import SAS_ZERO
from ruledx.display import Displayable
from ruledx.messages import counted
from ruledx.rules import storage
from ruledx.rules.assessment import Assessment, assess
from ruledx.rules.card import card_text
from ruledx.rules.counts import Counts
from ruledx.rules.coverage import Coverage
from ruledx.rules.notation import plain_text
from ruledx.rules.policy import Policy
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
class RuleSet(Displayable):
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
    >>> assessment = rules.assess(patients)
    >>> assessment.verdict.tolist()
    ['False', 'True', nan]
    >>> assessment.holds[:, 0].tolist(), assessment.unjudged[:, 0].tolist()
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

    @cached_property
    def by_id(self) -> dict[str, Rule]:
        return {rule.id: rule for rule in self}

    @cached_property
    def signed_weights(self) -> np.ndarray:
        return np.array([rule.signed_weight for rule in self], float)

    @property
    def policy(self) -> Policy:
        # A rules file stores only the threshold, so the default is recognised by its value.
        return Policy(self.threshold, is_default=self.threshold == self.base_rate)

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

    def assess(self, features: pd.DataFrame) -> Assessment:
        """Apply the list to patients.

        Returns
        -------
        Assessment
            The rules that hold for each patient and those that can't be judged, what each adds,
            the risk and the verdict.
        """
        return assess(self, self._typed(features))

    def holds(self, features: pd.DataFrame) -> np.ndarray:
        """Which rules hold: booleans of shape (patients, rules)."""
        return self.assess(features).holds

    def unjudged(self, features: pd.DataFrame) -> np.ndarray:
        """Which rules cannot be judged: booleans of shape (patients, rules)."""
        return self.assess(features).unjudged

    def risk(self, features: pd.DataFrame) -> np.ndarray:
        """Each patient's risk of the positive outcome."""
        return self.assess(features).risk

    def decide(self, features: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each patient's risk, whether the verdict is positive, and whether there is a verdict."""
        assessment = self.assess(features)
        return assessment.risk, assessment.positive, assessment.decided

    def risk_at(self, balance: np.ndarray) -> np.ndarray:
        """The risk at each sum of signed weights."""
        log_odds = self.start + balance.round(9)  # rounding makes 0.1 + 0.2 - 0.3 exactly 0
        # An average patient gets exactly the base rate, and so reaches the default threshold.
        return np.where(log_odds == logit(self.base_rate), self.base_rate, expit(log_odds))

    def count(self, features: pd.DataFrame, truth: np.ndarray) -> list[Counts]:
        """Count the rules on other patients.

        Returns
        -------
        list of Counts
            For each rule `held`, `correct`, `support`, `confidence`, `interval` and `lift`.
        """
        coverage = Coverage(self._typed(features))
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
        raw = [each for each in self.schema.columns if not _is_typed(features.get(each.name), each)]
        if not raw:
            return features
        from ruledx.data.columns.reader import conform

        read = conform(features, raw)
        columns = {
            name: (read if name in read else features)[name].array for name in self.schema.names
        }
        return pd.DataFrame(columns, copy=False)


def _strength(rule: Rule) -> str:
    return f"weight {rule.weight:.2f}" if rule.points is None else counted(rule.points, "point")


def _is_typed(values: pd.Series | None, column: Column) -> bool:
    if not isinstance(values, pd.Series):
        return False
    if column.kind == "category":
        known = {*column.categories, column.other}
        return values.dtype == "category" and set(values.array.categories) <= known
    if values.dtype != float and not is_censored_column(values):
        return False
    numbers = values.to_numpy(float)
    codes = [*column.numeric_codes, *[0] * (column.zero == "missing")]
    # Only a few readings lie outside the training range, so this test is quick.
    outside = numbers[(numbers < (column.low or 0)) | (numbers > (column.high or 0))]
    is_impossible = np.isin(outside, [*(column.impossible or ()), SAS_ZERO])
    return not (is_impossible.any() or (codes and np.isin(numbers, codes).any()))
