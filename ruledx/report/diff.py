"""Runs side by side, for the terminal."""

from collections.abc import Iterator
from pathlib import Path

from ruledx.evaluation.metrics import METRICS
from ruledx.jobs.diff import RunDiff
from ruledx.messages import counted
from ruledx.report.blocks import Block, Heading, Paragraph, Table, paragraphs
from ruledx.report.risks import risk_table
from ruledx.report.summary import allowance_text, difference_text, metric_text
from ruledx.store.run_folder import RunFolder

_PATIENTS_SHOWN = 20


def diff_blocks(result: RunDiff, saved: Path | None) -> Iterator[Block]:
    letters = {
        name: chr(ord("A") + at) if at < 26 else str(at + 1) for at, name in enumerate(result.runs)
    }
    yield Heading(f"{len(letters)} runs on the same {counted(len(result.patients), 'patient')}")
    yield Table(["", "", ""], [[letters[n], n, _about(run)] for n, run in result.runs.items()])
    for name, run in result.runs.items():
        said = filter(None, (run.rules.search.caveat, *run.info.doubts))
        yield from paragraphs(*(f"{letters[name]}: {text}" for text in said))
    if result.scores:
        yield _metrics(result, letters)
        yield from _risks(result, letters)
    else:
        yield Paragraph("The outcomes are not known, so only the verdicts are compared.")
    changed = result.changed
    yield Heading(f"The verdict changed for {counted(len(changed), 'patient')}")
    yield from _changes(result, letters) if len(changed) else ()
    more = len(changed) > _PATIENTS_SHOWN and f"The first {_PATIENTS_SHOWN}; --out FILE saves all."
    yield from paragraphs(f"Saved to {saved}." if saved else more or "")


def _risks(result: RunDiff, letters: dict[str, str]) -> Iterator[Block]:
    """The table of risks: from each run's language model, or from its rules if it had no model."""
    runs = list(result.runs.values())
    cards = {letters[name]: run.scorecard for name, run in result.runs.items() if run.scorecard}
    if any("agent_risk" in run.results for run in runs):
        curves = {n: card.curves.get("agent", card.curves["rules"]) for n, card in cards.items()}
        yield from risk_table(curves, runs[0].rules.threshold)


def _about(run: RunFolder) -> str:
    rules = counted(len(run.rules), "given rule" if run.rules.miner == "given" else "mined rule")
    agent, template = run.agent_identity, run.info.template
    by = f"{agent.model}, template {template.name}" if agent and template else "no language model"
    by += ", for borderline patients only" * bool(agent and agent.only_borderline)
    return f"{rules}; threshold {run.rules.threshold:.1%}; {by}"


def _metrics(result: RunDiff, letters: dict[str, str]) -> Table:
    columns = {
        letters[n]: [metric_text(s, key) for key in METRICS] for n, s in result.scores.items()
    }
    for name, paired in result.paired.items():
        columns[f"{letters[name]} - A"] = [difference_text(paired[key]) for key in METRICS]
    note = "95% intervals in brackets. A difference whose interval includes 0 is within noise."
    note += allowance_text(len(result.paired) * len(METRICS))
    if any(run.agent_identity for run in result.runs.values()):
        note += " A model's AUC is from its risks if it gave any, or else from its vote share."
    return Table(
        ["", *columns], list(zip(METRICS.values(), *columns.values(), strict=True)), note=note
    )


def _changes(result: RunDiff, letters: dict[str, str]) -> Iterator[Block]:
    changed, outcome = result.changed, next(iter(result.runs.values())).rules.schema.outcome
    words = {outcome.positive: "screens positive", outcome.negative: "screens negative"}
    first, *later = (changed[f"{name} verdict"] for name in letters)
    truth = ["truth"] if "truth" in changed else []
    for letter, verdicts in zip(list(letters.values())[1:] if truth else [], later, strict=False):
        right, was = verdicts == changed["truth"], first == changed["truth"]
        yield Paragraph(
            f"{letter} is right for {(right & ~was).sum():,} whom A missed, and misses "
            f"{(was & ~right).sum():,} for whom A is right."
        )
    rows = [
        [str(row["patient"]), *(row[name] for name in truth)]
        + [
            f"{words.get(row[f'{n} verdict'], 'undecided')}, {row[f'{n} risk']:.1%}"
            for n in letters
        ]
        for row in changed.head(_PATIENTS_SHOWN).to_dict("records")
    ]
    header = ["Patient", *(outcome.name for _ in truth), *letters.values()]
    yield Table(
        header, rows, note="Each risk is the language model's if it gave one, or else the rules'."
    )
