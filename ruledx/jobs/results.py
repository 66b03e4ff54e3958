"""The verdict on each patient, with its reasons and its flags for review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import Diagnosis
from ruledx.data.checks.check import outside_range
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Outcome
from ruledx.evaluation.predictions import Predictions, row_patterns
from ruledx.files import write_csv
from ruledx.rules.assessment import Assessment
from ruledx.rules.missing import could_turn
from ruledx.rules.rule_set import RuleSet
from ruledx.store.diagnoses import write_diagnoses
from ruledx.store.run_folder import DIAGNOSES, PATIENTS, PREDICTIONS, RESULTS
from ruledx.store.tables import as_stored, write_table

# Raise this when the same rules and replies give other results. A replay demands identical files
# only from a run with the same number.
RESULTS_VERSION = 4
# The further decimals of a risk depend on the processor.
_DECIMALS = 10
# The keys are "rules" and, if they were used, "agent" and "lightgbm".
Models = Mapping[str, Predictions]


@dataclass(frozen=True, eq=False)
class Results:
    """What the rules, and any language model and LightGBM, say of these patients."""

    rules: RuleSet
    patients: Cohort
    diagnoses: Sequence[Diagnosis] | None = None
    lightgbm: Predictions | None = None

    @cached_property
    def assessment(self) -> Assessment:
        return self.rules.assess(self.patients.features)

    @cached_property
    def models(self) -> Models:
        models = {"rules": Predictions.from_assessment(self.assessment)}
        if self.diagnoses is not None:
            outcome, risk = self.rules.schema.outcome, self.assessment.risk
            models["agent"] = Predictions.from_diagnoses(self.diagnoses, outcome, risk)
        return models | ({"lightgbm": self.lightgbm} if self.lightgbm else {})

    def save(self, path: Path) -> None:
        results, outcome = self.table(), self.rules.schema.outcome
        write_table(path / PATIENTS, as_stored(self.patients.features))
        write_table(path / RESULTS, results)
        if self.diagnoses is not None:
            write_diagnoses(path / DIAGNOSES, self.diagnoses, outcome)
        write_csv(path / PREDICTIONS, predictions_table(results, outcome))

    def table(self) -> pd.DataFrame:
        """The table that `RunFolder.results` gives back."""
        patients, diagnoses, reasons = self.patients, self.diagnoses, self._reasons()
        flags, known = self._flags(reasons), patients.truth is not None
        results = pd.DataFrame(
            {
                **({"truth": patients.truth, "group": patients.groups} if known else {}),
                "verdict": self._final.verdict_column,
                "risk": self.assessment.risk,
                "rules_verdict": self.models["rules"].verdict_column,
                "vote_share": np.nan,
                "review": _joined(np.column_stack(list(flags.values())), list(flags), "; "),
                "rules": reasons,
            },
            index=patients.features.index,
        )
        if diagnoses is not None:
            results["vote_share"] = np.array([each.vote_share for each in diagnoses], dtype=float)
            results["decided_by"] = pd.Categorical([each.decided_by for each in diagnoses])
            if self._final.is_risk:
                results["agent_risk"] = np.array([each.risk for each in diagnoses], dtype=float)
        if self.lightgbm:
            results["lightgbm_risk"] = self.lightgbm.score
            results["lightgbm_verdict"] = self.lightgbm.verdict_column
        return results

    @property
    def _final(self) -> Predictions:
        return self.models.get("agent", self.models["rules"])

    def _reasons(self) -> pd.Categorical:
        """The ids of the verified citations, or else of the holding rules on the verdict's side."""
        weights, final = self.rules.signed_weights, self._final
        agrees = np.where(final.verdict[:, None], weights > 0, weights < 0)
        supports = self.assessment.holds & agrees & final.decided[:, None]
        own = _joined(supports, [rule.id for rule in self.rules], " ")
        if self.diagnoses is None:
            return own
        cited = np.array([" ".join(each.verified_ids) for each in self.diagnoses], object)
        return pd.Categorical(np.where(final.asked, cited, own))

    def _flags(self, reasons: pd.Categorical) -> dict[str, np.ndarray]:
        """For each reason to review a verdict, the patients who have it."""
        rules, by_rules, final = self.rules, self.models["rules"], self._final
        # A score that only adds points has no rule to cite for a low total.
        sides = [bool(rule.outcome) for rule in rules if rule.weight]
        citable = np.isin(final.verdict, sides) | (rules.intercept is None)
        unsupported = final.decided & citable & (reasons == "")
        flags = {"undecided": ~final.decided, "no supporting rule": unsupported}
        if (diagnoses := self.diagnoses) is not None:
            disagrees = final.decided & by_rules.decided & (final.verdict != by_rules.verdict)
            flags |= {
                "no supporting rule": unsupported & ~final.asked,
                "split vote": np.array([each.split for each in diagnoses]),
                "model disagrees with the rules": disagrees,
                "no verified citation": unsupported & final.asked,
                "rejected citation": np.array([each.has_rejected_citation for each in diagnoses]),
                "false statement": np.array([each.has_false_statement for each in diagnoses]),
            }
        flags["missing values could turn the verdict"] = could_turn(self.assessment)
        for name, outside in outside_range(self.patients.features, rules.schema).items():
            flags[f"outside the training range: {name}"] = outside.to_numpy()
        return flags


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
