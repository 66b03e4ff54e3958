"""The largest tables that ruledx takes."""

from __future__ import annotations

from ruledx.errors import RuledxError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
# A workbook's cells pass through Python objects, which take several times the memory.
MAX_WORKBOOK_BYTES = 500_000_000
MAX_WORKBOOK_CELLS = 20_000_000


def check_bytes(subject: str, size: int, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise RuledxError(
            f"{subject} is {size / 1e6:,.0f} MB; the limit is {limit / 1e6:,.0f} MB. "
            "Export fewer rows or columns."
        )


def check_shape(name: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, max_cells, "cells"),
    ):
        if count > limit:
            raise RuledxError(
                f"{name} has more than the limit of {limit:,} {what}. Export fewer rows or columns."
            )
