"""A rule and its conditions: what they say, and whether a patient meets them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ruledx.data.schema import Column, Outcome, Value, show_value
from ruledx.rules.counts import Counts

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
    """A range of a number, some categories, or (with `missing`) a gap.

    Both bounds belong to the range, and None is no bound. With `skips_zero`, a 0 is taken for
    "not measured": like a gap, it can't be judged.
    """

    column: str
    low: float | None = None
    high: float | None = None
    categories: tuple[str, ...] = ()
    missing: bool = False
    skips_zero: bool = False
    # The column's other known categories. Any further one is unseen, and can't be judged.
    others: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def among(cls, column: Column, categories: Iterable[str]) -> Condition:
        chosen = dict.fromkeys(categories)
        others = tuple(category for category in column.categories if category not in chosen)
        return cls(column.name, categories=tuple(chosen), others=others)

    def judge(self, value: Value) -> bool | None:
        """Whether the value meets the condition; None if that can't be judged."""
        gap = value is None or (isinstance(value, float) and math.isnan(value))
        if self.missing:
            return gap
        if self.categories:
            known = value in self.categories or value in self.others
            return value in self.categories if known else None
        if gap or isinstance(value, str) or (self.skips_zero and value == 0):
            return None
        return bool(self.spans(value))

    def spans(self, numbers: Any) -> Any:
        """Whether a number, or each of an array, lies within the bounds."""
        if self.low is None:
            return numbers <= self.high
        above = numbers >= self.low
        return above if self.high is None else above & (numbers <= self.high)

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
        low, high = show_value(self.low), show_value(self.high)
        if self.skips_zero and self.low == 0:
            return f"{name} > 0" if self.high is None else f"0 < {name} <= {high}"
        if self.low == self.high:
            text = f"{name} = {low}"
        elif self.low is None:
            text = f"{name} <= {high}"
        elif self.high is None:
            text = f"{name} >= {low}"
        else:
            text = f"{low} <= {name} <= {high}"
        return f"{text} and {name} != 0" if self.skips_zero and self.spans(0) else text


@dataclass(frozen=True)
class Rule:
    """If all `conditions` hold, then `outcome` (True is positive) gains `weight` in log-odds.

    The paper's miner also finds rules that conclude things about features (`also`), that conclude
    no outcome (None), or that presume one (`given`, a condition on the outcome column). Their
    counts are of the whole antecedent and the whole consequent, as in NiaARM.
    """

    id: str
    conditions: tuple[Condition, ...]
    outcome: bool | None
    weight: float
    counts: Counts
    also: tuple[Condition, ...] = ()
    given: Condition | None = None
    # Where the outcome stands among the terms of its side, in NiaARM's notation. None is last.
    outcome_at: int | None = None

    @property
    def signed_weight(self) -> float:
        """What the rule adds to the log-odds of the positive outcome."""
        return 0.0 if self.outcome is None else self.weight if self.outcome else -self.weight

    @cached_property
    def antecedent(self) -> tuple[Condition, ...]:
        return self.with_outcome(self.conditions, self.given)

    @cached_property
    def when(self) -> str:
        return " and ".join(map(str, self.antecedent))

    def reversed(self, outcome: Outcome) -> Rule:
        """The same rule with the two outcomes swapped."""
        given = self.given and Condition(
            outcome.name, categories=(outcome.label(outcome.positive not in self.given.categories),)
        )
        return replace(
            self, outcome=None if self.outcome is None else not self.outcome, given=given
        )

    def reworded(self, reword: Callable[[Condition], Condition]) -> Rule:
        """The same rule with `reword` applied to each condition, a presumed outcome included."""
        return replace(
            self,
            conditions=tuple(map(reword, self.conditions)),
            also=tuple(map(reword, self.also)),
            given=self.given and reword(self.given),
        )

    def with_outcome(
        self, side: tuple[Condition, ...], outcome: Condition | None
    ) -> tuple[Condition, ...]:
        if outcome is None:
            return side
        at = len(side) if self.outcome_at is None else self.outcome_at
        return (*side[:at], outcome, *side[at:])

    def judge(self, values: Mapping[str, Value]) -> bool | None:
        """False if a condition fails; else None if one can't be judged, as `given` never can."""
        met: bool | None = None if self.given else True
        for condition in self.conditions:
            judgement = condition.judge(values.get(condition.column))
            if judgement is False:
                return False
            if judgement is None:
                met = None
        return met
