"""A reproduced study beside its published figures, for the terminal and its page."""

from collections.abc import Iterable, Iterator

import numpy as np

from ruledx.data.schema import show_value
from ruledx.explanation.evidence import SIDES
from ruledx.jobs.studies.figures import Figure, GainRatioDetails, RulesGptDetails, SvmMlpDetails
from ruledx.jobs.studies.job import StudyResult
from ruledx.report.blocks import Block, Heading, Paragraph, Picture, Table, Verbatim, facts
from ruledx.report.page import write_page
from ruledx.report.plots.performance import confusion_picture, plane_pictures
from ruledx.report.plots.picture import SERIES
from ruledx.report.plots.rows import bars, beeswarm, estimates, plus_minus
from ruledx.report.spending import usage_blocks
from ruledx.report.summary import finding_blocks
from ruledx.rules.wording import screened_for
from ruledx.store.folder import REPORT, RESULTS

_COLUMNS = ("Published", "Reproduced", "Held out")
_RATES = ("accuracy", "AUC", "F1", "sensitivity", "specificity", "recall")
_PROMPT_SHOWN = 700


def terminal_blocks(result: StudyResult) -> list[Block]:
    details = result.reproduced.details
    return [
        *_opening(result),
        *(_new_patient(details) if isinstance(details, SvmMlpDetails) else ()),
        *(usage_blocks(details.spending) if isinstance(details, RulesGptDetails) else ()),
        facts({"Page": result.path / REPORT, "All figures": result.path / RESULTS}),
    ]


def write_study(result: StudyResult) -> None:
    blocks: list[Block] = [
        *_opening(result),
        *finding_blocks(result.findings),
        Heading("The main rates"),
        _overview(result),
    ]
    match details := result.reproduced.details:
        case RulesGptDetails():
            blocks += _rules_gpt(details)
        case GainRatioDetails():
            blocks += _gain_ratio(details)
        case SvmMlpDetails():
            blocks += _svm_mlp(details)
    notes = set()
    for section in result.reproduced.sections:
        note = "" if section.note in notes else section.note
        blocks += [Heading(section.title), _table(result, section.figures, note)]
        notes.add(note)
    title = f"Reproducing the study {result.record.study}"
    write_page(result.path / REPORT, title, blocks, save_plots=True)


def _headlines(result: StudyResult) -> list[Figure]:
    return [each for part in result.reproduced.sections for each in part.figures if each.headline]


def _opening(result: StudyResult) -> list[Block]:
    reproduced, held_out = result.reproduced.protocols
    return [
        Paragraph(result.reproduced.conclusion),
        Paragraph(result.note),
        Paragraph(f"{result.record.paper}."),
        *map(Paragraph, result.reproduced.notes),
        _table(result, _headlines(result), "± is one standard deviation over splits."),
        facts({"Reproduced": reproduced, "Held out": held_out}),
    ]


def _table(result: StudyResult, figures: Iterable[Figure], note: str) -> Table:
    rows = [[each.name, *_cells(each)] for each in figures]
    published = _COLUMNS[0] + ("" if result.comparable else " (not comparable)")
    return Table(["", published, *_COLUMNS[1:]], rows, note=note)


def _cells(figure: Figure) -> Iterator[str]:
    for at, (value, spread) in enumerate(zip(figure.values, figure.spreads, strict=True)):
        # A published figure keeps the digits that the paper gave it.
        show = _number if at else "{:,g}".format
        if value is None:
            yield "-"
        else:
            yield show(value) + ("" if spread is None else f"\u00a0±\u00a0{show(spread)}")


def _number(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    if 0 < abs(value) < 0.0001:
        return "<0.0001" if value > 0 else "0.0000"
    return f"{value:.4f}" if abs(value) <= 1 else f"{value:,.{3 if abs(value) < 2 else 2}f}"


def _overview(result: StudyResult) -> Picture:
    figures = [each for each in _headlines(result) if any(rate in each.name for rate in _RATES)]
    values = np.array([each.values for each in figures], dtype=float)
    spreads = np.array([each.spreads for each in figures], dtype=float)
    series = {
        title: plus_minus(values[:, at], spreads[:, at])
        for at, title in enumerate(_COLUMNS)
        if at or result.comparable
    }
    caption = "A line is one standard deviation over splits, either side."
    return estimates("overview", caption, [f.name for f in figures], series, "", order=_COLUMNS)


def _rules_gpt(details: RulesGptDetails) -> Iterator[Block]:
    scores = ", ".join(f"{value:.2f}" for value in sorted(details.splits))
    splits = len(details.splits)
    yield Paragraph(f"LightGBM's balanced accuracy on each of {splits} splits: {scores}.")
    yield Heading("Which features LightGBM uses")
    if rows := [(f.feature, f.auc_drop, f"{f.auc_drop:.3f}") for f in details.importance]:
        caption = "LightGBM's permutation importance."
        yield bars("importance", caption, rows, "Drop in AUC", SERIES[1])
    yield beeswarm(details.shap, details.test.features, details.test.schema)
    yield Heading("The paper's template")
    for number, message in enumerate(details.prompt, 1):
        text = message.content
        cut = f"{text[:_PROMPT_SHOWN]} ..." if len(text) > _PROMPT_SHOWN else text
        yield Verbatim(cut, f"The first prompt: message {number}, {len(text):,} characters")
    yield from usage_blocks(details.spending)


def _gain_ratio(details: GainRatioDetails) -> Iterator[Block]:
    rows = [(name, gain, f"{gain:.3f}") for name, gain in details.gains.items()]
    caption = "Gain ratio on all rows, with each distinct value as a category."
    yield bars("gain-ratio", caption, rows, "Gain ratio", SERIES[1])
    yield from _confusions(details)


def _svm_mlp(details: SvmMlpDetails) -> Iterator[Block]:
    yield Heading("On two principal components")
    yield from plane_pictures(details.plane, details.outcome)
    yield from _new_patient(details)
    yield from _confusions(details)


def _confusions(details: GainRatioDetails | SvmMlpDetails) -> Iterator[Block]:
    yield Heading("Confusion matrices, reproduced")
    for at, (title, scored) in enumerate(details.confusions.items(), 1):
        yield confusion_picture(f"confusion-{at}", title, SERIES[1], scored, details.outcome)


def _new_patient(details: SvmMlpDetails) -> Iterator[Block]:
    outcome, given = details.outcome, details.patient
    rows = {"Values": ", ".join(f"{name} = {show_value(value)}" for name, value in given.items())}
    for (model, said), measure in zip(details.predictions.items(), ("margin", "risk"), strict=True):
        verdict = f"screens {SIDES[said.verdict[0]]} for {screened_for(outcome)}"
        rows[model] = f"{verdict} ({measure} {said.score[0]:.2f})"
    note = "Made up of upper quartiles and the commonest categories. Give yours with --patient."
    yield facts(rows, "The new patient", note if details.made_up else "")
