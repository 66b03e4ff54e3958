"""Restart the search until a list meets the paper's constraints."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.counting import counted_on
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.assembly import assemble
from ruledx.rules.paper.constraints import shortfalls, terms, with_means
from ruledx.rules.paper.narrow import NarrowProblem
from ruledx.rules.paper.problem import PaperProblem
from ruledx.rules.paper.rule import AsPublished, PaperSearch
from ruledx.rules.rule import Rule
from ruledx.rules.search.evolution import solve

# Restarts run side by side as islands. These two limits bound the memory that they take.
_MAX_ISLANDS, _GENES_AT_A_TIME = 128, 4_000_000
# A list is assembled after each round of this many restarts. A round is shorter for the algorithms
# that evaluate one rule at a time, since they are slow.
_ROUND, _SLOW_ROUND = 384, 48


def mine_paper(
    rows: Cohort, real: int, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], PaperSearch]:
    train = rows.take(np.arange(real))
    if isinstance(options, AsPublished):
        found, search = _first_accepted(PaperProblem(rows), options, rng)
    else:
        found, search = _assembled(NarrowProblem(rows), train, options, rng)
    rules = _shortened(found, options.shorten)
    voters = counted_on([rule for rule in rules if rule.weight], train, options)
    assessment = voters.assess(train.features)
    no_vote = ~assessment.holds.any(axis=1)
    tied = (assessment.balance.round(9) == 0) & ~no_vote
    return rules, replace(search, no_vote=float(no_vote.mean()), tied=float(tied.mean()))


def _first_accepted(
    problem: PaperProblem, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], PaperSearch]:
    """Every rule of the first restart that meets the constraints."""
    for restarts in _batches(range(options.restarts), problem, options):
        problem.clear()
        solve(problem, options, rng, islands=len(restarts))
        archive, _ = problem.archive()
        added = terms(
            *(archive[name] for name in ("outcome", "concluded", "support", "confidence"))
        )
        totals = np.array([np.bincount(archive["island"], each, len(restarts)) for each in added])
        for island in np.flatnonzero(sum(shortfalls(totals, options).values()) == 0).tolist():
            search = PaperSearch(problem.evaluations, restarts=restarts[island] + 1)
            return problem.found(island), with_means(search, totals[:, island])
    raise RuledxError(
        f"None of {options.restarts:,} restarts met the paper's constraints. Try another --seed, "
        "or `ruledx run --miner paper`, which assembles a list from all restarts."
    )


def _assembled(
    problem: NarrowProblem, train: Cohort, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], PaperSearch]:
    """Rounds of restarts, until the list meets the constraints or a round brings it no nearer."""
    found: list[Rule] = []
    nearest = np.inf
    size = _ROUND if options.uses_differential_evolution else _SLOW_ROUND
    for done in range(0, options.restarts, size):
        last = min(done + size, options.restarts)
        for restarts in _batches(range(done, last), problem, options):
            problem.prepare(restarts, rng)
            solve(problem, options, rng, islands=len(restarts))
            found += problem.best()
        rules, totals = assemble(found, train, options, rng)
        missing = shortfalls(totals, options)
        distance = float(sum(missing.values()))
        if not 0 < distance < nearest - 0.01:
            break
        nearest = distance
    missed = tuple(name for name, shortfall in missing.items() if shortfall)
    search = PaperSearch(problem.evaluations, restarts=last, assembled=True, missed=missed)
    return rules, with_means(search, totals)


def _batches(restarts: range, problem: PaperProblem, options: MiningOptions) -> Iterator[range]:
    """Cut the restarts into batches that run side by side."""
    genes = options.size("population") * (options.size("generations") + 1) * problem.dimension
    # On a long table, a small batch is just as efficient, and the search may end sooner.
    useful = min(max(500_000 // len(problem.cohort), 32), _GENES_AT_A_TIME // genes, _MAX_ISLANDS)
    size = max(useful, 1) if options.uses_differential_evolution else 1
    return (restarts[start : start + size] for start in range(0, len(restarts), size))


def _shortened(rules: list[Rule], size: int | None) -> list[Rule]:
    """Keep `size` rules, alternating between the outcomes. Rules with no outcome come last."""
    if size is None:
        return rules
    sides = [
        [at for at, rule in enumerate(rules) if rule.outcome is side] for side in (True, False)
    ]
    preferred = [at for pair in zip_longest(*sides) for at in pair if at is not None]
    preferred += [at for at, rule in enumerate(rules) if rule.outcome is None]
    return [rules[at] for at in sorted(preferred[:size])]
