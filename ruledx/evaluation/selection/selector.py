"""What both selectors share."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort


def measured_values(cohort: Cohort) -> pd.DataFrame:
    """The features, with NaN for the zeros that look like a code for "not measured"."""
    features = with_plain_numbers(cohort.features).copy(deep=False)
    for column in cohort.schema.columns:
        if column.zero == "suspect":
            features[column.name] = features[column.name].replace(0, np.nan)
    return features


class Selector(SelectorMixin, BaseEstimator):
    """Takes an array, or a DataFrame with text and missing values, which stays a DataFrame."""

    def fit(self, X: Any, y: Any) -> Self:
        if isinstance(X, pd.DataFrame):
            y = validate_data(self, y=y)
            validate_data(self, X, y, skip_check_array=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite="allow-nan")
        self.support_ = self._choose(with_plain_numbers(pd.DataFrame(X)), y)
        return self

    def transform(self, X: Any) -> Any:
        if not isinstance(X, pd.DataFrame):
            return super().transform(X)
        support = self.get_support()
        return validate_data(self, X, reset=False, skip_check_array=True).loc[:, support]

    def kept_columns(self, train: Cohort) -> list[str]:
        """Fit on the training rows. It may keep no column."""
        return list(self.fit(measured_values(train), train.outcomes).get_feature_names_out())

    def _choose(self, table: pd.DataFrame, labels: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags
