"""How much of what was learned stays the same from split to split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import pandas as pd

from ruledx.evaluation.benchmark.trial import Trial

Trials = Sequence[Mapping[str, Trial]]


def feature_stability(trials: Trials, names: Sequence[str]) -> pd.DataFrame:
    """The share of splits in which each feature was `selected`, and was used `in_rules`."""
    rows = []
    for selector in trials[0]:
        each = [split[selector] for split in trials]
        selected = Counter(name for trial in each for name in trial.features)
        used = Counter(
            name for trial in each for name in {n for names, _ in _patterns(trial) for n in names}
        )
        mined = any(trial.rules is not None for trial in each)
        rows += [
            (selector, name, selected[name] / len(each), used[name] / len(each) if mined else None)
            for name in names
        ]
    return pd.DataFrame(rows, columns=["selector", "feature", "selected", "in_rules"])


def rule_stability(trials: Trials) -> pd.DataFrame:
    """The `share` of splits with a rule on these features for this outcome, whatever its bounds."""
    rows = []
    for selector in trials[0]:
        counts = Counter(pattern for split in trials for pattern in _patterns(split[selector]))
        rows += [
            (selector, " & ".join(names), outcome, count / len(trials))
            for (names, outcome), count in sorted(counts.items(), key=lambda c: (-c[1], c[0]))
        ]
    return pd.DataFrame(rows, columns=["selector", "features", "outcome", "share"])


def _patterns(trial: Trial) -> set[tuple[tuple[str, ...], str]]:
    if trial.rules is None:
        return set()
    label = trial.rules.schema.outcome.label
    return {
        (tuple(sorted({condition.column for condition in rule.conditions})), label(rule.outcome))
        for rule in trial.rules
        if rule.outcome is not None
    }
