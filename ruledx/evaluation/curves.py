"""What a report plots about a model's scores: ROC, calibration and net benefit."""

import numpy as np

from ruledx.files import Record

_ROC_POINTS = 400
_THRESHOLDS = np.arange(1, 100) / 100
_PATIENTS_PER_BIN = 25


class Roc(Record):
    false_positive_rate: list[float]
    true_positive_rate: list[float]


class Calibration(Record):
    predicted: list[float]
    observed: list[float]
    brier: float
    slope: float | None


class DecisionCurve(Record):
    threshold: list[float]
    net_benefit: list[float]
    treat_all: list[float]


class Curves(Record):
    roc: Roc | None = None
    calibration: Calibration | None = None
    decision: DecisionCurve | None = None


def curves(truth: np.ndarray, score: np.ndarray, *, is_risk: bool) -> Curves:
    """A vote share ranks patients but is not a risk, so it gets only the ROC curve."""
    if truth.all() or not truth.any():
        return Curves()
    roc = _roc(truth, score)
    if not is_risk:
        return Curves(roc=roc)
    return Curves(roc=roc, calibration=_calibration(truth, score), decision=_decision(truth, score))


def _roc(truth: np.ndarray, score: np.ndarray) -> Roc:
    from sklearn.metrics import roc_curve

    false_rate, true_rate, _ = roc_curve(truth, score)
    kept = np.unique(np.linspace(0, len(true_rate) - 1, _ROC_POINTS).round().astype(int))
    return Roc(
        false_positive_rate=_rounded(false_rate[kept]), true_positive_rate=_rounded(true_rate[kept])
    )


def _calibration(truth: np.ndarray, risk: np.ndarray) -> Calibration:
    from sklearn.calibration import calibration_curve

    bins = int(np.clip(len(truth) // _PATIENTS_PER_BIN, 2, 10))
    observed, predicted = calibration_curve(truth, risk, n_bins=bins, strategy="quantile")
    return Calibration(
        predicted=_rounded(predicted),
        observed=_rounded(observed),
        brier=float(np.mean((risk - truth) ** 2)),
        slope=_slope(truth, risk),
    )


def _slope(truth: np.ndarray, risk: np.ndarray) -> float | None:
    """The calibration slope. None where the classes' risks do not overlap."""
    from scipy.special import logit
    from sklearn.linear_model import LogisticRegression

    if risk[truth].min() >= risk[~truth].max() or risk[truth].max() <= risk[~truth].min():
        return None
    logits = logit(np.clip(risk, 1e-9, 1 - 1e-9))[:, None]
    return float(LogisticRegression(C=1e9).fit(logits, truth).coef_[0, 0])


def _decision(truth: np.ndarray, risk: np.ndarray) -> DecisionCurve:
    odds = _THRESHOLDS / (1 - _THRESHOLDS)

    def treated(members: np.ndarray) -> np.ndarray:
        return (members.sum() - np.searchsorted(np.sort(risk[members]), _THRESHOLDS)) / len(truth)

    return DecisionCurve(
        threshold=_rounded(_THRESHOLDS),
        net_benefit=_rounded(treated(truth) - treated(~truth) * odds),
        treat_all=_rounded(truth.mean() - (1 - truth.mean()) * odds),
    )


def _rounded(values: np.ndarray) -> list[float]:
    return values.round(4).tolist()
