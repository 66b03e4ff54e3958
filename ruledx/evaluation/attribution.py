"""What LightGBM leans on: SHAP values for each patient, and dalex's permutation importance."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.split import sample
from ruledx.evaluation.baseline import Baseline
from ruledx.evaluation.metrics import auc

_PERMUTATIONS = 5
_IMPORTANCE_ROWS = 1000


def shap_values(baseline: Baseline, features: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Each feature's contribution in log-odds, and the base value that they add to."""
    import shap

    explainer = shap.TreeExplainer(baseline.booster)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="LightGBM binary classifier")
        values = explainer.shap_values(baseline.encode(features), check_additivity=False)
    names = [column.name for column in baseline.columns]
    table = pd.DataFrame(values, index=features.index, columns=names)[features.columns]
    return table, float(np.ravel(explainer.expected_value)[-1])


def permutation_importance(baseline: Baseline, test: Cohort, seed: int) -> list[dict[str, Any]]:
    """Each `feature` with the `auc_drop` when it is shuffled, largest first."""
    import dalex

    if test.outcomes.all() or not test.outcomes.any():
        return []
    test = sample(test, _IMPORTANCE_ROWS, seed)
    # Shuffling a column that no tree splits on changes nothing, so dalex never sees one.
    used = np.flatnonzero(baseline.booster.feature_importance())
    matrix = baseline.encode(test.features)

    def predict(booster: Any, shuffled: pd.DataFrame) -> np.ndarray:
        full = np.zeros((len(shuffled), matrix.shape[1]))
        full[:, used] = shuffled
        return booster.predict(full, num_threads=1)

    drops = np.zeros(len(baseline.columns))
    if used.size:
        explainer = dalex.Explainer(
            baseline.booster,
            pd.DataFrame(matrix[:, used], columns=used.astype(str)),
            test.outcomes.astype(float),
            predict_function=predict,
            model_type="classification",
            precalculate=False,
            verbose=False,
        )
        parts = explainer.model_parts(
            loss_function=_one_minus_auc, N=None, B=_PERMUTATIONS, random_state=seed
        )
        loss = parts.result.set_index("variable")["dropout_loss"]
        drops[used] = loss[used.astype(str)] - loss["_full_model_"]
    return [
        {"feature": baseline.columns[position].name, "auc_drop": float(drops[position])}
        for position in np.argsort(-drops, kind="stable")
    ]


def _one_minus_auc(truth: np.ndarray, risk: np.ndarray) -> float:
    return 1 - auc(np.asarray(truth, dtype=bool), risk)
