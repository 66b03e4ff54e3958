"""Finding target leakage: columns that give the outcome away, certainly or possibly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort
from ruledx.data.columns.headings import names_an_amount
from ruledx.data.columns.left_out import is_tick_box
from ruledx.data.columns.profile import ColumnValues
from ruledx.data.schema import Column, Finding, Outcome, show_value
from ruledx.errors import RuledxError
from ruledx.messages import listing
from ruledx.shell import shell_word

GIVES_AWAY = "gives the outcome away"
# From these balanced accuracies, one column alone is doubtful, may be a copy of the outcome, or may
# be its definition. The best honest columns, such as a tumour's size, reach about 0.93.
_DOUBTFUL, _COPY, _DEFINITION = 0.965, 0.98, 0.995
# A column leaks if its blank cells alone predict the outcome with this balanced accuracy. A test
# that is merely ordered more often for ill patients stays below it.
_BLANKS_ACCURACY = 0.85
# To be called the outcome's definition, a column needs this many patients in each class, and four
# times as many in all. In a smaller table, a good test can separate the classes by chance.
_ENOUGH_PATIENTS = 25
# These are logarithms of p-values. They are small because every value of every column is tested.
_UNLIKELY, _TOO_UNLIKELY = math.log(1e-5), math.log(1e-8)
_IMPUTED = "as if missing values were filled in by class"
# A column with at least this many distinct numbers is a measurement, and not a short scale.
_MEASUREMENT_LEVELS = 20
# A longer table is screened on a sample of about this many rows, to save time.
_ROWS_SCREENED = 20_000


class Action(IntEnum):
    """What is done about a column. If it shows several signs, the highest action is taken."""

    NAME = 0  # The column is used, and named beside the score.
    ASK = 1  # The run stops: only the user can tell a very good test from a definition.
    LEAVE_OUT = 2


@dataclass(frozen=True)
class Leak:
    column: str
    action: Action
    evidence: str


def find_leaks(train: Cohort) -> list[Leak]:
    truth = train.outcomes
    rows = np.arange(len(truth))
    if (np.diff(train.groups) <= 0).any():
        # Count copies once, since they are not independent evidence.
        rows = rows[~pd.Series(2 * train.groups + truth).duplicated().to_numpy()]
    sides = rows[truth[rows]], rows[~truth[rows]]
    if min(map(len, sides)) < 5:
        return []
    some = np.concatenate([side[:: len(side) * 2 // _ROWS_SCREENED + 1] for side in sides])
    leaks = []
    features = with_plain_numbers(train.features)
    for column in train.schema.columns:
        values = features[column.name].values
        leak = _Crosstab.of(column, values[some], truth[some], train.schema.outcome).leak()
        # A leak that was found in the sample must also hold for all rows.
        if leak and len(some) < len(truth):
            in_all = _Crosstab.of(column, values, truth, train.schema.outcome).leak()
            leak = in_all and replace(in_all, action=min(in_all.action, leak.action))
        leaks += [leak] if leak else []
    # If one column was imputed by class, the others probably were too.
    imputed = [each for each in leaks if each.evidence.endswith(_IMPUTED)]
    action = max((each.action for each in imputed), default=Action.NAME)
    leaks = [replace(each, action=action) if each in imputed else each for each in leaks]
    return [replace(x, action=Action.NAME) if x.column in train.kept else x for x in leaks]


def without_leaks(train: Cohort, *others: Cohort) -> list[Cohort]:
    """These cohorts, without the columns that certainly give the outcome away in the first."""
    leaks = find_leaks(train)
    if asked := {each.column: each.evidence for each in leaks if each.action == Action.ASK}:
        drop, keep = (" ".join(f"--{x} {shell_word(n)}" for n in asked) for x in ("drop", "keep"))
        raise RuledxError(
            f"The classes are separated by {listing(f'{n} ({why})' for n, why in asked.items())}. "
            f"If that defines the outcome, or follows from it, add {drop}. "
            f"If it is a test that is known before the diagnosis, add {keep}."
        )
    if not (notes := left_out_findings(leaks)):
        return [train, *others]
    left_out = train.left_out | {note.columns[0]: GIVES_AWAY for note in notes}
    if not (names := [name for name in train.schema.names if name not in left_out]):
        raise RuledxError(f"{train.name} has no other column to learn from. {notes[0].message}")
    shared = {"left_out": left_out, "notes": (*notes, *train.notes)}
    return [
        replace(each.select(names), **shared)  # type: ignore[arg-type]
        if each.left_out is train.left_out  # another part of the same table
        else each.select(names)
        for each in (train, *others)
    ]


def left_out_findings(leaks: list[Leak]) -> list[Finding]:
    advice = "If such a column is known before the diagnosis, use it with --keep."
    return [
        Finding(
            "leak", f"{x.column} {GIVES_AWAY}, and is left out: {x.evidence}. {advice}", (x.column,)
        )
        for x in leaks
        if x.action == Action.LEAVE_OUT
    ]


def leak_findings(train: Cohort) -> Iterator[Finding]:
    """A finding for each leak that is still among the features."""
    for leak in find_leaks(train):
        message = (
            f"{leak.column} may give the outcome away: {leak.evidence}. Drop any column that "
            "follows from the diagnosis, as a treatment does, since it makes the scores too high."
        )
        yield Finding("leak", message, (leak.column,))


@dataclass(frozen=True)
class _Crosstab:
    """A column's values against the outcome.

    `counts` has a row for each of `levels`, and a last row for missing values. Its two columns
    count the negative and the positive patients, and `classes` holds their totals.
    """

    column: Column
    outcome: Outcome
    levels: np.ndarray
    counts: np.ndarray
    classes: np.ndarray

    @classmethod
    def of(
        cls, column: Column, values: ColumnValues, truth: np.ndarray, outcome: Outcome
    ) -> _Crosstab:
        if isinstance(values, pd.Categorical):
            codes, levels = values.codes.astype(np.intp), values.categories.to_numpy()
        else:
            codes, levels = pd.factorize(values, sort=True)
        codes[codes < 0] = len(levels)
        counts = np.bincount(2 * codes + truth, minlength=2 * len(levels) + 2).reshape(-1, 2)
        return cls(column, outcome, levels, counts, counts.sum(axis=0))

    def leak(self) -> Leak | None:
        sign = max(self._signs(), key=lambda sign: sign[0], default=None)
        return sign and Leak(self.column.name, *sign)

    def _signs(self) -> Iterator[tuple[Action, str]]:
        counts, levels, is_number = self.counts, self.levels, self.column.kind == "number"
        is_measurement = is_number and len(levels) >= _MEASUREMENT_LEVELS
        # In a copy of the outcome, such as a stage, nearly all of one class have the same value. In
        # a real score, both classes are spread over several values.
        is_spread = (counts[:-1].max(axis=0, initial=0) < 0.9 * self.classes).all()
        is_score = is_measurement or (is_number and is_spread)
        yield from self._separation(is_score, may_be_copy=not is_score)
        if (complete := self._complete_cases()).classes.min() >= 8 and (
            complete.classes < self.classes
        ).any():
            yield from complete._separation(is_score, may_be_copy=False)
        if counts[-1].any() and len(levels):
            yield from self._by_blanks()
        if is_measurement:
            yield from self._imputed_by_class()
        if is_number and len(levels) > 2 and levels[0] == 0:
            if self._is_one_class(dosed := self.classes - counts[-1] - counts[0]):
                # The 0 may stand for a blank, as it does in an age at diagnosis. In an amount, such
                # as a dose, it is a real value.
                is_blank = 0 in self.column.set_apart and not names_an_amount(self.column.name)
                yield Action.ASK if is_blank else Action.NAME, self._describe("more than 0", dosed)
        elif not is_measurement:
            nearly_pure = counts[:-1].min(axis=1) * 15 < counts[:-1].max(axis=1)
            for at in np.flatnonzero(nearly_pure):
                if self._is_one_class(counts[at]):
                    yield Action.NAME, self._describe(show_value(levels[at]), counts[at])

    def _separation(self, is_score: bool, *, may_be_copy: bool) -> Iterator[tuple[Action, str]]:
        if (accuracy := self._balanced_accuracy()) < _DOUBTFUL:
            return
        fewest, rows = self.classes.min(), self.classes.sum()
        copies = may_be_copy and len(self.levels) <= fewest and accuracy >= _COPY
        defines = min(fewest, rows / 4) >= _ENOUGH_PATIENTS and accuracy >= _DEFINITION
        action = Action.ASK if is_score else Action.LEAVE_OUT
        evidence = f"alone it predicts {self.outcome.name} in {rows:,} training patients"
        yield (
            action if copies or defines else Action.NAME,
            f"{evidence}, with {accuracy:.0%} balanced accuracy",
        )

    def _by_blanks(self) -> Iterator[tuple[Action, str]]:
        """The signs that having a value, or being blank, predicts the outcome."""
        blank, recorded = self.counts[-1], self.classes - self.counts[-1]
        # A tick box records an ordinary sign or treatment, and its blanks mean no.
        is_tick = len(self.levels) == 1 and is_tick_box(show_value(self.levels[0]), 0, 1)
        if self._is_one_class(recorded):
            yield Action.NAME if is_tick else Action.LEAVE_OUT, self._describe("a value", recorded)
        shares = blank / self.classes
        lead = (1 + np.ptp(shares)) / 2 - _BLANKS_ACCURACY
        error = math.sqrt((shares * (1 - shares) / self.classes).sum()) / 2
        if not is_tick and (lead >= 0 or self._is_one_class(blank)):
            evidence = (
                f"it is blank for {shares[1]:.0%} of positives and {shares[0]:.0%} of negatives"
            )
            yield Action.LEAVE_OUT if lead >= error else Action.NAME, evidence

    def _complete_cases(self) -> _Crosstab:
        """The same table without the rows that have a missing value or a rare category."""
        counts = self.counts.copy()
        counts[-1] = 0
        if self.column.kind == "category":
            counts[:-1][self.levels == self.column.other] = 0
        return replace(self, counts=counts, classes=counts.sum(axis=0))

    def _balanced_accuracy(self) -> float:
        """How well this column alone predicts the outcome: by one cut-off, or value by value."""
        shares = self.counts / self.classes
        # Each row is left out of its own prediction, or a rare value would always be right.
        lead = (self.counts - 1) / self.classes - shares[:, ::-1]
        accuracy = 0.5 + (shares * np.sign(lead.round(12))).sum() / 4
        if self.column.kind == "number" and len(self.levels):
            lean = shares[:, 1] - shares[:, 0]
            below = np.cumsum(lean[:-1])
            by_cut = (np.abs(below) + np.abs(below[-1] - below)).max() + abs(lean[-1])
            accuracy = max(accuracy, 0.5 + by_cut / 4)
        return float(accuracy)

    def _is_one_class(self, rows: np.ndarray) -> bool:
        """Whether these two counts hold much of one class, and almost none of the other."""
        other = int(rows.argmin())
        usual = self.classes[other] / self.classes.sum()
        # Many honest values, such as a young age, occur only in the larger class. So a value must
        # cover more of the larger class than of the smaller one.
        covered = rows.max() / self.classes[1 - other]
        pure = covered >= (0.05 if usual > 0.5 else 0.25) and rows[other] <= rows.sum() * usual / 20
        # A small table cannot give a tiny p-value, so less is asked of a value that covers a third
        # of the smaller class.
        needed = math.log(1e-3) if covered >= 1 / 3 and usual > 0.5 else _TOO_UNLIKELY
        return pure and _log_p(rows, other, usual) < needed

    def _imputed_by_class(self) -> Iterator[tuple[Action, str]]:
        """Signs of imputation by class: a frequent value in one class, unlike its neighbours."""
        counts, totals = self.counts[:-1], self.counts[:-1].sum(axis=1)
        piles = np.flatnonzero((totals >= 10) & (counts.min(axis=1) * 2.5 < totals))
        # The lowest and highest values are skipped, since they may be the limits of an assay.
        piles = piles[(piles > 0) & (piles < len(totals) - 1)]
        piles = piles[totals[piles] > 1.5 * np.minimum(totals[piles - 1], totals[piles + 1])]
        chances = {at: self._pile_log_p(at) for at in piles[np.argsort(-totals[piles])[:10]]}
        if not (found := [at for at, chance in chances.items() if chance < _UNLIKELY]):
            return
        # Imputation by class makes one pile for each class, and these are the commonest values.
        common = [at for at in found if (totals > totals[at]).sum() < 3]
        paired = len({counts[at].argmax() for at in common}) == 2
        pure = [at for at in found if not counts[at].min()]
        plain = any(chances[at] < _TOO_UNLIKELY for at in pure if at in common)
        if paired or pure:
            shown = (self._describe(show_value(self.levels[at]), counts[at]) for at in found[:2])
            is_certain = len(found) <= 2 and (paired or plain)
            yield Action.LEAVE_OUT if is_certain else Action.NAME, f"{listing(shown)}, {_IMPUTED}"

    def _pile_log_p(self, at: int) -> float:
        """The log p-value of the classes at one value, given the classes at nearby values."""
        counts, ends = self.counts[:-1], self.counts[:-1].sum(axis=1).cumsum()
        rows, other = counts[at].sum(), int(counts[at].argmin())
        first = np.searchsorted(ends, ends[at] - rows - max(rows, 20), side="right")
        last = np.searchsorted(ends, ends[at] + max(rows, 20)) + 1
        # Compare with the side, below or above, that is more like this value. Where the risk rises
        # steeply, it is normal for a value to have only one class.
        sides = counts[first:at], counts[at + 1 : last]
        usual = min((each[:, other].sum() + 1) / (each.sum() + 2) for each in sides)
        return _log_p(counts[at], other, usual) if counts[at, other] <= rows * usual / 2 else 0

    def _describe(self, value: str, rows: np.ndarray) -> str:
        some = f"{rows.max():,} of the" if rows.min() else "all"
        label = self.outcome.label(bool(rows.argmax()))
        return (
            f"{some} {rows.sum():,} training patients with {value} "
            f"have {self.outcome.name} = {label}"
        )


def _log_p(rows: np.ndarray, other: int, usual: float) -> float:
    """The log of Chernoff's bound on the chance of so few rows in the class `other`.

    `usual` is the share of rows that this class is expected to have.
    """
    pairs = (rows[other], usual), (rows[1 - other], 1 - usual)
    return sum(n * math.log(share * rows.sum() / n) for n, share in pairs if n)
