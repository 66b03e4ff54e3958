"""New patients are compared with the training patients before any verdict."""

import itertools

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.errors import RuledxError

TURNS = "missing values could turn the verdict"


def cohort(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "glucose": random.normal(120, 25, rows).round().clip(50),
            "weight": random.lognormal(4.3, 0.2, rows).round(1),
            "age": random.integers(20, 60, rows),
            "thirst": random.integers(0, 2, rows),
            "stage": random.integers(1, 5, rows),
            "sex": random.choice(["male", "female"], rows),
        }
    )
    numbers = table.assign(sex=table.sex == "male").astype(float)
    risk = ((numbers - numbers.mean()) / numbers.std()) @ [1.2, 0.6, 0.6, 0.5, 0.5, 0.5]
    return table.assign(ill=(risk + random.logistic(size=rows) > 0.5).astype(int))


TRAIN, NEW = cohort(2000, 0), cohort(200, 1)


@pytest.fixture(scope="module")
def rules():
    return ruledx.mine(TRAIN, target="ill")


def messages(run, kind):
    return " ".join(each["message"] for each in run.record["findings"] if each["kind"] == kind)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("glucose", (NEW.glucose / 18).round(1)),
        ("glucose", NEW.glucose.where(NEW.index < 120, NEW.glucose / 18)),
        ("weight", NEW.weight * 2.2),
        ("age", NEW.age * 365),
        ("thirst", NEW.thirst + 1),
        ("sex", NEW.sex.str[0]),
    ],
)
def test_another_unit_or_coding_stops_the_run_before_any_verdict(rules, name, values, tmp_path):
    new, out = NEW.assign(**{name: values}), tmp_path / "run"
    message = rf"'{name}' has .*, and in training .*--keep {name}$"
    with pytest.raises(RuledxError, match=message):
        ruledx.diagnose(rules, new, out=out)
    with pytest.raises(RuledxError, match=message):
        ruledx.run(TRAIN, test=new, target="ill", out=out)
    assert not out.exists()
    assert name in messages(ruledx.diagnose(rules, new, keep=name, out=out), "shift")


def marker(median, spread, rows, seed):
    values = np.random.default_rng(seed).lognormal(np.log(median), spread, rows).round(2)
    return cohort(rows, seed).assign(glucose=values)


@pytest.mark.parametrize(
    ("usual", "sicker"),
    [
        ((0.9, 0.22), (2.5, 0.35)),
        ((4, 1), (110, 0.8)),
        ((50, 0.9), (800, 0.9)),
        ((1.2, 0.4), (5, 0.5)),
    ],
    ids=["creatinine", "CRP", "BNP", "lactate"],
)
def test_a_much_sicker_cohort_is_not_taken_for_another_unit(usual, sicker, tmp_path):
    train, new = marker(*usual, 600, 0), marker(*sicker, 100, 1)
    run = ruledx.run(train, test=new, target="ill", out=tmp_path)
    assert " glucose has " in messages(run, "shift")


def test_a_flag_that_most_new_patients_have_is_shown_and_not_refused(tmp_path):
    rare = TRAIN.assign(thirst=(TRAIN.ill & (TRAIN.index % 3 == 0)) | (TRAIN.index % 20 == 0))
    rules = ruledx.mine(rare.astype({"thirst": int}), target="ill")
    run = ruledx.diagnose(rules, rare.assign(thirst=1 - rare.thirst)[:200], out=tmp_path)
    assert "thirst has '1'" in messages(run, "shift")


def test_the_classifier_and_the_agent_warn_of_another_unit(rules):
    model, new = ruledx.RuleClassifier().fit(TRAIN.drop(columns="ill"), TRAIN.ill), NEW[:9]
    agent = ruledx.Agent(lambda request: '{"outcome": "1"}', votes=1)
    for judge in (model.predict, lambda patients: agent.diagnose(rules, patients)):
        with pytest.warns(ruledx.DataWarning, match="'glucose' has .*another unit"):
            judge(new.assign(glucose=new.glucose / 18))


def test_one_patient_stops_for_a_unit_and_not_for_illness(rules, tmp_path):
    with pytest.raises(RuledxError, match=r"only 6.2, and in training 50 to \d+"):
        ruledx.diagnose(rules, NEW[:1].assign(glucose=6.2), out=tmp_path)
    run = ruledx.diagnose(rules, NEW[:1].assign(glucose=550), out=tmp_path)
    assert "outside the training range: glucose" in run.results.review.iloc[0]


@pytest.mark.parametrize(
    ("name", "new"),
    [
        ("age", NEW.assign(age=NEW.age + 40)),
        ("glucose", NEW.assign(glucose=NEW.glucose * 1.5)),
        ("weight", NEW.assign(weight=NEW.weight + 30)),
        ("stage", NEW[NEW.stage > 2]),
        ("stage", NEW.assign(stage=NEW.stage + 1)),
        ("sex", NEW[NEW.sex == "male"]),
    ],
)
def test_an_older_or_sicker_cohort_runs_and_its_differences_are_shown(rules, name, new, tmp_path):
    assert f" {name} has " in messages(ruledx.diagnose(rules, new, out=tmp_path), "shift")


def test_like_patients_get_no_finding(rules, tmp_path):
    run = ruledx.diagnose(rules, NEW, out=tmp_path)
    assert (run.record["findings"], run.record["doubts"]) == ([], [])


def test_a_column_counts_only_if_a_rule_or_a_model_uses_it(tmp_path):
    rules, new = ruledx.mine(TRAIN, target="ill", max_rules=2), NEW.assign(sex=NEW.sex.str[0])
    ruledx.diagnose(rules, new, out=tmp_path / "a")
    with pytest.raises(RuledxError, match="'sex'"):
        ruledx.diagnose(rules, new, agent=ruledx.Agent(lambda request: ""), out=tmp_path / "b")


@pytest.mark.parametrize("code", [0, 999, None])
def test_missing_values_are_named_with_their_share(rules, code, tmp_path):
    new = NEW.assign(glucose=NEW.glucose.where(NEW.index >= 60, code))
    run = ruledx.diagnose(rules, new, out=tmp_path)
    assert "glucose for 60 (30%; 0% in training)" in messages(run, "missing_values")


@pytest.mark.parametrize("options", [{}, {"points": True}, {"threshold": 0.7}])
def test_exactly_the_verdicts_that_a_missing_value_could_turn_are_flagged(options, tmp_path):
    rules = ruledx.mine(TRAIN, target="ill", max_conditions=1, **options)
    run = ruledx.diagnose(rules, NEW.assign(weight=np.nan, sex=None), out=tmp_path)
    filled = itertools.product(range(40, 150, 5), ["male", "female"])
    verdicts = np.array([rules.decide(NEW.assign(weight=w, sex=sex))[1] for w, sex in filled])
    turns = verdicts.any(axis=0) & ~verdicts.all(axis=0)
    assert 0 < turns.mean() < 1
    assert run.results.review.str.contains(TURNS).tolist() == turns.tolist()


def test_a_patient_with_no_value_gets_no_verdict_and_costs_no_request(tmp_path):
    train = TRAIN.assign(
        glucose=TRAIN.glucose.mask(
            (TRAIN.ill == 0) & (TRAIN.index % 2 == 0) | (TRAIN.index % 9 == 0)
        )
    )
    rules = ruledx.mine(train, target="ill", missing_rules=True)
    new = NEW.drop(columns="ill").reindex([0, "empty"])
    assert rules.holds(new).any(axis=1).all()
    agent = ruledx.Agent(lambda request: '{"outcome": "1"}')
    for name, each in (("rules", None), ("agent", agent)):
        run = ruledx.diagnose(rules, new, agent=each, out=tmp_path / name)
        assert run.results.verdict.isna().tolist() == [False, True]
        assert "no usable value" in ruledx.explain(run, "empty")["decided_by"]
        ruledx.replay(run)
    assert run.record["usage"]["requests"] == 5


def test_swapped_outcomes_and_other_words_are_named(rules, tmp_path):
    swapped = ruledx.diagnose(rules, NEW.assign(ill=1 - NEW.ill), out=tmp_path / "a")
    assert "may be swapped" in swapped.record["doubts"][0]
    worded = NEW.assign(ill=NEW.ill.map({0: "well", 1: "sick"}))
    run = ruledx.diagnose(rules, worded, out=tmp_path / "b")
    assert "not scored. table has an outcome that the training rows do not" in messages(
        run, "unlabelled"
    )


@pytest.mark.parametrize("index", [[3, 13, 21], [0, 1, 2], ["Ada", "Bo", "Cy"]])
def test_a_frame_keeps_its_own_index(rules, index, tmp_path):
    run = ruledx.diagnose(rules, NEW[:3].set_axis(index), out=tmp_path)
    assert run.results.index.tolist() == index
    assert ruledx.explain(run, index[1])["values"][0]["value"] == NEW.glucose[1]


def test_an_index_that_repeats_or_has_levels_becomes_distinct_labels(rules, tmp_path):
    repeated = ruledx.diagnose(rules, NEW[:3].set_axis([7, 7, 8]), out=tmp_path / "a")
    assert repeated.results.index.tolist() == ["7", "7#2", "8"]
    levels = NEW[:2].set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    assert len(set(ruledx.diagnose(rules, levels, out=tmp_path / "b").results.index)) == 2


def test_a_run_keeps_the_index_of_a_filtered_frame(tmp_path):
    older = TRAIN[TRAIN.age > 50]
    run = ruledx.run(older, target="ill", out=tmp_path)
    assert run.patients.glucose.tolist() == older.glucose[run.patients.index].tolist()
