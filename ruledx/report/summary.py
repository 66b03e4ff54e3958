"""What a run found, in a few sentences and one table, for the terminal and the report alike."""

from collections.abc import Iterable
from pathlib import Path

from ruledx.data.schema import Finding
from ruledx.data.words import counted, shell_word
from ruledx.evaluation.metrics import METRICS, Difference, Score
from ruledx.evaluation.scorecard import Scorecard
from ruledx.explanation.evidence import outcome_text
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, facts
from ruledx.report.spending import usage_blocks
from ruledx.rules.rule_set import NO_RULES, RuleSet
from ruledx.store.folder import REPORT
from ruledx.store.run_folder import PREDICTIONS, RunFolder

MODEL_NAMES = {"rules": "Rules alone", "agent": "Agent", "lightgbm": "LightGBM"}
_RULES_SHOWN = 40
# The pairs of models that the summary compares: their names in a sentence, and the metric.
_COMPARED = {
    "agent_minus_rules": ("agent", "rules", "balanced_accuracy"),
    "rules_minus_lightgbm": ("rules", "LightGBM", "auc"),
}


def with_interval(value: float | None, interval: Iterable[float] | None, sign: str = "") -> str:
    if value is None or interval is None:
        return "n/a"
    low, high = interval
    # A difference gets a sign and a third decimal, to show whether its interval includes 0.
    ends = "+.3f" if sign else ".2f"
    return f"{value:{sign}.3f} ({low:{ends}},\u00a0{high:{ends}})"


def metric_text(score: Score, metric: str) -> str:
    return with_interval(score[metric], score.intervals[metric])


def difference_text(paired: Difference | None) -> str:
    return with_interval(paired.difference, paired.interval, "+") if paired else "n/a"


def metrics_table(scores: Scorecard) -> Table:
    models = {MODEL_NAMES[name]: model for name, model in scores.models.items()}
    columns = {name: [metric_text(model, key) for key in METRICS] for name, model in models.items()}
    note = "95% intervals in brackets."
    if differences := scores.differences.get("agent_minus_rules"):
        columns["Agent - rules"] = [difference_text(differences[key]) for key in METRICS]
        note += " The agent's AUC is from its vote share, which is coarser than a risk."
    rows = list(zip(METRICS.values(), *columns.values(), strict=True))
    if any(model.undecided for model in models.values()):
        counts = [str(models[name].undecided) if name in models else "" for name in columns]
        rows.append(("Undecided", *counts))
        note += " An undecided patient counts as not right."
    title = f"On {counted(scores.patients, 'test patient')}, {scores.positives:,} positive"
    return Table(["", *columns], rows, title, note)


def _rules_table(rules: RuleSet) -> Table:
    outcome = rules.schema.outcome
    rows = [
        [
            rule.id,
            rule.when,
            "" if rule.outcome is None else outcome.label(rule.outcome),
            f"{rule.weight:.2f}",
            f"{rule.counts.held:,}",
            f"{rule.counts.confidence:.0%}",
        ]
        for rule in rules.rules[:_RULES_SHOWN]
    ]
    note = f"The first {len(rows)} of {len(rules)} rules." if len(rules) > len(rows) else ""
    return Table(["Rule", "If", outcome.name, "Weight", "Held for", "Right"], rows, note=note)


def mined_blocks(rules: RuleSet, saved: Path | None) -> list[Block]:
    where = f"Saved to {saved}." if saved else "Not saved: give --out FILE to keep this list."
    if not rules:
        return [Paragraph(NO_RULES), Paragraph(where)]
    outcome = rules.schema.outcome
    how = (
        f"Risk starts at the base rate, {rules.base_rate:.1%}, and each rule that holds moves its "
        f"log-odds by the weight. The verdict is {outcome_text(outcome, True)} from "
        f"{rules.threshold:.1%}."
    )
    return [_rules_table(rules), Paragraph(how), Paragraph(where)]


def result_blocks(run: RunFolder) -> list[Block]:
    blocks: list[Block] = [Heading("Results"), *map(Paragraph, sentences(run))]
    if run.scorecard is not None:
        blocks.append(metrics_table(run.scorecard))
    if run.agent_identity is not None:
        blocks += usage_blocks(run.info)
    return blocks


def next_steps(run: RunFolder) -> Table:
    path, patient = shell_word(str(run.path)), shell_word(str(run.results.index[0]))
    report = run.path / REPORT
    steps = {
        "Verdicts": run.path / PREDICTIONS,
        "Report": report if report.exists() else f"ruledx report {path}",
        "One patient": f"ruledx explain {path} {patient}",
    }
    return facts(steps)


def finding_blocks(findings: Iterable[Finding]) -> list[Block]:
    found = [finding.message for finding in findings]
    return [Heading("Data checks"), Bullets(found)] if found else []


def sentences(run: RunFolder) -> list[str]:
    """What was run, on what, and what came out."""
    said = [_what_was_run(run), _who_decided(run)]
    differences = run.scorecard.differences if run.scorecard else {}
    for name, (first, second, metric) in _COMPARED.items():
        if name in differences and (paired := differences[name][metric]):
            said.append(_comparison(paired, metric, first, second))
    outcome, verdicts = run.rules.schema.outcome, run.results["verdict"]
    said.append(
        f"Verdicts: {outcome_text(outcome, True)} for {verdicts.sum():,}, "
        f"{outcome_text(outcome, False)} for {(~verdicts).sum():,}, "
        f"undecided for {verdicts.isna().sum():,}. "
        f"Flagged for review: {(run.results['review'] != '').sum():,}."
    )
    return said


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


def _comparison(paired: Difference, metric: str, first: str, second: str) -> str:
    if paired.within_noise:
        finding = "which is within noise"
    else:
        finding = f"so the {first} did {'better' if paired.difference > 0 else 'worse'}"
    return f"{METRICS[metric]}, {first} minus {second}: {difference_text(paired)}, {finding}."
