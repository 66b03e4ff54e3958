"""Checking a run from its folder alone: no data file, no key and no request."""

import filecmp
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ruledx.agent.agent import Agent, cases
from ruledx.data.schema import Finding
from ruledx.errors import RuledxError
from ruledx.evaluation.metrics import Score, score
from ruledx.jobs.job import Job
from ruledx.jobs.results import predict, save_results
from ruledx.options import Options
from ruledx.store.run_folder import DIAGNOSES, METRICS, PREDICTIONS, RunFolder


@dataclass(eq=False)
class Replay(Job[Options, RunFolder]):
    """Works the results out again from rules, patients and raw replies.

    LightGBM's risks are taken as stored.
    """

    run: RunFolder

    def check(self) -> Iterable[Finding]:
        return ()

    def work(self) -> RunFolder:
        run, patients, diagnoses = self.run, self.run.cohort, None
        self.caveats.append(run.rules.search.caveat)
        if run.agent_identity and run.template:
            agent = Agent.replaying(run.agent_identity, run.template)
            with self.stage("Reading the saved replies", total=len(patients)) as advance:
                diagnoses = agent.ask(
                    cases(run.rules, run.patients), run.transcript, progress=advance
                )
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
            raise RuledxError(
                f"The replay differs from {', '.join(changed + lost)} in {run.path}. A file was "
                "edited, or the run is from another version: it was made by ruledx "
                f"{run.info.versions.get('ruledx')}."
            )
        return run


def _same(first: Score, second: Score) -> bool:
    one, other = ([*each.values().values()] for each in (first, second))
    return np.allclose(one, other, rtol=0, atol=1e-9, equal_nan=True)
