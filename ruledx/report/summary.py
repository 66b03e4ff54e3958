"""What a run found, in a few sentences and one table, for the terminal and the report alike."""

import math
from collections.abc import Iterable
from pathlib import Path

from ruledx.agent.diagnosis import BY_MODEL
from ruledx.data.schema import Finding
from ruledx.evaluation.metrics import METRICS, PREDICTIVE, Difference, Score
from ruledx.evaluation.scorecard import Scorecard
from ruledx.messages import counted
from ruledx.report.blocks import (
    Block,
    Bullets,
    Heading,
    Paragraph,
    Table,
    Verbatim,
    facts,
    paragraphs,
)
from ruledx.report.risks import ADDS, added_value_text, auc_note, risk_table
from ruledx.report.sections.knowledge import advice_text
from ruledx.report.spending import usage_blocks
from ruledx.rules import card, wording
from ruledx.rules.borderline import Band
from ruledx.rules.rule_set import NO_RULES, RuleSet
from ruledx.rules.search import LIKE_CHANCE
from ruledx.shell import shell_word
from ruledx.store.folder import REPORT
from ruledx.store.run_folder import PREDICTIONS, RunFolder

MODEL_NAMES = {"rules": "Rules alone", "agent": "Agent", "lightgbm": "LightGBM"}
_RULES_SHOWN = 40
# This is said instead of "better" about a rule list that failed its test against chance.
NO_CLAIM = "may be luck"
# For each pair of models that the summary compares, this gives their names and the metric.
_COMPARED = {
    "agent_minus_rules": ("agent", "rules", "balanced_accuracy"),
    "rules_minus_lightgbm": ("rules", "LightGBM", "auc"),
}


def with_interval(value: float | None, interval: Iterable[float] | None, sign: str = "") -> str:
    if value is None:
        return "n/a"
    return f"{value:{sign}.3f}" + ("" if interval is None else f" {bracketed(interval, sign)}")


def number_text(value: float, form: str) -> str:
    return "n/a" if math.isnan(value) else format(value, form)


def bracketed(interval: Iterable[float], sign: str = "") -> str:
    low, high = (_signed(end) if sign else f"{end:.2f}" for end in interval)
    return f"({low},\u00a0{high})"


def _signed(end: float) -> str:
    """An interval's end, with enough digits to show which side of 0 it is on."""
    return f"{end:+.1g}" if 0 < abs(end) < 0.0005 else f"{end:+.3f}"


def allowance_text(comparisons: int) -> str:
    """What must be said beside differences, if their intervals allow for several."""
    return (
        f" The intervals of differences are widened to allow for {comparisons:,} comparisons."
        if comparisons > 1
        else ""
    )


def metric_text(score: Score, metric: str) -> str:
    return with_interval(score[metric], score.intervals[metric])


def _ratio_text(score: Score, metric: str) -> str:
    if (value := score[metric]) is None or (ends := score.intervals[metric]) is None:
        return "n/a"
    ratio, low, high = ("∞" if each == math.inf else f"{each:,.2f}" for each in (value, *ends))
    return f"{ratio} ({low},\u00a0{high})"


def difference_text(paired: Difference | None) -> str:
    return with_interval(paired.difference, paired.interval, "+") if paired else "n/a"


def metrics_table(scores: Scorecard) -> Table:
    models = {MODEL_NAMES[name]: model for name, model in scores.models.items()}
    columns = {name: [metric_text(model, key) for key in METRICS] for name, model in models.items()}
    note = "95% intervals in brackets."
    if differences := scores.differences.get("agent_minus_rules"):
        columns["Agent - rules"] = [difference_text(differences[key]) for key in METRICS]
        note += allowance_text(scores.comparisons)
        note += auc_note(scores.curves["agent"], "The agent's")
    rows = list(zip(METRICS.values(), *columns.values(), strict=True))
    others = [""] * (len(columns) - len(models))
    for key, name in PREDICTIVE.items():
        text = metric_text if key == "npv" else _ratio_text
        rows.append((name, *(text(model, key) for model in models.values()), *others))
    note += " Precision is the PPV."
    if any(model.undecided for model in models.values()):
        counts = [str(models[name].undecided) if name in models else "" for name in columns]
        rows.append(("Undecided", *counts))
        note += (
            " An undecided patient counts as not right. So the likelihood ratios, which are of "
            "verdicts given, do not follow from sensitivity and specificity."
        )
    title = f"On {counted(scores.patients, 'test patient')}, {scores.positives:,} positive"
    return Table(["", *columns], rows, title, note, name="performance")


def risk_blocks(scores: Scorecard, rules: RuleSet) -> list[Table]:
    """The table of each model's risks. It is shown only if the agent gave risks of its own."""
    if "agent" not in scores.curves or scores.curves["agent"].calibration is None:
        return []
    return [
        *risk_table({MODEL_NAMES[n]: each for n, each in scores.curves.items()}, rules.threshold)
    ]


def rule_blocks(rules: RuleSet) -> list[Block]:
    """The rules grouped by column, or the points card of a list that has points."""
    if not rules:
        return [Paragraph(NO_RULES)]
    if rules.point_weight:
        return [Verbatim(rules.card()), *paragraphs(advice_text(rules))]
    cut = f"The first {_RULES_SHOWN} of {len(rules)} rules." if len(rules) > _RULES_SHOWN else ""
    return [
        Verbatim(card.score_text(rules, _RULES_SHOWN)),
        *paragraphs(cut, how_rules_add_up(rules), advice_text(rules)),
    ]


def how_rules_add_up(rules: RuleSet) -> str:
    if rules.point_weight:
        return "Each rule that holds adds its points to the total, and the card gives the risk."
    start = f"Risk starts at the base rate, {rules.base_rate:.1%}"
    if rules.intercept is not None:
        start = f"The log-odds start at {rules.intercept:g}"
    return f"{start}, and each rule that holds adds its weight to the log-odds."


def mined_blocks(rules: RuleSet, saved: Path | None) -> list[Block]:
    where = f"Saved to {saved}." if saved else "Not saved: give --out FILE to keep this list."
    # A points card already states the threshold and the caveat.
    said = [] if rules.point_weight else [wording.screening_text(rules), rules.search.caveat]
    return [Heading("Rules"), *rule_blocks(rules), *paragraphs(*said, where)]


def run_blocks(run: RunFolder) -> list[Block]:
    """The paper's miner gives hundreds of rules, so only the report lists those."""
    listed = [] if run.rules.miner == "paper" else [Heading("Rules"), *rule_blocks(run.rules)]
    return [*listed, *result_blocks(run), next_steps(run)]


def result_blocks(run: RunFolder) -> list[Block]:
    blocks: list[Block] = [
        Heading("Results"),
        *paragraphs(run.rules.search.caveat, *sentences(run)),
    ]
    if run.scorecard is not None:
        blocks += [*paragraphs(*run.info.doubts), metrics_table(run.scorecard)]
        blocks += risk_blocks(run.scorecard, run.rules)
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
            said.append(_comparison(paired, metric, first, second, run.rules.search.caveat))
    if run.scorecard and run.scorecard.added_value:
        said.append(f"{ADDS} {added_value_text(run.scorecard.added_value)}")
    verdicts = run.results["verdict"]
    counts = (
        f"Screened positive: {verdicts.sum():,}. Screened negative: {(~verdicts).sum():,}. "
        f"Undecided: {verdicts.isna().sum():,}. "
        f"Flagged for review: {(run.results['review'] != '').sum():,}."
    )
    return [*said, counts, wording.screening_text(run.rules)]


def _what_was_run(run: RunFolder) -> str:
    data, rules, patients = run.info.data, counted(len(run.rules), "rule"), len(run.results)
    if run.info.split is None:
        return f"Applied {rules} to {counted(patients, 'patient')} of {data.name}."
    train = run.info.split.train
    source = f"{train.rows:,} training patients of {data.name} ({train.positives:,} positive)"
    if not run.rules:
        return f"No reliable rule was found in {source}."
    made = (
        f"Fitted {rules} that you gave to" if run.rules.miner == "given" else f"Mined {rules} from"
    )
    return f"{made} {source}, and screened {counted(patients, 'test patient')}."


def _who_decided(run: RunFolder) -> str:
    agent = run.agent_identity
    if agent is None or run.info.template is None:
        return "No language model was used: the verdicts and reasons are the rules' own."
    said = [
        f"The agent is {agent.model} with the template {run.info.template.name}, "
        f"by a majority of {counted(agent.votes, 'vote')}.",
        *agent.savings,
    ]
    if agent.only_borderline:
        asked = (run.results["decided_by"] == BY_MODEL).sum()
        said.append(
            f"The model was asked about {counted(asked, 'borderline patient')} "
            f"(a risk {Band.of(run.rules)}, or undecided by the rules), and not about the other "
            f"{len(run.results) - asked:,}."
        )
    return " ".join(said)


def _comparison(paired: Difference, metric: str, first: str, second: str, caveat: str) -> str:
    if paired.interval == (-1, 1):
        finding = "so there are too few patients of one outcome to compare them"
    elif paired.within_noise:
        finding = "which is within noise"
    elif LIKE_CHANCE in caveat and (first if paired.difference > 0 else second) == "rules":
        finding = f"which {NO_CLAIM}"
    else:
        finding = f"so the {first} did {'better' if paired.difference > 0 else 'worse'}"
    return f"{METRICS[metric]}, {first} minus {second}: {difference_text(paired)}, {finding}."
