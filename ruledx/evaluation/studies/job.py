"""`ruledx reproduce`: read the study's file, follow its recipe, and write results.json."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from ruledx.agent.agent import Agent, Plan
from ruledx.data.checks import Finding, check
from ruledx.data.load import Source
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.benchmark.job import PAGE, PLOTS
from ruledx.evaluation.benchmark.workers import check_jobs, steady
from ruledx.evaluation.progress import Progress, silent
from ruledx.evaluation.studies.catalogue import Study, find_study
from ruledx.evaluation.studies.files import compare_with, load_for
from ruledx.evaluation.studies.recipe import Bench, Reproduced
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim, table_settings
from ruledx.files import write_json

RESULTS = "results.json"
_OUTPUTS = (RESULTS, PAGE, PLOTS, "rules.json", "grid.csv", "associations.csv")
_ONLY_FOR = {"limit": "rules-gpt", "shorten": "rules-gpt", "patient": "svm-mlp"}


@dataclass(frozen=True)
class StudyResult:
    path: Path
    # Whether the published figures are about the patients in this file; `note` says why.
    comparable: bool
    note: str = field(repr=False)
    study: Study = field(repr=False)
    reproduced: Reproduced = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)

    @property
    def rows(self) -> list[dict[str, Any]]:
        sections = self.reproduced.sections
        return [row for each in sections for figure in each.figures for row in figure.rows()]

    @property
    def figures(self) -> pd.DataFrame:
        """`published`, `reproduced` and `held_out`, indexed by name."""
        return pd.DataFrame(self.rows).set_index("name").astype(float)


class Reproduction:
    """Making one reads and checks the data; nothing is written or sent until `execute`."""

    def __init__(
        self,
        study: str,
        data: Source | None,
        table: TableOptions,
        *,
        agent: Agent | None = None,
        limit: int | None = None,
        shorten: int | None = None,
        patient: Mapping[str, Any] | None = None,
        seed: int = 0,
        jobs: int | None = None,
        out: Path | str | None = None,
    ) -> None:
        self._study = find_study(study)
        check_jobs(jobs)
        own: dict[str, Any] = {"limit": limit, "shorten": shorten, "patient": dict(patient or {})}
        for name, value in own.items():
            if value and study != _ONLY_FOR[name]:
                raise RuledxError(f"--{name} is for {_ONLY_FOR[name]} alone. Leave it out.")
        self._recipe = import_module(f"ruledx.evaluation.studies.{study.replace('-', '_')}")
        # RULEDX_MODEL may be set for other work, so a study that needs no model passes it by.
        agent = _with_papers_template(agent) if agent and study == "rules-gpt" else None
        cohort = load_for(self._study, data, table)
        self.findings = check(cohort)
        settings = {
            "study": study,
            **table_settings(cohort, table),
            "agent": agent and agent.identity(),
            **own,
            "seed": seed,
        }
        self._job = Job("reproduce", settings)
        self.path = self._job.folder(out, study)
        self._bench = Bench(
            cohort, seed, jobs, silent, self.path, self._job.is_in(self.path), agent, **own
        )

    def plan(self) -> Plan | None:
        """The requests that `execute` would send; None with no language model."""
        if (agent := self._bench.agent) is None:
            return None
        return agent.plan(self._recipe.questions(self._bench), self.path / TRANSCRIPT)

    def execute(self, progress: Progress = silent) -> StudyResult:
        cohort = self._bench.cohort
        comparable, note = compare_with(self._study, cohort)
        if self._bench.agent is not None:
            self._bench.agent.check(self.path / TRANSCRIPT)
        with claim(self.path, self._job, _OUTPUTS) as workspace, steady():
            reproduced = self._recipe.reproduce(replace(self._bench, progress=progress))
            result = StudyResult(
                self.path, comparable, note, self._study, reproduced, self.findings
            )
            section_notes = dict.fromkeys(section.note for section in reproduced.sections)
            content = {
                "study": self._study.name,
                "paper": self._study.paper,
                "data": {"name": cohort.name, "sha256": cohort.sha256, "rows": len(cohort)},
                "model": self._bench.agent and self._bench.agent.model,
                "comparable": comparable,
                "notes": [note, *reproduced.notes, *filter(None, section_notes)],
                "protocols": dict(
                    zip(("reproduced", "held_out"), reproduced.protocols, strict=True)
                ),
                "findings": [asdict(finding) for finding in self.findings],
                "figures": result.rows,
            }
            write_json(self.path / RESULTS, content)
            workspace.finish()
        return result


def _with_papers_template(agent: Agent) -> Agent:
    if agent.template.name not in ("evidence", "paper"):
        raise RuledxError(
            "rules-gpt always uses the template `paper`. For another, use "
            "`ruledx run --miner paper --balance smote --template NAME`."
        )
    return agent.replace(template="paper")
