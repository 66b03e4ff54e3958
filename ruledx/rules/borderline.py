"""The band of risks around the threshold that holds about a quarter of patients.

The band is computed from the list's training counts, so it does not depend on who is screened. The
counts give each outcome's mean log-odds. If a calibrated log-odds is normally distributed within
each outcome, its variance equals the distance between those two means.
"""

from bisect import bisect_left
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from ruledx.errors import RuledxError
from ruledx.rules.rule_set import RuleSet, expit, logit

_SHARE = 0.25
# Mined weights are multiples of 0.01. Margins lie halfway between, so rounding moves no patient.
_STEP = 0.01
_MARGINS = np.arange(_STEP / 2, 30, _STEP)


@dataclass(frozen=True)
class Band:
    low: float
    high: float

    @classmethod
    def of(cls, rules: RuleSet) -> Self:
        means = _mean_log_odds(rules)
        spread = max(means[True] - means[False], _STEP) ** 0.5
        shares = {True: rules.base_rate, False: 1 - rules.base_rate}
        threshold = logit(min(rules.threshold, 1 - 1e-9))

        def below(log_odds: float) -> float:
            return sum(shares[x] * NormalDist(means[x], spread).cdf(log_odds) for x in means)

        def within(margin: float) -> float:
            return below(threshold + margin) - below(threshold - margin)

        margin = _MARGINS[bisect_left(_MARGINS, _SHARE, hi=len(_MARGINS) - 1, key=within)]
        return cls(*expit(np.array([threshold - margin, threshold + margin])).tolist())

    def __contains__(self, risk: float | None) -> bool:
        """None stands for a patient whom the rules leave undecided, who is borderline too."""
        return risk is None or self.low <= risk <= self.high

    def __str__(self) -> str:
        return f"from {self.low:.1%} to {self.high:.1%}"


def _mean_log_odds(rules: RuleSet) -> dict[bool, float]:
    """The mean log-odds of the positive and of the negative training patients."""
    means = dict.fromkeys((True, False), rules.start)
    for rule in (each for each in rules if each.signed_weight):
        counts, side = rule.counts, bool(rule.outcome)
        if not counts.rows:
            raise RuledxError(
                f"--only-borderline needs each rule's training counts, and {rule.id} has none. "
                "Count them with: ruledx mine DATA --rules FILE --out NEW_FILE"
            )
        own, other = counts.concluded, counts.rows - counts.concluded
        means[side] += rule.signed_weight * counts.correct / max(own, 1)
        means[not side] += rule.signed_weight * (counts.held - counts.correct) / max(other, 1)
    return means
