"""From scores on each split to means, spreads and paired differences."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from ruledx.evaluation.metrics import METRICS, score
from ruledx.evaluation.options import UNSTEERED
from ruledx.evaluation.predictions import Predictions

MEASURES = {**METRICS, "kappa": "Kappa"}
# A selector and a model.
Pipeline = tuple[str, str]


def measure(truth: np.ndarray, predictions: Predictions) -> dict[str, float]:
    """Each of MEASURES, NaN where these patients can't give it, and the share undecided."""
    scored = score(truth, predictions)
    return {**scored.values(MEASURES), "undecided": scored.undecided / len(truth)}


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each selector and model, with each measure's mean and its `_sd` over splits."""
    pipelines = scores.groupby(["selector", "model"], sort=False)
    columns = {
        name + suffix: (name, statistic)
        for name in MEASURES
        for suffix, statistic in (("", "mean"), ("_sd", "std"))
    }
    return pipelines.agg(**columns, undecided=("undecided", "mean")).reset_index()


def corrected_test(paired: np.ndarray, test_share: float) -> tuple[float, float, float, float]:
    """The mean of paired differences, its 95% interval and p, by Nadeau and Bengio's t-test.

    Splits share rows, so the mean's variance is (1/splits + test/train) s², not s²/splits.
    """
    paired = paired[~np.isnan(paired)]
    if len(paired) < 2:
        return math.nan, math.nan, math.nan, math.nan
    mean, freedom = float(paired.mean()), len(paired) - 1
    error = math.sqrt((1 / len(paired) + test_share / (1 - test_share)) * paired.var(ddof=1))
    if error < 1e-12:
        # Equal differences on every split give no estimate of the noise.
        return (0.0, 0.0, 0.0, 1.0) if abs(mean) < 1e-12 else (mean, math.nan, math.nan, math.nan)
    margin = float(stats.t.ppf(0.975, freedom)) * error
    return mean, mean - margin, mean + margin, float(2 * stats.t.sf(abs(mean) / error, freedom))


def differences(scores: pd.DataFrame, test_share: float) -> pd.DataFrame:
    """Each model minus the first, and each selector minus the first, on every measure."""
    groups = scores.set_index("split").groupby(["selector", "model"], sort=False)
    by_split = {pipeline: rows[list(MEASURES)] for pipeline, rows in groups}
    rows = [
        (*one, *other, metric, *corrected_test(paired.to_numpy(), test_share))
        for one, other in _pairs(list(by_split))
        for metric, paired in (by_split[one] - by_split[other]).items()
    ]
    names = ["selector", "model", "versus_selector", "versus_model", "metric"]
    table = pd.DataFrame(rows, columns=[*names, "difference", "low", "high", "p"])
    table["p_holm"] = table.groupby("metric")["p"].transform(holm)
    return table


def holm(p: pd.Series) -> pd.Series:
    """P-values adjusted for their number, by Holm's step-down method."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _pairs(pipelines: list[Pipeline]) -> Iterator[tuple[Pipeline, Pipeline]]:
    first_selector, first_model = pipelines[0]
    for selector, model in pipelines:
        # The language model reads the rules, so it is always compared with them, as
        # are the rules that were mined without the dictionary.
        versus = "rules" if model in ("agent", UNSTEERED) else first_model
        if model != versus:
            yield (selector, model), (selector, versus)
        if selector != first_selector:
            yield (selector, model), (first_selector, model)
