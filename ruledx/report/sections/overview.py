"""Summary: the data checks, the metrics and their plots."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruledx.evaluation.measures.metrics import METRICS
from ruledx.evaluation.run.folder import RunFolder
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table
from ruledx.report.plots.performance import confusion_pictures, curve_pictures
from ruledx.report.sections.patients import Filter
from ruledx.report.summary import MODEL_NAMES, metrics_table, with_interval

_BY_SUBGROUP = ("auc", "balanced_accuracy", "sensitivity", "specificity")


def tiles(run: RunFolder, filters: Iterable[Filter]) -> list[dict[str, str]]:
    """Counts that lead to what they count."""
    counts = [("Rules", len(run.rules), "#rules"), ("Patients", len(run.patients), "#patients")]
    counts += [(each.title, each.marks.sum(), f"#patients?show={each.name}") for each in filters]
    return [{"name": name, "figure": f"{count:,}", "link": link} for name, count, link in counts]


def overview_blocks(run: RunFolder) -> list[Block]:
    found = [finding["message"] for finding in run.record["findings"]]
    checks = [Heading("Data checks"), Bullets(found) if found else Paragraph("Nothing was found.")]
    if run.metrics is None:
        unknown = "These patients' true outcomes are not known, so nothing can be measured."
        return [*checks, Heading("Performance"), Paragraph(unknown)]
    return [
        *checks,
        Heading("Performance"),
        metrics_table(run.metrics),
        *curve_pictures(run.metrics),
        Heading("Confusion matrices"),
        *confusion_pictures(run.metrics, run.rules.schema.outcome),
        *_subgroups(run.metrics["subgroups"]),
    ]


def _subgroups(subgroups: Mapping[str, Any]) -> Iterator[Block]:
    if subgroups:
        yield Heading("Subgroups")
    for column, levels in subgroups.items():
        rows = []
        for level, part in levels.items():
            group = [level, f"{part['patients']:,}", f"{part['positives']:,}"]
            for name, model in part["models"].items():
                figures = [with_interval(model[k], model["intervals"][k]) for k in _BY_SUBGROUP]
                rows.append([*group, MODEL_NAMES[name], *figures])
                group = ["", "", ""]
        names = [column, "Patients", "Positive", "Model", *(METRICS[key] for key in _BY_SUBGROUP)]
        yield Table(names, rows, f"By {column}", "95% intervals in brackets.")
