"""From training rows to a rule list."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ruledx.data.censored import at_limits
from ruledx.data.cohort import Cohort
from ruledx.rules.counting import base_rate_of, counted_on
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.search import Search

# Takes the rows to search, the number of real patients (they come first), options and a generator.
Miner = Callable[[Cohort, int, MiningOptions, np.random.Generator], tuple[list[Rule], Search]]
_DEFAULTS = MiningOptions()


def mine(train: Cohort, options: MiningOptions = _DEFAULTS, seed: int = 0) -> RuleSet:
    """Mine `train`, or fit given rules to it. Counts and base rate are of its real rows."""
    base_rate_of(train)  # refuses rows of one class before any search
    if options.rules is not None:
        return options.rules.fitted(train, options)
    from ruledx.rules.points import as_points  # scipy is slow to import

    miner, searched = _miner(options), _balanced(_at_limits(train), options, seed)
    start = time.perf_counter()
    found, search = miner(searched, len(train), options, np.random.default_rng(seed))
    search = replace(search, seconds=time.perf_counter() - start, algorithm=options.algorithm)
    weighted = (as_points if options.points else counted_on)(found, train, options)
    return replace(weighted, miner=options.miner, search=search)


def _miner(options: MiningOptions) -> Miner:
    # NiaARM and niapy take seconds to import, so they are imported only for mining.
    from ruledx.rules.paper.miner import mine_paper
    from ruledx.rules.search.evolution import check_algorithm
    from ruledx.rules.targeted.miner import mine_targeted

    check_algorithm(options)
    return mine_paper if options.miner == "paper" else mine_targeted


def _at_limits(train: Cohort) -> Cohort:
    """Replace >60 by 60 for the search, so that cut-offs are plain numbers. Counting keeps >60."""
    censored = train.features.select_dtypes(object)
    plain = {name: at_limits(values) for name, values in censored.items()}
    return replace(train, features=train.features.assign(**plain)) if plain else train


def _balanced(train: Cohort, options: MiningOptions, seed: int) -> Cohort:
    if options.balance == "none":
        return train
    from ruledx.data.balance import oversample

    return oversample(train, seed)
