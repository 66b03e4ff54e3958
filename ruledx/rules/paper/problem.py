"""NiaARM's own problem, with the mean of support and confidence as fitness, on packed bits."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.rules.coverage import count, pack
from ruledx.rules.notation import outcome_condition
from ruledx.rules.paper.encoding import Decoded, Encoding
from ruledx.rules.paper.ranges import RangeIndex
from ruledx.rules.paper.rule import AssociationRule
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search.problem import BatchProblem
from ruledx.rules.search.to_niaarm import features_of, transactions_of

VOTE = 0.1  # every rule that concludes an outcome weighs the same: a plain vote
_INDEX_BYTES = 400_000_000
_WORDS_AT_A_TIME = 80_000  # what stays in a processor's cache

# What is kept of each rule met. `outcome` is its class's position, or -1 if the rule has none.
FIND = np.dtype(
    [
        ("island", np.int32),
        ("key", float),
        ("support", float),
        ("confidence", float),
        ("outcome", np.int8),
        ("concluded", bool),
    ]
)


class PaperProblem(BatchProblem):
    """Gives each vector the rule and the fitness that `niaarm.NiaARM` gives it."""

    def __init__(self, cohort: Cohort) -> None:
        transactions = transactions_of(cohort.features, cohort.outcomes, cohort.schema)
        self._encoding = Encoding(features_of(transactions))
        super().__init__(self._encoding.dimension, cohort)
        self._everyone = pack(np.ones(len(cohort), bool))
        affordable = _INDEX_BYTES // (self._everyone.nbytes * self.num_features)
        checkpoints = int(np.clip(affordable, 8, 1024))
        self._indexes = [RangeIndex(_numbers(v), checkpoints) for _, v in transactions.items()]
        # Random factors that turn a rule into one number, by which repeats are recognised.
        self._factors = np.random.default_rng(0).random((4, self.num_features + 1)) + 1

    def forget(self) -> None:
        self._finds = [np.empty(0, FIND)]
        self._vectors = [np.empty((0, self._encoding.dimension))]

    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        islands, members, _ = vectors.shape
        vectors = vectors.reshape(islands * members, -1)
        self.evaluations += len(vectors)
        rules = self._encoding.decode(vectors)
        right = rules.concluded.sum(axis=1)
        two_sided = (right > 0) & (right < rules.place.max(axis=1))
        held, correct = np.zeros((2, len(vectors)))
        valid, step = np.flatnonzero(two_sided), max(_WORDS_AT_A_TIME // len(self._everyone), 4)
        for start in range(0, len(valid), step):
            some = valid[start : start + step]
            held[some], correct[some] = self._count(rules, some)
        support, confidence = correct / len(self.cohort), correct / np.maximum(held, 1)

        kept = np.flatnonzero(correct)
        finds = np.empty(len(kept), FIND)
        finds["island"], finds["key"] = kept // members, self._keys(rules)[kept]
        finds["support"], finds["confidence"] = support[kept], confidence[kept]
        finds["outcome"] = np.where(rules.place[kept, -1], rules.low[kept, -1], -1)
        finds["concluded"] = rules.concluded[kept, -1]
        self._finds.append(finds)
        self._vectors.append(vectors[kept])
        return np.where(two_sided, (support + confidence) / 2, -1.0).reshape(islands, members)

    def finds(self) -> tuple[np.ndarray, np.ndarray]:
        """Each island's distinct rules as FIND records, and when each was first met."""
        finds = np.concatenate(self._finds)
        order = np.argsort(finds["key"])
        order = order[np.argsort(finds["island"][order].astype(np.int16), kind="stable")]
        island, key = finds["island"][order], finds["key"][order]
        firsts = np.flatnonzero(
            np.diff(key, prepend=np.nan).astype(bool) | (np.diff(island, prepend=-1) > 0)
        )
        met = np.sort(np.minimum.reduceat(order, firsts))
        return finds[met], met

    def found(self, island: int = 0) -> list[Rule]:
        finds, met = self.finds()
        order = np.argsort(-(finds["support"] + finds["confidence"]), kind="stable")
        chosen = met[order[finds["island"][order] == island]]
        rules = self._encoding.decode(np.concatenate(self._vectors)[chosen])
        return [self._rule(rules, at) for at in range(len(chosen))]

    def _count(self, rules: Decoded, some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sides = np.tile(self._everyone, (2 * len(some), 1))
        used, side = rules.place[some].T > 0, rules.concluded[some].T
        for feature, index in enumerate(self._indexes):
            users = np.flatnonzero(used[feature])
            if len(users):
                at = some[users], feature
                rows = users + len(some) * side[feature, users]
                masks = index.within(rules.low[at], rules.high[at])
                masks &= sides.take(rows, axis=0)
                sides[rows] = masks
        antecedent, consequent = sides[: len(some)], sides[len(some) :]
        return count(antecedent), count(antecedent & consequent)

    def _keys(self, rules: Decoded) -> np.ndarray:
        # NiaARM takes bounds that agree to six places for the same.
        of_low, of_high, of_feature = self._factors[:3, :-1]
        terms = rules.low.round(6) * of_low + rules.high.round(6) * of_high + of_feature
        by_place = np.append(0, self._factors[3, 1:])[rules.place]
        return (terms * by_place * (1 + rules.concluded)).sum(axis=1)

    def _rule(self, rules: Decoded, at: int) -> Rule:
        place, concluded, last = rules.place[at], rules.concluded[at], self.num_features - 1
        used = [int(feature) for feature in place.argsort() if place[feature]]
        left, right = ([f for f in used if concluded[f] == side] for side in (False, True))

        def conditions(side: list[int]) -> tuple[Condition, ...]:
            return tuple(
                self._condition(f, rules.low[at, f], rules.high[at, f]) for f in side if f != last
            )

        positive = bool(rules.low[at, last])
        return AssociationRule(
            "",
            conditions(left),
            positive if last in right else None,
            VOTE if last in right else 0.0,
            also=conditions(right),
            given=outcome_condition(self.cohort.schema.outcome, positive) if last in left else None,
            outcome_at=next((side.index(last) for side in (left, right) if last in side), None),
        )

    def _condition(self, position: int, low: float, high: float) -> Condition:
        feature = self.features[position]
        if feature.dtype == "cat":
            return Condition.among(self.cohort.schema[feature.name], [feature.categories[int(low)]])
        return Condition(feature.name, float(low), float(high))


def _numbers(values: pd.Series) -> np.ndarray:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.where(values.isna(), np.nan, values.cat.codes)
    return values.to_numpy()
