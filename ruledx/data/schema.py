"""What the columns of a table are: all that is needed to read another table the same way."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ruledx.data.censored import censored

Value = float | str | None
"""One patient's value in one column: a number, a category, or None if it is missing."""


@dataclass(frozen=True)
class Column:
    """A feature. In a DataFrame a number is float64, and a category a Categorical of text."""

    name: str
    kind: Literal["number", "category"]
    categories: tuple[str, ...] = ()
    # The 0th to 100th percentiles of the training rows' readings; suspect zeros are left out.
    percentiles: tuple[float, ...] = ()
    integer: bool = False
    # A "suspect" zero may be a code for "not measured"; a "missing" one is a missing value.
    zero: Literal["real", "suspect", "missing"] = "real"
    meaning: str = ""
    unit: str = ""
    # Codes for a missing value, such as -999: the user's own, and those that were found.
    gap_codes: tuple[str, ...] = ()
    # The rest is from the data dictionary; docs/dictionary.md describes it.
    real_zero: bool | None = None
    order: tuple[str, ...] | None = None
    direction: Literal["up", "down"] | None = None
    expect: float | None = None
    cutoffs: tuple[float, ...] | None = None
    modifiable: bool | None = None
    by_model: tuple[str, ...] | None = None
    # Of the training rows: the share with no value, and of the rest, the share in each category.
    missing_share: float | None = field(default=None, compare=False)
    shares: tuple[float, ...] | None = field(default=None, compare=False)
    # Training readings such as >60 at an end of `percentiles`, so that the range is open there.
    limits: tuple[str, ...] | None = field(default=None, compare=False)

    @property
    def sign(self) -> int:
        """1 if the risk may only rise with the value, -1 if it may only fall, and otherwise 0."""
        return {"up": 1, "down": -1, None: 0}[self.direction]

    def shown(self, number: float | None) -> str:
        """A training percentile as text: `>60`, where that is all that is known of it."""
        text = show_value(number)
        return next((each for each in self.limits or () if each.lstrip("<>=") == text), text)

    @property
    def numeric_codes(self) -> list[float]:
        return [float(code) for code in self.gap_codes if re.fullmatch(r"-?\d+(\.\d+)?", code)]

    @property
    def is_tick_box(self) -> bool:
        """With one category, a blank means no."""
        return len(self.categories) == 1

    def unsteered(self) -> "Column":
        """Without what steers the miner."""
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


@dataclass(frozen=True)
class Finding:
    """Something about the data that the user should know."""

    kind: str
    message: str
    columns: tuple[str, ...] = ()


def show_value(value: Value) -> str:
    """The shortest text that reads back as the same value."""
    if value is None:
        return "missing"
    if isinstance(value, str):
        return value
    sign, number = censored(value) or ("", value)
    return sign + repr(float(number)).removesuffix(".0")
