"""Summary: counts of patients, the data checks, the metrics and their plots."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ruledx.agent.diagnosis import BY_MODEL
from ruledx.evaluation.metrics import METRICS
from ruledx.evaluation.scorecard import GroupScores
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table
from ruledx.report.plots.performance import confusion_pictures, curve_pictures
from ruledx.report.summary import MODEL_NAMES, metric_text, metrics_table, risk_blocks
from ruledx.store.run_folder import RunFolder

_BY_SUBGROUP = ("auc", "balanced_accuracy", "sensitivity", "specificity")


@dataclass(frozen=True)
class Filter:
    """A group that the list of patients can be narrowed to."""

    name: str
    title: str
    marks: np.ndarray


def filters(run: RunFolder) -> list[Filter]:
    """An undecided patient is under Undecided, and neither wrong nor in disagreement."""
    results = run.results

    def differs_from(column: str) -> np.ndarray:
        return (results["verdict"] != results[column]).to_numpy(bool, na_value=False)

    found = [
        Filter("undecided", "Undecided", results["verdict"].isna().to_numpy()),
        Filter("review", "Flagged for review", (results["review"] != "").to_numpy()),
    ]
    if run.agent_identity and run.agent_identity.only_borderline:
        asked = (results["decided_by"] == BY_MODEL).to_numpy()
        found.append(Filter("asked", "Put to the model", asked))
    if "truth" in results:
        found.insert(0, Filter("wrong", "Wrong", differs_from("truth")))
    if "lightgbm_verdict" in results:
        disagreeing = differs_from("lightgbm_verdict")
        found.append(Filter("lightgbm", "Disagreeing with LightGBM", disagreeing))
    return found


def tiles(run: RunFolder, filters: Iterable[Filter]) -> list[dict[str, str]]:
    """Counts of rules and patients, each with a link to its list."""
    counts = [("Rules", len(run.rules), "#rules"), ("Patients", len(run.patients), "#patients")]
    counts += [(each.title, each.marks.sum(), f"#patients?show={each.name}") for each in filters]
    return [{"name": name, "figure": f"{count:,}", "link": link} for name, count, link in counts]


def overview_blocks(run: RunFolder) -> list[Block]:
    found = [finding.message for finding in run.info.findings]
    checks = [Heading("Data checks"), Bullets(found) if found else Paragraph("Nothing was found.")]
    if run.scorecard is None:
        unknown = "These patients' true outcomes are not known, so nothing can be measured."
        return [*checks, Heading("Performance"), Paragraph(unknown)]
    return [
        *checks,
        Heading("Performance"),
        *map(Paragraph, run.info.doubts),
        metrics_table(run.scorecard),
        *risk_blocks(run.scorecard, run.rules),
        *curve_pictures(run.scorecard),
        Heading("Confusion matrices"),
        *confusion_pictures(run.scorecard, run.rules.schema.outcome),
        *_subgroups(run.scorecard.subgroups),
    ]


def _subgroups(subgroups: Mapping[str, Mapping[str, GroupScores]]) -> Iterator[Block]:
    if subgroups:
        yield Heading("Subgroups")
    for column, levels in subgroups.items():
        rows = []
        for level, part in levels.items():
            group = [level, f"{part.patients:,}", f"{part.positives:,}"]
            for name, model in part.models.items():
                figures = [metric_text(model, k) for k in _BY_SUBGROUP]
                rows.append([*group, MODEL_NAMES[name], *figures])
                group = ["", "", ""]
        names = [column, "Patients", "Positive", "Model", *(METRICS[key] for key in _BY_SUBGROUP)]
        yield Table(names, rows, f"By {column}", "95% intervals in brackets.")
