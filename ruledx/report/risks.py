"""How good each model's risks are, and whether a language model adds to those of the rules."""

from collections.abc import Iterator, Mapping

import numpy as np

from ruledx.evaluation.added_value import AddedValue
from ruledx.evaluation.calibration import FEWEST_FOR_INTERVALS, CalibrationMetrics
from ruledx.evaluation.curves import Curves, Spread
from ruledx.evaluation.metrics import Interval
from ruledx.messages import counted
from ruledx.report.blocks import Table

ADDS = "Does the model add anything to the rules' risk?"
FIT_COLUMNS = ("Brier score", "Calibration intercept", "Calibration slope")
FIT_NOTE = (
    "A lower Brier score is better. An intercept above 0 means that risks are too low, and a slope "
    f"below 1 that they are too extreme. Their 95% intervals need {FEWEST_FOR_INTERVALS} patients "
    "of each outcome, and no risk of exactly 0 or 1."
)


def added_value_text(found: AddedValue) -> str:
    patients = f"{counted(found.patients, 'patient')} with a verdict from it"
    if found.answer == "repeats the rules":
        return "No: its scores follow from the rules' risk alone."
    if found.p is None:
        return f"Not tested: among the {patients}, too few are alike in risk and differ in outcome."
    p = "p < 0.0001" if found.p < 0.0001 else f"p = {found.p:.2g}"
    test = f"{p} on {patients}; a claim needs {found.alpha:.2g} or less"
    if found.answer == "yes":
        return f"Yes: at the same risk, those it scored higher were more often positive ({test})."
    return f"No sign of it beyond noise ({test})."


def auc_note(curves: Curves | None, whose: str) -> str:
    if curves and curves.calibration:
        return f" {whose} AUC is from the risks that it gave."
    return f" {whose} AUC is from its vote share, which is coarser than a risk."


def risk_table(curves: Mapping[str, Curves], threshold: float) -> Iterator[Table]:
    """A row for each model that gives risks. Net benefit is at `threshold`, to a whole percent."""
    rows = []
    for name, each in curves.items():
        if (fit := each.calibration) and (decision := each.decision):
            at = int(abs(np.array(decision.threshold) - threshold).argmin())
            rows.append([name, *fit_cells(fit), f"{decision.net_benefit[at]:.3f}"])
            benefit = f"Net benefit at {decision.threshold[at]:.0%}"
            note = (
                f"{FIT_NOTE} Treating all has a net benefit of {decision.treat_all[at]:.3f}. "
                "Differences between models are not tested here."
            )
    if rows:
        yield Table(["", *FIT_COLUMNS, benefit], rows, "Risks", note)


def fit_cells(fit: CalibrationMetrics) -> list[str]:
    def text(value: float | None, interval: Interval | None) -> str:
        ends = " ({:z.2f},\u00a0{:z.2f})".format(*interval) if interval else ""
        return "n/a" if value is None else f"{value:z.2f}{ends}"

    line = text(fit.intercept, fit.intercept_interval), text(fit.slope, fit.slope_interval)
    return [f"{fit.brier:.3f}", *line]


def distribution_table(curves: Mapping[str, Curves]) -> Iterator[Table]:
    def text(spread: Spread) -> str:
        low, middle, high = spread.quartiles
        return f"{middle:.1%} ({100 * low:.1f}–{high:.1%})"

    found = {name: each.distribution for name, each in curves.items() if each.distribution}
    if rows := [[name, text(each.positive), text(each.negative)] for name, each in found.items()]:
        columns = ["", "Positive patients", "Negative patients"]
        yield Table(columns, rows, "Risk by outcome", "Median, and first to third quartile.")
