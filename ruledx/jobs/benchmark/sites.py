"""Splits that leave out one site at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.data.schema import show_value
from ruledx.data.split import parts
from ruledx.data.words import counted, quote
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

    def notes(self) -> Iterator[str]:
        if rows := int((self.codes < 0).sum()):
            yield f"Learned from, but never tested: {counted(rows, 'row')} with no {self.column}."
