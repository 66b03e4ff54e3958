"""One split's work, and how much of what was learned stays the same from split to split."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ruledx.data.cohort import Cohort
from ruledx.evaluation.baseline import fit_baseline
from ruledx.evaluation.models import ModelFitter
from ruledx.evaluation.options import UNSTEERED, AprioriOptions
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.selection.apriori import AprioriSelector
from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
from ruledx.evaluation.statistics import measure
from ruledx.jobs.options import BenchmarkOptions
from ruledx.rules.mine import mine
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class FittedModels:
    """What one selector kept, the rules on those features, and each model's predictions."""

    features: list[str]
    rules: RuleSet | None
    predictions: dict[str, Predictions]


@dataclass(frozen=True)
class Trial:
    """The result of one selector on one split. `scores` are by model, then by measure."""

    features: list[str]
    rules: RuleSet | None
    scores: dict[str, dict[str, float]]


# There is one mapping for each split, from a selector's name to its trial.
Trials = Sequence[Mapping[str, Trial]]


def run_split(
    train: Cohort, test: Cohort, seed: int, options: BenchmarkOptions, mined: Mapping[str, RuleSet]
) -> dict[str, Trial]:
    return {
        method: Trial(
            fit.features, fit.rules, {m: measure_on(test, p) for m, p in fit.predictions.items()}
        )
        for method, fit in fit_split(train, test, seed, options, mined).items()
    }


def measure_on(test: Cohort, predictions: Predictions) -> dict[str, float]:
    """One model's figures in a row of scores.csv."""
    predicted = predictions.score.mean() if predictions.is_risk else math.nan
    tested = {"mean_risk": predicted, "patients": len(test), "positives": test.outcomes.sum()}
    return measure(test.outcomes, predictions, test.groups) | tested


def fit_split(
    train: Cohort, test: Cohort, seed: int, options: BenchmarkOptions, mined: Mapping[str, RuleSet]
) -> dict[str, FittedModels]:
    """Select features and fit each model. `mined` has any rule lists known already."""
    lists = {tuple(rules.schema.names): rules for rules in mined.values()}
    kept = {
        method: tuple(
            mined[method].schema.names if method in mined else _select(train, method, options)
        )
        for method in options.select
    }
    # Selectors that keep the same features share one fit.
    fits = {
        names: _fit(train.select(names), test.select(names), seed, options, lists.get(names))
        for names in set(kept.values())
    }
    return {method: fits[names] for method, names in kept.items()}


def _select(train: Cohort, method: str, options: BenchmarkOptions) -> list[str]:
    if method == "none":
        return train.schema.names
    if method == "gain-ratio":
        return GainRatioSelector(options.select_threshold).kept_columns(train)
    parameters = options.model_dump(include=set(AprioriOptions.model_fields))
    return AprioriSelector(**parameters).kept_columns(train)


def _fit(
    train: Cohort, test: Cohort, seed: int, options: BenchmarkOptions, rules: RuleSet | None
) -> FittedModels:
    if not train.schema.names:
        # With no feature to use, every model names the commoner outcome.
        guess = Predictions.at_threshold(np.full(len(test), train.outcomes.mean()), 0.5)
        return FittedModels([], None, dict.fromkeys(options.models, guess))
    fitter, found = ModelFitter(train, test, options, seed), {}
    for model in options.models:
        if model == "rules":
            rules = mine(train, options, seed) if rules is None else rules
            predictions = Predictions.from_rules(rules, test.features)
        elif model == UNSTEERED:
            schema = replace(
                train.schema, columns=tuple(c.unsteered() for c in train.schema.columns)
            )
            plain = mine(replace(train, schema=schema), options, seed)
            predictions = Predictions.from_rules(plain, test.features)
        elif model == "lightgbm":
            predictions = fit_baseline(train, options, seed).predict(test.features)
        else:
            predictions = fitter.predict(model)
        found[model] = predictions
    return FittedModels(train.schema.names, rules, found)


def feature_stability(trials: Trials, names: Sequence[str]) -> pd.DataFrame:
    """The share of splits in which each feature was `selected`, and was used `in_rules`."""
    rows = []
    for selector in trials[0]:
        selected, used = Counter[str](), Counter[str]()
        for split in trials:
            selected.update(split[selector].features)
            used.update({name for columns, _ in _patterns(split[selector]) for name in columns})
        mined = any(split[selector].rules is not None for split in trials)
        for name in names:
            in_rules = used[name] / len(trials) if mined else None
            rows.append((selector, name, selected[name] / len(trials), in_rules))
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
    """The features and the outcome of each rule, without its bounds."""
    if trial.rules is None:
        return set()
    label = trial.rules.schema.outcome.label
    return {
        (tuple(sorted(set(rule.columns))), label(rule.outcome))
        for rule in trial.rules
        if rule.outcome is not None
    }
