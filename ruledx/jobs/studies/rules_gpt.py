"""NiaARM's rules read by a language model, against LightGBM, on the Pima table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from ruledx.agent.agent import Agent, cases
from ruledx.agent.diagnosis import Diagnosis, grounding_shares
from ruledx.data.balance import oversample
from ruledx.data.cohort import Cohort
from ruledx.data.split import sample, sides
from ruledx.errors import RuledxError
from ruledx.evaluation.attribution import permutation_importance, shap_values
from ruledx.evaluation.baseline import fit_baseline
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import Importance
from ruledx.evaluation.statistics import MEASURES, measure
from ruledx.jobs.folder_job import Batch
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import Figure, Reproduced, RulesGptDetails, Section, figure
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.published import RulesGpt as Published
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel
from ruledx.rules.notation import niaarm_text
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.rule import PaperSearch
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import RULES
from ruledx.store.records import Spending

TEMPLATE = "paper"
_SPLIT_SEED, _SPLITS = 1, 20
_SMOTE = MiningOptions(balance="smote")
_TITLES = {name: title if title.isupper() else title.lower() for name, title in MEASURES.items()}
_TITLES |= {"balanced_accuracy": "balanced accuracy (the paper's AUC)", "auc": "AUC from scores"}
_PROTOCOLS = (
    f"One stratified 80/20 split with the authors' seed, {_SPLIT_SEED}; zeros stay as they are. "
    "SMOTE balances the training rows, for the paper's miner and for LightGBM with its defaults. "
    "The SMOTE is ruledx's, which never blends a zero with a reading. It and the search follow "
    "--seed, so the list is one that meets the paper's constraints, and not the paper's own.",
    f"That protocol has no leak, but is one split. This is LightGBM's mean over {_SPLITS} splits "
    "made in the same way, with copies of a row on one side.",
)


def reproduce(job: Reproduction) -> Reproduced:
    train, test = split(job.cohort)
    rules = _rules(job, train)
    rules.save(job.path / RULES)
    patients = sample(test, job.options.limit, job.options.seed)
    diagnoses = job.ask(Batch.of(job.agent, rules, patients))[0] if job.agent else None
    with job.stage("Training LightGBM", total=_SPLITS) as advance:
        tasks = repeated_splits(job.cohort, _SPLITS, job.options.seed)
        repeated = in_parallel(_lightgbm, tasks, job.options.jobs, advance, threads=True)
    with job.stage("Explaining LightGBM"):
        baseline = fit_baseline(train, _SMOTE, job.options.seed, tune=False)
        importance = permutation_importance(baseline, test, job.options.seed)
        shap, _ = shap_values(baseline, test.features)
    by_lightgbm = measure(test.outcomes, baseline.predict(test.features))
    by_rules = measure(test.outcomes, Predictions.from_rules(rules, test.features))
    by_agent = (
        measure(patients.outcomes, Predictions.from_diagnoses(diagnoses)) if diagnoses else {}
    )
    prompt = job.built_in(TEMPLATE).render(rules, next(cases(rules, test.features)).values)
    sections = [
        Section(
            "Performance",
            [
                *_metrics("LightGBM", Published.LIGHTGBM, by_lightgbm, repeated),
                *_metrics("GPT", Published.GPT, by_agent),
                *_metrics("Rules alone", (), by_rules),
            ],
            "An undecided patient counts as not right.",
        ),
        Section("The split", _sizes(train, test, len(patients) if diagnoses else None)),
        Section("The rule list", _rule_list(rules, sum(len(m.content) for m in prompt))),
        Section("Citations", _citations(diagnoses, rules), "Of the winning votes; needs --model."),
        Section("LightGBM's permutation importance", _importance(importance)),
        Section(
            "Table 2", list(_table_2(job.cohort)), "A published p of 0.0001 is an upper bound."
        ),
    ]
    spending = (
        Spending(usage=diagnoses.usage, grounding=grounding_shares(diagnoses))
        if diagnoses
        else None
    )
    by_split = [each["balanced_accuracy"] for each in repeated]
    details = RulesGptDetails(by_split, importance, shap, test, prompt, spending)
    ours = f"are {job.agent.model}'s" if job.agent else "need --model; no language model was used"
    notes = [
        "Each of the paper's AUCs is the mean of its sensitivity and specificity, which is a "
        "balanced accuracy.",
        f"The published GPT rows are gpt-3.5-turbo-16k-0613's. The reproduced ones {ours}.",
    ]
    return Reproduced(_PROTOCOLS, sections, details, notes)


def with_papers_template(agent: Agent) -> Agent:
    if agent.template.name not in ("evidence", TEMPLATE):
        raise RuledxError(
            "rules-gpt always uses the template `paper`. For another, use "
            "`ruledx run --miner paper --balance smote --template NAME`."
        )
    return agent.replace(template=TEMPLATE)


def batch(job: Reproduction, agent: Agent) -> Batch:
    """What `reproduce` would ask the language model."""
    train, test = split(job.cohort)
    return Batch.of(agent, _rules(job, train), sample(test, job.options.limit, job.options.seed))


def split(cohort: Cohort) -> tuple[Cohort, Cohort]:
    _, test = papers_split(cohort, 0.2, _SPLIT_SEED)
    return sides(cohort, np.isin(np.arange(len(cohort)), test))


def _rules(job: Reproduction, train: Cohort) -> RuleSet:
    mining = MiningOptions(miner="paper", balance="smote", shorten=job.options.shorten)
    return job.rules_for(train, mining, job.options.seed)


def _lightgbm(train: Cohort, test: Cohort, seed: int) -> dict[str, float]:
    baseline = fit_baseline(train, _SMOTE, seed, tune=False)
    return measure(test.outcomes, baseline.predict(test.features))


def _metrics(
    model: str,
    published: Sequence[float],
    once: Mapping[str, float],
    repeated: Sequence[Mapping[str, float]] = (),
) -> list[Figure]:
    printed = dict(zip(Published.METRICS, published, strict=False))
    return [
        figure(
            f"{model} {_TITLES[name]}",
            printed.get(name),
            once.get(name),
            [each[name] for each in repeated],
            headline=name in printed or (name == "auc" and bool(once)),
        )
        for name in (*Published.METRICS, "auc")
    ]


def _sizes(train: Cohort, test: Cohort, asked: int | None) -> list[Figure]:
    return [
        figure("Patients", Published.PATIENTS, len(train) + len(test)),
        figure("Training patients", Published.TRAINING, len(train)),
        figure("Test patients", Published.TEST, len(test)),
        figure(
            "Training rows after SMOTE", Published.OVERSAMPLED, len(oversample(train, _SPLIT_SEED))
        ),
        figure("Patients put to the language model", Published.TEST, asked),
    ]


def _rule_list(rules: RuleSet, prompt_length: int) -> list[Figure]:
    concluded = [rule.outcome for rule in rules if rule.outcome is not None]
    outcome = rules.schema.outcome
    presumed = [
        condition.judge(outcome.positive)
        for rule in rules
        for condition in rule.antecedent
        if condition.column == outcome.name
    ]
    search = rules.search
    assert isinstance(search, PaperSearch)
    return [
        figure("Rules in the list", Published.RULES, len(rules), headline=True),
        figure("Mean fitness", Published.FITNESS, search.fitness),
        figure("Mean support", Published.SUPPORT, search.support),
        figure("Mean confidence", Published.CONFIDENCE, search.confidence),
        figure("Rules with the outcome", Published.WITH_OUTCOME, len(concluded) + len(presumed)),
        figure("Rules that conclude an outcome", Published.CONCLUDING, len(concluded)),
        figure(
            "Rules that conclude no diabetes", Published.CONCLUDING_NEGATIVE, concluded.count(False)
        ),
        figure("Rules that presume an outcome", Published.PRESUMING, len(presumed)),
        figure("Rules that presume diabetes", Published.PRESUMING_POSITIVE, presumed.count(True)),
        figure("Restarts of the search", None, search.restarts),
        figure("Characters in the first prompt", None, prompt_length),
    ]


def _citations(diagnoses: Sequence[Diagnosis] | None, rules: RuleSet) -> list[Figure]:
    names = ("Winning votes", "Rules cited", "Distinct rules cited", "Share of the most cited rule")
    figures, distinct = [], set[str]()
    for verdict, label, printed in (
        (False, "no diabetes", Published.CITED_NEGATIVE),
        (True, "diabetes", Published.CITED_POSITIVE),
    ):
        votes = [
            vote
            for each in diagnoses or ()
            for vote in each.votes
            if each.verdict == vote.outcome == verdict
        ]
        cited = Counter(citation.text for vote in votes for citation in vote.citations)
        distinct |= set(cited)
        top = max(cited.values()) / cited.total() if cited else None
        counted = (len(votes), cited.total(), len(cited), top)
        figures += [
            figure(f"{name}, {label}", theirs, ours if diagnoses else None)
            for name, theirs, ours in zip(names, printed, counted, strict=True)
        ]
    exact = distinct & {niaarm_text(rule, rules.schema) for rule in rules}
    shares = grounding_shares(diagnoses) if diagnoses and distinct else {}
    return [
        *figures,
        figure(
            "Distinct rules cited", Published.DISTINCT_CITED, len(distinct) if diagnoses else None
        ),
        figure(
            "Exact matches with a mined rule",
            Published.EXACT_MATCHES,
            len(exact) if diagnoses else None,
        ),
        *(figure(f"Share of citations: {name}", None, share) for name, share in shares.items()),
    ]


def _importance(importance: Sequence[Importance]) -> list[Figure]:
    ranks = {each.feature: rank for rank, each in enumerate(importance, 1)}
    return [
        figure(f"Importance rank of {name}", rank, ranks.get(name))
        for rank, name in enumerate(Published.IMPORTANCE, 1)
    ]


def _table_2(cohort: Cohort) -> Iterator[Figure]:
    for name, mean_0, sd_0, mean_1, sd_1, p in Published.TABLE_2:
        values = cohort.features[name].to_numpy()
        without, with_it = (
            values[rows & ~np.isnan(values)] for rows in (~cohort.outcomes, cohort.outcomes)
        )
        yield figure(f"{name}, mean without diabetes", mean_0, without, published_sd=sd_0)
        yield figure(f"{name}, mean with diabetes", mean_1, with_it, published_sd=sd_1)
        yield figure(f"{name}, Wilcoxon's p", p, mannwhitneyu(without, with_it).pvalue)
