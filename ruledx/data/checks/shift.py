"""Comparing new patients with the training patients, to find another unit, coding or case mix."""

import math
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ruledx.data.censored import censored_rows
from ruledx.data.cohort import Cohort, is_measured
from ruledx.data.columns.profile import readings
from ruledx.data.schema import Column, Finding, folded, show_value
from ruledx.data.text import name_key
from ruledx.errors import DataWarning, RuledxError
from ruledx.messages import listing, quote
from ruledx.shell import shell_word

# Fewer readings than this say too little about their distribution.
_FEWEST_ROWS = 5
# A warning is worked out from a sample of this many rows, so that prediction stays fast.
_ROWS_FOR_A_WARNING = 2000
# A share of patients must differ from training by this much to be worth reporting.
_NOTABLE = 0.1
_TURNS = "A verdict that such a value could turn is flagged."
_DIFFER = "So these patients differ from the training patients."
# Two units usually differ by a factor of about 2.3 (pounds and kilograms, or inches and
# centimetres), or by a factor of over 6.5 (mg/dL and mmol/L).
_SMALL_FACTOR, _LARGE_FACTOR = math.log(2.3), math.log(6.5)


@dataclass(frozen=True)
class _Comparison:
    description: str
    is_shifted: bool = False
    is_another_coding: bool = False


def compare_patients(new: Cohort, used: Collection[str], keep: Collection[str]) -> list[Finding]:
    """Findings on how the `used` columns differ from training.

    A column that seems to have another unit or coding is an error, unless `keep` names it.
    """
    kept = set(map(name_key, keep))
    unlike, findings = {}, []
    for column in (each for each in new.schema.columns if each.name in used):
        name, values = column.name, new.features[column.name]
        missing, usual = ~is_measured(values, column), column.missing_share
        if missing.mean() >= (usual or 0) + _NOTABLE and not column.is_tick_box:
            share = f"{missing.mean():.0%}" + (
                "" if usual is None else f"; {usual:.0%} in training"
            )
            message = f"A value is missing in {name} for {missing.sum():,} ({share}). {_TURNS}"
            findings.append(Finding("missing_values", message, (name,)))
        found = _compared(column, values)
        if found.is_another_coding and name_key(name) not in kept:
            unlike[name] = f"{quote(name)} has {found.description}."
        elif found.is_another_coding or found.is_shifted:
            message = f"In {new.name}, {name} has {found.description}. {_DIFFER}"
            findings.append(Finding("shift", message, (name,)))
    if unlike:
        unseen = (note for note in new.notes if note.kind == "unseen_categories")
        facts = [
            *unlike.values(),
            *(x.message for x in folded(unseen) if unlike.keys() & x.columns),
        ]
        options = " ".join(f"--keep {shell_word(name)}" for name in list(unlike)[:20])
        raise RuledxError(
            f"{new.name} seems to use another unit or coding than the training patients. "
            f"{' '.join(facts[:20])} Write the values as in training, or if they are right as "
            f"they are, add: {options}"
        )
    return findings


def warn_of_another_coding(features: pd.DataFrame, columns: Iterable[Column]) -> None:
    """Warn of another unit or coding. A fitted model's methods use this, and do not stop."""
    some = features.iloc[:: len(features) // _ROWS_FOR_A_WARNING + 1]
    for column in columns:
        if (found := _compared(column, some[column.name])).is_another_coding:
            fact = f"{quote(column.name)} has {found.description}."
            warnings.warn(f"{fact} Is it another unit or coding?", DataWarning, stacklevel=4)


def seems_another_unit(column: Column, value: float) -> bool:
    """Whether one reading is too far from the training patients' to be in their unit."""
    return _compared(column, pd.Series([value])).is_another_coding


def show_range(ordered: np.ndarray) -> str:
    low, middle, high = (
        show_value(float(f"{ordered[at]:.5g}")) for at in (0, len(ordered) // 2, -1)
    )
    return f"only {low}" if low == high else f"{low} to {high} (median {middle})"


def _compared(column: Column, values: pd.Series) -> _Comparison:
    if column.kind == "category":
        return _compared_categories(column, values)
    old, new = np.array(column.percentiles), readings(values, column)
    if not len(old) or not len(new):
        return _Comparison("")
    # If the cohorts are alike, the mean rank of the new readings among the old is near a half.
    rank = (old.searchsorted(new).mean() + old.searchsorted(new, "right").mean()) / 2 / len(old)
    is_far = len(new) >= _FEWEST_ROWS and abs(rank - 0.5) > max(0.12, 0.8 / math.sqrt(len(new)))
    return _Comparison(
        f"{show_range(new)}, and in training {show_range(old)}",
        is_shifted=is_far and not censored_rows(values),
        is_another_coding=_is_another_unit(old, new),
    )


def _is_another_unit(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether the new readings seem to be in another unit than the old ones.

    Illness makes readings more spread out, while another unit multiplies them all by one factor. So
    their logarithms are compared: a factor shifts these and leaves their spread unchanged.
    """
    old, new = (np.log(abs(each[each != 0])) for each in (old, new))
    if len(old) < 10 or not len(new):
        return False
    # A scale with few steps has a small spread that means little, so the spread gets a minimum.
    is_scale = len(np.unique(old)) < 10
    spread = max(_spread(old), 0.25 * is_scale)
    distance, reach = abs(new - np.median(old)), 8 * spread + 0.5
    beyond = (distance > reach).sum()
    on_the_way = (distance > reach / 2).sum() - beyond
    if beyond >= max(len(new) / 4, 3 * on_the_way, min(len(new), 3)):
        return True
    if is_scale or len(new) < _FEWEST_ROWS:
        return False
    factor, noise = abs(np.median(new) - np.median(old)), 2 / math.sqrt(min(len(new), len(old)))
    is_conversion = factor > _LARGE_FACTOR or abs(factor - _SMALL_FACTOR) < 0.15 + noise * spread
    # A marker that varies widely, such as CRP, must move further, since illness alone moves it by
    # several standard deviations.
    is_apart = factor > spread * (2.5 if spread < 0.6 else 4.5)
    same_spread = abs(_spread(new) - spread) < spread * (0.1 + noise)
    return bool(is_conversion and is_apart and (same_spread or factor > 10 * spread + 0.1))


def _spread(numbers: np.ndarray) -> float:
    """A robust standard deviation, estimated from the 10th and 90th percentiles."""
    return float(np.ptp(np.quantile(numbers, [0.1, 0.9]))) / 2.56


def _compared_categories(column: Column, values: pd.Series) -> _Comparison:
    counts = values.value_counts(sort=False).loc[lambda rows: rows > 0].rename(str)
    if not (rows := int(counts.sum())) or not column.categories:
        return _Comparison("")
    # A rules file without shares is taken to have equal ones.
    shares = column.shares or [1 / len(column.categories) for _ in column.categories]
    old, new = pd.Series(shares, column.categories, float), counts / rows
    change = new.sub(old, fill_value=0)
    unseen = change[~change.index.isin(old.index) | (change.index == column.other)].sum()
    absent = old[~old.index.isin(new.index)].sum()
    # In another coding, new categories replace old ones. This is no evidence in an ordered column,
    # where a sicker cohort has later stages, or among many categories, such as diagnoses, where
    # every cohort has some new ones.
    is_gone = absent >= _NOTABLE / 2 and (1 - min(absent, 1)) ** rows < 0.02
    is_gone &= len(old) <= 10 and not column.ranked
    before = _shares(old) if column.shares else listing(map(quote, old.index), 5)
    return _Comparison(
        f"{_shares(new)}, and in training {before}",
        is_shifted=bool(column.shares) and change.abs().max() > max(0.2, 1.5 / math.sqrt(rows)),
        is_another_coding=rows >= 3
        and (unseen > 0.9 or (is_gone and unseen > max(absent / 10, 0.02))),
    )


def _shares(shares: pd.Series) -> str:
    commonest = shares.sort_values(ascending=False, kind="stable").items()
    return listing((f"{quote(name)} ({share:.0%})" for name, share in commonest), 5)
