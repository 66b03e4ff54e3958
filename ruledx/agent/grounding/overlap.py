"""Whether cited conditions pick out the same patients as a rule's, judged from percentiles."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace

from ruledx.agent.parsing.conditions import Bound, CitedCondition
from ruledx.data.schema import Column, Schema
from ruledx.rules.rule import Condition

# A pair is a condition as it was cited, and the same condition as the rule has it.
Pair = tuple[CitedCondition, Condition]
# A citation and its rule must have this share of their patients in common. Less is asked if the
# cited bounds are only rounded.
_MIN_IF_ROUNDED, _MIN_IF_ALTERED = 0.80, 0.95


def overlaps(pairs: Iterable[Pair], schema: Schema) -> bool:
    """Whether the cited and the real conditions pick out nearly the same patients.

    The measure is the Jaccard index. Columns are taken to be independent.
    """
    rounded = altered = 1.0
    for cited, real in pairs:
        # "25 to 30" and [25, 30] are usual ways to write the band that ends below 30.
        if real.excludes_high and cited.low.value < cited.high.value == real.high:
            cited = replace(cited, high=replace(cited.high, strict=True))
        if real.categories or real.missing or cited.categories is not None or cited.missing:
            if not says_exactly(cited, real):
                return False
        elif _is_rounding(cited, real, schema[real.column]):
            rounded *= _jaccard(cited, real, schema[real.column], unseen=1.0)
        else:
            altered *= _jaccard(cited, real, schema[real.column], unseen=0.0)
    return altered >= _MIN_IF_ALTERED and rounded * altered >= _MIN_IF_ROUNDED


def rounds_to(cited: CitedCondition, real: Condition) -> bool:
    """Whether each cited bound is the rule's, to the nearest last digit written."""
    return all(
        abs(bound.value - value) <= bound.step * (0.5 + 1e-9)
        for bound, value in ((cited.low, real.low), (cited.high, real.high))
        if value is not None and bound.step and not (value == 0 and 0 in real.omits)
    )


def says_exactly(cited: CitedCondition, real: Condition) -> bool:
    if real.missing or cited.missing:
        return real.missing and cited.missing
    if real.categories or cited.categories is not None:
        return cited.categories == set(real.categories)
    low, high = _bounds(real)
    zero_left_out = 0 in real.omits and cited.low.value == 0
    same_low = cited.low.value == low if zero_left_out else cited.closed[0] == low
    return same_low and cited.closed[1] == high and not _leaves_out_more(cited, real)


def _leaves_out_more(cited: CitedCondition, real: Condition) -> bool:
    return bool(cited.without.difference(real.omits))


def _bounds(condition: Condition) -> tuple[float, float]:
    """The least and the greatest number in the range."""
    low, high = condition.low, condition.high
    if high is not None and condition.excludes_high:
        high = math.nextafter(high, -math.inf)
    return -math.inf if low is None else low, math.inf if high is None else high


def _is_rounding(cited: CitedCondition, real: Condition, column: Column) -> bool:
    """Whether the cited bounds are the rule's, rounded up or down.

    A bound at or beyond the end of the data may be cited as that end, or as anything beyond it.
    """

    def rounds(bound: Bound, value: float) -> bool:
        return bound.value == value or abs(bound.value - value) < bound.step * (1 - 1e-9)

    low, high = _bounds(real)
    least, most = (column.low, column.high) if column.percentiles else (low, high)
    assert least is not None and most is not None
    open_below = low <= least and (cited.low.value <= least or rounds(cited.low, least))
    open_above = high >= most and (cited.high.value >= most or rounds(cited.high, most))
    return (open_below or rounds(cited.low, low)) and (open_above or rounds(cited.high, high))


def _jaccard(cited: CitedCondition, real: Condition, column: Column, *, unseen: float) -> float:
    """The Jaccard index of two ranges, or `unseen` if neither holds a training patient."""
    if _leaves_out_more(cited, real):
        return 0.0
    # The percentiles leave piles out, and those may hold many patients.
    if any(cited.admits(x) != real.spans(x) for x in column.set_apart if x not in real.omits):
        return 0.0
    (low, high), (real_low, real_high) = cited.closed, _bounds(real)
    both = _share(column, max(low, real_low), min(high, real_high))
    either = _share(column, low, high) + _share(column, real_low, real_high) - both
    return both / either if either > 1e-12 else unseen


def _share(column: Column, low: float, high: float) -> float:
    """The share of training values from `low` to `high`."""
    if column.low is None or column.high is None:
        return 0.0
    low, high = max(low, column.low), min(high, column.high)
    if low > high:
        return 0.0
    if column.integer:
        low, high = math.ceil(low) - 0.5, math.floor(high) + 0.5
    percentiles = column.percentiles
    below, up_to = bisect_left(percentiles, low), bisect_right(percentiles, high)
    return max(0.0, _rank(percentiles, high, up_to) - _rank(percentiles, low, below))


def _rank(percentiles: tuple[float, ...], value: float, place: int) -> float:
    if not 0 < place < len(percentiles):
        return float(place > 0)
    left, right = percentiles[place - 1], percentiles[place]
    return (place - 1 + (value - left) / (right - left)) / (len(percentiles) - 1)
