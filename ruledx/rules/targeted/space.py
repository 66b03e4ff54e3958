"""The rows that the search sees, and the rules that it can form on them.

All columns' levels are numbered in one sequence, so a condition is a run `(start, stop)` in it,
and a rule is an array of `max_conditions` runs, padded with (0, 0).
"""

import math
from itertools import pairwise

import numpy as np
from scipy.sparse import csc_array

from ruledx.rules.coverage import count, pack, unpack
from ruledx.rules.rule import Condition
from ruledx.rules.targeted.levels import Levels


class RuleSpace:
    """`codes` is [columns, rows]: real patients, with outcomes `truth`, then synthetic rows."""

    def __init__(
        self, columns: list[Levels], codes: np.ndarray, truth: np.ndarray, max_conditions: int
    ) -> None:
        self.columns, self.codes, self.max_conditions = columns, codes, max_conditions
        self.rows, self.patients = codes.shape[1], len(truth)
        self.rows_per_patient, self.rate = self.rows / self.patients, float(truth.mean())
        self.real, self.positive = pack(np.ones(len(truth), bool)), pack(truth)
        # A spare number after each column, and 0 before them all, keep the columns' runs apart.
        sizes = [levels.size + 1 for levels in columns]
        self.first = np.cumsum([1, *sizes[:-1]])
        self.column_of = np.repeat(np.arange(-1, len(columns)), [1, *sizes])
        below = [
            pack(row < np.arange(size, dtype=np.uint8)[:, None])
            for row, size in zip(codes, sizes, strict=True)
        ]
        self._below = np.vstack([pack(np.ones((1, self.rows), bool)), *below])
        self._from = np.vstack([self._below[:1], ~self._below[1:]])
        levels = (codes.T + (self.first + 1)).ravel().astype(np.int32)
        starts = np.arange(0, codes.size + 1, len(columns), dtype=np.int32)
        self._membership = csc_array(
            (np.ones(codes.size, np.float32), levels, starts), shape=(len(self._below), self.rows)
        )
        self.simple = self._simple_conditions()

    def _simple_conditions(self) -> np.ndarray:
        pairs = zip(self.first, self.columns, strict=True)
        runs = np.vstack([first + np.array(levels.runs()) for first, levels in pairs])
        held = count(self.on_patients(self.masks(runs[:, None])))
        return runs[(held > 0) & (held < self.patients)]

    def no_rules(self, size: int = 0) -> np.ndarray:
        """`size` rules without a condition."""
        return np.zeros((size, self.max_conditions, 2), int)

    def rules_of(self, runs: np.ndarray) -> np.ndarray:
        """A rule for each single condition."""
        rules = self.no_rules(len(runs))
        rules[:, 0] = runs
        return rules

    def halves(self) -> np.ndarray:
        """The lower and the upper half of each column's levels."""
        runs = [
            (first + start, first + stop)
            for first, levels in zip(self.first, self.columns, strict=True)
            for start, stop in pairwise((0, levels.ordered // 2, levels.ordered))
            if levels.ordered > 1 and stop - start <= levels.widest
        ]
        return self.rules_of(np.array(runs, int).reshape(-1, 2))

    def masks(self, rules: np.ndarray) -> np.ndarray:
        """The rows that each rule holds for, packed."""
        runs = self._from.take(rules[..., 0], axis=0) & self._below.take(rules[..., 1], axis=0)
        return np.bitwise_and.reduce(runs, axis=-2)

    def dense(self, masks: np.ndarray, rows: int | None = None) -> np.ndarray:
        return unpack(masks, rows or self.rows).astype(np.float32)

    def on_patients(self, masks: np.ndarray) -> np.ndarray:
        return masks[..., : len(self.real)] & self.real

    def simple_sums(self, values: np.ndarray) -> np.ndarray:
        """Sum each row of `values` over each simple condition, by histogram: [values, simple]."""
        running = (self._membership @ values.T).cumsum(axis=0)
        return (running[self.simple[:, 1]] - running[self.simple[:, 0]]).T

    def canonical(self, rules: np.ndarray) -> np.ndarray:
        """One form for each rule: one run per column, in order, with the padding last."""
        starts, stops = rules[..., 0], rules[..., 1]
        columns = self.column_of[starts]
        same = columns[:, :, None] == columns[:, None, :]
        starts = np.where(same, starts[:, None], 0).max(axis=2)
        stops = np.where(same, stops[:, None], len(self.column_of)).min(axis=2)
        repeated = (same & np.tri(same.shape[1], k=-1, dtype=bool)).any(axis=2)
        keys = np.sort(np.where(repeated, 0, starts << 16 | stops), axis=1)[:, ::-1]
        return np.stack([keys >> 16, keys & 0xFFFF], axis=2)

    @staticmethod
    def unique_positions(items: np.ndarray) -> np.ndarray:
        """The positions of the items that repeat no earlier one."""
        flat = np.ascontiguousarray(items, np.int32).reshape(len(items), math.prod(items.shape[1:]))
        keys = flat.view(f"V{flat.shape[1] * 4}").ravel().tolist()
        return np.sort(
            np.fromiter(dict(zip(keys[::-1], range(len(keys))[::-1], strict=True)).values(), int)
        )

    def conditions(self, rule: np.ndarray) -> tuple[Condition, ...]:
        found = []
        for start, stop in rule[rule[:, 0] > 0].tolist():
            at = self.column_of[start]
            found.append(self.columns[at].condition(start - self.first[at], stop - self.first[at]))
        return tuple(found)


def lengths(rules: np.ndarray) -> np.ndarray:
    return (rules[..., 0] > 0).sum(axis=-1)
