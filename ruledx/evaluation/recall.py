"""Has a model memorised a table? The feature completion test of Bordt et al. 2024.

A value is withheld from a row, and the model gives it. More exact answers than chance allows are
the sign of memory.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ruledx.data.censored import with_plain_numbers
from ruledx.data.cohort import Cohort, is_measured
from ruledx.files import Record

# A column is distinctive if the best guess from the rest of the row is seldom exactly right.
_MOST_CHANCE = 0.1
_FEWEST_ROWS, _MOST_ROWS, _MOST_TERMS = 20, 1000, 20


class Withheld(NamedTuple):
    column: str
    # This is how often a guess could be exactly right without memory of the table.
    chance: float


class Recall(Record):
    column: str
    chance: float
    # `patients` counts the replies that were a number, and `exact` those with the withheld value.
    patients: int
    exact: int
    # This is the probability of at least so many exact answers by chance.
    p: float

    @classmethod
    def of(cls, withheld: Withheld, hits: list[bool]) -> Recall:
        from scipy.special import bdtrc

        p = float(bdtrc(sum(hits) - 1, len(hits), withheld.chance)) if any(hits) else 1.0
        return cls(**withheld._asdict(), patients=len(hits), exact=sum(hits), p=p)


def distinct_rows(patients: Cohort) -> Cohort:
    """One row of each person, and of each set of copies."""
    first = ~pd.Series(patients.groups).duplicated().to_numpy()
    return patients.take(first & ~patients.features.duplicated().to_numpy())


def most_distinctive(patients: Cohort) -> Withheld | None:
    """The column that is hardest to guess, if any is hard and the table has other columns.

    Its chance is the commonest value's share, times how much a regression on the rest narrows the
    guess. So a column that can be worked out, as BMI from weight and height, is not distinctive.
    """
    rows, schema = (
        with_plain_numbers(distinct_rows(patients).features[:_MOST_ROWS]),
        patients.schema,
    )
    rows = rows.where(np.column_stack([is_measured(rows[name], schema[name]) for name in rows]))
    plain = pd.get_dummies(rows, dtype=float)
    plain = plain.loc[:, (plain.nunique() > 1) & ~plain.columns.duplicated()]
    logs = plain.apply(lambda values: np.log(values) if values.min() > 0 else values)
    related, found = plain.rank().corr().abs(), []
    for name in (c.name for c in schema.columns if c.kind == "number" and c.name in plain):
        counts = rows[name].value_counts()
        if (chance := counts.max() / counts.sum()) <= _MOST_CHANCE and counts.sum() >= _FEWEST_ROWS:
            # The regression gets so few columns that they cannot fit the values by chance.
            others = related[name].drop(name).nlargest(min(counts.sum() // 5, _MOST_TERMS)).index
            chance *= max(1, *(_narrowing(each[name], each[others]) for each in (plain, logs)))
            found.append(Withheld(name, float(chance)))
    best = min(found, key=lambda each: each.chance, default=None)
    return best if best and best.chance <= _MOST_CHANCE and len(schema.columns) > 1 else None


def _narrowing(column: pd.Series, others: pd.DataFrame) -> float:
    """The column's spread, divided by the spread of its residuals from a linear regression."""
    known = column.notna().to_numpy()
    values = column.to_numpy()[known]
    terms = np.column_stack([np.ones(len(column)), others.fillna(others.median())])[known]
    # The worst rows are left out of each refit, since a few typing errors would hide a formula.
    kept = np.ones(len(values), bool)
    for _ in range(3):
        errors = abs(values - terms @ np.linalg.lstsq(terms[kept], values[kept], rcond=None)[0])
        kept = errors <= np.quantile(errors, 0.8)
    return float(np.median(abs(values - np.median(values))) / max(np.median(errors), 1e-12))
