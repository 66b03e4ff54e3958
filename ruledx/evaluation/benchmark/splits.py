"""The splits that every model of a comparison shares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.split import folds, sample, split
from ruledx.evaluation.benchmark.options import BenchmarkOptions

_SEEDS = 2**31


def splits(
    cohort: Cohort, options: BenchmarkOptions, seed: int
) -> Iterator[tuple[Cohort, Cohort, int]]:
    """Training rows, test rows and seed. The first random split is the one of `ruledx run`."""
    rounds = (options.repeats or 1) if options.folds else options.split_count
    # Drawn, not counted up, so that neighbouring seeds share no split.
    for each in [seed, *np.random.default_rng(seed).integers(_SEEDS, size=rounds - 1).tolist()]:
        if options.folds:
            pairs: Iterable[tuple[Cohort, Cohort]] = folds(cohort, options.folds, each)
        else:
            pairs = [split(cohort, test_share=options.held_share, seed=each)]
        for train, test in pairs:
            yield train, sample(test, options.limit, each), each
