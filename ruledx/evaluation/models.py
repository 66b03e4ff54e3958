"""The scikit-learn models: their settings, their input, and their decision thresholds."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from ruledx.data.balance import oversample
from ruledx.data.cohort import Cohort
from ruledx.data.split import folds, sample
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.selection.selector import measured_values
from ruledx.rules.options import MiningOptions
from ruledx.rules.policy import Policy, operating_point

# These models' time or memory grows faster than their rows, so they learn from a sample.
MOST_ROWS = {"svm-poly": 5_000, "svm-rbf": 5_000, "knn": 20_000, "mlp": 30_000, "forest": 30_000}
_MOST_CATEGORIES = 30
_MOST_DEVIATIONS = 5
_INNER_FOLDS = 3


def estimator(name: str, rows: int, seed: int) -> BaseEstimator:
    """An unfitted model. An SVM has no risk to threshold, so its classes are weighted equally."""
    match name:
        case "logistic":
            return LogisticRegression(max_iter=1000)
        case "knn":
            return KNeighborsClassifier(min(math.isqrt(rows), 25), weights="distance")
        case "svm-linear":
            return LinearSVC(class_weight="balanced", dual=False)
        case "svm-poly":
            return SVC(kernel="poly", coef0=1, class_weight="balanced")
        case "svm-rbf":
            return SVC(class_weight="balanced")
        case "mlp":
            return network(16, decay=0.5, seed=seed)
        case "forest":
            from sklearn.ensemble import RandomForestClassifier

            return RandomForestClassifier(random_state=seed)
    raise KeyError(name)


def network(neurons: int, decay: float, seed: int) -> MLPClassifier:
    """One sigmoid layer. `decay` times the squared weights is added to the summed log loss."""
    return MLPClassifier(
        (neurons,), "logistic", solver="lbfgs", alpha=2 * decay, max_iter=200, random_state=seed
    )


def predict(model: BaseEstimator, matrix: np.ndarray, threshold: float = 0.5) -> Predictions:
    """A fitted model's risks cut at `threshold`, or its margins cut at zero."""
    if hasattr(model, "predict_proba"):
        return Predictions.at_threshold(model.predict_proba(matrix)[:, 1], threshold)
    return replace(Predictions.at_threshold(model.decision_function(matrix), 0), is_risk=False)


class Encoder:
    """Z-scores and one-hot categories, learned from training rows. A missing number gets a flag."""

    def __init__(self, train: Cohort) -> None:
        columns = train.schema.columns
        self._numbers = [column.name for column in columns if column.kind == "number"]
        self._categories = {
            column.name: _commonest(train.features[column.name])
            for column in columns
            if column.kind == "category"
        }
        self._scaler = make_pipeline(
            StandardScaler(),
            # One mistyped value would otherwise dominate a kernel, and can stall its solver.
            FunctionTransformer(lambda z: z.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)),
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
        )
        if self._numbers:
            self._scaler.fit(measured_values(train)[self._numbers].to_numpy())

    def __call__(self, rows: Cohort) -> np.ndarray:
        # Comparing codes is many times faster than OneHotEncoder's comparing of strings.
        parts = [
            rows.features[name].array.set_categories(kept).codes[:, None] == np.arange(len(kept))
            for name, kept in self._categories.items()
        ]
        if self._numbers:
            parts.append(self._scaler.transform(measured_values(rows)[self._numbers].to_numpy()))
        return np.hstack(parts, dtype=float)


def _commonest(values: pd.Series) -> list[str]:
    """The categories that get an indicator. A rarer one, like a missing value, sets none."""
    counts = values.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return list(counts[counts > 0].index[:_MOST_CATEGORIES])


class ModelFitter:
    """Fits the models on one split. Those that see the same rows share one encoding."""

    def __init__(self, train: Cohort, test: Cohort, mining: MiningOptions, seed: int) -> None:
        self._train, self._test, self._mining, self._seed = train, test, mining, seed
        self._encoded: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def _at_base_rate(self, name: str) -> Predictions:
        size = min(len(self._train), MOST_ROWS.get(name, len(self._train)))
        if size not in self._encoded:
            rows = sample(self._train, size, self._seed)
            encode = Encoder(rows)
            if self._mining.balance == "smote":
                rows = oversample(rows, self._seed)
            self._encoded[size] = encode(rows), rows.outcomes, encode(self._test)
        matrix, truth, test_matrix = self._encoded[size]
        model = estimator(name, size, self._seed).fit(matrix, truth)
        return predict(model, test_matrix, truth.mean())

    def predict(self, name: str) -> Predictions:
        predictions = self._at_base_rate(name)
        if self._mining.threshold is None and self._mining.min_sensitivity is None:
            return predictions
        # Inner folds set the threshold, since a forest or KNN is near perfect on its own rows.
        parts = list(folds(self._train, _INNER_FOLDS, self._seed))
        fitters = [ModelFitter(*part, self._mining, self._seed) for part in parts]
        inner = np.concatenate([fitter._at_base_rate(name).score for fitter in fitters])
        truth = np.concatenate([held.outcomes for _, held in parts])
        risk = predictions.score
        if name.startswith("svm") and self._mining.threshold is not None:
            platt = LogisticRegression().fit(inner[:, None], truth)
            risk = platt.predict_proba(risk[:, None])[:, 1]
        threshold = operating_point(inner, truth, float(truth.mean()), self._mining)
        return replace(predictions, verdict=Policy(threshold).is_positive(risk))
