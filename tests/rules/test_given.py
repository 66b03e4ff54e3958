"""Lists that the user gives: `--rules` and `--refit`."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone

import ruledx
from ruledx import RuleClassifier, RuledxError, RuleSet
from ruledx.data.load import DEMO, load_cohort
from ruledx.data.options import TableOptions
from ruledx.rules.given.writing import as_text
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from tests import tables
from tests.mock_server import MockServer

SCORE = """\
# A made-up score.
if Glucose >= 140 then Outcome = yes (weight 3)
if 110 <= glucose < 140 then outcome = YES (1 point)

if BMI > 30 and Smoking in {current, Former} then Outcome = 1 (2 points)
positive from 3
"""


@pytest.fixture
def typed(cohort, tmp_path):
    def fit(text, encoding="utf-8", **options):
        (tmp_path / "score.txt").write_text(text, encoding=encoding)
        return mine(cohort, MiningOptions(rules=tmp_path / "score.txt", **options))

    return fit


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_typed_score_keeps_its_points_and_its_cut(cohort, typed, encoding):
    rules, table = typed(SCORE, encoding), cohort.features
    heavy = (table.BMI > 30) & table.Smoking.isin(["current", "former"])
    total = 3 * (table.Glucose >= 140) + table.Glucose.between(110, 139) + 2 * heavy
    assert [rule.points for rule in rules] == [3, 1, 2]
    assert rules["R3"].when == "BMI > 30 and Smoking in {current, former}"
    assert (rules["R3"].counts.held, rules["R3"].counts.rows) == (heavy.sum(), len(table))
    risk, verdict, decided = rules.decide(table)
    assert decided.all()
    np.testing.assert_array_equal(verdict, total >= 3)
    assert risk.mean() == pytest.approx(cohort.truth.mean(), abs=0.005)
    assert risk[total == 0].mean() == pytest.approx(cohort.truth[total == 0].mean(), abs=0.05)
    assert "A total of 3 or more screens positive" in rules.card()
    assert typed(SCORE, threshold=0.9).threshold == 0.9


def test_weights_keep_their_proportions(cohort, typed):
    rules = typed(
        "if Glucose ≥ 140 then Outcome = yes (weight 1.5)\n"
        "if Age < 30 then Outcome = yes (weight -0.5)\npositive from 1.5"
    )
    assert rules["R1"].signed_weight / rules["R2"].signed_weight == pytest.approx(-3)
    expected = (cohort.features.Glucose >= 140) & (cohort.features.Age >= 30)
    np.testing.assert_array_equal(rules.decide(cohort.features)[1], expected)


def test_a_range_never_holds_for_a_zero_that_means_not_measured(typed):
    rule = typed("if Insulin < 120 then Outcome = no")["R1"]
    assert [rule.judge({"Insulin": each}) for each in (0.0, 90.0)] == [None, True]


def test_a_list_that_points_the_wrong_way_says_that_it_is_no_better_than_chance(cohort, typed):
    rules = typed("if Glucose >= 140 then Outcome = no (weight 3)")
    assert rules.search.beats_chance is False
    assert abs(rules.risk(cohort.features) - rules.base_rate).max() < 0.05


@pytest.mark.parametrize(
    "options", [{}, {"points": True, "threshold": 0.7}, {"missing_rules": True}]
)
def test_a_mined_list_comes_back_from_its_text_its_file_and_itself(
    cohort, typed, tmp_path, options
):
    mined = mine(cohort, MiningOptions(**options))
    mined.save(tmp_path / "rules.json")
    lists = [mine(cohort, MiningOptions(rules=each)) for each in (mined, tmp_path / "rules.json")]
    for again in (*lists, typed(as_text(mined)), typed(str(mined))):
        assert [(r.id, r.conditions, r.counts) for r in again] == [
            (r.id, r.conditions, r.counts) for r in mined
        ]
        np.testing.assert_allclose(
            again.risk(cohort.features), mined.risk(cohort.features), atol=0.04
        )
    again.save(tmp_path / "again.json")
    assert RuleSet.load(tmp_path / "again.json") == again


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(min_size=1, max_size=12), st.text(max_size=12))
def test_any_names_and_labels_are_read_back(name, label):
    table = pd.DataFrame({f"x{name}": [f"a{label}", "b", f"c{label}"] * 20, f"{name}1": range(60)})
    truth = (np.arange(60) % 3 != 1) & (np.arange(60) % 20 > 2)
    known = pd.DataFrame({"column": table.columns, "use": "yes"})
    model = RuleClassifier(dictionary=known).fit(table, truth)
    again = clone(model).set_params(rules=model.rules_).fit(table, truth).rules_
    assert [rule.conditions for rule in again] == [rule.conditions for rule in model.rules_]


def test_an_edited_bound_is_counted_again_and_a_new_rule_needs_no_counts(cohort, rules, tmp_path):
    rules.save(path := tmp_path / "rules.json")
    content = json.loads(path.read_text())
    content["rules"][0]["conditions"][0]["high"] = 70
    older = {"id": "R99", "conditions": [{"column": "Age", "low": 70}], "outcome": "yes"}
    content["rules"].append(older | {"weight": 0.2})
    path.write_text(json.dumps(content))
    edited = mine(cohort, MiningOptions(rules=path))
    assert edited["R1"].counts.held == (cohort.features.Glucose < 70).sum()
    assert edited["R99"].counts.held == (cohort.features.Age >= 70).sum()


def test_after_deleting_rules_a_refit_keeps_the_sensitivity(cohort, rules):
    fewer = replace(
        rules, rules=tuple(r for r in rules if not r.outcome or r.columns == ("Glucose",))
    )
    refit = mine(cohort, MiningOptions(rules=fewer, refit=True))
    whole, stale, new = (
        each.decide(cohort.features)[1][cohort.truth].mean() for each in (rules, fewer, refit)
    )
    assert stale < whole - 0.1
    assert new > whole - 0.06
    assert refit.risk(cohort.features).mean() == pytest.approx(cohort.truth.mean(), abs=0.005)


def test_a_refit_keeps_a_firm_direction(tmp_path):
    age = np.tile(np.arange(20, 80), 10)
    (path := tmp_path / "bands.txt").write_text(
        "if 40 <= age < 60 then outcome = True\nif age >= 60 then outcome = True"
    )
    table, truth = pd.DataFrame({"age": age}), (age >= 40) & (age < 65)
    model = RuleClassifier(rules=path, refit=True)
    free = model.fit(table, truth).rules_
    firm = model.set_params(dictionary=pd.DataFrame({"column": ["age"], "direction": "up"}))
    middle, old = firm.fit(table, truth).rules_
    assert free["R1"].weight > free["R2"].weight
    assert 0 < middle.weight <= old.weight


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Glucose over 140", "line 2: 'Glucose over 140' is not a rule"),
        ("if Glucos >= 140 then Outcome = yes", "no column 'Glucos'. Did you mean 'Glucose'"),
        ("if Age >= 60 or BMI >= 30 then Outcome = yes", "line 2: .* is not a condition"),
        ("if Smoking = curent then Outcome = yes", "'Smoking' has no 'curent'"),
        ("if Smoking >= 1 then Outcome = yes", "holds categories"),
        ("if Age = old then Outcome = yes", "'Age' is a number"),
        ("if Age != 0 then Outcome = yes", "'Age' is a number"),
        ("if BMI >= 1 and Age != 0 then Outcome = yes", "'Age' is a number"),
        ("if 60 <= Age < 40 then Outcome = yes", "lower bound first"),
        ("if Age >= 1e999 then Outcome = yes", "too large"),
        ("if Age >= 60 then Outcome = maybe", "'Outcome' has no 'maybe'"),
        ("if Age >= 60 then death = yes", "must conclude 'Outcome'"),
        ("if Age >= 60 then Outcome = yes", "line 2: this rule has no weight"),
        ("positive from 1\npositive from 2", "two lines"),
    ],
)
def test_a_wrong_line_is_named(typed, line, message):
    with pytest.raises(RuledxError, match=message):
        typed(f"if BMI >= 30 then Outcome = yes (weight 1)\n{line}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"refit": True}, "Name it with --rules"),
        ({"rules": "absent.txt"}, "Cannot read absent.txt"),
        ({"rules": 5}, "a path or a RuleSet"),
        ({"rules": DEMO / "ada_score.txt", "max_rules": 5}, "--max-rules has no effect"),
        ({"rules": DEMO / "ada_score.txt", "select": "apriori"}, "--select could drop"),
        ({"rules": DEMO / "ada_score.txt", "drop": "age"}, r"'age' is left out \(dropped\)"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_is_written(
    options, message, tmp_path
):
    with pytest.raises(RuledxError, match=message):
        ruledx.run(out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_the_demos_guideline_score_runs_with_an_agent_and_a_report(ruledx_command, tmp_path):
    with MockServer() as server:
        arguments = "--rules", DEMO / "ada_score.txt", "--limit", 30, "--out", tmp_path
        printed = ruledx_command("run", *arguments, *server.options, "--votes", 1)
    assert "Fitted 10 rules that you gave" in " ".join(printed.split())
    run = ruledx.RunFolder(tmp_path)
    assert sorted(run.metrics["models"]) == ["agent", "lightgbm", "rules"]
    totals = run.rules.holds(run.patients) @ [rule.points for rule in run.rules]
    assert run.results["rules_verdict"].tolist() == (totals >= 5).tolist()
    assert "the list was given" in (tmp_path / "report.html").read_text()
    ruledx.replay(run)


def test_a_low_total_is_a_verdict_that_needs_no_review():
    results = ruledx.run(rules=DEMO / "ada_score.txt").results
    assert (~results["verdict"]).sum() > 500
    assert not results["review"].str.contains("rule|undecided").any()


def test_a_runs_list_is_edited_as_text_and_another_text_is_another_run(tmp_path):
    table = tables.clinic()
    run = ruledx.run(table, target="ill", out=tmp_path / "mined")
    lines = (text := run.path / "rules.txt").read_text().splitlines()
    text.write_text("\n".join(lines[1:]))
    ruledx.run(table, target="ill", out=run.path)
    edited = ruledx.run(table, target="ill", rules=text, refit=True, out=tmp_path / "edited")
    assert [rule.when for rule in edited.rules] == [rule.when for rule in run.rules][1:]
    assert "given_rules" not in [finding.kind for finding in edited.info.findings]
    text.write_text("\n".join(lines[2:]))
    with pytest.raises(RuledxError, match=r"\(it differs in: rules\)"):
        ruledx.run(table, target="ill", rules=text, refit=True, out=edited.path)


def test_a_list_that_saw_the_test_patients_is_reported():
    table = tables.clinic()
    mined = mine(load_cohort(table, TableOptions(target="ill")))
    with pytest.warns(ruledx.DataWarning, match="mined from other rows .* too high"):
        ruledx.run(table, target="ill", rules=mined)


def test_a_benchmark_fits_the_list_in_every_split():
    result = ruledx.benchmark(rules=DEMO / "ada_score.txt", models="rules", splits=2, jobs=1)
    assert result.scores[["selector", "model"]].to_numpy().tolist() == [["none", "rules"]] * 2
    assert result.scores["auc"].between(0.72, 0.8).all()
