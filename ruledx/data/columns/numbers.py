"""Reading numbers in the spellings that people and spreadsheets use."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.censored import Censored
from ruledx.data.io.cells import Cells, matches
from ruledx.data.io.table import RawTable
from ruledx.data.schema import Column
from ruledx.data.text import fold, tidy
from ruledx.data.vocabulary import NO_READING, SAS_ZERO
from ruledx.errors import RuledxError
from ruledx.messages import quote

_SPACES = " '’\xa0\u202f\u2009"
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WHOLE = rf"[-+]?(?:\d+{_EXPONENT}|[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+)"
# A number such as 1.234 or 1,234 is ambiguous: it is a little over one, or over a thousand.
_AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_STYLES = {
    style: rf"[-+]?(?:(?:\d+[{mark}]\d*|[{mark}]\d+){_EXPONENT}"
    rf"|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+(?:[{mark}]\d+)?)"
    for style, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_GROUPING = {"point": f"[,{_SPACES}]", "comma": f"[.{_SPACES}]"}
# This matches a number with a limit sign, a currency or a unit, such as <5, $20, 80+ or 12 mg.
_DECORATED = re.compile(
    r"(?P<limit>[<>≤≥] ?=?|=[<>])? ?(?P<currency>[$€£])? ?(?P<number>[-+]?[.,]?\d(?:[\d.,]*\d)?)"
    r"(?P<plus>\+)? ?(?P<unit>(?:[^\W\d_]|[%°/€])\S{0,14})?"
)
# A column with more distinct texts than this that are not numbers is not a measurement.
_MOST_TEXTS = 20_000
# This many first rows are looked at to choose the fast way of reading a column.
_PROBE_ROWS = 200


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers, with the rows that held something else."""

    values: np.ndarray
    # These rows have a cell such as <5, which `values` holds as a number just beyond the limit.
    censored: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # These rows have words such as "not done", which are read as missing values.
    worded: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    unreadable: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # These rows have a number such as 1.234, and the table does not show its decimal mark.
    ambiguous: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    # The reading in each of the `censored` rows.
    limits: np.ndarray = field(default_factory=lambda: np.empty(0, object))

    def with_limits(self) -> np.ndarray:
        """The values, with a `Censored` in each censored row."""
        if not len(self.censored):
            return self.values
        values = self.values.astype(object)
        values[self.censored] = self.limits
        return values


@dataclass(frozen=True, eq=False)
class NumberReader:
    """Reads the numbers of one table. Its other columns can show whether 1.234 is a decimal."""

    table: RawTable
    decimal: str | None = None

    def read(self, cells: Cells, column: Column) -> Numbers:
        """Read cells as numbers. `column` gives their unit and the user's missing-value codes."""
        values = _stored_numbers(cells)
        if values is None and self.decimal != "comma":
            values = _plain_numbers(cells)
        numbers = self._from_text(cells, column) if values is None else Numbers(values)
        numbers.values[abs(numbers.values - SAS_ZERO) < SAS_ZERO / 100] = 0
        if codes := column.numeric_codes:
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

    def _from_text(self, cells: Cells, column: Column) -> Numbers:
        texts = cells.texts
        plain = matches(texts, "|".join([_WHOLE, *_STYLES.values()]))
        odd = ~plain & np.asarray(texts.is_valid())
        signs, worded = np.full(len(texts), "", "U2"), np.zeros(len(texts), dtype=bool)
        codes = pa.array([code.lower() for code in column.gap_codes], pa.string())
        coded = np.asarray(pc.is_in(pc.utf8_lower(texts), codes))
        if 0 < odd.sum() <= _MOST_TEXTS:
            words = [_plain_letters(text) for text in texts.filter(odd).to_pylist()]
            # "None" is a missing value among measurements, but an answer among 1, 2 and 3.
            measured = plain.sum() > 10 or column.percentiles
            no_reading = NO_READING | {"none"} if measured else NO_READING
            worded[odd] = [word in no_reading for word in words]
            bare, signs[odd] = _bare_numbers(words, column)
            texts = pc.replace_with_mask(texts, odd, pa.array(bare, pa.string()))
        values, ambiguous = self._parse(texts)
        values[coded] = np.nan
        censored, limits = (signs != "") & ~np.isnan(values), np.empty(len(texts), object)
        for at in np.flatnonzero(censored):
            limits[at] = Censored(str(signs[at]), float(values[at]))
            values[at] = float(limits[at])
        unreadable = np.isnan(values) & np.asarray(cells.texts.is_valid()) & ~(worded | coded)
        kinds = (censored, worded & ~coded, unreadable, ambiguous & ~coded)
        rows = (np.flatnonzero(kind[cells.codes] if kind.any() else []) for kind in kinds)
        numbers = Numbers(values[cells.codes], *rows)
        return replace(numbers, limits=limits[cells.codes[numbers.censored]])

    def _parse(self, texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """The value of each text, or NaN; and a mask of the texts whose decimal mark is unknown."""
        spelt = _by_style(texts)
        either = spelt.pop("either")
        style = self.decimal or _only([style for style in spelt if spelt[style].any()])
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
        # A file with decimal commas has semicolons between its cells. In any other file, a point is
        # taken as the decimal mark.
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


def usual_unit(cells: Cells) -> str:
    """The one unit that most cells of a column carry, if there is one."""
    if cells.numeric or matches(cells.raw[:_PROBE_ROWS].cast("string"), r"[-+\d.,e\s]*").all():
        return cells.unit
    sample = [tidy(text) for text in cells.sample()]
    units = [_unit(part) for part in map(_DECORATED.fullmatch, sample) if part and _unit(part)]
    if len(set(map(fold, units))) != 1 or 2 * len(units) <= len(sample):
        return ""
    # A few labels such as 20s and 30s are categories, and not numbers with the unit "s".
    is_word = units[0].isalpha() and len(sample) <= 10 and " " not in "".join(sample)
    return "" if is_word else units[0]


def _unit(parts: re.Match[str]) -> str:
    return parts["unit"] or parts["currency"] or ""


def _only(styles: Collection[str]) -> str | None:
    return next(iter(styles)) if len(styles) == 1 else None


def _by_style(texts: pa.Array) -> dict[str, np.ndarray]:
    """Which texts are numbers only with a decimal point, only with a comma, or with either."""
    either = matches(texts, _AMBIGUOUS)
    open_to_both = either | matches(texts, _WHOLE)
    sure = {style: matches(texts, pattern) & ~open_to_both for style, pattern in _STYLES.items()}
    return {**sure, "either": either}


def _stored_numbers(cells: Cells) -> np.ndarray | None:
    if not cells.numeric:
        return None
    values = np.asarray(cells.raw).astype(float, copy=False) + 0.0  # Adding 0.0 turns -0 into 0.
    return None if np.isinf(values).any() else values


def _plain_numbers(cells: Cells) -> np.ndarray | None:
    """Convert a whole column at once, which is fast. None unless it holds only plain numbers."""
    if not pa.types.is_string(cells.raw.type):
        return None
    probe = cells.raw[:_PROBE_ROWS]
    if not matches(probe, r"-?\d*\.?\d*(?:e-?\d+)?").all():
        return None
    pointed = (matches(probe, r".*\..*") & ~matches(probe, _AMBIGUOUS)).any()
    empty = pc.equal(pc.binary_length(cells.raw), 0)
    texts = pc.if_else(empty, None, cells.raw) if pc.any(empty).as_py() else cells.raw
    with suppress(pa.ArrowInvalid):
        return _stored_numbers(Cells("", texts.cast(pa.float64() if pointed else pa.int64())))
    return None


def _plain_letters(text: str) -> str:
    """Turn full-width digits into plain ones, without turning 10³ into 103."""
    return fold(re.sub(r"(?<=[\d.,])[¹²³⁰⁴-⁹₀-₉]", "^", text)).replace("−", "-")


def _bare_numbers(words: list[str], column: Column) -> tuple[list[str | None], list[str]]:
    """The bare number in each text such as <5 or 12 mg, and its sign if it is only a limit.

    A unit is dropped only if it is known to be the column's, since 5 mmol/L is not 5 mg/dL.
    """
    known = {"", fold(column.unit), *re.split(r"[ _()\[\],]+", fold(column.name))[1:]}
    parts = [_DECORATED.fullmatch(word) for word in words]
    bare = [part["number"] if part and _unit(part) in known else None for part in parts]
    return bare, [
        _sign(part["limit"] or "≥" * bool(part["plus"])) if part else "" for part in parts
    ]


def _sign(written: str) -> str:
    way = written.translate(str.maketrans("≤≥", "<>", "= "))
    return way + "=" * (way != written.strip())
