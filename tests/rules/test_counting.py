from dataclasses import replace

import pytest
from sklearn.metrics import log_loss, roc_auc_score

from ruledx.errors import RuledxError
from ruledx.rules.counting import counted_on
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

WRITTEN = [
    Rule("", (Condition("Glucose", low=140),), True),
    Rule("", (Condition("Glucose", high=110),), False),
    Rule("", (Condition("BMI", low=35),), True),
    Rule("", (Condition("BMI", high=28),), False),
    Rule("", (Condition("Smoking", categories=("current",)),), True),
]


def refitted(rules, cohort, **options):
    listed = counted_on([replace(rule, weight=1) for rule in rules], cohort)
    return mine(cohort, MiningOptions(rules=listed, refit=True, **options))


def loss(rules, cohort):
    return log_loss(cohort.truth, rules.risk(cohort.features))


def test_a_written_list_gets_ids_counts_and_a_base_rate(cohort, tmp_path):
    rules = refitted(WRITTEN, cohort)
    assert [rule.id for rule in rules] == ["R1", "R2", "R3", "R4", "R5"]
    assert [rule.counts for rule in rules] == rules.count(cohort.features, cohort.truth)
    assert rules.threshold == rules.base_rate == cohort.truth.mean()
    assert roc_auc_score(cohort.truth, rules.risk(cohort.features)) > 0.78
    assert rules["R5"].judge({"Smoking": "never"}) is False
    rules.save(tmp_path / "rules.json")
    assert RuleSet.load(tmp_path) == rules


def test_a_rule_that_is_wrong_or_never_holds_gets_no_weight(cohort):
    wrong = WRITTEN[0].reversed(cohort.schema.outcome)
    never = Rule("", (Condition("Age", low=200),), True)
    rules = refitted([wrong, never, *WRITTEN[1:]], cohort)
    assert [rule.weight > 0 for rule in rules] == [False, False, True, True, True, True]
    assert rules["R1"].outcome is False


def test_the_other_rules_make_up_for_a_deleted_one(cohort, rules):
    shorter = replace(rules, rules=rules.rules[1:])
    refit = refitted(shorter, cohort)
    assert [rule.id for rule in refit] == [rule.id for rule in shorter]
    assert loss(refit, cohort) < loss(shorter, cohort)
    assert refit.risk(cohort.features).mean() == pytest.approx(rules.base_rate, abs=0.01)


def test_the_threshold_follows_the_new_weights(cohort):
    assert refitted(WRITTEN, cohort, threshold=0.7).threshold == 0.7
    rules = refitted(WRITTEN, cohort, min_sensitivity=0.7)
    risk, verdict, decided = rules.decide(cohort.features[cohort.truth])
    assert verdict.mean() >= 0.7 > (decided & (risk > rules.threshold)).mean()


def test_kept_weights_are_counted_on_the_new_rows(cohort, rules):
    kept = counted_on(rules, cohort.take(range(100)))
    assert [rule.weight for rule in kept] == [rule.weight for rule in rules]
    assert {rule.counts.rows for rule in kept} == {100}
    assert kept.base_rate == cohort.truth[:100].mean()


def test_no_rules_give_an_empty_list(cohort):
    assert not len(counted_on([], cohort, MiningOptions(min_sensitivity=0.9)))


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition("Sugar", low=1), "R1's condition on 'Sugar' names a column"),
        (Condition("Smoking", low=1), "no number"),
        (Condition("Smoking", categories=("cigars",)), "unknown category 'cigars'"),
        (Condition("Age"), "needs just one of"),
    ],
)
def test_a_condition_that_does_not_fit_the_table_is_named(cohort, condition, message):
    with pytest.raises(RuledxError, match=message):
        counted_on([Rule("", (condition,), True)], cohort)


def test_one_class_is_refused(cohort):
    with pytest.raises(RuledxError, match="only one class"):
        counted_on(WRITTEN, cohort.take(cohort.truth))
