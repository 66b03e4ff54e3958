import re
from dataclasses import replace

import niaarm
import numpy as np
import pytest
from niapy.algorithms.basic import DifferentialEvolution
from niapy.task import OptimizationType, Task
from sklearn.metrics import roc_auc_score

from ruledx import RuleClassifier
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.errors import RuledxError
from ruledx.rules.counts import UNCOUNTED
from ruledx.rules.coverage import unpack
from ruledx.rules.mine import mine
from ruledx.rules.notation import outcome_condition
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper import problem as paper
from ruledx.rules.paper.rule import AsPublished, AssociationRule, PaperSearch
from ruledx.rules.rule import Condition
from ruledx.rules.rule_set import RuleSet


def stock_problem(cohort):
    table = cohort.features.astype(dict.fromkeys(["Glucose", "Insulin", "Age"], int))
    table["Outcome"] = np.where(cohort.truth, "yes", "no")
    data = niaarm.Dataset(table)
    return niaarm.NiaARM(
        data.dimension, data.features, data.transactions, ["support", "confidence"]
    )


@pytest.mark.parametrize("index_bytes", [10**8, 0], ids=["every rank", "checkpoints"])
def test_random_vectors_give_stock_niaarms_rules_and_fitness(cohort, monkeypatch, index_bytes):
    monkeypatch.setattr(paper, "_INDEX_BYTES", index_bytes)
    stock, ours = stock_problem(cohort), paper.PaperProblem(cohort)
    # A search clips genes to 0 and 1 and repeats itself, so these do too.
    vectors = np.random.default_rng(0).uniform(-0.15, 1.15, (500, stock.dimension)).clip(0, 1)
    vectors = np.vstack([vectors, vectors[:50]])
    expected = [stock.evaluate(vector) for vector in vectors]
    np.testing.assert_allclose(ours.fitness(vectors[None])[0], expected, rtol=1e-12)
    stock.rules.sort()
    assert len(stock.rules) > 100
    converted = ours.rules
    assert converted == stock.rules
    np.testing.assert_allclose(converted.get("lift"), stock.rules.get("lift"))


def test_stock_differential_evolution_takes_the_same_path_on_both(cohort):
    problems = stock_problem(cohort), paper.PaperProblem(cohort)
    for problem in problems:
        task = Task(problem, max_iters=15, optimization_type=OptimizationType.MAXIMIZATION)
        DifferentialEvolution(10, 0.5, 0.9, seed=1).run(task)
    problems[0].rules.sort()
    assert isinstance(problems[1], niaarm.NiaARM)
    assert problems[0].rules == problems[1].rules


@pytest.mark.parametrize("checkpoints", [2, 7, 1000])
def test_range_masks_are_exact(checkpoints):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(333) < 0.1, np.nan, rng.normal(size=333).round(1))
    low, high = np.sort(rng.uniform(-4, 4, (2, 200)).round(1), axis=0)
    masks = unpack(paper.RangeIndex(values, checkpoints).within(low, high), len(values))
    np.testing.assert_array_equal(masks, (values >= low[:, None]) & (values <= high[:, None]))


@pytest.mark.parametrize("options", [MiningOptions, AsPublished])
def test_an_accepted_list_meets_every_constraint(cohort, tmp_path, options):
    rules = mine(cohort, options(miner="paper"))
    concluded = [rule.outcome for rule in rules if rule.outcome is not None]
    assert len(rules) <= 400
    assert len(concluded) + sum(rule.given is not None for rule in rules) >= len(rules) / 10
    assert 0.3 <= np.mean(concluded) <= 0.7
    theirs = rules.to_niaarm(cohort.features, cohort.truth)
    for measure in ("fitness", "support", "confidence"):
        assert theirs.mean(measure) == pytest.approx(getattr(rules.search, measure))
        assert theirs.mean(measure) > 0.7
    assert theirs.get("full_count").tolist() == [rule.counts.correct for rule in rules]
    rules.save(tmp_path / "rules.json")
    assert RuleSet.load(tmp_path) == rules


def test_the_verdict_is_a_plain_vote(cohort):
    rules = mine(cohort, MiningOptions(miner="paper"))
    holds = rules.holds(cohort.features)
    yes, no = (holds[:, [rule.outcome is side for rule in rules]].sum(1) for side in (True, False))
    _, verdict, decided = rules.decide(cohort.features)
    np.testing.assert_array_equal(verdict, yes >= no)
    assert decided.all()


def test_a_shortened_list_keeps_both_outcomes_of_the_same_search(cohort):
    whole, short = (mine(cohort, MiningOptions(miner="paper", shorten=n)) for n in (None, 6))
    assert [rule.id for rule in short] == ["R1", "R2", "R3", "R4", "R5", "R6"]
    assert {True, False} <= {rule.outcome for rule in short}
    assert set(map(short.text, short)) < set(map(whole.text, whole))


@pytest.mark.parametrize("balance", ["none", "smote"])
@pytest.mark.parametrize("seed", range(3))
def test_the_published_procedure_succeeds_on_pima_with_real_counts(pima, balance, seed):
    train, _ = split(pima, seed=seed)
    rules = mine(train, AsPublished(miner="paper", balance=balance), seed)
    assert {rule.counts.rows for rule in rules} == {len(train)}
    assert "assembled" not in rules.search.caveat


def test_the_published_procedure_never_assembles(cohort):
    with pytest.raises(RuledxError, match="None of 20 restarts met"):
        mine(cohort, AsPublished(miner="paper", restarts=20, min_mean=0.999))


@pytest.mark.parametrize(
    ("file", "target", "positive", "auc"),
    [
        ("pima.csv", "Outcome", ("1",), 0.7),
        ("sylhet.csv", "class", ("Positive",), 0.7),
        ("heart_uci_4sites.csv", "num", ("1", "2", "3", "4"), 0.8),
        ("breast_cancer_wisconsin.csv", "diagnosis", ("M",), 0.95),
        ("kidney_disease.csv", "classification", ("ckd",), 0.95),
    ],
)
def test_most_new_patients_of_a_real_table_are_decided(real_table, file, target, positive, auc):
    table = load_cohort(real_table(file), TableOptions(target=target, positive=positive))
    train, test = split(table, seed=0)
    rules = mine(train, MiningOptions(miner="paper"))
    risk, _, decided = rules.decide(test.features)
    assert not rules.search.missed
    assert decided.mean() > 0.75
    assert roc_auc_score(test.outcomes, risk) > auc


def test_with_smote_the_constraints_are_of_the_real_patients(cohort):
    rules = mine(cohort, MiningOptions(miner="paper", balance="smote"))
    assert {rule.counts.rows for rule in rules} == {len(cohort)}
    assert rules.to_frame()["support"].mean() == pytest.approx(rules.search.support)
    assert rules.search.support > 0.7


def test_bounds_are_short_and_voters_say_something():
    rng = np.random.default_rng(0)
    table = rng.lognormal(size=(600, 30)) * np.logspace(-4, 5, 30)
    table[0] *= 1000  # one wild value must not hide a column
    truth = table[:, 7] > np.median(table[:, 7])
    model = RuleClassifier(miner="paper").fit(table[:400], truth[:400])
    terms = [term for rule in model.rules_ for term in (*rule.conditions, *rule.also)]
    bounds = [bound for term in terms for bound in (term.low, term.high) if bound is not None]
    assert all(bound == float(f"{bound:.4g}") for bound in bounds)
    assert all(rule.counts.lift > 1 for rule in model.rules_ if rule.outcome is not None)
    assert model.score(table[400:], truth[400:]) > 0.9


@pytest.mark.parametrize(
    "setting",
    [{"max_rules": 10}, {"min_mean": 0.85}, {"min_outcome_share": 1, "min_mean": 0}],
    ids=str,
)
def test_a_list_is_assembled_to_meet_other_constraints(cohort, setting):
    options = MiningOptions(miner="paper", **setting)
    rules = mine(cohort, options)
    frame = rules.to_frame()
    assert len(rules) <= options.size("max_rules")
    assert frame[["support", "confidence"]].mean().min() > options.min_mean
    assert frame["outcome"].notna().mean() >= options.min_outcome_share
    assert "assembled from the rules of 384 restarts to meet" in rules.search.caveat


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"min_mean": 0.999}, r"mean support \(--min-mean\)"),
        ({"min_outcome_share": 1}, "--min-outcome-share|--min-mean"),
    ],
)
def test_the_nearest_list_names_the_constraint_that_it_misses(cohort, tmp_path, setting, named):
    rules = mine(cohort, MiningOptions(miner="paper", restarts=20, **setting))
    rules.save(tmp_path / "rules.json")
    assert re.search(f"nearest.*20 restarts.*({named})", RuleSet.load(tmp_path).search.caveat)
    assert rules.decide(cohort.features)[2].mean() > 0.75


def test_one_restart_gives_a_list_and_says_that_it_has_one_outcome(cohort):
    rules = mine(cohort, MiningOptions(miner="paper", restarts=1))
    assert len(rules)
    assert "--min-class-share" in rules.search.caveat


def test_the_caveat_says_why_many_patients_are_undecided():
    values = np.r_[np.arange(40.0), np.full(60, np.nan)]
    truth = np.r_[np.arange(40) >= 20, np.arange(60) % 2 == 0]
    rules = RuleClassifier(miner="paper").fit(values[:, None], truth).rules_
    assert "60% meet no rule that concludes an outcome" in rules.search.caveat
    assert not PaperSearch(restarts=3).caveat


def test_a_wide_table_gets_a_list():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100, 150))
    rules = RuleClassifier(miner="paper", restarts=60).fit(table, rng.random(100) < 0.5).rules_
    assert {True, False} <= {rule.outcome for rule in rules}


def test_a_rule_that_presumes_an_outcome_never_holds_and_can_be_altered(cohort, rules):
    old, heavy = Condition("Age", low=20), Condition("BMI", low=30)
    given = outcome_condition(cohort.schema.outcome, True)
    rule = AssociationRule("R1", (old,), None, 0.0, UNCOUNTED, also=(heavy,), given=given)
    rule = replace(rule, outcome_at=0)
    assert rules.text(rule) == "if Outcome = yes and Age >= 20 then BMI >= 30"
    assert (rule.judge({"Age": 50.0}), rule.judge({"Age": 10.0})) == (None, False)
    assert not replace(rules, rules=(rule,)).holds(cohort.features).any()
    assert rule.reversed(cohort.schema.outcome).when == "Outcome = no and Age >= 20"
    lowered = rule.reworded(lambda term: replace(term, column=term.column.lower()))
    assert rules.text(lowered) == "if outcome = yes and age >= 20 then bmi >= 30"
