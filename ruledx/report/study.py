"""A reproduced study beside its published figures, for the terminal and its page."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ruledx.data.schema import show_value
from ruledx.evaluation.benchmark.job import PAGE, PLOTS
from ruledx.evaluation.studies.job import RESULTS, StudyResult
from ruledx.evaluation.studies.recipe import Figure, Number
from ruledx.report.blocks import Block, Heading, Paragraph, Picture, Table, Verbatim
from ruledx.report.page import write_page
from ruledx.report.plots.comparisons import estimates, plane_pictures
from ruledx.report.plots.performance import confusion_picture
from ruledx.report.plots.picture import SERIES, save_pictures
from ruledx.report.plots.rankings import bars, beeswarm
from ruledx.report.spending import usage_blocks
from ruledx.report.summary import finding_blocks

_COLUMNS = ("Published", "Reproduced", "Held out")
_RATES = ("accuracy", "AUC", "F1", "sensitivity", "specificity", "recall")
_PROMPT_SHOWN = 700


def terminal_blocks(result: StudyResult) -> list[Block]:
    exhibits = result.reproduced.exhibits
    files = [("Page", str(result.path / PAGE)), ("All figures", str(result.path / RESULTS))]
    return [
        *_opening(result),
        *(_new_patient(exhibits) if "patient" in exhibits else ()),
        *(usage_blocks(*exhibits["spending"]) if exhibits.get("spending") else ()),
        Table(("", ""), files),
    ]


def write_study(result: StudyResult) -> None:
    blocks: list[Block] = [
        *_opening(result),
        *finding_blocks(result.findings),
        Heading("The main rates"),
        _overview(result),
        *_EXHIBITS.get(result.study.name, lambda _: ())(result.reproduced.exhibits),
    ]
    notes = set()
    for section in result.reproduced.sections:
        note = "" if section.note in notes else section.note
        blocks += [Heading(section.title), _table(result, section.figures, note)]
        notes.add(note)
    save_pictures(result.path / PLOTS, (block for block in blocks if isinstance(block, Picture)))
    write_page(result.path / PAGE, f"Reproducing the study {result.study.name}", blocks)


def _headlines(result: StudyResult) -> list[Figure]:
    return [each for part in result.reproduced.sections for each in part.figures if each.headline]


def _opening(result: StudyResult) -> list[Block]:
    theirs, ours = result.reproduced.protocols
    return [
        Paragraph(f"{result.study.paper}."),
        Paragraph(result.note),
        *map(Paragraph, result.reproduced.notes),
        _table(result, _headlines(result), "± is one standard deviation over splits."),
        Table(("", ""), [("Reproduced", theirs), ("Held out", ours)]),
    ]


def _titles(result: StudyResult) -> list[str]:
    return [_COLUMNS[0] + ("" if result.comparable else " (not comparable)"), *_COLUMNS[1:]]


def _table(result: StudyResult, figures: Iterable[Figure], note: str) -> Table:
    rows = [[each.name, *_cells(each)] for each in figures]
    return Table(["", *_titles(result)], rows, note=note)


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
    def known(number: Number) -> float:
        return math.nan if number is None else number

    figures = [each for each in _headlines(result) if any(rate in each.name for rate in _RATES)]
    series = {
        title: ([known(f.values[at]) for f in figures], [known(f.spreads[at]) for f in figures])
        for at, title in enumerate(_COLUMNS)
        if at or result.comparable
    }
    caption = "A line is one standard deviation over splits, either side."
    return estimates("overview", caption, [f.name for f in figures], series, "", order=_COLUMNS)


def _rules_gpt(exhibits: Mapping[str, Any]) -> Iterator[Block]:
    spread = sorted(exhibits["splits"])
    yield Paragraph(
        f"LightGBM's balanced accuracy on each of {len(spread)} splits: "
        f"{', '.join(f'{value:.2f}' for value in spread)}."
    )
    yield Heading("What LightGBM leans on")
    rows = [(f["feature"], f["auc_drop"], f"{f['auc_drop']:.3f}") for f in exhibits["importance"]]
    if rows:
        yield bars(
            "importance", "LightGBM's permutation importance.", rows, "Drop in AUC", SERIES[1]
        )
    yield beeswarm(*exhibits["shap"])
    yield Heading("The paper's template")
    for number, message in enumerate(exhibits["prompt"], 1):
        text = message.content
        cut = f"{text[:_PROMPT_SHOWN]} ..." if len(text) > _PROMPT_SHOWN else text
        yield Verbatim(cut, f"The first prompt: message {number}, {len(text):,} characters")
    if exhibits["spending"]:
        yield from usage_blocks(*exhibits["spending"])


def _gain_ratio(exhibits: Mapping[str, Any]) -> Iterator[Block]:
    rows = [(name, gain, f"{gain:.3f}") for name, gain in exhibits["gains"].items()]
    caption = "Gain ratio on all rows, with each distinct value as a category."
    yield bars("gain-ratio", caption, rows, "Gain ratio", SERIES[1])
    yield from _confusions(exhibits)


def _svm_mlp(exhibits: Mapping[str, Any]) -> Iterator[Block]:
    yield Heading("On two principal components")
    yield from plane_pictures(exhibits["plane"], exhibits["outcome"])
    yield from _new_patient(exhibits)
    yield from _confusions(exhibits)


def _confusions(exhibits: Mapping[str, Any]) -> Iterator[Block]:
    yield Heading("Confusion matrices, reproduced")
    for at, (title, scored) in enumerate(exhibits["scores"].items(), 1):
        yield confusion_picture(f"confusion-{at}", title, SERIES[1], scored, exhibits["outcome"])


def _new_patient(exhibits: Mapping[str, Any]) -> Iterator[Block]:
    outcome, given = exhibits["outcome"], exhibits["patient"]
    rows = [("Values", ", ".join(f"{name} = {show_value(value)}" for name, value in given.items()))]
    for (model, said), measure in zip(
        exhibits["verdicts"].items(), ("margin", "risk"), strict=True
    ):
        label = outcome.label(said.verdict[0])
        rows.append((model, f"{outcome.name} = {label} ({measure} {said.score[0]:.2f})"))
    note = "Made up of upper quartiles and the commonest categories. Give yours with --patient."
    yield Table(("", ""), rows, "The new patient", note if exhibits["made_up"] else "")


_EXHIBITS = {"rules-gpt": _rules_gpt, "gain-ratio": _gain_ratio, "svm-mlp": _svm_mlp}
