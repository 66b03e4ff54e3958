"""From a file or a DataFrame to a cohort."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.columns import conform, infer_columns
from ruledx.data.options import TableOptions
from ruledx.data.schema import Column, Outcome, Schema, Value
from ruledx.errors import RuledxError

Source = str | Path | pd.DataFrame


def _read(source: Source) -> tuple[pd.DataFrame, str, str]:
    frame = (
        source.copy()
        if isinstance(source, pd.DataFrame)
        else pd.read_csv(source, sep=None, engine="python", encoding="utf-8-sig")
    )
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    name = "table" if isinstance(source, pd.DataFrame) else Path(source).name
    return frame, name, hashlib.sha256(frame.to_csv().encode()).hexdigest()


def load_cohort(source: Source | None, options: TableOptions) -> Cohort:
    if source is None:
        source = Path(__file__).parent / "demo" / "nhanes_diabetes.csv"
        options = replace(options, target="diabetes")
    frame, name, sha256 = _read(source)
    if options.target not in frame:
        raise RuledxError(f"{name} has no column {options.target!r}.")
    labels = frame.pop(options.target).astype(str).str.strip()
    truth = labels.isin(options.positive or ("1", "yes", "Positive")).to_numpy()
    yes, no = (tuple(sorted(set(labels[side]))) for side in (truth, ~truth))
    frame = frame.drop(columns=["id", "patient_number", *options.drop], errors="ignore")
    features, columns = infer_columns(frame.dropna(axis=1, how="all"))
    schema = Schema(columns, Outcome(str(options.target), "/".join(yes), "/".join(no), yes, no))
    return Cohort(features, truth, schema, np.arange(len(frame)), name=name, sha256=sha256)


def load_patients(
    source: Source, schema: Schema, options: TableOptions, *, need_truth: bool = False
) -> Cohort:
    frame, name, sha256 = _read(source)
    outcome, truth = schema.outcome, None
    if outcome.name in frame:
        truth = (
            frame[outcome.name]
            .astype(str)
            .isin(outcome.positive_labels or [outcome.positive])
            .to_numpy()
        )
    return Cohort(
        conform(frame, schema.columns),
        truth,
        schema,
        np.arange(len(frame)),
        name=name,
        sha256=sha256,
    )


def parse_value(column: Column, text: str) -> Value:
    if not text.strip():
        return None
    try:
        return float(text) if column.kind == "number" else text.strip()
    except ValueError:
        raise RuledxError(f"{text!r} is not a number.") from None
