"""From scores on each split to means, spreads and paired differences."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

from ruledx.evaluation.metrics import ALPHA, METRICS, score
from ruledx.evaluation.options import UNSTEERED
from ruledx.evaluation.predictions import Predictions

MEASURES = {**METRICS, "kappa": "Kappa"}
# Only these are called better or worse. AUC judges the ranking, and balanced accuracy the verdicts.
JUDGED = ("auc", "balanced_accuracy")
# A pipeline is the name of a selector and the name of a model.
Pipeline = tuple[str, str]


def measure(
    truth: np.ndarray, predictions: Predictions, groups: np.ndarray | None = None
) -> dict[str, float]:
    """MEASURES, the share undecided and AUC's interval. NaN where these patients can't give it."""
    scored = score(truth, predictions, groups)
    low, high = scored.intervals["auc"] or (math.nan, math.nan)
    others = {"undecided": scored.undecided / len(truth), "auc_low": low, "auc_high": high}
    return scored.values(MEASURES) | others


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each selector and model, with each measure's mean and its `_sd` over splits."""
    pipelines = scores.groupby(["selector", "model"], sort=False)
    columns = {
        name + suffix: (name, statistic)
        for name in MEASURES
        for suffix, statistic in (("", "mean"), ("_sd", "std"))
    }
    return pipelines.agg(**columns, undecided=("undecided", "mean")).reset_index()


def corrected_test(
    paired: np.ndarray, test_share: float, *, unseen: float = 0.0, comparisons: int = 1
) -> tuple[float, float, float, float]:
    """The mean of paired differences, its 95% interval and p, by a corrected resampled t-test.

    Splits share rows, so Nadeau and Bengio add test/train to the usual 1/splits in the mean's
    variance. That term is doubled here. If two patients are alike by chance, each of them helps a
    model when the other is tested, so the pair counts twice. For a model that learns only noise,
    such pairs are the whole variance.
    """
    paired = paired[~np.isnan(paired)]
    mean, freedom = float(paired.mean()) if len(paired) else math.nan, len(paired) - 1
    if freedom < 1 or np.ptp(paired) < 1e-12:
        # Equal differences on every split give no estimate of the noise.
        return mean, math.nan, math.nan, math.nan
    overlap = 2 * test_share / (1 - test_share)
    error = math.sqrt((1 / len(paired) + overlap) * paired.var(ddof=1) + unseen)
    margin = float(stats.t.isf(ALPHA / comparisons / 2, freedom)) * error
    p = float(2 * stats.t.sf(abs(mean) / error, freedom))
    return mean, max(mean - margin, -1), min(mean + margin, 1), p


def differences(scores: pd.DataFrame, test_share: float, patients: int) -> pd.DataFrame:
    """Each model minus the first, and each selector minus the first, on every measure.

    `patients` is how many have the rarer outcome. The joint intervals of JUDGED all hold together.
    """
    groups = scores.set_index("split").groupby(["selector", "model"], sort=False)
    by_split = {pipeline: rows[list(MEASURES)] for pipeline, rows in groups}
    pairs = list(_pairs(list(by_split)))

    def test(metric: str, paired: np.ndarray) -> tuple[float, ...]:
        # As in a run, the variance allows for one unseen patient in favour of each side. The JUDGED
        # metrics give each class half the weight, so one patient moves them half as far.
        step = (0.5 if metric in JUDGED else 1) / patients
        tested = partial(corrected_test, paired, test_share, unseen=2 * step**2)
        _, *joint, _ = tested(comparisons=len(pairs) * len(JUDGED))
        return *tested(), *joint

    rows = [
        (*one, *other, metric, *test(metric, paired.to_numpy()))
        for one, other in pairs
        for metric, paired in (by_split[one] - by_split[other]).items()
    ]
    names = ["selector", "model", "versus_selector", "versus_model", "metric"]
    figures = ["difference", "low", "high", "p", "joint_low", "joint_high"]
    table = pd.DataFrame(rows, columns=[*names, *figures])
    table["p_holm"] = table.groupby("metric")["p"].transform(holm)
    return table


def mean_auc(by_site: np.ndarray) -> tuple[float, float, float]:
    """The mean over sites, and Student's 95% interval: each site counts as one observation."""
    known = by_site[~np.isnan(by_site)]
    if len(known) < 2:
        return math.nan, math.nan, math.nan
    mean, margin = known.mean(), stats.t.isf(ALPHA / 2, len(known) - 1) * stats.sem(known)
    return mean, max(mean - margin, 0), min(mean + margin, 1)


def holm(p: pd.Series) -> pd.Series:
    """P-values adjusted for their number, by Holm's step-down method."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def _pairs(pipelines: list[Pipeline]) -> Iterator[tuple[Pipeline, Pipeline]]:
    first_selector, first_model = pipelines[0]
    for selector, model in pipelines:
        # The language model reads the rules, so it is always compared with them. So is the list
        # that was mined without the dictionary.
        versus = "rules" if model in ("agent", UNSTEERED) else first_model
        if model != versus:
            yield (selector, model), (selector, versus)
        if selector != first_selector:
            yield (selector, model), (first_selector, model)
