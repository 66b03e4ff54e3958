"""Restart the search until its list meets the paper's constraints."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.problem import PaperProblem
from ruledx.rules.paper.rule import PaperSearch
from ruledx.rules.rule import Rule
from ruledx.rules.search.evolution import solve

_MAX_ISLANDS = 128
_GIVE_UP_AFTER = 5_000  # evaluations without a single rule
_GENES_AT_A_TIME = 4_000_000


@dataclass(frozen=True, eq=False)
class Constraint:
    wording: str
    values: np.ndarray  # one for each restart
    met: np.ndarray


def mine_paper(
    rows: Cohort, real: int, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], PaperSearch]:
    problem = PaperProblem(rows)
    population, generations = options.size("population"), options.size("generations")
    side_by_side = _side_by_side(problem, options, population * (generations + 1))
    rejected: list[list[Constraint]] = []
    any_rule = False
    for done in range(0, options.restarts, side_by_side):
        islands = min(side_by_side, options.restarts - done)
        problem.clear()
        solve(problem, options, rng, population, generations, islands=islands)
        constraints = _constraints(problem.archive()[0], islands, options)
        accepted = np.flatnonzero(np.all([constraint.met for constraint in constraints], axis=0))
        if len(accepted):
            island = int(accepted[0])
            fitness, support, confidence = (float(c.values[island]) for c in constraints[-3:])
            search = PaperSearch(
                problem.evaluations,
                restarts=done + island + 1,
                fitness=fitness,
                support=support,
                confidence=confidence,
            )
            return _shortened(problem.found(island), options.shorten), search
        rejected.append(constraints)
        any_rule = any_rule or bool(constraints[0].values.any())
        if not any_rule and problem.evaluations >= _GIVE_UP_AFTER:
            raise RuledxError(
                f"The paper's miner found no rule at all in {done + islands:,} restarts. It uses "
                f"about half of the {problem.num_features} columns for each rule, and no "
                "patient meets so many conditions. Use fewer columns, or --miner targeted."
            )
    raise RuledxError(_failure(rejected))


def _side_by_side(problem: PaperProblem, options: MiningOptions, evaluations: int) -> int:
    if not options.uses_differential_evolution:
        return 1
    # On a long table a few restarts already keep the processor busy, and more may not be needed.
    useful = 500_000 // len(problem.cohort)
    return int(
        np.clip(min(useful, _GENES_AT_A_TIME // (evaluations * problem.dimension)), 1, _MAX_ISLANDS)
    )


def _constraints(archive: np.ndarray, islands: int, options: MiningOptions) -> list[Constraint]:
    def total(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(archive["island"], values, islands)

    def mean(name: str, values: np.ndarray) -> Constraint:
        means = total(values) / np.maximum(sizes, 1)
        wording = f"mean {name} above {options.min_mean} (--min-mean)"
        return Constraint(wording, means, means > options.min_mean)

    sizes, most = total(None), options.size("max_rules")
    with_outcome = total(archive["outcome"] >= 0) / np.maximum(sizes, 1)
    by_class = [total(archive["concluded"] & (archive["outcome"] == side)) for side in (0, 1)]
    rarer = np.minimum(*by_class) / np.maximum(sum(by_class), 1)
    return [
        Constraint(f"1 to {most} rules (--max-rules)", sizes, (sizes > 0) & (sizes <= most)),
        Constraint(
            f"the outcome in at least {options.min_outcome_share} of the rules "
            "(--min-outcome-share)",
            with_outcome,
            with_outcome >= options.min_outcome_share,
        ),
        Constraint(
            f"each class in at least {options.min_class_share} of the outcome consequents "
            "(--min-class-share)",
            rarer,
            rarer >= options.min_class_share,
        ),
        mean("fitness", (archive["support"] + archive["confidence"]) / 2),
        mean("support", archive["support"]),
        mean("confidence", archive["confidence"]),
    ]


def _failure(batches: list[list[Constraint]]) -> str:
    met = np.hstack([[constraint.met for constraint in batch] for batch in batches])
    values = np.hstack([[constraint.values for constraint in batch] for batch in batches])
    closest = np.lexsort((values[-3], met.sum(axis=0)))[-1]
    missed = "; ".join(
        f"{constraint.wording}: it had {values[at, closest]:.3g}, "
        f"and {met[at].sum():,} restarts met this"
        for at, constraint in enumerate(batches[0])
        if not met[at, closest]
    )
    return (
        f"The paper's miner found no acceptable list in {met.shape[1]:,} restarts. "
        f"The closest list missed {missed}. "
        "Relax that setting, raise --restarts, or use --miner targeted."
    )


def _shortened(rules: list[Rule], size: int | None) -> list[Rule]:
    """The fittest rules of each outcome in turn, and others only when those run out."""
    if size is None:
        return rules
    sides = [
        [at for at, rule in enumerate(rules) if rule.outcome is side] for side in (True, False)
    ]
    preferred = [at for pair in zip_longest(*sides) for at in pair if at is not None]
    preferred += [at for at, rule in enumerate(rules) if rule.outcome is None]
    return [rules[at] for at in sorted(preferred[:size])]
