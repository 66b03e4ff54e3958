"""Cohort: Table 1, the training and test patients by outcome."""

import math
from collections.abc import Iterator, Sequence

from ruledx.data.schema import Column
from ruledx.evaluation.characteristics import Group, Summary
from ruledx.explanation.evidence import outcome_text
from ruledx.messages import listing
from ruledx.report.blocks import Block, Table
from ruledx.store.run_folder import RunFolder


def cohort_blocks(run: RunFolder) -> list[Block]:
    groups = {
        f"{cohort.capitalize()}: {side}": group
        for cohort, sides in run.characteristics.cohorts.items()
        for side, group in sides.items()
    }
    parts = list(groups.values())
    rows = [["Patients", "n", *(f"{group.patients:,}" for group in parts)]]
    for column in run.rules.schema.columns:
        name = f"{column.name} ({column.unit})" if column.unit else column.name
        for place, (label, cells) in enumerate(_lines(column, parts)):
            rows.append(["" if place else name, label, *cells])
    title, note = "Table 1. Characteristics of the patients", " ".join(_notes(run))
    return [Table(["Characteristic", "", *groups], rows, title, note, name="table-1")]


def count_text(count: int, total: int) -> str:
    return f"{count:,} ({count / total:.1%})" if total else "0"


def _lines(column: Column, groups: Sequence[Group]) -> Iterator[tuple[str, list[str]]]:
    found = [group.columns[column.name] for group in groups]
    everyone = [group.patients for group in groups]
    measured = [group.patients - each.missing for group, each in zip(groups, found, strict=True)]
    if column.kind == "number":
        places = _decimals(column)
        yield "median (IQR)", [_median(each, places) for each in found]
        if not any(each.limits for each in found):
            yield "mean (SD)", [_mean(each, places) for each in found]
    for level in found[0].levels or ():
        counts = [(each.levels or {})[level] for each in found]
        label = f"recorded as {level}, not in the figures above" if column.piles else level
        yield label, list(map(count_text, counts, measured, strict=True))
    missing, zeros = [each.missing for each in found], [each.zeros for each in found]
    for label, counts, totals in (
        ("all other levels", [each.other for each in found], measured),
        ("only a limit is known", [each.limits for each in found], measured),
        ("missing, recorded as 0" if zeros == missing else "missing", missing, everyone),
    ):
        if any(counts):
            yield label, list(map(count_text, counts, totals, strict=True))
    if any(zeros) and zeros != missing:
        yield "of these, recorded as 0", [f"{count:,}" for count in zeros]


def _decimals(column: Column) -> int:
    """How many decimals tell a column's readings apart, be they ages or specific gravities."""
    spread = column.percentiles and column.percentiles[-2] - column.percentiles[1]
    return min(max(1, 2 - math.floor(math.log10(spread))), 9) if spread else 2


def _median(found: Summary, places: int) -> str:
    if found.quartiles is None:
        return "n/a"
    low, middle, high = (
        each if isinstance(each, str) else f"{each:z,.{places}f}".rstrip("0").rstrip(".")
        for each in found.quartiles
    )
    return f"{middle} ({low}\u00a0to\u00a0{high})" if "-" in low else f"{middle} ({low}–{high})"


def _mean(found: Summary, places: int) -> str:
    if found.mean is None:
        return "n/a"
    return f"{found.mean:z,.{places}f}" + ("" if found.sd is None else f" ({found.sd:,.{places}f})")


def _notes(run: RunFolder) -> Iterator[str]:
    schema, split = run.rules.schema, run.info.split
    if "truth" in run.results:
        yield f"Positive: {outcome_text(schema.outcome, True)}."
    if split and split.test.name:
        yield f"The test patients are from {split.test.name}."
    if split and split.test.rows != len(run.results):
        yield f"The test patients are a sample of {split.test.rows:,}."
    yield "IQR: first to third quartile. A category has n (%) of the patients with a value."
    yield "Missing values are n (%) of all; a column without that line has none."
    if any(column.zero == "suspect" for column in schema.columns):
        yield "A 0 that looks like a code for not measured counts as missing."
    if ticks := [column.name for column in schema.columns if column.is_tick_box]:
        yield f"In {listing(ticks, 100)}, a blank means no."
