"""Finding interactions by differential evolution, starting from a quick screen's best guesses."""

from itertools import product

import numpy as np

from ruledx.rules.options import MiningOptions
from ruledx.rules.search.evolution import solve
from ruledx.rules.targeted.additive import AdditiveModel
from ruledx.rules.targeted.interactions import Interaction, InteractionProblem

# These bound the time. Each search can add one interaction, and has several rounds of evolution.
_MOST_SEARCHES, _MOST_ROUNDS = 6, 8
# This many populations evolve separately. They start from the best pairs and triples of columns.
_ISLANDS = 6
# A search goes on only if its best rule has this share of the chi-square that it needs.
_PROMISING = 0.5
# A seed's copies get noise with this standard deviation, and random conditions at this rate.
_MUTATION_SD, _REDRAW_RATE = 0.15, 0.15


def find_interactions(
    problem: InteractionProblem, options: MiningOptions, rng: np.random.Generator
) -> list[Interaction]:
    """Add interactions to `problem.model` one by one, while each raises its evidence enough."""
    interactions: list[Interaction] = []
    for _ in range(_MOST_SEARCHES):
        rule, model = _evolve(problem, options, rng), problem.model
        if rule is None or not (found := problem.interactions(rule)):
            break
        # Refit the model: the rule may replace the main effects of its columns, which its score
        # misses.
        larger = AdditiveModel(model.bases, model.truth, [e.term for e in interactions + found])
        if 2 * (larger.evidence - model.evidence) < problem.required(rule):
            break
        interactions += found
        problem.measure_against(larger)
    return interactions


def _evolve(
    problem: InteractionProblem, options: MiningOptions, rng: np.random.Generator
) -> np.ndarray | None:
    """The best rule, or None if it is not promising. Each round starts from the best so far."""
    seeds, fitness = screened_seeds(problem), -np.inf
    for _ in range(_MOST_ROUNDS):
        start = _first_population(seeds, options.size("population"), rng)
        solve(problem, options, rng, islands=_ISLANDS, start=start)
        before, (rule, fitness) = fitness, problem.best()
        if fitness < (_PROMISING - 1) * problem.required(rule):
            return None
        if fitness <= before:
            break
        seeds = problem.genes_of(rule)[None]
    return rule


def screened_seeds(problem: InteractionProblem) -> np.ndarray:
    """Genes to start the search from.

    Each column is cut into two halves. The pairs and triples of columns whose halves interact most
    are chosen, and each gives its best combination of halves as a rule.
    """
    model, size, most = problem.model, len(problem.columns), problem.most
    splits, halves = [], np.zeros((size, len(model.truth)), np.float32)
    for levels, half in zip(problem.columns, halves, strict=True):
        below = levels.rows[: levels.size - 1].cumsum() / levels.rows[: levels.size].sum()
        splits.append(split := levels.sharp - 1 if levels.sharp else abs(below - 0.5).argmin())
        centred = np.zeros(len(levels.rows))
        centred[: levels.size] = (np.arange(levels.size) <= split) - below[split]
        half[:] = (centred / np.sqrt(levels.rows @ centred**2 / len(half)))[
            levels.codes[: len(half)]
        ]
    weighted, (first, second) = halves * model.residual, np.triu_indices(size, 1)
    pairs = (halves @ weighted.T) ** 2
    seeds = [(first[at], second[at], size) for at in _largest(pairs[first, second], _ISLANDS // 2)]
    if min(most, size) > 2:
        triples = ((halves[first] * halves[second]) @ weighted.T) ** 2
        triples += pairs[first, second, None] + pairs[first] + pairs[second]
        triples *= np.arange(size) > second[:, None]
        seeds += [
            (first[at // size], second[at // size], at % size)
            for at in _largest(triples, _ISLANDS // 2)
        ]
    columns = np.pad(np.array(seeds), ((0, 0), (0, most)), constant_values=size)[:, None, :most]
    sides = np.pad(list(product((0, 1), repeat=3)), ((0, 0), (0, most)))[:, :most]
    corners = problem.genes(columns, np.append(splits, 0)[columns], sides)
    best = problem.fitness(corners.reshape(*corners.shape[:2], -1)).argmax(axis=1)
    return corners[np.arange(len(best)), best]


def _largest(scores: np.ndarray, size: int) -> np.ndarray:
    return np.argsort(-scores, axis=None)[:size]


def _first_population(seeds: np.ndarray, members: int, rng: np.random.Generator) -> np.ndarray:
    """For each island, a seed and its mutated copies, with moved cut-offs or new conditions."""
    genes = np.repeat(seeds[np.arange(_ISLANDS) % len(seeds), None], members, axis=1)
    copies = genes[:, 1:]
    copies[..., 1:] += rng.normal(0, _MUTATION_SD, copies[..., 1:].shape)
    redrawn = rng.random(copies.shape[:-1]) < _REDRAW_RATE
    copies[redrawn] = rng.random((redrawn.sum(), 3))
    return genes.clip(0, 1).reshape(_ISLANDS * members, -1)
