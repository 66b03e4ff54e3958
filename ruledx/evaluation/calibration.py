"""Do risks match outcomes? The calibration intercept and slope, with 95% intervals.

docs/statistics.md explains the intervals.
"""

import math

import numpy as np

from ruledx.evaluation.metrics import ALPHA, Interval, copies_of
from ruledx.files import Record

# Patients of each outcome. With fewer, the intervals hold the true value too seldom.
FEWEST_FOR_INTERVALS = 20
# A risk of 0 or 1 has no log-odds.
_NEARLY_CERTAIN = 1e-9


class Fit(Record):
    brier: float
    # None where the classes' risks do not overlap.
    slope: float | None
    # The rest is None in the folders of earlier versions.
    mean_risk: float | None = None
    # With the slope held at 1: calibration in the large. None if all have the same outcome.
    intercept: float | None = None
    slope_interval: Interval | None = None
    intercept_interval: Interval | None = None


def fit(truth: np.ndarray, risk: np.ndarray, groups: np.ndarray | None = None) -> Fit:
    """Rows that share a number in `groups` are one patient's, which widens the intervals."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit
    from sklearn.linear_model import LogisticRegression

    found = Fit(brier=float(np.mean((risk - truth) ** 2)), slope=None, mean_risk=risk.mean())
    if truth.all() or not truth.any():
        return found
    logits = logit(np.clip(risk, _NEARLY_CERTAIN, 1 - _NEARLY_CERTAIN))
    copies, ones = copies_of(truth, groups), np.ones((len(truth), 1))
    intercept = brentq(lambda shift: expit(shift + logits).mean() - truth.mean(), -60, 60)
    # One patient who is wrong despite a certain risk would change both figures wholly.
    certain = min(risk.min(), 1 - risk.max()) <= _NEARLY_CERTAIN
    fitted = expit(intercept + logits)
    around = None if certain else _interval(intercept, ones, fitted, truth, copies)
    found = found.adding(intercept=intercept, intercept_interval=around)
    if risk[truth].min() >= risk[~truth].max() or risk[truth].max() <= risk[~truth].min():
        return found
    line = LogisticRegression(C=1e9).fit(logits[:, None], truth)
    slope, fitted = float(line.coef_[0, 0]), expit(line.intercept_ + line.coef_[0, 0] * logits)
    around = None if certain else _interval(slope, np.c_[ones, logits], fitted, truth, copies)
    return found.adding(slope=slope, slope_interval=around)


def _interval(
    value: float, design: np.ndarray, fitted: np.ndarray, truth: np.ndarray, copies: np.ndarray
) -> Interval | None:
    """For the last coefficient of a logistic model.

    Miscalibrated risks need not follow that model. So the variance is the larger of the model's
    own and the sandwich estimate (HC3).
    """
    from scipy.special import stdtrit

    patients = min((1 / copies[side]).sum().round(6) for side in (truth, ~truth))
    if patients < FEWEST_FOR_INTERVALS:
        return None
    weights = fitted * (1 - fitted)
    pull = design @ np.linalg.pinv(design.T @ (design * weights[:, None]))
    leverage = np.minimum(weights * (pull * design).sum(axis=1), 0.99)
    spreads = weights, ((truth - fitted) / (1 - leverage)) ** 2
    variance = max((copies * pull[:, -1] ** 2 * spread).sum() for spread in spreads)
    margin = float(stdtrit(patients - 1, 1 - ALPHA / 2)) * math.sqrt(variance)
    return value - margin, value + margin
