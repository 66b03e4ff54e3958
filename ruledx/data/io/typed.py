"""DataFrames and Parquet files, whose columns come with types."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from ruledx.data.io.cells import Cells, as_text
from ruledx.data.io.table import RawTable, check_bytes, check_shape, column_names
from ruledx.errors import RuledxError


def read_frame(frame: pd.DataFrame, name: str = "the table") -> RawTable:
    check_shape(name, *frame.shape)
    names = column_names(name, frame.columns)
    columns = {
        key: _cells(key, raw := _from_series(values), raw.type)
        for key, (_, values) in zip(names, frame.items(), strict=True)
    }
    return RawTable(name, columns, np.arange(1, len(frame) + 1))


def read_parquet(name: str, data: bytes) -> RawTable:
    import pyarrow.parquet as pq

    try:
        facts = pq.read_metadata(pa.BufferReader(data))
        check_shape(name, facts.num_rows, facts.num_columns)
        groups = map(facts.row_group, range(facts.num_row_groups))
        check_bytes(f"{name}, unpacked,", sum(group.total_byte_size for group in groups))
        schema = facts.schema.to_arrow_schema()
        names = column_names(name, schema.names)
        # Arrow's dictionary encoding holds a repeated text only once, which saves memory.
        table = pq.ParquetFile(pa.BufferReader(data), read_dictionary=schema.names).read()
        columns = {
            key: _cells(key, raw, field.type)
            for key, raw, field in zip(names, table.columns, schema, strict=True)
        }
    except (pa.ArrowException, OSError) as error:
        raise RuledxError(
            f"{name} cannot be read as Parquet ({error}). Export the table again."
        ) from error
    return RawTable(name, columns, np.arange(1, len(table) + 1))


def _from_series(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    with suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return pa.array(values.values, from_pandas=True)
    return _text_array(values.astype(object).where(values.notna(), None).tolist())


def _text_array(cells: list[object]) -> pa.Array:
    return pa.array([as_text(cell).encode(errors="replace") for cell in cells], pa.string())


def _cells(name: str, raw: pa.Array | pa.ChunkedArray, declared: pa.DataType) -> Cells:
    """The cells of a typed column. Arrow's dictionary type means categories, perhaps ordered."""
    if not pa.types.is_dictionary(declared):
        return Cells(name, _plain(raw))
    raw = raw.combine_chunks() if isinstance(raw, pa.ChunkedArray) else raw
    is_ordered = declared.ordered and pa.types.is_dictionary(raw.type)
    order = _plain(raw.dictionary).to_pylist() if is_ordered else ()
    return Cells(name, _plain(raw), categorical=True, order=tuple(map(as_text, order)))


def _plain(raw: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Convert a column of any Arrow type to numbers or text."""
    kind = raw.type
    if pa.types.is_dictionary(kind):
        return raw if _is_text(kind.value_type) else _plain(raw.cast(kind.value_type))
    if pa.types.is_boolean(kind):
        raw = pa.array(["False", "True"]).take(raw.cast(pa.int8()))
    elif pa.types.is_float32(kind) or pa.types.is_float16(kind) or pa.types.is_decimal(kind):
        # Converting through text keeps a 32-bit 33.6 from becoming 33.599998.
        raw = raw.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_duration(kind):
        days = np.asarray(raw) / np.timedelta64(1, "D")
        raw = pa.array(days, from_pandas=True)
    elif _is_text(kind) or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind)):
        raw = raw.cast(pa.string())
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind)):
        raw = _text_array(pd.Series(raw.to_pandas(), dtype=object).tolist())
    return raw


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())
