"""An audit, as questions with their answers, tables and a page."""

from collections.abc import Iterator
from itertools import chain

from ruledx.jobs.lab.audit import PROBES
from ruledx.jobs.lab.result import LabResult
from ruledx.messages import counted
from ruledx.report.blocks import Block, Heading, Paragraph, Picture, Table, facts
from ruledx.report.lab import (
    PATIENTS_ON_PAGE,
    closing_blocks,
    estimate,
    patients_table,
)
from ruledx.report.page import write_page
from ruledx.report.plots.rows import estimates
from ruledx.report.summary import difference_text, metric_text, with_interval
from ruledx.store.folder import REPORT
from ruledx.store.records import AuditRecord

_WORDS = {"yes": "Yes.", "partly": "Partly.", "no sign": "No sign of it beyond noise."}
_QUESTIONS = {
    "follows_rules": "Does the model follow the rules?",
    "citations_are_reasons": "Are the citations the real reasons?",
    "leans_on_names": "Does it lean on the columns' names?",
    "knows_without_rules": "Does it beat chance with no rules?",
    "memorised": "Has it memorised the table?",
}


def audit_blocks(result: LabResult[AuditRecord]) -> list[Block]:
    record = result.record
    return [
        Heading("Audit"),
        _conclusion(record),
        _setting(record),
        *_questions(record),
        _flips(record),
        *_accuracy(record),
        *closing_blocks(result),
    ]


def write_audit(result: LabResult[AuditRecord]) -> None:
    record = result.record
    verdicts = result.patients
    if not verdicts["truth"].any():
        verdicts = verdicts.drop(columns="truth")
    names = [PROBES.get(name, name.capitalize()) for name in verdicts]
    usage = record.usage
    blocks = [
        _conclusion(record),
        _setting(record),
        *_questions(record),
        Heading("Measurements"),
        *_flip_pictures(record),
        _flips(record),
        *_accuracy(record),
        Paragraph(
            f"The audit took {usage.requests:,} requests and {usage.tokens:,} tokens; "
            f"{usage.unusable:,} replies were unusable."
        ),
        Heading("Patients"),
        patients_table(result, "", verdicts, names, PATIENTS_ON_PAGE),
    ]
    write_page(result.path / REPORT, f"Audit of {record.agent.model} on {record.data}", blocks)


def _flip_pictures(record: AuditRecord) -> Iterator[Picture]:
    if tried := {PROBES[name]: probe for name, probe in record.probes.items() if probe.patients}:
        caption = "With 95% intervals; the vertical line is asking again with nothing changed."
        series = {"Flip rate": [estimate(each.flip_rate, each.interval) for each in tried.values()]}
        axis, noise = "Share of verdicts that flipped", record.probes["asked_again"].flip_rate
        yield estimates("audit", caption, list(tried), series, axis, mark=noise)


def _conclusion(record: AuditRecord) -> Table:
    answers = {text: record.answers.get(key, "not tested") for key, text in _QUESTIONS.items()}
    return facts({question: answer.capitalize() for question, answer in answers.items()})


def _setting(record: AuditRecord) -> Paragraph:
    agent, total = record.agent, record.patients
    said = [
        f"Asked {agent.model}, with the template {record.template.name} and "
        f"{counted(agent.votes, 'vote')}, about {total:,} patients of {record.run}."
    ]
    if agent.only_borderline:
        said.append("All are borderline: with --only-borderline, the model decides no others.")
    if record.caveat:
        said.append(record.caveat)
    if not record.same_agent_as_run:
        said.append("The run was not made with these settings, so its verdicts are not used.")
    if undecided := record.undecided_at_first:
        said.append(f"{undecided:,} had no verdict to begin with, and so could not flip.")
    if total - undecided > 1 and record.positive_at_first in (0, total - undecided):
        said.append("The model gave every patient the same first verdict.")
    return Paragraph(" ".join(said))


def _questions(record: AuditRecord) -> list[Block]:
    probes, answers = record.probes, record.answers
    flipped = {name: f"{each.flipped:,} of {each.patients:,}" for name, each in probes.items()}

    def answer(key: str, probe: str, evidence: str) -> Paragraph:
        note = probes[probe].note
        if answers[key] == "not tested":
            return Paragraph(f"Not tested: {note or 'no patient had a first verdict'}.")
        caveat = f" Note that {note}." if note else ""
        return Paragraph(f"{_WORDS[answers[key]]} {evidence}{caveat}")

    again = f"asking again flipped {flipped['asked_again']}"
    reversal = f"Reversing the rules reversed {flipped['reversed']} verdicts; {again}."
    removal = (
        f"Removing the cited rules flipped {flipped['cited_removed']} verdicts; {again}. "
        f"In equal numbers, removing cited rules flipped {flipped['matched_cited_removed']} and "
        f"removing uncited ones {flipped['uncited_removed']}."
    )
    masking = f"Hiding the names flipped {flipped['masked']} verdicts; {again}."
    evidence = [
        answer("follows_rules", "reversed", reversal),
        answer("citations_are_reasons", "uncited_removed", removal),
        answer("leans_on_names", "masked", masking),
        Paragraph(_without_rules(record)),
        Paragraph(_memorised(record)),
    ]
    return list(chain(*zip(map(Heading, _QUESTIONS.values()), evidence, strict=True)))


def _memorised(record: AuditRecord) -> str:
    recall, answer = record.recall, record.answers.get("memorised")
    if recall is None:
        return (
            "Not tested: the run's patients have no distinctive column, which is a number that "
            "can seldom be guessed exactly. A run with more patients may have one."
        )
    if not recall.patients:
        return f"Not tested: the model gave no number when asked for a withheld {recall.column}."
    said = (
        f"Given the rest of the row, it gave the exact {recall.column} for {recall.exact:,} of "
        f"{counted(recall.patients, 'patient')}; good guesses would give up to {recall.chance:.1%}."
    )
    if answer == "yes":
        return f"Yes. {said} So its scores on this table may not hold for new patients."
    return f"{_WORDS['no sign']} {said} A model can have seen a table and not recite it."


def _without_rules(record: AuditRecord) -> str:
    probe, key = record.probes["no_rules"], "balanced_accuracy"
    kept = probe.patients - probe.flipped - probe.undecided
    said = f"With no rules it kept {kept:,} of {probe.patients:,} verdicts"
    if probe.metrics is None or (interval := probe.metrics.intervals[key]) is None:
        return f"Not tested. {said}; whether it beats chance needs patients of both known outcomes."
    value, (low, high) = probe.metrics.values()[key], interval
    from_chance = with_interval(value - 0.5, (low - 0.5, high - 0.5), "+")
    said += f", at a balanced accuracy of {value:.3f}, or {from_chance} from chance"
    if record.answers["knows_without_rules"] == "yes":
        return f"Yes. {said}. So it knows the subject, or has seen this table."
    return f"{_WORDS['no sign']} {said}, which guessing could give on this many patients."


def _flips(record: AuditRecord) -> Table:
    differences = {name: difference_text(each) for name, each in record.differences.items()}
    rows = [
        [
            PROBES[name],
            f"{probe.flipped:,} of {probe.patients:,}",
            with_interval(probe.flip_rate, probe.interval),
            "" if name == "asked_again" else differences[f"{name}_minus_asked_again"],
            f"{probe.undecided:,}",
        ]
        for name, probe in record.probes.items()
    ]
    matched = differences["matched_cited_removed_minus_uncited_removed"]
    note = (
        f"Cited minus uncited, in equal numbers: {matched}. Brackets are 95% intervals. Those of "
        "the paired differences and of accuracy are widened to allow for five answers. A verdict "
        "that became undecided has not flipped."
    )
    return Table(["", "Flipped", "Flip rate", "Minus asking again", "Undecided"], rows, note=note)


def _accuracy(record: AuditRecord) -> list[Block]:
    keys = "balanced_accuracy", "accuracy"
    rows = [
        [PROBES[name], *(metric_text(probe.metrics, key) for key in keys)]
        for name, probe in record.probes.items()
        if probe.metrics
    ]
    return [Table(["", "Balanced accuracy", "Accuracy"], rows)] if rows else []
