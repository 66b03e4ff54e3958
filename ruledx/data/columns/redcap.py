"""What is particular to an export from REDCap: its own columns, its forms and its events."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ruledx.data.io.cells import Cells, matches
from ruledx.data.io.table import RawTable
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

_STATUS = re.compile(r".*_complete|Complete\?.*")
_OWN = re.compile(rf"redcap_.*|Event Name|Repeat Inst(rument|ance)|{_STATUS.pattern}")
_BOX = re.compile(r"(.+)(___\w+| \(choice=.*\))")


def own_columns(table: RawTable) -> set[str]:
    """The columns that REDCap adds for its own bookkeeping."""
    names = table.columns
    is_redcap = any(x in ("record_id", "Record ID") or x.startswith("redcap_") for x in names)
    return set(filter(_OWN.fullmatch, names)) if is_redcap else set()


def forms_of_boxes(table: RawTable) -> dict[str, str]:
    """For each tick box, the status column of its form. REDCap puts that column last in a form."""
    forms, status = {}, None
    for name in reversed(table.columns):
        status = name if _STATUS.fullmatch(name) else status
        # The status says something only if some forms are marked as complete and others are not.
        if status and _BOX.fullmatch(name) and 0 < _is_no(table.columns[status]).mean() < 1:
            forms[name] = status
    return forms


def without_unfilled(table: RawTable, box: Cells, form: str | None) -> Cells:
    """A tick box, with missing values where its form was not filled in. REDCap writes 0 there."""
    if form not in table.columns or not _BOX.fullmatch(box.name):
        return box
    names = list(table.columns)
    first = next(
        at for at, x in enumerate(names) if _BOX.sub(r"\1", x) == _BOX.sub(r"\1", box.name)
    )
    fields = [box.name, form, *names[first : names.index(form)]]
    unfilled = np.all([_is_no(table.columns[name]) for name in fields], axis=0)
    return Cells(box.name, pc.if_else(pa.array(unfilled), None, box.raw))


def refuse_other_events(table: RawTable, labelled: np.ndarray, dropped: Collection[str]) -> None:
    """Refuse an export in which some columns are filled in only at events with no outcome."""
    if (events := table.find("redcap_event_name") or table.find("Event Name")) is None:
        return
    unused = {*dropped, *own_columns(table)}
    filled = {name: cells.is_filled for name, cells in table.columns.items() if name not in unused}
    if lost := [name for name, rows in filled.items() if rows.any() and not rows[labelled].any()]:
        here, there = (
            listing(map(quote, events.take(np.flatnonzero(rows)).sample()))
            for rows in (labelled, filled[lost[0]])
        )
        raise RuledxError(
            f"In {table.name} the outcome is recorded at the event {here}, but "
            f"{listing(map(quote, lost))} only at {there}. Join each patient's events into one "
            "row, or leave those columns out with --drop."
        )


def _is_no(cells: Cells) -> np.ndarray:
    return matches(cells.texts, r"0(\.0)?|Unchecked|Incomplete")[cells.codes] | ~cells.is_filled
