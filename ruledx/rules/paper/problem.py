"""NiaARM's problem, made fast with bit masks. Fitness is the mean of support and confidence."""

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.rules.coverage import count, pack
from ruledx.rules.notation import outcome_condition
from ruledx.rules.paper.encoding import DecodedRules, RuleEncoding
from ruledx.rules.paper.rule import AssociationRule
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search.evolution import BatchProblem
from ruledx.rules.search.to_niaarm import features_of, transactions_of

# Every rule that concludes an outcome has this same weight, which makes a simple majority vote.
VOTE_WEIGHT = 0.1
# The indexes of all columns together use about this much memory at most.
_INDEX_BYTES = 400_000_000
# Rules are counted in batches of this many 64-bit words, which fit in a processor's cache.
_WORDS_AT_A_TIME = 80_000

# This is stored for each rule found. `outcome` is 0 or 1, or -1 if the rule has no outcome.
ARCHIVE_ENTRY = np.dtype(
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
        features = features_of(transactions)
        self._encoding = RuleEncoding(features)
        super().__init__(self._encoding.dimension, cohort, features)
        self._everyone = pack(np.ones(len(cohort), bool))
        affordable = _INDEX_BYTES // (self._everyone.nbytes * self.num_features)
        checkpoints = int(np.clip(affordable, 8, 1024))
        self._indexes = [RangeIndex(_numbers(v), checkpoints) for _, v in transactions.items()]
        # These random factors hash a rule into one number, so that repeats can be recognised.
        self._factors = np.random.default_rng(0).random((4, self.num_features + 1)) + 1

    def clear(self) -> None:
        self._archive = [np.empty(0, ARCHIVE_ENTRY)]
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
        new = np.empty(len(kept), ARCHIVE_ENTRY)
        new["island"], new["key"] = kept // members, self._keys(rules)[kept]
        new["support"], new["confidence"] = support[kept], confidence[kept]
        new["outcome"] = np.where(rules.place[kept, -1], rules.low[kept, -1], -1)
        new["concluded"] = rules.concluded[kept, -1]
        self._archive.append(new)
        self._vectors.append(vectors[kept])
        return np.where(two_sided, (support + confidence) / 2, -1.0).reshape(islands, members)

    def archive(self) -> tuple[np.ndarray, np.ndarray]:
        """Each island's distinct rules as ARCHIVE_ENTRY records, and when each was first found."""
        archive = np.concatenate(self._archive)
        order = np.argsort(archive["key"])
        order = order[np.argsort(archive["island"][order].astype(np.int16), kind="stable")]
        island, key = archive["island"][order], archive["key"][order]
        firsts = np.flatnonzero(
            np.diff(key, prepend=np.nan).astype(bool) | (np.diff(island, prepend=-1) > 0)
        )
        met = np.sort(np.minimum.reduceat(order, firsts))
        return archive[met], met

    def found(self, island: int = 0) -> list[Rule]:
        archive, met = self.archive()
        order = np.argsort(-(archive["support"] + archive["confidence"]), kind="stable")
        on_island = archive["island"][order] == island
        return self._decoded(met[order][on_island])

    def _decoded(self, chosen: np.ndarray) -> list[Rule]:
        rules = self._encoding.decode(np.concatenate(self._vectors)[chosen])
        return [self._rule(rules, at) for at in range(len(chosen))]

    def _count(self, rules: DecodedRules, some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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

    def _keys(self, rules: DecodedRules) -> np.ndarray:
        # NiaARM treats bounds that agree to six places as equal.
        of_low, of_high, of_feature = self._factors[:3, :-1]
        terms = rules.low.round(6) * of_low + rules.high.round(6) * of_high + of_feature
        by_place = np.append(0, self._factors[3, 1:])[rules.place]
        return (terms * by_place * (1 + rules.concluded)).sum(axis=1)

    def _rule(self, rules: DecodedRules, at: int) -> Rule:
        place, concluded = rules.place[at].tolist(), rules.concluded[at].tolist()
        last = self.num_features - 1
        used = sorted(rules.place[at].nonzero()[0].tolist(), key=place.__getitem__)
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
            VOTE_WEIGHT if last in right else 0.0,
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


class RangeIndex:
    """The patients within any range of a column, as packed bits.

    For up to `checkpoints` ranks it stores the mask of the patients whose values rank lower. Any
    other rank adds a few patients to the checkpoint before it, so masks are exact in little memory.
    """

    def __init__(self, values: np.ndarray, checkpoints: int) -> None:
        self._order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))].astype(np.int32)
        self._values, firsts = np.unique(values[self._order], return_index=True)
        self._ranks = np.append(firsts, len(self._order)).astype(np.int32)
        self._exact = len(self._ranks) <= checkpoints
        even = np.linspace(0, len(self._order), checkpoints).astype(int)
        self._checkpoints = self._ranks if self._exact else even
        self._masks = np.zeros((len(self._checkpoints), len(pack(values > 0))), np.uint64)
        _set_bits(self._masks[1:], self._order, self._checkpoints[:-1], self._checkpoints[1:])
        np.bitwise_or.accumulate(self._masks, axis=0, out=self._masks)

    def within(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """A mask for each `low <= value <= high`."""
        masks = self._below(self._values.searchsorted(high, "right"))
        masks ^= self._below(self._values.searchsorted(low, "left"))
        return masks

    def _below(self, distinct: np.ndarray) -> np.ndarray:
        if self._exact:
            return self._masks.take(distinct, axis=0)
        ranks = self._ranks[distinct]
        before = self._checkpoints.searchsorted(ranks, "right") - 1
        masks = self._masks.take(before, axis=0)
        _set_bits(masks, self._order, self._checkpoints[before], ranks)
        return masks


def _set_bits(masks: np.ndarray, order: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
    """Add the patients `order[start:stop]` to each mask, which must not hold them yet."""
    sizes = stops - starts
    patients = order[np.arange(sizes.sum()) + np.repeat(stops - sizes.cumsum(), sizes)]
    octets = masks.view(np.uint8)
    places = np.repeat(np.arange(len(masks)) * octets.shape[1], sizes) + (patients >> 3)
    np.add.at(octets.reshape(-1), places, (128 >> (patients & 7)).astype(np.uint8))
