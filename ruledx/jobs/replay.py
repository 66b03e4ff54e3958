"""Checking a run from its folder alone: no data file, no key and no request."""

import filecmp
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ruledx.agent.agent import Agent, cases
from ruledx.agent.diagnosis import Diagnoses
from ruledx.agent.identity import AgentIdentity
from ruledx.agent.rereading import ChangedVote, SavedVotes
from ruledx.data.schema import Finding
from ruledx.data.words import counted
from ruledx.errors import RuledxError
from ruledx.evaluation.metrics import Score, score
from ruledx.jobs.job import Job
from ruledx.jobs.results import RESULTS_VERSION, predict, save_results
from ruledx.options import Options
from ruledx.prompts.template import Template
from ruledx.store.run_folder import DIAGNOSES, METRICS, PREDICTIONS, RunFolder

_IN_A_WARNING = 10


@dataclass(eq=False)
class Replay(Job[Options, RunFolder]):
    """Works the results out again from rules, patients and raw replies.

    LightGBM's risks are taken as stored. So are the votes of an earlier version, which read replies
    in another way; those that are now read differently are kept in `changes`.
    """

    run: RunFolder
    changes: list[ChangedVote] = field(default_factory=list)

    def check(self) -> Iterable[Finding]:
        return ()

    def work(self) -> RunFolder:
        run, patients, diagnoses = self.run, self.run.cohort, None
        self.caveats.append(run.rules.search.caveat)
        if run.agent_identity and run.template:
            diagnoses = self._diagnoses(run.agent_identity, run.template)
        version = run.info.results_version
        models = predict(run.rules, patients, diagnoses, run.lightgbm, version)
        names = [PREDICTIONS] if diagnoses is None else [PREDICTIONS, DIAGNOSES]
        with TemporaryDirectory() as scratch:
            save_results(Path(scratch), run.rules, patients, models, diagnoses, version)
            _, changed, lost = filecmp.cmpfiles(run.path, scratch, names, shallow=False)
        if run.scorecard is not None and not all(
            _same(score(patients.outcomes, predictions), run.scorecard.models[name])
            for name, predictions in models.items()
        ):
            changed.append(METRICS)
        if changed or lost:
            raise self._differs(*changed, *lost)
        if self.changes:
            first = "; ".join(map(str, self.changes[:_IN_A_WARNING]))
            self.caveats.append(f"{self.summary} {first}. `ruledx replay` lists them all.")
        return run

    @property
    def summary(self) -> str:
        if not self.changes:
            return "The replay gave identical results."
        return (
            "The stored results follow from the stored votes, and are kept. An earlier ruledx made "
            f"this run, and this one reads {counted(len(self.changes), 'vote')} differently:"
        )

    def _diagnoses(self, identity: AgentIdentity, template: Template) -> Diagnoses:
        run, agent = self.run, Agent.replaying(identity, template)
        asked = cases(run.rules, run.patients, template.neighbours(run.examples))
        with self.stage("Reading the saved replies", total=len(run.patients)) as advance:
            if run.info.results_version >= RESULTS_VERSION:
                return agent.ask(asked, run.transcript, progress=advance, follow_up=True)
            if len(run.diagnoses) != len(run.patients):
                raise self._differs(DIAGNOSES)

            def compare(votes: SavedVotes) -> list[ChangedVote]:
                advance()
                now = votes.diagnosis()
                if not votes.account_for_stored(now):
                    raise self._differs(DIAGNOSES, run.transcript.name)
                return list(votes.changes(now))

            saved = (
                SavedVotes(case, identity, template, stored)
                for case, stored in zip(asked, run.diagnoses, strict=True)
            )
            self.changes = list(chain(*agent.poll(saved, run.transcript, compare)[0]))
        return Diagnoses(run.diagnoses)

    def _differs(self, *names: str) -> RuledxError:
        return RuledxError(
            f"The replay differs from {', '.join(names)} in {self.run.path}. A file was edited, or "
            "the run is from another version: it was made by ruledx "
            f"{self.run.info.versions.get('ruledx')}."
        )


def _same(first: Score, second: Score) -> bool:
    one, other = ([*each.values().values()] for each in (first, second))
    return np.allclose(one, other, rtol=0, atol=1e-9, equal_nan=True)
