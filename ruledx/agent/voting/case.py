"""The patients that an agent is asked about."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from ruledx.data.cohort import patient_values
from ruledx.data.schema import Value
from ruledx.prompts.examples import Example, Neighbours
from ruledx.rules.rule_set import RuleSet

_ROWS_AT_A_TIME = 256


@dataclass(frozen=True)
class Case:
    """A patient to diagnose. `patient` names them in the results, and never reaches the model."""

    patient: str
    values: Mapping[str, Value]
    rules: RuleSet
    # A patient with no value is not asked about.
    has_values: bool = True
    # Similar training patients, for a template that shows them.
    examples: tuple[Example, ...] | None = None
    # The rules' own risk and verdict. With no risk, the patient counts as borderline.
    risk: float | None = None
    verdict: str | None = None


def cases(
    rules: RuleSet, features: pd.DataFrame, neighbours: Neighbours | None = None
) -> Iterator[Case]:
    """A case for each row of typed features. Columns that the rules do not know are left out."""
    for start in range(0, len(features), _ROWS_AT_A_TIME):
        rows = features.iloc[start : start + _ROWS_AT_A_TIME][rules.schema.names]
        assessed = rules.assess(rows)
        for row, (patient, values) in enumerate(patient_values(rows)):
            examples = neighbours.nearest(patient, values) if neighbours else None
            case = Case(patient, values, rules, bool(assessed.has_values[row]), examples)
            if assessed.decided[row]:
                case = replace(case, risk=assessed.risk[row], verdict=assessed.verdict[row])
            yield case
