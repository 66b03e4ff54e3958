"""Short numbers at which to cut a column."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

# A cut is sought between each two of these quantiles; they crowd towards the rare extremes.
_QUANTILES = np.array([0.003, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.997])
_SHARP_CHI_SQUARE = 30


def cuts(readings: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Ascending numbers that each divide the sorted `readings` differently, as `x >= cut`."""
    steps = np.flatnonzero(readings[1:] != readings[:-1])
    if len(steps) <= len(_QUANTILES):
        windows = list(zip(readings[steps], readings[steps + 1], strict=True))
    else:
        edges = readings[(_QUANTILES * len(readings)).astype(int)]
        windows = [(readings[at], readings[at + 1]) for at in _sharpest(steps, truth)]
        windows += pairwise(edges)
    found = np.array([shortest(float(low), float(high)) for low, high in windows if low < high])
    return found[np.unique(np.searchsorted(readings, found), return_index=True)[1]]


def _sharpest(steps: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The one step, if any, where the outcome changes so sharply that its exact place matters."""
    rate, below = truth.mean(), steps + 1.0
    excess = np.cumsum(truth - rate)[steps] ** 2 / (below * (1 - below / len(truth)))
    return steps[[excess.argmax()]][
        excess.max(keepdims=True) > _SHARP_CHI_SQUARE * rate * (1 - rate)
    ]


def shortest(above: float, at_most: float) -> float:
    """The roundest number in (above, at_most]: 140 before 145, and 145 before 143."""
    if above < 0 <= at_most:
        return 0.0
    first = math.floor(math.log10(max(abs(above), abs(at_most))))
    middle = above / 2 + at_most / 2
    for exponent in range(first, max(first - 15, -300), -1):
        for stride in (10, 5):
            step = stride * 10.0 ** (exponent - 1)
            if middle + step == math.inf:
                continue
            for near in (round(middle / step), round(middle / step) + 1):
                number = round(near * step, 1 - exponent)
                if above < number <= at_most:
                    return number
    return at_most


def upper_bound(cut: float, before: float, after: float) -> float:
    """A short `x <= bound` that takes in the reading `before` a cut and not the one `after`."""
    return cut if cut < after else 0.0 - shortest(-cut, -before)
