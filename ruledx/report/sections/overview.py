"""Summary: counts of patients, the data checks, the metrics and their plots."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ruledx.agent.diagnosis import BY_MODEL
from ruledx.evaluation.metrics import METRICS
from ruledx.evaluation.scorecard import Scorecard, Subgroup
from ruledx.messages import listing
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, paragraphs
from ruledx.report.plots.performance import (
    confusion_pictures,
    curve_pictures,
    distribution_pictures,
)
from ruledx.report.plots.rows import estimates
from ruledx.report.risks import FIT_COLUMNS, FIT_NOTE, distribution_table, fit_cells, risk_table
from ruledx.report.summary import MODEL_NAMES, metric_text, metrics_table
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.wording import risk_note
from ruledx.store.run_folder import RunFolder

_BY_SUBGROUP = ("auc", "balanced_accuracy", "sensitivity", "specificity")
_OFF = (
    "Predicted is the mean risk. It is marked where it lies outside the 95% interval of the share "
    "observed, with no allowance for the number of subgroups."
)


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
    scores = run.scorecard
    return [
        *checks,
        Heading("Performance"),
        *map(Paragraph, run.info.doubts),
        metrics_table(scores),
        *paragraphs(_reversals(scores, run.rules)),
        *curve_pictures(scores),
        *_risks(scores, run.rules),
        Heading("Confusion matrices"),
        *confusion_pictures(scores, run.rules.schema.outcome),
        *_subgroups(scores.subgroups),
    ]


def _reversals(scores: Scorecard, rules: RuleSet) -> str:
    if not (found := scores.reversals(rules)):
        return ""
    clear = [rule for rule, how in found.items() if how == "reversed"]
    return (
        f"{len(found):,} of the {len(rules):,} rules pointed the other way on the test patients, "
        + (f"{listing(clear)} beyond noise." if clear else "none beyond noise.")
        + " The table of rules marks each."
    )


def _risks(scores: Scorecard, rules: RuleSet) -> list[Block]:
    curves = {MODEL_NAMES[name]: each for name, each in scores.curves.items()}
    thresholds = {"rules": rules.threshold}
    if scores.baseline:
        thresholds["lightgbm"] = scores.baseline.threshold
    blocks: list[Block] = [
        *risk_table(curves, rules.threshold),
        *distribution_table(curves),
        *distribution_pictures(scores, thresholds),
    ]
    return [Heading("Calibration"), *paragraphs(risk_note(rules)), *blocks] if blocks else []


def _subgroups(subgroups: Mapping[str, Mapping[str, Subgroup]]) -> Iterator[Block]:
    if subgroups:
        yield Heading("Subgroups")
    for place, (column, levels) in enumerate(subgroups.items(), start=1):
        rows = []
        for level, part in levels.items():
            group = [level, f"{part.patients:,}", f"{part.positives:,}"]
            for name, model in part.models.items():
                figures = [metric_text(model, k) for k in _BY_SUBGROUP]
                rows.append([*group, MODEL_NAMES[name], *figures])
                group = ["", "", ""]
        names = [column, "Patients", "Positive", "Model", *(METRICS[key] for key in _BY_SUBGROUP)]
        yield Table(names, rows, f"By {column}", "95% intervals in brackets.")
        if all(part.calibration for part in levels.values()):
            yield from _calibration(place, column, levels)


def _calibration(place: int, column: str, levels: Mapping[str, Subgroup]) -> Iterator[Block]:
    """Calibration by subgroup, since a model can be right on average and far off in each."""
    rows, off, series = [], [], dict[str, list[tuple[float, ...]]]()
    for level, part in levels.items():
        observed, (low, high) = part.positives / part.patients, part.observed_interval or (0, 1)
        series.setdefault("Observed", []).append((observed, low, high))
        group = [level, f"{part.patients:,}", f"{observed:.0%} ({100 * low:.0f}–{high:.0%})"]
        for name, fit in part.calibration.items():
            risk = fit.mean_risk or 0.0
            series.setdefault(MODEL_NAMES[name], []).append((risk, np.nan, np.nan))
            mark = "too low" if risk < low else "too high" if risk > high else ""
            rows.append([*group, MODEL_NAMES[name], f"{risk:.0%}", mark, *fit_cells(fit)])
            group = ["", "", ""]
            said = f"{MODEL_NAMES[name]} predicted {risk:.0%} where {observed:.0%} was observed."
            off += [f"{column} = {level}: {said}"] * bool(mark)
    if off:
        yield Bullets(off)
    names = [column, "Patients", "Observed", "Model", "Predicted", "", *FIT_COLUMNS]
    yield Table(names, rows, f"Calibration by {column}", f"{_OFF} {FIT_NOTE}")
    caption = f"By {column}: the share observed, with its 95% interval, and each model's mean risk."
    axis, order = "Share of positive patients", [*MODEL_NAMES.values(), "Observed"]
    yield estimates(f"calibration-subgroup-{place}", caption, [*levels], series, axis, order=order)
