"""How good each model's risks are, and whether a language model adds to those of the rules."""

from collections.abc import Iterator, Mapping

import numpy as np

from ruledx.data.words import counted
from ruledx.evaluation.added_value import AddedValue
from ruledx.evaluation.curves import Curves
from ruledx.report.blocks import Table

ADDS = "Does the model add anything to the rules' risk?"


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
    """A row for each model that gives risks. Net benefit is at the whole percent nearest."""
    rows = []
    for name, each in curves.items():
        if (fit := each.calibration) and (decision := each.decision):
            at = int(abs(np.array(decision.threshold) - threshold).argmin())
            slope = "n/a" if fit.slope is None else f"{fit.slope:.2f}"
            rows.append([name, f"{fit.brier:.3f}", slope, f"{decision.net_benefit[at]:.3f}"])
            benefit = f"Net benefit at {decision.threshold[at]:.0%}"
            note = (
                "A lower Brier score is better, and the ideal slope is 1. Treating all has a net "
                f"benefit of {decision.treat_all[at]:.3f}. These differences are not tested."
            )
    if rows:
        yield Table(["", "Brier score", "Calibration slope", benefit], rows, "Risks", note)
