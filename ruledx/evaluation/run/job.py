"""The main job: split, mine, diagnose the test patients, and compare with LightGBM."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ruledx.agent.agent import Agent, Plan, cases
from ruledx.data.checks import Finding, check
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.data.options import TableOptions
from ruledx.data.split import sample
from ruledx.evaluation.baseline.attribution import permutation_importance, shap_values
from ruledx.evaluation.baseline.model import fit_baseline
from ruledx.evaluation.division import divide
from ruledx.evaluation.progress import Progress, Stopwatch, silent
from ruledx.evaluation.run import folder
from ruledx.evaluation.run.patient_flow import count, describe
from ruledx.evaluation.run.scorecard import scorecard
from ruledx.evaluation.run.verdicts import judge
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim
from ruledx.files import write_json
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class RunOptions:
    table: TableOptions = field(default_factory=TableOptions)
    mining: MiningOptions = field(default_factory=MiningOptions)
    select: str = "none"
    select_threshold: float | None = None
    limit: int | None = None
    seed: int = 0


class Run:
    """Making one reads and checks the data; nothing is written or sent until `execute`."""

    def __init__(
        self,
        data: Source | None,
        options: RunOptions,
        *,
        test: Source | None = None,
        agent: Agent | None = None,
        out: Path | str | None = None,
        progress: Progress = silent,
    ) -> None:
        self._options, self._agent, self._stage = options, agent, Stopwatch(progress)
        with self._stage("Reading and splitting"):
            self._rows = rows = divide(data, test, options.table, options.seed)
        with self._stage("Checking the data"):
            self.findings: list[Finding] = check(rows.train, rows.test)
        settings = {**asdict(options), **rows.settings, "agent": agent and agent.identity()}
        self._job = Job("run", settings)
        self.path = self._job.folder(out, rows.whole.name)

    def plan(self) -> Plan | None:
        """The requests that `execute` would send; None with no language model."""
        if self._agent is None:
            return None
        train, test = self._selected()
        return self._agent.plan(cases(self._rules(train), test.features), self.path / TRANSCRIPT)

    def execute(self, progress: Progress = silent) -> folder.RunFolder:
        self._stage.progress = progress
        if self._agent is not None:
            self._agent.check(self.path / TRANSCRIPT)
        with claim(self.path, self._job, folder.OUTPUTS) as workspace:
            train, test = self._selected()
            rules = self._rules(train)
            rules.save(self.path / folder.RULES)
            verdicts = judge(rules, test, self._agent, workspace.transcript, self._stage)
            with self._stage("Training LightGBM"):
                baseline = fit_baseline(train, self._options.mining, self._options.seed)
                by_baseline = baseline.predict(test.features)
            with self._stage("Computing SHAP values"):
                shap, shap_base = shap_values(baseline, test.features)
            with self._stage("Computing permutation importance"):
                importance = permutation_importance(baseline, test, self._options.seed)
            with self._stage("Measuring"):
                metrics = scorecard(test, rules, {**verdicts.models, "lightgbm": by_baseline})
                metrics["baseline"] = {
                    "parameters": baseline.parameters,
                    "threshold": baseline.threshold,
                    "shap_base": shap_base,
                    "importance": importance,
                }
            with self._stage("Saving"):
                verdicts.save(self.path, by_baseline)
                folder.write_table(self.path / folder.SHAP, shap)
                write_json(self.path / folder.METRICS, metrics)
            workspace.finish(
                data={**describe(self._rows.whole), "features": train.schema.names},
                findings=[asdict(finding) for finding in self.findings],
                **verdicts.facts,
                seconds=self._stage.seconds,
                split=self._describe_split(),
            )
        return folder.RunFolder(self.path)

    def _selected(self) -> tuple[Cohort, Cohort]:
        """The training rows and the patients to diagnose, with the selected features alone."""
        options = self._options
        train, test = self._rows.train, sample(self._rows.test, options.limit, options.seed)
        if options.select == "none":
            return train, test
        from ruledx.evaluation.selection.choose import select_columns

        with self._stage("Selecting features"):
            names = select_columns(train, options.select, options.select_threshold)
        return train.select(names), test.select(names)

    def _rules(self, train: Cohort) -> RuleSet:
        # Mining again under other library versions could change the prompts already paid for.
        if self._job.is_in(self.path) and (self.path / folder.RULES).exists():
            return RuleSet.load(self.path / folder.RULES)
        with self._stage("Mining rules"):
            return mine(train, self._options.mining, self._options.seed)

    def _describe_split(self) -> dict[str, Any]:
        rows = self._rows
        return {
            "method": "separate test file" if rows.has_test_file else "stratified 80/20",
            "seed": self._options.seed,
            "train": count(rows.train),
            "test": describe(rows.test) if rows.has_test_file else count(rows.test),
            "test_patients": rows.test.features.index.astype(str).tolist(),
        }
