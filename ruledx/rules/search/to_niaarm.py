"""Converting ruledx's tables and rules to NiaARM's."""

from collections.abc import Iterable

import niaarm
import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.schema import Schema
from ruledx.rules.coverage import Coverage
from ruledx.rules.notation import consequent
from ruledx.rules.rule import Condition, Rule


def transactions_of(features: pd.DataFrame, truth: np.ndarray, schema: Schema) -> pd.DataFrame:
    """The features and, last, the outcome as a category: NiaARM has no target column."""
    outcome = schema.outcome
    labels = pd.Categorical.from_codes(truth.astype(np.int8), [outcome.negative, outcome.positive])
    features = with_plain_numbers(features)
    columns = {name: features[name].array for name in schema.names}
    for column in schema.columns:
        values = columns[column.name]
        if column.kind == "category" and tuple(values.categories) != column.categories:
            columns[column.name] = values.set_categories(column.categories)
    return pd.DataFrame({**columns, outcome.name: labels}, copy=False)


def features_of(transactions: pd.DataFrame) -> list[niaarm.Feature]:
    """As in `niaarm.Dataset`, but whole numbers are "int" even if some values are missing."""
    return [_feature(name, values) for name, values in transactions.items()]


def _feature(name: str, values: pd.Series) -> niaarm.Feature:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return niaarm.Feature(name, "cat", categories=values.array.categories.tolist())
    numbers = values.to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 0.0)
    return niaarm.Feature(name, "int" if (numbers == numbers.round()).all() else "float", low, high)


def rule_list(
    rules: Iterable[Rule], schema: Schema, features: pd.DataFrame, truth: np.ndarray
) -> niaarm.RuleList:
    """NiaARM rules that hold for the same patients of this table, with NiaARM's own measures."""
    transactions = transactions_of(features, truth, schema)
    whole = {feature.name: feature for feature in features_of(transactions)}
    converted = niaarm.RuleList()
    for rule in rules:
        sides = [
            [_term(condition, whole[condition.column], transactions) for condition in side]
            for side in (rule.antecedent, consequent(rule, schema.outcome))
        ]
        theirs = niaarm.Rule(*sides, transactions=transactions)
        theirs.fitness = (theirs.support + theirs.confidence) / 2
        converted.append(theirs)
    return converted


def _term(
    condition: Condition, whole: niaarm.Feature, transactions: pd.DataFrame
) -> niaarm.Feature:
    name = condition.column
    if condition.categories:
        return niaarm.Feature(name, "cat", categories=list(condition.categories))
    low = whole.min_val if condition.low is None else condition.low
    high = whole.max_val if condition.high is None else condition.high
    if condition.excludes_high:
        high = np.ceil(high) - 1 if whole.dtype == "int" else np.nextafter(high, -np.inf)
    if condition.is_above_zero:
        low = transactions[name].where(transactions[name] > 0).min()
    if condition.missing or any(low <= number <= high for number in condition.omits):
        # No NiaARM interval can express this condition, so it becomes a new yes/no column.
        met = Coverage(transactions).meets(condition)
        transactions[str(condition)] = pd.Categorical.from_codes(met.astype(np.int8), ["no", "yes"])
        return niaarm.Feature(str(condition), "cat", categories=["yes"])
    kind = int if whole.dtype == "int" and low % 1 == high % 1 == 0 else float
    return niaarm.Feature(name, whole.dtype, kind(low), kind(high))
