"""A rule and its conditions: what they say, and whether a patient meets them."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import Any, Self

from ruledx.data.censored import Censored
from ruledx.data.schema import Column, Outcome, Schema, Value, show_value
from ruledx.rules.counts import UNCOUNTED, Counts

_PLAIN = re.compile(r"\w[\w./%+'-]*(?: \w[\w./%+'-]*)*")
_NUMBER = re.compile(r"\d[\d.]*(?:e[+-]?\d+)?")
_KEYWORDS = {"and", "if", "in", "is", "missing", "then"}


def quoted(name: str) -> str:
    """A column's or category's name, in JSON quotes if it could be read as part of the rule."""
    if _PLAIN.fullmatch(name) and _KEYWORDS.isdisjoint(name.lower().split()):
        return name
    text = json.dumps(name, ensure_ascii=False)
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in text)


@dataclass(frozen=True)
class Condition:
    """A range of a number, some categories, or (with `missing`) a missing value.

    None means no bound. Both bounds belong to the range, except that with `excludes_high` it ends
    exactly where the next band starts. With `skips_zero`, a 0 is taken for "not measured": like a
    missing value, it cannot be judged. The numbers in `excludes` do not meet the condition.
    """

    column: str
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()
    missing: bool = False
    skips_zero: bool = False
    # The column's other known categories. Any further one is unseen, and can't be judged.
    others: tuple[str, ...] = field(default=(), compare=False, repr=False)
    excludes_high: bool = False
    excludes: tuple[float, ...] = ()

    @classmethod
    def within(
        cls, column: Column, low: float | None, high: float | None, *, excludes_high: bool
    ) -> Condition:
        """A range of the column's readings, which excludes the column's piles."""
        skips_zero = column.zero == "suspect"
        plain = cls(column.name, low, high, skips_zero=skips_zero, excludes_high=excludes_high)
        return replace(plain, excludes=tuple(filter(plain.spans, column.piles or ())))

    @classmethod
    def among(cls, column: Column, categories: Iterable[str]) -> Condition:
        chosen = dict.fromkeys(categories)
        others = tuple(category for category in column.categories if category not in chosen)
        return cls(column.name, categories=tuple(chosen), others=others)

    @property
    def omits(self) -> tuple[float, ...]:
        """The numbers for which it does not hold, even if they lie within its bounds."""
        return (0.0,) * self.skips_zero + self.excludes

    @property
    def is_above_zero(self) -> bool:
        """Whether the range starts just above 0, and so includes the column's lowest readings."""
        return self.low == 0 and 0 in self.omits

    def is_pile(self, column: Column) -> bool:
        """Whether it asks for a pile of the column, which is neither a low nor a high value."""
        return self.low == self.high and self.low in column.set_apart

    def judge(self, value: Value) -> bool | None:
        """Whether the value meets the condition; None if that can't be judged."""
        absent = value is None or (isinstance(value, float) and math.isnan(value))
        if self.missing:
            return absent
        if self.categories:
            known = value in self.categories or value in self.others
            return value in self.categories if known else None
        if absent or isinstance(value, str) or (self.skips_zero and value == 0):
            return None
        assert value is not None
        if isinstance(value, Censored):
            return self.settles(value)
        return bool(self.spans(value)) and value not in self.excludes

    def settles(self, reading: Censored) -> bool | None:
        """True if all numbers that a reading like >60 allows are in range; False if none is."""
        least, most = reading.span
        least = max(least, 0) if self.is_above_zero and most >= 0 else least
        if self.spans(least) and self.spans(most):
            return True
        nearest = least if self.low is None else min(max(self.low, least), most)
        return None if self.spans(nearest) else False

    def chance(self, value: Value, column: Column) -> float:
        """1 if the value meets the condition, and otherwise 0.

        For a limit such as >60, it is the share of the training readings beyond 60 that meet it.
        """
        if not isinstance(value, Censored):
            return float(bool(self.judge(value)))
        least, most = value.span
        beyond = [each for each in column.percentiles if least <= each <= most]
        nearest = least if value.is_above else most
        return fmean(bool(self.judge(each)) for each in beyond or [nearest])

    def spans(self, numbers: Any) -> Any:
        """Whether a number, or each of an array, lies within the bounds."""
        if self.high is None:
            return numbers >= self.low
        below = numbers < self.high if self.excludes_high else numbers <= self.high
        return below if self.low is None else below & (numbers >= self.low)

    def joined(self, upper: Condition, column: Column) -> Condition | None:
        """One condition that covers this band and `upper`, or None if they are not adjacent."""
        if self.categories and upper.categories:
            both = self.categories + upper.categories
            if not column.ranked:
                return replace(self, categories=tuple(sorted(both)))
            are_neighbours = (self.categories[-1], upper.categories[0]) in pairwise(column.ranked)
            return replace(self, categories=both) if are_neighbours else None
        if self.excludes_high and self.high == upper.low != upper.high:
            return replace(upper, low=self.low, excludes=self.excludes + upper.excludes)
        return None

    def __str__(self) -> str:
        name = f'"{self.column}"' if _NUMBER.fullmatch(self.column) else quoted(self.column)
        if self.missing:
            return f"{name} is missing"
        if len(self.categories) == 1:
            return f"{name} = {quoted(self.categories[0])}"
        if self.categories:
            return f"{name} in {{{', '.join(map(quoted, self.categories))}}}"
        return self._range_text(name)

    def _range_text(self, name: str) -> str:
        low, high, since = show_value(self.low), show_value(self.high), "="
        # "Above 30" is stored as "from the next number after 30".
        before = low if self.low is None else show_value(math.nextafter(self.low, -math.inf) + 0.0)
        if len(before) + 4 < len(low) and self.low != self.high:
            low, since = before, ""
        up_to = f"{name} {'<' if self.excludes_high else '<='} {high}"
        if self.is_above_zero:
            text = f"{name} > 0" if self.high is None else f"0 < {up_to}"
        elif self.low == self.high:
            text = f"{name} = {low}"
        elif self.low is None:
            text = up_to
        elif self.high is None:
            text = f"{name} >{since} {low}"
        else:
            text = f"{low} <{since} {up_to}"
        omitted = (x for x in self.omits if self.spans(x) and (x or not self.is_above_zero))
        return " and ".join([text, *(f"{name} != {show_value(x)}" for x in omitted)])


@dataclass(frozen=True)
class Rule:
    """If all `conditions` hold, then `outcome` (True is positive) gains `weight` in log-odds.

    `outcome` is None only in a subclass that concludes something else. In a list with `points`,
    each weight is the same multiple of its rule's points.
    """

    id: str
    conditions: tuple[Condition, ...]
    outcome: bool | None
    weight: float = 0.0
    counts: Counts = UNCOUNTED
    points: int | None = None

    @property
    def signed_weight(self) -> float:
        """What the rule adds to the log-odds of the positive outcome."""
        return 0.0 if self.outcome is None else self.weight if self.outcome else -self.weight

    @property
    def signed_points(self) -> int:
        """What the rule adds to a patient's total."""
        return (self.points or 0) * (1 if self.outcome else -1)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(condition.column for condition in self.conditions))

    @property
    def antecedent(self) -> tuple[Condition, ...]:
        """All that stands between "if" and "then"."""
        return self.conditions

    @property
    def applicable(self) -> bool:
        """Whether the rule can hold for a patient whose outcome is not known."""
        return True

    @cached_property
    def when(self) -> str:
        return " and ".join(map(str, self.antecedent))

    def conclusions(self, outcome: Condition | None) -> tuple[Condition, ...]:
        """All that follows "then", given the rule's outcome written as a condition."""
        return () if outcome is None else (outcome,)

    def reversed(self, outcome: Outcome) -> Self:
        """The same rule with the two outcomes swapped."""
        return replace(self, outcome=None if self.outcome is None else not self.outcome)

    def reworded(self, reword: Callable[[Condition], Condition]) -> Self:
        """The same rule with `reword` applied to each condition."""
        return replace(self, conditions=tuple(map(reword, self.conditions)))

    def judge(self, values: Mapping[str, Value]) -> bool | None:
        """False if a condition fails; otherwise None if one cannot be judged; otherwise True."""
        met = self.applicable or None
        for condition in self.conditions:
            judgement = condition.judge(values.get(condition.column))
            if judgement is False:
                return False
            if judgement is None:
                met = None
        return met

    def chance(self, values: Mapping[str, Value], schema: Schema) -> float:
        """The chance that the patient meets all conditions, which are taken to be independent."""
        return math.prod(c.chance(values.get(c.column), schema[c.column]) for c in self.conditions)
