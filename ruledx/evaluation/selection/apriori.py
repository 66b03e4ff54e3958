"""Selection by association rules."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import binom

from ruledx.evaluation.options import AprioriOptions
from ruledx.evaluation.selection.association import favouring_rows, outcome_rules
from ruledx.evaluation.selection.selector import Selector
from ruledx.options import documents

_MOST_ITEMSETS = 70_000
_DEFAULTS = AprioriOptions()


@documents(AprioriOptions)
class AprioriSelector(Selector):
    """Keep the columns of the best association rules.

    For each outcome a column gives one item: the side of its ROC cut-off, or the categories, that
    favour that outcome. A rule of up to `max_length` items must reach the three minimums, and
    be significantly more often right than the shorter rules within it. Rules are ranked by
    leverage, support * (1 - 1 / lift), since lift alone favours small chance groups. They give
    their columns until `max_features` are kept.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    rules_ : DataFrame
        The rules that passed, best first.

    Examples
    --------
    >>> import pandas as pd
    >>> from ruledx import AprioriSelector
    >>> table = pd.DataFrame({"thirst": [0, 0, 1, 1] * 10, "ward": list("abab") * 10})
    >>> AprioriSelector().fit(table, [0, 0, 1, 1] * 10).get_feature_names_out().tolist()
    ['thirst']
    """

    def __init__(
        self,
        min_support: float = _DEFAULTS.min_support,
        min_confidence: float = _DEFAULTS.min_confidence,
        min_lift: float = _DEFAULTS.min_lift,
        max_length: int = _DEFAULTS.max_length,
        max_features: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.min_confidence = min_confidence
        self.min_lift = min_lift
        self.max_length = max_length
        self.max_features = max_features

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        AprioriOptions(**self.get_params())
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
        items = [favouring_rows(column, outcome) for _, column in table.items()]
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
