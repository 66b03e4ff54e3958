"""Does a run's model follow the rules, cite its real reasons, need the names, know the table?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent, Plan, cases
from ruledx.agent.diagnosis import Diagnoses, Diagnosis, Usage
from ruledx.agent.queries.notes import NoUsableReply
from ruledx.agent.queries.query import Query
from ruledx.data.cohort import Cohort
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.flips import FlipRate, measure_flips
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.recall import Recall, most_distinctive
from ruledx.jobs.batch import Batch
from ruledx.jobs.folder_job import FolderJob
from ruledx.jobs.identify import Inputs
from ruledx.jobs.lab.completion import Completion, completions
from ruledx.jobs.lab.probes import REMOVALS, Probe, fixed_probes, removal_probes
from ruledx.jobs.lab.result import OUTPUTS, LabResult, metric_cells, verdict_table
from ruledx.jobs.options import AuditOptions
from ruledx.rules.borderline import Band
from ruledx.rules.rule_set import RuleSet
from ruledx.store.identity import digest
from ruledx.store.records import AuditRecord, StoredTemplate
from ruledx.store.run_folder import RunFolder

PROBES = {
    "asked_again": "Asked again, unchanged",
    "reversed": "Rules reversed",
    "cited_removed": "All cited rules removed",
    "matched_cited_removed": "Some cited rules removed",
    "uncited_removed": "As many uncited rules removed",
    "masked": "Names hidden",
    "no_rules": "No rules given",
}
# Values of `repeat`. A probe gets new replies, even if its prompt is the same as the first one.
_FIRST, _AGAIN, _NEVER_ASKED = range(3)


@dataclass(eq=False)
class Audit(FolderJob[AuditOptions, LabResult[AuditRecord]]):
    agent: Agent
    run: RunFolder

    command = "audit"
    outputs = OUTPUTS
    # The limit may change, so that a larger sample reuses the replies of a smaller one.
    free_options = ("limit",)

    def read(self, stored: RuleSet | None) -> Inputs:
        run = self.run
        if not len(run.rules):
            raise RuledxError(f"The run in {run.path} has no rules to audit. Audit one that has.")
        self.agent.template.check(run.rules)
        self._patients = sample(self._eligible(), self.options.limit, self.options.seed)
        neighbours = self.agent.template.neighbours(run.examples)
        # With no risk, each is asked about whatever a probe does to the rules.
        self._cases = [
            replace(x, risk=None) for x in cases(run.rules, self._patients.features, neighbours)
        ]
        self._withheld = most_distinctive(run.cohort)
        settings = {"run": run.record["settings"]}
        return Inputs(run.info.data.name, run.info.findings, run.rules.schema, settings=settings)

    def batches(self) -> Iterable[Batch]:
        """Before the first verdicts are known, this is the most that may be asked."""
        agent, first = self.agent, self._from_the_run()
        if first is None:
            yield self._unaltered_batch(_FIRST)
            if not agent.plan(self._cases, self.transcript).requests:
                offline = Agent.replaying(agent.identity(), agent.template)
                first = offline.ask(self._cases, self.transcript)
        if first is None:
            # Which rules will be removed is not known yet, so unaltered prompts are counted.
            yield from (self._unaltered_batch(_NEVER_ASKED) for _ in REMOVALS)
        yield from map(_batch, self._probes(first).values())

    def plan(self) -> Plan | None:
        agent, queries = self._completions()
        return (plan := super().plan()) and plan + agent.plan_queries(queries, self.transcript)

    def queries(self) -> Iterable[Query[Any]]:
        return chain(super().queries(), self._completions()[1])

    def work(self) -> LabResult[AuditRecord]:
        first = self._from_the_run()
        if first is None:
            (first,) = self.ask(self._unaltered_batch(_FIRST), stage="Asking first")
        probes = self._probes(first)
        asked = {
            name: self.ask(_batch(probes[name]), stage=title)[0]
            if probes[name].cases
            else Diagnoses()
            for name, title in PROBES.items()
        }
        return self._measure_and_save(first, probes, asked)

    def _eligible(self) -> Cohort:
        """The patients whom the model decides."""
        run = self.run
        if not self.agent.identity().only_borderline:
            return run.cohort
        band = Band.of(run.rules)
        rows = np.flatnonzero(
            [x.has_values and x.risk in band for x in cases(run.rules, run.patients)]
        )
        if not rows.size:
            raise RuledxError(f"{run.path} has no borderline patient. Add --no-only-borderline.")
        return run.cohort.take(rows)

    def _completions(self) -> tuple[Agent, list[Completion]]:
        """The model gets one guess at each value, since more would raise the chance of a hit."""
        agent = self.agent.replace(votes=1)
        if self._withheld is None:
            return agent, []
        return agent, list(completions(self._patients, self._withheld.column, agent.identity()))

    def _recall(self) -> tuple[Recall | None, Usage, int]:
        if self._withheld is None:
            return None, Usage(), 0
        agent, queries = self._completions()
        with self.stage("Completing withheld values", total=len(queries)) as advance:
            try:
                _, usage, sent = agent.query(queries, self.transcript, lambda _: advance())
            except NoUsableReply:  # a model may refuse to recite, and the other answers stand
                usage = sum((each.usage for each in queries), Usage())
                sent = usage.requests
        errors = np.array([each.answers[0] for each in queries], float)
        return Recall.of(self._withheld, list(errors[~np.isnan(errors)] == 0)), usage, sent

    def _unaltered_batch(self, repeat: int) -> Batch:
        return Batch(self.agent, self._cases, len(self._cases), repeat)

    def _probes(self, first: Diagnoses | None) -> dict[str, Probe]:
        agent, seed = self.agent, self.options.seed
        fixed = fixed_probes(agent, self._cases, self.built_in("no-rules"), seed)
        return fixed if first is None else fixed | removal_probes(agent, self._cases, first, seed)

    def _from_the_run(self) -> Diagnoses | None:
        """The run's own diagnoses of the sample, if this same agent made them."""
        if self.run.agent_identity != self.agent.identity():
            return None
        rows = self.run.patients.index.get_indexer(self._patients.features.index)
        return Diagnoses(self.run.diagnoses[row] for row in rows)

    def _measure_and_save(
        self, first: Diagnoses, probes: Mapping[str, Probe], asked: Mapping[str, Diagnoses]
    ) -> LabResult[AuditRecord]:
        patients, outcome = self._patients, self.run.rules.schema.outcome
        before = Predictions.from_diagnoses(first, outcome)
        by_row = {name: dict(zip(probes[name].cases, asked[name], strict=True)) for name in PROBES}
        for name, probe in probes.items():
            by_row[name] |= {row: by_row["cited_removed"][row] for row in probe.shared}
        rows, not_asked = range(len(patients)), Diagnosis("", None, None)
        after = {}
        for name, found in by_row.items():
            # A probe that hides the names gives the outcomes other labels too.
            labels = next((x.rules.schema.outcome for x in probes[name].cases.values()), outcome)
            after[name] = Predictions.from_diagnoses(
                (found.get(x, not_asked) for x in rows), labels
            )
        masks = {name: np.isin(rows, list(each)) for name, each in by_row.items()}
        notes = {name: probe.note for name, probe in probes.items()}
        rules, (recall, recall_usage, recall_sent) = self.run.rules, self._recall()
        self.caveats.append(rules.search.caveat)
        record = AuditRecord(
            question=digest(len(patients)),
            run=str(self.run.path),
            data=self.run.info.data.name,
            caveat=rules.search.caveat,
            agent=self.agent.identity(),
            template=StoredTemplate.of(self.agent.template),
            same_agent_as_run=self.run.agent_identity == self.agent.identity(),
            patients=len(patients),
            undecided_at_first=(~before.decided).sum(),
            positive_at_first=before.verdict.sum(),
            usage=sum((each.usage for each in asked.values()), first.usage + recall_usage),
            **dict(measure_flips(patients, before, after, masks, notes, recall)),
        )
        table = pd.DataFrame([_table_row(*each) for each in record.probes.items()])
        verdicts = verdict_table(patients, {"first": before} | after)
        for name, mask in masks.items():
            verdicts.loc[~mask, name] = "(not asked)"
        sent = first.sent + recall_sent + sum(each.sent for each in asked.values())
        return LabResult(self.path, record, table, verdicts, rules, sent).save()


def _batch(probe: Probe) -> Batch:
    return Batch(probe.agent, probe.cases.values(), len(probe.cases), _AGAIN)


def _table_row(name: str, rate: FlipRate) -> dict[str, object]:
    low, high = rate.interval or (None, None)
    return {
        "probe": name,
        **{key: getattr(rate, key) for key in ("patients", "flipped", "undecided", "flip_rate")},
        "flip_rate_low": low,
        "flip_rate_high": high,
        **(metric_cells(rate.metrics) if rate.metrics else {}),
    }
