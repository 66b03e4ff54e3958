"""A benchmark by site: each held-out site's figures, and their forest plot."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from ruledx.evaluation.options import UNSTEERED
from ruledx.evaluation.statistics import mean_auc
from ruledx.report.blocks import Block, Heading, Table
from ruledx.report.plots.rows import estimates
from ruledx.report.summary import number_text, with_interval

_MOST_MODELS = 3
_AUC = ["auc", "auc_low", "auc_high"]


def site_conclusions(scores: pd.DataFrame, names: Mapping[str, str]) -> Iterator[str]:
    for name, rows in list(_by_model(scores, names).items())[:1]:
        if rows["auc"].count() > 1:
            low, high = rows.loc[rows["auc"].idxmin()], rows.loc[rows["auc"].idxmax()]
            yield (
                f"{name}: by site, AUC runs from {low['auc']:.3f} at {low['site']} to "
                f"{high['auc']:.3f} at {high['site']}."
            )
        if (off := abs(rows["mean_risk"] - rows["positives"] / rows["patients"])).count():
            # A tiny site is off by chance.
            worst = rows.loc[(off * rows["patients"] ** 0.5).idxmax()]
            yield (
                f"The mean risk is most clearly off at {worst['site']}: {worst['mean_risk']:.0%} "
                f"predicted, and {worst['positives'] / worst['patients']:.0%} observed."
            )


def site_blocks(scores: pd.DataFrame, names: Mapping[str, str]) -> Iterator[Block]:
    if models := _by_model(scores, names):
        sites = next(iter(models.values()))
        labels = [f"{row.site} (n = {row.patients:,})" for row in sites.itertuples()]
        series = {
            name: [*rows[_AUC].to_numpy(), mean_auc(rows["auc"].to_numpy())]
            for name, rows in models.items()
        }
        caption = "AUC at each site, when it is left out of training, with 95% intervals."
        yield Heading("Sites")
        yield estimates("sites", caption, [*labels, "Mean of the sites"], series, "AUC", mark=0.5)
        yield from site_tables(scores, names, _MOST_MODELS)


def site_tables(scores: pd.DataFrame, names: Mapping[str, str], most: int = 1) -> Iterator[Table]:
    columns = ["Site", "Patients", "Positive", "Mean risk", "AUC", "Sensitivity", "Specificity"]
    for name, table in list(_by_model(scores, names).items())[:most]:
        rows = [
            [
                row.site,
                f"{row.patients:,}",
                f"{row.positives:,} ({row.positives / row.patients:.0%})",
                number_text(row.mean_risk, ".0%"),
                with_interval(
                    None if math.isnan(row.auc) else row.auc, (row.auc_low, row.auc_high)
                ),
                *(number_text(each, ".3f") for each in (row.sensitivity, row.specificity)),
            ]
            for row in table.itertuples()
        ]
        yield Table(columns, rows, f"{name}, at each site", "95% intervals in brackets.")


def _by_model(scores: pd.DataFrame, names: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The first few models of the first selector. Empty unless the splits are sites."""
    if "site" not in scores:
        return {}
    rows = scores[
        (scores["selector"] == scores["selector"].iloc[0]) & (scores["model"] != UNSTEERED)
    ]
    models = list(rows.groupby("model", sort=False))[:_MOST_MODELS]
    return {names[str(model)]: table for model, table in models}
