"""What the paper's miner adds to a rule, to the options, and to the record of a search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, Self

from ruledx.data.schema import Outcome
from ruledx.rules.notation import outcome_condition
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.search import Search

Constraint = Literal["size", "outcome share", "class share", "support", "confidence"]
_WORDING: dict[Constraint, str] = {
    "size": "the number of rules",
    "outcome share": "the share of rules with the outcome (--min-outcome-share)",
    "class share": "each class's share (--min-class-share)",
    "support": "mean support (--min-mean)",
    "confidence": "mean confidence (--min-mean)",
}
# The user is warned if the vote leaves more than this share of training patients undecided.
MANY_UNDECIDED = 0.25


@dataclass(frozen=True, kw_only=True)
class AssociationRule(Rule):
    """A rule with any columns on either side, the outcome column included, as in NiaARM.

    Its counts are of the whole antecedent and the whole consequent.
    """

    also: tuple[Condition, ...] = ()  # These are its conclusions about features.
    given: Condition | None = None  # This is the outcome, if that is in the antecedent.
    # This is the outcome's position among the terms on its side of the arrow. None means last.
    outcome_at: int | None = None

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


class AsPublished(MiningOptions):
    """Options that ask for the procedure exactly as published, which keeps one restart's list."""


@dataclass(frozen=True)
class PaperSearch(Search):
    """The record of a search, with its restarts, and the list's means before any shortening.

    An `assembled` list has rules from several restarts, and may have `missed` some constraints.
    `no_vote` and `tied` are the shares of training patients who stay at the base rate.
    """

    restarts: int = 0
    fitness: float | None = None
    support: float | None = None
    confidence: float | None = None
    assembled: bool | None = None
    missed: tuple[Constraint, ...] | None = None
    no_vote: float | None = None
    tied: float | None = None

    @property
    def caveat(self) -> str:
        said = []
        source = f"assembled from the rules of {self.restarts:,} restart{'s' * (self.restarts > 1)}"
        if self.missed:
            missed = " and ".join(_WORDING[name] for name in self.missed)
            said.append(
                "No list both met the paper's constraints and decided most patients, so the "
                f"nearest was {source}; it falls short in {missed}."
            )
        elif self.assembled:
            said.append(
                f"This list was {source} to meet the paper's constraints; only the rules that "
                "conclude an outcome vote."
            )
        no_vote, tied = self.no_vote or 0, self.tied or 0
        if no_vote + tied > MANY_UNDECIDED:
            said.append(
                f"The vote leaves {no_vote + tied:.0%} of the training patients at the base rate: "
                f"{no_vote:.0%} meet no rule that concludes an outcome, and {tied:.0%} have a tie."
            )
        return " ".join(said)
