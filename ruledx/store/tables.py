"""Tables of patients as Parquet. A column with censored readings is stored as text."""

from pathlib import Path
from typing import BinaryIO

import pandas as pd

from ruledx.data.censored import Censored
from ruledx.private import replacing


def write_table(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as draft:
        table.to_parquet(draft)


def as_stored(features: pd.DataFrame) -> pd.DataFrame:
    """The table with censored columns as text, since Parquet cannot mix numbers and limits."""
    stored = features.copy(deep=False)
    for name, values in features.select_dtypes(object).items():
        stored[name] = values.map(repr, na_action="ignore").astype("string")
    return stored


def read_stored(source: Path | BinaryIO) -> pd.DataFrame:
    """Read a table that `as_stored` made, with its text turned back into numbers and limits."""
    features = pd.read_parquet(source)
    for name, texts in features.select_dtypes("string").items():
        readings = {text: _reading(text) for text in texts.dropna().unique()}
        features[name] = texts.astype(object).map(readings).astype(object)
    return features


def _reading(text: str) -> float | Censored:
    number = text.lstrip("<>=")
    sign = text.removesuffix(number)
    return Censored(sign, float(number)) if sign else float(number)
