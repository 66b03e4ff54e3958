"""From training rows to a rule list."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.coverage import Coverage
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.search import Search
from ruledx.rules.threshold import operating_point

# The rows to search, how many at their head are real patients, the options, and randomness.
Miner = Callable[[Cohort, int, MiningOptions, np.random.Generator], tuple[list[Rule], Search]]
_DEFAULTS = MiningOptions()


def mine(train: Cohort, options: MiningOptions = _DEFAULTS, seed: int = 0) -> RuleSet:
    """Mine `train`. Counts, base rate and threshold are of its real rows, even with SMOTE."""
    truth, outcome = train.outcomes, train.schema.outcome
    if truth.all() or not truth.any():
        raise RuledxError(
            f"The training rows have only one class of {outcome.name!r}. Rules need both."
        )
    miner, searched = _miner(options), _balanced(train, options, seed)
    start = time.perf_counter()
    found, search = miner(searched, len(train), options, np.random.default_rng(seed))
    search = replace(search, seconds=time.perf_counter() - start, algorithm=options.algorithm)
    coverage, base_rate = Coverage(train.features), float(truth.mean())
    counted = tuple(
        replace(rule, id=f"R{number}", counts=coverage.counts(rule, truth, outcome))
        for number, rule in enumerate(found, 1)
    )
    rules = RuleSet(counted, train.schema, base_rate, base_rate, options.miner, search)
    return replace(rules, threshold=_threshold(rules, train, options))


def _miner(options: MiningOptions) -> Miner:
    # NiaARM and niapy take seconds to import, so they wait until there is something to mine.
    from ruledx.rules.paper.miner import mine_paper
    from ruledx.rules.search.evolution import check_algorithm
    from ruledx.rules.targeted.miner import mine_targeted

    check_algorithm(options)
    return mine_paper if options.miner == "paper" else mine_targeted


def _balanced(train: Cohort, options: MiningOptions, seed: int) -> Cohort:
    if options.balance == "none":
        return train
    from ruledx.data.balance import oversample

    return oversample(train, seed)


def _threshold(rules: RuleSet, train: Cohort, options: MiningOptions) -> float:
    if options.min_sensitivity is None:
        return options.threshold or rules.base_rate
    risk = rules.risk(train.features)
    # A positive patient for whom no rule holds is missed at any threshold.
    voting = [rule.outcome is not None for rule in rules]
    reachable = rules.holds(train.features)[:, voting].any(axis=1)
    point = operating_point(np.where(reachable, risk, 0), train.outcomes, rules.base_rate, options)
    point = point or float(risk.min())
    return float(np.nextafter(point, 0)) if point == rules.base_rate else point  # ties count
