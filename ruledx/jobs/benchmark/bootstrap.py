"""`ruledx benchmark --bootstrap`: the whole pipeline refitted on resamples of the patients.

Optimism follows Harrell, and the instability of risks Riley and Collins (2023).
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ruledx.data.checks.leaks import without_leaks
from ruledx.data.cohort import Cohort
from ruledx.data.load import load_cohort
from ruledx.data.split import parts, resample
from ruledx.errors import RuledxError
from ruledx.evaluation.caveats import score_caveats
from ruledx.evaluation.instability import Optimism, optimism, risk_instability, rule_returns
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.benchmark.base import BenchmarkJob, Tables
from ruledx.jobs.benchmark.trial import fit_split
from ruledx.jobs.folder_job import Batch, Inputs
from ruledx.jobs.options import BenchmarkOptions
from ruledx.jobs.split import check_split, seeds_from
from ruledx.jobs.workers import in_parallel
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import PLOTS, REPORT, RULES
from ruledx.store.records import BenchmarkFacts

TABLES = ("summary", "scores", "patients", "rules")
_MOST_RISKS = 500_000_000


@dataclass(frozen=True, kw_only=True)
class BootstrapResult(Tables):
    patients: pd.DataFrame = field(repr=False)


@dataclass(frozen=True)
class _Refit:
    # Each key is a selector and a model.
    scores: dict[tuple[str, str], Optimism]
    # These are the rules mined after the first selector, and their predictions for all patients.
    rules: RuleSet | None
    predictions: Predictions


class Bootstrap(BenchmarkJob[BootstrapResult]):
    outputs = (REPORT, PLOTS, *(f"{name}.csv" for name in TABLES))

    def read(self, stored: RuleSet | None) -> Inputs:
        if self.agent is not None:
            raise RuledxError("--bootstrap asks no language model. Leave out --model.")
        given = self.options.given
        models = dict.fromkeys(["rules", *self.options.models * ("models" in given)])
        self.options = self.options.replace(models=list(models), select=given.get("select", "none"))
        [self._cohort] = without_leaks(load_cohort(self.data, self.options))
        resample(self._cohort, self.options.seed)  # This raises if there are too few patients.
        if (most := _MOST_RISKS // len(self._cohort)) < (self.options.bootstrap or 0):
            raise RuledxError(f"For so many rows, --bootstrap must be at most {most:,}.")
        findings = check_split(self._cohort, None, self.options, many_splits=True)
        return Inputs(self._cohort.name, findings, self._cohort.schema, [self._cohort])

    def batches(self) -> Iterable[Batch]:
        return ()

    def work(self) -> BootstrapResult:
        cohort, options = self._cohort, self.options
        seeds = seeds_from(options.seed, 1 + (options.bootstrap or 0))
        tasks = ((cohort, options, seed, at > 0) for at, seed in enumerate(seeds))
        with self.stage("Refitting on resamples", total=len(seeds)) as advance:
            final, *refits = fits = in_parallel(_refit, tasks, options.jobs, advance)
        rows = (
            (number, *pipeline, metric, *figures)
            for number, fit in enumerate(fits)
            for pipeline, by_metric in fit.scores.items()
            for metric, figures in by_metric.items()
        )
        names = ["resample", "selector", "model", "metric", "own_rows", "all_rows", "other_rows"]
        scores = pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[-3:], float))
        summary = _summarise(scores)
        if final.rules is not None:
            final.rules.save(self.path / RULES)
            self.caveats.append(final.rules.search.caveat)
        best = summary.loc[summary["metric"] == "auc", "out_of_bag"].max()
        self.caveats += score_caveats(self.findings, final.rules, cohort, best)
        setting = self.setting(cohort, f"{len(refits):,} resamples")
        notes = [f"{setting} No language model was used.", *filter(None, self.caveats)]
        result = BootstrapResult(
            path=self.path,
            summary=summary,
            scores=scores,
            patients=risk_instability(cohort, final.predictions, [x.predictions for x in refits]),
            rules=rule_returns(final.rules, [each.rules for each in refits]),
            notes=notes,
            findings=self.findings,
        )
        result.save(TABLES)
        self.facts = BenchmarkFacts(notes=notes)
        return result


def _refit(cohort: Cohort, options: BenchmarkOptions, seed: int, resampled: bool) -> _Refit:
    everyone = np.arange(len(cohort))
    rows = resample(cohort, seed) if resampled else everyone
    fits = fit_split(*parts(cohort, rows, everyone), seed, options, {})
    scores = {
        (selector, model): optimism(cohort.outcomes, predictions, rows)
        for selector, fit in fits.items()
        for model, predictions in fit.predictions.items()
    }
    first = fits[options.select[0]]
    found = first.predictions["rules"]
    small = Predictions(found.score.astype(np.float32), found.verdict, found.decided)
    return _Refit(scores, first.rules, small)


def _summarise(scores: pd.DataFrame) -> pd.DataFrame:
    keys, is_final = ["selector", "model", "metric"], scores["resample"] == 0
    refits = scores[~is_final].assign(optimism=lambda rows: rows["own_rows"] - rows["all_rows"])
    means = refits.groupby(keys)[["optimism", "other_rows"]].mean()
    table = scores[is_final].join(means, on=keys, rsuffix="_mean")
    return table[keys].assign(
        apparent=table["own_rows"],
        optimism=table["optimism"],
        corrected=table["own_rows"] - table["optimism"],
        out_of_bag=table["other_rows_mean"],
    )
