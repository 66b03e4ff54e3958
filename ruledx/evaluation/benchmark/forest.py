"""A random forest grown by LightGBM, for work that needs thousands of small trees."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

# The share of rows that a bootstrap sample holds at least once.
_BOOTSTRAP_SHARE = 0.632


@dataclass
class FastForest:
    """Unpruned trees on subsamples, each split choosing among the square root of the columns."""

    trees: int
    seed: int

    def fit(self, matrix: np.ndarray, truth: np.ndarray) -> Self:
        import lightgbm

        rows, columns = matrix.shape
        settings = {
            "boosting": "rf",
            # Squared error on a 0/1 outcome ranks splits as Gini's index does.
            "objective": "regression",
            "bagging_fraction": _BOOTSTRAP_SHARE,
            "bagging_freq": 1,
            "feature_fraction_bynode": math.isqrt(columns) / columns,
            "min_data_in_leaf": 1,
            "min_data_in_bin": 1,
            "num_leaves": max(2, rows // 4),
            "seed": self.seed,
            "num_threads": 1,
            "force_row_wise": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(matrix, truth)
        self._booster = lightgbm.train(settings, data, self.trees, keep_training_booster=True)
        return self

    def predict_proba(self, matrix: np.ndarray) -> np.ndarray:
        risk = np.asarray(self._booster.predict(matrix, num_threads=1))
        return np.column_stack([1 - risk, risk])
