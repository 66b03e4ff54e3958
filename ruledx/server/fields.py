"""The form's fields: what each shows, how its text is read, and what is said about its value."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import numpy as np

from ruledx.data.censored import Censored
from ruledx.data.checks.shift import seems_another_unit, show_range
from ruledx.data.cohort import has_values, one_patient
from ruledx.data.load import parse_value
from ruledx.data.schema import Column, Schema, Value, show_value
from ruledx.errors import RuledxError
from ruledx.explanation.change import decimals

_LONGEST_VALUE = 1000
# The page posts the whole form at each keystroke, so the results for unchanged fields are cached.
_remembered = lru_cache(maxsize=10_000)


def describe(column: Column) -> dict[str, object]:
    field = {key: getattr(column, key) for key in ("name", "kind", "meaning", "unit", "categories")}
    if not column.percentiles:
        return {**field, "range": None, "usual": None, "step": None, "median": None}
    places = decimals(column)
    low, median, high = (column.shown(round(column.percentiles[at], places)) for at in (5, 50, 95))
    return {
        **field,
        "range": [column.low, column.high],
        "usual": [low, high],
        "step": show_value(round(10.0**-places, places)),
        "median": median,
    }


def read_fields(
    schema: Schema, posted: Mapping[str, object]
) -> tuple[dict[str, Value], dict[str, str]]:
    """The values that can be read, and why each of the others cannot."""
    values, problems = {}, {}
    for name, value in posted.items():
        try:
            values[name] = _read(schema, name, value)
        except RuledxError as error:
            problems[name] = str(error)
    return values, problems


def is_empty(schema: Schema, values: Mapping[str, Value]) -> bool:
    return not has_values(one_patient(values, schema), schema)[0]


@_remembered
def remark(column: Column, text: str, value: Value, note: str) -> dict[str, str] | None:
    """A `caution` if the value is doubtful, or a `note` if it was not read just as it was typed.

    `note` comes from the value's `PatientValue`, so the remark agrees with the `review` flags.
    """
    if not text.strip() or column.kind == "category":
        return None
    if value is None or isinstance(value, str):
        # A user who types 999 may mean it as a reading. One who types NA or 0 has no value.
        kind = "caution" if re.search("[1-9]", text) else "note"
        return {"kind": kind, "text": "Read as a missing value."}
    if value == 0 and column.zero == "suspect":
        return {"kind": "note", "text": f"0 {note}."}
    shown, is_limit = show_value(value), isinstance(value, Censored)
    said = [f"Read as {'a limit, ' * is_limit}{shown}."] * (not _spells(text, value))
    is_absurd = isinstance(value, float) and seems_another_unit(column, value)
    if note or is_absurd:
        said.append(f"{(note or 'rare').capitalize()}.")
        if column.percentiles:
            said.append(f"Training patients have {show_range(np.array(column.percentiles))}.")
        said += [f"Is this in {column.unit or 'the same unit'}?"] * is_absurd
    kind = "caution" if note or is_absurd else "note"
    return {"kind": kind, "text": " ".join(said)} if said else None


def _spells(text: str, value: Value) -> bool:
    with suppress(ValueError):
        return float(text) == value
    return False


def _read(schema: Schema, name: str, value: object) -> Value:
    try:
        column = schema[name]
    except KeyError:
        raise RuledxError("There is no such column. GET /api/columns lists them.") from None
    if value is None:
        return None
    if isinstance(value, list | dict):
        raise RuledxError("Give a number, text or null.")
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > _LONGEST_VALUE:
        raise RuledxError(f"Give at most {_LONGEST_VALUE:,} characters.")
    return _parse(column, text, isinstance(value, str))


@_remembered
def _parse(column: Column, text: str, is_typed: bool) -> Value:
    """Read a value. `1,015` may be 1.015 or 1015, so take the one that suits the column's range."""
    if is_typed and column.kind == "number" and re.search(r"\d[.,]\d{3}", text):
        readings = {parse_value(column, text, mark) for mark in ("point", "comma")}
        likely = [each for each in readings if _is_near(column, each)]
        if len(likely) == 1:
            return likely[0]
        if len(readings) > 1 and "," in text:
            raise RuledxError(f"Write {' or '.join(sorted(map(show_value, readings)))}.")
    return parse_value(column, text)


def _is_near(column: Column, value: Value) -> bool:
    """Whether the value lies between half the lowest training value and twice the highest."""
    low, high = column.low, column.high
    if low is None or high is None or not isinstance(value, float | Censored):
        return False
    return low - abs(low) / 2 <= float(value) <= high + abs(high)
