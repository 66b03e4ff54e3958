"""Test patients with a twin in training: a row much nearer than chance, with the same outcome."""

import math
from collections.abc import Iterator

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Finding

_TEST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 150, 40, 400_000
_FEWEST_ROWS, _FEWEST_COLUMNS, _FEWEST_LEVELS = 50, 3, 12
# Distances are compared at this quantile, since not every patient has a twin.
_QUANTILE = 0.3
# Distances, as a share of those by chance. Real tables of distinct patients give 0.75 to 1.
_NEARER, _FAR_NEARER = 0.8, 0.6
_NEIGHBOURS = slice(10, 30)


def twin_findings(train: Cohort, test: Cohort) -> Iterator[Finding]:
    if has_twins(train, test):
        yield Finding(
            "twins",
            "Many test patients have a twin among the training patients, far nearer than chance "
            "allows, and no column says why. If one person has several rows, the scores are too "
            "high. Add a column that tells people apart, and name it with --id.",
        )


def has_twins(train: Cohort, test: Cohort) -> bool:
    # Flags and counts are often equal by nature, so only measurements are compared.
    names = [
        column.name
        for column in sorted(train.schema.columns, key=lambda column: column.name.casefold())
        if len(set(column.percentiles[::5])) >= _FEWEST_LEVELS and (column.missing_share or 0) < 0.3
    ][:_MOST_COLUMNS]
    if len(names) < _FEWEST_COLUMNS or len(train) < _FEWEST_ROWS:
        return False
    random = np.random.default_rng(0)
    tested = random.permutation(len(test))[:_TEST_ROWS]
    trained = random.permutation(len(train))[: _MOST_CELLS // len(names)]
    sides = (test.features, tested), (train.features, trained)
    columns = (np.concatenate([side[name].to_numpy()[at] for side, at in sides]) for name in names)
    real = np.array([_ranks(values, random) for values in columns])
    squares = _squared_distances(real, len(tested))
    by_chance = _squared_distances(_made_up(real, random), len(tested))
    found, usual = (
        np.quantile(each.min(axis=1).clip(0), _QUANTILE) for each in (squares, by_chance)
    )
    if usual < 1e-3 or (nearness := math.sqrt(found / usual)) > _NEARER:
        return False
    differs = test.outcomes[tested, None] != train.outcomes[trained]
    nearest = np.argpartition(squares, [0, _NEIGHBOURS.start, _NEIGHBOURS.stop], axis=1)
    of_twins = np.take_along_axis(differs, nearest[:, :1], axis=1).sum()
    # A person with very many rows fills the neighbourhood too.
    others = (
        differs
        if nearness < _FAR_NEARER
        else np.take_along_axis(differs, nearest[:, _NEIGHBOURS], axis=1)
    )
    of_others = others.mean(axis=1).sum()
    # Where any neighbour foretells the outcome, twins add little to a score.
    matters = of_others > 0.4 * differs.mean(axis=1).sum()
    return bool(matters and of_twins < of_others - max(of_others * 0.4, 2 * math.sqrt(of_others)))


def _ranks(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As z-scores. A missing value gets a random one, so that it makes no two rows alike."""
    if 0 < (missing := np.isnan(values)).sum() < len(values):
        values[missing] = random.choice(values[~missing], missing.sum())
    _, level, rows = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (rows.cumsum() - rows / 2).astype(np.float32)[level]
    return (ranks - ranks.mean()) / (ranks.std() or 1)


def _made_up(real: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Patients with the same values in each column and the same correlations, but no twins."""
    spreads, axes = np.linalg.eigh(real @ real.T / real.shape[1])
    normal = (axes * np.sqrt(spreads.clip(0))) @ random.standard_normal(real.shape, np.float32)
    made_up = np.empty_like(real)
    np.put_along_axis(made_up, normal.argsort(axis=1), np.sort(real, axis=1), axis=1)
    return made_up


def _squared_distances(points: np.ndarray, tested: int) -> np.ndarray:
    """From each of the first points of [columns, points] to each of the others."""
    lengths = (points**2).sum(axis=0)
    squares = -2 * points[:, :tested].T @ points[:, tested:]
    squares += lengths[tested:]
    squares += lengths[:tested, None]
    return squares
