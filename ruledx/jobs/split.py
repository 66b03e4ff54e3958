"""Training and test patients, chosen in the same way by every job."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ruledx.data.checks.check import check
from ruledx.data.checks.leaks import without_leaks
from ruledx.data.checks.shift import compare_patients
from ruledx.data.cohort import Cohort
from ruledx.data.load import DEMO_TABLE, Source, load_cohort, load_patients
from ruledx.data.schema import Finding
from ruledx.data.split import folds, split
from ruledx.jobs.options import MineOptions
from ruledx.rules.rule_set import RuleSet

# Of the training rows, so that the validation and test parts are the same size.
_VALIDATION_SHARE = 0.25
_RULES_RECOUNTED = 20
_SEEDS = 2**31


@dataclass(frozen=True)
class Split:
    # The data, and then the test file if there is one.
    tables: list[Cohort]
    train: Cohort
    test: Cohort


def load_split(
    data: Source | None,
    test: Source | None,
    options: MineOptions,
    stored: RuleSet | None = None,
    *,
    validation: bool = False,
) -> Split:
    """With `validation`, a part of the training rows replaces the test rows, which stay unused.

    `stored` rules are from a version that read the table differently, and it is read as they need.
    """
    readings = [whole := load_cohort(data, options)]
    if stored is not None:
        source = DEMO_TABLE if data is None else data
        again = load_patients(source, stored.schema, options, need_truth=True)
        # That version may also have kept other rows together.
        readings = [replace(again, groups=whole.groups)] * (len(again) == len(whole)) + [again]
    for cohort in readings:
        given = (
            [] if test is None else [load_patients(test, cohort.schema, options, need_truth=True)]
        )
        train, held_out = (cohort, *given) if given else split(cohort, seed=options.seed)
        if validation:
            train, held_out = split(train, test_share=_VALIDATION_SHARE, seed=options.seed)
        if stored is None or were_mined_from(stored, train):
            break
    if stored is None:
        train, held_out, cohort = without_leaks(train, held_out, cohort)
    if given and not validation:
        shifts = compare_patients(held_out, held_out.schema.names, options.keep)
        held_out = replace(held_out, notes=(*shifts, *held_out.notes))
    return Split([cohort, *given], train, held_out)


def check_split(
    train: Cohort, test: Cohort | None, options: MineOptions, *, many_splits: bool = False
) -> list[Finding]:
    """The data checks, and those of any given rules."""
    given = options.rules.findings(train, many_splits=many_splits) if options.rules else ()
    return [*given, *check(train, test)]


def were_mined_from(rules: RuleSet, train: Cohort) -> bool:
    """Equal percentiles show it even if a rule was edited. Without them, the counts must."""
    columns = set(rules.schema.columns)
    if columns <= set(train.schema.columns) and any(column.percentiles for column in columns):
        return True
    some = replace(rules, rules=rules.rules[:_RULES_RECOUNTED])
    return some.count(train.features, train.outcomes) == [rule.counts for rule in some]


def seeds_from(seed: int, count: int) -> list[int]:
    """`seed` and further ones, drawn at random so that those of seed 0 and seed 1 differ."""
    return [seed, *np.random.default_rng(seed).integers(_SEEDS, size=count - 1).tolist()]


def repeated_splits(
    cohort: Cohort,
    rounds: int,
    seed: int,
    *,
    test_share: float = 0.2,
    fold_count: int | None = None,
) -> Iterator[tuple[Cohort, Cohort, int]]:
    """Training rows, test rows and seed. The first random split is the one of `ruledx run`."""
    for each in seeds_from(seed, rounds):
        if fold_count:
            yield from ((*pair, each) for pair in folds(cohort, fold_count, each))
        else:
            yield *split(cohort, test_share=test_share, seed=each), each
