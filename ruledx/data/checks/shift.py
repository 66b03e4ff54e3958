"""New patients against the training patients: another unit or coding, or just other people."""

import math
import warnings
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from ruledx.data.censored import censored_rows
from ruledx.data.cohort import Cohort
from ruledx.data.columns.headings import names_an_age
from ruledx.data.columns.profile import readings
from ruledx.data.schema import Column, Finding, show_value
from ruledx.data.words import listing, name_key, quote, shell_word
from ruledx.errors import DataWarning, RuledxError

_FEWEST_ROWS, _ROWS_FOR_A_WARNING = 5, 2000
_MOST_CODES = 10
# The least factor between two units that is looked for: just under that of pounds and kilograms.
_FACTOR = math.log(1.9)
_DECILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
# A difference in a share of patients that is worth saying.
_NOTABLE = 0.1


def compare_patients(new: Cohort, used: Collection[str], keep: Collection[str]) -> list[Finding]:
    """How the `used` columns differ from training. Another unit or coding raises, unless kept."""
    kept = set(map(name_key, keep))
    unlike, shifted, lacking = (dict[str, str]() for _ in range(3))
    for column in (each for each in new.schema.columns if each.name in used):
        values = new.features[column.name]
        compared = _compared(column, values)
        both = _both(compared) if compared.rows else ""
        if compared.rows and compared.is_another_coding():
            (shifted if name_key(column.name) in kept else unlike)[column.name] = both
        elif compared.rows >= _FEWEST_ROWS and compared.is_shifted():
            shifted[column.name] = both
        share, usual = 1 - compared.rows / len(values), column.missing_share
        if share >= (usual or 0) + _NOTABLE and not column.is_tick_box:
            before = "" if usual is None else f"; {usual:.0%} in training"
            lacking[column.name] = f"{len(values) - compared.rows:,} ({share:.0%}{before})"
    if unlike:
        facts = " ".join(f"{quote(name)} has {both}." for name, both in list(unlike.items())[:20])
        options = " ".join(f"--keep {shell_word(name)}" for name in list(unlike)[:20])
        raise RuledxError(
            f"{new.name} seems to use another unit or coding than the training patients. {facts} "
            f"Write the values as in training, or if they are right as they are, add: {options}"
        )
    return list(_findings(new, shifted, lacking))


def warn_of_another_coding(features: pd.DataFrame, columns: Iterable[Column]) -> None:
    """For a fitted model's own methods, which leave the choice to their caller."""
    some = features.iloc[:: len(features) // _ROWS_FOR_A_WARNING + 1]
    for column in columns:
        if (compared := _compared(column, some[column.name])).rows and compared.is_another_coding():
            facts = f"{quote(column.name)} has {_both(compared)}"
            warnings.warn(f"{facts}. Is it another unit or coding?", DataWarning, stacklevel=4)


def seems_another_unit(column: Column, value: float) -> bool:
    """Whether one reading is too far from the training patients' to be in their unit."""
    compared = _Numbers(column, pd.Series([value]))
    return bool(compared.rows) and compared.is_another_coding()


def _compared(column: Column, values: pd.Series) -> "_Numbers | _Categories":
    return (_Numbers if column.kind == "number" else _Categories)(column, values)


def _both(compared: "_Numbers | _Categories") -> str:
    return f"{compared.here()}, and in training {compared.in_training()}"


def _findings(new: Cohort, shifted: dict[str, str], lacking: dict[str, str]) -> Iterator[Finding]:
    if lacking:
        columns = listing((f"{name} for {rows}" for name, rows in lacking.items()), 30)
        yield Finding(
            "missing_values",
            f"Of the {len(new):,} patients in {new.name}, a value is missing in {columns}. "
            "A verdict that such a value could turn is flagged.",
            tuple(lacking),
        )
    if shifted:
        facts = " ".join(f"{name} has {both}." for name, both in list(shifted.items())[:20])
        more = f" So do {len(shifted) - 20:,} more columns." * (len(shifted) > 20)
        message = f"The patients in {new.name} differ from the training patients. {facts}{more}"
        yield Finding("shift", message, tuple(shifted))


class _Numbers:
    def __init__(self, column: Column, values: pd.Series) -> None:
        self._column, self._old, new = column, np.array(column.percentiles), readings(values)
        self._censored = bool(censored_rows(values.to_numpy()))
        self._new = new[new != 0] if column.zero == "suspect" else new
        self.rows = len(self._new) if column.percentiles else 0

    def here(self) -> str:
        return show_range(self._new)

    def in_training(self) -> str:
        return show_range(self._old)

    def is_shifted(self) -> bool:
        """Whether the new patients' mean rank among the training patients is far from a half."""
        sides = (self._old.searchsorted(self._new, side).mean() for side in ("left", "right"))
        distance = abs(sum(sides) / 2 / len(self._old) - 0.5)
        return bool(distance > max(0.12, 0.8 / math.sqrt(self.rows))) and not self._censored

    def is_another_coding(self) -> bool:
        old, new = self._old, self._new
        levels, shares = np.unique(old, return_counts=True)
        if self._column.integer and old[-1] - old[0] <= _MOST_CODES and old[0] < _MOST_CODES:
            beyond = np.mean((new < old[0]) | (new > old[-1]))
            absent = shares[~np.isin(levels, new)].sum() / len(old)
            return _is_recoded(beyond, absent, self.rows)
        # Units differ by a factor, so sizes are compared by their logarithms.
        sizes = [np.log(np.sort(abs(each[each != 0]))) for each in (old, new)]
        return len(sizes[0]) >= 10 and len(sizes[1]) > 0 and self._is_another_unit(*sizes)

    def _is_another_unit(self, old: np.ndarray, new: np.ndarray) -> bool:
        """Sicker patients stretch one tail. Another unit moves every reading by one factor."""
        before, after = np.quantile(old, _DECILES), np.quantile(new, _DECILES)
        spread, factors = before[-1] - before[0], after - before
        least = math.log(8) if names_an_age(self._column.name) else _FACTOR
        distance = abs(new - before[2])
        absurd = (distance > max(3.5 * spread, least)) & ((new < old[1]) | (new > old[-2]))
        if spread and (
            absurd.sum() >= max(3, len(new) / 4) or (absurd & (distance > 4 * spread)).all()
        ):
            return True
        if len(new) < _FEWEST_ROWS or abs(factors[2]) < least:
            return False
        apart = after[1] > before[-1] + spread / 10 or after[-2] < before[0] - spread / 10
        one_factor = (
            np.ptp(factors)
            < 0.25 + spread * 2 / math.sqrt(max(len(new), 10)) + abs(factors[2]) / 10
        )
        return bool(one_factor and (apart or (len(new) >= 30 and abs(factors[2]) > math.log(5))))


class _Categories:
    def __init__(self, column: Column, values: pd.Series) -> None:
        self._new = values.value_counts(sort=False).loc[lambda rows: rows > 0]
        self.rows = int(self._new.sum())
        self._new /= max(self.rows, 1)
        # Older rule files have no shares.
        self._known = column.shares is not None
        even = [1 / len(column.categories) for _ in column.categories]
        self._old = pd.Series(column.shares or even, column.categories, float)
        self._new.index = self._new.index.astype(object)

    def here(self) -> str:
        return _shares(self._new)

    def in_training(self) -> str:
        return _shares(self._old) if self._known else listing(map(quote, self._old.index), 5)

    def is_shifted(self) -> bool:
        distance = self._new.sub(self._old, fill_value=0).abs().max()
        return bool(self._known and distance > max(2 * _NOTABLE, 1.5 / math.sqrt(self.rows)))

    def is_another_coding(self) -> bool:
        unseen = self._new[~self._new.index.isin(self._old.index)].sum()
        absent = self._old[~self._old.index.isin(self._new.index)].sum()
        # Of many categories, such as diagnoses, another cohort has some that are new.
        few = len(self._old) <= _MOST_CODES or unseen > 0.9
        return (few and _is_recoded(unseen, absent, self.rows)) or self._is_swapped()

    def _is_swapped(self) -> bool:
        """Whether a rare code and a common one have each taken the other's share."""
        if not self._known or list(self._old.index) not in (["0", "1"], ["1", "2"]):
            return False
        rare, now = self._old.min(), self._new.get(self._old.idxmax(), 0)
        noise = 0.03 + 2 * math.sqrt(rare * (1 - rare) / self.rows)
        return bool(self.rows >= 30 and rare <= 0.25 and abs(now - rare) < noise)


def _is_recoded(unseen: float, absent: float, rows: int) -> bool:
    """Whether new values take the place of old ones, given the share of rows of each."""
    is_gone = absent >= _NOTABLE / 2 and (1 - min(absent, 1)) ** rows < 0.02
    return bool(
        rows >= 3 and (unseen > 0.9 or (unseen >= 0.02 and is_gone and unseen > absent / 10))
    )


def show_range(ordered: np.ndarray) -> str:
    low, middle, high = (
        show_value(float(f"{ordered[at]:.5g}")) for at in (0, len(ordered) // 2, -1)
    )
    return f"only {low}" if low == high else f"{low} to {high} (median {middle})"


def _shares(shares: pd.Series) -> str:
    commonest = shares.sort_values(ascending=False, kind="stable").items()
    return listing((f"{quote(name)} ({share:.0%})" for name, share in commonest), 5)
