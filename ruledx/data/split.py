"""Seeded, stratified splits that keep copies and one patient's visits on one side."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.training import learn
from ruledx.errors import RuledxError

# A split needs this many patients in each class: one to test, and enough to cross-validate.
FEWEST_PATIENTS = 5
# Fitting needs this many patients in each class, since LightGBM is tuned on three folds.
FEWEST_TO_FIT = 3


def split(cohort: Cohort, *, test_share: float = 0.2, seed: int) -> tuple[Cohort, Cohort]:
    """Training and test rows. The schema of both describes the training rows alone."""
    if not 0 < test_share < 1:
        raise RuledxError(f"The test share must lie between 0 and 1; got {test_share}.")
    groups, sizes = _class_sizes(cohort, FEWEST_PATIENTS, "a split")
    rows = math.ceil(round(test_share * len(cohort), 6))
    positives = round(rows * float(cohort.outcomes.mean()))
    part = _assign(sizes, [np.array([rows - positives, positives])], seed)
    return parts(cohort, part[groups] != 0, part[groups] == 0)


def folds(cohort: Cohort, n: int, seed: int) -> Iterator[tuple[Cohort, Cohort]]:
    """Like `split`, `n` times, so that every row is tested once."""
    if n < 2:
        raise RuledxError(f"Cross-validation needs at least 2 folds; got {n}.")
    groups, sizes = _class_sizes(cohort, n, f"{n} folds")
    negatives, positives = sizes.sum(axis=0)
    quotas = [np.array([(negatives + k) // n, (positives + n - 1 - k) // n]) for k in range(n - 1)]
    fold = _assign(sizes, quotas, seed)[groups]
    return (parts(cohort, fold != k, fold == k) for k in range(n))


def sample(cohort: Cohort, size: int | None, seed: int) -> Cohort:
    """A stratified sample in file order. With one seed, a larger sample contains a smaller one."""
    if size is None or size >= len(cohort):
        return cohort
    truth = np.zeros(len(cohort), dtype=bool) if cohort.truth is None else cohort.truth
    random, place = np.random.default_rng(seed), np.zeros(len(cohort))
    for side in (truth, ~truth):
        rank = random.permutation(side.sum())
        # One patient of each class comes first.
        place[side] = np.where(rank == 0, 0, (rank + 0.5) / max(len(rank), 1))
    return cohort.take(np.sort(np.argsort(place, kind="stable")[:size]))


def resample(cohort: Cohort, seed: int) -> np.ndarray:
    """The positions of a bootstrap sample: people drawn with replacement, each with all rows."""
    groups, sizes = _class_sizes(cohort, FEWEST_PATIENTS, "a bootstrap")
    random = np.random.default_rng(seed)
    while True:
        times = np.bincount(random.integers(len(sizes), size=len(sizes)), minlength=len(sizes))
        if np.count_nonzero(sizes[times > 0], axis=0).min() >= FEWEST_TO_FIT:
            return np.repeat(np.arange(len(cohort)), times[groups])


def _class_sizes(cohort: Cohort, fewest: int, purpose: str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and how many negative and positive rows each group has."""
    groups, distinct = pd.factorize(cohort.groups)
    sizes = np.bincount(2 * groups + cohort.outcomes, minlength=2 * len(distinct)).reshape(-1, 2)
    outcome = cohort.schema.outcome
    for positive in (True, False):
        column = sizes[:, int(positive)]
        if (patients := np.count_nonzero(column)) < fewest:
            repeats = f" (in {column.sum()} rows)" if column.sum() > patients else ""
            raise RuledxError(
                f"Too few {'positive' if positive else 'negative'} patients for {purpose}: "
                f"{cohort.name} has {patients}{repeats} with {outcome.name} = "
                f"{outcome.label(positive)}, and {fewest} are needed. "
                "Add patients, or check --positive."
                + "".join(f" {note.message}" for note in cohort.notes if note.kind == "repeats")
            )
    return groups, sizes


def _assign(sizes: np.ndarray, quotas: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """Assign each group to a part. There is a part for each quota, and a last one for the rest."""
    order = np.random.default_rng(seed).permutation(len(sizes))
    sizes, rest = sizes[order], len(quotas)
    part = np.full(len(sizes), -1)
    # Every part first gets one group of each class, so that no part has only one class.
    for side in (1, 0):
        for k in range(rest + 1):
            if not sizes[part == k, side].any():
                free = (part < 0) & (sizes[:, side] > 0)
                fits = free & _within(sizes, quotas[k]) if k < rest else free
                part[np.argmax(fits if fits.any() else free)] = k
    for k, quota in enumerate(quotas):
        room = np.maximum(quota - sizes[part == k].sum(axis=0), 0)
        waiting = np.flatnonzero(part < 0)
        while len(waiting := waiting[_within(sizes[waiting], room)]):
            count = _within(sizes[waiting].cumsum(axis=0), room).sum()
            taken, waiting = waiting[:count], waiting[count:]
            part[taken] = k
            room -= sizes[taken].sum(axis=0)
    assigned = np.empty_like(part)
    assigned[order] = np.where(part < 0, rest, part)
    return assigned


def _within(sizes: np.ndarray, room: np.ndarray) -> np.ndarray:
    return (sizes[:, 0] <= room[0]) & (sizes[:, 1] <= room[1])


def parts(cohort: Cohort, learned: np.ndarray, tested: np.ndarray) -> tuple[Cohort, Cohort]:
    """Training and test rows, given as masks or positions. The training rows set the schema."""
    train, test = learn(cohort.take(learned), cohort.take(tested))
    return train, test
