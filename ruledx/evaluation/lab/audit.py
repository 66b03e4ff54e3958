"""Does a run's model follow the rules, cite its real reasons, and need the names?"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.agent import Agent, Plan, cases
from ruledx.agent.diagnosis import Diagnoses, Diagnosis
from ruledx.data.cohort import Cohort
from ruledx.data.finding import Finding
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.lab import AUDIT_SAMPLE, flips, result
from ruledx.evaluation.lab.probes import REMOVALS, Probe, fixed_probes, removal_probes
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.progress import Progress, silent
from ruledx.evaluation.run.folder import RunFolder
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim

PROBES = {
    "asked_again": "Asked again, unchanged",
    "reversed": "Rules reversed",
    "cited_removed": "All cited rules removed",
    "matched_cited_removed": "Some cited rules removed",
    "uncited_removed": "As many uncited rules removed",
    "masked": "Names hidden",
    "no_rules": "No rules given",
}


class Audit:
    """Making one reads the run; nothing is written or sent until `execute`."""

    def __init__(
        self,
        run: RunFolder,
        agent: Agent,
        *,
        limit: int | None = AUDIT_SAMPLE,
        seed: int = 0,
        out: Path | str | None = None,
    ) -> None:
        if not len(run.rules):
            raise RuledxError(f"The run in {run.path} has no rules to audit. Audit one that has.")
        agent.template.check(run.rules)
        self._run, self._agent, self._seed = run, agent, seed
        self._patients = sample(_patients_of(run), limit, seed)
        self.findings = [Finding(**stored) for stored in run.record["findings"]]
        self._plain = list(cases(run.rules, self._patients.features))
        self._fixed = fixed_probes(agent, self._plain, seed)
        # The limit is left out, so that a larger sample finds the replies of a smaller one.
        settings = {"run": run.record["settings"], "agent": agent.identity(), "seed": seed}
        self._job = Job("audit", settings)
        self.path = self._job.folder(out, run.record["data"]["name"])

    def plan(self) -> Plan:
        """The requests that `execute` would send; at most this many, if it has yet to ask first."""
        agent, transcript = self._agent, self.path / TRANSCRIPT
        first, plans, probes = self._from_the_run(), [], list(self._fixed.values())
        if first is None:
            plans.append(agent.plan(self._plain, transcript))
            if not plans[0].requests:
                first = Agent.replaying(agent.identity(), agent.template).ask(
                    self._plain, transcript
                )
        if first is None:
            # Which rules will be removed is not known yet; unaltered prompts stand in.
            plans += [agent.plan(self._plain)] * len(REMOVALS)
        else:
            probes += removal_probes(agent, self._plain, first, self._seed).values()
        plans += [each.agent.plan(each.cases.values(), transcript, repeat=1) for each in probes]
        return reduce(add, plans)

    def execute(self, progress: Progress = silent) -> result.LabResult:
        with claim(self.path, self._job, result.OUTPUTS) as workspace:
            self._agent.check(workspace.transcript)

            def ask(title: str, probe: Probe, repeat: int) -> Diagnoses:
                if not probe.cases:
                    return Diagnoses()
                with progress(title, total=len(probe.cases)) as advance:
                    waiting, transcript = probe.cases.values(), workspace.transcript
                    return probe.agent.ask(waiting, transcript, repeat=repeat, progress=advance)

            first = self._from_the_run() or ask("Asking first", self._fixed["asked_again"], 0)
            probes = self._fixed | removal_probes(self._agent, self._plain, first, self._seed)
            asked = {name: ask(title, probes[name], 1) for name, title in PROBES.items()}
            found = self._measure(first, probes, asked)
            found.save()
            workspace.finish()
        return found

    def _from_the_run(self) -> Diagnoses | None:
        """The run's own diagnoses of the sample, if they are this very agent's."""
        if self._run.agent_identity != self._agent.identity():
            return None
        places = self._run.patients.index.get_indexer(self._patients.features.index)
        return Diagnoses(self._run.diagnoses[place] for place in places)

    def _measure(
        self, first: Diagnoses, probes: Mapping[str, Probe], asked: Mapping[str, Diagnoses]
    ) -> result.LabResult:
        patients, before = self._patients, Predictions.from_diagnoses(first)
        placed = {name: dict(zip(probes[name].cases, asked[name], strict=True)) for name in PROBES}
        for name, probe in probes.items():
            placed[name] |= {place: placed["cited_removed"][place] for place in probe.shared}
        answers = {name: _spread(placed[name], len(patients)) for name in PROBES}
        measured = flips.measure(patients, before, answers)
        for name, entry in measured["probes"].items():
            entry["note"] = probes[name].note
        results = {
            "question": result.digest(len(patients)),
            "run": str(self._run.path),
            "data": self._run.record["data"]["name"],
            **result.describe_agent(self._agent),
            "same_agent_as_run": self._run.agent_identity == self._agent.identity(),
            "patients": len(patients),
            "undecided_at_first": int((~before.decided).sum()),
            "positive_at_first": int(before.verdict.sum()),
            **measured,
            "usage": sum((each.usage for each in asked.values()), first.usage).to_dict(),
        }
        table = pd.DataFrame([_table_row(*each) for each in measured["probes"].items()])
        said = {"first": before} | {name: each.said for name, each in answers.items()}
        verdicts = result.verdict_table(patients, said)
        for name, each in answers.items():
            verdicts.loc[~each.asked, name] = "(not asked)"
        sent = first.sent + sum(each.sent for each in asked.values())
        return result.LabResult(self.path, results, table, verdicts, sent)


def _patients_of(run: RunFolder) -> Cohort:
    if "truth" not in run.results:
        return Cohort(run.patients, None, run.rules.schema, np.arange(len(run.patients)))
    truth, groups = run.results["truth"].to_numpy(bool), run.results["group"].to_numpy()
    return Cohort(run.patients, truth, run.rules.schema, groups)


def _spread(diagnoses: Mapping[int, Diagnosis], size: int) -> flips.Answers:
    """A probe's verdicts in their places in the whole sample."""
    places, said = list(diagnoses), Predictions.from_diagnoses(diagnoses.values())
    score, (verdict, decided, asked) = np.zeros(size), np.zeros((3, size), bool)
    score[places], verdict[places], decided[places] = said.score, said.verdict, said.decided
    asked[places] = True
    return flips.Answers(Predictions(score, verdict, decided), asked)


def _table_row(name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    low, high = entry["interval"] or (None, None)
    counts = {key: entry[key] for key in ("patients", "flipped", "undecided", "flip_rate")}
    rest = {"flip_rate_low": low, "flip_rate_high": high, **result.metric_cells(entry["metrics"])}
    return {"probe": name, **counts, **rest}
