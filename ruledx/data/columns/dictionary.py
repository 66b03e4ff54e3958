"""The data dictionary: a small table that says what the columns mean."""

from dataclasses import dataclass

from ruledx.data.io.source import Source, read_table
from ruledx.data.io.table import RawTable
from ruledx.data.options import TableOptions
from ruledx.data.words import listing, quote, tidy
from ruledx.errors import RuledxError

# The last name in the first two is REDCap's, so its dictionaries work as they are.
_HEADINGS = {
    "column": ("column", "variable", "name", "field", "Variable / Field Name"),
    "meaning": ("meaning", "description", "label", "Field Label"),
    "unit": ("unit", "units"),
    "type": ("type",),
}
_KINDS = {
    **dict.fromkeys(("number", "numeric", "continuous", "float"), "number"),
    **dict.fromkeys(("category", "categorical", "nominal", "factor"), "category"),
}


@dataclass(frozen=True)
class DictionaryEntry:
    meaning: str = ""
    unit: str = ""
    # "number" or "category", where the values do not show it.
    kind: str | None = None


def read_dictionary_table(source: Source) -> RawTable:
    return read_table(source, TableOptions(), _HEADINGS["column"])


def read_dictionary(path: Source | None, described: RawTable) -> dict[str, DictionaryEntry]:
    """The entries for the columns of a table, under the table's own names."""
    if path is None:
        return {}
    table = read_dictionary_table(path)
    names, meanings, units, kinds = (_texts(table, each) for each in _HEADINGS.values())
    if not any(names) or not any([*meanings, *units, *kinds]):
        raise RuledxError(
            f"{table.name} is not a data dictionary. Give it the header `column,meaning,unit` "
            f"and a row for each column. {table.list_columns()}"
        )
    entries = {}
    for name, meaning, unit, kind in zip(names, meanings, units, kinds, strict=True):
        if (cells := described.find(name)) is None:
            continue
        if cells.name in entries:
            raise RuledxError(f"{table.name} has two rows for {quote(name)}. Remove one.")
        entries[cells.name] = DictionaryEntry(meaning, unit, _KINDS.get(kind.lower()))
    if not entries:
        raise RuledxError(
            f"{table.name} describes {listing(map(quote, names), 5)}, none of which is in "
            f"{described.name}. {described.list_columns()}"
        )
    return entries


def _texts(table: RawTable, headings: tuple[str, ...]) -> list[str]:
    """The cells under the first of these headings that is there. "Na" is kept: it is sodium."""
    for heading in headings:
        if (cells := table.find(heading)) is not None:
            return [tidy(text or "") for text in cells.raw.cast("string").to_pylist()]
    return [""] * len(table)
