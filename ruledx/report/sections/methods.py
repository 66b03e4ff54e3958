"""Methods: the facts that TRIPOD+AI and TRIPOD-LLM ask for, as far as a run knows them."""

from collections.abc import Iterator
from dataclasses import replace

from ruledx.data.schema import Column, show_value
from ruledx.explanation.evidence import outcome_text
from ruledx.report.blocks import Block, Heading, Paragraph, Table, Verbatim, facts
from ruledx.report.sections.cohort import count_text
from ruledx.report.spending import setting_facts, tokens_text
from ruledx.rules.borderline import Band
from ruledx.rules.options import PAPER_CONSTRAINTS
from ruledx.store.run_folder import RunFolder

_CATEGORIES_SHOWN = 8
_ZEROS = {"real": "", "suspect": "; 0 may mean not measured", "missing": "; 0 is read as missing"}
_MINERS = {
    "targeted": "Targeted: a short list of weighted rules, each concluding an outcome",
    "given": "None: the list was given, and fitted to the training rows",
    "paper": "The association rules of Kopitar et al. 2024, in NiaARM's encoding",
}
_BANDS = (
    "Bands: a Bayesian additive logistic model is fitted on round cut-offs, and the bands closest "
    "to it are chosen by least squares. NiaARM searches for interactions, with the algorithm below"
)
_INTERVALS = (
    "95%. Clopper and Pearson's for proportions, and for AUC at DeLong's variance. Differences are "
    "paired t intervals, with Bonferroni's correction. These variances add two unseen patients to "
    "each class. An undecided patient stays in every denominator and is never right."
)
_PREDICTIVE = (
    "95%. Clopper and Pearson's for NPV; for a likelihood ratio, those of its two proportions are "
    "combined (MOVER). The calibration intercept, at a slope of 1, and the slope have t intervals, "
    "with the larger of the logistic model's variance and the sandwich estimate (HC3)."
)
_WORDS = (
    "Statements about columns were checked in code. Where every winning reason had a false one, "
    "the model was told so and asked once more; that reply was no vote"
)
_ADDED_VALUE = (
    "A one-sided permutation test of the model's score, less its isotonic regression on the rules' "
    "risk, within strata of eight patients of nearly the same risk"
)


def method_blocks(run: RunFolder) -> list[Block]:
    return [
        Paragraph(
            "What this run knows of the items in TRIPOD+AI and TRIPOD-LLM. The setting, "
            "eligibility, how the outcome was assessed, ethics and funding are for the authors."
        ),
        Heading("Data and patient flow"),
        _flow(run),
        replace(facts(_data(run)), name="data"),
        Heading("Predictors and missing data"),
        _predictors(run),
        Heading("Models and evaluation"),
        facts(_models(run)),
        Heading("Language model"),
        *_language_model(run),
        Heading("Dates, seeds and versions"),
        facts(_provenance(run)),
    ]


def _flow(run: RunFolder) -> Table:
    data, results = run.info.data, run.results
    steps: list[tuple[str, int, int | None]] = [
        (f"Rows of {data.name}", data.rows + data.unlabelled, None)
    ]
    if split := run.info.split:
        steps += [
            ("Left out for having no outcome", data.unlabelled, None),
            ("With an outcome", data.rows, data.positives),
            ("Training", split.train.rows, split.train.positives),
            (f"Test ({split.method})", split.test.rows, split.test.positives),
        ]
    for name, rows in ("Screened", results), ("Undecided", results[results["verdict"].isna()]):
        steps.append((name, len(rows), int(rows["truth"].sum()) if "truth" in rows else None))
    events = f"Events ({outcome_text(run.rules.schema.outcome, True)})"
    cells = [[name, f"{rows:,}", "" if n is None else f"{n:,}"] for name, rows, n in steps]
    return Table(["", "Patients", events], cells, name="patient-flow")


def _data(run: RunFolder) -> dict[str, object]:
    data, outcome = run.info.data, run.rules.schema.outcome
    test = run.info.split.test if run.info.split else None
    return {
        "Outcome": f"{outcome.name} ({outcome.condition})" if outcome.condition else outcome.name,
        "Positive labels": ", ".join(outcome.positive_labels or [outcome.positive]),
        "Negative labels": ", ".join(outcome.negative_labels or [outcome.negative]),
        "Columns left out": data.left_out,
        "SHA-256 of the data": data.sha256,
        "Test file": f"{test.name}, SHA-256 {test.sha256}" if test and test.name else None,
    }


def _predictors(run: RunFolder) -> Table:
    missing = _missing(run)

    def line(column: Column) -> list[str]:
        about = ", ".join(filter(None, [column.meaning, column.unit]))
        name = f"{column.name} ({about})" if about else column.name
        return [name, _training_values(column), *(each[column.name] for each in missing.values())]

    note = (
        "Missing values were not imputed, and no patient was left out for having one. A missing "
        "value meets no range or category condition of a rule; LightGBM takes it as it is."
    )
    if any(column.zero == "suspect" for column in run.rules.schema.columns):
        both = " and the paper's miner" * (run.rules.miner == "paper")
        note += (
            f" Zeros that may mean not measured are counted here; for LightGBM{both} they stay 0."
        )
    columns = ["Predictor", "Values in training", *missing]
    return Table(columns, list(map(line, run.rules.schema.columns)), note=note, name="predictors")


def _missing(run: RunFolder) -> dict[str, dict[str, str]]:
    """Missing counts as in Table 1."""
    return {
        f"Missing in {cohort} patients": {
            name: count_text(each.missing, groups["all"].patients)
            for name, each in groups["all"].columns.items()
        }
        for cohort, groups in run.characteristics.cohorts.items()
    }


def _training_values(column: Column) -> str:
    if column.kind == "category":
        more = len(column.categories) - _CATEGORIES_SHOWN
        return ", ".join(column.categories[:_CATEGORIES_SHOWN]) + f" and {more} more" * (more > 0)
    piles = "".join(f"; {show_value(pile)} is a value of its own" for pile in column.piles or ())
    return f"{column.shown(column.low)} to {column.shown(column.high)}{_ZEROS[column.zero]}{piles}"


def _models(run: RunFolder) -> dict[str, object]:
    rules, settings = run.rules, run.info.settings
    # A list with no test against chance is from version 0.1.0, whose rules are not bands.
    bands = rules.miner == "targeted" and rules.search.beats_chance is not None
    found: dict[str, object] = {
        "Rule miner": _BANDS if bands else _MINERS.get(rules.miner, rules.miner),
        "Search": None
        if rules.miner == "given"
        else f"{rules.search.algorithm}, {rules.search.evaluations:,} evaluations",
        "Points": rules.point_weight
        and f"Log-odds of {rules.start:g} at a total of 0, and {rules.point_weight:g} for a point",
        "Threshold of the rules": f"A risk of {rules.threshold:.4f}, {_threshold_source(run)}",
    }
    if mining := settings.mining:
        unused = () if rules.miner == "paper" else PAPER_CONSTRAINTS
        found |= {
            "Mining settings": {k: v for k, v in mining.items() if k not in unused},
            "Feature selection": settings.select,
            "Class imbalance": "SMOTE on the training rows; counts are of real patients alone"
            if mining["balance"] == "smote"
            else "No resampling and no class weights",
        }
    if run.scorecard is not None:
        found |= {"Intervals": _INTERVALS, "Intervals of NPV, ratios and calibration": _PREDICTIVE}
        if baseline := run.scorecard.baseline:
            found["LightGBM, tuned on training rows"] = baseline.parameters
            found["Threshold of LightGBM"] = f"A risk of {baseline.threshold:.4f}"
    return found


def _threshold_source(run: RunFolder) -> str:
    if sensitivity := run.info.settings.mining.get("min_sensitivity"):
        return f"chosen on training rows for a sensitivity of at least {sensitivity:g}"
    if run.rules.policy.is_default:
        return "which is the base rate in training"
    return "which was given"


def _language_model(run: RunFolder) -> Iterator[Block]:
    if run.agent_identity is None or run.template is None:
        yield Paragraph("No language model was used.")
        return
    usage, agent = run.info.usage, run.agent_identity
    count = run.template.examples
    examples = f", and the {count} most similar training patients with outcomes" * bool(count)
    asked = {
        "Model asked for": agent.model,
        "Server": agent.server or "none: the model is a Python function",
        "Model as the server named it": ", ".join(usage.models) or "not given",
        "First and last request": usage.first and f"{usage.first} to {usage.last}",
        "Verdict": f"More than half of {agent.votes} separate replies; otherwise undecided",
        "Its words": run.info.reasons and _WORDS,
        "Fewer requests": " ".join(agent.savings) or None,
        "Borderline risks": str(Band.of(run.rules)) if agent.only_borderline else None,
        "Given to the model": f"Feature values and rules{examples}; no identifier, and not the "
        "patient's own outcome",
        "Its risk": "The mean of its votes' probabilities"
        if "risk" in run.template.fields
        else None,
        "Added value": _ADDED_VALUE if run.scorecard and run.scorecard.added_value else None,
        **setting_facts(agent, usage),
        "Requests": f"{usage.requests:,}, of which {usage.retries:,} failed and "
        f"{usage.unusable:,} gave an unusable reply",
        "Tokens": tokens_text(usage),
        "Template": f"{run.template.name}, SHA-256 {run.template.sha256}",
    }
    yield facts(asked)
    yield Verbatim(run.template.source, "The template's source")


def _provenance(run: RunFolder) -> dict[str, object]:
    record = run.info
    return {
        "Started": record.started,
        "Finished": record.finished,
        "Seed": record.settings.seed,
        "Versions": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }
