"""Reading a table, whatever its format."""

import codecs
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd

from ruledx.data.io.arff import is_arff, read_arff
from ruledx.data.io.delimited import count_lines, read_delimited
from ruledx.data.io.layout import to_table
from ruledx.data.io.statistical import catalog_beside, format_of, read_statistical
from ruledx.data.io.table import MAX_BYTES, RawTable, check_bytes, check_shape
from ruledx.data.io.typed import read_frame, read_parquet
from ruledx.data.options import TableOptions
from ruledx.data.schema import Finding
from ruledx.data.text import name_key
from ruledx.errors import RuledxError

type Source = str | Path | pd.DataFrame

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP = b"\x1f\x8b"
# This matches the start of gzip (inside another gzip), xz, 7z, Zstandard, bzip2 and tar files.
_ARCHIVE = re.compile(
    rb"\x1f\x8b|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|BZh\d1AY|.{256}\0ustar", re.DOTALL
)
# This matches the start of PDF, SAS CPORT, SQLite, XML, HTML and JSON files.
_OTHER_FORMAT = re.compile(
    rb'%PDF|\*\*COMPRESSED\*\*|SQLite format|<\?xml|<!DOCTYPE|<html|(\[\s*)?\{\s*"'
)
# This matches the start of R's .rds and .RData files, once they are unpacked.
_R_DATA = re.compile(rb"RD[AXB]\d\n|X\n\0\0\0")
# The encoding is detected from this many lines, so that detection is fast in a long file.
_EXCERPT_LINES = 1000


def read_table(source: Source, options: TableOptions, expected: Iterable[str]) -> RawTable:
    """Read a table. The `expected` column names help to find its sheet, separator and header."""
    if isinstance(source, pd.DataFrame):
        table = _read_frame(source, options)
    elif isinstance(source, str | PathLike):
        table = _read_file(Path(source).expanduser(), options, {name_key(n) for n in expected})
    else:
        raise RuledxError(f"Give a file's path or a DataFrame; got {type(source).__name__}.")
    if not len(table):
        raise RuledxError(f"{table.name} has no rows of patients. Export the table again.")
    return table


def _read_frame(frame: pd.DataFrame, options: TableOptions) -> RawTable:
    if options.id and options.id in frame.index.names and options.id not in frame:
        frame = frame.reset_index(options.id)
    table = read_frame(frame, "table")
    digest = hashlib.sha256()
    for name, cells in table.columns.items():
        digest.update(repr((name, cells.categorical)).encode())
        values = cells.raw.to_numpy(zero_copy_only=False) if cells.numeric else cells.codes
        digest.update(values.tobytes())
        if not cells.numeric:
            digest.update(repr(cells.texts.to_pylist()).encode())
    return replace(table, sha256=digest.hexdigest())


def _read_file(path: Path, options: TableOptions, expected: Collection[str]) -> RawTable:
    try:
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise RuledxError(f"{path} {fault}. Give the path of a table, such as a CSV file.")
        check_bytes(path.name, path.stat().st_size)
        data = path.read_bytes()
        catalog = catalog_beside(path)
        table = _parse(path.name, _unpacked(path.name, data), catalog, options, expected)
    except OSError as error:
        raise RuledxError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except MemoryError as error:
        raise RuledxError(
            f"There is not enough memory to read {path.name}. Export fewer rows or columns."
        ) from error
    return replace(table, sha256=hashlib.sha256(data + catalog).hexdigest())


def _unpacked(name: str, data: bytes) -> bytes:
    """Unpack a gzip file. Its size is measured first, so that a huge one takes no memory."""
    if not data.startswith(_GZIP):
        return data
    try:
        with gzip.open(io.BytesIO(data)) as file:
            if file.seek(MAX_BYTES + 1) > MAX_BYTES:
                raise RuledxError(
                    f"{name}, unpacked, is more than the limit of {MAX_BYTES / 1e6:,.0f} MB. "
                    "Export fewer rows or columns."
                )
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise RuledxError(f"{name} is damaged or cut off ({error}). Copy it again.") from error


def _parse(
    name: str, data: bytes, catalog: bytes, options: TableOptions, expected: Collection[str]
) -> RawTable:
    if (data.startswith(b"PAR1") and data.endswith(b"PAR1")) or name.lower().endswith(".parquet"):
        return read_parquet(name, data)
    if data.startswith(_WORKBOOK):
        from ruledx.data.io.workbook import read_workbook

        return to_table(name, read_workbook(name, data, options.sheet, expected))
    if kind := format_of(data):
        return read_statistical(name, data, kind, catalog, options.encoding)
    if _R_DATA.match(data) or name.lower().endswith((".rds", ".rda", ".rdata")):
        raise RuledxError(f"{name} is an R data file. In R, save the table with write.csv().")
    if _ARCHIVE.match(data):
        raise RuledxError(f"{name} is an archive, or is compressed. Unpack it first.")
    if _OTHER_FORMAT.match(data):
        raise _not_a_table(name)
    check_shape(name, count_lines(data) - 1, 0)
    data, encoding = to_utf8(name, data, options.encoding)
    if is_arff(data):
        table = read_arff(name, data)
    else:
        table = to_table(name, read_delimited(name, data, expected))
    if options.encoding or encoding.startswith("utf"):
        return table
    note = f"{name} was read as {encoding} text. If its words look wrong, give --encoding."
    return replace(table, notes=(*table.notes, Finding("encoding", note)))


def to_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str]:
    if not encoding and data.isascii() and b"\0" not in data:
        return data, "utf-8"  # ASCII text is valid UTF-8.
    if not encoding:
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(_non_ascii_cells(data), encoding_era=era, prefer_superset=True)[
            "encoding"
        ]
    if encoding is None:
        raise _not_a_table(name)
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise RuledxError(
            f"{name} cannot be read as {encoding} ({error}). "
            "Save it as UTF-8, or name its encoding with --encoding, such as cp1251."
        ) from error
    return text.encode(), codecs.lookup(encoding).name


def _non_ascii_cells(data: bytes) -> bytes:
    """The distinct cells that are not ASCII. They show the encoding, which numbers would hide."""
    # This is probably UTF-16, which cannot be split into cells byte by byte.
    if b"\0" in data[:4096]:
        return data
    lines = islice((line for line in io.BytesIO(data) if not line.isascii()), _EXCERPT_LINES)
    cells = re.split(rb"[,;\t\r\n]", b"".join(lines))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii()))


def _not_a_table(name: str) -> RuledxError:
    return RuledxError(
        f"{name} is not CSV, xlsx, Parquet, ARFF, or a data file of SPSS, Stata or SAS. "
        "Export it as one of those."
    )
