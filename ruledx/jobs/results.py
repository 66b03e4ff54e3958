"""The verdict on each patient, with its reasons and its flags for review."""

from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import BY_MODEL, Diagnoses
from ruledx.data.checks.check import outside_range
from ruledx.data.cohort import Cohort, has_values
from ruledx.data.schema import Outcome
from ruledx.evaluation.predictions import Predictions, row_patterns
from ruledx.files import write_csv
from ruledx.rules.missing import could_turn
from ruledx.rules.rule_set import RuleSet
from ruledx.store import run_folder

# Raise this when the same rules and replies give other results. A replay demands identical files
# only from a run with the same number.
# 2: no verdict for a patient with no value; flags for missing values and rejected citations;
# only a plain answer is a vote; similarity chooses a citation's rule.
# 3: the words are checked, and followed up.
# 4: the rules decide an average patient too.
RESULTS_VERSION = 4
# The further decimals of a risk depend on the processor.
_DECIMALS = 10
# The keys are "rules" and, if they were used, "agent" and "lightgbm".
Models = Mapping[str, Predictions]


def predict(
    rules: RuleSet,
    patients: Cohort,
    diagnoses: Diagnoses | None,
    lightgbm: Predictions | None = None,
) -> Models:
    by_rules = Predictions.from_rules(rules, patients.features)
    # A patient with no value gets no verdict, even if a rule on missing values holds.
    usable = has_values(patients.features, rules.schema)
    by_rules = Predictions(by_rules.score, by_rules.verdict & usable, by_rules.decided & usable)
    models = {
        "rules": by_rules,
        "agent": None
        if diagnoses is None
        else Predictions.from_diagnoses(diagnoses, by_rules.score),
        "lightgbm": lightgbm,
    }
    return {name: each for name, each in models.items() if each is not None}


def save_results(
    path: Path,
    rules: RuleSet,
    patients: Cohort,
    models: Models,
    diagnoses: Diagnoses | None,
) -> None:
    results = results_table(rules, patients, models, diagnoses)
    run_folder.write_table(path / run_folder.PATIENTS, patients.features)
    run_folder.write_table(path / run_folder.RESULTS, results)
    if diagnoses is not None:
        run_folder.write_diagnoses(path / run_folder.DIAGNOSES, diagnoses)
    write_csv(path / run_folder.PREDICTIONS, predictions_table(results, rules.schema.outcome))


def results_table(
    rules: RuleSet,
    patients: Cohort,
    models: Models,
    diagnoses: Diagnoses | None,
) -> pd.DataFrame:
    """The table that `RunFolder.results` gives back."""
    features, by_rules = patients.features, models["rules"]
    final = models.get("agent", by_rules)
    flags = {"undecided": ~final.decided}
    # A score that only adds points has no rule to cite for a low total.
    sides = [bool(rule.outcome) for rule in rules if rule.weight]
    citable = final.decided & (np.isin(final.verdict, sides) | (rules.intercept is None))
    supports = rules.holds(features)
    for held, rule in zip(supports.T, rules, strict=True):
        held &= final.decided & (final.verdict == rule.outcome) if rule.weight else False
    reasons = _joined(supports, [rule.id for rule in rules], " ")
    flags["no supporting rule"] = citable & (reasons == "")
    vote_share, of_the_model = np.full(len(features), np.nan), {}
    if diagnoses is not None:
        of_the_model["decided_by"] = who = pd.Categorical([x.decided_by for x in diagnoses])
        voted, cited = who == BY_MODEL, [" ".join(each.verified_ids) for each in diagnoses]
        reasons = pd.Categorical(np.where(voted, np.array(cited, object), reasons))
        flags["no supporting rule"] &= ~voted
        flags["split vote"] = np.array([each.split for each in diagnoses])
        flags["model disagrees with the rules"] = (
            final.decided & by_rules.decided & (final.verdict != by_rules.verdict)
        )
        flags["no verified citation"] = voted & citable & (reasons == "")
        flags["rejected citation"] = np.array([x.has_rejected_citation for x in diagnoses])
        flags["false statement"] = np.array([each.has_false_statement for each in diagnoses])
        vote_share = np.array([each.vote_share for each in diagnoses], dtype=float)
    flags["missing values could turn the verdict"] = could_turn(rules, features)
    for name, outside in outside_range(features, rules.schema).items():
        flags[f"outside the training range: {name}"] = outside.to_numpy()
    known = patients.truth is not None
    results = pd.DataFrame(
        {
            **({"truth": patients.truth, "group": patients.groups} if known else {}),
            "verdict": _nullable(final),
            "risk": by_rules.score,
            "rules_verdict": _nullable(by_rules),
            "vote_share": vote_share,
            "review": _joined(np.column_stack(list(flags.values())), list(flags), "; "),
            "rules": reasons,
            **of_the_model,
        },
        index=features.index,
    )
    if diagnoses is not None and final.is_risk:
        results["agent_risk"] = np.array([each.risk for each in diagnoses], dtype=float)
    if lightgbm := models.get("lightgbm"):
        results["lightgbm_risk"] = lightgbm.score
        results["lightgbm_verdict"] = _nullable(lightgbm)
    return results


def _nullable(predictions: Predictions) -> pd.arrays.BooleanArray:
    return pd.arrays.BooleanArray(predictions.verdict, ~predictions.decided)


def _joined(marks: np.ndarray, names: Sequence[str], separator: str) -> pd.Categorical:
    """For each row, join the names of the columns that are true in it."""
    pattern, example = row_patterns(list(marks.T), len(marks))
    texts = [separator.join(compress(names, marked)) for marked in marks[example].tolist()]
    return pd.Categorical.from_codes(pattern, texts)


def predictions_table(results: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
    """The content of predictions.csv, which names outcomes by the user's own labels."""

    def labels(outcomes: pd.Series) -> pd.Categorical:
        codes = outcomes.astype("Int8").fillna(-1).to_numpy("int8")
        return pd.Categorical.from_codes(codes, [outcome.negative, outcome.positive])

    table = pd.DataFrame(
        {
            "patient": results.index,
            "truth": labels(results["truth"]) if "truth" in results else np.nan,
            "verdict": labels(results["verdict"]),
            "risk": results["risk"].round(_DECIMALS),
            "vote_share": results["vote_share"],
            "review": results["review"],
            "rules": results["rules"],
        }
    )
    if "agent_risk" in results:
        table["agent_risk"] = results["agent_risk"]
    if "lightgbm_risk" in results:
        table["rules_verdict"] = labels(results["rules_verdict"])
        table["lightgbm_verdict"] = labels(results["lightgbm_verdict"])
        table["lightgbm_risk"] = results["lightgbm_risk"].round(_DECIMALS)
    return table.assign(decided_by=results.get("decided_by", "rules, no language model"))
