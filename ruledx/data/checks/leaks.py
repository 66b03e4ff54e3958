"""Columns that give the outcome away, for certain or perhaps."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.columns.left_out import is_tick_box
from ruledx.data.schema import Column, Finding, Outcome, show_value
from ruledx.data.words import listing
from ruledx.errors import RuledxError

GIVES_AWAY = "gives the outcome away"
# Balanced accuracies of one column. The best real ones, such as a tumour's size, reach 0.93.
_DOUBTFUL, _COPY, _DEFINITION = 0.965, 0.98, 0.995
# Of each class, and four times as many in all, for a column to be called the outcome's definition.
_ENOUGH_PATIENTS = 25
_UNLIKELY, _TOO_UNLIKELY = math.log(1e-5), math.log(1e-8)
_FILLED = "as if missing values were filled in by class"
_MEASUREMENT_LEVELS = 20
_ROWS_SCREENED = 20_000


@dataclass(frozen=True)
class Leak:
    column: str
    evidence: str
    certain: bool


def find_leaks(train: Cohort) -> list[Leak]:
    truth = train.outcomes
    rows = np.arange(len(truth))
    if train.groups.max() + 1 != len(truth) or (np.diff(train.groups) <= 0).any():
        # Count copies once, since they are not independent evidence.
        rows = rows[~pd.Series(2 * train.groups + truth).duplicated().to_numpy()]
    sides = rows[truth[rows]], rows[~truth[rows]]
    if min(map(len, sides)) < 5:
        return []
    some = np.concatenate([side[:: len(side) * 2 // _ROWS_SCREENED + 1] for side in sides])
    leaks = []
    for column in train.schema.columns:
        values = train.features[column.name].array
        leak = _Tally.of(column, values[some], truth[some], train.schema.outcome).leak()
        if leak and len(some) < len(truth):  # it must hold for all rows too
            in_all = _Tally.of(column, values, truth, train.schema.outcome).leak()
            leak = in_all and replace(in_all, certain=in_all.certain and leak.certain)
        leaks += [leak] if leak else []
    # Who filled in one column by class did so in the others.
    filled = [each for each in leaks if each.evidence.endswith(_FILLED)]
    sure = filled if any(each.certain for each in filled) else []
    return [replace(each, certain=True) if each in sure else each for each in leaks]


def certain_leaks(train: Cohort) -> list[Leak]:
    """But for those that the user insists on."""
    return [each for each in find_leaks(train) if each.certain and each.column not in train.kept]


def without_leaks(train: Cohort, *others: Cohort) -> list[Cohort]:
    """These cohorts, without the columns that certainly give the outcome away in the first."""
    if not (leaks := certain_leaks(train)):
        return [train, *others]
    left_out = train.left_out | {each.column: GIVES_AWAY for each in leaks}
    notes = (*map(left_out_finding, leaks), *train.notes)
    if not (names := [name for name in train.schema.names if name not in left_out]):
        raise RuledxError(f"{train.name} has no other column to learn from. {notes[0].message}")
    return [
        replace(each.select(names), left_out=left_out, notes=notes)
        if each.left_out is train.left_out  # another part of the same table
        else each.select(names)
        for each in (train, *others)
    ]


def left_out_finding(leak: Leak) -> Finding:
    message = (
        f"{leak.column} {GIVES_AWAY}, and is left out: {leak.evidence}. "
        "If it is known before the diagnosis, use it with --keep."
    )
    return Finding("leak", message, (leak.column,))


def leak_findings(train: Cohort) -> Iterator[Finding]:
    """For the leaks that are still among the features."""
    if leaks := find_leaks(train):
        names = tuple(each.column for each in leaks)
        evidence = "; ".join(f"in {each.column}, {each.evidence}" for each in leaks[:20])
        message = (
            f"{listing(names, 100)} may give the outcome away: {evidence}. A column that follows "
            "from the diagnosis, as a treatment does, makes the scores too high. Drop any such one."
        )
        yield Finding("leak", message, names)


@dataclass(frozen=True)
class _Tally:
    """The negative and positive rows at each value of a column, in order, and then if missing."""

    column: Column
    outcome: Outcome
    levels: np.ndarray
    counts: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(
        cls,
        column: Column,
        values: pd.api.extensions.ExtensionArray,
        truth: np.ndarray,
        outcome: Outcome,
    ) -> _Tally:
        if isinstance(values, pd.Categorical):
            codes, levels = values.codes.astype(np.intp), values.categories.to_numpy()
        else:
            numbers = np.asarray(values)
            read = np.where(numbers == 0, np.nan, numbers) if column.zero == "suspect" else numbers
            codes, levels = pd.factorize(read, sort=True)
        codes[codes < 0] = len(levels)
        counts = np.bincount(2 * codes + truth, minlength=2 * len(levels) + 2).reshape(-1, 2)
        return cls(column, outcome, levels, counts, counts.sum(axis=0))

    def leak(self) -> Leak | None:
        found = list(self._signs())
        evidence, certain = max(found, key=lambda sign: sign[1], default=("", False))
        return Leak(self.column.name, evidence, certain) if found else None

    def _signs(self) -> Iterator[tuple[str, bool]]:
        """Each sign of a leak, and whether it is certain."""
        counts, levels = self.counts, self.levels
        is_measurement = self.column.kind == "number" and len(levels) >= _MEASUREMENT_LEVELS
        name, judged = self.outcome.name, self._judged()
        if (accuracy := self._balanced_accuracy()) >= _DOUBTFUL:
            alone = f"alone it predicts {name} with {accuracy:.0%} balanced accuracy"
            copies = len(levels) <= self.classes.min() and accuracy >= _COPY and not is_measurement
            yield alone, bool(copies or self._defines())
        if judged.classes.sum() < self.classes.sum() and judged._defines():
            yield f"its value tells {name} in {judged.classes.sum():,} training patients", True
        recorded, missing = self.classes - counts[-1], counts[-1]
        if missing.any() and len(levels):
            # A tick is a sign or a treatment like any other.
            ticked = len(levels) == 1 and is_tick_box(show_value(levels[0]), 0, 1)
            if self._is_one_class(recorded):
                yield (
                    self._describe("a reading" if is_measurement else "a value", recorded),
                    not ticked,
                )
            if self._is_one_class(missing) and not ticked:
                yield self._describe("no value", missing), self._covered(missing) >= 0.9
        if is_measurement:
            yield from self._filled_in()
        if self.column.kind == "number" and len(levels) > 2 and levels[0] == 0:
            if self._is_one_class(dosed := recorded - counts[0]):
                yield self._describe("more than 0", dosed), False
        elif not is_measurement:
            nearly_pure = counts[:-1].min(axis=1) * 15 < counts[:-1].max(axis=1)
            for at in np.flatnonzero(nearly_pure):
                if self._is_one_class(counts[at]):
                    yield self._describe(show_value(levels[at]), counts[at]), False

    def _judged(self) -> _Tally:
        """Without the rows that have no value, or a category of their own."""
        counts = self.counts.copy()
        counts[-1] = 0
        if self.column.kind == "category":
            counts[counts.sum(axis=1) < 2] = 0
        return replace(self, counts=counts, classes=counts.sum(axis=0))

    def _defines(self) -> bool:
        enough = min(self.classes.min(), self.classes.sum() / 4) >= _ENOUGH_PATIENTS
        return enough and self._balanced_accuracy() >= _DEFINITION

    def _balanced_accuracy(self) -> float:
        """Of this column alone, by one cut-off or a verdict for each value, missing included."""
        shares = self.counts / self.classes
        # Each row is judged without itself, or a rare value would always be right.
        lead = (self.counts - 1) / self.classes - shares[:, ::-1]
        accuracy = 0.5 + (shares * np.sign(lead.round(12))).sum() / 4
        if self.column.kind == "number" and len(self.levels):
            lean = shares[:, 1] - shares[:, 0]
            below = np.cumsum(lean[:-1])
            by_cut = (np.abs(below) + np.abs(below[-1] - below)).max() + abs(lean[-1])
            accuracy = max(accuracy, 0.5 + by_cut / 4)
        return float(accuracy)

    def _is_one_class(self, rows: np.ndarray) -> bool:
        """Whether these rows hold much of one class and, but for slips, none of the other."""
        other = int(rows.argmin())
        usual = self.classes[other] / self.classes.sum()
        # Many values are found only in the larger class, such as a young age.
        enough = self._covered(rows) >= (0.05 if usual > 0.5 else 0.25)
        pure = enough and rows[other] <= rows.sum() * usual / 20
        return pure and _log_chance(rows, other, usual) < _TOO_UNLIKELY

    def _covered(self, rows: np.ndarray) -> float:
        return float(rows.max() / self.classes[rows.argmax()])

    def _filled_in(self) -> Iterator[tuple[str, bool]]:
        """Piles at exact values that lean to one class, though the values around them do not."""
        counts, totals = self.counts[:-1], self.counts[:-1].sum(axis=1)
        piles = np.flatnonzero((totals >= 10) & (counts.min(axis=1) * 2.5 < totals))
        # A pile at either end may be an assay's limit.
        piles = piles[(piles > 0) & (piles < len(totals) - 1)]
        chances = {at: self._pile_chance(at) for at in piles[np.argsort(-totals[piles])[:10]]}
        if not (found := [at for at, chance in chances.items() if chance < _UNLIKELY]):
            return
        # Filling in makes one pile for each class, and they are the commonest values.
        common = [at for at in found if (totals > totals[at]).sum() < 3]
        paired = len({counts[at].argmax() for at in common}) == 2
        pure = [at for at in found if not counts[at].min()]
        plain = any(chances[at] < _TOO_UNLIKELY for at in pure if at in common)
        if paired or pure:
            shown = (self._describe(show_value(self.levels[at]), counts[at]) for at in found[:2])
            yield f"{listing(shown)}, {_FILLED}", len(found) <= 2 and (paired or plain)

    def _pile_chance(self, at: int) -> float:
        counts, ends = self.counts[:-1], self.counts[:-1].sum(axis=1).cumsum()
        rows, other = counts[at].sum(), int(counts[at].argmin())
        first = np.searchsorted(ends, ends[at] - rows - max(rows, 20), side="right")
        last = np.searchsorted(ends, ends[at] + max(rows, 20)) + 1
        # Use the side that is more like this value: at a steep rise, one class is expected.
        sides = counts[first:at], counts[at + 1 : last]
        usual = min((each[:, other].sum() + 1) / (each.sum() + 2) for each in sides)
        return _log_chance(counts[at], other, usual) if counts[at, other] <= rows * usual / 2 else 0

    def _describe(self, value: str, rows: np.ndarray) -> str:
        some = f"{rows.max():,} of the" if rows.min() else "all"
        label = self.outcome.label(bool(rows.argmax()))
        return (
            f"{some} {rows.sum():,} training patients with {value} "
            f"have {self.outcome.name} = {label}"
        )


def _log_chance(rows: np.ndarray, other: int, usual: float) -> float:
    """Chernoff's bound for so few rows of the `other` class, whose share is `usual`."""
    pairs = (rows[other], usual), (rows[1 - other], 1 - usual)
    return sum(n * math.log(share * rows.sum() / n) for n, share in pairs if n)
