"""What both selectors share."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ruledx.errors import RuledxError


class Selector(SelectorMixin, BaseEstimator):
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
