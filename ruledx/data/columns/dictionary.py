"""The data dictionary: a small table of what is known about each column."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from ruledx.data.columns.guess import COMMON_SHARE, FEWEST_SHARING
from ruledx.data.io.cells import Cells
from ruledx.data.io.source import Source, read_table
from ruledx.data.io.table import RawTable
from ruledx.data.options import TableOptions
from ruledx.data.schema import Column, Finding
from ruledx.data.text import closest, fold, label_key, tidy
from ruledx.data.vocabulary import FLAGS
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

# These are the accepted headings of each field. "Variable / Field Name" and "Field Label" are
# REDCap's, so that its dictionaries can be used as they are.
HEADINGS = {
    "column": ("column", "variable", "name", "field", "Variable / Field Name"),
    "meaning": ("meaning", "description", "label", "Field Label"),
    "unit": ("unit", "units"),
    **{name: (name,) for name in ("type", "use", "order", "direction", "expect", "cutoffs")},
    **{name: (name,) for name in ("missing", "modifiable", "by_model")},
}
_KINDS = {
    **dict.fromkeys(("number", "numeric", "continuous", "float"), "number"),
    **dict.fromkeys(("category", "categorical", "nominal", "factor"), "category"),
}
_BLANK = ("", "na", "n/a", "nan")  # R and pandas write an empty cell in these ways.


@dataclass(frozen=True)
class DictionaryEntry:
    """One row of the dictionary. `column` holds what the row says, and nothing from the data."""

    column: Column
    # This is "number" or "category", if the row gives a type.
    kind: str | None = None
    use: Literal["yes", "no", "person", "ignore"] | None = None
    place: str = ""  # This names the file and the row, for messages.

    def checked(self, column: Column, values: np.ndarray | pd.Categorical) -> Column:
        """Check this entry against the values, and spell the column's order as they do."""
        if not isinstance(values, pd.Categorical):
            if column.order:
                raise self._error("has an order, but is a number. Remove it, or change the type")
            return column
        if column.cutoffs:
            raise self._error("has cutoffs, but holds categories. Remove them, or change the type")
        if column.zero == "missing":
            # Among categories, `gap_codes` already makes 0 missing.
            column = replace(column, zero="real")
        if column.order:
            return replace(column, order=self._order(column.order, values))
        if not (column.direction or column.expect):
            return column
        if (flag := flag_order(list(values.categories))) is None:
            raise self._error(
                "has a direction or expect, but no order. Under `order`, list its categories from "
                f"low to high, with ; between them: {listing(map(quote, values.categories))}"
            )
        return replace(column, order=flag)

    def _order(self, written: tuple[str, ...], values: pd.Categorical) -> tuple[str, ...]:
        known = {label_key(name): name for name in values.categories}
        order = tuple(known[key] for key in map(label_key, written) if key in known)
        rows = values.value_counts().drop(list(order))
        unknown = [name for name in written if label_key(name) not in known]
        # An order may leave out rare categories, which then get no rule.
        common = rows[rows >= max(COMMON_SHARE * len(values), FEWEST_SHARING)]
        if len(left := rows if unknown else common):
            instead = f", and has {listing(map(quote, unknown))}, which the table does not"
            raise self._error(
                f"has an order that lacks {listing(map(quote, left.index))}"
                f"{instead * bool(unknown)}. List its categories, with ; between them"
            )
        return order

    def _error(self, fault: str) -> RuledxError:
        return RuledxError(f"{self.place}: {quote(self.column.name)} {fault}.")


@dataclass(frozen=True)
class Dictionary:
    """The entries for the columns of a table, under the table's own names."""

    entries: Mapping[str, DictionaryEntry] = field(default_factory=dict)
    notes: tuple[Finding, ...] = ()

    def __getitem__(self, name: str) -> DictionaryEntry:
        return self.entries.get(name) or DictionaryEntry(Column(name, "number"))


def flag_order(categories: list[str]) -> tuple[str, ...] | None:
    """The order of a no and a yes, or of a few numbers. None for any other categories."""
    if 2 <= len(categories) <= 4 and all(re.fullmatch(r"-?\d+(\.\d+)?", x) for x in categories):
        return tuple(sorted(categories, key=float))
    answers = {name: FLAGS.get(label_key(name)) for name in categories}
    is_flag = None not in answers.values() and len(set(answers.values())) == len(answers)
    return tuple(sorted(answers, key=lambda name: bool(answers[name]))) if is_flag else None


def read_dictionary_table(source: Source) -> RawTable:
    return read_table(source, TableOptions(), HEADINGS["column"])


def dictionary_rows(table: RawTable) -> list[dict[str, str]]:
    """Each row as a mapping from heading to text. A synonym is replaced by the field's name."""
    found = {
        name: next(filter(None, map(table.find, each)), None) for name, each in HEADINGS.items()
    }
    if found["column"] is None or sum(cells is not None for cells in found.values()) < 2:
        raise RuledxError(
            f"{table.name} is not a data dictionary. Give it the header `column,meaning,unit` "
            f"and a row for each column. {table.list_columns()}"
        )
    fields = {cells.name: name for name, cells in found.items() if cells is not None}
    # The raw cells are used, because "Na" means sodium here and not a missing value. A leading
    # apostrophe is removed: it is only there to stop a spreadsheet from seeing a formula.
    texts = {
        fields.get(name, name): [
            re.sub(r"^'(?=[=+\-@])", "", tidy(text or ""))
            for text in cells.raw.cast("string").to_pylist()
        ]
        for name, cells in table.columns.items()
    }
    rows = zip(*texts.values(), strict=True)
    return [dict.fromkeys(HEADINGS, "") | dict(zip(texts, row, strict=True)) for row in rows]


def read_dictionary(source: Source | None, described: RawTable) -> Dictionary:
    """The user's entries, completed by what the described file says of its own columns."""
    entries: dict[str, DictionaryEntry] = {}
    notes: list[Finding] = []
    if source is not None:
        table = read_dictionary_table(source)
        rows = dictionary_rows(table)
        for at, row in enumerate(rows):
            place, name = f"{table.name}, {table.where([at])}", row["column"]
            if (cells := described.find(name)) is None:
                notes += _unused(row, place, described)
            elif cells.name in entries:
                raise RuledxError(f"{table.name} has two rows for {quote(name)}. Remove one.")
            else:
                entries[cells.name] = _entry(cells, row, place, table.separator == ";")
        if not entries:
            raise RuledxError(
                f"{table.name} describes {listing((quote(row['column']) for row in rows), 5)}, "
                f"none of which is in {described.name}. {described.list_columns()}"
            )
    for name, cells in described.columns.items():
        if name not in entries and (cells.meaning or cells.missing_codes):
            entries[name] = _entry(cells, dict.fromkeys(HEADINGS, ""), described.name, False)
        if cells.missing_codes and entries[name].column.gap_codes == cells.missing_codes:
            message = (
                f"By the value labels of {name}, a cell of {' or '.join(cells.missing_codes)} is "
                "a missing value. To change that, fill in `missing` in a dictionary."
            )
            notes.append(Finding("value_labels", message, (name,)))
    return Dictionary(entries, tuple(notes))


def _unused(row: Mapping[str, str], place: str, described: RawTable) -> Iterator[Finding]:
    """Warn of a row that matches no column, if it has settings: its name may be misspelt.

    This is not an error, since one dictionary may describe several tables.
    """
    if any(row[name] for name in ("use", "order", "direction", "expect", "cutoffs", "missing")):
        near = closest(row["column"], list(described.columns))
        message = f"{place}: {described.name} has no column {quote(row['column'])}"
        hint = f" Did you mean {quote(near)}?" if near else ""
        yield Finding("dictionary", f"{message}, so that row is not used.{hint}")


def _entry(
    cells: Cells, row: Mapping[str, str], place: str, decimal_comma: bool
) -> DictionaryEntry:
    name = cells.name
    # A labelled category may be named by its code.
    labels = {code: label for label, code in cells.label_codes.items()}

    def categories(text: str) -> tuple[str, ...]:
        return tuple(x if x in cells.label_codes else labels.get(x, x) for x in _items(text))

    def read(heading: str, parse: Callable[[str], Any], allowed: str) -> Any:
        try:
            return None if fold(row[heading]) in _BLANK else parse(row[heading])
        except KeyError, ValueError:
            raise RuledxError(
                f"{place}: `{heading}` of {quote(name)} must be {allowed}; "
                f"got {quote(row[heading])}."
            ) from None

    def number(text: str) -> float:
        text = text.replace("−", "-")
        value = float(text.replace(",", ".") if decimal_comma else text)
        if not np.isfinite(value):
            raise ValueError
        return value

    def strength(text: str) -> float:
        if abs(value := number(text)) > 3:
            raise ValueError
        return value

    def distinct(text: str) -> tuple[str, ...]:
        if len({label_key(each) for each in _items(text)}) < max(len(_items(text)), 2):
            raise ValueError
        return categories(text)

    def cutoffs(text: str) -> tuple[float, ...]:
        if not 0 < len(found := {number(each) for each in _items(text)}) <= 100:
            raise ValueError
        return tuple(sorted(found))

    uses = {key: "yes" if answer else "no" for key, answer in FLAGS.items()}
    uses |= {"person": "person", "ignore": "ignore"}
    no_codes = fold(row["missing"]) == "none"
    written = tuple(dict.fromkeys(_items(row["missing"]) + categories(row["missing"])))
    codes = () if no_codes else written or cells.missing_codes
    column = Column(
        name,
        "number",
        zero="missing" if "0" in map(label_key, codes) else "real",
        meaning=row["meaning"] or cells.meaning,
        unit=row["unit"],
        gap_codes=codes,
        real_zero=no_codes or None,
        own_codes=bool(codes) or None,
        order=read("order", distinct, "two or more different categories, with ; between them"),
        direction=read("direction", lambda t: {"up": "up", "down": "down"}[fold(t)], "up or down"),
        expect=read("expect", strength, "a number from -3 to 3"),
        cutoffs=read("cutoffs", cutoffs, "up to 100 numbers with ; between them, as in 6.5; 10"),
        modifiable=read("modifiable", lambda text: FLAGS[label_key(text)], "yes or no"),
        by_model=_items(fold(row["by_model"])) or None,
    )
    if (column.expect or 0) * column.sign < 0:
        raise RuledxError(
            f"{place}: `direction` and `expect` of {quote(name)} disagree. Change one."
        )
    # If the user gives an order for numbers, they are the codes of categories.
    kind = _KINDS.get(row["type"].lower(), "category" if column.order else None)
    use = read("use", lambda text: uses[label_key(text)], "yes, no, person or ignore")
    return DictionaryEntry(column, kind, use, place)


def _items(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(";"))))
