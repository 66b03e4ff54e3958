"""Feature selection by Apriori and by gain ratio, as scikit-learn transformers."""

from __future__ import annotations

import math
from itertools import combinations
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.stats import binom, entropy
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ruledx.errors import RuledxError
from ruledx.evaluation.association import leaning, outcome_rules

if TYPE_CHECKING:
    from ruledx.data.cohort import Cohort

_MOST_ITEMSETS = 70_000


class _Selector(SelectorMixin, BaseEstimator):
    """Takes an array, or a DataFrame with text columns and gaps, which stays a DataFrame."""

    def fit(self, X: Any, y: Any) -> Self:
        if isinstance(X, pd.DataFrame):
            y = validate_data(self, y=y)
            validate_data(self, X, y, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan")
        self.support_ = self._choose(pd.DataFrame(X), y)
        return self

    def transform(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        support = self.get_support()
        return validate_data(self, X, reset=False, skip_check_array=True).loc[:, support]

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def _require(self, name: str, kind: type, low: float, high: float = math.inf) -> None:
        value: Any = getattr(self, name)
        if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
            noun = "a whole number" if kind is Integral else "a number"
            bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
            raise RuledxError(f"{name} must be {noun} {bounds}; got {value!r}.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


class GainRatioSelector(_Selector):
    """Keep the columns whose gain ratio is above `threshold`. `scores_` has each column's.

    Gain ratio is a column's information gain about the outcome, over the column's own entropy.
    Numbers are cut into `bins` of about equal size, and a gap is a value of its own. With
    `bins=None` each distinct number is a category, which rewards a column for having many.
    """

    def __init__(self, threshold: float = 0.01, bins: int | None = 5) -> None:
        self.threshold = threshold
        self.bins = bins

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        self._require("threshold", Real, 0, 1)
        if self.bins is not None:
            self._require("bins", Integral, 2)
        outcome = pd.factorize(labels)[0]
        self.scores_ = np.array(
            [_gain_ratio(self._levels(column), outcome) for _, column in table.items()]
        )
        return self.scores_ > self.threshold

    def _levels(self, column: pd.Series) -> np.ndarray:
        if self.bins and pd.api.types.is_numeric_dtype(column) and column.nunique() > self.bins:
            # Ranks keep equal readings together, even where most of a column is one value.
            column = (column.rank() - 0.5) * self.bins // column.count()
        return pd.factorize(column, use_na_sentinel=False)[0]


def _gain_ratio(levels: np.ndarray, outcome: np.ndarray) -> float:
    own, of_outcome, joint = (
        entropy(np.unique_counts(codes).counts)
        for codes in (levels, outcome, levels * (outcome.max() + 1) + outcome)
    )
    return max(0.0, round((own + of_outcome - joint) / own, 12)) if own else 0.0


class AprioriSelector(_Selector):
    """Keep the columns of the best association rules. `rules_` has those rules, best first.

    For each outcome a column gives one item: the side of its ROC cut-off, or the categories, that
    lean to that outcome. A rule of up to `max_length` items must reach the three minimums, and
    be significantly more often right than the shorter rules within it. Rules are ranked by
    leverage, support * (1 - 1 / lift), since lift alone favours small chance groups. They give
    their columns until `max_features` are kept: by default, half of the table's.
    """

    def __init__(
        self,
        min_support: float = 0.03,
        min_confidence: float = 0.6,
        min_lift: float = 1.0,
        max_length: int = 3,
        max_features: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.min_lift = min_lift
        self.max_length = max_length
        self.max_features = max_features

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        self._require("min_support", Real, 0, 1)
        self._require("min_confidence", Real, 0, 1)
        self._require("min_lift", Real, 0)
        self._require("max_length", Integral, 1, 16)
        if self.max_features is not None:
            self._require("max_features", Integral, 1)
        found = [
            self._rules(table, labels == label).assign(outcome=label) for label in np.unique(labels)
        ]
        rules = pd.concat([each for each in found if len(each)] or found[:1])
        rules = rules.sort_values("leverage", ascending=False, kind="stable", ignore_index=True)
        ranked = list(dict.fromkeys(item for items in rules["items"] for item in items))
        kept = ranked[: self.max_features or math.ceil(table.shape[1] / 2)]
        names = list(table)
        self.rules_ = rules.assign(
            items=[tuple(names[item] for item in items) for items in rules["items"]]
        )
        return np.isin(np.arange(table.shape[1]), kept)

    def _rules(self, table: pd.DataFrame, outcome: np.ndarray) -> pd.DataFrame:
        rules = outcome_rules(
            self._items(table, outcome), outcome, self.min_support, self.max_length
        )
        return rules[
            _adds_something(rules, outcome.mean())
            & (rules["confidence"] >= self.min_confidence)
            & (rules["lift"] >= self.min_lift)
        ]

    def _items(self, table: pd.DataFrame, outcome: np.ndarray) -> pd.DataFrame:
        """Named by position, strongest first, and no more than Apriori can combine in seconds."""
        items = [leaning(column, outcome) for _, column in table.items()]
        strength = [round(float((outcome[item] - outcome.mean()).sum()), 6) for item in items]
        order = sorted(range(len(items)), key=lambda at: (-strength[at], str(table.columns[at])))
        while sum(math.comb(len(order), k + 1) for k in range(self.max_length)) > _MOST_ITEMSETS:
            order.pop()
        return pd.DataFrame({at: items[at] for at in order})


def _adds_something(rules: pd.DataFrame, base_rate: float) -> np.ndarray:
    """Whether each rule's confidence beats the base rate and the rules that are one item shorter.

    By a binomial test at 5%, which Bonferroni's correction shares among the rules of a length.
    """
    confidence = dict(zip(rules["items"], rules["confidence"], strict=True))
    to_beat = [
        max(base_rate, *(confidence.get(part, 0) for part in combinations(items, len(items) - 1)))
        for items in rules["items"]
    ]
    lengths = np.array([len(items) for items in rules["items"]], dtype=int)
    p = binom.sf(rules["correct"].to_numpy(int) - 1, rules["held"].to_numpy(int), to_beat)
    return p * np.bincount(lengths)[lengths] < 0.05


def kept_columns(train: Cohort, selector: _Selector) -> list[str]:
    """Fit `selector` on the training rows. It may keep no column."""
    return list(selector.fit(readings(train), train.outcomes).get_feature_names_out())


def readings(cohort: Cohort) -> pd.DataFrame:
    """The features, with gaps for the zeros that look like a code for "not measured"."""
    features = cohort.features.copy(deep=False)
    for column in cohort.schema.columns:
        if column.zero == "suspect":
            features[column.name] = features[column.name].replace(0, np.nan)
    return features


def select_columns(train: Cohort, method: str, threshold: float | None = None) -> list[str]:
    """The columns that "none", "apriori" or "gain-ratio" keeps. `threshold` is gain ratio's."""
    if method not in ("none", "apriori", "gain-ratio"):
        raise RuledxError(f"select must be none, apriori or gain-ratio; got {method!r}.")
    if threshold is not None and method != "gain-ratio":
        raise RuledxError("--select-threshold is a gain ratio. Use it with --select gain-ratio.")
    if method == "none":
        return train.schema.names
    if method == "apriori":
        if names := kept_columns(train, AprioriSelector()):
            return names
        raise RuledxError(
            "Apriori found no reliable rule with support 0.03 and confidence 0.6, so it keeps no "
            "column. Use --select gain-ratio or --select none."
        )
    selector = GainRatioSelector() if threshold is None else GainRatioSelector(threshold)
    if names := kept_columns(train, selector):
        return names
    raise RuledxError(
        f"No column has a gain ratio above {selector.threshold:g}; the highest is "
        f"{selector.scores_.max():.4f}. Lower --select-threshold, or use --select none."
    )
