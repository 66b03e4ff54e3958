"""The content of characteristics.json: who the patients are, by outcome, for a paper's Table 1."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ruledx.data.censored import censored_rows
from ruledx.data.cohort import Cohort, is_measured
from ruledx.data.schema import Column, Schema, show_value
from ruledx.files import Record

_MOST_LEVELS = 20


class Summary(Record):
    """One column, in one group of patients."""

    # `missing` counts empty cells, missing-value codes and the suspect `zeros`.
    missing: int
    zeros: int = 0
    # For a numeric column. A quartile that falls on a censored reading is text, such as ">60".
    quartiles: list[float | str] | None = None
    # The number of censored readings. If there are any, `mean` and `sd` are None.
    limits: int = 0
    mean: float | None = None
    sd: float | None = None
    # For a categorical column: the patients at each common level; `other` counts the rest.
    # For a numeric column: the patients at each pile. The figures above leave piles out.
    levels: dict[str, int] | None = None
    other: int = 0


class Group(Record):
    patients: int
    columns: dict[str, Summary]


class Characteristics(Record):
    # The outer keys are "training" and "test", or "screened". The inner keys are "all" and, if the
    # outcomes are known, "positive" and "negative".
    cohorts: dict[str, dict[str, Group]]


def characteristics(cohorts: Mapping[str, Cohort], schema: Schema) -> Characteristics:
    """Summarise each cohort. `schema` is that of the rules, so both agree on what is missing."""
    levels = {
        column.name: _levels(column, [each.features[column.name] for each in cohorts.values()])
        for column in schema.columns
        if column.kind == "category"
    }

    def group(patients: Cohort, rows: np.ndarray) -> Group:
        columns = {}
        for column in schema.columns:
            values = patients.features[column.name][rows]
            columns[column.name] = (
                _categories(values, column, levels[column.name])
                if column.name in levels
                else _numbers(values, column)
            )
        return Group(patients=rows.sum(), columns=columns)

    def groups(patients: Cohort) -> dict[str, Group]:
        truth = patients.truth
        sides = {} if truth is None else {"positive": truth, "negative": ~truth}
        masks = {"all": np.ones(len(patients), bool), **sides}
        return {name: group(patients, rows) for name, rows in masks.items()}

    return Characteristics(cohorts={name: groups(each) for name, each in cohorts.items()})


def _levels(column: Column, parts: list[pd.Series]) -> list[str]:
    """The commonest levels over all cohorts, in the column's own order."""
    counts = pd.concat([part.value_counts().rename(str) for part in parts]).groupby(level=0).sum()
    common = counts[counts > 0].nlargest(_MOST_LEVELS).index
    ordered = dict.fromkeys([*column.ranked, *column.categories, *common])
    return [level for level in ordered if level in common]


def _categories(values: pd.Series, column: Column, levels: list[str]) -> Summary:
    counts = values.value_counts()
    found = {level: int(counts.get(level, 0)) for level in levels}
    blank = len(values) - counts.sum()
    return Summary(
        missing=0 if column.is_tick_box else blank,
        levels=found,
        other=counts.sum() - sum(found.values()),
    )


def _numbers(values: pd.Series, column: Column) -> Summary:
    censored = censored_rows(values)
    numbers = np.sort(values.to_numpy(float)[is_measured(values, column)])
    missing, zeros = len(values) - len(numbers), values.count() - len(numbers)
    piles = {show_value(pile): int((numbers == pile).sum()) for pile in column.piles or ()}
    numbers = numbers[~np.isin(numbers, column.piles or ())]
    limits = sum(len(rows) for _, rows in censored)
    texts = {float(reading): show_value(reading) for reading, _ in censored}
    quartiles = (_quantile(numbers, share, texts) for share in (0.25, 0.5, 0.75))
    exact = 0 if limits else len(numbers)
    return Summary(
        missing=missing,
        zeros=zeros,
        quartiles=list(quartiles) if len(numbers) else None,
        limits=limits,
        mean=numbers.mean() if exact else None,
        sd=numbers.std(ddof=1) if exact > 1 else None,
    ).adding(levels=piles or None)


def _quantile(ordered: np.ndarray, share: float, limits: dict[float, str]) -> float | str:
    """Interpolate as R and pandas do. Next to a censored reading, take the nearer value."""
    place = share * (len(ordered) - 1)
    low, high = float(ordered[math.floor(place)]), float(ordered[math.ceil(place)])
    if low not in limits and high not in limits:
        return low + (high - low) * (place % 1)
    nearer = low if place % 1 < 0.5 else high
    return limits.get(nearer, nearer)
