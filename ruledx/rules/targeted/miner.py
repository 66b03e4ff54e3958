"""Grow a list in rounds: search for rules that would improve it, swap them in, refit."""

import numpy as np

from ruledx.data.cohort import Cohort
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.search import Search
from ruledx.rules.search.evolution import solve
from ruledx.rules.targeted import beam
from ruledx.rules.targeted.finish import finish
from ruledx.rules.targeted.objective import objective_of
from ruledx.rules.targeted.pool import CandidatePool
from ruledx.rules.targeted.problem import TargetedProblem
from ruledx.rules.targeted.screening import sample_of
from ruledx.rules.weights import with_weights

_ISLANDS = 6
_POOL = 150
_ADDITIONS, _SWAPS, _CLOSING_ROUNDS = 7, 6, 2


def mine_targeted(
    rows: Cohort, real: int, options: MiningOptions, rng: np.random.Generator
) -> tuple[list[Rule], Search]:
    objective = objective_of(sample_of(rows, real, rng), options.max_conditions, rng)
    if objective is None:
        return [], Search(evaluations=len(rows.schema.columns))
    max_rules = options.size("max_rules")
    problem = TargetedProblem(objective, max_rules)
    additions = max(_ADDITIONS, max_rules // 8)
    best = problem.model
    for _ in range(-(-max_rules // additions) + _CLOSING_ROUNDS):
        _search(problem, options, rng)
        pool = CandidatePool(problem.model, problem.best(_POOL), max_rules)
        if not pool.improve(additions, additions + _SWAPS):
            break
        problem.model = pool.model().pruned()
        # Gains are estimates, so a round can make the list worse.
        best = min(best, problem.model, key=lambda model: model.loss)
    model = finish(best, max_rules) if len(best) else best
    order = np.argsort(-model.weights, kind="stable")
    rules = with_weights(problem.as_rules(model.rules[order]), model.weights[order])
    return rules, Search(problem.evaluations)


def _search(problem: TargetedProblem, options: MiningOptions, rng: np.random.Generator) -> None:
    """Score the beam's rules, then evolve the best, each on an island where its bounds move."""
    model, space = problem.model, problem.objective.space
    starts = [problem.objective.seed_rules, beam.new_rules(space, model.residual, model.curvature)]
    if len(model):
        terms = model.terms * model.weights[:, None].astype(np.float32)
        starts.append(beam.variants(space, model.rules, terms, model.residual, model.curvature))
    rules = np.vstack(starts)
    problem.clear()
    problem.score(rules[space.unique_positions(rules)])
    population, generations = options.size("population"), options.size("generations")
    best = problem.best(_ISLANDS)
    if len(best):
        start = problem.around(best, population, rng)
        solve(problem, options, rng, population, generations, islands=len(best), start=start)
