"""A benchmark's tables and plots, for the terminal and its page."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from ruledx.evaluation.statistics import MEASURES
from ruledx.jobs.benchmark.job import TABLES, BenchmarkResult
from ruledx.jobs.options import MODELS, SELECTORS
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Picture, Table
from ruledx.report.page import write_page
from ruledx.report.plots.comparisons import estimates
from ruledx.report.spending import usage_blocks
from ruledx.report.summary import finding_blocks
from ruledx.store.folder import REPORT

_MODELS = {**MODELS, "agent": "Agent"}
# AUC judges the ranking, and balanced accuracy the verdicts.
_MAIN = ("auc", "balanced_accuracy")
_MOST_FEATURES, _MOST_RULES = 30, 15
_TEST = (
    "95% intervals from Nadeau and Bengio's corrected t-test, which allows for overlapping splits. "
    "p, unlike the interval, is adjusted by Holm's method for all of a metric's comparisons; above "
    "0.05, the difference is within noise."
)


def terminal_blocks(result: BenchmarkResult) -> list[Block]:
    # The page has the rest: models and rules are compared here behind the first selector only.
    first, differences = result.summary["selector"].iloc[0], result.differences
    brief = replace(
        result,
        differences=differences[differences["versus_selector"] == first],
        rules=result.rules[result.rules["selector"] == first],
    )
    files = [("Page", str(result.path / REPORT)), ("Table", str(result.path / "summary.csv"))]
    return [
        *map(Paragraph, result.notes),
        *_means(result, (*_MAIN, "f1", "accuracy", "kappa")),
        *_differences(brief, _MAIN[:1]),
        *_features(result, 10),
        *_rules(brief, 5),
        *(usage_blocks(result.spending) if result.spending else ()),
        Table(("", ""), files),
    ]


def write_benchmark(result: BenchmarkResult) -> None:
    blocks: list[Block] = [
        Bullets(result.notes),
        *finding_blocks(result.findings),
        Heading("Performance"),
        *(_means_picture(result, name) for name in _MAIN),
        *_means(result, tuple(MEASURES)),
        *([Heading("Paired differences")] if len(result.differences) else []),
        *_difference_pictures(result),
        *_differences(result, _MAIN),
        Heading("Stability"),
        *_feature_pictures(result),
        *_features(result, _MOST_FEATURES),
        *_rules(result, _MOST_RULES),
        *([Heading("Language model"), *usage_blocks(result.spending)] if result.spending else []),
        Paragraph(f"Beside this page, in full: {', '.join(f'{name}.csv' for name in TABLES)}."),
    ]
    write_page(result.path / REPORT, "Benchmark", blocks, save_plots=True)


def _by_selector(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((SELECTORS[name], rows) for name, rows in table.groupby("selector", sort=False))


def _means(result: BenchmarkResult, measures: tuple[str, ...]) -> Iterator[Table]:
    for title, table in _by_selector(result.summary):
        rows = table.set_index(table["model"].map(_MODELS))
        undecided = [f"{name} {share:.1%}" for name, share in rows["undecided"].items() if share]
        yield Table(
            ["Model", *(MEASURES[name] for name in measures)],
            [
                [model, *(_spread(row[name], row[f"{name}_sd"]) for name in measures)]
                for model, row in rows.iterrows()
            ],
            f"{title}: mean ± SD over splits",
            f"Undecided, which counts as not right: {'; '.join(undecided)}." if undecided else "",
        )


def _spread(mean: float, sd: float) -> str:
    if math.isnan(mean):
        return "n/a"
    return f"{mean:.3f}" if math.isnan(sd) else f"{mean:.3f}\u00a0±\u00a0{sd:.3f}"


def _comparisons(result: BenchmarkResult) -> Iterator[tuple[str, pd.DataFrame]]:
    """Models against each other, then each selector against the first."""
    table = result.differences
    between_models = table["selector"] == table["versus_selector"]
    for title, rows in _by_selector(table[between_models]):
        named = rows["model"].map(_MODELS) + " − " + rows["versus_model"].map(_MODELS)
        yield f"Between models: {title}", rows.assign(name=named)
    for title, rows in _by_selector(table[~between_models]):
        versus = SELECTORS[rows["versus_selector"].iloc[0]]
        yield f"{title} − {versus}", rows.assign(name=rows["model"].map(_MODELS))


def _differences(result: BenchmarkResult, measures: tuple[str, ...]) -> Iterator[Block]:
    for title, rows in _comparisons(result):
        cells = rows.set_index(["name", "metric"]).sort_index()
        yield Table(
            ["", *(text for name in measures for text in (MEASURES[name], "p", ""))],
            [
                [
                    name,
                    *(text for metric in measures for text in _difference(cells.loc[name, metric])),
                ]
                for name in rows["name"].unique()
            ],
            title,
        )
    if len(result.differences):
        yield Paragraph(_TEST)


def _difference(row: pd.Series) -> tuple[str, str, str]:
    value, p = row["difference"], row["p_holm"]
    if math.isnan(p):
        return "n/a" if math.isnan(value) else f"{value:+.3f}", "n/a", ""
    finding = "within noise" if p > 0.05 else "better" if value > 0 else "worse"
    text = f"{value:+.3f} ({row['low']:+.3f},\u00a0{row['high']:+.3f})"
    return text, "<0.001" if p < 0.001 else f"{p:.3f}", finding


def _feature_shares(result: BenchmarkResult, most: int) -> pd.DataFrame:
    """A column for each selector, and one for the rules behind the first selector."""
    groups = [(title, rows.set_index("feature")) for title, rows in _by_selector(result.features)]
    shares = {title: rows["selected"] for title, rows in groups if title != SELECTORS["none"]}
    if (in_rules := groups[0][1]["in_rules"]).notna().any():
        shares["In a rule"] = in_rules
    table = pd.DataFrame(shares, dtype=float)
    return table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index[:most]]


def _features(result: BenchmarkResult, most: int) -> Iterator[Table]:
    shares, total = _feature_shares(result, most), result.features["feature"].nunique()
    if len(shares):
        yield Table(
            ["Feature", *shares],
            [[name, *(f"{share:.0%}" for share in row)] for name, row in shares.iterrows()],
            "Share of splits that chose each feature",
            f"The first {most} of {total:,}; features.csv has all." if total > most else "",
        )


def _rules(result: BenchmarkResult, most: int) -> Iterator[Table]:
    for title, rows in _by_selector(result.rules):
        shown = rows.head(most)
        yield Table(
            ["Features of the rule", "Outcome", "Splits"],
            [[row.features, row.outcome, f"{row.share:.0%}"] for row in shown.itertuples()],
            f"{title}: rules that recur, whatever their bounds",
            f"The first {most} of {len(rows):,}; rules.csv has all." if len(rows) > most else "",
        )


def _means_picture(result: BenchmarkResult, name: str) -> Picture:
    return estimates(
        name.replace("_", "-"),
        f"{MEASURES[name]}: the mean over splits, and one SD either side.",
        [_MODELS[model] for model in result.summary["model"].unique()],
        {title: (rows[name], rows[f"{name}_sd"]) for title, rows in _by_selector(result.summary)},
        MEASURES[name],
        order=list(SELECTORS.values()),
    )


def _difference_pictures(result: BenchmarkResult) -> Iterator[Picture]:
    table = result.differences[result.differences["metric"] == "auc"]
    between_models = table["selector"] == table["versus_selector"]
    for name, rows in (("models", table[between_models]), ("selectors", table[~between_models])):
        if len(rows):
            first = rows.iloc[0]
            versus = (
                _MODELS[first.versus_model]
                if name == "models"
                else SELECTORS[first.versus_selector]
            )
            rows = rows[rows["versus_model"] == first.versus_model] if name == "models" else rows
            yield estimates(
                f"differences-{name}",
                f"Paired differences between {name}, with 95% intervals that allow for overlap.",
                [_MODELS[model] for model in rows["model"].unique()],
                {t: (r["difference"], r["high"] - r["difference"]) for t, r in _by_selector(rows)},
                f"AUC minus that of: {versus}",
                mark=0,
                order=list(SELECTORS.values()),
            )


def _feature_pictures(result: BenchmarkResult) -> Iterator[Picture]:
    shares = _feature_shares(result, _MOST_FEATURES)
    if len(shares):
        yield estimates(
            "features",
            "How often each feature was selected, and used in a rule.",
            list(shares.index),
            {title: (column, column * math.nan) for title, column in shares.items()},
            "Share of splits",
            mark=0,
            order=["In a rule", SELECTORS["apriori"], SELECTORS["gain-ratio"]],
        )
