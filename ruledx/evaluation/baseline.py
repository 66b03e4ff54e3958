"""The LightGBM baseline: lightly tuned on training rows, with its threshold set as for rules."""

from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.data.balance import oversample
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column
from ruledx.data.split import folds, sample
from ruledx.evaluation.predictions import Predictions
from ruledx.rules.options import MiningOptions
from ruledx.rules.policy import operating_point

if TYPE_CHECKING:
    import lightgbm

_DEPTHS = (2, 4)
_FOLDS = 3
_MAX_ROUNDS = 300
_PATIENCE = 15
_TUNING_ROWS = 30_000
_CLASS_SIZE_FOR_ONE_FOLD = 3000
_ROWS_FOR_THREADS = 100_000


@dataclass(frozen=True)
class Baseline:
    booster: lightgbm.Booster
    columns: tuple[Column, ...]
    threshold: float
    parameters: dict[str, float]

    def encode(self, features: pd.DataFrame) -> np.ndarray:
        return _encode(features, self.columns)

    def predict(self, features: pd.DataFrame) -> Predictions:
        return Predictions.at_threshold(_risk(self.booster, self.encode(features)), self.threshold)


def fit_baseline(
    train: Cohort, options: MiningOptions, seed: int, *, tune: bool = True
) -> Baseline:
    """With `tune=False`, LightGBM keeps its own default parameters."""
    columns = tuple(sorted(train.schema.columns, key=lambda column: column.name))
    trainer = _Trainer(columns, options, seed)
    balanced = trainer.balanced(train)
    if tune:
        parameters, risk, truth = trainer.tune(train)
        booster = trainer.fit(balanced, parameters)
    else:
        parameters, booster = {}, trainer.fit(balanced, {})
        risk, truth = _risk(booster, _encode(train.features, columns)), train.outcomes
    threshold = operating_point(risk, truth, float(balanced.outcomes.mean()), options)
    return Baseline(booster, columns, threshold, parameters)


@dataclass(frozen=True)
class _Trainer:
    columns: tuple[Column, ...]
    options: MiningOptions
    seed: int

    def balanced(self, rows: Cohort) -> Cohort:
        return oversample(rows, self.seed) if self.options.balance == "smote" else rows

    def fit(
        self, rows: Cohort, parameters: dict[str, float], held_out: Cohort | None = None
    ) -> lightgbm.Booster:
        import lightgbm

        categories = [i for i, column in enumerate(self.columns) if column.kind == "category"]
        data = lightgbm.Dataset(
            _encode(rows.features, self.columns), rows.outcomes, categorical_feature=categories
        )
        settings = {
            "objective": "binary",
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": _threads(len(rows)),
            "verbosity": -1,
            **parameters,
        }
        if held_out is None:
            return lightgbm.train(settings, data)
        validation = data.create_valid(_encode(held_out.features, self.columns), held_out.outcomes)
        stopping = lightgbm.early_stopping(_PATIENCE, verbose=False)
        return lightgbm.train(settings, data, valid_sets=[validation], callbacks=[stopping])

    def tune(self, train: Cohort) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
        """The parameters with the least held-out log loss, and the held-out risks and outcomes."""
        rows = sample(train, _TUNING_ROWS, self.seed)
        one_fold = np.bincount(rows.outcomes).min() >= _CLASS_SIZE_FOR_ONE_FOLD
        splits = islice(folds(rows, _FOLDS, self.seed), 1 if one_fold else None)
        parts = [(self.balanced(inner), held_out) for inner, held_out in splits]
        trials = []
        for depth in _DEPTHS:
            parameters = {
                "max_depth": depth,
                "num_leaves": 2**depth,
                "min_data_in_leaf": int(np.clip(len(train) // 30, 2, 20)),
                "feature_fraction_bynode": 0.5,
                "num_iterations": _MAX_ROUNDS,
            }
            boosters = [self.fit(inner, parameters, held_out) for inner, held_out in parts]
            loss = sum(booster.best_score["valid_0"]["binary_logloss"] for booster in boosters)
            trials.append((loss, parameters, boosters))
        _, parameters, boosters = min(trials, key=lambda trial: trial[0])
        rounds = float(np.mean([booster.best_iteration for booster in boosters]))
        parameters["num_iterations"] = max(1, round(rounds))
        risks = [
            _risk(booster, _encode(held_out.features, self.columns))
            for booster, (_, held_out) in zip(boosters, parts, strict=True)
        ]
        truths = [held_out.outcomes for _, held_out in parts]
        return parameters, np.concatenate(risks), np.concatenate(truths)


def _encode(features: pd.DataFrame, columns: tuple[Column, ...]) -> np.ndarray:
    """A plain matrix, because LightGBM refuses some column names and does not check their order."""
    matrix = np.empty((len(features), len(columns)), order="F")
    for position, column in enumerate(columns):
        values = features[column.name]
        if column.kind == "category":
            codes = values.cat.set_categories(column.categories).cat.codes
            values = codes.where(codes >= 0)
        matrix[:, position] = values
    return matrix


def _risk(booster: lightgbm.Booster, matrix: np.ndarray) -> np.ndarray:
    return np.asarray(booster.predict(matrix, num_threads=_threads(len(matrix))))


def _threads(rows: int) -> int:
    """On small tables threads cost more than they save, most of all on a busy machine."""
    return 0 if rows >= _ROWS_FOR_THREADS else 1
