"""Selection by gain ratio."""

import numpy as np
import pandas as pd
from scipy.stats import entropy

from ruledx.evaluation.options import GainRatioOptions
from ruledx.evaluation.selection.selector import Selector
from ruledx.options import documents

_DEFAULTS = GainRatioOptions()


@documents(GainRatioOptions)
class GainRatioSelector(Selector):
    """Keep the columns whose gain ratio is above `threshold`.

    Gain ratio is a column's information gain about the outcome, over the column's own entropy.
    Numbers are cut into bins of about equal size, and missing values make one more bin. With
    `bins=None`, a column is rewarded for having many distinct numbers.

    Parameters
    ----------
    {options}

    Attributes
    ----------
    scores_ : ndarray
        Each column's gain ratio.

    Examples
    --------
    >>> import pandas as pd
    >>> from ruledx import GainRatioSelector
    >>> table = pd.DataFrame({"thirst": [0, 0, 1, 1], "ward": list("abab")})
    >>> GainRatioSelector().fit(table, [0, 0, 1, 1]).get_feature_names_out().tolist()
    ['thirst']
    """

    def __init__(
        self, threshold: float = _DEFAULTS.threshold, bins: int | None = _DEFAULTS.bins
    ) -> None:
        self.threshold = threshold
        self.bins = bins

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        GainRatioOptions(**self.get_params())  # This refuses a parameter that is out of range.
        outcome = pd.factorize(labels)[0]
        self.scores_ = np.array(
            [_gain_ratio(self._levels(column), outcome) for _, column in table.items()]
        )
        return self.scores_ > self.threshold

    def _levels(self, column: pd.Series) -> np.ndarray:
        if self.bins and pd.api.types.is_numeric_dtype(column) and column.nunique() > self.bins:
            # Ranks keep equal values together, even where most of a column is one value.
            column = (column.rank() - 0.5) * self.bins // column.count()
        return pd.factorize(column, use_na_sentinel=False)[0]


def _gain_ratio(levels: np.ndarray, outcome: np.ndarray) -> float:
    own, of_outcome, joint = (
        entropy(np.unique_counts(codes).counts)
        for codes in (levels, outcome, levels * (outcome.max() + 1) + outcome)
    )
    return max(0.0, round((own + of_outcome - joint) / own, 12)) if own else 0.0
