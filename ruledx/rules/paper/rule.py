"""What the paper's miner adds to a rule, and to the record of a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from ruledx.data.schema import Outcome
from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search import Search


@dataclass(frozen=True, kw_only=True)
class AssociationRule(Rule):
    """A rule with any columns on either side, the outcome column included, as in NiaARM.

    Its counts are of the whole antecedent and the whole consequent.
    """

    also: tuple[Condition, ...] = ()  # what it concludes about features
    given: Condition | None = None  # an outcome that it presumes
    outcome_at: int | None = None  # the outcome's place among the terms of its side; None is last

    @property
    def antecedent(self) -> tuple[Condition, ...]:
        return self._with_outcome(self.conditions, self.given)

    @property
    def applicable(self) -> bool:
        return self.given is None

    def conclusions(self, outcome: Condition | None) -> tuple[Condition, ...]:
        return self._with_outcome(self.also, outcome)

    def reversed(self, outcome: Outcome) -> Self:
        given = self.given and outcome_condition(outcome, outcome.negative in self.given.categories)
        return replace(super().reversed(outcome), given=given)

    def reworded(self, reword: Callable[[Condition], Condition]) -> Self:
        also, given = tuple(map(reword, self.also)), self.given and reword(self.given)
        return replace(super().reworded(reword), also=also, given=given)

    def _with_outcome(
        self, side: tuple[Condition, ...], outcome: Condition | None
    ) -> tuple[Condition, ...]:
        if outcome is None:
            return side
        at = len(side) if self.outcome_at is None else self.outcome_at
        return (*side[:at], outcome, *side[at:])


@dataclass(frozen=True)
class PaperSearch(Search):
    """With the restarts used, and the accepted list's means on the rows that were searched."""

    restarts: int = 0
    fitness: float | None = None
    support: float | None = None
    confidence: float | None = None
