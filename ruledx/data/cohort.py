"""Patients with typed values: what every later stage works on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ruledx.data.censored import Censored
from ruledx.data.schema import Column, Finding, Schema, Value
from ruledx.errors import RuledxError

_ROWS_AT_A_TIME = 1024


@dataclass(frozen=True, eq=False)
class Cohort:
    # Indexed by patient label: the --id value, or else the row number, counted from 1.
    features: pd.DataFrame
    truth: np.ndarray | None
    schema: Schema
    # Rows with the same number are copies or one patient's visits, and stay together in a split.
    groups: np.ndarray
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    name: str = "table"
    sha256: str = ""
    left_out: dict[str, str] = field(default_factory=dict)
    # The features that the user insists on.
    kept: frozenset[str] = frozenset()
    # By column, the labels that are read as `other`. They could be names, so no result has them.
    rare: Mapping[str, set[str]] = field(default_factory=dict)
    # Whether it was read by a stored schema, so that nothing is left to guess.
    is_read_as_trained: bool = False
    unlabelled: int = 0
    notes: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.features)

    @property
    def outcomes(self) -> np.ndarray:
        """`truth`, or an error if the table has no outcomes."""
        if self.truth is None:
            raise RuledxError(
                f"{self.name} has no column {self.schema.outcome.name!r}. Add the outcomes to it."
            )
        return self.truth

    def take(self, positions: Sequence[int] | np.ndarray) -> Cohort:
        """The rows at these positions, or under this mask."""
        rows = np.asarray(positions)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        features = self.features.take(rows)
        return replace(
            self,
            features=features,
            truth=None if self.truth is None else self.truth[rows],
            groups=self.groups[rows],
            subgroups=self.subgroups.take(rows)
            if len(self.subgroups.columns)
            else pd.DataFrame(index=features.index),
        )

    def select(self, names: Sequence[str]) -> Cohort:
        """The same patients with these features alone."""
        schema = replace(self.schema, columns=tuple(self.schema[name] for name in names))
        return replace(self, features=self.features[list(names)], schema=schema)


def is_measured(values: pd.Series, column: Column) -> np.ndarray:
    """False for a missing value, and for a zero that looks like a code for one."""
    present = ~np.asarray(values.array.isna())
    return present & (values.to_numpy() != 0) if column.zero == "suspect" else present


def has_values(features: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Which patients have any measured value. In a table of tick boxes, all of them do."""
    usable = np.full(len(features), all(column.is_tick_box for column in schema.columns))
    for column in schema.columns:
        if not usable.all():
            usable |= is_measured(features[column.name], column)
    return usable


def one_patient(values: Mapping[str, Value], schema: Schema) -> pd.DataFrame:
    """Typed features for one patient. A column that is not in `values` is missing."""
    types, cells = {"number": "float64", "category": "category"}, {}
    for column in schema.columns:
        value = values.get(column.name)
        cells[column.name] = pd.array(
            [value], object if isinstance(value, Censored) else types[column.kind]
        )
    return pd.DataFrame(cells, ["new"])


def patient_values(features: pd.DataFrame) -> Iterator[tuple[str, dict[str, Value]]]:
    """Each patient's label and values, with None for a missing value."""
    names = list(features.columns)
    for start in range(0, len(features), _ROWS_AT_A_TIME):
        rows = features.iloc[start : start + _ROWS_AT_A_TIME]
        cells = rows.to_numpy(dtype=object, copy=True)
        cells[rows.isna().to_numpy()] = None
        for label, values in zip(rows.index, cells.tolist(), strict=True):
            yield str(label), dict(zip(names, values, strict=True))
