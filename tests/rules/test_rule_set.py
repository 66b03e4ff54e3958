import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ruledx.data.cohort import patient_values
from ruledx.data.schema import Column, Outcome, Schema
from ruledx.errors import RuledxError
from ruledx.files import Record
from ruledx.rules.counts import UNCOUNTED, Counts
from ruledx.rules.notation import niaarm_text
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet

SEX = Column("Sex", "category", ("f", "m"))
GLUCOSE = Column("Glucose", "number", percentiles=(60.0, 200.0), zero="suspect")
SCHEMA = Schema((GLUCOSE, SEX), Outcome("Outcome", "ill", "well"))
HIGH = Condition("Glucose", low=140, skips_zero=True)
LOW = Condition("Glucose", 0, 99, skips_zero=True)
MALE = Condition.among(SEX, ["m"])
LIST = RuleSet(
    (
        Rule("R1", (HIGH,), True, 0.1, UNCOUNTED),
        Rule("R2", (HIGH, MALE), True, 0.2, UNCOUNTED),
        Rule("R3", (MALE,), False, 0.3, UNCOUNTED),
        Rule("R4", (LOW,), False, 1.0, UNCOUNTED),
        Rule("R5", (Condition("Glucose", missing=True), MALE), True, 0.5, UNCOUNTED),
    ),
    SCHEMA,
    base_rate=0.2,
    threshold=0.2,
)
PATIENTS = pd.DataFrame(
    {
        "Glucose": [250, 140, 99, 0, np.nan, 150, 120],
        "Sex": pd.Categorical(["f", "m", None, "f", "m", "unseen", "f"]),
    }
)
TRUTH = np.array([1, 1, 0, 0, 1, 0, 0], bool)


def ids(answers):
    return [" ".join(rule.id for rule, on in zip(LIST, row, strict=True) if on) for row in answers]


def test_which_rules_hold_and_which_cannot_be_judged():
    assert ids(LIST.holds(PATIENTS)) == ["R1", "R1 R2 R3", "R4", "", "R3 R5", "R1", ""]
    assert ids(LIST.unjudged(PATIENTS)) == ["", "", "R3", "R1 R4", "R1 R2 R4", "R2 R3", ""]


def test_one_patient_is_judged_as_a_table_is(cohort, rules):
    for rule_set, table in ((LIST, PATIENTS), (rules, cohort.features)):
        one_by_one = [[r.judge(values) for r in rule_set] for _, values in patient_values(table)]
        at_once = np.where(rule_set.unjudged(table), None, rule_set.holds(table))
        assert one_by_one == at_once.tolist()


def test_a_reader_can_add_up_the_risk():
    risk, verdict, decided = LIST.decide(PATIENTS)
    odds = 0.25 * np.exp([0.1, 0, -1, 0, 0.2, 0.1, 0])
    np.testing.assert_allclose(risk, odds / (1 + odds))
    assert verdict.tolist() == [True, True, False, True, True, True, True]
    assert decided.all()


def test_an_assessment_tells_what_each_rule_adds_and_gives_labels():
    assessment = LIST.assess(PATIENTS)
    assert assessment.contributions[1].tolist() == [0.1, 0.2, -0.3, 0, 0]
    assert assessment.verdict.tolist() == ["ill", "ill", "well", "ill", "ill", "ill", "ill"]


@pytest.mark.parametrize(("threshold", "label"), [(0.1, "ill"), (0.2, "ill"), (0.3, "well")])
def test_an_average_patient_is_judged_by_the_threshold_like_any_other(threshold, label):
    tie, no_rule_holds = 1, 6
    assessment = replace(LIST, threshold=threshold).assess(PATIENTS.iloc[[tie, no_rule_holds]])
    assert assessment.risk.tolist() == [0.2, 0.2]
    assert assessment.verdict.tolist() == [label, label]


def test_there_is_no_verdict_without_a_usable_value_or_without_a_rule():
    blank = pd.DataFrame({"Glucose": [np.nan, 0], "Sex": [None, None]})
    assert LIST.assess(blank).verdict.isna().all()
    assert replace(LIST, rules=()).assess(PATIENTS).verdict.isna().all()


def test_measures_are_exact_fractions():
    counts = LIST.count(PATIENTS, TRUTH)[0]
    assert counts == Counts(held=3, correct=2, rows=7, concluded=3)
    assert (counts.support, counts.confidence, counts.lift) == (2 / 7, 2 / 3, 14 / 9)
    assert counts.interval == pytest.approx((0.2077, 0.9385), abs=1e-4)


def test_counts_are_stored_with_their_measures():
    class Stored(Record):
        counts: Counts

    stored = Stored(counts=Counts(4, 2, 8, 2))
    content = stored.model_dump(mode="json")
    assert list(content["counts"])[4:] == ["support", "confidence", "interval", "lift"]
    assert Stored.model_validate(content) == stored


def test_niaarm_counts_the_same_patients(cohort, rules):
    for rule_set, table, truth in ((LIST, PATIENTS, TRUTH), (rules, cohort.features, cohort.truth)):
        theirs = rule_set.to_niaarm(table, truth)
        for measure in ("support", "confidence", "lift"):
            ours = [getattr(counts, measure) for counts in rule_set.count(table, truth)]
            np.testing.assert_allclose(theirs.get(measure), ours)


def test_niaarms_plots_take_a_converted_list(cohort, rules):
    from niaarm.visualize import scatter_plot

    figure = scatter_plot(
        rules.to_niaarm(cohort.features, cohort.truth), ("support", "confidence", "lift")
    )
    assert len(figure.gcf().axes[0].collections[0].get_offsets()) == len(rules)
    figure.close()


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        (HIGH, "Glucose >= 140"),
        (LOW, "0 < Glucose <= 99"),
        (Condition("BMI", 18.5, 25), "18.5 <= BMI <= 25"),
        (Condition("Dose", 0, 0), "Dose = 0"),
        (Condition("Change", high=5, skips_zero=True), "Change <= 5 and Change != 0"),
        (Condition("A/G ratio", missing=True), "A/G ratio is missing"),
        (Condition("a >= 1 and b", low=2), '"a >= 1 and b" >= 2'),
        (Condition("x", categories=("a, b", "c")), 'x in {"a, b", c}'),
        (Condition("x", categories=("tea and cake",)), 'x = "tea and cake"'),
        (Condition("x", categories=("missing",)), 'x = "missing"'),
        (Condition("2", low=1), '"2" >= 1'),
        (Condition("a\n\x1b\u2028", categories=("",)), r'"a\n\u001b\u2028" = ""'),
    ],
)
def test_condition_text_reads_one_way(condition, text):
    assert str(condition) == text


def test_both_notations():
    assert LIST.text(LIST["R2"]) == "if Glucose >= 140 and Sex = m then Outcome = ill"
    assert niaarm_text(LIST["R2"], SCHEMA) == "[Glucose([140, inf]), Sex(m)] => [Outcome(ill)]"
    assert niaarm_text(LIST["R4"], SCHEMA) == "[Glucose([60, 99])] => [Outcome(well)]"


def test_the_table_of_rules_has_the_users_labels():
    assert LIST.to_frame()["outcome"].tolist() == ["ill", "ill", "well", "well", "ill"]


def test_applying_saved_rules_loads_no_machine_learning_library(rules, tmp_path):
    rules.save(tmp_path / "rules.json")
    code = (
        "import sys; from ruledx.rules.rule_set import RuleSet; RuleSet.load(sys.argv[1]); "
        "print({'niaarm', 'niapy', 'sklearn', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "set()\n"


@pytest.mark.parametrize(
    "setting",
    [
        {"miner": "best"},
        {"max_rules": 1},
        {"max_conditions": 2.5},
        {"threshold": 1},
        {"threshold": float("nan")},
        {"min_sensitivity": 90},
        {"threshold": 0.5, "min_sensitivity": 0.9},
        {"population": 3},
        {"population": 10_000, "generations": 10_000},
        {"shorten": 10},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(RuledxError, match="--" + next(iter(setting)).replace("_", "-")):
        MiningOptions(**setting)
