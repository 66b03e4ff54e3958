from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from niapy.algorithms.basic import DifferentialEvolution
from niapy.callbacks import Callback
from niapy.task import OptimizationType, Task

from ruledx.errors import RuledxError
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.problem import PaperProblem
from ruledx.rules.search.evolution import BatchDifferentialEvolution, solve

ANY_LIST = {"miner": "paper", "min_mean": 0, "min_class_share": 0, "min_outcome_share": 0}


def test_partners_are_three_different_others_from_the_same_island():
    search = BatchDifferentialEvolution(population_size=5, islands=4000, seed=0)
    members = np.arange(20_000)
    group = np.vstack([members, search._partners(len(members))])
    assert (group // 5 == members // 5).all()
    assert np.diff(np.sort(group, axis=0), axis=0).all()
    _, times = np.unique(group % 5, axis=1, return_counts=True)
    assert len(times) == 5 * 4 * 3 * 2
    assert times.min() > 0.7 * times.mean()


def test_it_climbs_as_fast_as_niapys_own(cohort):
    def final_fitness(search, problem):
        last = LastPopulation()
        search.callbacks.append(last)
        search.run(Task(problem, max_iters=15, optimization_type=OptimizationType.MAXIMIZATION))
        return -last.costs.mean()

    problem = PaperProblem(cohort)
    settings = {"population_size": 10, "differential_weight": 0.5, "crossover_probability": 0.9}
    stock = [final_fitness(DifferentialEvolution(seed=s, **settings), problem) for s in range(25)]
    ours = final_fitness(BatchDifferentialEvolution(islands=200, seed=0, **settings), problem)
    assert ours == pytest.approx(np.mean(stock), abs=3 * np.std(stock) / 5)
    assert (
        ours
        > problem.fitness(np.random.default_rng(0).random((1, 500, problem.dimension))).mean() + 0.3
    )


class LastPopulation(Callback):
    def after_iteration(self, population, fitness, best_x, best_fitness, **params):
        self.costs = fitness


@pytest.mark.parametrize("miner", [{"max_rules": 6}, ANY_LIST], ids=["targeted", "paper"])
@pytest.mark.parametrize("name", ["ParticleSwarmOptimization", "GeneticAlgorithm", "BatAlgorithm"])
def test_other_algorithms_solve_both_problems_repeatably(cohort, miner, name):
    options = MiningOptions(algorithm=name, generations=5, **miner)
    rules = mine(cohort, options)
    assert len(rules)
    assert rules.search.algorithm == name
    assert rules == mine(cohort, options)


def test_an_unknown_algorithm_is_named_even_if_there_is_nothing_to_find(cohort):
    with pytest.raises(RuledxError, match="no algorithm 'Nope'"):
        mine(cohort.select(["Age"]), MiningOptions(algorithm="Nope"))


def test_an_error_in_another_thread_is_not_swallowed(cohort):
    problem = PaperProblem(cohort)
    problem.fitness = lambda vectors: 1 / 0
    with ThreadPoolExecutor() as pool, pytest.raises(ZeroDivisionError):
        pool.submit(solve, problem, MiningOptions(), np.random.default_rng(0)).result()
