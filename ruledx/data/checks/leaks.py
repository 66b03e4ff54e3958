"""Columns and values that give the outcome away."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column, Finding, Outcome, show_value
from ruledx.data.words import listing

# The best real single measurements, such as a tumour's perimeter, reach about 0.93.
_TOO_ACCURATE = 0.965
_TOO_UNLIKELY = 1e-8
_MEASUREMENT_LEVELS = 20


@dataclass(frozen=True)
class _ValueCounts:
    """The negative and positive rows at each value of a column, in order, and then if missing."""

    column: Column
    levels: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, column: Column, values: pd.Series, truth: np.ndarray) -> _ValueCounts:
        codes, levels = pd.factorize(values, sort=True)
        codes[codes < 0] = len(levels)
        counts = np.bincount(2 * codes + truth, minlength=2 * len(levels) + 2).reshape(-1, 2)
        return cls(column, np.asarray(levels), counts)

    @property
    def is_measurement(self) -> bool:
        return self.column.kind == "number" and len(self.levels) >= _MEASUREMENT_LEVELS

    @property
    def is_choice(self) -> bool:
        return self.column.kind == "category" or len(self.levels) <= 5

    def pure(self, fewest: float) -> np.ndarray:
        """The values that have at least `fewest` rows, all of one class."""
        counts = self.counts[:-1]
        return np.flatnonzero((np.minimum(*counts.T) == 0) & (np.maximum(*counts.T) >= fewest))


def find_leaks(train: Cohort) -> Iterator[Finding]:
    truth, outcome = train.outcomes, train.schema.outcome
    if min(truth.sum(), (~truth).sum()) < 5:
        return
    # Count copies once, since they are not independent evidence.
    rows = ~pd.Series(2 * train.groups + truth).duplicated().to_numpy()
    one_class = []
    for column in train.schema.columns:
        tally = _ValueCounts.of(column, train.features[column.name][rows], truth[rows])
        if (accuracy := _balanced_accuracy(tally)) >= _TOO_ACCURATE:
            yield _finding(
                column, f"alone it predicts {outcome.name} with {accuracy:.0%} balanced accuracy"
            )
        elif tally.is_measurement and (spikes := list(_spikes(tally))):
            cause = "Missing values may have been filled in by class"
            yield _finding(column, _describe(tally, spikes, outcome), cause)
        elif tally.is_choice and (levels := list(_one_class_levels(tally))):
            one_class.append(_finding(column, _describe(tally, levels, outcome)))
    # Many such columns suggest a disease with clear signs, and not a leak.
    if len(one_class) <= 2:
        yield from one_class


def _finding(
    column: Column, evidence: str, cause: str = "It may be a result of the diagnosis"
) -> Finding:
    message = (
        f"{column.name} may give the outcome away: {evidence}. {cause}; "
        "if so, the scores are too high. Leave it out with --drop."
    )
    return Finding("leak", message, (column.name,))


def _describe(tally: _ValueCounts, levels: list[int], outcome: Outcome) -> str:
    return listing(
        (
            f"all {tally.counts[at].sum():,} training patients with "
            f"{show_value(tally.levels[at])} "
            f"have {outcome.name} = {outcome.label(bool(tally.counts[at, 1]))}"
            for at in levels
        ),
        3,
    )


def _balanced_accuracy(tally: _ValueCounts) -> float:
    """Of this column alone, by one cut-off or a verdict for each value, missing included."""
    shares = tally.counts / tally.counts.sum(axis=0)
    lean = shares[:, 1] - shares[:, 0]
    # A rare value would be right by chance.
    by_value = np.abs(lean[tally.counts.sum(axis=1) >= 5]).sum()
    by_cut = 0.0
    if tally.column.kind == "number" and len(tally.levels):
        below = np.cumsum(lean[:-1])
        by_cut = (np.abs(below) + np.abs(below[-1] - below)).max() + abs(lean[-1])
    return float(0.5 + max(by_value, by_cut) / 4)


def _spikes(tally: _ValueCounts) -> Iterator[int]:
    """Exact values that belong to one class, though the values around them are mixed."""
    totals = tally.counts[:-1].sum(axis=1)
    ends = np.cumsum(totals)
    for at in tally.pure(fewest=10):
        reach = max(totals[at], 20)
        first = np.searchsorted(ends, ends[at] - totals[at] - reach, side="right")
        last = np.searchsorted(ends, ends[at] + reach) + 1
        side = int(tally.counts[at, 1] > 0)
        # Use the side that is more like this value: at a steep rise, one class is expected.
        rate = max(
            (around[:, side].sum() + 1) / (around.sum() + 2)
            for around in (tally.counts[first:at], tally.counts[:-1][at + 1 : last])
            if len(around)
        )
        if rate ** totals[at] < _TOO_UNLIKELY:
            yield int(at)


def _one_class_levels(tally: _ValueCounts) -> Iterator[int]:
    """Categories that hold much of one class and none of the other, as a drug for it would."""
    classes = tally.counts.sum(axis=0)
    for at in tally.pure(fewest=20):
        side = int(tally.counts[at, 1] > 0)
        rows = tally.counts[at, side]
        if rows >= classes[side] / 4 and (classes[side] / classes.sum()) ** rows < _TOO_UNLIKELY:
            yield int(at)
