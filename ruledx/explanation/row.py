"""Explain one row of a table, as a user has it in Python."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ruledx.data.cohort import patient_values
from ruledx.data.columns.reader import conform
from ruledx.errors import RuledxError
from ruledx.explanation.explain import explain_values
from ruledx.explanation.record import Explanation
from ruledx.rules.rule_set import RuleSet


def explain_row(model: Any, row: Any) -> Explanation:
    """`model` is a RuleSet or a RuleClassifier. The row is read as `predict` reads it."""
    rules = model if isinstance(model, RuleSet) else getattr(model, "rules_", None)
    if not isinstance(rules, RuleSet):
        raise RuledxError(
            f"This {type(model).__name__} has no rules. Give a run, a RuleSet, or a "
            "RuleClassifier that has been fitted."
        )
    table, named = _one_row(row)
    names = rules.schema.names
    if model is not rules:
        # A classifier that was fitted without names knows its columns by their places.
        named &= hasattr(model, "feature_names_in_")
        names = getattr(model, "feature_names_in_", [f"x{n}" for n in range(model.n_features_in_)])
    if not named:
        if len(table.columns) != len(names):
            raise RuledxError(
                f"The row has {len(table.columns)} values, and the rules were fitted on "
                f"{len(names)} columns. Give a value for each, in the same order."
            )
        table = table.set_axis(names, axis=1)
    label, values = next(patient_values(conform(table, rules.schema.columns)))
    return replace(explain_values(rules, values), patient=label)


def _one_row(row: Any) -> tuple[pd.DataFrame, bool]:
    """The row as a DataFrame, and whether it came with column names."""
    if isinstance(row, pd.Series | Mapping):
        label = getattr(row, "name", None)
        return pd.DataFrame([dict(row)], ["new" if label is None else str(label)]), True
    if isinstance(row, pd.DataFrame):
        if len(row) == 1:
            return row, True
    elif (cells := np.array(row, object)).ndim and cells.shape[:-1] in ((), (1,)):
        return pd.DataFrame([cells.ravel().tolist()], ["new"]), False
    raise RuledxError(
        "Give the values of one patient: a Series such as X.iloc[0], a dict, a DataFrame with one "
        "row, or an array. An id can be looked up only in a run."
    )
