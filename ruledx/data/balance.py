"""Oversampling of the smaller class."""

from __future__ import annotations

import numpy as np

from ruledx.data.cohort import Cohort


def oversample(cohort: Cohort, seed: int) -> Cohort:
    truth = cohort.outcomes
    few = np.flatnonzero(truth == (truth.mean() < 0.5))
    extra = np.random.default_rng(seed).choice(few, len(truth) - 2 * len(few))
    return cohort.take(np.concatenate([np.arange(len(truth)), extra]))
