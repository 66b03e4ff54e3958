"""Checking a run from its folder alone: no data file, no key and no request."""

from __future__ import annotations

import filecmp
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ruledx.agent.agent import Agent
from ruledx.data.cohort import Cohort
from ruledx.evaluation.measures.metrics import METRICS, score
from ruledx.evaluation.progress import Progress, silent
from ruledx.evaluation.run import folder
from ruledx.evaluation.run.verdicts import judge


def replay(run: folder.RunFolder, progress: Progress = silent) -> list[str]:
    """Work the results out again from the rules, patients and raw replies.

    Returns the names of the stored files that differ. LightGBM's risks are taken as stored.
    """
    results, identity = run.results, run.agent_identity
    labelled = "truth" in results
    patients = Cohort(
        run.patients,
        results["truth"].to_numpy() if labelled else None,
        run.rules.schema,
        results["group"].to_numpy() if labelled else np.arange(len(results)),
    )
    agent = Agent.replaying(identity, run.template) if identity and run.template else None
    verdicts = judge(run.rules, patients, agent, run.transcript, progress)
    baseline = run.predictions("lightgbm") if "lightgbm_risk" in results else None
    names = [folder.PREDICTIONS, *([folder.DIAGNOSES] if agent else [])]
    with TemporaryDirectory() as scratch:
        verdicts.save(Path(scratch), baseline)
        _, changed, lost = filecmp.cmpfiles(run.path, scratch, names, shallow=False)
    models = verdicts.models | ({"lightgbm": baseline} if baseline else {})
    if run.metrics is not None and not all(
        _same(score(patients.outcomes, predictions), run.metrics["models"][name])
        for name, predictions in models.items()
    ):
        changed.append(folder.METRICS)
    return changed + lost


def _same(first: dict[str, float], second: dict[str, float]) -> bool:
    figures = np.array([[first[name], second[name]] for name in METRICS], dtype=float)
    return np.allclose(figures[:, 0], figures[:, 1], rtol=0, atol=1e-9, equal_nan=True)
