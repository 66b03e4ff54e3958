"""What the columns of a table are: all that is needed to read another table the same way."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ruledx.data.censored import Censored
from ruledx.messages import listing

Value = float | Censored | str | None
"""One patient's value in one column: a number, a limit, a category, or None if it is missing."""
_FACTS_SHOWN = 4


@dataclass(frozen=True)
class Column:
    """A feature. In a DataFrame a category is a Categorical of text, and a number is float64.

    A number with censored readings is the exception; see `ruledx.data.censored`.
    """

    name: str
    kind: Literal["number", "category"]
    categories: tuple[str, ...] = ()
    # The 0th to 100th percentiles of the training rows' readings; piles are left out.
    percentiles: tuple[float, ...] = ()
    integer: bool = False
    # A "suspect" zero may be a code for "not measured"; a "missing" one is a missing value.
    zero: Literal["real", "suspect", "missing"] = "real"
    meaning: str = ""
    unit: str = ""
    # Codes for a missing value, such as -999: the user's own, and those that were found.
    gap_codes: tuple[str, ...] = ()
    # Numbers that no training patient has and that cannot be a reading, so they are missing too.
    impossible: tuple[float, ...] | None = field(default=None, compare=False)
    # Piles are common values that may be codes, such as 99. A suspect zero is not listed here.
    # No range includes a pile.
    piles: tuple[float, ...] | None = None
    # The piles whose patients clearly differ in outcome from the rest. Each may get its own rule.
    predictive: tuple[float, ...] | None = None
    # The label that replaces a category that few or no training patients have.
    other: str | None = field(default=None, compare=False)
    # The order of the categories that their labels show, or that the file declares.
    natural_order: tuple[str, ...] | None = None
    # In REDCap, the column that says whether the form with this tick box was filled in.
    form: str | None = None
    # The next fields are from the data dictionary; docs/dictionary.md describes it.
    real_zero: bool | None = None
    own_codes: bool | None = field(default=None, compare=False)
    order: tuple[str, ...] | None = None
    direction: Literal["up", "down"] | None = None
    expect: float | None = None
    cutoffs: tuple[float, ...] | None = None
    modifiable: bool | None = None
    by_model: tuple[str, ...] | None = None
    # In the training rows: the share with no value, and each category's share of the other rows.
    missing_share: float | None = field(default=None, compare=False)
    shares: tuple[float, ...] | None = field(default=None, compare=False)
    # Censored training readings, such as >60, that lie at either end of `percentiles`.
    limits: tuple[str, ...] | None = field(default=None, compare=False)

    @property
    def sign(self) -> int:
        """1 if the risk may only rise with the value, -1 if it may only fall, and otherwise 0."""
        return {"up": 1, "down": -1, None: 0}[self.direction]

    def shown(self, number: float | None) -> str:
        """A training percentile as text. If it is a censored reading, the text is like `>60`."""
        text = show_value(number)
        return next((each for each in self.limits or () if each.lstrip("<>=") == text), text)

    @property
    def numeric_codes(self) -> list[float]:
        return [float(code) for code in self.gap_codes if re.fullmatch(r"-?\d+(\.\d+)?", code)]

    @property
    def set_apart(self) -> tuple[float, ...]:
        """The piles and any suspect zero."""
        return (0.0,) * (self.zero == "suspect") + (self.piles or ())

    @property
    def ranked(self) -> tuple[str, ...]:
        """The categories from low to high, if they have an order."""
        return self.order or self.natural_order or ()

    @property
    def is_tick_box(self) -> bool:
        """Whether the column has only one category, so that a blank means no."""
        return len(self.categories) == 1 and self.shares in (None, (1.0,))

    def is_measured(self, value: Value) -> bool:
        """False for a missing value, and for a zero that looks like a code for one."""
        is_missing = value is None or (isinstance(value, float) and math.isnan(value))
        return not (is_missing or (value == 0 and self.zero == "suspect"))

    def unsteered(self) -> Column:
        """A copy without the dictionary's fields that guide the miner."""
        return replace(self, order=None, direction=None, expect=None, cutoffs=None)

    @property
    def low(self) -> float | None:
        return self.percentiles[0] if self.percentiles else None

    @property
    def high(self) -> float | None:
        return self.percentiles[-1] if self.percentiles else None


@dataclass(frozen=True)
class Outcome:
    """The target column and the user's own names for its two classes."""

    name: str
    positive: str
    negative: str
    # The labels in the file that make up each class, where a class has several.
    positive_labels: tuple[str, ...] = ()
    negative_labels: tuple[str, ...] = ()
    condition: str = ""
    # The labels in neither class, whose rows were left out.
    no_result: tuple[str, ...] | None = None

    def label(self, positive: bool) -> str:
        return self.positive if positive else self.negative


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    outcome: Outcome

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    def has_values(self, values: Mapping[str, Value]) -> bool:
        """Whether the patient has a measured value. Always true if all columns are tick boxes."""
        is_measured = (column.is_measured(values.get(column.name)) for column in self.columns)
        return any(is_measured) or all(column.is_tick_box for column in self.columns)


@dataclass(frozen=True)
class Finding:
    """Something about the data that the user should know."""

    kind: str
    message: str
    columns: tuple[str, ...] = ()


def folded(findings: Iterable[Finding]) -> list[Finding]:
    """Merge the findings about columns that end with the same sentence of advice."""
    alike: dict[object, list[Finding]] = {}
    for each in findings:
        key = (each.kind, each.message.rpartition(". ")[2]) if each.columns else each
        alike.setdefault(key, []).append(each)
    return [_as_one(group) if len(group) > 1 else group[0] for group in alike.values()]


def _as_one(group: list[Finding]) -> Finding:
    facts = [each.message.rpartition(". ")[0] for each in group[:_FACTS_SHOWN]]
    if rest := [name for each in group[_FACTS_SHOWN:] for name in each.columns]:
        facts.append(f"The same holds for {listing(rest, 30)}")
    message = ". ".join([*facts, group[0].message.rpartition(". ")[2]])
    return Finding(group[0].kind, message, tuple(x for each in group for x in each.columns))


def show_value(value: Value) -> str:
    """The shortest text that reads back as the same value."""
    if value is None:
        return "missing"
    if isinstance(value, str):
        return value
    return repr(value) if isinstance(value, Censored) else repr(float(value)).removesuffix(".0")
