"""Association rules that conclude an outcome, from mlxtend's Apriori over yes/no items."""

from __future__ import annotations

import math
from functools import reduce
from operator import and_

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import apriori

_SEARCH_ROWS = 10_000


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
    """The midpoint between two readings that best parts the outcomes, by Youden's index."""
    known = ~np.isnan(values)
    levels, level = np.unique(values[known], return_inverse=True)
    if len(levels) < 2:
        return math.nan
    surplus = np.bincount(level, truth[known] - truth[known].mean()).cumsum()[:-1]
    best = int(np.abs(surplus).round(6).argmax())
    return float(levels[best] / 2 + levels[best + 1] / 2)


def favouring_rows(column: pd.Series, outcome: np.ndarray) -> np.ndarray:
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
