"""`ruledx reproduce`: read the study's table, run the study, and write results.json."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import pandas as pd

from ruledx.data.checks.check import check
from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.data.schema import Finding
from ruledx.errors import RuledxError
from ruledx.jobs.batch import Batch
from ruledx.jobs.folder_job import FolderJob
from ruledx.jobs.identify import Inputs
from ruledx.jobs.options import ReproduceOptions
from ruledx.jobs.studies.figures import Reproduced
from ruledx.jobs.studies.tables import STUDIES, compare_with, load_for
from ruledx.jobs.workers import one_thread
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import PLOTS, REPORT, RESULTS, RULES
from ruledx.store.records import DataRecord, StudyRecord

_ONLY_FOR = {"limit": "rules-gpt", "shorten": "rules-gpt", "patient": "svm-mlp"}


@dataclass(frozen=True)
class StudyResult:
    path: Path
    # This is True if the published figures are about the patients in this file. `note` says why.
    comparable: bool
    note: str = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)
    # This is the content of results.json.
    record: StudyRecord = field(repr=False)
    reproduced: Reproduced = field(repr=False)

    @property
    def figures(self) -> pd.DataFrame:
        """`published`, `reproduced` and `held_out`, indexed by name."""
        return pd.DataFrame(map(dict, self.record.figures)).set_index("name").astype(float)


@dataclass(eq=False)
class Reproduction(FolderJob[ReproduceOptions, StudyResult]):
    """Each study is a module here, with a function `reproduce(job)`."""

    name: str
    data: Source | None

    command = "reproduce"
    outputs = (RESULTS, REPORT, PLOTS, RULES, "grid.csv", "associations.csv")
    free_options = ("jobs",)

    def __post_init__(self) -> None:
        if self.name not in STUDIES:
            raise RuledxError(
                f"There is no study {self.name!r}. Choose from: {', '.join(STUDIES)}."
            )
        self._study = STUDIES[self.name]
        for option, study in _ONLY_FOR.items():
            if getattr(self.options, option) and self.name != study:
                raise RuledxError(f"--{option} is for {study} alone. Leave it out.")
        self._module = import_module(f"ruledx.jobs.studies.{self.name.replace('-', '_')}")
        # RULEDX_MODEL may be set for other work, so a study that needs no model ignores it.
        asks = self.agent and self.name == "rules-gpt"
        self.agent = self._module.with_papers_template(self.agent) if asks else None
        super().__post_init__()

    def read(self, stored: RuleSet | None) -> Inputs:
        def load() -> list[Cohort]:
            cohort = load_for(self._study, self.data, self.options)
            return [cohort, *(self._module.split(cohort) if self.name == "rules-gpt" else ())]

        cohort, *self.split = self.keep(load, self.data)
        self.cohort, train = cohort, self.split[0] if self.split else cohort
        findings = list(map(_for_a_study, check(cohort)))
        return Inputs(self.name, findings, train.schema, [cohort], {"study": self.name})

    def batches(self) -> Iterable[Batch]:
        return [self._module.batch(self, agent) for agent in self.agents]

    def work(self) -> StudyResult:
        cohort = self.cohort
        comparable, note = compare_with(self._study, cohort)
        with one_thread():
            found: Reproduced = self._module.reproduce(self)
        figures = [figure for section in found.sections for figure in section.figures]
        section_notes = dict.fromkeys(section.note for section in found.sections)
        record = StudyRecord(
            study=self.name,
            paper=self._study.paper,
            data=DataRecord(name=cohort.name, sha256=cohort.sha256, rows=len(cohort)),
            model=self.agent.model if self.agent else None,
            comparable=comparable,
            conclusion=found.conclusion,
            notes=[note, *found.notes, *filter(None, section_notes)],
            protocols=dict(zip(("reproduced", "held_out"), found.protocols, strict=True)),
            findings=self.findings,
            figures=[row for figure in figures for row in figure.rows()],
        )
        record.save(self.path / RESULTS)
        return StudyResult(self.path, comparable, note, self.findings, record, found)


def _for_a_study(finding: Finding) -> Finding:
    """Reword a finding on copied rows: a paper's own split may put copies on both sides."""
    message = finding.message.replace(
        "of every split", "of the held-out splits, but not of the paper's"
    )
    return replace(finding, message=message)
