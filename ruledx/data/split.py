"""Seeded, stratified splits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.columns import describe


def _place(cohort: Cohort, seed: int) -> np.ndarray:
    place, rng = np.zeros(len(cohort)), np.random.default_rng(seed)
    for side in (cohort.outcomes, ~cohort.outcomes):
        place[side] = (rng.permutation(side.sum()) + 0.5) / side.sum()
    return place


def _sides(cohort: Cohort, held: np.ndarray) -> tuple[Cohort, Cohort]:
    train = cohort.take(~held)
    schema = replace(
        cohort.schema,
        columns=tuple(describe(c, train.features[c.name]) for c in cohort.schema.columns),
    )
    return replace(train, schema=schema), replace(cohort.take(held), schema=schema)


def split(cohort: Cohort, *, test_share: float = 0.2, seed: int) -> tuple[Cohort, Cohort]:
    return _sides(cohort, _place(cohort, seed) < test_share)


def folds(cohort: Cohort, n: int, seed: int) -> Iterator[tuple[Cohort, Cohort]]:
    fold = (_place(cohort, seed) * n).astype(int)
    return (_sides(cohort, fold == k) for k in range(n))


def sample(cohort: Cohort, size: int | None, seed: int) -> Cohort:
    if size is None or size >= len(cohort):
        return cohort
    return cohort.take(np.sort(np.argsort(_place(cohort, seed))[:size]))
