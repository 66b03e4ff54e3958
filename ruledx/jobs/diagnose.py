"""Verdicts from a rule list: `ruledx diagnose`, and the second half of `ruledx run`."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ruledx.agent.diagnosis import Diagnoses, Reasons, grounding_shares
from ruledx.data.checks.shift import compare_patients
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source, load_patients
from ruledx.evaluation.caveats import NEAR_PERFECT, reversed_outcome, score_caveats
from ruledx.evaluation.characteristics import characteristics
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import BaselineRecord, Scorecard, scorecard
from ruledx.files import write_text
from ruledx.jobs.batch import Batch
from ruledx.jobs.folder_job import FolderJob
from ruledx.jobs.identify import Inputs
from ruledx.jobs.options import DiagnoseOptions
from ruledx.jobs.results import RESULTS_VERSION, Results
from ruledx.options import Options
from ruledx.prompts.examples import load_examples
from ruledx.rules.given.writing import as_text
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import EXAMPLES, RULES, RULES_TEXT
from ruledx.store.identity import patients_digest, rules_digest
from ruledx.store.records import DataRecord, RunFacts, SplitRecord, StoredTemplate
from ruledx.store.run_folder import CHARACTERISTICS, METRICS, OUTPUTS, write_examples


class RunFolderJob[Chosen: Options](FolderJob[Chosen, Path]):
    """Writes a run folder, and gives its path."""

    outputs = OUTPUTS
    follow_up = True
    must_answer = True

    @abstractmethod
    def rules_and_patients(self) -> tuple[RuleSet, Cohort]: ...

    @abstractmethod
    def describe(self) -> tuple[DataRecord, SplitRecord | None]: ...

    @property
    @abstractmethod
    def training(self) -> Cohort | None:
        """The patients from whom a template's examples come."""

    @property
    def is_external(self) -> bool:
        """Whether the patients are from another table, whose labels may differ."""
        return True

    def baseline(self, patients: Cohort) -> tuple[Predictions, BaselineRecord] | tuple[None, None]:
        return None, None

    def cohorts(self, patients: Cohort) -> dict[str, Cohort]:
        """The groups of patients that Table 1 describes."""
        return {"screened": patients}

    def batches(self) -> Iterable[Batch]:
        asked = self.rules_and_patients
        return [Batch.of(agent, *asked(), train=self.training) for agent in self.agents]

    def work(self) -> Path:
        rules, patients = self.rules_and_patients()
        self.caveats.append(rules.search.caveat)
        rules.save(self.path / RULES)
        if not (self.path / RULES_TEXT).exists():  # the user may have edited it
            write_text(self.path / RULES_TEXT, as_text(rules))
        if self.agent and self.agent.template.examples and self.training:
            write_examples(self.path / EXAMPLES, self.training)
        diagnoses = self.ask(*self.batches())[0] if self.agent else None
        lightgbm, baseline = self.baseline(patients)
        with self.stage("Applying the rules"):
            results = Results(rules, patients, diagnoses, lightgbm)
        said = []
        if patients.truth is not None:
            with self.stage("Measuring"):
                scores = scorecard(patients, rules, results.models).adding(baseline=baseline)
                scores.save(self.path / METRICS)
                said = self._score_caveats(scores, rules, patients)
                self.caveats += said
        with self.stage("Saving"):
            results.save(self.path)
            characteristics(self.cohorts(patients), rules.schema).save(self.path / CHARACTERISTICS)
        self.facts = self._facts(diagnoses).adding(doubts=said)
        return self.path

    def _score_caveats(self, scores: Scorecard, rules: RuleSet, patients: Cohort) -> list[str]:
        aucs = {name: score["auc"] or 0 for name, score in scores.models.items()}
        weights = []
        if scores.baseline and aucs["lightgbm"] >= NEAR_PERFECT:
            weights.append({each.feature: each.auc_drop for each in scores.baseline.importance})
        said = score_caveats(self.findings, rules, patients, max(aucs.values()), *weights)
        if self.is_external:
            said += reversed_outcome(scores.models["rules"])
        return said

    def _facts(self, diagnoses: Diagnoses | None) -> RunFacts:
        data, split = self.describe()
        by_rules = "the rules; no language model was used"
        facts = RunFacts(data=data, decided_by=by_rules, seconds=self.seconds)
        facts = facts.adding(split=split, results_version=RESULTS_VERSION)
        if self.agent is None or diagnoses is None:
            return facts
        return facts.adding(
            decided_by="a language model",
            template=StoredTemplate.of(self.agent.template),
            usage=diagnoses.usage,
            grounding=grounding_shares(diagnoses),
            reasons=Reasons.of(diagnoses),
        )


@dataclass(eq=False)
class Diagnose(RunFolderJob[DiagnoseOptions]):
    rules: RuleSet
    data: Source
    examples: Source | Cohort | None = None

    command = "diagnose"

    @cached_property
    def training(self) -> Cohort | None:
        return load_examples(self.examples, self.rules.schema, self.options)

    def read(self, stored: RuleSet | None) -> Inputs:
        with self.stage("Reading the table"):
            schema, which = self.rules.schema, [rules_digest(self.rules)]
            [table] = self.keep(
                lambda: [load_patients(self.data, schema, self.options)], self.data, which
            )
        self._table = table
        self._limit = limit_in_effect(self.options.limit, table)
        settings = {"rules": rules_digest(self.rules), "limit": self._limit}
        if self.agent and (neighbours := self.agent.template.neighbours(self.training)):
            settings["examples"] = patients_digest([neighbours.train])
        # A language model sees every column, and the rules only their own.
        in_rules = {name for rule in self.rules if rule.weight for name in rule.columns}
        used = self.rules.schema.names if self.agent else in_rules
        findings = [*compare_patients(table, used, self.options.keep), *table.notes]
        return Inputs(table.name, findings, self.rules.schema, [table], settings)

    def rules_and_patients(self) -> tuple[RuleSet, Cohort]:
        return self.rules, self._table.take(np.arange(self._limit)) if self._limit else self._table

    def describe(self) -> tuple[DataRecord, None]:
        return DataRecord.of(self._table), None


def limit_in_effect(limit: int | None, patients: Cohort) -> int | None:
    return limit if limit is not None and limit < len(patients) else None
