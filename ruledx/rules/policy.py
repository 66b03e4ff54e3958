"""How a risk becomes a verdict."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Policy:
    """A patient screens positive if the risk reaches `threshold`."""

    threshold: float
    # True if no threshold was chosen, so that it is the base rate.
    is_default: bool = False

    def is_positive(self, risk: Any) -> Any:
        """For one risk, or for each of an array."""
        return risk >= self.threshold
