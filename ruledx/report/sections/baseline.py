"""Baseline: which features LightGBM uses, and how far the reasons agree with it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ruledx.report.blocks import Block, Heading, Paragraph, Table
from ruledx.report.plots.picture import SERIES
from ruledx.report.plots.rows import MOST_ROWS, bars, beeswarm
from ruledx.store.run_folder import RunFolder


def baseline_blocks(run: RunFolder, reasons: np.ndarray) -> Iterator[Block]:
    """A run without a baseline gets no blocks. `reasons` is bool[patients, rules]."""
    if run.shap is None or run.scorecard is None or run.scorecard.baseline is None:
        return
    yield Paragraph("LightGBM was trained on the same rows as the rules, and explained two ways.")
    if importance := run.scorecard.baseline.importance[:MOST_ROWS]:
        rows = [(row.feature, row.auc_drop, f"{row.auc_drop:z.3f}") for row in importance]
        caption = "Permutation importance from dalex, on test patients."
        yield bars("importance", caption, rows, "AUC lost when shuffled", SERIES[2])
    yield beeswarm(run.shap, run.patients, run.rules.schema)
    yield Heading("Do the reasons agree with SHAP?")
    yield from _agreement(run, run.shap.abs(), reasons)


def _agreement(run: RunFolder, sizes: pd.DataFrame, reasons: np.ndarray) -> Iterator[Block]:
    named = _features_named(run, sizes.columns, reasons)
    explained = named.any(axis=1)
    what = "verified citations" if run.agent_identity else "reasons"
    if not explained.any():
        yield Paragraph(f"No patient has {what} to compare.")
        return
    named, sizes = named[explained], sizes[explained]
    shares = pd.DataFrame({"shap": sizes.mean(), "named": named.mean(axis=0)})
    shares = shares.sort_values("shap", ascending=False, kind="stable")
    largest = named[np.arange(len(named)), sizes.to_numpy().argmax(axis=1)]
    correlation = shares.rank().corr().iloc[0, 1]
    yield Paragraph(
        f"For {largest.mean():.0%} of the {len(named):,} patients with {what}, these use the "
        f"feature with the patient's largest SHAP value; a feature picked at random would be used "
        f"for {named.mean():.0%}. Across features, the rank correlation (Spearman) between mean "
        f"absolute SHAP value and use in {what} is "
        + ("not defined." if np.isnan(correlation) else f"{correlation:.2f}.")
    )
    columns = ["Feature", "Mean absolute SHAP value", f"Patients whose {what} use it"]
    rows = [[name, f"{shap:.3f}", f"{use:.0%}"] for name, shap, use in shares.itertuples()]
    note = "" if run.agent_identity else "No language model was used: the reasons are the rules'."
    yield Table(columns, rows, note=note, most=MOST_ROWS, name="shap-agreement")


def _features_named(run: RunFolder, names: pd.Index, reasons: np.ndarray) -> np.ndarray:
    """bool[patients, features]: which features appear in a patient's reasons."""
    named = np.zeros((len(names), len(reasons)), bool)
    for rule, given in zip(run.rules, reasons.T, strict=True):
        for condition in rule.conditions:
            named[names.get_loc(condition.column)] |= given
    return named.T
