"""Do risks match outcomes? The calibration intercept and slope, with 95% intervals.

docs/statistics.md explains the intervals.
"""

import math

import numpy as np

from ruledx.evaluation.metrics import ALPHA, Interval, copies_of
from ruledx.files import Record

# With fewer patients of either outcome, the intervals contain the true value too seldom.
FEWEST_FOR_INTERVALS = 20
# A risk of 0 or 1 has no log-odds.
_NEARLY_CERTAIN = 1e-9


class CalibrationMetrics(Record):
    brier: float
    # The slope is None where the risks of the two classes do not overlap.
    slope: float | None
    mean_risk: float | None = None
    # The intercept is fitted with the slope held at 1. It is None if all have the same outcome.
    intercept: float | None = None
    slope_interval: Interval | None = None
    intercept_interval: Interval | None = None


def fit(
    truth: np.ndarray, risk: np.ndarray, groups: np.ndarray | None = None
) -> CalibrationMetrics:
    """Rows that share a number in `groups` are one patient's, which widens the intervals."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    brier = float(np.mean((risk - truth) ** 2))
    found = CalibrationMetrics(brier=brier, slope=None, mean_risk=risk.mean())
    if truth.all() or not truth.any():
        return found
    logits = logit(np.clip(risk, _NEARLY_CERTAIN, 1 - _NEARLY_CERTAIN))
    copies, ones = copies_of(truth, groups), np.ones((len(truth), 1))
    intercept = brentq(lambda shift: expit(shift + logits).mean() - truth.mean(), -60, 60)
    # A risk of 0 or 1 allows no interval: one wrong patient would change both figures completely.
    certain = min(risk.min(), 1 - risk.max()) <= _NEARLY_CERTAIN
    fitted = expit(intercept + logits)
    around = None if certain else _interval(intercept, ones, fitted, truth, copies)
    found = found.adding(intercept=intercept, intercept_interval=around)
    if logits[truth].min() >= logits[~truth].max() or logits[truth].max() <= logits[~truth].min():
        return found
    slope, fitted = _logistic_regression(truth, logits)
    around = None if certain else _interval(slope, np.c_[ones, logits], fitted, truth, copies)
    return found.adding(slope=slope, slope_interval=around)


def _logistic_regression(truth: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
    """The maximum-likelihood slope of the outcome on `x`, and the fitted risks.

    scipy solves it, because importing scikit-learn takes longer than a whole diagnosis.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    # With `x` standardised, one tolerance suits both narrow and wide ranges of risk.
    design = np.c_[np.ones(len(x)), (x - x.mean()) / x.std()]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = design @ weights
        return (np.logaddexp(0, scores) - truth * scores).sum(), (expit(scores) - truth) @ design

    def hessian(weights: np.ndarray) -> np.ndarray:
        risk = expit(design @ weights)
        return design.T * (risk * (1 - risk)) @ design

    best = minimize(loss_and_gradient, [0, 0], method="trust-ncg", jac=True, hess=hessian, tol=1e-8)
    return float(best.x[1] / x.std()), expit(design @ best.x)


def _interval(
    value: float, design: np.ndarray, fitted: np.ndarray, truth: np.ndarray, copies: np.ndarray
) -> Interval | None:
    """The 95% interval for `value`, the last coefficient of a logistic model.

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
