"""`ruledx benchmark`: every model with every selector, on the same splits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched, chain, product
from math import inf

import pandas as pd

from ruledx.agent.diagnosis import Usage, grounding_shares
from ruledx.data.checks.check import too_few
from ruledx.data.checks.leaks import without_leaks
from ruledx.data.cohort import Cohort
from ruledx.data.load import load_cohort
from ruledx.data.split import FEWEST_TO_FIT, sample
from ruledx.errors import RuledxError
from ruledx.evaluation import statistics
from ruledx.evaluation.caveats import NEAR_PERFECT, score_caveats
from ruledx.evaluation.models import MOST_ROWS
from ruledx.evaluation.options import UNSTEERED
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.batch import Batch
from ruledx.jobs.benchmark.base import BenchmarkJob, Tables
from ruledx.jobs.benchmark.sites import Sites
from ruledx.jobs.benchmark.trial import (
    Trials,
    feature_stability,
    measure_on,
    rule_stability,
    run_split,
)
from ruledx.jobs.identify import Inputs
from ruledx.jobs.options import MODELS, SELECTORS
from ruledx.jobs.split import check_split, repeated_splits, seeds_from
from ruledx.jobs.workers import in_parallel
from ruledx.messages import quote
from ruledx.rules.mine import mine
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import PLOTS, REPORT, RULES
from ruledx.store.records import BenchmarkFacts, Spending

TABLES = ("summary", "scores", "differences", "features", "rules")
# Each key is a split's position and the features that a selector kept in it.
AgentScores = dict[tuple[int, tuple[str, ...]], dict[str, float]]


@dataclass(frozen=True, kw_only=True)
class BenchmarkResult(Tables):
    differences: pd.DataFrame = field(repr=False)
    features: pd.DataFrame = field(repr=False)
    spending: Spending | None = field(repr=False)


class Benchmark(BenchmarkJob[BenchmarkResult]):
    outputs = (REPORT, PLOTS, *(f"{name}.csv" for name in TABLES))
    must_answer = True

    def read(self, stored: RuleSet | None) -> Inputs:
        self._models = self.options.models
        if self.agent is not None and "rules" not in self._models:
            self._models = (*self._models, "rules")
        # With a language model, `_parts` has the training and test rows of each split in turn.
        self._cohort, train, test, *self._parts = self.keep(self._load_splits, self.data)
        self._sites = Sites.of(self._cohort) if self.options.by is not None else None
        steered = any(column != column.unsteered() for column in self._cohort.schema.columns)
        # The demo has a built-in dictionary, which adds no model to those that the user names.
        only_named = self.options.dictionary is None and "models" in self.options.given
        if self.options.rules is not None:
            self.options = self.options.replace(select="none")
        elif steered and "rules" in self._models and not only_named:
            at = self._models.index("rules") + 1
            self._models = (*self._models[:at], UNSTEERED, *self._models[at:])
        self._training_rows = len(train)
        if (fewest := min(train.outcomes.sum(), (~train.outcomes).sum())) < FEWEST_TO_FIT:
            raise RuledxError(
                f"A split leaves {fewest} training patients of one outcome, and "
                f"{FEWEST_TO_FIT} are needed. Lower --test-share, or raise --folds."
            )
        settings = {"models": self._models}
        # The figures rest on many splits, so the whole table is checked for too few patients.
        findings = check_split(train, test, self.options, many_splits=True)
        findings = [each for each in findings if each.kind != "few_patients"]
        findings += too_few(self._cohort, "table has")
        return Inputs(self._cohort.name, findings, train.schema, [self._cohort], settings)

    def batches(self) -> Iterable[Batch]:
        for agent in self.agents:
            for index, rules, train, test in self._questions():
                yield Batch.of(agent, rules, test, index, train)

    def work(self) -> BenchmarkResult:
        # The agent goes first, so that a wrong key is found before the models are fitted.
        by_agent, spending = self._ask() if self.agent else ({}, None)
        trials = self._fit("Fitting models", self._models, self._rule_lists if self.agent else [])
        scores = self._scores(trials, by_agent)
        # Every mean is over the same splits: those that have both outcomes, if any do.
        whole = scores.dropna(subset="auc") if scores["auc"].count() else scores
        summary = statistics.summarise(whole)
        self.caveats += [*_caveats(trials), *self._score_caveats(trials, summary["auc"].max())]
        notes = [*self._notes(trials), *self.caveats]
        truth, groups = self._cohort.outcomes, self._cohort.groups
        rarer = min(len(pd.unique(groups[rows])) for rows in (truth, ~truth))
        result = BenchmarkResult(
            path=self.path,
            summary=summary,
            scores=scores,
            differences=statistics.differences(whole, self._held_share, rarer),
            features=feature_stability(trials, self._cohort.schema.names),
            rules=rule_stability(trials),
            notes=notes,
            findings=self.findings,
            spending=spending,
        )
        result.save(TABLES)
        self.facts = BenchmarkFacts(notes=notes, **dict(spending or ()))
        return result

    def _load_splits(self) -> list[Cohort]:
        """The table and its first split; with a language model, then every split."""
        cohort = self._load()
        train, test, cohort = without_leaks(*next(self._draw(cohort)), cohort)
        return [cohort, train, test, *chain(*self._draw(cohort) if self.agent else ())]

    def _load(self) -> Cohort:
        if (by := self.options.by) is None:
            return load_cohort(self.data, self.options)
        options = self.options.model_copy(
            update={"subgroup": (by,), "drop": (*self.options.drop, by)}
        )
        try:
            cohort = load_cohort(self.data, options)
        except RuledxError as error:
            said = str(error)
            raise RuledxError(
                said.replace("--drop", "--by") if quote(by) in said else said
            ) from None
        return replace(cohort, left_out=cohort.left_out | {cohort.subgroups.columns[0]: "the site"})

    @property
    def _count(self) -> int:
        options = self.options
        if self._sites:
            return len(self._sites.names)
        return options.folds * options.repeats if options.folds else options.splits

    @property
    def _held_share(self) -> float:
        parts = self._count if self._sites else self.options.folds
        return 1 / parts if parts else self.options.test_share

    @property
    def _rounds(self) -> int:
        return self.options.repeats if self.options.folds else self.options.splits

    def _draw(self, cohort: Cohort) -> Iterator[tuple[Cohort, Cohort]]:
        options = self.options
        if options.by is not None:
            sites = Sites.of(cohort)
            return (sites.split(cohort, site) for site in range(len(sites.names)))
        share, folds = options.test_share, options.folds
        splits = repeated_splits(
            cohort, self._rounds, options.seed, test_share=share, fold_count=folds
        )
        return ((train, test) for train, test, _ in splits)

    def _splits(self, limit: int | None) -> Iterator[tuple[Cohort, Cohort, int]]:
        pairs = batched(self._parts, 2, strict=True) if self._parts else self._draw(self._cohort)
        seeds = seeds_from(self.options.seed, 1 if self._sites else self._rounds)
        for index, (train, test) in enumerate(pairs):
            seed = seeds[index * len(seeds) // self._count]
            yield train, sample(test, limit, seed), seed

    def _fit(
        self, stage: str, models: Sequence[str], mined: Sequence[Mapping[str, RuleSet]]
    ) -> Trials:
        options = self.options.model_copy(update={"models": models})
        tasks = (
            (*split, options, mined[index] if mined else {})
            for index, split in enumerate(self._splits(options.limit))
        )
        with self.stage(stage, total=self._count) as advance:
            return in_parallel(run_split, tasks, options.jobs, advance)

    @cached_property
    def _rule_lists(self) -> list[dict[str, RuleSet]]:
        """The rules that the agent is shown: for each split, by selector."""
        stored: list[dict[str, RuleSet]] = [{} for _ in range(self._count)]
        for (index, lists), selector in product(enumerate(stored), self.options.select):
            if (rules := self.stored_rules(_rules_file(index, selector))) is not None:
                lists[selector] = rules
        return [
            {selector: trial.rules for selector, trial in split.items() if trial.rules is not None}
            for split in self._fit("Mining rules", ["rules"], stored)
        ]

    def _questions(self) -> Iterator[tuple[int, RuleSet, Cohort, Cohort]]:
        """Selectors that keep the same features share one rule list, which is paid for once."""
        splits = zip(self._rule_lists, self._splits(self.options.limit), strict=True)
        for index, (lists, (train, test, _)) in enumerate(splits):
            distinct = {tuple(rules.schema.names): rules for rules in lists.values()}
            yield from ((index, rules, train, test) for rules in distinct.values())

    def _ask(self) -> tuple[AgentScores, Spending]:
        for index, lists in enumerate(self._rule_lists):
            for selector, rules in lists.items():
                rules.save(self.path / _rules_file(index, selector))
        asked = self.ask(*self.batches())
        scores = {
            (index, tuple(rules.schema.names)): measure_on(
                test,
                Predictions.from_diagnoses(
                    diagnoses, rules.schema.outcome, rules.risk(test.features)
                ),
            )
            for (index, rules, _, test), diagnoses in zip(self._questions(), asked, strict=True)
        }
        usage = sum((each.usage for each in asked), Usage())
        return scores, Spending(usage=usage, grounding=grounding_shares(chain(*asked)))

    def _scores(self, trials: Trials, by_agent: AgentScores) -> pd.DataFrame:
        rows = []
        for selector in self.options.select:
            for index, split in enumerate(trials):
                trial = split[selector]
                scores = dict(trial.scores)
                if self.agent is not None:
                    # If no feature was kept, the agent was not asked and gets the rules' scores.
                    scores["agent"] = by_agent.get((index, tuple(trial.features)), scores["rules"])
                site = {"site": self._sites.names[index]} if self._sites else {}
                facts = {"split": index + 1, "selector": selector}
                rows += [
                    {**facts, "model": model, "features": len(trial.features), **measured} | site
                    for model, measured in scores.items()
                ]
        return pd.DataFrame(rows)

    def _score_caveats(self, trials: Trials, auc: float) -> list[str]:
        rules = next(iter(trials[0].values())).rules
        if rules is None and auc >= NEAR_PERFECT:
            # The warning about a near-perfect score needs rules, to name the suspect columns.
            rules = mine(self._cohort, self.options, self.options.seed)
        return score_caveats(self.findings, rules, self._cohort, auc)

    def _notes(self, trials: Trials) -> Iterator[str]:
        cohort, options = self._cohort, self.options
        design = f"{self._count} stratified splits with {self._held_share:.0%} held out"
        if self._sites:
            design = f"each of the {self._count} values of {self._sites.column} is held out in turn"
        if options.folds:
            again = f", repeated {options.repeats} times" * (options.repeats > 1)
            design = f"stratified {options.folds}-fold cross-validation{again}"
        yield self.setting(cohort, design)
        yield from self._sites.notes(cohort) if self._sites else ()
        if UNSTEERED in self._models:
            yield (
                "The rules are also mined without the dictionary's order, direction, expect and "
                "cutoffs. The difference shows what that knowledge adds."
            )
        if options.limit:
            yield f"Every model is scored on at most {options.limit:,} test patients of each split."
        if self.agent is None:
            yield "No language model was used."
        else:
            yield (
                f"The agent is {self.agent.model} with the template {self.agent.template.name}, "
                f"by a majority of {self.agent.votes} votes."
            )
            yield from self.agent.identity().savings
        if capped := [m for m in self._models if self._training_rows > MOST_ROWS.get(m, inf)]:
            sizes = "; ".join(f"{MODELS[model]}: {MOST_ROWS[model]:,}" for model in capped)
            yield f"Some models learn from a sample of the training rows. {sizes}."
        for selector in options.select:
            if empty := sum(not split[selector].features for split in trials):
                yield (
                    f"{SELECTORS[selector]} kept no feature in {empty} of {len(trials)} splits; "
                    "there every model names the commoner outcome."
                )


def _caveats(trials: Trials) -> Iterator[str]:
    lists = [trial.rules for split in trials for trial in split.values() if trial.rules is not None]
    if said := [rules.search.caveat for rules in lists if rules.search.caveat]:
        example = ", for example" if len(set(said)) > 1 else ""
        yield f"For {len(said)} of the {len(lists)} rule lists{example}: {said[0]}"


def _rules_file(split: int, selector: str) -> str:
    return f"splits/{split + 1}-{selector}-{RULES}"
