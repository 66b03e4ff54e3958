"""What a run found, in a few sentences and one table, for the terminal and the report alike."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from pathlib import Path

from ruledx.data.schema import Finding
from ruledx.data.words import counted
from ruledx.evaluation.metrics import METRICS, Difference, Differences, Score
from ruledx.evaluation.scorecard import Scorecard
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table
from ruledx.report.spending import usage_blocks
from ruledx.rules.rule_set import NO_RULES, RuleSet
from ruledx.store.folder import REPORT
from ruledx.store.run_folder import PREDICTIONS, RunFolder

MODEL_NAMES = {"rules": "Rules alone", "agent": "Agent", "lightgbm": "LightGBM"}
_RULES_SHOWN = 40


def with_interval(value: float | None, interval: Iterable[float] | None, sign: str = "") -> str:
    if value is None or interval is None:
        return "n/a"
    low, high = interval
    # A difference is small, and the side of zero that its ends fall on must show.
    ends = "+.3f" if sign else ".2f"
    return f"{value:{sign}.3f} ({low:{ends}},\u00a0{high:{ends}})"


def metric_text(score: Score, metric: str) -> str:
    return with_interval(score[metric], score.intervals[metric])


def difference_text(paired: Difference | None) -> str:
    return with_interval(paired.difference, paired.interval, "+") if paired else "n/a"


def metrics_table(metrics: Scorecard) -> Table:
    models, differences = metrics.models, metrics.differences.get("agent_minus_rules")
    rows = [
        [
            title,
            *(metric_text(model, key) for model in models.values()),
            *([difference_text(differences[key])] if differences else []),
        ]
        for key, title in METRICS.items()
    ]
    note = "95% intervals in brackets."
    if differences:
        note += " The agent's AUC is from its vote share, which is coarser than a risk."
    if any(model.undecided for model in models.values()):
        counts = [str(model.undecided) for model in models.values()]
        rows.append(["Undecided", *counts, *([""] if differences else [])])
        note += " An undecided patient counts as not right."
    return Table(
        ["", *(MODEL_NAMES[name] for name in models), *(["Agent - rules"] if differences else [])],
        rows,
        f"On {counted(metrics.patients, 'test patient')}, {metrics.positives:,} positive",
        note,
    )


def rules_table(rules: RuleSet) -> Table:
    shown = rules.rules[:_RULES_SHOWN]
    outcome = rules.schema.outcome
    return Table(
        ["Rule", "If", outcome.name, "Weight", "Held for", "Right"],
        [
            [
                rule.id,
                rule.when,
                "" if rule.outcome is None else outcome.label(rule.outcome),
                f"{rule.weight:.2f}",
                f"{rule.counts.held:,}",
                f"{rule.counts.confidence:.0%}",
            ]
            for rule in shown
        ],
        note=f"The first {len(shown)} of {len(rules)} rules." if len(rules) > len(shown) else "",
    )


def mined_blocks(rules: RuleSet, saved: Path | None) -> list[Block]:
    where = f"Saved to {saved}." if saved else "Not saved: give --out FILE to keep this list."
    if not rules:
        return [Paragraph(NO_RULES), Paragraph(where)]
    outcome = rules.schema.outcome
    how = (
        f"Risk starts at the base rate, {rules.base_rate:.1%}, and each rule that holds moves its "
        f"log-odds by the weight. The verdict is {outcome.name} = {outcome.positive} from "
        f"{rules.threshold:.1%}."
    )
    return [rules_table(rules), Paragraph(how), Paragraph(where)]


def result_blocks(run: RunFolder) -> list[Block]:
    blocks: list[Block] = [Heading("Results"), *map(Paragraph, sentences(run))]
    if run.scorecard is not None:
        blocks.append(metrics_table(run.scorecard))
    if run.agent_identity is not None:
        blocks += usage_blocks(run.info)
    return blocks


def next_steps(run: RunFolder) -> Table:
    path, patient = shlex.quote(str(run.path)), shlex.quote(str(run.results.index[0]))
    report = run.path / REPORT
    return Table(
        ["", ""],
        [
            ["Verdicts", str(run.path / PREDICTIONS)],
            ["Report", str(report) if report.exists() else f"ruledx report {path}"],
            ["One patient", f"ruledx explain {path} {patient}"],
        ],
    )


def finding_blocks(findings: Iterable[Finding]) -> list[Block]:
    found = [finding.message for finding in findings]
    return [Heading("Data checks"), Bullets(found)] if found else []


def sentences(run: RunFolder) -> list[str]:
    """What was run, on what, and what came out."""
    said = [_what_was_run(run), _who_decided(run)]
    if run.scorecard is not None:
        differences = run.scorecard.differences
        if "agent_minus_rules" in differences:
            said.append(
                _comparison(differences["agent_minus_rules"], "balanced_accuracy", "agent", "rules")
            )
        if "rules_minus_lightgbm" in differences:
            said.append(
                _comparison(differences["rules_minus_lightgbm"], "auc", "rules", "LightGBM")
            )
    outcome, verdicts = run.rules.schema.outcome, run.results["verdict"]
    said.append(
        f"Verdicts: {outcome.name} = {outcome.positive} for {verdicts.sum():,}, "
        f"{outcome.name} = {outcome.negative} for {(~verdicts).sum():,}, "
        f"undecided for {verdicts.isna().sum():,}. "
        f"Flagged for review: {(run.results['review'] != '').sum():,}."
    )
    return [sentence for sentence in said if sentence]


def _what_was_run(run: RunFolder) -> str:
    data, rules, patients = run.info.data, counted(len(run.rules), "rule"), len(run.results)
    if run.info.split is None:
        return f"Applied {rules} to {counted(patients, 'patient')} of {data.name}."
    train = run.info.split.train
    source = f"{train.rows:,} training patients of {data.name} ({train.positives:,} positive)"
    if not run.rules:
        return f"No reliable rule was found in {source}."
    return f"Mined {rules} from {source}, and diagnosed {counted(patients, 'test patient')}."


def _who_decided(run: RunFolder) -> str:
    agent = run.agent_identity
    if agent is None or run.info.template is None:
        return "No language model was used: the verdicts and reasons are the rules' own."
    return (
        f"The agent is {agent.model} with the template {run.info.template.name}, "
        f"by a majority of {counted(agent.votes, 'vote')}."
    )


def _comparison(differences: Differences, metric: str, first: str, second: str) -> str:
    paired = differences[metric]
    if paired is None:
        return ""
    if paired.within_noise:
        finding = "which is within noise"
    else:
        finding = f"so the {first} did {'better' if paired.difference > 0 else 'worse'}"
    return f"{METRICS[metric]}, {first} minus {second}: {difference_text(paired)}, {finding}."
