"""Training and test patients, chosen in the same way by every job."""

from collections.abc import Iterator
from dataclasses import replace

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

# This share of the training rows makes the validation part as large as the test part.
_VALIDATION_SHARE = 0.25
_RULES_RECOUNTED = 20
_SEEDS = 2**31


def load_split(
    data: Source | None,
    test: Source | None,
    options: MineOptions,
    stored: RuleSet | None = None,
    *,
    validation: bool = False,
) -> list[Cohort]:
    """The training rows, the test rows, all of `data`, and all of `test` if it is given.

    With `validation`, a part of the training rows replaces the test rows, which stay unused.
    With `stored` rules, the table is read by their columns, in place of today's guesses.
    """
    whole = load_cohort(data, options)
    if stored is not None:
        source = DEMO_TABLE if data is None else data
        again = load_patients(source, stored.schema, options, need_truth=True)
        # Rules do not say who is one person. Reading by them finds --id and copies, and a column
        # that identifies people has to be guessed again.
        by_column = any(note.kind == "repeats" and note.columns for note in whole.notes)
        same_rows = len(again) == len(whole)
        whole = replace(again, groups=whole.groups) if by_column and same_rows else again
    given = [] if test is None else [load_patients(test, whole.schema, options, need_truth=True)]
    train, held_out = (whole, *given) if given else split(whole, seed=options.seed)
    if validation:
        train, held_out = split(train, test_share=_VALIDATION_SHARE, seed=options.seed)
    if stored is None:
        train, held_out, whole = without_leaks(train, held_out, whole)
    if given and not validation:
        shifts = compare_patients(held_out, held_out.schema.names, options.keep)
        held_out = replace(held_out, notes=(*shifts, *held_out.notes))
    return [train, held_out, whole, *given]


def check_split(
    train: Cohort, test: Cohort | None, options: MineOptions, *, many_splits: bool = False
) -> list[Finding]:
    """The findings about the data, and about the user's own rules if there are any."""
    given = options.rules.findings(train, many_splits=many_splits) if options.rules else ()
    return [*given, *check(train, test)]


def were_mined_from(rules: RuleSet, train: Cohort) -> bool:
    """Whether the rules came from these training rows.

    Equal percentiles show that, even if a rule was edited. Otherwise the rules' counts must agree.
    """
    columns = set(rules.schema.columns)
    if columns <= set(train.schema.columns) and any(column.percentiles for column in columns):
        return True
    some = replace(rules, rules=rules.rules[:_RULES_RECOUNTED])
    return some.count(train.features, train.outcomes) == [rule.counts for rule in some]


def seeds_from(seed: int, count: int) -> list[int]:
    """`seed` and further seeds. Those are random, so that seed 0 and seed 1 share none."""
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
