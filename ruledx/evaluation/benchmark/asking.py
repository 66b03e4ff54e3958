"""The agent's part in a benchmark. It runs in this process, which owns the transcript."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from operator import add
from pathlib import Path

from ruledx.agent.agent import Agent, Case, Plan, cases
from ruledx.agent.diagnosis import Diagnoses
from ruledx.data.cohort import Cohort
from ruledx.evaluation.benchmark.statistics import measure
from ruledx.evaluation.benchmark.trial import Trial
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.progress import Progress
from ruledx.rules.rule_set import RuleSet

Scores = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Round:
    """One split's test patients, and each selector's trial of the rules."""

    test: Cohort
    trials: Mapping[str, Trial]

    @property
    def lists(self) -> dict[tuple[str, ...], RuleSet]:
        """Selectors that keep the same features share one rule list, which is paid for once."""
        trials = self.trials.values()
        return {tuple(each.features): each.rules for each in trials if each.rules is not None}

    def cases(self) -> Iterator[Case]:
        for rules in self.lists.values():
            yield from cases(rules, self.test.features)

    def scores(self, diagnoses: Diagnoses) -> Scores:
        answers, truth = iter(diagnoses), self.test.outcomes
        scored = {
            features: measure(truth, Predictions.from_diagnoses(islice(answers, len(truth))))
            for features in self.lists
        }
        return {
            selector: scored.get(tuple(trial.features), trial.scores["rules"])
            for selector, trial in self.trials.items()
        }


def plan(agent: Agent, rounds: Sequence[Round], transcript: Path) -> Plan:
    plans = (agent.plan(each.cases(), transcript, repeat=at) for at, each in enumerate(rounds))
    return reduce(add, plans)


def ask(
    agent: Agent, rounds: Sequence[Round], transcript: Path, progress: Progress
) -> tuple[list[Scores], Diagnoses]:
    """Each split's scores by selector, and all diagnoses. A split gets replies of its own."""
    scores, everyone = [], Diagnoses()
    total = sum(len(each.test) * len(each.lists) for each in rounds)
    with progress("Asking the language model", total=total) as advance:
        for at, each in enumerate(rounds):
            diagnoses = agent.ask(each.cases(), transcript, repeat=at, progress=advance)
            scores.append(each.scores(diagnoses))
            everyone.extend(diagnoses)
            everyone.usage += diagnoses.usage
    return scores, everyone
