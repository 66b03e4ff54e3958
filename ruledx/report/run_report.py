"""Write report.html and the plot files of a run, from its folder alone."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ruledx.explanation.batch import Shape
from ruledx.explanation.explain import Explanations
from ruledx.files import write_text
from ruledx.messages import counted
from ruledx.report.packing import pack
from ruledx.report.page import EXPLANATION_SCRIPTS, render
from ruledx.report.plots.picture import save_pictures
from ruledx.report.sections.baseline import baseline_blocks
from ruledx.report.sections.citations import citation_blocks
from ruledx.report.sections.cohort import cohort_blocks
from ruledx.report.sections.knowledge import knowledge_blocks
from ruledx.report.sections.methods import method_blocks
from ruledx.report.sections.overview import filters, overview_blocks, tiles
from ruledx.report.sections.patients import listed, patient_groups, stored
from ruledx.report.sections.rules import card_blocks, rule_table
from ruledx.report.summary import sentences
from ruledx.report.tables import save_tables
from ruledx.rules.wording import screened_for
from ruledx.store.folder import PLOTS, REPORT, TABLE_FILES
from ruledx.store.run_folder import RunFolder


def write_report(run: RunFolder, formats: Sequence[str] = ()) -> Path:
    """Returns the page's path. Plots are saved as SVG, and in `formats` such as "pdf" too."""
    explanations = Explanations.of_run(run)
    evidence, offered = explanations.evidence, filters(run)
    groups = patient_groups(run, evidence)
    summary = overview_blocks(run)
    sections = {
        "Cohort": cohort_blocks(run),
        "Card": card_blocks(run.rules),
        "Knowledge": knowledge_blocks(run.rules),
        "Citations": citation_blocks(run, groups),
        "Baseline": list(baseline_blocks(run, evidence.reasons)),
        "Methods": method_blocks(run),
    }
    rules = rule_table(run, groups)
    patients: Shape = {
        "size": len(run.patients),
        "explanation": explanations.batch(),
        "groups": stored(groups, len(run.patients)),
    }
    page = render(
        "report.html",
        styles=["explanation", "report"],
        scripts=[*EXPLANATION_SCRIPTS, "store", "patients", "rules", "report", "copy"],
        title=f"Screening for {screened_for(run.rules.schema.outcome)} in {run.info.data.name}",
        caveat=run.rules.search.caveat,
        sentences=sentences(run),
        tiles=tiles(run, offered),
        summary=summary,
        rules=rules,
        groups=groups,
        flagged={name: listed(groups, "flag", name) for name in groups["flag"]},
        made=_made(run),
        filters=offered,
        sections={name: blocks for name, blocks in sections.items() if blocks},
        packed=pack(patients, len(run.patients), explanations.model_parts()),
    )
    save_pictures(run.path / PLOTS, chain(summary, *sections.values()), formats)
    tables = {"Summary": summary, "Rules": [rules["plain"]], **sections}
    save_tables(run.path / TABLE_FILES, tables)
    write_text(run.path / REPORT, page)
    return run.path / REPORT


def _made(run: RunFolder) -> str:
    """A sentence by which a reader can tell this run from another on the same table."""
    agent, template = run.agent_identity, run.info.template
    who = f"{agent.model}, template {template.name}" if agent and template else "no language model"
    return f"The run of {run.info.started}: {counted(len(run.rules), 'rule')}, {who}."
