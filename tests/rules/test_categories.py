"""Which categories may share a rule, and which may be named at all."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruledx
from tests.data.tables import load, patients

STAGES = ["Stage IA", "Stage IB", "Stage IIA", "Stage IIB", "Stage IIIA", "Stage IV"]


@pytest.mark.parametrize(
    ("heading", "ordered", "unranked"),
    [
        ("x", STAGES, []),
        ("x", ["I", "II", "III", "IV"], ["unknown"]),
        ("tumour_grade", ["1", "2", "3a", "3b"], []),
        ("x", ["T1", "T2", "T3"], ["Tx"]),
        ("x", ["<5", "5-9", "10-19", "20 to 99", "100+"], []),
        ("x", ["[0-10)", "[10-20)", "[20-30)"], []),
        ("x", ["none", "mild", "moderate", "severe"], []),
        ("x", [], ["Ward 1", "Ward 2", "Ward 3"]),
        ("x", [], ["Type I", "Type II", "Type III"]),
        ("drug_class", [], ["1a", "1b", "2", "3"]),
        ("lesion_grade", [], ["C5", "T6", "L4"]),
        ("x", [], ["A", "B", "AB", "O"]),
    ],
)
def test_an_order_is_read_from_the_labels(heading, ordered, unranked):
    cells = np.resize([*unranked, *reversed(ordered)], 120)
    assert list(load(patients(**{heading: cells})).schema[heading].ranked) == ordered


def test_a_declared_order_is_kept(tmp_path):
    levels = ["walks", "sits", "lies"]
    table = patients(x=pd.Categorical(np.resize(levels, 120), levels, ordered=True))
    table.to_parquet(tmp_path / "t.parquet")
    for source in (table, tmp_path / "t.parquet"):
        assert list(load(source).schema["x"].ranked) == levels


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([80, 300, 1500]), st.booleans())
def test_categories_join_only_neighbours_and_never_a_rule_that_they_contradict(seed, rows, points):
    random = np.random.default_rng(seed)
    stage, site, age = (
        random.integers(6, size=rows),
        random.integers(5, size=rows),
        random.normal(size=rows),
    )
    age += site / 2  # so that a site's effect differs from what its own patients show
    log_odds = random.normal(size=6)[stage] + random.normal(size=5)[site] + age - 1
    truth = log_odds + random.logistic(size=rows) > 0
    table = pd.DataFrame(
        {"stage": np.take(STAGES, stage), "site": np.take([*"abcde"], site), "age": age}
    )
    table.loc[truth & (random.random(rows) < 0.3), "site"] = None
    rules = ruledx.RuleClassifier(max_conditions=1, points=points).fit(table, truth).rules_
    for rule in rules:
        (condition,) = rule.conditions
        for category in set(condition.categories) - {"other"}:
            lean = truth[table[condition.column] == category].mean() - truth.mean()
            assert lean * rule.signed_weight >= 0
        if condition.column == "stage":
            assert set(pairwise(condition.categories)) <= set(
                pairwise(rules.schema["stage"].ranked)
            )


def test_a_label_outside_the_order_may_have_its_own_rule():
    stage = np.resize([*STAGES, "unknown"], 700)
    truth = np.random.default_rng(0).random(700) < np.where(stage == "unknown", 0.9, 0.2)
    rules = ruledx.RuleClassifier().fit(pd.DataFrame({"stage": stage}), truth).rules_
    assert ("stage = unknown", True) in [(rule.when, rule.outcome) for rule in rules]


def test_two_numbers_are_two_categories_that_a_typed_range_still_names(tmp_path):
    table = patients(
        300, dose=np.where((np.arange(300) % 3 == 0) ^ (np.arange(300) % 7 == 0), 2.5, 1)
    )
    rules = ruledx.mine(table, target="ill")
    assert {rule.when for rule in rules if rule.columns == ("dose",)} == {"dose = 1", "dose = 2.5"}
    assert rules.risk(table[3:4].assign(dose="2,50")) == rules.risk(table[3:4])
    (typed := tmp_path / "rules.txt").write_text("if dose >= 2 then ill = 1")
    assert ruledx.mine(table, target="ill", rules=typed)[0].when == "dose = 2.5"


@pytest.mark.parametrize("template", ["evidence", "second-opinion"])
def test_a_value_that_few_people_share_is_in_no_file_and_no_prompt(template, tmp_path):
    referred = np.resize(np.array(["GP", "self", "emergency", "GP"], object), 300)
    referred[:60:3] = [f"wife Jane Quill 07700 9001{n:02}" for n in range(20)]
    # One person's many rows do not make a value shared.
    referred[100:112], person = (
        "son Tom Quill",
        np.append(np.arange(100), [100] * 12 + [*range(101, 289)]),
    )
    prompts = []
    agent = ruledx.Agent(
        lambda request: prompts.append(request.text) or '{"outcome": "1", "risk": 0.5}',
        template=template,
        votes=1,
    )
    table = patients(300, referred=referred, person=person)
    run = ruledx.run(table, target="ill", id="person", agent=agent, out=tmp_path / "run")
    examples = table if template == "second-opinion" else None
    ruledx.diagnose(run.rules, table[:3], agent=agent, examples=examples, out=tmp_path / "new")
    ruledx.write_report(run)
    assert 'referred: "other"' in "".join(prompts)
    assert "Quill" not in "".join(prompts)
    for file in (each for each in tmp_path.rglob("*") if each.is_file()):
        text = (
            str(pd.read_parquet(file).dtypes.tolist())
            if file.suffix == ".parquet"
            else file.read_text()
        )
        assert "Quill" not in text, file


def test_a_few_rare_values_make_no_category_of_other_in_a_run(tmp_path):
    cells = [f"note {n}" if n < 12 else "ab"[n % 2] for n in range(600)]
    run = ruledx.run(patients(600, x=cells), target="ill", out=tmp_path)
    assert run.rules.schema["x"].categories == ("a", "b")


def test_five_people_make_a_category_and_a_rare_yes_stays():
    cells = np.array(["a"] * 111 + ["b"] * 5 + ["c"] * 4)
    cohort = load(patients(x=cells, flag=np.where(cells == "c", "yes", "no")))
    assert cohort.features.x.value_counts().to_dict() == {"a": 111, "b": 5, "other": 4}
    assert cohort.schema["flag"].categories == ("no", "yes")


def test_one_common_label_beside_rare_ones_is_no_tick_box():
    assert not load(patients(x=["none"] * 117 + ["a", "b", None])).schema["x"].is_tick_box


def test_a_typed_rule_on_a_rare_category_is_named_and_not_used(tmp_path):
    (typed := tmp_path / "rules.txt").write_text("if x = c then ill = 1\nif bmi > 28 then ill = 1")
    with pytest.warns(ruledx.DataWarning, match="line 1 will not be used"):
        rules = ruledx.mine(patients(x=["a", "b"] * 58 + ["c"] * 4), target="ill", rules=typed)
    assert [rule.when for rule in rules] == ["bmi > 28"]
