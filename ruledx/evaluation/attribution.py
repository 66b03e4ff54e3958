"""Which features LightGBM uses: SHAP values, and dalex's permutation importance."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.split import sample
from ruledx.evaluation.baseline import Baseline
from ruledx.evaluation.metrics import auc
from ruledx.evaluation.predictions import row_patterns
from ruledx.evaluation.scorecard import Importance

if TYPE_CHECKING:
    import lightgbm

_ROWS_EXPLAINED_ONE_BY_ONE = 3000
_PERMUTATIONS = 5
_IMPORTANCE_ROWS = 1000


def shap_values(baseline: Baseline, features: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """Each feature's contribution in log-odds, and the base value that they add to."""
    matrix = baseline.encode(features)
    explain = _explain if len(matrix) <= _ROWS_EXPLAINED_ONE_BY_ONE else _explain_tree_by_tree
    values, base = explain(baseline.booster, matrix)
    names = [column.name for column in baseline.columns]
    return pd.DataFrame(values, index=features.index, columns=names)[features.columns], base


def _explain(booster: lightgbm.Booster, matrix: np.ndarray) -> tuple[np.ndarray, float]:
    import shap

    booster.params.update(objective="binary")  # shap needs this, and a single tree lacks it.
    explainer = shap.TreeExplainer(booster)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="LightGBM binary classifier")
        values = explainer.shap_values(matrix, check_additivity=False)
    return values, float(np.ravel(explainer.expected_value)[-1])


def _explain_tree_by_tree(
    booster: lightgbm.Booster, matrix: np.ndarray
) -> tuple[np.ndarray, float]:
    """The same values as `_explain`, but faster for many patients.

    SHAP values add up over trees. Patients who fall on the same side of every split in a tree have
    the same values for that tree, so only one of them is explained.
    """
    import lightgbm

    total, base, missing = np.zeros(matrix.shape, order="F"), 0.0, np.isnan(matrix)
    for position, tree in enumerate(booster.dump_model()["tree_info"]):
        splits = list(_splits(tree["tree_structure"]))
        used = {split["split_feature"] for split in splits}
        masks = [*(_goes_left(split, matrix) for split in splits), *(missing[:, i] for i in used)]
        pattern, example = row_patterns(masks, len(matrix))
        single = lightgbm.Booster(model_str=booster.model_to_string(1, start_iteration=position))
        values, tree_base = _explain(single, matrix[example])
        base += tree_base
        for feature in used:
            total[:, feature] += values[:, feature].take(pattern)
    return total, base


def _splits(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "split_feature" in node:
        yield node
        yield from _splits(node["left_child"])
        yield from _splits(node["right_child"])


def _goes_left(split: dict[str, Any], matrix: np.ndarray) -> np.ndarray:
    values = matrix[:, split["split_feature"]]
    if split["decision_type"] == "==":
        return np.isin(values, [int(code) for code in str(split["threshold"]).split("||")])
    return values <= split["threshold"]


def permutation_importance(baseline: Baseline, test: Cohort, seed: int) -> list[Importance]:
    """The AUC lost when each feature is shuffled, largest first."""
    import dalex

    if test.outcomes.all() or not test.outcomes.any():
        return []
    test = sample(test, _IMPORTANCE_ROWS, seed)
    # Shuffling a column that no tree splits on changes nothing, so dalex never sees one.
    used = np.flatnonzero(baseline.booster.feature_importance())
    matrix = baseline.encode(test.features)

    def predict(booster: lightgbm.Booster, shuffled: pd.DataFrame) -> np.ndarray:
        full = np.zeros((len(shuffled), matrix.shape[1]))
        full[:, used] = shuffled
        return np.asarray(booster.predict(full, num_threads=1))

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
        Importance(feature=baseline.columns[position].name, auc_drop=drops[position])
        for position in np.argsort(-drops, kind="stable")
    ]


def _one_minus_auc(truth: np.ndarray, risk: np.ndarray) -> float:
    return 1 - auc(np.asarray(truth, dtype=bool), risk)
