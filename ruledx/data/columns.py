"""Type the columns of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.schema import Column
from ruledx.errors import RuledxError


def describe(column: Column, values: pd.Series) -> Column:
    if column.kind == "category":
        return replace(column, categories=tuple(sorted(values.dropna().unique())))
    x = values.dropna().to_numpy()
    rest = x[x != 0]
    suspect = 0 < len(rest) < len(x) and rest.min() > 5
    x = rest if suspect else x
    return replace(
        column,
        percentiles=tuple(np.percentile(x, range(101)).tolist()) if len(x) else (),
        integer=bool((x == x.round()).all()),
        zero="missing" if column.zero == "missing" else "suspect" if suspect else "real",
    )


def infer_columns(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[Column, ...]]:
    columns = [
        Column(
            str(n),
            "number" if v.dtype.kind in "if" and not v.dropna().isin([0, 1]).all() else "category",
        )
        for n, v in frame.items()
    ]
    features = conform(frame, columns)
    return features, tuple(describe(c, features[c.name]) for c in columns)


def conform(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    frame = frame.rename(columns=str)
    typed = {}
    for c in columns:
        if c.name not in frame:
            raise RuledxError(f"The table has no column {c.name!r}.")
        v = frame[c.name]
        if c.kind == "number":
            v = pd.to_numeric(v, errors="coerce").astype(float)
            typed[c.name] = v.mask(v == 0) if c.zero == "missing" else v
        else:
            v = v.astype(object).map(
                lambda x: str(x).strip().removesuffix(".0"), na_action="ignore"
            )
            typed[c.name] = v.astype("category")
    return pd.DataFrame(typed, index=frame.index)
