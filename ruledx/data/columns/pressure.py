"""A blood pressure such as 120/80, which is two readings in one cell."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.io.cells import Cells, matches
from ruledx.data.io.table import RawTable

SPLIT = "read as two columns"
# A column with fewer distinct pairs than this is more likely a dose, such as 250/50.
_FEWEST_VALUES = 8
_SIDES = {"_systolic": r"\1", "_diastolic": r"\2"}
_PAIR = r"(?i)(\d{2,3}) *[/\\] *(\d{1,3}) *(?:mm ?hg)?"


def with_pressures(table: RawTable) -> RawTable:
    """The table, with a systolic and a diastolic column after each column of blood pressures."""
    columns = {}
    for name, cells in table.columns.items():
        columns[name] = cells
        if holds_pressures(cells):
            sides = (each for each in side_names(name) if table.find(each) is None)
            columns |= {each: side for each in sides if (side := pressure_side(table, each))}
    return replace(table, columns=columns) if len(columns) > len(table.columns) else table


def side_names(name: str) -> list[str]:
    return [name + ending for ending in _SIDES]


def pressure_side(table: RawTable, name: str) -> Cells | None:
    """Make a column such as `bp_systolic` from the column `bp`. Cells with no pair are copied."""
    for ending, part in _SIDES.items():
        if name.endswith(ending) and (cells := table.find(name.removesuffix(ending))) is not None:
            texts = pc.replace_substring_regex(cells.texts, f"^{_PAIR}$", part)
            return Cells(name, texts.take(cells.codes))
    return None


def holds_pressures(cells: Cells) -> bool:
    """Whether a column has many distinct pairs such as 120/80, with the larger number first."""
    if cells.numeric or cells.is_words:
        return False
    if not matches(cells.raw[:1000].cast("string"), rf"\s*{_PAIR}\s*").any():
        return False
    sample = pa.array(cells.sample(), pa.string())
    pairs = sample.filter(matches(sample, _PAIR))
    first, second = (
        np.asarray(pc.replace_substring_regex(pairs, _PAIR, part).cast("int32"))
        for part in _SIDES.values()
    )
    is_varied = len(pairs) >= max(min(_FEWEST_VALUES, len(cells) / 2), 0.6 * len(sample))
    return bool(is_varied and (first > second).mean() > 0.9)
