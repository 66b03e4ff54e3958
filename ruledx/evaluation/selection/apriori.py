"""Association rules that conclude an outcome, from mlxtend's Apriori, and selection by them."""

import math
from functools import reduce
from itertools import combinations
from operator import and_

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori
from scipy.stats import binom

from ruledx.evaluation.options import AprioriOptions
from ruledx.evaluation.selection.selector import Selector
from ruledx.options import documents

_MOST_ITEMSETS = 70_000
_SEARCH_ROWS = 10_000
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
        AprioriOptions(**self.get_params())  # This refuses a parameter that is out of range.
        found = [
            self._rules(table, labels == label).assign(outcome=label) for label in np.unique(labels)
        ]
        rules = pd.concat([each for each in found if len(each)] or found[:1])
        rules = rules.sort_values("leverage", ascending=False, kind="stable", ignore_index=True)
        ranked = list(dict.fromkeys(item for items in rules["items"] for item in items))
        kept = ranked[: self.max_features or math.ceil(table.shape[1] / 2)]
        names = list(table)
        rules["items"] = [tuple(names[item] for item in items) for items in rules["items"]]
        self.rules_ = rules
        return np.isin(np.arange(table.shape[1]), kept)

    def _rules(self, table: pd.DataFrame, outcome: np.ndarray) -> pd.DataFrame:
        items = self._items(table, outcome)
        rules = outcome_rules(items, outcome, self.min_support, self.max_length)
        return rules[
            _beats_shorter_rules(rules, outcome.mean())
            & (rules["confidence"] >= self.min_confidence)
            & (rules["lift"] >= self.min_lift)
        ]

    def _items(self, table: pd.DataFrame, outcome: np.ndarray) -> pd.DataFrame:
        """An item for each column, named by the column's position, with the strongest first.

        The weakest items are dropped until Apriori can combine the rest in seconds.
        """
        items = [_favouring_rows(column, outcome) for _, column in table.items()]
        strength = [round(float((outcome[item] - outcome.mean()).sum()), 6) for item in items]
        order = sorted(range(len(items)), key=lambda i: (-strength[i], str(table.columns[i])))
        while sum(math.comb(len(order), k + 1) for k in range(self.max_length)) > _MOST_ITEMSETS:
            order.pop()
        return pd.DataFrame({position: items[position] for position in order})


def _beats_shorter_rules(rules: pd.DataFrame, base_rate: float) -> np.ndarray:
    """Whether each rule's confidence beats the base rate and the rules that are one item shorter.

    The test is binomial, at 5% with Bonferroni's correction for the rules of the same length.
    """
    confidence = dict(zip(rules["items"], rules["confidence"], strict=True))
    to_beat = [
        max(base_rate, *(confidence.get(part, 0) for part in combinations(items, len(items) - 1)))
        for items in rules["items"]
    ]
    lengths = np.array([len(items) for items in rules["items"]], dtype=int)
    p = binom.sf(rules["correct"].to_numpy(int) - 1, rules["held"].to_numpy(int), to_beat)
    return p * np.bincount(lengths)[lengths] < 0.05


def outcome_rules(
    items: pd.DataFrame, outcome: np.ndarray, min_support: float, max_length: int | None = None
) -> pd.DataFrame:
    """Each set of `items` that occurs with `outcome` in at least `min_support` of the rows.

    A row has the `items`, the patients that they `held` for, how many were `correct`, and the
    rule's `support`, `confidence`, `lift` and `leverage`.
    """
    needed = max(1, math.ceil(min_support * len(items) - 1e-9))
    total = int(outcome.sum())
    itemsets: list[tuple[int, ...]] = []
    if needed <= total and items.shape[1]:
        # Candidates come from an even sample of a long table. The counts below use every row.
        baskets = items[outcome].iloc[:: math.ceil(total / _SEARCH_ROWS)]
        found = apriori(baskets, (needed - 0.5) / total, max_len=max_length, low_memory=True)
        itemsets = [tuple(sorted(itemset)) for itemset in found["itemsets"]]
    names, masks = list(items), [_bits(column.to_numpy()) for _, column in items.items()]
    wanted = _bits(outcome)
    rows = []
    for itemset in itemsets:
        held = reduce(and_, (masks[item] for item in itemset))
        if (correct := (held & wanted).bit_count()) >= needed:
            rows.append((tuple(names[item] for item in itemset), held.bit_count(), correct))
    rules = pd.DataFrame(rows, columns=["items", "held", "correct"])
    rules["support"] = rules["correct"] / len(items)
    rules["confidence"] = rules["correct"] / rules["held"]
    rules["lift"] = rules["confidence"] / outcome.mean()
    rules["leverage"] = rules["support"] * (1 - 1 / rules["lift"])
    return rules


def roc_cutoff(values: np.ndarray, truth: np.ndarray) -> float:
    """The midpoint between two values that best separates the outcomes, by Youden's index."""
    known = ~np.isnan(values)
    levels, level = np.unique(values[known], return_inverse=True)
    if len(levels) < 2:
        return math.nan
    surplus = np.bincount(level, truth[known] - truth[known].mean()).cumsum()[:-1]
    best = int(np.abs(surplus).round(6).argmax())
    return float(levels[best] / 2 + levels[best + 1] / 2)


def _favouring_rows(column: pd.Series, outcome: np.ndarray) -> np.ndarray:
    """Rows with a category, or a side of the ROC cut-off, that makes `outcome` more likely."""
    known = column.notna().to_numpy()
    if not known.any():
        return known
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        level = (values > roc_cutoff(values, outcome)).astype(int)
    else:
        level = pd.factorize(column, use_na_sentinel=False)[0]
    surplus = np.bincount(level, known * (outcome - outcome[known].mean()))
    return known & (surplus.round(6) > 0)[level]


def _bits(mask: np.ndarray) -> int:
    return int.from_bytes(np.packbits(mask).tobytes())
