"""Splits that leave out one site at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruledx.data.checks.check import ENOUGH_PATIENTS
from ruledx.data.cohort import Cohort
from ruledx.data.schema import show_value
from ruledx.data.split import FEWEST_TO_FIT, parts
from ruledx.errors import RuledxError
from ruledx.messages import counted, listing, quote

_MOST_SITES = 100


@dataclass(frozen=True)
class Sites:
    column: str
    names: list[str]
    # Each row has the position of its site in `names`, or -1 if it has no site.
    codes: np.ndarray

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        """The sites are the values of the cohort's only subgroup column."""
        [(column, values)] = cohort.subgroups.items()
        codes, found = pd.factorize(values, sort=True)
        if not 2 <= len(found) <= _MOST_SITES:
            raise RuledxError(
                f"{quote(column)} has {counted(len(found), 'value')}, and --by needs 2 to "
                f"{_MOST_SITES}. Name a column of sites, years or the like."
            )
        sites = cls(str(column), list(map(show_value, found)), codes)
        for site, name in enumerate(sites.names):
            truth = cohort.outcomes[sites._learned(cohort, site)]
            if (fewest := min(truth.sum(), (~truth).sum())) < FEWEST_TO_FIT:
                raise RuledxError(
                    f"Holding out {quote(name)} leaves {fewest} training patients of one outcome, "
                    f"and {FEWEST_TO_FIT} are needed. Use --folds."
                )
        return sites

    def split(self, cohort: Cohort, site: int) -> tuple[Cohort, Cohort]:
        return parts(cohort, self._learned(cohort, site), self.codes == site)

    def _learned(self, cohort: Cohort, site: int) -> np.ndarray:
        """The training rows. They leave out everyone who was also seen at the held-out site."""
        return ~np.isin(cohort.groups, cohort.groups[self.codes == site])

    def notes(self, cohort: Cohort) -> Iterator[str]:
        counts = pd.crosstab(self.codes, cohort.outcomes).drop(index=-1, errors="ignore")
        rarer = dict(zip(self.names, counts.min(axis=1), strict=True))
        if lone := [name for name in rarer if not rarer[name]]:
            yield f"Left out of the means, since all patients have one outcome: {listing(lone)}."
        if small := [f"{name} ({n})" for name, n in rarer.items() if 0 < n < ENOUGH_PATIENTS]:
            yield f"Rough, with so few patients of the rarer outcome: {listing(small)}."
        if rows := int((self.codes < 0).sum()):
            yield f"Learned from, but never tested: {counted(rows, 'row')} with no {self.column}."
