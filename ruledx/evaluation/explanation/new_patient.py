"""Explain a patient who is in no run, by the same code that judges a run's patients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent, cases
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Value
from ruledx.evaluation.explanation.explain import Consulted, Explanations
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.run.verdicts import Verdicts
from ruledx.rules.rule_set import RuleSet

_TYPES = {"number": "float64", "category": "category"}


def explain_values(
    rules: RuleSet, values: Mapping[str, Value], agent: Agent | None = None
) -> dict[str, Any]:
    """A column that is not in `values` is a gap. With an `agent`, this sends requests."""
    features = pd.DataFrame(
        {
            column.name: pd.Series([values.get(column.name)], ["new"], _TYPES[column.kind])
            for column in rules.schema.columns
        }
    )
    diagnoses = model = None
    if agent is not None:
        (case,) = cases(rules, features)
        diagnoses = agent.ask([case])
        prompt = [message._asdict() for message in agent.template.render(rules, case.values)]
        model = Consulted(agent.model, agent.template.name, diagnoses, [prompt])
    patient = Cohort(features, None, rules.schema, np.zeros(1, int))
    verdicts = Verdicts(patient, rules, Predictions(*rules.decide(features)), agent, diagnoses)
    return Explanations(rules, features, verdicts.results(), model).first()
