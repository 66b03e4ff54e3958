"""Checking a cohort: shared patients, suspect zeros, extreme values and too few patients."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ruledx.data.censored import censored_rows
from ruledx.data.checks.leaks import leak_findings
from ruledx.data.cohort import Cohort, is_measured
from ruledx.data.columns.profile import readings
from ruledx.data.people.rows import first_visits, repeats_are_chance, same_values
from ruledx.data.people.twins import twin_findings
from ruledx.data.schema import Finding, Schema, show_value
from ruledx.messages import counted, listing
from ruledx.shell import shell_word

# With fewer patients than this in a class, the 95% interval of a sensitivity near 0.8 is more than
# about 0.3 wide.
ENOUGH_PATIENTS = 30


def check(train: Cohort, test: Cohort | None = None) -> list[Finding]:
    """Everything that the user should know about these patients, the most serious first."""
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
        *pile_findings(train),
        *_suspect_zeros(features, train.schema),
        *_extremes(features, train.schema),
        *too_few(sides[-1], "table has" if test is None else "test rows have"),
        *(note for table in tables for note in table.notes if note.kind != "leak"),
        *_left_out(train),
        *(finding for table in tables for finding in _unlabelled(table)),
    ]


def outside_range(features: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """Which values lie beyond the training range, or are a category never seen in training."""
    outside = {}
    for column in schema.columns:
        values = features[column.name]
        if column.kind == "category":
            beyond = ~values.isin(column.categories).to_numpy()
        elif column.percentiles:
            numbers = values.to_numpy(float)
            low, high = column.percentiles[0], column.percentiles[-1]
            ways = {each[0] for each in column.limits or ()}
            low, high = -np.inf if "<" in ways else low, np.inf if ">" in ways else high
            beyond = (numbers < low) | (numbers > high)
            beyond &= ~np.isin(numbers, column.piles or ())
            for reading, rows in censored_rows(values):
                beyond[rows] = reading.limit > high if reading.is_above else reading.limit < low
        else:
            beyond = np.True_
        outside[column.name] = beyond & is_measured(values, column)
    return pd.DataFrame(outside, index=features.index)


def _shared_patients(train: Cohort, test: Cohort, features: pd.DataFrame) -> Iterator[Finding]:
    labels = test.features.index
    shared = np.zeros(len(test), dtype=bool)
    if labels.name is not None:  # The index has a name only if it holds ids, and not row numbers.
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


def pile_findings(train: Cohort) -> Iterator[Finding]:
    for column in train.schema.columns:
        for pile in column.piles or ():
            values, shown = train.features[column.name].to_numpy(float), show_value(pile)
            own = train.outcomes[values == pile]
            others = train.outcomes[~np.isin(values, column.set_apart) & ~np.isnan(values)]
            effect = "It shows no plain effect, so it gets no rule"
            if pile in (column.predictive or ()):
                shares = f"{own.mean():.0%} of those are positive, against {others.mean():.0%}"
                effect = f"{shares} of the rest, so it may get its own rule"
            yield Finding(
                "piles",
                f"{column.name} = {shown} stands apart from the readings in "
                f"{counted(len(own), 'training row')}, and joins no range. {effect}; to make it "
                f"missing, write {shown} under `missing` for {column.name}. "
                "`ruledx dictionary` drafts a file for such entries.",
                (column.name,),
            )


def _extremes(features: pd.DataFrame, schema: Schema) -> Iterator[Finding]:
    for column in (column for column in schema.columns if column.percentiles):
        if len(odd := _implausible(readings(features[column.name], column))):
            ends = listing(dict.fromkeys(f"{value:.6g}" for value in (odd[0], odd[-1])))
            low, high = column.percentiles[5::90]
            yield Finding(
                "extreme_values",
                f"{column.name} has {counted(len(odd), 'extreme value')}, such as {ends}, where "
                f"most lie between {low:.6g} and {high:.6g}. Implausibly extreme values are used "
                "as they are, so correct any mistake, or name a code with --missing.",
                (column.name,),
            )


def _implausible(numbers: np.ndarray) -> np.ndarray:
    """The readings, among these sorted ones, that look like typing errors.

    Laboratory values have long tails, so distance is measured in ratios, not in differences.
    """
    positive = numbers[numbers > 0]
    if len(positive) < 20 or len(np.unique(positive[:: len(positive) // 1000 + 1])) < 5:
        return numbers[:0]
    top = positive[-1 - len(positive) // 20 :]
    low, high = positive[len(positive) // 20], top[0]
    margin = max((high / low) ** 2, 3)
    before_jump = top[:-1][top[1:] > 5 * top[:-1]].min(initial=np.inf)
    odd = numbers > min(high * margin, before_jump)
    # In a quantity that can be negative, small and negative values are plausible.
    if high < 10 * low and (numbers < 0).sum() < len(positive) / 20:
        odd |= (numbers != 0) & (numbers < low / margin) & ((numbers > 0) | (high < 4 * low))
    return numbers[odd]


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
