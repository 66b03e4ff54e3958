"""A column as a few ordered levels, cut at round numbers. Every condition is a run of levels."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ruledx.data.schema import Column
from ruledx.rules.rule import Condition

MAX_CATEGORIES = 40  # the commonest ones; the rest have too few patients for a rule
MAX_LISTED = 6  # categories in one condition
SPECIAL = 2  # the last levels: suspect zeros or rare categories, then missing values
# A cut is sought between each two of these quantiles; they are closer together at the extremes.
_QUANTILES = np.array([0.003, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.997])
_SHARP_CHI_SQUARE = 30


@dataclass(frozen=True, eq=False)
class Levels:
    """`codes` has each row's level. The first `ordered` are values, the rest SPECIAL."""

    column: Column
    codes: np.ndarray
    ordered: int
    # For a number: its sorted readings, and the cuts between levels. Else the categories.
    readings: np.ndarray
    cuts: np.ndarray
    categories: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.ordered + SPECIAL

    @property
    def widest(self) -> int:
        """The most levels in one condition."""
        return self.ordered if self.column.kind == "number" else MAX_LISTED

    def runs(self) -> list[tuple[int, int]]:
        """The simplest conditions, as (first level, level after the last)."""
        end = self.ordered
        runs = [run for at in range(1, end) for run in ((0, at), (at, end))]
        if self.categories:
            runs += [(at, at + 1) for at in range(1, end - 1)]
        if end == 1:
            runs.append((0, 1))
        if self.column.zero == "suspect":
            runs.append((end, end + 1))
        runs.append((end + 1, end + 2))
        return [(start, stop) for start, stop in runs if stop - start <= max(self.widest, 1)]

    def condition(self, start: int, stop: int) -> Condition:
        name = self.column.name
        if start == self.ordered + 1:
            return Condition(name, missing=True)
        if start == self.ordered:
            return Condition(name, 0.0, 0.0)
        if self.categories:
            return Condition.among(self.column, sorted(self.categories[start:stop]))
        skips_zero = self.column.zero == "suspect"
        low = float(self.cuts[start - 1]) if start else None
        high = self._upper_bound(float(self.cuts[stop - 1])) if stop < self.ordered else None
        if low is None and skips_zero and self.readings[0] > 0:
            low = 0.0
        if low is None and high is None:
            low = float(self.readings[0])
        return Condition(name, low, high, skips_zero=skips_zero)

    def _upper_bound(self, cut: float) -> float:
        at = np.searchsorted(self.readings, cut)
        return upper_bound(cut, float(self.readings[at - 1]), float(self.readings[at]))


def levels_of(column: Column, values: pd.Series, truth: np.ndarray) -> Levels:
    """Levels for all `values`, set by the first `len(truth)` of them: the real patients."""
    if column.kind == "number":
        return _number_levels(column, values.to_numpy(float), truth)
    return _category_levels(column, values.array, truth)


def _number_levels(column: Column, values: np.ndarray, truth: np.ndarray) -> Levels:
    missing = np.isnan(values)
    zero = (values == 0) & (column.zero == "suspect")
    read = np.flatnonzero(~(missing | zero)[: len(truth)])
    order = read[values[read].argsort()]
    readings = values[order]
    cuts = _cuts(readings, truth[order])
    ordered = len(cuts) + 1 if len(readings) else 0
    codes = np.searchsorted(cuts, values, side="right").astype(np.uint8)
    codes[zero], codes[missing] = ordered, ordered + 1
    return Levels(column, codes, ordered, readings, cuts)


def _category_levels(column: Column, values: pd.Categorical, truth: np.ndarray) -> Levels:
    # Factorising numbers categories by first appearance, so their spelling has no effect.
    seen, originals = pd.factorize(values.codes)
    real = seen[: len(truth)]
    rows = np.bincount(real, minlength=len(originals))
    positives = np.bincount(real, truth, minlength=len(originals))
    common = np.argsort(-rows, kind="stable")
    common = common[(originals[common] >= 0) & (rows[common] > 0)][:MAX_CATEGORIES]
    shrunk_rate = (positives[common] + 5 * truth.mean()) / (rows[common] + 5)
    by_rate = common[np.argsort(shrunk_rate, kind="stable")]
    level = np.where(originals < 0, len(by_rate) + 1, len(by_rate)).astype(np.uint8)
    level[by_rate] = np.arange(len(by_rate))
    names = tuple(values.categories[originals[by_rate]])
    return Levels(column, level[seen], len(names), np.empty(0), np.empty(0), names)


def _cuts(readings: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Ascending numbers that each divide the sorted `readings` differently, as `x >= cut`."""
    steps = np.flatnonzero(readings[1:] != readings[:-1])
    if len(steps) <= len(_QUANTILES):
        windows = list(zip(readings[steps], readings[steps + 1], strict=True))
    else:
        edges = readings[(_QUANTILES * len(readings)).astype(int)]
        windows = [(readings[at], readings[at + 1]) for at in _sharpest(steps, truth)]
        windows += pairwise(edges)
    found = np.array([roundest(float(low), float(high)) for low, high in windows if low < high])
    return found[np.unique(np.searchsorted(readings, found), return_index=True)[1]]


def _sharpest(steps: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The one step, if any, where the outcome changes so sharply that its exact place matters."""
    rate, below = truth.mean(), steps + 1.0
    excess = np.cumsum(truth - rate)[steps] ** 2 / (below * (1 - below / len(truth)))
    return steps[[excess.argmax()]][
        excess.max(keepdims=True) > _SHARP_CHI_SQUARE * rate * (1 - rate)
    ]


def roundest(above: float, at_most: float) -> float:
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
    """A short `x <= bound` that includes the reading `before` a cut and not the one `after`."""
    return cut if cut < after else 0.0 - roundest(-cut, -before)
