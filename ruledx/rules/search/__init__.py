"""What both miners share: a NiaARM problem, differential evolution, and a search's record."""

from dataclasses import dataclass, field

LIKE_CHANCE = (
    "These rules cannot be told from chance: the training patients show no clear link between the "
    "columns and the outcome. Do not rely on the verdicts or their reasons."
)


@dataclass(frozen=True)
class Search:
    """How a list was found: the rules evaluated, the time, and the niapy algorithm.

    `beats_chance` is None if that was not tested. The last two fields need advice from a
    dictionary. `trust` is the log-odds per standard deviation that one point of `expect` was given.
    `found` is each ordered column's log-odds per standard deviation, from the data alone.
    """

    evaluations: int = 0
    seconds: float = field(default=0.0, compare=False)
    algorithm: str = "DifferentialEvolution"
    beats_chance: bool | None = None
    trust: float | None = None
    found: dict[str, float] | None = field(default=None, hash=False)

    @property
    def caveat(self) -> str:
        """What every reader of the list or of its verdicts must be told, if anything."""
        return LIKE_CHANCE if self.beats_chance is False else ""
