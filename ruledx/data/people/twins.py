"""Twins: rows far nearer to each other than chance allows, as one person's visits are."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort
from ruledx.data.people.rows import same_values
from ruledx.data.schema import Finding

# Twins are sought for a sample of rows, the probes. These limits keep the search fast.
_PROBES, _MOST_COLUMNS, _MOST_CELLS = 200, 40, 400_000
# With fewer rows, columns or distinct values, different people are often close by chance.
_FEWEST_ROWS, _FEWEST_COLUMNS, _FEWEST_LEVELS = 50, 3, 12
# Distances are compared at this quantile, since not every patient has a twin.
_QUANTILE = 0.3
# These are ratios of the distance to the nearest row to the distance expected by chance. Real
# tables of distinct patients give 0.75 to 1.
_NEARER, _FAR_NEARER = 0.8, 0.6
# A row's 10th to 30th nearest rows stand for similar patients who are not its twins.
_NEIGHBOURS = slice(10, 30)
# A row is linked to at most _LINKS twins. Above _MANY_ROWS, only _LINKED_COLUMNS are searched.
_LINKS, _MANY_ROWS, _LINKED_COLUMNS = 8, 20_000, 8


def twin_findings(train: Cohort, test: Cohort) -> Iterator[Finding]:
    sides = (with_plain_numbers(side.features) for side in (test, train))
    features = pd.concat(sides, ignore_index=True)
    rows = np.arange(len(features))
    truth = np.append(test.outcomes, train.outcomes)
    if _have_twins(features, truth, rows[: len(test)], rows[len(test) :]):
        yield Finding(
            "twins",
            "Many test patients have a twin among the training patients, far nearer than chance "
            "allows. If one person has several rows, the scores are too high. Add a column that "
            "tells people apart, and name it with --id.",
        )


def twin_groups(features: pd.DataFrame, truth: np.ndarray) -> np.ndarray | None:
    """A number for each row, shared by twins and by copies. None if there are no twins."""
    copy_of = same_values(features)
    rows = np.unique(copy_of, return_index=True)[1]
    if not _have_twins(features, truth, rows, rows):
        return None
    from scipy.sparse import coo_array, csgraph
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    points = _ranks(features[_measurements(features)].take(rows), random)
    probes, weights = points[random.permutation(len(rows))[:_PROBES]], np.ones(points.shape[1])
    for _ in range(3):  # A column gets more weight if it changes little between twins.
        nearest = KDTree(points * weights).query(probes * weights, [2])[1][:, 0]
        weights = 1 / (np.quantile(abs(probes - points[nearest]), 0.7, axis=0) + 0.02)
    if len(rows) > _MANY_ROWS:  # A k-d tree is slow with many columns.
        weights[np.argsort(-weights)[_LINKED_COLUMNS:]] = 0
    points, simulated = (
        (x * weights)[:, weights > 0] for x in (points, _simulated(points, random))
    )
    # Link each row to its nearest row, and to any other that is nearer than is usual by chance.
    reach = np.quantile(KDTree(simulated).query(simulated[:1000], [2])[0], _QUANTILE)
    distances, near = _nearest(points)
    pairs = np.nonzero(distances <= np.maximum(reach, distances[:, :1]))
    links = coo_array((np.ones(len(pairs[0])), (pairs[0], near[pairs])), (len(rows), len(rows)))
    return csgraph.connected_components(links, directed=False)[1][copy_of].astype(np.intp)


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each point, the distances to its _LINKS nearest others, and their positions.

    Among many points the search is approximate: a neighbour may be up to twice as far as the best.
    """
    from scipy.spatial import KDTree

    tree, slack = KDTree(points), int(len(points) > _MANY_ROWS)
    # Asking in the tree's own order is faster, since it stays in the processor's cache.
    found = tree.query(points[tree.indices], range(2, _LINKS + 2), eps=slack, workers=-1)
    distances, near = (each[tree.indices.argsort()] for each in found)
    return distances, near


def _have_twins(
    features: pd.DataFrame, truth: np.ndarray, probes: np.ndarray, pool: np.ndarray
) -> bool:
    """Whether the rows `probes` have twins among the rows `pool`, with the same outcome."""
    if len(names := _measurements(features)) < _FEWEST_COLUMNS or len(pool) < _FEWEST_ROWS:
        return False
    random = np.random.default_rng(0)
    probes = random.permutation(probes)[:_PROBES]
    pool = random.permutation(pool)[: _MOST_CELLS // len(names)]
    rows, place = np.unique(np.append(probes, pool), return_inverse=True)
    real, sides = _ranks(features.take(rows)[names], random), np.split(place, [len(probes)])
    squares, by_chance = (_squared_distances(x, *sides) for x in (real, _simulated(real, random)))
    found, usual = (np.quantile(x.min(axis=1).clip(0), _QUANTILE) for x in (squares, by_chance))
    if usual < 1e-3 or (nearness := math.sqrt(found / usual)) > _NEARER:
        return False
    differs = truth[probes, None] != truth[pool]
    by_distance = np.take_along_axis(differs, squares.argsort(axis=1), axis=1)
    of_twins = by_distance[:, 0].sum()
    # If twins are very near, one person's rows may also be all the neighbours. Then the twins are
    # compared with all rows instead.
    others = differs if nearness < _FAR_NEARER else by_distance[:, _NEIGHBOURS]
    of_others = others.mean(axis=1).sum()
    # If ordinary neighbours already share the outcome, twins hardly raise a test score.
    matters = of_others > 0.4 * differs.mean(axis=1).sum()
    return bool(matters and of_twins < of_others - max(of_others * 0.4, 2 * math.sqrt(of_others)))


def _measurements(features: pd.DataFrame) -> list[str]:
    """The columns to compare. Flags and counts are left out, since strangers often share them."""
    names = []
    for name in sorted(features.select_dtypes("float"), key=str.casefold):
        values = np.sort(features[name].to_numpy()[:: len(features) // 1000 + 1])
        levels = values[np.linspace(0, len(values) - 1, 21).astype(int)]
        if len(set(levels[~np.isnan(levels)])) >= _FEWEST_LEVELS and not np.isnan(levels[14]):
            names.append(name)
    return names[:_MOST_COLUMNS]


def _ranks(features: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """Standardised ranks. A missing value gets a random rank, so that it makes no rows alike."""
    ranks = features.rank(pct=True).to_numpy(np.float32, copy=True)
    ranks[np.isnan(ranks)] = random.random(np.isnan(ranks).sum())
    return (ranks - ranks.mean(axis=0)) / ranks.std(axis=0).clip(1e-9)


def _simulated(real: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Patients with the same values in each column and the same correlations, but no twins."""
    spreads, axes = np.linalg.eigh(real.T @ real / len(real))
    normal = random.standard_normal(real.shape, np.float32) @ (axes * np.sqrt(spreads.clip(0))).T
    simulated = np.empty_like(real)
    np.put_along_axis(simulated, normal.argsort(axis=0), np.sort(real, axis=0), axis=0)
    return simulated


def _squared_distances(points: np.ndarray, probes: np.ndarray, pool: np.ndarray) -> np.ndarray:
    """Squared distances, with shape [probes, pool]. A row's distance to itself is infinite."""
    lengths = (points**2).sum(axis=1)
    squares = lengths[probes, None] + lengths[pool] - 2 * points[probes] @ points[pool].T
    squares[probes[:, None] == pool] = np.inf
    return squares
