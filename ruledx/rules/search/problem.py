"""What the two miners' NiaARM problems have in common."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np
from niaarm import NiaARM, RuleList

from ruledx.data.cohort import Cohort
from ruledx.rules.rule import Rule
from ruledx.rules.search.to_niaarm import features_of, rule_list, transactions_of


class BatchProblem(NiaARM):
    """A NiaARM problem that scores many vectors in one call, or one at a time for niapy."""

    def __init__(self, dimension: int, cohort: Cohort) -> None:
        self.cohort = cohort
        self.evaluations = 0
        transactions = transactions_of(cohort.features, cohort.outcomes, cohort.schema)
        features = features_of(transactions)
        super().__init__(dimension, features, transactions, ["support", "confidence"])

    @abstractmethod
    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        """Score [islands, members, genes], and remember the rules that they stand for."""

    @abstractmethod
    def found(self) -> list[Rule]:
        """The distinct rules met since `forget`, the fittest first."""

    @abstractmethod
    def forget(self) -> None: ...

    @property
    def rules(self) -> RuleList:
        """NiaARM's archive. It is built only on request, because that is slower than searching."""
        return rule_list(
            self.found(), self.cohort.schema, self.cohort.features, self.cohort.outcomes
        )

    @rules.setter
    def rules(self, _empty: RuleList) -> None:
        self.forget()

    def _evaluate(self, sol: np.ndarray) -> float:
        # A few of niapy's algorithms step outside the bounds.
        return float(self.fitness(np.nan_to_num(sol).clip(0, 1)[None, None])[0, 0])
