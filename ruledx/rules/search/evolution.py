"""The search that both miners use: a NiaARM problem, solved a whole population at a time."""

from abc import abstractmethod
from typing import Any

import numpy as np
from niaarm import Feature, NiaARM, RuleList
from niapy.algorithms import Algorithm
from niapy.algorithms.basic import DifferentialEvolution
from niapy.task import OptimizationType, Task
from niapy.util.factory import get_algorithm

from ruledx.data.cohort import Cohort
from ruledx.errors import RuledxError
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Rule
from ruledx.rules.search.to_niaarm import rule_list


class BatchProblem(NiaARM):
    """A NiaARM problem that scores many vectors in one call, or one at a time for niapy."""

    def __init__(self, dimension: int, cohort: Cohort, features: list[Feature]) -> None:
        self.cohort = cohort
        self.evaluations = 0
        super().__init__(dimension, features, cohort.features, ["support", "confidence"])

    @abstractmethod
    def fitness(self, vectors: np.ndarray) -> np.ndarray:
        """Score an array of shape [islands, members, genes], and remember the rules in it."""

    @abstractmethod
    def found(self) -> list[Rule]:
        """The distinct rules found since `clear`, the fittest first."""

    @abstractmethod
    def clear(self) -> None: ...

    @property
    def rules(self) -> RuleList:
        """NiaARM's archive. It is built only on request, because that is slower than searching."""
        return rule_list(
            self.found(), self.cohort.schema, self.cohort.features, self.cohort.outcomes
        )

    @rules.setter
    def rules(self, _empty: RuleList) -> None:
        self.clear()

    def _evaluate(self, sol: np.ndarray) -> float:
        # A few of niapy's algorithms step outside the bounds.
        return float(self.fitness(np.nan_to_num(sol).clip(0, 1)[None, None])[0, 0])


class BatchDifferentialEvolution(DifferentialEvolution):
    """niapy's DE/rand/1/bin, with each generation as a few array operations.

    It can evolve several `islands`: populations that never mix, as in separate runs.
    `start` holds vectors to begin with, in place of random ones.
    """

    def __init__(self, *, islands: int = 1, start: np.ndarray | None = None, **settings: Any):
        super().__init__(**settings)
        self.islands = islands
        self.start = start

    def init_population(self, task: Task) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
        population = self.random((self.islands * self.population_size, task.dimension))
        if self.start is not None:
            population[: len(self.start)] = self.start[: len(population)]
        return population, self._costs(task, population), {}

    def run_iteration(
        self,
        task: Task,
        population: np.ndarray,
        population_fitness: np.ndarray,
        best_x: np.ndarray,
        best_fitness: float,
        **params: Any,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float, dict[str, Any]]:
        trials = self.evolve(population, best_x, task)
        costs = self._costs(task, trials)
        better = costs < population_fitness
        population[better], population_fitness[better] = trials[better], costs[better]
        best_x, best_fitness = self.get_best(population, population_fitness, best_x, best_fitness)
        return population, population_fitness, best_x, best_fitness, params

    def evolve(self, pop: np.ndarray, xb: np.ndarray, task: Task, **kwargs: Any) -> np.ndarray:
        base, plus, minus = self._partners(len(pop))
        trials = pop.take(plus, axis=0)
        trials -= pop.take(minus, axis=0)
        trials *= self.differential_weight
        trials += pop.take(base, axis=0)
        kept = self.rng.random(pop.shape, np.float32) >= self.crossover_probability
        kept[np.arange(len(pop)), self.rng.integers(task.dimension, size=len(pop))] = False
        np.copyto(trials, pop, where=kept)
        return trials.clip(0, 1, out=trials)

    def _partners(self, members: int) -> np.ndarray:
        """For each member, three different others of its island."""
        size = self.population_size
        first, second, third = (self.random((members, 3)) * (size - np.arange(1, 4))).astype(int).T
        second += second >= first
        third += third >= np.minimum(first, second)
        third += third >= np.maximum(first, second)
        place = np.arange(members) % size
        return np.arange(members) - place + (place + 1 + np.stack([first, second, third])) % size

    def _costs(self, task: Task, vectors: np.ndarray) -> np.ndarray:
        fitness = task.problem.fitness(vectors.reshape(self.islands, self.population_size, -1))
        task.evals += len(vectors)
        task.x_f = max(task.x_f, fitness.max())
        return -fitness.ravel()


def check_algorithm(options: MiningOptions) -> None:
    if not options.uses_differential_evolution:
        _stock_algorithm(options, np.random.default_rng(0))


def solve(
    problem: BatchProblem,
    options: MiningOptions,
    rng: np.random.Generator,
    *,
    islands: int = 1,
    start: np.ndarray | None = None,
) -> None:
    """Search, leaving the rules that are found in `problem`.

    Any other algorithm than the default gets as many evaluations, but only one population.
    """
    population, generations = options.size("population"), options.size("generations")
    task = Task(
        problem,
        max_iters=generations,
        max_evals=islands * population * (generations + 1),
        optimization_type=OptimizationType.MAXIMIZATION,
    )
    if options.uses_differential_evolution:
        settings = _settings(options, rng) | {"population_size": population}
        _run(BatchDifferentialEvolution(islands=islands, start=start, **settings), task)
        return
    if start is not None:
        problem.fitness(start[None])
    algorithm = _stock_algorithm(options, rng)
    try:
        with np.errstate(all="ignore"):
            _run(algorithm, task)
    except (ArithmeticError, LookupError, ValueError) as error:
        raise RuledxError(
            f"niapy's {options.algorithm} failed on this search ({error}). "
            "Try a larger --population, or another --algorithm."
        ) from error


def _run(algorithm: Algorithm, task: Task) -> None:
    algorithm.run(task)
    if algorithm.exception:  # Outside the main thread, niapy stores an error instead of raising it.
        raise algorithm.exception


def _settings(options: MiningOptions, rng: np.random.Generator) -> dict[str, Any]:
    return {
        "differential_weight": options.differential_weight,
        "crossover_probability": options.crossover_probability,
        "seed": rng,
        **({"population_size": options.population} if options.population else {}),
    }


def _stock_algorithm(options: MiningOptions, rng: np.random.Generator) -> Algorithm:
    try:
        return get_algorithm(options.algorithm, **_settings(options, rng))
    except KeyError:
        raise RuledxError(
            f"niapy has no algorithm {options.algorithm!r}. Give --algorithm the name of one of "
            "its classes, such as ParticleSwarmOptimization, GeneticAlgorithm or BatAlgorithm."
        ) from None
    except TypeError as error:
        raise RuledxError(
            f"niapy's {options.algorithm} sets its own population. Leave out --population."
        ) from error
