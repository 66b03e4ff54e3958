"""SMOTE, from imbalanced-learn, with synthetic patients whose values could be real.

Plain SMOTE would blend category codes, flags and missing values into values that don't exist.
Here each column becomes indicators first. So a synthetic patient takes a category, a missing value
or a suspect zero from the nearer of its two parents, and only readings are blended.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column

# This is SMOTE's usual number of neighbours.
_NEIGHBOURS = 5
# Neighbours are sought among this many rows at a time, which keeps the cost linear.
_BLOCK_ROWS = 5_000


def oversample(cohort: Cohort, seed: int) -> Cohort:
    """The real rows, then synthetic rows of the smaller class until the classes are equal."""
    truth = cohort.outcomes
    smaller = bool(truth.mean() < 0.5)
    plain = with_plain_numbers(cohort.features)
    parents = plain[truth == smaller]
    needed = len(cohort) - 2 * len(parents)
    if not needed or not len(parents):
        return cohort
    # The columns are sorted by name, so that their order in the file changes nothing.
    encoders = [_Encoder(cohort.schema[name], plain[name]) for name in sorted(parents)]
    blocks = np.array_split(
        np.random.default_rng(seed).permutation(len(parents)), -(-len(parents) // _BLOCK_ROWS)
    )
    counts = map(len, np.array_split(np.arange(needed), len(blocks)))
    made = pd.concat(
        _synthesise(parents.take(block), encoders, count, seed)
        for block, count in zip(blocks, counts, strict=True)
        if count
    )
    made.index = pd.Index([f"synthetic {n}" for n in range(1, needed + 1)])
    features = pd.concat([plain, made[plain.columns]])
    return replace(
        cohort,
        features=features,
        truth=np.append(truth, np.full(needed, smaller)),
        groups=np.append(cohort.groups, cohort.groups.max() + 1 + np.arange(needed)),
        subgroups=pd.DataFrame(index=features.index),
    )


def _synthesise(
    parents: pd.DataFrame, encoders: list[_Encoder], count: int, seed: int
) -> pd.DataFrame:
    from imblearn.over_sampling import SMOTE

    parts = [encoder.encode(parents[encoder.name]) for encoder in encoders]
    points = np.hstack(parts, dtype=float)
    points = points if len(points) > 1 else points.repeat(2, axis=0)
    smote = SMOTE(
        sampling_strategy={1: len(points) + count},
        k_neighbors=min(_NEIGHBOURS, len(points) - 1),
        random_state=seed,
    )
    # SMOTE does not use the other class, but requires one.
    labels = np.append(np.ones(len(points), dtype=int), 0)
    made = smote.fit_resample(np.vstack([points, points[:1]]), labels)[0][-count:]
    pieces = np.split(made, np.cumsum([part.shape[1] for part in parts[:-1]], dtype=int), axis=1)
    return pd.DataFrame({e.name: e.decode(part) for e, part in zip(encoders, pieces, strict=True)})


class _Encoder:
    """Turns one column into coordinates that can be blended, and back."""

    def __init__(self, column: Column, values: pd.Series) -> None:
        self.name, self._column, self._dtype = column.name, column, values.dtype
        if column.kind == "number":
            readings = values[self._states(values) == 0].to_numpy()
            self._seen = np.unique(readings) if len(readings) else np.array([0.0])
            self._centre = readings.mean() if len(readings) else 0.0
            self._scale = (readings.std() if len(readings) else 0.0) or 1.0

    def _states(self, values: pd.Series) -> np.ndarray:
        """0 for a reading, 1 for a missing value, 2 for a suspect zero."""
        suspect = (values == 0) & (self._column.zero == "suspect")
        return (values.isna() + 2 * suspect).to_numpy()

    def encode(self, values: pd.Series) -> np.ndarray:
        if self._column.kind == "category":
            return values.array.codes[:, None] == np.arange(-1, len(self._dtype.categories))
        states = self._states(values)
        scores = np.where(states == 0, (values - self._centre) / self._scale, 0)
        return np.column_stack([scores, states[:, None] == np.arange(3)])

    def decode(self, points: np.ndarray) -> np.ndarray | pd.Categorical:
        if self._column.kind == "category":
            return pd.Categorical.from_codes(points.argmax(axis=1) - 1, dtype=self._dtype)
        states = points[:, 1:].argmax(axis=1)
        # Where only one parent has a reading, dividing by its weight gives that reading back.
        blended = self._centre + self._scale * points[:, 0] / np.maximum(points[:, 1], 0.5)
        # The nearest real value keeps counts whole and measurements at their precision.
        nearest = self._seen[np.searchsorted((self._seen[:-1] + self._seen[1:]) / 2, blended)]
        return np.choose(states, [nearest, np.nan, 0.0])
