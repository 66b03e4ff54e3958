"""Values as a prompt shows them: whatever a cell holds, it is one value on one line."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from jinja2 import Undefined

from ruledx.data.censored import Censored
from ruledx.data.schema import Column, Value, show_value


@lru_cache(maxsize=4096)
def _in_quotes(text: str) -> str:
    return _printable(json.dumps(text, ensure_ascii=False))


def one_line(text: str) -> str:
    return _printable(" ".join(text.split()))


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in text)


@dataclass(frozen=True, eq=False)
class Label:
    """A category or an outcome. It prints in quotes, and compares equal to its own text."""

    _text: str

    def __repr__(self) -> str:
        return _in_quotes(self._text)

    def __eq__(self, other: object) -> bool:
        return self._text == (other._text if isinstance(other, Label) else other)

    def __lt__(self, other: Label) -> bool:
        return self._text < other._text

    def __hash__(self) -> int:
        return hash(self._text)


class Number(float):
    """A reading, which prints in its shortest form."""

    def __repr__(self) -> str:
        return show_value(float(self))


class Worded(float):
    """A number that prints as a given text."""

    _text: str

    def __new__(cls, number: float, text: str) -> Self:
        self = super().__new__(cls, number)
        self._text = text
        return self

    def __repr__(self) -> str:
        return self._text


class Limit(Worded):
    """A censored reading such as >60. It compares as a number just beyond its limit."""


class NoReading(Worded):
    """A missing value or a suspect zero. Being NaN, it is neither below nor above any bound."""

    def __bool__(self) -> bool:
        return False


class SuspectZero(NoReading):
    """A zero that may mean not measured. `tojson` gives its text, and not null."""


ShownValue = Label | Number | Limit | NoReading


def shown_value(column: Column, value: Value, word: Callable[[str], str]) -> ShownValue:
    if isinstance(value, str):
        return Label(value)
    if isinstance(value, Censored):
        return Limit(float(value), show_value(value))
    if value is None or math.isnan(value) or (value == 0 and column.zero == "missing"):
        return NoReading(math.nan, word("missing"))
    if value == 0 and column.zero == "suspect":
        return SuspectZero(math.nan, word("zero"))
    return Number(value)


class Lines(tuple[Any, ...]):
    """Prints one item a line, and so does a slice of it."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self)) or "(none)"

    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return Lines(found) if isinstance(place, slice) else found


def to_json(value: Any) -> str:
    """The `tojson` filter. Unlike Jinja's, it keeps the order of columns and leaves `<` alone."""
    return _printable(json.dumps(_plain(value), ensure_ascii=False, default=str))


def _plain(value: Any) -> Any:
    if isinstance(value, Undefined):
        return str(value)  # raises, with the name that is unknown
    if isinstance(value, Label):
        return value._text
    if isinstance(value, NoReading):
        return value._text if isinstance(value, SuspectZero) else None
    if isinstance(value, Limit):
        return repr(value)
    if hasattr(value, "_as_json"):
        return _plain(value._as_json())
    if isinstance(value, dict):
        return {str(name): _plain(each) for name, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value
