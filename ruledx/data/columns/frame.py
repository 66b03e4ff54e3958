"""Typing a bare DataFrame of features, for the classifier and the agent."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import pandas as pd

from ruledx.data.columns.profile import profile
from ruledx.data.columns.typer import Typer
from ruledx.data.io.typed import read_frame
from ruledx.data.schema import Column, Finding
from ruledx.data.words import listing
from ruledx.errors import RuledxError

# The caller chose these columns, and they say nothing about who a patient is.
_HARMLESS = (None, "empty", "constant", "serial number")


def infer_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Column, ...]]:
    """A DataFrame as numbers and categories, less its identifiers, names, dates and free text."""
    table = read_frame(frame)
    typer, typed, left_out = Typer(table), {}, []
    for name in table.columns:
        draft = typer.draft(Column(name, "number"))
        if (reason := typer.reason_to_leave_out(draft)) in _HARMLESS or draft.cells.categorical:
            column, values = typer.finish(draft)
            typed[column] = values
        else:
            left_out.append(f"{name} ({reason})")
    if left_out:
        message = f"Left out: {listing(left_out, 100)}. To use one, give it the category dtype."
        if not typed:
            raise RuledxError(f"The table has no column to learn from. {message}")
        typer.notes.append(Finding("left_out", message))
    _warn(typer)
    features = pd.DataFrame({c.name: values for c, values in typed.items()}, index=frame.index)
    return features, tuple(profile(column, features[column.name]) for column in typed)


def conform(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """These columns of a DataFrame, found by name and read by their types."""
    typer = Typer(read_frame(frame))
    features = pd.DataFrame(typer.conform(columns), index=frame.index, copy=False)
    _warn(typer)
    return features


def _warn(typer: Typer) -> None:
    for note in typer.notes:
        warnings.warn(note.message, stacklevel=4)
