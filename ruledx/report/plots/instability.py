"""How far each patient's risk and verdict move when the rules are refitted."""

from typing import TYPE_CHECKING

import pandas as pd

from ruledx.report.blocks import Picture
from ruledx.report.plots.picture import INK, SERIES, picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PATIENTS = 1000
_RISK = "Risk, by the rules from all patients"


def instability_pictures(patients: pd.DataFrame) -> list[Picture]:
    shown = patients.sample(min(len(patients), _MOST_PATIENTS), random_state=0)
    who = (
        "each patient" if len(shown) == len(patients) else f"each of {len(shown):,} random patients"
    )

    def risks(axes: Axes) -> None:
        axes.vlines(shown["risk"], shown["low"], shown["high"], SERIES[0], alpha=0.15, lw=1)
        axes.plot((0, 1), (0, 1), color=INK, linewidth=0.8)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=_RISK, ylabel="Risk, by the refits")

    def verdicts(axes: Axes) -> None:
        axes.plot(shown["risk"], shown["other_verdict"], "o", c=SERIES[0], ms=3, mew=0, alpha=0.4)
        axes.set(xlim=(0, 1), ylim=(-0.02, 1), xlabel=_RISK, ylabel="Share with another verdict")

    return [
        picture("risk-instability", f"The middle 95% of the refits' risks, for {who}.", risks),
        picture(
            "verdict-instability", f"How often a refit changes the verdict on {who}.", verdicts
        ),
    ]
