"""Checking a cohort: shared patients, suspect zeros, extreme values and too few patients."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ruledx.data.censored import censored_rows
from ruledx.data.checks.leaks import leak_findings
from ruledx.data.checks.twins import twin_findings
from ruledx.data.cohort import Cohort, is_measured
from ruledx.data.columns.groups import first_visits, repeats_are_chance, same_values
from ruledx.data.columns.profile import readings
from ruledx.data.schema import Finding, Schema, show_value
from ruledx.data.words import counted, listing, shell_word

# With fewer, the 95% interval of a sensitivity near 0.8 is about 0.3 wide.
ENOUGH_PATIENTS = 30


def check(train: Cohort, test: Cohort | None = None) -> list[Finding]:
    """The findings, most serious first."""
    # The two sides of a split are one table, and share its notes.
    one_table = test is None or (test.notes is train.notes and test.left_out is train.left_out)
    sides = [train] if test is None else [train, test]
    tables = [train] if one_table else sides
    features = pd.concat([side.features for side in sides], ignore_index=True)
    return [
        *(note for note in train.notes if note.kind == "leak"),
        *leak_findings(train),
        *(() if test is None else twin_findings(train, test)),
        *(_shared_patients(train, sides[-1], features) if not one_table else ()),
        *_suspect_zeros(features, train.schema),
        *_extremes(features, train.schema),
        *too_few(sides[-1], "table has" if test is None else "test rows have"),
        *(note for table in tables for note in table.notes if note.kind != "leak"),
        *_left_out(train),
        *(finding for table in tables for finding in _unlabelled(table)),
        *_repeats(sides if one_table else [train]),
    ]


def outside_range(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Which values lie beyond the training range, or are a category never seen in training."""
    outside = {}
    for column in schema.columns:
        values = features[column.name]
        if column.kind == "category":
            beyond = ~values.isin(column.categories).to_numpy()
        elif column.percentiles:
            numbers, low, high = values.to_numpy(), column.percentiles[0], column.percentiles[-1]
            ways = {each[0] for each in column.limits or ()}
            low, high = -np.inf if "<" in ways else low, np.inf if ">" in ways else high
            beyond = (numbers < low) | (numbers > high)
            for (sign, limit), rows in censored_rows(numbers):
                beyond[rows] = limit > high if ">" in sign else limit < low
        else:
            beyond = np.True_
        outside[column.name] = beyond & is_measured(values, column)
    return pd.DataFrame(outside, index=features.index)


def _shared_patients(train: Cohort, test: Cohort, features: pd.DataFrame) -> Iterator[Finding]:
    labels = test.features.index
    shared = np.zeros(len(test), dtype=bool)
    if labels.name is not None:  # ids, not row numbers
        labels = labels.astype(str)
        known = train.features.index.astype(str)
        shared = labels.isin(known) | first_visits(labels).isin(known)
        shared |= labels.isin(first_visits(known))
        shared &= ~labels.str.fullmatch(r"row \d+")
    patterns = same_values(features)
    twins = np.isin(patterns[len(train) :], patterns[: len(train)])
    if twins.any() and not repeats_are_chance(features, patterns):
        shared |= twins
    if shared.any():
        yield Finding(
            "overlap",
            f"{shared.sum():,} of the {len(test):,} test patients in {test.name} are also in the "
            f"training file, with the same id or values: {listing(labels[shared], 5)}. "
            "Their scores are too high; remove them from one file.",
        )


def _suspect_zeros(features: pd.DataFrame, schema: Schema) -> Iterator[Finding]:
    zeros = {
        c.name: int((features[c.name] == 0).sum()) for c in schema.columns if c.zero == "suspect"
    }
    if zeros:
        where = listing((f"{name} ({rows:,})" for name, rows in zeros.items()), 30)
        options = " ".join(f"--zero-missing {shell_word(name)}" for name in list(zeros)[:30])
        yield Finding(
            "suspect_zeros",
            f"Zeros look like missing values in {where}, so they are not shown as low readings. "
            f"To read them as missing values: {options}",
            tuple(zeros),
        )


def _extremes(features: pd.DataFrame, schema: Schema) -> Iterator[Finding]:
    for column in schema.columns:
        if column.kind == "number" and len(odd := _implausible(readings(features[column.name]))):
            ends = listing(dict.fromkeys(show_value(value) for value in (odd[0], odd[-1])))
            low, high = (show_value(value) for value in column.percentiles[5::90] or (None, None))
            yield Finding(
                "extreme_values",
                f"{column.name} has {counted(len(odd), 'implausibly extreme value')}, such as "
                f"{ends}; most lie between {low} and {high}. Nothing was changed. "
                "Correct any mistake, or name a code for a missing value with --missing.",
                (column.name,),
            )


def _implausible(numbers: np.ndarray) -> np.ndarray:
    """Those of these sorted readings that look like typing errors or codes.

    Laboratory values have long tails, so distance is measured in ratios, not in differences.
    """
    negative, positive = numbers[numbers < 0], numbers[numbers > 0]
    if len(positive) < 20 or len(np.unique(positive[:: len(positive) // 1000 + 1])) < 5:
        return numbers[:0]
    low, high = positive[len(positive) // 20], positive[-1 - len(positive) // 20]
    margin = max((high / low) ** 2, 3)
    above = positive > min(high * margin, _before_a_jump(positive))
    # In a quantity that can be negative, small and negative values are plausible.
    one_sided = high < 10 * low and len(negative) < len(positive) / 20
    below = positive < low / margin if one_sided else np.zeros(len(positive), dtype=bool)
    is_code = (
        len(negative) > 0 and negative[0] == negative[-1] and (one_sided or _is_nines(-negative[0]))
    )
    odd_sign = negative if is_code or (one_sided and high < 4 * low) else negative[:0]
    return np.concatenate([odd_sign, positive[below | above]])


def _before_a_jump(positive: np.ndarray) -> float:
    """The last reading before a jump to a code such as 999, or to five times as much."""
    upper = positive[len(positive) // 2 :]
    jumps = upper[1:] > 5 * upper[:-1]
    jumps[: -max(len(positive) // 20, 1)] = False  # only the highest 5% can be errors
    if _is_nines(upper[-1]):
        jumps |= (upper[1:] == upper[-1]) & (upper[1:] > 2 * upper[:-1])
    return float(upper[jumps.argmax()]) if jumps.any() else np.inf


def _is_nines(number: float) -> bool:
    return number in (9, 99, 999, 9999, 99999, 99.9, 999.9)


def too_few(cohort: Cohort, subject: str) -> Iterator[Finding]:
    outcome = cohort.schema.outcome
    for positive, kind, measure in (
        (True, "positive", "sensitivity"),
        (False, "negative", "specificity"),
    ):
        rows = cohort.groups[cohort.outcomes == positive]
        patients = len(pd.unique(rows))
        kind = kind if patients == len(rows) else f"distinct {kind}"
        if patients < ENOUGH_PATIENTS:
            yield Finding(
                "few_patients",
                f"The {subject} only {counted(patients, f'{kind} patient')} "
                f"({outcome.label(positive)}), too few for the intervals of {measure} and AUC to "
                "mean much."
                + " `ruledx benchmark` gives steadier figures from many splits."
                * ("test" in subject),
            )


def _left_out(cohort: Cohort) -> Iterator[Finding]:
    if reasons := cohort.left_out:
        columns = listing((f"{name} ({reason})" for name, reason in reasons.items()), 100)
        remedy = "" if set(reasons.values()) <= {"dropped", "empty"} else " --keep COL uses one."
        yield Finding("left_out", f"Left out: {columns}.{remedy}", tuple(reasons))


def _unlabelled(cohort: Cohort) -> Iterator[Finding]:
    if cohort.unlabelled:
        rows = counted(cohort.unlabelled, "row")
        yield Finding("unlabelled", f"Left out {rows} of {cohort.name} with no outcome.")


def _repeats(sides: Sequence[Cohort]) -> Iterator[Finding]:
    if any(note.kind == "repeats" for note in sides[0].notes):
        return
    groups = np.concatenate([side.groups for side in sides])
    if repeats := len(groups) - len(pd.unique(groups)):
        yield Finding(
            "repeats",
            f"Found {counted(repeats, 'row')} with the same values or id as an earlier one. "
            "Such duplicates stay on one side of every split.",
        )
