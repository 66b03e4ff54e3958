"""The data files of SPSS, Stata and SAS, read by pyreadstat."""

import io
import re
import subprocess
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ruledx.data.io.cells import Cells
from ruledx.data.io.table import (
    MAX_BYTES,
    MAX_CELLS,
    MAX_ROWS,
    RawTable,
    check_bytes,
    check_shape,
    column_names,
)
from ruledx.data.io.value_labels import labelled
from ruledx.data.text import name_key, tidy
from ruledx.errors import RuledxError

# For each format, under pyreadstat's name for it, this gives the program and a file's first bytes.
_FORMATS = {
    "sav": ("SPSS", rb"\$FL[23]"),
    "por": ("SPSS", rb"(?s).{400,480}SPSSPORT"),
    "dta": ("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "sas7bdat": ("SAS", rb"\0{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}
# These programs store a date as a number with a display format. For each format, this gives the
# starting date, a unit of time, and how many such units the number counts in. pyreadstat's own
# conversion knows only some of the formats, and fails on a mistyped year.
_DATES = {
    "SPSS": {r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR": ("1582-10-14", "s", 1)},
    "Stata": {
        r"%-?t?d": ("1960-01-01", "D", 1),
        r"%-?t[cC]": ("1960-01-01", "ms", 1),
        r"%-?tw": ("1960-01-01", "s", 606_876),  # Stata's year has exactly 52 weeks.
        r"%-?tm": ("1960-01", "M", 1),
        r"%-?tq": ("1960-01", "M", 3),
        r"%-?th": ("1960-01", "M", 6),
    },
    "SAS": {
        r"(DATETIME|DTDATE|DATEAMPM|MDYAMPM|NLDATM\w*|TIME|TIMEAMPM|HHMM|TOD"
        r"|(E|B|IS)8601(D[TNZX]|T[MZ]))[\d.]*$": ("1960-01-01", "s", 1),
        r"(DATE|NLDATE\w*|(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQ)[BCDNPS]?|MONYY|YYMON|JULIAN"
        r"|(WEEK|WORD)DAT[EX]|EURDFDE|(E|B|IS)8601DA)[\d.]*$": ("1960-01-01", "D", 1),
    },
}
_SPSS_DURATION = re.compile(r"[DM]?TIME")
_XPORT_RECORD = 80


def format_of(data: bytes) -> str | None:
    return next((kind for kind, (_, start) in _FORMATS.items() if re.match(start, data)), None)


def catalog_beside(path: Path) -> bytes:
    """The catalog file in which SAS keeps a table's value labels, or b"" if there is none."""
    catalog = path.with_suffix(".sas7bcat")
    if path.suffix.lower() != ".sas7bdat" or not catalog.is_file():
        return b""
    check_bytes(catalog.name, catalog.stat().st_size)
    return catalog.read_bytes()


def read_statistical(
    name: str, data: bytes, kind: str, catalog: bytes, encoding: str | None
) -> RawTable:
    """Read an SPSS, Stata or SAS file. The values that it declares as missing become null."""
    program = _FORMATS[kind][0]
    if kind == "xport" and data.count(b"HEADER RECORD*******MEMB") > 1:
        raise RuledxError(f"{name} holds several tables. Export the one of patients alone.")
    if kind == "sav" and _crashes_the_library(data):
        raise RuledxError(f"{name} is damaged. Copy it again, or save it again from SPSS.")
    _, facts = _parse(name, data, kind, encoding, metadataonly=True)
    names = column_names(name, facts.column_names)
    row_bytes = sum(facts.variable_storage_width.values())

    def check_size(rows: int) -> None:
        check_shape(name, rows, len(names))
        check_bytes(f"{name}, unpacked,", rows * row_bytes)

    check_size(facts.number_rows or 0)
    # Some files do not say how many rows they have.
    most = min(MAX_ROWS, MAX_CELLS // max(len(names), 1), MAX_BYTES // max(row_bytes, 1))
    frame, read = _parse(
        name, data, kind, encoding, row_limit=most + 1, disable_datetime_conversion=True
    )
    check_size(len(frame))
    if len(frame) < (facts.number_rows or 0) or _is_cut_off(data, kind, len(frame) * row_bytes):
        raise RuledxError(f"{name} is cut off. Copy it again, or save it again from {program}.")

    formats = {}
    if catalog:
        found = _parse(f"The catalog of {name}", catalog, "sas7bcat", encoding)[1].value_labels
        formats = {_format_name(each): labels for each, labels in found.items()}
    columns = {}
    for key, (variable, values) in zip(names, frame.items(), strict=True):
        raw = _array(values, read.readstat_variable_types[variable], kind)
        shown = read.original_variable_types[variable] or ""
        meaning = tidy(read.column_names_to_labels[variable] or "")
        cells = Cells(key, raw, meaning="" if name_key(meaning) == name_key(key) else meaning)
        if cells.numeric and (dates := _dates(raw, program, shown)) is not None:
            columns[key] = replace(cells, raw=dates)
        elif program == "SPSS" and _SPSS_DURATION.match(shown):
            columns[key] = replace(cells, unit="seconds")
        else:
            # In the catalog, the name of a format for text starts with $.
            in_catalog = formats.get("$" * (not cells.numeric) + _format_name(shown).lstrip("$"))
            labels = in_catalog or read.variable_value_labels.get(variable, {})
            columns[key] = labelled(cells, labels, read.variable_measure.get(variable))
    return RawTable(name, columns, np.arange(1, len(frame) + 1))


def _format_name(written: str) -> str:
    """`SEX.` and `SEX8.` are the format SEX, the second with a width of 8."""
    return written.rstrip("0123456789.").upper()


def _parse(
    name: str, data: bytes, kind: str, encoding: str | None, **options: object
) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    if encoding and kind != "por":
        options["encoding"] = encoding
    try:
        with warnings.catch_warnings(action="ignore"):
            return getattr(pyreadstat, f"read_{kind}")(io.BytesIO(data), **options)
    except MemoryError:
        raise
    except Exception as error:  # A damaged file can make the library raise any exception.
        remedy = "It may be damaged or cut off: copy it, or save it, again."
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            remedy = "If it is not damaged, name its encoding with --encoding, such as cp1252."
        raise RuledxError(f"{name} cannot be read ({error}). {remedy}") from error


def _crashes_the_library(data: bytes) -> bool:
    """Whether an SPSS header crashes pyreadstat. It is tried in another process, to be safe."""
    code = (
        "import io, sys, pyreadstat; file = io.BytesIO(sys.stdin.buffer.read());"
        "pyreadstat.read_sav(file, metadataonly=True, output_format='dict')"
    )
    trial = subprocess.run([sys.executable, "-P", "-c", code], input=data, capture_output=True)
    return trial.returncode not in (0, 1)  # 1 is a Python exception, and not a crash.


def _is_cut_off(data: bytes, kind: str, size: int) -> bool:
    """Whether a file is cut off, which pyreadstat can miss. It has read `size` bytes of rows."""
    if kind == "xport":
        start = data.find(b"HEADER RECORD*******OBS") + _XPORT_RECORD
        return bool(len(data) % _XPORT_RECORD or data[start + size :].strip(b" \0"))
    if kind == "por":
        return not data.rstrip(b" \r\n\0\x1a").endswith(b"Z")
    return data.startswith(b"<stata_dta>") and b"</stata_dta>" not in data[-1000:]


def _array(values: pd.Series, stored: str, kind: str) -> pa.Array:
    if stored == "string":
        return pa.array(values, pa.string(), from_pandas=True)
    numbers = pa.array(values.astype(float), from_pandas=True)
    if stored == "float":  # Converting through text keeps a 32-bit 33.6 from becoming 33.599998.
        return numbers.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    if kind == "por":  # A .por file stores numbers in base 30, so the last digits need rounding.
        return pa.array([float(f"{x:.13g}") for x in values], pa.float64(), from_pandas=True)
    return numbers


def _dates(numbers: pa.Array, program: str, display_format: str) -> pa.Array | None:
    for pattern, (origin, unit, step) in _DATES[program].items():
        if re.match(pattern, display_format):
            with np.errstate(all="ignore"):
                spans = (numbers.to_numpy(zero_copy_only=False) * step).astype(f"m8[{unit}]")
            days = (np.datetime64(origin) + spans).astype("M8[s]")
            return pa.array(np.datetime_as_string(days, "auto"), pa.string())
    return None
