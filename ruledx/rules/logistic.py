"""Logistic regression by Newton's method, on outcomes or on risks."""

import numpy as np
from scipy.optimize import brentq, nnls
from scipy.special import expit

RIDGE = 1.5


def fit_logistic(
    terms: np.ndarray,
    target: np.ndarray,
    start: np.ndarray,
    *,
    offset: float,
    ridge: float,
    floor: float,
    steps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Ridge regression with weights of at least `floor`: the weights, and each row's log-odds.

    `terms` is [rules, rows]: 1 or -1, by the rule's outcome, where it holds, and otherwise 0.
    `offset` is the log-odds where no rule holds, and `start` the weights to begin with.
    """
    weights = start.clip(floor)
    scores = offset + weights.astype(np.float32) @ terms
    for _ in range(steps if len(terms) else 0):
        residual, curvature = slopes(scores, target)
        gram = ((terms * curvature) @ terms.T).astype(float)
        hessian = gram + ridge * np.eye(len(terms))
        best = _minimum_above(hessian, gram @ weights + terms @ residual, floor)
        shift = (best - weights).astype(np.float32) @ terms
        length = step_length(scores, shift, target)
        weights += length * (best - weights)
        scores += length * shift
    return weights, scores


def intercept_for(balance: np.ndarray, truth: np.ndarray) -> float:
    """The log-odds to add, to two decimals, so that the mean risk is the share of positives."""
    reach = abs(balance).max() + 40
    return round(
        brentq(lambda x: expit(x + balance).mean() - truth.mean(), -reach, reach, xtol=1e-3), 2
    )


def log_loss(scores: np.ndarray, target: np.ndarray) -> float:
    return float((np.log1p(np.exp(-abs(scores))) + np.maximum(scores, 0) - target * scores).sum())


def slopes(scores: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's residual and curvature: the loss's first two derivatives, the first negated."""
    risk = expit(scores.astype(np.float32, copy=False))
    return (target - risk).astype(np.float32, copy=False), risk * (1 - risk)


def step_length(scores: np.ndarray, shift: np.ndarray, target: np.ndarray) -> float:
    """Newton's step can overshoot where risks are extreme; halve it until it does not."""
    length = 1.0
    if abs(shift).max() > 2:
        before = log_loss(scores, target)
        while length > 0.01 and log_loss(scores + length * shift, target) > before + 1:
            length /= 2
    return length


def _minimum_above(hessian: np.ndarray, linear: np.ndarray, floor: float) -> np.ndarray:
    """The w >= floor that minimises w @ hessian @ w / 2 - linear @ w."""
    free = np.linalg.solve(hessian, linear)
    if (free >= floor).all():
        return free
    root = np.linalg.cholesky(hessian).T
    return floor + nnls(root, root @ (free - floor))[0]
