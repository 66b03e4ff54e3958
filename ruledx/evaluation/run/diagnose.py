"""Verdicts for new patients, from a saved rule list."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ruledx.agent.agent import Agent, Plan, cases
from ruledx.data.load import Source, load_patients
from ruledx.data.options import TableOptions
from ruledx.evaluation.progress import Progress, Stopwatch, silent
from ruledx.evaluation.run import folder
from ruledx.evaluation.run.patient_flow import describe
from ruledx.evaluation.run.scorecard import scorecard
from ruledx.evaluation.run.verdicts import judge
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim, table_settings
from ruledx.files import write_json
from ruledx.rules.rule_set import RuleSet


class Diagnose:
    """Making one reads the patients; nothing is written or sent until `execute`."""

    def __init__(
        self,
        rules: RuleSet,
        patients: Source,
        table: TableOptions,
        *,
        agent: Agent | None = None,
        limit: int | None = None,
        out: Path | str | None = None,
        progress: Progress = silent,
    ) -> None:
        self._rules, self._agent, self._stage = rules, agent, Stopwatch(progress)
        with self._stage("Reading the table"):
            self._all = self._patients = load_patients(patients, rules.schema, table)
        if limit is not None and limit < len(self._all):
            self._patients = self._all.take(np.arange(limit))
        self.findings = list(self._all.notes)
        content = repr((rules.rules, rules.schema, rules.base_rate, rules.threshold))
        self._job = Job(
            "diagnose",
            {
                "rules": hashlib.sha256(content.encode()).hexdigest(),
                **table_settings(self._all, table),
                "limit": limit,
                "agent": agent and agent.identity(),
            },
        )
        self.path = self._job.folder(out, self._all.name)

    def plan(self) -> Plan | None:
        """The requests that `execute` would send; None with no language model."""
        if self._agent is None:
            return None
        return self._agent.plan(cases(self._rules, self._patients.features), self.path / TRANSCRIPT)

    def execute(self, progress: Progress = silent) -> folder.RunFolder:
        self._stage.progress = progress
        rules, patients = self._rules, self._patients
        if self._agent is not None:
            self._agent.check(self.path / TRANSCRIPT)
        with claim(self.path, self._job, folder.OUTPUTS) as workspace:
            rules.save(self.path / folder.RULES)
            verdicts = judge(rules, patients, self._agent, workspace.transcript, self._stage)
            if patients.truth is not None:
                with self._stage("Measuring"):
                    metrics = scorecard(patients, rules, verdicts.models)
                    write_json(self.path / folder.METRICS, metrics)
            with self._stage("Saving"):
                verdicts.save(self.path)
            workspace.finish(
                data=describe(self._all),
                findings=[asdict(finding) for finding in self.findings],
                **verdicts.facts,
                seconds=self._stage.seconds,
            )
        return folder.RunFolder(self.path)
