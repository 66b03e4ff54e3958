"""What both miners share: a NiaARM problem, differential evolution, and a search's record."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Search:
    """How a list was found: the rules evaluated, the time, and the niapy algorithm."""

    evaluations: int = 0
    seconds: float = field(default=0.0, compare=False)
    algorithm: str = "DifferentialEvolution"
