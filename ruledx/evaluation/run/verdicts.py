"""The verdict on each patient, with its reasons and what deserves a second look."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent, cases
from ruledx.agent.diagnosis import Diagnoses, grounding_shares
from ruledx.data.checks import outside_range
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Outcome
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.patterns import alike_rows
from ruledx.evaluation.progress import Progress
from ruledx.evaluation.run import folder
from ruledx.files import write_csv
from ruledx.rules.rule_set import RuleSet

# Past this, the last digits of a risk depend on the processor.
_DECIMALS = 10


@dataclass(frozen=True)
class Verdicts:
    patients: Cohort
    rules: RuleSet
    by_rules: Predictions
    agent: Agent | None = None
    diagnoses: Diagnoses | None = None

    @cached_property
    def models(self) -> dict[str, Predictions]:
        if self.diagnoses is None:
            return {"rules": self.by_rules}
        return {"rules": self.by_rules, "agent": Predictions.from_diagnoses(self.diagnoses)}

    @property
    def facts(self) -> dict[str, Any]:
        """What run.json keeps about the language model's part."""
        if self.agent is None or self.diagnoses is None:
            return {"decided_by": "the rules; no language model was used"}
        return {
            "decided_by": "a language model",
            "template": {"name": self.agent.template.name, "source": self.agent.template.source},
            "usage": self.diagnoses.usage.to_dict(),
            "grounding": grounding_shares(self.diagnoses),
        }

    def save(self, path: Path, baseline: Predictions | None = None) -> None:
        results = self.results()
        if baseline is not None:
            results["lightgbm_risk"] = baseline.score
            results["lightgbm_verdict"] = _nullable(baseline)
        folder.write_table(path / folder.PATIENTS, self.patients.features)
        folder.write_table(path / folder.RESULTS, results)
        if self.diagnoses is not None:
            folder.write_diagnoses(path / folder.DIAGNOSES, self.diagnoses)
        decided_by = "rules, no language model" if self.agent is None else "language model"
        write_csv(
            path / folder.PREDICTIONS,
            _in_users_words(results, self.rules.schema.outcome).assign(decided_by=decided_by),
        )

    def results(self) -> pd.DataFrame:
        """The table that `RunFolder.results` gives back."""
        features, by_rules = self.patients.features, self.by_rules
        final = self.models.get("agent", by_rules)
        flags = {"undecided": ~final.decided}
        if self.diagnoses is None:
            supports = self.rules.holds(features)
            for held, rule in zip(supports.T, self.rules, strict=True):
                held &= final.decided & (final.verdict == rule.outcome) if rule.weight else False
            reasons = _joined(supports, [rule.id for rule in self.rules], " ")
            flags["no supporting rule"] = final.decided & (reasons == "")
            vote_share = np.full(len(features), np.nan)
        else:
            reasons = pd.Categorical([" ".join(each.verified_ids) for each in self.diagnoses])
            flags["split vote"] = np.array([each.split for each in self.diagnoses])
            flags["model disagrees with the rules"] = (
                final.decided & by_rules.decided & (final.verdict != by_rules.verdict)
            )
            flags["no verified citation"] = final.decided & (reasons == "")
            vote_share = np.array([each.vote_share for each in self.diagnoses], dtype=float)
        for name, outside in outside_range(features, self.rules.schema).items():
            flags[f"outside the training range: {name}"] = outside.to_numpy()
        known = self.patients.truth is not None
        return pd.DataFrame(
            {
                **({"truth": self.patients.truth, "group": self.patients.groups} if known else {}),
                "verdict": _nullable(final),
                "risk": by_rules.score,
                "rules_verdict": _nullable(by_rules),
                "vote_share": vote_share,
                "review": _joined(np.column_stack(list(flags.values())), list(flags), "; "),
                "rules": reasons,
            },
            index=features.index,
        )


def judge(
    rules: RuleSet, patients: Cohort, agent: Agent | None, transcript: Path, progress: Progress
) -> Verdicts:
    with progress("Applying the rules"):
        by_rules = Predictions(*rules.decide(patients.features))
    if agent is None:
        return Verdicts(patients, rules, by_rules)
    with progress("Asking the language model", total=len(patients)) as advance:
        diagnoses = agent.ask(cases(rules, patients.features), transcript, progress=advance)
    return Verdicts(patients, rules, by_rules, agent, diagnoses)


def _nullable(predictions: Predictions) -> pd.arrays.BooleanArray:
    return pd.arrays.BooleanArray(predictions.verdict, ~predictions.decided)


def _joined(marks: np.ndarray, names: Sequence[str], separator: str) -> pd.Categorical:
    """For each row, the names of its marked columns."""
    kind, example = alike_rows(list(marks.T), len(marks))
    texts = [separator.join(compress(names, marked)) for marked in marks[example].tolist()]
    return pd.Categorical.from_codes(kind, texts)


def _in_users_words(results: pd.DataFrame, outcome: Outcome) -> pd.DataFrame:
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
    if "lightgbm_risk" in results:
        table["rules_verdict"] = labels(results["rules_verdict"])
        table["lightgbm_verdict"] = labels(results["lightgbm_verdict"])
        table["lightgbm_risk"] = results["lightgbm_risk"].round(_DECIMALS)
    return table
