"""Selection by gain ratio."""

from __future__ import annotations

from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy.stats import entropy

from ruledx.evaluation.selection.selector import Selector


class GainRatioSelector(Selector):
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
