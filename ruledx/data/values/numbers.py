"""Reading numbers in the spellings that people and spreadsheets use."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.reading.cells import Cells, matches
from ruledx.data.reading.table import Table
from ruledx.data.words import NO_READING, fold, quote
from ruledx.errors import RuledxError

_SPACES = " '’\xa0\u202f\u2009"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WHOLE = rf"[-+]?(?:\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+)"
# 1.234 and 1,234: either a little over one, or over a thousand.
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_STYLES = {
    style: rf"[-+]?(?:(?:\d+[{mark}]\d*|[{mark}]\d+){_EXPONENT}"
    rf"|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+(?:[{mark}]\d+)?)"
    for style, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_GROUPING = {"point": f"[,{_SPACES}]", "comma": f"[.{_SPACES}]"}
_DECORATED = re.compile(
    r"(?P<limit>[<>≤≥]=?)? ?(?P<currency>[$€£])? ?(?P<number>[-+]?[.,]?\d(?:[\d.,]*\d)?)"
    r"(?P<plus>\+)? ?(?P<unit>(?:[^\W\d_]|[%°/€])\S{0,14})?"
)
# Text with more distinct cells than this that are not numbers is no measurement.
_MOST_ODD = 20_000
_PROBE_ROWS = 200


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers, with the rows that held something else."""

    values: np.ndarray
    # The unit that every cell carried.
    unit: str = ""
    # Cells such as <5, read at their limit.
    censored: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # Cells such as "not done", read as gaps.
    worded: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    unreadable: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # Cells such as 1.234 that nothing in the table settles.
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))


@dataclass(frozen=True, eq=False)
class NumberReader:
    """Reads the columns of one table, whose other columns can settle what 1.234 means."""

    table: Table
    decimal: str | None = None

    def read(self, cells: Cells, unit: str = "", gap_codes: Collection[str] = ()) -> Numbers:
        values = _stored_numbers(cells)
        if values is None and self.decimal != "comma":
            values = _plain_numbers(cells)
        numbers = self._spelt(cells, unit, gap_codes) if values is None else Numbers(values)
        if codes := _numeric_codes(gap_codes):
            numbers.values[np.isin(numbers.values, codes)] = np.nan
        return numbers

    def refuse_ambiguous(self, cells: Cells, numbers: Numbers) -> None:
        if len(numbers.ambiguous):
            row = numbers.ambiguous[0]
            raise RuledxError(
                f"{self.table.name}, {self.table.where([row])}: {quote(cell_text(cells, row))} in "
                f"{quote(cells.name)} could hold a decimal mark or a thousands separator. "
                "Say which mark is the decimal one, with --decimal point or --decimal comma."
            )

    def _spelt(self, cells: Cells, unit: str, gap_codes: Collection[str]) -> Numbers:
        texts = cells.texts
        plain = matches(texts, "|".join([_WHOLE, *_STYLES.values()]))
        odd = np.flatnonzero(~plain & np.asarray(texts.is_valid()) & (cells.counts > 0))
        censored, worded, coded = np.zeros((3, len(texts)), dtype=bool)
        found = ""
        if 0 < len(odd) <= _MOST_ODD:
            words = [fold(text).replace("−", "-") for text in texts.take(odd).to_pylist()]
            # "None" is Python's gap among measurements, but an answer among 1, 2 and 3.
            no_reading = NO_READING | {"none"} if plain.sum() > 10 else NO_READING
            codes = set(map(fold, gap_codes))
            coded[odd] = [word in codes for word in words]
            worded[odd] = [word in no_reading for word in words]
            bare, censored[odd], found = _undecorated(words, cells.name, unit, plain.any())
            mask = np.zeros(len(texts), dtype=bool)
            mask[odd] = True
            texts = pc.replace_with_mask(texts, mask, pa.array(bare, pa.string()))
            found = found and _as_written(found, cells.sample())
        values, ambiguous = self._parse(texts)
        values[coded] = np.nan
        unreadable = np.isnan(values) & np.asarray(cells.texts.is_valid()) & ~(worded | coded)
        kinds = (censored & ~unreadable & ~coded, worded & ~coded, unreadable, ambiguous)
        rows = (np.flatnonzero(kind[cells.codes] if kind.any() else []) for kind in kinds)
        return Numbers(values[cells.codes], found, *rows)

    def _parse(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The value of each text, or NaN; and which of them are guesses."""
        spelt = _by_style(texts)
        either = spelt.pop("either")
        style = self.decimal or _only(style for style in spelt if spelt[style].any())
        if style is None and either.any():
            style = self._style_of_table(texts.filter(either))
        spelt[style or "point"] |= either
        spelt["point"] |= matches(texts, _WHOLE)
        values = np.full(len(texts), np.nan)
        for name, chosen in spelt.items():
            if chosen.any():
                digits = pc.replace_substring_regex(texts.filter(chosen), _GROUPING[name], "")
                values[chosen] = np.asarray(pc.replace_substring(digits, ",", ".").cast("float64"))
        values[np.isinf(values)] = np.nan
        return values + 0.0, either & (style is None)

    def _style_of_table(self, doubtful: pa.Array) -> str | None:
        if self._styles:
            return _only(self._styles)
        # Semicolons separate where commas are decimal marks; elsewhere a point is what it seems.
        pointed = not matches(doubtful, ".*,.*").any()
        return "point" if pointed and self.table.separator != ";" else None

    @cached_property
    def _styles(self) -> set[str]:
        """The decimal marks that the table's columns of numbers show beyond doubt."""
        styles = set()
        for cells in self.table.columns.values():
            if not cells.numeric:
                sample = pa.array(cells.sample(), pa.string())
                spelt = _by_style(sample)
                numbers = (
                    matches(sample, _WHOLE) | spelt["either"] | spelt["point"] | spelt["comma"]
                )
                if 2 * numbers.sum() > len(sample):
                    styles |= {style for style in _STYLES if spelt[style].any()}
        return styles


def cell_text(cells: Cells, row: int) -> str:
    return str(cells.texts[cells.codes[row]].as_py())


def _as_written(unit: str, texts: list[str]) -> str:
    """A folded unit as the table writes it: mg/dL for mg/dl."""
    return next((text[-len(unit) :] for text in texts if fold(text[-len(unit) :]) == unit), unit)


def _only(styles: Iterable[str]) -> str | None:
    found = list(styles)
    return found[0] if len(found) == 1 else None


def _by_style(texts: pa.Array) -> dict[str, np.ndarray]:
    """Which texts are numbers only with a decimal point, only with a comma, or with either."""
    either = matches(texts, _EITHER)
    open_to_both = either | matches(texts, _WHOLE)
    sure = {style: matches(texts, pattern) & ~open_to_both for style, pattern in _STYLES.items()}
    return {**sure, "either": either}


def _stored_numbers(cells: Cells) -> np.ndarray | None:
    if not cells.numeric:
        return None
    values = np.asarray(cells.raw).astype(float, copy=False) + 0.0  # and -0 becomes 0
    return None if np.isinf(values).any() else values


def _plain_numbers(cells: Cells) -> np.ndarray | None:
    """The fast way, for text whose first rows are bare numbers with no doubt about the point."""
    if not pa.types.is_string(cells.raw.type):
        return None
    probe = cells.raw[:_PROBE_ROWS]
    if not matches(probe, r"-?\d*\.?\d*(?:e-?\d+)?").all():
        return None
    pointed = (matches(probe, r".*\..*") & ~matches(probe, _EITHER)).any()
    empty = pc.equal(pc.binary_length(cells.raw), 0)
    texts = pc.if_else(empty, None, cells.raw) if pc.any(empty).as_py() else cells.raw
    with suppress(pa.ArrowInvalid):
        return _stored_numbers(Cells("", texts.cast(pa.float64() if pointed else pa.int64())))
    return None


def _undecorated(
    words: list[str], name: str, unit: str, has_plain: bool
) -> tuple[list[str | None], list[bool], str]:
    """The bare number in each text such as <5 or 12 mg, whether it is a limit, and the unit.

    A unit is dropped only if it is known to be the column's, since 5 mmol/L is not 5 mg/dL.
    """
    parts = [_DECORATED.fullmatch(word) for word in words]
    units = [(part["unit"] or part["currency"] or "") if part else None for part in parts]
    known = {"", fold(unit), *re.split(r"[ _()\[\],]+", fold(name))[1:]}
    seen = {each for each in units if each is not None}
    shared = next(iter(seen)) if len(seen) == 1 and not has_plain and not unit else ""
    bare: list[str | None] = [
        part["number"] if part and (each in known or each == shared) else None
        for part, each in zip(parts, units, strict=True)
    ]
    return bare, [bool(part and (part["limit"] or part["plus"])) for part in parts], shared


def _numeric_codes(gap_codes: Collection[str]) -> list[float]:
    return [float(code) for code in gap_codes if re.fullmatch(r"-?\d+(\.\d+)?", code)]
