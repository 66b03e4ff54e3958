"""The options of the two miners."""

from typing import Any, Literal, Self

from pydantic import JsonValue, field_validator, model_validator

from ruledx.errors import RuledxError
from ruledx.options import Options, option

DEFAULT_ALGORITHM = "DifferentialEvolution"
MAX_EVALUATIONS = 1_000_000  # in one search, which remembers every rule that it meets
PAPER_CONSTRAINTS = ("restarts", "min_outcome_share", "min_class_share", "min_mean")
_TARGETED_ONLY = ("max_conditions", "points", "missing_rules")
_WITH_GIVEN = ("rules", "refit", "points", "threshold", "min_sensitivity", "balance")
# Increase this when the same settings give other rules, so that a job does not reuse an old list.
_MINER_VERSION = 3
# Each miner's own defaults.
_TARGETED = {"max_rules": 20, "population": 10, "generations": 6}
_PAPER = {"max_rules": 400, "population": 10, "generations": 50}


def _by_miner(name: str) -> str:
    return f"{_TARGETED[name]}; paper: {_PAPER[name]}"


class MiningOptions(Options):
    miner: Literal["targeted", "paper"] = option(
        "targeted", "A short weighted list, or the paper's list."
    )
    # A path or a RuleSet, which is read into GivenRules.
    rules: Any = option(
        None, "Use this list in place of mining: text, or a rules file.", metavar="FILE"
    )
    refit: bool = option(False, "Weight the list of --rules anew.")
    balance: Literal["none", "smote"] = option(
        "none", "Oversample the training rows; distorts risk."
    )
    max_rules: int | None = option(
        None, "The most rules in the list.", shown=_by_miner("max_rules"), ge=2, le=10_000
    )
    max_conditions: int = option(3, "The most conditions in a targeted rule.", ge=1, le=10)
    points: bool = option(False, "Give each rule whole points, with a table of risks.")
    missing_rules: bool = option(False, "Allow rules on whether a value is missing.")
    threshold: float | None = option(
        None, "The risk from which a patient screens positive.", shown="the base rate", gt=0, lt=1
    )
    min_sensitivity: float | None = option(
        None, "Set the threshold to catch this share of training positives.", gt=0, le=1
    )
    algorithm: str = option(DEFAULT_ALGORITHM, "The niapy algorithm that searches.", metavar="NAME")
    population: int | None = option(
        None, "Candidates in a generation.", shown=str(_PAPER["population"]), ge=4, le=10_000
    )
    generations: int | None = option(
        None, "Generations in a search.", shown=_by_miner("generations"), ge=1, le=100_000
    )
    differential_weight: float = option(0.5, "F of differential evolution.", gt=0, le=2)
    crossover_probability: float = option(0.9, "CR of differential evolution.", ge=0, le=1)
    restarts: int = option(5_000, "Paper miner: the most restarts.", ge=1, le=10_000_000)
    min_outcome_share: float = option(
        0.1, "Paper miner: the least share of rules with the outcome.", ge=0, le=1
    )
    min_class_share: float = option(
        0.3, "Paper miner: each class's least share of concluded outcomes.", ge=0, le=0.5
    )
    min_mean: float = option(
        0.7, "Paper miner: what mean fitness, support and confidence must exceed.", ge=0, lt=1
    )
    shorten: int | None = option(
        None, "Paper miner: cut the accepted list to N rules, for a small context.", ge=2, le=10_000
    )

    @field_validator("rules")
    @classmethod
    def _read_rules(cls, source: object) -> object:
        from ruledx.rules.given.fitting import GivenRules

        return source if isinstance(source, GivenRules) else GivenRules.of(source)

    @model_validator(mode="after")
    def _check_mining(self) -> Self:
        if self.refit and self.rules is None:
            raise RuledxError("--refit weights a list that you give. Name it with --rules.")
        for each in MiningOptions.declared() if self.rules is not None else ():
            if each.name not in _WITH_GIVEN and getattr(self, each.name) != each.field.default:
                raise RuledxError(f"{each.flag} has no effect with --rules, which replaces mining.")
        if self.threshold is not None and self.min_sensitivity is not None:
            raise RuledxError(
                "--threshold and --min-sensitivity both set the operating point. Give only one."
            )
        if self.size("population") * self.size("generations") > MAX_EVALUATIONS:
            raise RuledxError(
                f"--population times --generations must be at most {MAX_EVALUATIONS:,}. Lower one."
            )
        if self.shorten is not None and self.miner != "paper":
            raise RuledxError("--shorten cuts a list of --miner paper. Use --max-rules instead.")
        if self.miner == "paper" and (self.points or self.missing_rules):
            raise RuledxError(
                "--points and --missing-rules are for the default miner. The paper's rules each "
                "have one vote. Leave out the option, or --miner paper."
            )
        return self

    @property
    def uses_differential_evolution(self) -> bool:
        return self.algorithm in (DEFAULT_ALGORITHM, "DE")

    @property
    def stage(self) -> str:
        return "Mining rules" if self.rules is None else "Fitting the given rules"

    def size(self, name: str) -> int:
        """`max_rules`, `population` or `generations`: as given, or else the miner's own."""
        return getattr(self, name) or (_PAPER if self.miner == "paper" else _TARGETED)[name]

    def mining_settings(self) -> dict[str, JsonValue]:
        """The values that this miner works with."""
        if self.rules is not None:
            return {name: getattr(self, name) for name in _WITH_GIVEN} | {"rules": str(self.rules)}
        unread = _TARGETED_ONLY if self.miner == "paper" else (*PAPER_CONSTRAINTS, "shorten")
        values = {name: getattr(self, name) for name in MiningOptions.model_fields}
        values |= {name: self.size(name) for name in _TARGETED}
        values["miner_version"] = _MINER_VERSION
        if not self.uses_differential_evolution:
            values["population"] = self.population  # None leaves it to the algorithm
        return {
            name: value for name, value in values.items() if name not in (*unread, "rules", "refit")
        }
