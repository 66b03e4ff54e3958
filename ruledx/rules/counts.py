"""How often a rule held and was right, and the measures that follow from that."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated

from pydantic import ConfigDict, Field, computed_field, with_config

Z_95 = NormalDist().inv_cdf(0.975)
Count = Annotated[int, Field(strict=True, ge=0, le=10**12)]


def wilson(hits: float, trials: float) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    if trials <= 0:
        return 0.0, 1.0
    centre = (hits + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * math.sqrt(hits * (trials - hits) / trials + Z_95**2 / 4) / (trials + Z_95**2)
    return max(0.0, min(centre - half, hits / trials)), min(1.0, max(centre + half, hits / trials))


@with_config(ConfigDict(extra="ignore"))
@dataclass(frozen=True)
class Counts:
    """Of `rows` patients, the rule `held` for some and was `correct` for some of those.

    `concluded` is how many of all the rows have what the rule concludes. The measures are
    stored beside the counts for readers, and computed again when a file is read.
    """

    held: Count
    correct: Count
    rows: Count
    concluded: Count

    @computed_field  # type: ignore[prop-decorator]
    @property
    def support(self) -> float:
        """correct / rows"""
        return _share(self.correct, self.rows)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def confidence(self) -> float:
        """correct / held, or 0 if the rule never held"""
        return _share(self.correct, self.held)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the confidence."""
        return wilson(self.correct, self.held)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def lift(self) -> float:
        """confidence / (concluded / rows)"""
        return _share(self.correct * self.rows, self.held * self.concluded)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


UNCOUNTED = Counts(0, 0, 0, 0)
