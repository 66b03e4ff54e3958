"""Weka's ARFF files.

They are parsed by liac-arff, in the copy that scikit-learn ships: the package itself has no
wheel, and SciPy's reader takes no text attributes and no accents.
"""

import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from ruledx.data.io.cells import Cells
from ruledx.data.io.delimited import count_lines
from ruledx.data.io.table import RawTable, check_shape, column_names
from ruledx.errors import RuledxError

_START = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+)(?=[\s{]))\s*+"""
    r"(?:(\{.*\})|(?:numeric|real|integer|string|date)\b)",
    re.IGNORECASE,
)
# This matches a surplus comma. It also matches a quoted value, so that its commas can be kept.
_SPARE_COMMA = re.compile(r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")|,\s*(?=,|$)""")
_CELLS_AT_A_TIME = 1_000_000


def is_arff(data: bytes) -> bool:
    return _START.match(data) is not None


def read_arff(name: str, data: bytes) -> RawTable:
    """Read an ARFF file from UTF-8 text."""
    from sklearn.externals import _arff

    text, blocks = _TidyLines(data), []
    try:
        content = _arff.load(text, return_type=_arff.DENSE_GEN)
        names = column_names(name, text.names)
        check_shape(name, count_lines(data) - text.number, len(names))
        while rows := list(islice(content["data"], _CELLS_AT_A_TIME // len(names))):
            blocks.append([pa.array(cells, pa.string()) for cells in zip(*rows, strict=True)])
    except RuledxError:
        raise
    except (_arff.ArffException, ValueError, IndexError) as error:
        faults = {
            _arff.BadNominalValue: "a value is not among those that its @attribute lists",
            _arff.BadDataFormat: f"the row does not have {len(text.names)} values",
            _arff.BadAttributeType: "the type is not numeric, string, date or a list in braces",
        }
        fault = faults.get(type(error), "a quote or a keyword is missing or out of place")
        raise RuledxError(
            f"{name} cannot be read as ARFF at line {text.number}: {fault}. "
            "Correct that line, or save the table as CSV."
        ) from error
    columns = {
        key: Cells(key, pa.chunked_array([b[at] for b in blocks], pa.string()), kind != "STRING")
        for at, (key, (_, kind)) in enumerate(zip(names, content["attributes"], strict=True))
    }
    return RawTable(name, columns, np.array(text.row_lines, dtype=np.intp), "line")


class _TidyLines:
    """The lines of a file, rewritten where Weka accepts a form that liac-arff does not."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.names: list[str] = []
        self.row_lines: list[int] = []
        self.number = 0  # This is the number of the line that was read last.

    def __iter__(self) -> Iterator[str]:
        in_header = True
        for line in io.TextIOWrapper(io.BytesIO(self._data), "utf-8"):
            self.number += 1
            line = line.strip()
            if not line or line.startswith("%"):
                continue
            if in_header:
                in_header = not line.lower().startswith("@data")
                yield self._declaration(line)
            else:
                self.row_lines.append(self.number)
                yield self._row(line)

    def _declaration(self, line: str) -> str:
        """Rewrite a header line. Numbers and dates become text, to be read as in a CSV file."""
        if found := _ATTRIBUTE.match(line):
            self.names.append(re.sub(r"\\(.)", r"\1", found[1] or found[2] or found[3] or ""))
            return f"@attribute a{len(self.names)} {found[4] or 'string'}"
        if line.lower().startswith("@attribute"):
            return "@attribute unknown type"
        return "@relation table" if line.lower().startswith("@relation") else line

    def _row(self, line: str) -> str:
        """A data line without its trailing comment or surplus commas."""
        if "%" in line:
            line = re.sub(r"""\s%[^'"]*$""", "", line)
        return _SPARE_COMMA.sub(r"\1", line) if line.count(",") >= len(self.names) else line
