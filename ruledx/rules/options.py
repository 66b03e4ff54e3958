"""The settings of the two miners."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real

from ruledx.errors import RuledxError

MINERS = ("targeted", "paper")
BALANCES = ("none", "smote")
DEFAULT_ALGORITHM = "DifferentialEvolution"
MAX_EVALUATIONS = 1_000_000  # in one search, which remembers every rule that it meets

_WHOLE_NUMBERS = {
    "max_rules": (2, 10_000),
    "shorten": (2, 10_000),
    "max_conditions": (1, 10),
    "population": (4, 10_000),
    "generations": (1, 100_000),
    "restarts": (1, 10_000_000),
}
# Lowest, highest, and whether each of the two is allowed itself.
_NUMBERS = {
    "threshold": (0, 1, False, False),
    "min_sensitivity": (0, 1, False, True),
    "differential_weight": (0, 2, False, True),
    "crossover_probability": (0, 1, True, True),
    "min_outcome_share": (0, 1, True, True),
    "min_class_share": (0, 0.5, True, True),
    "min_mean": (0, 1, True, False),
}
_OPTIONAL = {"max_rules", "population", "generations", "threshold", "min_sensitivity", "shorten"}


@dataclass(frozen=True)
class MiningOptions:
    """How to mine. None is the miner's own default; docs/rules.md describes each setting."""

    miner: str = "targeted"
    algorithm: str = DEFAULT_ALGORITHM
    balance: str = "none"
    max_rules: int | None = None
    max_conditions: int = 3
    threshold: float | None = None
    min_sensitivity: float | None = None
    population: int | None = None
    generations: int | None = None
    differential_weight: float = 0.5
    crossover_probability: float = 0.9
    # The paper's miner only.
    restarts: int = 5_000
    min_outcome_share: float = 0.1
    min_class_share: float = 0.3
    min_mean: float = 0.7
    shorten: int | None = None

    def __post_init__(self) -> None:
        for name, choices in (("miner", MINERS), ("balance", BALANCES)):
            self._require(name, getattr(self, name) in choices, " or ".join(choices))
        self._require("algorithm", isinstance(self.algorithm, str), "a niapy algorithm's name")
        for name, (low, high) in _WHOLE_NUMBERS.items():
            value = getattr(self, name)
            valid = isinstance(value, Integral) and low <= int(value) <= high
            self._require(name, valid, f"a whole number from {low} to {high:,}")
        for name, limits in _NUMBERS.items():
            self._require_between(name, *limits)
        if self.threshold is not None and self.min_sensitivity is not None:
            raise RuledxError(
                "--threshold and --min-sensitivity both set the operating point. Give only one."
            )
        if (self.population or 10) * (self.generations or 50) > MAX_EVALUATIONS:
            raise RuledxError(
                f"--population times --generations must be at most {MAX_EVALUATIONS:,}. Lower one."
            )
        if self.shorten is not None and self.miner != "paper":
            raise RuledxError("--shorten cuts a list of --miner paper. Use --max-rules instead.")

    def _require_between(
        self, name: str, low: float, high: float, with_low: bool, with_high: bool
    ) -> None:
        value = getattr(self, name)
        valid = isinstance(value, Real) and (
            low < float(value) < high
            or (with_low and value == low)
            or (with_high and value == high)
        )
        lowest, highest = "at least" if with_low else "above", "at most" if with_high else "below"
        self._require(name, valid, f"a number {lowest} {low} and {highest} {high}")

    def _require(self, name: str, valid: bool, allowed: str) -> None:
        value = getattr(self, name)
        if not valid and not (value is None and name in _OPTIONAL):
            flag = "--" + name.replace("_", "-")
            raise RuledxError(f"{name} ({flag}) must be {allowed}; got {value!r}.")
