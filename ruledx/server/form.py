"""The form: a field for each column, and reading what was typed into it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import lru_cache

from ruledx.data.load import parse_value
from ruledx.data.schema import Column, Schema, Value, show_value
from ruledx.errors import RuledxError
from ruledx.explanation.values import decimals

_LONGEST_VALUE = 1000
# The page posts the whole form at each keystroke, and all but one value are as before.
_parse = lru_cache(maxsize=10_000)(parse_value)


class BadValues(RuledxError):
    """`fields` says what is wrong with each value, by column."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        super().__init__(f"Correct the value of {', '.join(fields)}, or leave it blank.")
        self.fields = fields


def describe(column: Column) -> dict[str, object]:
    field = {key: getattr(column, key) for key in ("name", "kind", "meaning", "unit", "categories")}
    if not column.percentiles:
        return {**field, "range": None, "step": None, "median": None}
    places = decimals(column)
    return {
        **field,
        "range": [column.low, column.high],
        "step": show_value(round(10.0**-places, places)),
        "median": show_value(round(column.percentiles[50], places)),
    }


def read_values(schema: Schema, given: Mapping[str, object]) -> dict[str, Value]:
    values, problems = {}, {}
    for name, value in given.items():
        try:
            values[name] = _read(schema, name, value)
        except RuledxError as error:
            problems[name] = str(error)
    if problems:
        raise BadValues(problems)
    return values


def _read(schema: Schema, name: str, value: object) -> Value:
    if name not in schema.names:
        raise RuledxError("There is no such column. GET /api/columns lists them.")
    if value is None:
        return None
    if isinstance(value, list | dict):
        raise RuledxError("Give a number, text or null.")
    text = value if isinstance(value, str) else json.dumps(value)
    if len(text) > _LONGEST_VALUE:
        raise RuledxError(f"Give at most {_LONGEST_VALUE:,} characters.")
    return _parse(schema[name], text)
