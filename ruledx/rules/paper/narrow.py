"""The paper's search adapted to wide tables: each restart has a few columns and round bounds."""

from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.data.schema import Column
from ruledx.rules.knowledge import obeys
from ruledx.rules.paper.encoding import ListedEncoding
from ruledx.rules.paper.problem import PaperProblem
from ruledx.rules.rule import Condition, Rule

# Restarts take these tasks in turn. Each gives the outcome to conclude (-1 for none), and the
# number of columns to search.
_TURNS = np.array([(1, 2), (0, 2), (-1, 6)])
_KEPT = 5  # This many of each restart's best rules are kept.
# Bounds are placed near these percentiles, which are closer together in the tails.
_PERCENTILES = np.array([0, 1, 2, 3, *range(5, 100, 5), 97, 98, 99, 100])


class NarrowProblem(PaperProblem):
    """Shows each restart only a few columns, since NiaARM puts about half of them into a rule."""

    def __init__(self, cohort: Cohort) -> None:
        super().__init__(cohort)
        self._bounds = [
            np.arange(max(len(feature.categories), 1), dtype=float)
            if feature.dtype == "cat"
            else _bounds(
                cohort.schema[feature.name], cohort.features[feature.name].dropna().to_numpy()
            )
            for feature in self.features
        ]
        self._encoding = ListedEncoding(self.features, self._bounds)
        pairs = zip(self.features, self._bounds, strict=True)
        self._whole = {Condition(feature.name, bounds[0], bounds[-1]) for feature, bounds in pairs}

    def prepare(self, restarts: range, rng: np.random.Generator) -> None:
        """Forget the rules found, and draw the columns of these restarts."""
        self.clear()
        outcomes, widths = _TURNS[np.array(restarts) % len(_TURNS)].T
        draws = rng.random((len(restarts), self.num_features - 1)).argsort(axis=1)
        left_out = np.column_stack([draws >= widths[:, None], outcomes < 0])
        self._fixed = self._encoding.fixed_genes(left_out, outcomes)[:, None]

    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        return super().fitness(np.where(np.isnan(self._fixed), vectors, self._fixed))

    def best(self) -> list[Rule]:
        """Each restart's rules that best separate the classes, or else have the most support."""
        archive, met = self.archive()
        support, rate = archive["support"], self.cohort.outcomes.mean()
        share = np.where(archive["outcome"] == 1, rate, 1 - rate)
        youden = (support - share * support / archive["confidence"]) / (share * (1 - share))
        order = np.lexsort((-np.where(archive["concluded"], youden, support), archive["island"]))
        islands = archive["island"][order]
        kept = order[np.arange(len(order)) - islands.searchsorted(islands) < _KEPT]
        _, distinct = np.unique(archive["key"][kept], return_index=True)
        rules = map(self._without_whole_ranges, self._decoded(met[kept[distinct]]))
        return [rule for rule in rules if rule.conditions and obeys(rule, self.cohort.schema)]

    def _without_whole_ranges(self, rule: Rule) -> Rule:
        """Drop conditions that span a whole column. They say only that it was measured."""
        if rule.outcome is None:
            return rule
        return replace(rule, conditions=tuple(c for c in rule.conditions if c not in self._whole))

    def _condition(self, position: int, low: float, high: float) -> Condition:
        """A condition that is open where it reaches a column's end, to include new extremes."""
        condition, bounds = super()._condition(position, low, high), self._bounds[position]
        if condition.categories or low == high or (low == bounds[0]) == (high == bounds[-1]):
            return condition
        return replace(condition, low=None) if low == bounds[0] else replace(condition, high=None)


def _bounds(column: Column, values: np.ndarray) -> np.ndarray:
    """The column's two ends, and between them its own cut-offs if it has any."""
    bounds = short_bounds(values)
    own = [cut for cut in column.cutoffs or bounds if bounds[0] < cut < bounds[-1]]
    return np.unique([bounds[0], *own, bounds[-1]])


def short_bounds(values: np.ndarray) -> np.ndarray:
    """The shortest number near each of some percentiles. The ends include all the values."""
    points = np.unique(
        np.percentile(values, _PERCENTILES, method="nearest") if len(values) else 0.0
    )
    reach = np.diff(points) / 2 if len(points) > 1 else np.zeros(1)
    ranges = [(points[0] - reach[0], points[0]), (points[-1], points[-1] + reach[-1])]
    near = np.minimum(reach[:-1], reach[1:])
    ranges += zip(points[1:-1] - near, points[1:-1] + near, strict=True)
    return np.unique([_shortest(float(low), float(high)) for low, high in ranges])


def _shortest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return 0.0 if low <= 0 <= high else next(each for each in candidates if low <= each <= high)
