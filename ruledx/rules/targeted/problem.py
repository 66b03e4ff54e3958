"""The search for the next rule, as a NiaARM problem."""

import numpy as np

from ruledx.rules.rule import Rule
from ruledx.rules.search.evolution import BatchProblem
from ruledx.rules.targeted.objective import FittedList, Objective
from ruledx.rules.targeted.pool import CandidatePool

_NOT_ALLOWED = -1e9  # finite, because some of niapy's algorithms do arithmetic on fitness


class TargetedProblem(BatchProblem):
    """A rule's fitness is its largest gain for `model`, when added or in place of another rule.

    Each condition has three genes: a column (or none), and two places among its levels.
    """

    def __init__(self, objective: Objective, max_rules: int) -> None:
        self.objective, self.max_rules, space = objective, max_rules, objective.space
        self.model = FittedList(objective, space.no_rules(), np.zeros(0))
        super().__init__(3 * space.max_conditions, objective.sample.cohort)
        # The last entry of each stands for no column.
        self._first = np.append(space.first, 0)
        self._ordered = np.array([levels.ordered for levels in space.columns] + [0])
        self._widest = np.array([levels.widest for levels in space.columns] + [0])
        self._suspect = np.array([c.column.zero == "suspect" for c in space.columns] + [False])

    def clear(self) -> None:
        self._rules, self._fitness = [self.objective.space.no_rules()], [np.zeros(0)]

    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        return self.score(self.decode(vectors)).reshape(vectors.shape[:-1])

    def score(self, rules: np.ndarray) -> np.ndarray:
        gains = CandidatePool(self.model, rules, self.max_rules).gains()[len(self.model) :]
        fitness = gains.max(axis=1).clip(_NOT_ALLOWED)
        self.evaluations += len(rules)
        self._rules.append(rules)
        self._fitness.append(fitness)
        return fitness

    def best(self, size: int | None = None) -> np.ndarray:
        """The fittest distinct rules found."""
        fitness = np.concatenate(self._fitness)
        order = np.argsort(-fitness, kind="stable")[: (fitness > _NOT_ALLOWED).sum()]
        rules = np.vstack(self._rules)[order]
        return rules[self.objective.space.unique_positions(rules)[:size]]

    def found(self) -> list[Rule]:
        return self.as_rules(self.best())

    def as_rules(self, rules: np.ndarray) -> list[Rule]:
        space, flipped = self.objective.space, self.objective.sample.flipped
        pairs = zip(rules, self.objective.sides(space.masks(rules)), strict=True)
        return [Rule("", space.conditions(rule), bool(side > 0) != flipped) for rule, side in pairs]

    def decode(self, vectors: np.ndarray) -> np.ndarray:
        genes = vectors.reshape(-1, self.objective.space.max_conditions, 3)
        column = np.minimum(genes[..., 0] * len(self._first), len(self._first) - 1).astype(int)
        ordered = self._ordered[column]
        places = (genes[..., 1:] * (ordered[..., None] + 2)).round().astype(int)
        start = np.minimum(places.min(axis=2), ordered + 1)
        stop = np.where(start < ordered, np.minimum(places.max(axis=2), ordered), start + 1)
        width = stop - start
        # A run is dropped if no condition can express it, or if every reading meets it.
        valid = np.where(
            start < ordered,
            (width > 0) & (width <= self._widest[column]) & (width < np.maximum(ordered, 2)),
            (start > ordered) | self._suspect[column],
        ) & (self._first[column] > 0)
        runs = np.stack([start, stop], axis=2) + self._first[column][..., None]
        return self.objective.space.canonical(runs * valid[..., None])

    def around(self, rules: np.ndarray, members: int, rng: np.random.Generator) -> np.ndarray:
        """For each rule `members` vectors: its own, then ones whose closed bounds have moved."""
        column = self.objective.space.column_of[rules[..., 0]] % len(self._first)
        ordered = self._ordered[column][..., None]
        places = rules - self._first[column][..., None]
        closed = (places > 0) & (places < ordered)
        moves = rng.normal(size=(members, *places.shape)) * closed * (0.4 + 0.08 * ordered)
        moves[0] = 0
        genes = np.empty((members, *column.shape, 3))
        genes[..., 0] = (column + 0.5) / len(self._first)
        genes[..., 1:] = ((places + moves) / (ordered + 2)).clip(0, 1)
        return genes.swapaxes(0, 1).reshape(-1, self.dimension)
