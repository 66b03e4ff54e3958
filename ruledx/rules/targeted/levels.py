"""A column as a few levels, cut at round numbers. Every condition is a set of levels."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import entr

from ruledx.data.columns.guess import COMMON_SHARE
from ruledx.data.schema import Column
from ruledx.rules.rule import Condition

# Only this many of the commonest categories get a level. The rest are too rare for a rule.
MAX_CATEGORIES = 40
# A level with more than this share of the readings is cut again. The lowest and highest levels are
# made smaller, since risk changes most there.
_INNER_SHARE, _END_SHARE = 0.2, 0.08
# A level is not cut within this share of either end, so that its parts are not tiny.
_MARGIN = 0.15
# A cut is sharp if it gains this much log-likelihood. Cuts whose loss is within the share _SLACK of
# the best count as equally good, so that a round one can be chosen.
_SHARP_GAIN, _SLACK = 15, 0.03


@dataclass(frozen=True, eq=False)
class Levels:
    """One column as levels. `codes` is each row's level; `rows` counts real patients by level.

    The first `size` levels are ordinary values. The next holds suspect zeros or rare categories,
    and the next missing values. Last is one level for each value in `apart`: a pile, or a category
    that has no place in the column's order.
    """

    column: Column
    codes: np.ndarray
    rows: np.ndarray
    # A column of numbers has the cuts between its levels, each level's median, and the level that
    # starts at a sharp cut-off (0 if there is none).
    cuts: tuple[float, ...] = ()
    middles: tuple[float, ...] = ()
    sharp: int = 0
    categories: tuple[str, ...] = ()
    apart: tuple[float, ...] | tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return len(self.rows) - 2 - len(self.apart)

    @property
    def with_own_effect(self) -> list[int]:
        """The levels of `apart` that may get a rule: every category, and each predictive pile."""
        numbered = enumerate(self.apart, self.size + 2)
        return [
            at for at, x in numbered if isinstance(x, str) or x in (self.column.predictive or ())
        ]

    @property
    def ordered(self) -> bool:
        """Whether the levels run from low to high by nature, and not by their outcomes."""
        return self.column.kind == "number" or bool(self.column.ranked)

    def condition(self, chosen: np.ndarray) -> Condition:
        """The condition for a mask of levels. For a number, the levels must be consecutive."""
        at, name = np.flatnonzero(chosen).tolist(), self.column.name
        if at[0] >= self.size + 2:
            value = self.apart[at[0] - self.size - 2]
            if isinstance(value, str):
                return Condition.among(self.column, [value])
            return Condition(name, value, value)
        if at[0] >= self.size:
            return Condition(name, missing=True) if at[0] > self.size else Condition(name, 0.0, 0.0)
        if self.categories:
            names = [self.categories[each] for each in at]
            return Condition.among(self.column, names if self.ordered else sorted(names))
        bounds = (None, *self.cuts, None)
        low, high = bounds[at[0]], bounds[at[-1] + 1]
        above_zero = 0 in self.column.set_apart
        if low is None and (above_zero or high is None):
            low = 0.0 if above_zero else self.column.low
        return Condition.within(self.column, low, high, excludes_high=high is not None)

    def rounding_cost(self) -> np.ndarray:
        """For each cut, a cost for having more digits than the gaps between the cuts call for."""
        if len(self.cuts) < 4 or self.column.cutoffs:
            return np.zeros(max(self.size - 1, 0))
        strides = [_roundness(cut) for cut in self.cuts]
        return (np.log2(np.gradient(self.cuts)) - np.log2(strides) + 2).clip(0, 9)


def fewest_patients(patients: int) -> int:
    """How many training patients a rule must hold for."""
    return min(max(min(5, patients // 16), patients // 100, 1), 20)


def levels_of(column: Column, values: pd.Series, truth: np.ndarray) -> Levels:
    """Levels for all `values`, set by the first `len(truth)` of them: the real patients."""
    if column.kind == "number":
        return _number_levels(column, values.to_numpy(float), truth)
    return _category_levels(column, values.array, truth)


def _number_levels(column: Column, values: np.ndarray, truth: np.ndarray) -> Levels:
    piles, zero = column.piles or (), (values == 0) & (column.zero == "suspect")
    unread = np.array([zero, np.isnan(values), *(values == pile for pile in piles)])
    read = np.flatnonzero(~unread[:, : len(truth)].any(axis=0))
    order = read[values[read].argsort()]
    readings, fewest = values[order], fewest_patients(len(truth))
    # A cut can stand before each of these readings.
    places = np.flatnonzero(readings[1:] != readings[:-1]) + 1
    if column.cutoffs:
        # If several of the user's cut-offs divide the patients in the same way, keep the first.
        below, firsts = np.unique(readings.searchsorted(column.cutoffs), return_index=True)
        sharp, cuts = [], [column.cutoffs[at] for at in firsts[(below > 0) & (below < len(read))]]
    else:
        sharp = _sharp_cut(readings, truth[order], places, fewest)
        cuts = _round_cuts(readings, places.tolist(), sharp, fewest)
    codes = np.searchsorted(cuts, values, side="right").astype(np.uint8)
    size = len(cuts) + 1
    for level, mask in enumerate(unread, size):
        codes[mask] = level
    rows = np.bincount(codes[: len(truth)], minlength=size + len(unread))
    middles = readings[rows[:size].cumsum() - rows[:size] // 2 - 1] if cuts else ()
    at = cuts.index(sharp[0]) + 1 if sharp else 0
    return Levels(column, codes, rows, tuple(cuts), tuple(middles), at, apart=piles)


def _category_levels(column: Column, values: pd.Categorical, truth: np.ndarray) -> Levels:
    """Levels for categories. Those with no order are sorted by their share of positives."""
    # `factorize` orders categories by first appearance, so that their spelling has no effect.
    seen, originals = pd.factorize(values.codes)
    real = seen[: len(truth)]
    rows = np.bincount(real, minlength=len(originals))
    positives = np.bincount(real, truth, minlength=len(originals))
    # The code -1 is a missing value, and takes the last name, "".
    names = np.array([*values.categories.values, ""], object)[originals]
    known = set(column.categories)
    common = [at for at in np.argsort(-rows, kind="stable") if rows[at] and names[at] in known]
    place = {names[at]: at for at in common[:MAX_CATEGORIES]}
    shrunk_rate = (positives + 5 * truth.mean()) / (rows + 5)
    in_order = sorted(place, key=lambda name: shrunk_rate[place[name]])
    if column.ranked:
        in_order = [name for name in column.ranked if name in place]
    # A common category outside the order, such as "unknown" among stages, gets its own level.
    apart = [
        x for x, at in place.items() if x not in in_order and rows[at] >= COMMON_SHARE * len(truth)
    ]
    size = len(in_order)
    level = np.where(originals < 0, size + 1, size).astype(np.uint8)
    level[[place[name] for name in in_order]] = np.arange(size)
    level[[place[name] for name in apart]] = size + 2 + np.arange(len(apart))
    codes = level[seen]
    rows = np.bincount(codes[: len(truth)], minlength=size + 2 + len(apart))
    return Levels(
        column,
        codes,
        rows,
        middles=tuple(range(size)),
        categories=tuple(in_order),
        apart=tuple(apart),
    )


def _round_cuts(
    readings: np.ndarray, places: list[int], given: list[float], fewest: int
) -> list[float]:
    """Cut the sorted readings at a round number near the middle, and then cut each part again.

    The range to choose from is wide, so that another sample of patients gives the same cuts.
    """
    total, cuts = len(readings), list(given)
    edges = [0, *readings.searchsorted(given).tolist(), total]
    parts = list(pairwise(edges))
    while parts:
        start, stop = parts.pop()
        size = stop - start
        if size <= total * (_END_SHARE if start == 0 or stop == total else _INNER_SHARE):
            continue
        for margin in (max(size * _MARGIN, fewest), fewest):
            first, last = bisect_left(places, start + margin), bisect_right(places, stop - margin)
            if first < last:
                cut = roundest(readings[places[first] - 1], readings[places[last - 1]])
                middle = int(readings.searchsorted(cut))
                cuts.append(cut)
                parts += [(start, middle), (middle, stop)]
                break
    return sorted(cuts)


def _sharp_cut(
    readings: np.ndarray, truth: np.ndarray, places: np.ndarray, fewest: int
) -> list[float]:
    """The roundest of the cuts that divide the outcomes best, if one divides them clearly."""
    places = places[(places >= fewest) & (places <= len(truth) - fewest)]
    if not len(places):
        return []
    positives, below = truth.sum(), truth.cumsum()[places - 1]
    loss = _log_loss(below, places) + _log_loss(positives - below, len(truth) - places)
    least = loss.min()
    if least > _log_loss(positives, len(truth)) - _SHARP_GAIN:
        return []
    best = places[loss <= least * (1 + _SLACK) + 2]
    return [roundest(readings[best[0] - 1], readings[best[-1]])]


def _log_loss(positives: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
    return entr(positives) + entr(rows - positives) - entr(rows)


@lru_cache(maxsize=4096)
def _roundness(number: float) -> float:
    """How round a number is: 100 for 100, 20 for 140, 5 for 145, and 0.1 for 14.3."""
    digits = Decimal(repr(number)).normalize()
    last = digits.as_tuple().digits[-1]
    stride = 5 if last == 5 else 1 if last % 2 else 2
    return stride * 10.0 ** int(digits.as_tuple().exponent) if number else math.inf


def roundest(above: float, at_most: float) -> float:
    """The roundest number in (above, at_most]: 140, or else 145, or else 142, or else 143."""
    above, at_most = float(above), float(at_most)
    if above < 0 <= at_most:
        return 0.0
    first = math.floor(math.log10(max(abs(above), abs(at_most))))
    middle = above / 2 + at_most / 2
    for exponent in range(first, max(first - 15, -300), -1):
        for stride in (10, 5, 2):
            step = stride * 10.0 ** (exponent - 1)
            if middle + step == math.inf:
                continue
            for near in (round(middle / step), round(middle / step) + 1):
                number = round(near * step, 1 - exponent)
                if above < number <= at_most:
                    return number
    return at_most
