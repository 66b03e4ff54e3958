"""Whether the rows that share a value are one person, whatever the column's heading.

A column identifies people if rows with the same value are more alike than rows with neighbouring
values. Rows of the same age are alike too, but so are those a year apart.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# With fewer distinct values than this, a column is a category and not an identifier.
FEWEST_PEOPLE = 10
# Only this many first rows are compared. Even in a long table, they hold enough repeat visits.
ROWS_COMPARED = 20_000
# These limits keep the comparison fast.
_MOST_PAIRS, _MOST_COLUMNS = 400, 40
# A column is alike, or unchanging, below these ratios. The ratio divides its difference between
# rows with the same key by its difference between rows with neighbouring keys.
_ALIKE, _UNCHANGING = 0.7, 0.1


@dataclass(frozen=True, eq=False)
class Similarity:
    features: Mapping[str, np.ndarray]
    truth: np.ndarray

    def identifies_people(
        self, keys: np.ndarray, name: str = "", *, by_outcome: bool = False
    ) -> bool:
        """Whether rows with the same key are one person.

        `keys` are floats from the column `name`, for at least the first ROWS_COMPARED rows. With
        `by_outcome`, it is enough that rows with the same key have the same outcome.
        """
        if not self.features:
            return False
        names, rows, matrix = self._sample
        ratios = _ratios(keys[rows], matrix)
        ratios[[at for at, each in enumerate(names) if each == name]] = np.nan
        of_features = ratios[:-1][~np.isnan(ratios[:-1])]
        if by_outcome and ratios[-1] < _UNCHANGING:
            return True
        unchanging = (ratios < _UNCHANGING).sum() >= max(2, len(of_features) / 5)
        return bool(unchanging or (of_features < _ALIKE).sum() >= max(2, len(of_features) / 2))

    @cached_property
    def _sample(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """The columns' names, the rows in random order, and their values with the outcome last."""
        names = sorted(self.features, key=str.casefold)[:_MOST_COLUMNS]
        columns = [self.features[name] for name in names]
        columns.append(self.truth)
        matrix = np.column_stack([each[:ROWS_COMPARED] for each in columns]).astype(float)
        # Duplicate rows are dropped, since they would make every column look like an identifier.
        random = np.random.default_rng(0)
        rows = np.unique(np.nan_to_num(matrix) @ random.random(len(columns)), return_index=True)[1]
        rows = random.permutation(np.sort(rows))
        return names, rows, matrix[rows]


def _ratios(keys: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Each column's difference within keys, divided by that between neighbouring keys, or NaN."""
    rows = keys.argsort(kind="stable")[: np.count_nonzero(~np.isnan(keys))]
    starts = np.flatnonzero(np.diff(keys[rows], prepend=np.nan) != 0)
    sizes = np.diff(starts, append=len(rows))
    repeated = np.flatnonzero(sizes[:-1] > 1)[:_MOST_PAIRS]
    if len(repeated) < FEWEST_PEOPLE - 1:
        return np.full(matrix.shape[1], np.nan)
    # Take several pairs for each key, so that a few people with many rows give a stable answer.
    pairs = np.minimum(sizes[repeated] - 1, _MOST_PAIRS // len(repeated))
    key = np.repeat(repeated, pairs)
    turn = np.arange(len(key)) - np.repeat(pairs.cumsum() - pairs, pairs)
    at = starts[key] + turn
    others = rows[at + 1], rows[starts[key + 1] + turn % sizes[key + 1]], np.arange(len(at))
    differences = abs(matrix[rows[at]] - matrix[np.array(others)])
    differences[:, np.isnan(differences).any(axis=0)] = 0
    # Differences are capped at the 90th percentile, so that one outlier cannot decide.
    most = np.sort(differences[2], axis=0)[-1 - len(at) // 10]
    within, between, any_two = np.minimum(differences, most).sum(axis=1)
    # A column that follows the key smoothly, as height follows a child's age, tells nothing.
    informative = (between > any_two / 2) & (between >= 8 * most) & (most > 0)
    return np.divide(within, between, out=np.full(len(most), np.nan), where=informative)
