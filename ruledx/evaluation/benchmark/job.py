"""`ruledx benchmark`: every model behind every selector, on the same splits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pandas as pd

from ruledx.agent.agent import Agent, Plan
from ruledx.agent.diagnosis import Usage, grounding_shares
from ruledx.data.checks import Finding, check
from ruledx.data.load import Source, load_cohort
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.benchmark import asking, statistics
from ruledx.evaluation.benchmark.models import MOST_ROWS
from ruledx.evaluation.benchmark.options import MODELS, SELECTORS, BenchmarkOptions
from ruledx.evaluation.benchmark.splits import splits
from ruledx.evaluation.benchmark.stability import Trials, feature_stability, rule_stability
from ruledx.evaluation.benchmark.trial import run_split
from ruledx.evaluation.benchmark.workers import check_jobs, side_by_side
from ruledx.evaluation.progress import Progress, silent
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim, table_settings
from ruledx.files import write_csv
from ruledx.rules.options import MiningOptions

TABLES = ("summary", "scores", "differences", "features", "rules")
PAGE, PLOTS = "report.html", "plots"
# LightGBM is tuned on three folds of the training rows.
_FEWEST_TO_LEARN = 3
# What a language model cost, and the share of its citations in each grounding class.
Spending = tuple[Usage, dict[str, float]]


@dataclass(frozen=True)
class BenchmarkResult:
    """Each DataFrame is also in `path`, as a CSV file of its name."""

    path: Path
    summary: pd.DataFrame = field(repr=False)
    scores: pd.DataFrame = field(repr=False)
    differences: pd.DataFrame = field(repr=False)
    features: pd.DataFrame = field(repr=False)
    rules: pd.DataFrame = field(repr=False)
    notes: Sequence[str] = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)
    spending: Spending | None = field(repr=False)


class Benchmark:
    """Making one reads and checks the data; nothing is written or sent until `execute`."""

    def __init__(
        self,
        data: Source | None,
        table: TableOptions,
        mining: MiningOptions,
        options: BenchmarkOptions,
        *,
        agent: Agent | None = None,
        seed: int = 0,
        jobs: int | None = None,
        out: Path | str | None = None,
    ) -> None:
        check_jobs(jobs)
        if agent is not None and "rules" not in options.models:
            options = replace(options, models=(*options.models, "rules"))
        self._options, self._mining, self._agent = options, mining, agent
        self._seed, self._jobs = seed, jobs
        self._cohort = load_cohort(data, table)
        train, test, _ = next(splits(self._cohort, replace(options, limit=None), seed))
        self._training_rows = len(train)
        if (fewest := min(train.outcomes.sum(), (~train.outcomes).sum())) < _FEWEST_TO_LEARN:
            raise RuledxError(
                f"A split leaves {fewest} training patients of one outcome, and "
                f"{_FEWEST_TO_LEARN} are needed. Lower --test-share, or raise --folds."
            )
        self.findings = check(train, test)
        settings = {
            **table_settings(self._cohort, table),
            "agent": agent and agent.identity(),
            "mining": asdict(mining),
            "benchmark": asdict(options),
            "seed": seed,
        }
        self._job = Job("benchmark", settings)
        self.path = self._job.folder(out, self._cohort.name)

    def plan(self) -> Plan | None:
        """The requests that `execute` would send; None with no language model."""
        if self._agent is None:
            return None
        return asking.plan(self._agent, self._rounds(silent), self.path / TRANSCRIPT)

    def execute(self, progress: Progress = silent) -> BenchmarkResult:
        outputs = [PAGE, PLOTS, *(f"{name}.csv" for name in TABLES)]
        if self._agent is not None:
            self._agent.check(self.path / TRANSCRIPT)
        with claim(self.path, self._job, outputs) as workspace:
            # The agent goes first, so that a wrong key or a resumed run wastes no other fit.
            by_agent, spending = self._ask(progress)
            trials = self._run("Fitting models", self._options.models, progress)
            scores = self._scores(trials, by_agent)
            result = BenchmarkResult(
                self.path,
                statistics.summarise(scores),
                scores,
                statistics.differences(scores, self._options.held_share),
                feature_stability(trials, self._cohort.schema.names),
                rule_stability(trials),
                list(self._notes(trials)),
                self.findings,
                spending,
            )
            for name in TABLES:
                write_csv(self.path / f"{name}.csv", getattr(result, name))
            workspace.finish(
                notes=result.notes,
                findings=[asdict(finding) for finding in self.findings],
                **({"usage": spending[0].to_dict(), "grounding": spending[1]} if spending else {}),
            )
        return result

    def _run(self, stage: str, models: Sequence[str], progress: Progress) -> Trials:
        options = replace(self._options, models=models)
        tasks = (
            (*split, options, self._mining) for split in splits(self._cohort, options, self._seed)
        )
        with progress(stage, total=options.split_count) as advance:
            return side_by_side(run_split, tasks, self._jobs, advance)

    def _rounds(self, progress: Progress) -> list[asking.Round]:
        mined = self._run("Mining rules", ["rules"], progress)
        tests = (test for _, test, _ in splits(self._cohort, self._options, self._seed))
        return [asking.Round(*each) for each in zip(tests, mined, strict=True)]

    def _ask(self, progress: Progress) -> tuple[list[asking.Scores], Spending | None]:
        if self._agent is None:
            return [], None
        rounds = self._rounds(progress)
        scores, diagnoses = asking.ask(self._agent, rounds, self.path / TRANSCRIPT, progress)
        return scores, (diagnoses.usage, grounding_shares(diagnoses))

    def _scores(self, trials: Trials, by_agent: list[asking.Scores]) -> pd.DataFrame:
        rows = []
        for selector in self._options.select:
            for at, split in enumerate(trials):
                trial = split[selector]
                scores = {**trial.scores, **({"agent": by_agent[at][selector]} if by_agent else {})}
                facts = {"split": at + 1, "selector": selector}
                rows += [
                    {**facts, "model": model, "features": len(trial.features), **measured}
                    for model, measured in scores.items()
                ]
        return pd.DataFrame(rows)

    def _notes(self, trials: Trials) -> Iterator[str]:
        cohort, options = self._cohort, self._options
        design = f"{options.split_count} stratified splits with {options.held_share:.0%} held out"
        if options.folds:
            again = f", repeated {options.repeats} times" * ((options.repeats or 1) > 1)
            design = f"stratified {options.folds}-fold cross-validation{again}"
        yield (
            f"{cohort.name}: {len(cohort):,} patients, {cohort.outcomes.sum():,} of them positive, "
            f"and {len(cohort.schema.names):,} features; {design}; seed {self._seed}."
        )
        if options.limit:
            yield f"Every model is scored on at most {options.limit:,} test patients of each split."
        if self._agent is None:
            yield "No language model was used."
        else:
            yield (
                f"The agent is {self._agent.model} with the template {self._agent.template.name}, "
                f"by a majority of {self._agent.votes} votes."
            )
        if capped := [m for m in options.models if self._training_rows > MOST_ROWS.get(m, 1e18)]:
            sizes = "; ".join(f"{MODELS[model]}: {MOST_ROWS[model]:,}" for model in capped)
            yield f"Some models learn from a sample of the training rows. {sizes}."
        for selector in options.select:
            if empty := sum(not split[selector].features for split in trials):
                yield (
                    f"{SELECTORS[selector]} kept no feature in {empty} of {len(trials)} splits; "
                    "there every model names the commoner outcome."
                )
