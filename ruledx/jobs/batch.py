"""The patients that a job asks one agent about."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ruledx.agent.agent import Agent, Case, cases
from ruledx.agent.queries.query import Query
from ruledx.data.cohort import Cohort
from ruledx.prompts.examples import load_examples
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class Batch:
    """Cases to ask one agent about. Another `repeat` gets new replies to the same prompts."""

    agent: Agent
    cases: Iterable[Case]
    size: int
    repeat: int = 0

    @classmethod
    def of(
        cls,
        agent: Agent,
        rules: RuleSet,
        patients: Cohort,
        repeat: int = 0,
        train: Cohort | None = None,
    ) -> Batch:
        """`train` is used only by a template that shows examples."""
        shown = load_examples(train, rules.schema) if agent.template.examples else None
        neighbours = agent.template.neighbours(shown)
        return cls(agent, cases(rules, patients.features, neighbours), len(patients), repeat)

    def queries(self) -> Iterable[Query[Any]]:
        return self.agent.patient_votes(self.cases, self.repeat)
