"""NiaARM's rules read by a language model, against LightGBM, on the Pima table."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import mannwhitneyu

from ruledx.agent.agent import Agent, cases
from ruledx.agent.diagnosis import Diagnosis, grounding_shares
from ruledx.data.balance import oversample
from ruledx.data.cohort import Cohort
from ruledx.data.split import parts, sample
from ruledx.errors import RuledxError
from ruledx.evaluation.attribution import permutation_importance, shap_values
from ruledx.evaluation.baseline import fit_baseline
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.statistics import measure
from ruledx.jobs.folder_job import Batch
from ruledx.jobs.split import repeated_splits
from ruledx.jobs.studies.figures import (
    Figure,
    Reproduced,
    RulesGptDetails,
    Section,
    metric_figures,
    named,
)
from ruledx.jobs.studies.job import Reproduction
from ruledx.jobs.studies.tables import papers_split
from ruledx.jobs.workers import in_parallel
from ruledx.rules.notation import niaarm_text
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.rule import AsPublished, PaperSearch
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import RULES
from ruledx.store.records import Spending

_TEMPLATE = "paper"
_SPLIT_SEED, _SPLITS = 1, 20
_SMOTE = MiningOptions(balance="smote")
_BALANCED, _AUC = "balanced accuracy (the paper's AUC)", "AUC from scores"
_TITLES = {
    "balanced_accuracy": _BALANCED,
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "f1": "F1",
    "accuracy": "accuracy",
    "auc": _AUC,
}
# The published metrics are in the order of _TITLES. The paper has no AUC from scores.
_LIGHTGBM, _GPT = (0.780, 0.741, 0.82, 0.714, 0.792), (0.730, 0.759, 0.70, 0.656, 0.721)
# The paper ranks the features in this order of importance.
_IMPORTANCE = (
    *("Glucose", "Age", "BMI", "DiabetesPedigreeFunction", "BloodPressure", "SkinThickness"),
    *("Insulin", "Pregnancies"),
)
# A row has the published mean and SD without diabetes, the same with diabetes, and Wilcoxon's p.
_TABLE_2 = (
    ("Pregnancies", 3.3, 3.0, 4.9, 3.7, 0.0001),
    ("Glucose", 110.0, 26.1, 141.3, 31.9, 0.0001),
    ("BloodPressure", 68.2, 18.1, 70.8, 21.5, 0.0001),
    ("SkinThickness", 19.7, 14.9, 22.2, 17.7, 0.013),
    ("Insulin", 68.8, 98.9, 100.3, 138.7, 0.066),
    ("BMI", 30.3, 7.7, 35.1, 7.3, 0.0001),
    ("DiabetesPedigreeFunction", 0.4, 0.3, 0.6, 0.4, 0.0001),
    ("Age", 31.2, 11.7, 37.1, 11.0, 0.0001),
)
_PROTOCOLS = (
    f"One stratified 80/20 split with the authors' seed, {_SPLIT_SEED}; zeros stay as they are. "
    "SMOTE balances the training rows, for the paper's miner and for LightGBM with its defaults. "
    "The SMOTE is ruledx's, which never blends a zero with a reading. It and the search follow "
    "--seed, so the list is one that meets the paper's constraints, and not the paper's own.",
    f"That protocol has no leak, but is one split. This is LightGBM's mean over {_SPLITS} splits "
    "made in the same way, with copies of a row on one side.",
)


def reproduce(job: Reproduction) -> Reproduced:
    seed = job.options.seed
    train, test = job.split
    rules = _rules(job, train)
    rules.save(job.path / RULES)
    patients = sample(test, job.options.limit, seed)
    diagnoses, spending, by_agent = None, None, dict.fromkeys(_TITLES.values(), np.nan)
    if job.agent:
        (diagnoses,) = job.ask(Batch.of(job.agent, rules, patients))
        spending = Spending(usage=diagnoses.usage, grounding=grounding_shares(diagnoses))
        by_agent = _scores(patients, Predictions.from_diagnoses(diagnoses, rules.schema.outcome))
    with job.stage("Training LightGBM", total=_SPLITS) as advance:
        tasks = repeated_splits(job.cohort, _SPLITS, seed)
        splits = in_parallel(_lightgbm, tasks, job.options.jobs, advance, threads=True)
    with job.stage("Explaining LightGBM"):
        baseline = fit_baseline(train, _SMOTE, seed, tune=False)
        importance = permutation_importance(baseline, test, seed)
        shap, _ = shap_values(baseline, test.features)
    performance = [
        *_metrics("LightGBM", _LIGHTGBM, _scores(test, baseline.predict(test.features)), *splits),
        *_metrics("GPT", _GPT, by_agent),
        *_metrics("Rules alone", (), _scores(test, Predictions.from_rules(rules, test.features))),
    ]
    sizes = [
        Figure("Patients", 768, len(job.cohort)),
        Figure("Training patients", 614, len(train)),
        Figure("Test patients", 154, len(test)),
        Figure("Training rows after SMOTE", 800, len(oversample(train, _SPLIT_SEED))),
        Figure("Patients put to the language model", 154, len(patients) if diagnoses else None),
    ]
    rank_of = {each.feature: rank for rank, each in enumerate(importance, 1)}
    ranks = [
        Figure(f"Importance rank of {name}", published, rank_of.get(name))
        for published, name in enumerate(_IMPORTANCE, 1)
    ]
    prompt = job.built_in(_TEMPLATE).render(rules, next(cases(rules, test.features)).values)
    sections = [
        Section("Performance", performance, "An undecided patient counts as not right."),
        Section("The split", sizes),
        Section("The rule list", _rule_list(rules, sum(len(each.content) for each in prompt))),
        Section("Citations", _citations(diagnoses, rules), "Of the winning votes; needs --model."),
        Section("LightGBM's permutation importance", ranks),
        Section("Table 2", _table_2(job.cohort), "A published p of 0.0001 is an upper bound."),
    ]
    by_split = [each[_BALANCED] for each in splits]
    details = RulesGptDetails(by_split, importance, shap, test, prompt, spending)
    source = f"are {job.agent.model}'s" if job.agent else "need --model; no language model was used"
    notes = [
        "Each of the paper's AUCs is the mean of its sensitivity and specificity, which is a "
        "balanced accuracy.",
        f"The published GPT rows are gpt-3.5-turbo-16k-0613's. The reproduced ones {source}.",
        *filter(None, [rules.search.caveat]),
    ]
    lightgbm, gpt = (named(sections, f"{model} {_BALANCED}") for model in ("LightGBM", "GPT"))
    conclusion = f"LightGBM's balanced accuracy is {lightgbm}. The language model's is {gpt}"
    conclusion += f", with {job.agent.model}." if job.agent else ", and was not measured here."
    return Reproduced(conclusion, _PROTOCOLS, sections, details, notes)


def with_papers_template(agent: Agent) -> Agent:
    if agent.template.name not in ("evidence", _TEMPLATE):
        raise RuledxError(
            "rules-gpt always uses the template `paper`. For another, use "
            "`ruledx run --miner paper --balance smote --template NAME`."
        )
    if agent.identity().savings:
        raise RuledxError(
            "rules-gpt asks for every vote about every patient, as the paper does. "
            "Leave out only_borderline and stop_early."
        )
    return agent.replace(template=_TEMPLATE)


def batch(job: Reproduction, agent: Agent) -> Batch:
    """What `reproduce` would ask the language model."""
    train, test = job.split
    return Batch.of(agent, _rules(job, train), sample(test, job.options.limit, job.options.seed))


def split(cohort: Cohort) -> tuple[Cohort, Cohort]:
    _, test = papers_split(cohort, 0.2, _SPLIT_SEED)
    tested = cohort.features.index.isin(test.features.index)
    return parts(cohort, ~tested, tested)


def _rules(job: Reproduction, train: Cohort) -> RuleSet:
    mining = AsPublished(miner="paper", balance="smote", shorten=job.options.shorten)
    return job.rules_for(train, mining, job.options.seed)


def _lightgbm(train: Cohort, test: Cohort, seed: int) -> dict[str, float]:
    baseline = fit_baseline(train, _SMOTE, seed, tune=False)
    return _scores(test, baseline.predict(test.features))


def _scores(patients: Cohort, predictions: Predictions) -> dict[str, float]:
    values = measure(patients.outcomes, predictions)
    return {title: values[name] for name, title in _TITLES.items()}


def _metrics(
    model: str, values: Sequence[float], scores: Mapping[str, float], *splits: Mapping[str, float]
) -> list[Figure]:
    published = dict(zip(_TITLES.values(), values, strict=False))
    headlines = list(published) if np.isnan(scores[_AUC]) else [*published, _AUC]
    return metric_figures(model, published, scores, splits, headlines)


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
        Figure("Rules in the list", 350, len(rules), headline=True),
        Figure("Mean fitness", 0.81, search.fitness),
        Figure("Mean support", 0.72, search.support),
        Figure("Mean confidence", 0.90, search.confidence),
        Figure("Rules with the outcome", 58, len(concluded) + len(presumed)),
        Figure("Rules that conclude an outcome", 36, len(concluded)),
        Figure("Rules that conclude no diabetes", 25, concluded.count(False)),
        Figure("Rules that presume an outcome", 22, len(presumed)),
        Figure("Rules that presume diabetes", 18, presumed.count(True)),
        Figure("Restarts of the search", None, search.restarts),
        Figure("Characters in the first prompt", None, prompt_length),
    ]


def _citations(diagnoses: Sequence[Diagnosis] | None, rules: RuleSet) -> list[Figure]:
    def counted(name: str, published: float, value: float | None) -> Figure:
        return Figure(name, published, value if diagnoses else None)

    names = ("Winning votes", "Rules cited", "Distinct rules cited", "Share of the most cited rule")
    figures, distinct = list[Figure](), set[str]()
    for verdict, label, published in (
        (rules.schema.outcome.negative, "no diabetes", (349, 7514, 2952, 0.012)),
        (rules.schema.outcome.positive, "diabetes", (293, 2663, 1904, 0.058)),
    ):
        decided = [each for each in diagnoses or () if each.verdict == verdict]
        votes = [vote for each in decided for vote in each.votes if vote.outcome == verdict]
        cited = Counter(citation.text for vote in votes for citation in vote.citations)
        distinct |= set(cited)
        top_share = max(cited.values()) / cited.total() if cited else None
        values = (len(votes), cited.total(), len(cited), top_share)
        figures += map(
            counted, [f"{name}, {label}" for name in names], published, values, strict=True
        )
    exact = distinct & {niaarm_text(rule, rules.schema) for rule in rules}
    shares = grounding_shares(diagnoses) if diagnoses and distinct else {}
    return [
        *figures,
        counted("Distinct rules cited", 4856, len(distinct)),
        counted("Exact matches with a mined rule", 0, len(exact)),
        *(Figure(f"Share of citations: {name}", None, share) for name, share in shares.items()),
    ]


def _table_2(cohort: Cohort) -> list[Figure]:
    figures = []
    for name, mean_0, sd_0, mean_1, sd_1, p in _TABLE_2:
        values = cohort.features[name]
        negative, positive = values[~cohort.outcomes].dropna(), values[cohort.outcomes].dropna()
        figures += [
            Figure(f"{name}, mean without diabetes", mean_0, negative, published_sd=sd_0),
            Figure(f"{name}, mean with diabetes", mean_1, positive, published_sd=sd_1),
            Figure(f"{name}, Wilcoxon's p", p, mannwhitneyu(negative, positive).pvalue),
        ]
    return figures
