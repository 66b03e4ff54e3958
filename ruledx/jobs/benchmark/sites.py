"""Splits that leave out one site at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruledx.data.checks.check import ENOUGH_PATIENTS
from ruledx.data.cohort import Cohort
from ruledx.data.schema import show_value
from ruledx.data.split import parts
from ruledx.data.words import counted, listing, quote
from ruledx.errors import RuledxError

_MOST_SITES = 100


@dataclass(frozen=True)
class Sites:
    column: str
    names: list[str]
    # Each row's position in `names`, or -1.
    codes: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """From the cohort's one subgroup column."""
        [(column, values)] = cohort.subgroups.items()
        codes, found = pd.factorize(values, sort=True)
        if not 2 <= len(found) <= _MOST_SITES:
            raise RuledxError(
                f"{quote(column)} has {counted(len(found), 'value')}, and --by needs 2 to "
                f"{_MOST_SITES}. Name a column of sites, years or the like."
            )
        return cls(str(column), list(map(show_value, found)), codes)

    def split(self, cohort: Cohort, site: int) -> tuple[Cohort, Cohort]:
        """A person who was also seen at the held-out site is not learned from."""
        held_out = self.codes == site
        return parts(cohort, ~np.isin(cohort.groups, cohort.groups[held_out]), held_out)

    def notes(self, cohort: Cohort) -> Iterator[str]:
        counts = pd.crosstab(self.codes, cohort.outcomes).drop(index=-1, errors="ignore")
        rarer = dict(zip(self.names, counts.min(axis=1), strict=True))
        if lone := [name for name in rarer if not rarer[name]]:
            yield f"Left out of the means, since all patients have one outcome: {listing(lone)}."
        if small := [f"{name} ({n})" for name, n in rarer.items() if 0 < n < ENOUGH_PATIENTS]:
            yield f"Rough, with so few patients of the rarer outcome: {listing(small)}."
        if rows := int((self.codes < 0).sum()):
            yield f"Learned from, but never tested: {counted(rows, 'row')} with no {self.column}."
