"""The content of metrics.json: every model measured on the same patients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import show_value
from ruledx.evaluation.measures.curves import curves
from ruledx.evaluation.measures.metrics import difference, score
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.rules.rule_set import RuleSet

PAIRS = (("agent", "rules"), ("rules", "lightgbm"))
_MOST_LEVELS = 20
_MOST_NUMBERS = 8


def scorecard(test: Cohort, rules: RuleSet, models: Mapping[str, Predictions]) -> dict[str, Any]:
    truth = test.outcomes
    return {
        **_measure(test, models, np.arange(len(test))),
        "differences": {
            f"{first}_minus_{second}": difference(truth, models[first], models[second], test.groups)
            for first, second in PAIRS
            if first in models and second in models
        },
        "curves": {
            name: curves(truth, predictions.score, is_risk=name != "agent")
            for name, predictions in models.items()
        },
        "rules": {
            rule.id: counts.to_dict()
            for rule, counts in zip(rules, rules.count(test.features, truth), strict=True)
        },
        "subgroups": {
            name: {level: _measure(test, models, rows) for level, rows in _levels(values).items()}
            for name, values in test.subgroups.items()
        },
    }


def _measure(test: Cohort, models: Mapping[str, Predictions], rows: np.ndarray) -> dict[str, Any]:
    truth, groups = test.outcomes[rows], test.groups[rows]
    return {
        "patients": len(rows),
        "positives": int(truth.sum()),
        "models": {name: score(truth, each.take(rows), groups) for name, each in models.items()},
    }


def _levels(values: pd.Series) -> dict[str, np.ndarray]:
    """The rows of each subgroup. A measurement is cut at its quartiles; rare labels are pooled."""
    values = values.reset_index(drop=True)
    if pd.api.types.is_numeric_dtype(values):
        many = values.nunique() > _MOST_NUMBERS
        bands = pd.qcut(values, 4, duplicates="drop") if many else values
        levels = {
            " to ".join(map(show_value, sorted({band.min(), band.max()}))): band.index
            for _, band in values.groupby(bands, observed=True)
        }
    else:
        common = values.isin(values.value_counts().index[:_MOST_LEVELS])
        kept = values[common]
        levels = {str(label): band.index for label, band in kept.groupby(kept, observed=True)}
        levels["(other)"] = values.index[~common & values.notna()]
    levels["(missing)"] = values.index[values.isna()]
    return {level: rows.to_numpy() for level, rows in levels.items() if len(rows)}
