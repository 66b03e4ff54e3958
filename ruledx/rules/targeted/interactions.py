"""The search for combinations that the additive model gets wrong, as a NiaARM problem."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from niaarm import Feature

from ruledx.data.cohort import Cohort
from ruledx.rules.coverage import count, pack, unpack
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search.evolution import BatchProblem
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.levels import Levels, fewest_patients

# A rule must reach a chi-square of _FOR_A_RULE, plus _PER_CONDITION for each further condition.
# That is well above chance. On a long table it is easy to reach, so each further condition must
# also add _LEAST_SHARE of what the model explains.
_FOR_A_RULE, _PER_CONDITION, _LEAST_SHARE = 16.0, 7.0, 0.03
# Each condition must change the share of positives by a z-score of _MATTERS. A rule's "corners" are
# the rules made by negating some of its conditions. They are added too if all reach _ALTERNATES.
_MATTERS, _ALTERNATES = 3.0, 2.0
# A column gene above this value means no condition, so that rules can be shorter than the limit.
_COLUMN_GENES = 0.8


@dataclass(frozen=True, eq=False)
class Interaction:
    conditions: tuple[Condition, ...]
    held: np.ndarray
    term: np.ndarray  # This is `held` as a term of the additive model.
    side: int  # This is 1 if the rule raises the risk, and -1 if it lowers it.


class InteractionProblem(BatchProblem):
    """Fitness is the chi-square by which a rule would improve `model`, less what it must reach.

    A condition has three genes: a column (or none), a way to split it in two, and a side. A rule is
    an array of condition numbers: 0 is no condition, and c ^ 1 is the other side of c.
    """

    def __init__(self, cohort: Cohort, columns: list[Levels], model: AdditiveModel, most: int):
        features = [Feature(each.column.name, "int", 0, each.size - 1) for each in columns]
        super().__init__(3 * most, cohort, features)
        self.columns, self.most, patients = columns, most, len(model.truth)
        self._sides = [_sides_of(levels) for levels in columns]
        self._splits = np.array([len(sides) // 2 for sides in self._sides] + [0])
        self._first = np.append(2 + 2 * (self._splits.cumsum() - self._splits)[:-1], 0)
        pairs = zip(self._sides, columns, strict=True)
        masks = (pack(sides.take(levels.codes[:patients], axis=1)) for sides, levels in pairs)
        self._masks = np.vstack([pack(np.ones((2, patients), bool)), *masks])
        self._positive = pack(model.truth)
        # A column's direction may let a condition only raise (1) or lower (-1) the risk. 0 is
        # either.
        signs = np.repeat([0, *(each.column.sign for each in columns)], [1, *self._splits[:-1]])
        self._allowed_side = np.outer(signs, [-1, 1]).ravel()
        # These masks keep all conditions but one, for each in turn; then none; then all.
        self._kept = np.vstack([1 - np.eye(most), np.zeros(most), np.ones(most)]).astype(int)
        self.measure_against(model)

    def measure_against(self, model: AdditiveModel) -> None:
        self.model = model
        self._per_condition = max(_PER_CONDITION, _LEAST_SHARE * 2 * model.explained())
        self.clear()

    def clear(self) -> None:
        self._fitness: dict[tuple[int, ...], float] = {}

    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        rules = list(map(tuple, self._decode(vectors).tolist()))
        if new := [rule for rule in dict.fromkeys(rules) if rule not in self._fitness]:
            self._fitness.update(zip(new, self._score(np.array(new)).tolist(), strict=True))
        self.evaluations += len(rules)
        return np.reshape([self._fitness[rule] for rule in rules], vectors.shape[:-1])

    def found(self) -> list[Rule]:
        rules = sorted(filter(any, self._fitness), key=self._fitness.__getitem__, reverse=True)
        interactions = (self._interaction(np.array(rule)) for rule in rules)
        return [Rule("", each.conditions, each.side > 0) for each in interactions]

    def best(self) -> tuple[np.ndarray, float]:
        """The fittest rule, and its fitness."""
        rule = max(self._fitness, key=self._fitness.__getitem__)
        return np.array(rule), self._fitness[rule]

    def required(self, rules: np.ndarray) -> np.ndarray:
        return _FOR_A_RULE + self._per_condition * ((rules > 0).sum(axis=-1) - 1).clip(0)

    def interactions(self, rule: np.ndarray) -> list[Interaction]:
        """The rule, if each condition matters. For a pattern like XOR, all its corners too."""
        corners = rule ^ np.array(list(product(*([0, 1] if each else [0] for each in rule))))
        matters = self._direction_and_z(corners)[1]
        alternate = len(corners) > 2 and matters.min() >= _ALTERNATES
        wanted = corners if alternate else corners[:1]
        return [self._interaction(corner) for corner in wanted if matters[0] >= _MATTERS]

    def genes(self, column: np.ndarray, split: np.ndarray, side: np.ndarray) -> np.ndarray:
        """The three genes of each condition. A column after the last one means no condition."""
        none = column == len(self.columns)
        at = np.where(
            none, (1 + _COLUMN_GENES) / 2, (column + 0.5) / len(self.columns) * _COLUMN_GENES
        )
        genes = at, (split + 0.5) / self._splits[column].clip(1), 0.25 + side / 2
        return np.stack(np.broadcast_arrays(*genes), axis=-1)

    def genes_of(self, rule: np.ndarray) -> np.ndarray:
        column = self._column_of(rule)
        return self.genes(column, *np.divmod(rule - self._first[column], 2))

    def _column_of(self, rule: np.ndarray) -> np.ndarray:
        return (self._first[:-1].searchsorted(rule, "right") - 1) % len(self._first)

    def _decode(self, vectors: np.ndarray) -> np.ndarray:
        genes, size = vectors.reshape(-1, self.most, 3).clip(0, 1 - 1e-9), len(self.columns)
        column = np.minimum(genes[..., 0] * (size / _COLUMN_GENES), size).astype(int)
        split = (genes[..., 1] * self._splits[column]).astype(int)
        rules = self._first[column] + 2 * split + (genes[..., 2] >= 0.5)
        repeated = np.tril(column[:, :, None] == column[:, None], -1).any(axis=2)
        return np.sort(rules * ((column < size) & ~repeated), axis=1)

    def _score(self, rules: np.ndarray) -> np.ndarray:
        side, matters, masks = self._direction_and_z(rules)
        held, judged = unpack(masks, len(self.model.truth)).swapaxes(0, 1)
        z = side * self.model.score_test(_term(held, judged))
        # A weak condition lowers the score gradually, which guides the search better than a ban.
        return z.clip(0) ** 2 * (matters / _MATTERS).clip(0, 1) ** 2 - self.required(rules)

    def _direction_and_z(self, rules: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each rule's side, the z-score of its weakest condition, and two packed masks.

        The masks are of the patients for whom the rule holds, and of those who have all its values.
        Only the latter patients count towards the z-score.
        """
        masks = np.bitwise_and.reduce(self._masks[rules[:, None] * self._kept], axis=2)
        masks &= np.bitwise_and.reduce(self._masks[rules] | self._masks[rules ^ 1], axis=1)[:, None]
        rows, positives = count(masks), count(masks & self._positive)
        held, wider = rows[:, -1:], np.maximum(rows[:, :-1], 1)
        rate = positives[:, :-1] / wider
        variance = held * (1 - held / wider) * rate * (1 - rate)
        z = (positives[:, -1:] - held * rate) / np.sqrt(variance + 1e-9)
        side = np.sign(z[:, -1])
        z *= side[:, None]
        z[:, :-1][rules == 0] = np.inf
        enough = held[:, 0] >= fewest_patients(len(self.model.truth))
        allowed = (self._allowed_side[rules] * side[:, None] >= 0).all(axis=1)
        return side, z.min(axis=1) * (enough & allowed), masks[:, :-3:-1]

    def _interaction(self, rule: np.ndarray) -> Interaction:
        conditions, numbers = [], rule[rule > 0]
        held, judged = np.ones((2, len(self.cohort)), bool)
        for number, at in zip(numbers, self._column_of(numbers), strict=True):
            levels, chosen = self.columns[at], self._sides[at][number - self._first[at]]
            conditions.append(levels.condition(chosen))
            held &= chosen[levels.codes]
            judged &= levels.codes < levels.size
        side = int(self._direction_and_z(rule[None])[0][0])
        return Interaction(tuple(conditions), held, _term(held, judged), side)


def _term(held: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """1 where a rule holds. A patient with a missing value gets the mean, and so is neutral."""
    term = held.astype(np.float32)
    if not judged.all():
        mean = term.sum(axis=-1, keepdims=True) / judged.sum(axis=-1, keepdims=True).clip(1)
        term += ~judged * mean.astype(np.float32)
    return term


def _sides_of(levels: Levels) -> np.ndarray:
    """Masks of levels, two for each way to split a column: one side, and then the other.

    A column is split at each cut. One with no order is also split into a category and the rest.
    """
    size, every = levels.size, len(levels.rows)
    lower = np.tri(size - 1, every, dtype=bool)
    if not levels.ordered:
        lower = np.vstack([lower, np.eye(every, dtype=bool)[1 : size - 1]])
    upper = ~lower & (np.arange(every) < size)
    return np.stack([lower, upper], axis=1).reshape(-1, every)
