"""A benchmark's tables and plots, for the terminal and its page."""

import math
from collections.abc import Iterator

import pandas as pd

from ruledx.evaluation.options import UNSTEERED
from ruledx.evaluation.statistics import JUDGED, MEASURES
from ruledx.jobs.benchmark.job import TABLES, BenchmarkResult
from ruledx.jobs.options import MODELS, SELECTORS
from ruledx.messages import listing
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Picture, Table, facts
from ruledx.report.page import write_page
from ruledx.report.plots.rows import estimates, plus_minus
from ruledx.report.sections.sites import site_blocks, site_conclusions, site_tables
from ruledx.report.spending import usage_blocks
from ruledx.report.summary import NO_CLAIM, finding_blocks, with_interval
from ruledx.rules.search import LIKE_CHANCE
from ruledx.store.folder import REPORT

_MODELS = {**MODELS, "agent": "Agent", UNSTEERED: "Rules without the dictionary"}
_MOST_FEATURES, _MOST_RULES = 30, 15
_TEST_NOTE = (
    "The 95% intervals are from a corrected t-test, which allows for overlapping training rows and "
    "for all {:,} comparisons of this benchmark. A difference is within noise if its interval "
    "includes 0."
)


def terminal_blocks(result: BenchmarkResult) -> list[Block]:
    # Models and rules are compared for the first selector only. The page has the others.
    first = result.summary["selector"].iloc[0]
    differences, rules = result.differences, result.rules
    return [
        *map(Paragraph, (*_conclusions(result), *result.notes)),
        *site_tables(result.scores, _MODELS),
        *_means(result, (*JUDGED, "f1", "accuracy", "kappa")),
        *_differences(result, differences[differences["versus_selector"] == first], JUDGED[:1]),
        *_features(result, 10),
        *_rules(rules[rules["selector"] == first], 5),
        *usage_blocks(result.spending),
        facts({"Page": result.path / REPORT, "Table": result.path / "summary.csv"}),
    ]


def write_benchmark(result: BenchmarkResult) -> None:
    blocks: list[Block] = [
        *map(Paragraph, _conclusions(result)),
        Bullets(result.notes),
        *finding_blocks(result.findings),
        *site_blocks(result.scores, _MODELS),
        Heading("Performance"),
        *(_means_picture(result, name) for name in JUDGED),
        *_means(result, tuple(MEASURES)),
        *([Heading("Paired differences")] if len(result.differences) else []),
        *_difference_pictures(result.differences),
        *_differences(result, result.differences, JUDGED),
        Heading("Stability"),
        *_feature_pictures(result),
        *_features(result, _MOST_FEATURES),
        *_rules(result.rules, _MOST_RULES),
        *([Heading("Language model"), *usage_blocks(result.spending)] if result.spending else []),
        Paragraph(f"Beside this page, in full: {', '.join(f'{name}.csv' for name in TABLES)}."),
    ]
    write_page(result.path / REPORT, "Benchmark", blocks, save_plots=True)


def _conclusions(result: BenchmarkResult) -> Iterator[str]:
    """The best model, and each difference in AUC that is beyond noise."""
    summary, table = result.summary, result.differences
    if summary["auc"].isna().all():
        yield "No AUC can be given, since the test patients of each split have one outcome."
        return
    best, first = summary.loc[summary["auc"].idxmax()], summary.iloc[0]
    title = "Highest mean AUC" if len(summary) > 1 else "Mean AUC"
    said = f"{title}: {pipeline_name(best)}, {best['auc']:.3f}."
    yield said + f" {pipeline_name(first)}: {first['auc']:.3f}." * (best.name != first.name)
    judged = [(row, _finding(row, result)) for _, row in table[table["metric"] == "auc"].iterrows()]
    claims = [
        f"{pipeline_name(row)} did {finding} than {pipeline_name(row, 'versus_')}"
        for row, finding in judged
        if finding in ("better", "worse")
    ]
    if claims:
        yield f"Beyond noise in AUC: {listing(claims, 5)}."
    elif judged:
        yield "No difference in AUC is clearly more than noise."
    yield from site_conclusions(result.scores, _MODELS)


def pipeline_name(row: pd.Series, side: str = "") -> str:
    selector = row[f"{side}selector"]
    after = "" if selector == "none" else f" after {SELECTORS[selector]}"
    return _MODELS[row[f"{side}model"]] + after


def _by_selector(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    return ((SELECTORS[name], rows) for name, rows in table.groupby("selector", sort=False))


def _means(result: BenchmarkResult, measures: tuple[str, ...]) -> Iterator[Table]:
    columns = ["Model", *(MEASURES[name] for name in measures)]
    for title, table in _by_selector(result.summary):
        models = table.set_index(table["model"].map(_MODELS))
        rows = [
            [model, *(_mean_and_sd(row[name], row[f"{name}_sd"]) for name in measures)]
            for model, row in models.iterrows()
        ]
        undecided = [f"{name} {share:.1%}" for name, share in models["undecided"].items() if share]
        note = f"Undecided, which counts as not right: {'; '.join(undecided)}." if undecided else ""
        yield Table(columns, rows, f"{title}: mean ± SD over splits", note)


def _mean_and_sd(mean: float, sd: float) -> str:
    if math.isnan(mean):
        return "n/a"
    return f"{mean:.3f}" if math.isnan(sd) else f"{mean:.3f}\u00a0±\u00a0{sd:.3f}"


def _comparisons(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Models against each other, then each selector against the first."""
    between_models = table["selector"] == table["versus_selector"]
    for title, rows in _by_selector(table[between_models]):
        named = rows["model"].map(_MODELS) + " − " + rows["versus_model"].map(_MODELS)
        yield f"Between models: {title}", rows.assign(name=named)
    for title, rows in _by_selector(table[~between_models]):
        versus = SELECTORS[rows["versus_selector"].iloc[0]]
        yield f"{title} − {versus}", rows.assign(name=rows["model"].map(_MODELS))


def _differences(
    result: BenchmarkResult, differences: pd.DataFrame, measures: tuple[str, ...]
) -> Iterator[Block]:
    columns = ["", *(text for name in measures for text in (MEASURES[name], "Finding"))]
    for title, table in _comparisons(differences):
        cells = table.set_index(["name", "metric"]).sort_index()
        rows = [
            [
                name,
                *(
                    text
                    for metric in measures
                    for text in _difference(cells.loc[name, metric], result)
                ),
            ]
            for name in table["name"].unique()
        ]
        yield Table(columns, rows, title)
    if len(differences):
        judged = result.differences["metric"].isin(JUDGED).sum()
        yield Paragraph(_TEST_NOTE.format(judged))


def _difference(row: pd.Series, result: BenchmarkResult) -> tuple[str, str]:
    value, *interval = row[["difference", "joint_low", "joint_high"]]
    if math.isnan(value):
        return "n/a", ""
    return with_interval(value, None if math.isnan(interval[0]) else interval, "+"), _finding(
        row, result
    )


def _finding(row: pd.Series, result: BenchmarkResult) -> str:
    if math.isnan(row["joint_low"]):
        return "the same in every split"
    if row["joint_low"] <= 0 <= row["joint_high"]:
        return "within noise"
    better = row["difference"] > 0
    like_chance = any(LIKE_CHANCE in note for note in result.notes)
    if like_chance and row["model" if better else "versus_model"] == "rules":
        return NO_CLAIM
    return "better" if better else "worse"


def _feature_shares(result: BenchmarkResult, most: int) -> pd.DataFrame:
    """A column for each selector, and one for the rules mined after the first selector."""
    groups = [(title, rows.set_index("feature")) for title, rows in _by_selector(result.features)]
    shares = {title: rows["selected"] for title, rows in groups if title != SELECTORS["none"]}
    if (in_rules := groups[0][1]["in_rules"]).notna().any():
        shares["In a rule"] = in_rules
    table = pd.DataFrame(shares, dtype=float)
    return table.loc[table.sum(axis=1).sort_values(ascending=False, kind="stable").index[:most]]


def _features(result: BenchmarkResult, most: int) -> Iterator[Table]:
    shares = _feature_shares(result, len(result.features))
    if len(shares):
        yield Table(
            ["Feature", *shares],
            [[name, *(f"{share:.0%}" for share in row)] for name, row in shares.iterrows()],
            "Share of splits that chose each feature",
            most=most,
            whole="features.csv",
        )


def _rules(rules: pd.DataFrame, most: int) -> Iterator[Table]:
    for title, rows in _by_selector(rules):
        yield Table(
            ["Features of the rule", "Outcome", "Splits"],
            [[row.features, row.outcome, f"{row.share:.0%}"] for row in rows.itertuples()],
            f"{title}: rules that recur, whatever their bounds",
            most=most,
            whole="rules.csv",
        )


def _means_picture(result: BenchmarkResult, name: str) -> Picture:
    selectors = _by_selector(result.summary)
    return estimates(
        name.replace("_", "-"),
        f"{MEASURES[name]}: the mean over splits, and one SD either side.",
        [_MODELS[model] for model in result.summary["model"].unique()],
        {title: plus_minus(rows[name], rows[f"{name}_sd"]) for title, rows in selectors},
        MEASURES[name],
        order=list(SELECTORS.values()),
    )


def _difference_pictures(differences: pd.DataFrame) -> Iterator[Picture]:
    table = differences[differences["metric"] == "auc"]
    between_models = table["selector"] == table["versus_selector"]
    if len(rows := table[between_models]):
        first = rows["versus_model"].iloc[0]
        yield _difference_picture("models", rows[rows["versus_model"] == first], _MODELS[first])
    if len(rows := table[~between_models]):
        yield _difference_picture("selectors", rows, SELECTORS[rows["versus_selector"].iloc[0]])


def _difference_picture(between: str, table: pd.DataFrame, versus: str) -> Picture:
    return estimates(
        f"differences-{between}",
        f"Paired differences between {between}, with the intervals of the tables below.",
        [_MODELS[model] for model in table["model"].unique()],
        {
            title: rows[["difference", "joint_low", "joint_high"]]
            for title, rows in _by_selector(table)
        },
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
            {title: plus_minus(column, math.nan) for title, column in shares.items()},
            "Share of splits",
            mark=0,
            order=["In a rule", SELECTORS["apriori"], SELECTORS["gain-ratio"]],
        )
