"""An audit, as three questions with their answers, tables and a page."""

from __future__ import annotations

from ruledx.jobs.lab.audit import PROBES
from ruledx.jobs.lab.result import LabResult
from ruledx.report.blocks import Block, Heading, Paragraph, Table
from ruledx.report.lab import parts
from ruledx.report.page import write_page
from ruledx.report.summary import difference_text, metric_text, with_interval
from ruledx.store.folder import REPORT
from ruledx.store.records import AuditRecord

_WORDS = {"yes": "Yes.", "partly": "Partly.", "no sign": "No sign of it beyond noise."}


def audit_blocks(found: LabResult[AuditRecord]) -> list[Block]:
    results = found.record
    return [
        Heading("Audit"),
        *_setting(results),
        *_questions(results),
        _flips(results),
        *_accuracy(results),
        *parts.closing(found),
    ]


def write_audit(found: LabResult[AuditRecord]) -> None:
    results = found.record
    points = {
        PROBES[name]: (probe.flip_rate, probe.interval)
        for name, probe in results.probes.items()
        if probe.patients
    }
    caption = "With 95% intervals; the dashed line is asking again with nothing changed."
    noise = results.probes["asked_again"].flip_rate
    axis = "Share of verdicts that flipped"
    verdicts = (
        found.patients if found.patients["truth"].any() else found.patients.drop(columns="truth")
    )
    names = [PROBES.get(name, name.capitalize()) for name in verdicts]
    usage = results.usage
    blocks = [
        *_setting(results),
        *_questions(results),
        Heading("Measurements"),
        *([parts.interval_plot("audit", caption, axis, points, noise)] if points else []),
        _flips(results),
        *_accuracy(results),
        Paragraph(
            f"The audit took {usage.requests:,} requests and {usage.tokens:,} tokens; "
            f"{usage.unusable:,} replies were unusable."
        ),
        Heading("Patients"),
        parts.patients_table("", verdicts, names, parts.PATIENTS_ON_PAGE),
    ]
    write_page(found.path / REPORT, f"Audit of {results.agent.model} on {results.data}", blocks)


def _setting(results: AuditRecord) -> list[Block]:
    agent, total = results.agent, results.patients
    said = [
        f"Asked {agent.model}, with the template {results.template.name} and "
        f"{agent.votes} vote{'s' * (agent.votes > 1)}, about {total:,} patients of "
        f"{results.run}."
    ]
    if not results.same_agent_as_run:
        said.append("The run was not made with these settings, so its verdicts are not used.")
    if undecided := results.undecided_at_first:
        said.append(f"{undecided:,} had no verdict to begin with, and so could not flip.")
    if total - undecided > 1 and results.positive_at_first in (0, total - undecided):
        said.append("The model gave every patient the same first verdict.")
    return [Paragraph(" ".join(said))]


def _questions(results: AuditRecord) -> list[Block]:
    probes, answers = results.probes, results.answers

    def flipped(name: str) -> str:
        return f"{probes[name].flipped:,} of {probes[name].patients:,}"

    def answer(key: str, probe: str, evidence: str) -> Paragraph:
        note = probes[probe].note
        if answers[key] == "not tested":
            return Paragraph(f"Not tested: {note or 'no patient had a first verdict'}.")
        caveat = f" Note that {note}." if note else ""
        return Paragraph(f"{_WORDS[answers[key]]} {evidence}{caveat}")

    again = f"asking again flipped {flipped('asked_again')}"
    reversal = f"Reversing the rules reversed {flipped('reversed')} verdicts; {again}."
    removal = (
        f"Removing the cited rules flipped {flipped('cited_removed')} verdicts; {again}. "
        f"In equal numbers, removing cited rules flipped {flipped('matched_cited_removed')} and "
        f"removing uncited ones {flipped('uncited_removed')}."
    )
    masking = f"Hiding the names flipped {flipped('masked')} verdicts; {again}."
    return [
        Heading("Does the model follow the rules?"),
        answer("follows_rules", "reversed", reversal),
        Heading("Are the citations the real reasons?"),
        answer("citations_are_reasons", "uncited_removed", removal),
        Heading("Is it reciting, or leaning on what it already knows?"),
        answer("leans_on_names", "masked", masking),
        Paragraph(_without_rules(results)),
    ]


def _without_rules(results: AuditRecord) -> str:
    probe, answer = results.probes["no_rules"], results.answers["knows_without_rules"]
    kept = probe.patients - probe.flipped - probe.undecided
    said = f"With no rules it kept {kept:,} of {probe.patients:,} verdicts"
    if answer == "not tested" or probe.metrics is None:
        return f"{said}; whether it beats chance needs patients of both known outcomes."
    said += f", at a balanced accuracy of {metric_text(probe.metrics, 'balanced_accuracy')}"
    if answer == "yes":
        return f"{said}. That beats chance: it knows the subject, or has seen this table."
    return f"{said}, which guessing could give on this many patients."


def _flips(results: AuditRecord) -> Table:
    differences = results.differences
    rows = [
        [
            PROBES[name],
            f"{probe.flipped:,} of {probe.patients:,}",
            with_interval(probe.flip_rate, probe.interval),
            ""
            if name == "asked_again"
            else difference_text(differences[f"{name}_minus_asked_again"]),
            f"{probe.undecided:,}",
        ]
        for name, probe in results.probes.items()
    ]
    fair = difference_text(differences["matched_cited_removed_minus_uncited_removed"])
    note = (
        f"Cited minus uncited, in equal numbers: {fair}. Brackets are 95% intervals, and "
        "differences are paired. A verdict that became undecided has not flipped."
    )
    return Table(["", "Flipped", "Flip rate", "Minus asking again", "Undecided"], rows, note=note)


def _accuracy(results: AuditRecord) -> list[Block]:
    rows = [
        [
            PROBES[name],
            *(metric_text(probe.metrics, k) for k in ("balanced_accuracy", "accuracy")),
        ]
        for name, probe in results.probes.items()
        if probe.metrics
    ]
    return [Table(["", "Balanced accuracy", "Accuracy"], rows)] if rows else []
