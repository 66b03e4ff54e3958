"""Choosing a cohort's columns with a selector."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.errors import RuledxError
from ruledx.evaluation.selection.apriori import AprioriSelector
from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
from ruledx.evaluation.selection.selector import Selector

if TYPE_CHECKING:
    from ruledx.data.cohort import Cohort


def kept_columns(train: Cohort, selector: Selector) -> list[str]:
    """Fit `selector` on the training rows. It may keep no column."""
    return list(selector.fit(readings(train), train.outcomes).get_feature_names_out())


def readings(cohort: Cohort) -> pd.DataFrame:
    """The features, with gaps for the zeros that look like a code for "not measured"."""
    features = cohort.features.copy(deep=False)
    for column in cohort.schema.columns:
        if column.zero == "suspect":
            features[column.name] = features[column.name].replace(0, np.nan)
    return features


def select_columns(train: Cohort, method: str, threshold: float | None = None) -> list[str]:
    """The columns that "none", "apriori" or "gain-ratio" keeps. `threshold` is gain ratio's."""
    if method not in ("none", "apriori", "gain-ratio"):
        raise RuledxError(f"select must be none, apriori or gain-ratio; got {method!r}.")
    if threshold is not None and method != "gain-ratio":
        raise RuledxError("--select-threshold is a gain ratio. Use it with --select gain-ratio.")
    if method == "none":
        return train.schema.names
    if method == "apriori":
        if names := kept_columns(train, AprioriSelector()):
            return names
        raise RuledxError(
            "Apriori found no reliable rule with support 0.03 and confidence 0.6, so it keeps no "
            "column. Use --select gain-ratio or --select none."
        )
    selector = GainRatioSelector() if threshold is None else GainRatioSelector(threshold)
    if names := kept_columns(train, selector):
        return names
    raise RuledxError(
        f"No column has a gain ratio above {selector.threshold:g}; the highest is "
        f"{selector.scores_.max():.4f}. Lower --select-threshold, or use --select none."
    )
