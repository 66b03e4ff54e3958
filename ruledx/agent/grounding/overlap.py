"""Whether cited conditions pick out the same patients as a rule's, judged from percentiles."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping

from ruledx.agent.parsing.terms import Bound, Term
from ruledx.data.schema import Column, Schema
from ruledx.rules.rule import Condition

# The least share of patients in common. Rounding is honest, so it is given more room.
ROUNDED, ALTERED = 0.80, 0.95


def overlap(terms: Mapping[str, Term], conditions: Iterable[Condition], schema: Schema) -> float:
    """Patients meeting both over patients meeting either, or 0 if that is materially short of 1.

    `terms` has a term for each condition. Columns are taken to be independent.
    """
    rounded = altered = 1.0
    for condition in conditions:
        term = terms[condition.column]
        if condition.categories or condition.missing or term.categories is not None or term.missing:
            if not says_exactly(term, condition):
                return 0.0
        elif _is_rounding(term, condition, schema[condition.column]):
            rounded *= _shared(term, condition, schema[condition.column], unseen=1.0)
        else:
            altered *= _shared(term, condition, schema[condition.column], unseen=0.0)
    return rounded * altered if altered >= ALTERED and rounded * altered >= ROUNDED else 0.0


def offsets(terms: Mapping[str, Term], conditions: Iterable[Condition]) -> Iterator[float]:
    """How far each cited bound is from the rule's, in its last digit: up to 0.5 is rounding."""
    for condition in conditions:
        term = terms[condition.column]
        for bound, real in ((term.low, condition.low), (term.high, condition.high)):
            if real is not None and bound.step and not (condition.skips_zero and real == 0):
                yield abs(bound.value - real) / bound.step


def says_exactly(term: Term, condition: Condition) -> bool:
    if condition.missing or term.missing:
        return condition.missing and term.missing
    if condition.categories or term.categories is not None:
        return term.categories == set(condition.categories)
    low, high = _bounds(condition)
    zero_left_out = condition.skips_zero and term.low.value == 0
    same_low = term.low.value == low if zero_left_out else term.closed[0] == low
    return same_low and term.closed[1] == high and not _leaves_out_more(term, condition)


def _leaves_out_more(term: Term, condition: Condition) -> bool:
    return bool(term.without - ({0.0} if condition.skips_zero else set()))


def _bounds(condition: Condition) -> tuple[float, float]:
    low, high = condition.low, condition.high
    return -math.inf if low is None else low, math.inf if high is None else high


def _is_rounding(term: Term, condition: Condition, column: Column) -> bool:
    """A bound at or past the edge of the data may be written as that edge, or anything beyond."""

    def rounds(cited: Bound, real: float) -> bool:
        return cited.value == real or abs(cited.value - real) < cited.step * (1 - 1e-9)

    low, high = _bounds(condition)
    least, most = (column.low, column.high) if column.percentiles else (low, high)
    assert least is not None and most is not None
    open_below = low <= least and (term.low.value <= least or rounds(term.low, least))
    open_above = high >= most and (term.high.value >= most or rounds(term.high, most))
    return (open_below or rounds(term.low, low)) and (open_above or rounds(term.high, high))


def _shared(term: Term, condition: Condition, column: Column, *, unseen: float) -> float:
    """`unseen` is the answer when neither range holds a training patient."""
    if _leaves_out_more(term, condition):
        return 0.0
    # The percentiles leave suspect zeros out, and there may be many.
    zeros_count = column.zero == "suspect" and not condition.skips_zero
    if zeros_count and term.admits(0.0) != condition.spans(0.0):
        return 0.0
    (low, high), (real_low, real_high) = term.closed, _bounds(condition)
    both = _share(column, max(low, real_low), min(high, real_high))
    either = _share(column, low, high) + _share(column, real_low, real_high) - both
    return both / either if either > 1e-12 else unseen


def _share(column: Column, low: float, high: float) -> float:
    """The share of training readings from `low` to `high`."""
    if column.low is None or column.high is None:
        return 0.0
    low, high = max(low, column.low), min(high, column.high)
    if low > high:
        return 0.0
    if column.integer:
        low, high = math.ceil(low) - 0.5, math.floor(high) + 0.5
    knots = column.percentiles
    below, up_to = bisect_left(knots, low), bisect_right(knots, high)
    return max(0.0, _rank(knots, high, up_to) - _rank(knots, low, below))


def _rank(knots: tuple[float, ...], value: float, place: int) -> float:
    if not 0 < place < len(knots):
        return float(place > 0)
    left, right = knots[place - 1], knots[place]
    return (place - 1 + (value - left) / (right - left)) / (len(knots) - 1)
