"""Write report.html and the plot files of a run, from its folder alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ruledx.evaluation.explanation.batch import Some
from ruledx.evaluation.explanation.explain import Explanations
from ruledx.evaluation.run.folder import PLOTS, REPORT, RunFolder
from ruledx.files import write_text
from ruledx.report.blocks import Picture
from ruledx.report.packing import pack
from ruledx.report.page import EXPLANATION_SCRIPTS, render
from ruledx.report.plots.picture import save_pictures
from ruledx.report.sections.baseline import baseline_blocks
from ruledx.report.sections.citations import citation_blocks
from ruledx.report.sections.methods import method_blocks
from ruledx.report.sections.overview import overview_blocks, tiles
from ruledx.report.sections.patients import filters
from ruledx.report.sections.rules import rule_table
from ruledx.report.summary import sentences


def write_report(folder: Path | str | RunFolder, formats: Sequence[str] = ()) -> Path:
    """Returns the page's path. Plots are saved as SVG, and in `formats` such as "pdf" too."""
    run = folder if isinstance(folder, RunFolder) else RunFolder(folder)
    explanations = Explanations.of_run(run)
    evidence, offered = explanations.evidence, filters(run)
    summary = overview_blocks(run)
    sections = {
        "Citations": citation_blocks(run, evidence.reasons),
        "Baseline": baseline_blocks(run, evidence.reasons),
        "Methods": method_blocks(run),
    }
    patients = {
        "size": len(run.patients),
        "explanation": explanations.batch(),
        "filters": Some([f.name for f in offered], np.column_stack([f.marks for f in offered])),
        "holding": Some([rule.id for rule in run.rules], evidence.holds),
    }
    outcome = run.rules.schema.outcome
    page = render(
        "report.html",
        styles=["explanation", "report"],
        scripts=[*EXPLANATION_SCRIPTS, "store", "patients", "report"],
        title=f"Diagnosing {outcome.condition or outcome.name} in {run.record['data']['name']}",
        sentences=sentences(run),
        tiles=tiles(run, offered),
        summary=summary,
        rules=rule_table(run, evidence),
        filters=offered,
        sections={name: blocks for name, blocks in sections.items() if blocks},
        packed=pack(patients, len(run.patients), explanations.model_parts()),
    )
    blocks = (block for part in (summary, *sections.values()) for block in part)
    save_pictures(
        run.path / PLOTS, (block for block in blocks if isinstance(block, Picture)), formats
    )
    write_text(run.path / REPORT, page)
    return run.path / REPORT
