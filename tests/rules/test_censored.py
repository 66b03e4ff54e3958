"""A reading such as >60 is shown as typed, and settles only the rules that it can."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruledx
from ruledx.data.load import parse_value
from ruledx.data.schema import Column, show_value
from ruledx.rules.coverage import Coverage
from ruledx.rules.rule import Condition
from ruledx.server.app import create_app
from ruledx.store import upgrade

COLUMN = Column("x", "number")
SIGNS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    egfr, age = random.normal(75, 22, 2000).round().clip(5), random.integers(30, 85, 2000)
    ill = egfr - age / 10 + random.normal(0, 6, 2000) < 52
    return pd.DataFrame({"eGFR": egfr, "age": age, "ckd": ill.astype(int)})


def reported(table):
    return table.assign(eGFR=[">60" if each > 60 else each for each in table.eGFR])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(SIGNS)), st.integers(-99_999, 99_999), st.integers(0, 2))
def test_a_limit_reads_back_as_typed_and_sorts_on_its_side(sign, digits, places):
    limit = digits / 10**places
    value = parse_value(COLUMN, text := sign + show_value(limit))
    assert (show_value(value), SIGNS[sign](float(value), limit)) == (text, True)
    assert float(value) == pytest.approx(limit, rel=1e-7)


@pytest.mark.parametrize(("text", "shown"), [("≥ 60", ">=60"), ("90+", ">=90"), ("=<0,5", "<=0.5")])
def test_other_spellings(text, shown):
    assert show_value(parse_value(COLUMN, text)) == shown


def test_no_computed_number_is_taken_for_a_limit():
    numbers = pd.DataFrame({"x": np.random.default_rng(0).lognormal(0, 3, 5_000_000)})
    assert upgrade.features(numbers)["x"].dtype == float


@pytest.mark.parametrize("copy", ["rounded", "by way of CSV", "row by row"])
def test_a_copy_of_a_runs_patients_keeps_its_limits(table, copy, tmp_path):
    run = ruledx.diagnose(ruledx.mine(table, target="ckd"), reported(table[:40]), out=tmp_path)
    patients = {
        "rounded": run.patients.round(1),
        "by way of CSV": pd.read_csv(io.StringIO(run.patients.to_csv())),
        "row by row": pd.DataFrame(run.patients.to_dict("records")),
    }[copy]
    assert ">60" in map(str, patients["eGFR"])
    assert run.rules.risk(patients).tolist() == run.results["risk"].tolist()


def test_limits_pass_through_every_job(table, tmp_path):
    data, prompts = reported(table[:300]), []
    agent = ruledx.Agent(
        lambda request: prompts.append(request.text) or '{"outcome": "0", "risk": 0.1}',
        template="second-opinion",
        votes=1,
    )
    run = ruledx.run(
        data, target="ckd", agent=agent, limit=30, subgroup="eGFR", out=tmp_path / "run"
    )
    assert any(">60" in level for level in run.metrics["subgroups"]["eGFR"])
    assert any("\n>60," in prompt for prompt in prompts)
    for stored in (run.patients, run.examples.features):
        assert ">60" in map(str, stored["eGFR"])
    assert ruledx.replay(run).results.equals(run.results)
    assert ruledx.audit(run, agent=agent, limit=5, out=tmp_path / "audit").record.patients == 5
    options = {"models": ["rules", "logistic"], "splits": 2, "balance": "smote"}
    scores = ruledx.benchmark(data, target="ckd", out=tmp_path / "benchmark", **options).summary
    assert scores["auc"].min() > 0.8
    data["band"] = ["80+" if age >= 80 else age // 3 * 3 for age in data["age"]]
    by_site = ruledx.benchmark(data, target="ckd", by="band", models=["rules"], out=tmp_path / "by")
    assert [*dict.fromkeys(by_site.scores["site"])][-2:] == ["78", ">=80"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(SIGNS)),
    st.sampled_from([(None, 5), (5, None), (4, 5), (5, 6), (5, 5), (4, 6), (None, 6), (4, None)]),
    st.integers(3, 7),
    st.booleans(),
)
def test_a_condition_is_settled_only_if_every_allowed_reading_agrees(sign, ends, limit, excludes):
    condition = Condition("x", *ends, excludes_high=excludes and ends[1] not in (None, ends[0]))
    grid = np.arange(0, 10, 0.5)
    answers = {condition.judge(each) for each in grid[SIGNS[sign](grid, limit)]}
    expected = answers.pop() if len(answers) == 1 else None
    value = parse_value(COLUMN, f"{sign}{limit}")
    coverage = Coverage(pd.DataFrame({"x": [value]}))
    assert condition.judge(value) is expected
    assert (coverage.meets(condition)[0], coverage.unjudged(condition)[0]) == (
        expected is True,
        expected is None,
    )


@pytest.mark.parametrize("points", [False, True])
def test_new_patients_above_a_limit_are_not_taken_to_be_at_it(table, points, tmp_path):
    rules, prompts = ruledx.mine(table, target="ckd", points=points), []
    run = ruledx.diagnose(rules, reported(table), out=tmp_path / "all")
    above = (table.eGFR > 60).to_numpy()
    assert not run.results.verdict[above].astype(bool).any()
    assert run.results.risk[~above].tolist() == rules.risk(table[~above]).tolist()

    explained = ruledx.explain(run, patient := table.index[above][0])
    assert explained["values"][0]["value"] == ">60"
    assert 1 / (1 + np.exp(-explained["sum"]["total"])) == pytest.approx(
        explained["risk"], abs=1e-6
    )
    assert not [each for each in explained["against"] if "eGFR" in each["when"]]

    agent = ruledx.Agent(lambda request: prompts.append(request.text) or '{"outcome": "0"}')
    agent.diagnose(rules, reported(table).loc[[patient]])
    assert "eGFR: >60\n" in prompts[0]
    assert f"Risk by the rules: {explained['risk']:.1%}" in prompts[0]

    values = {"eGFR": ">60", "age": int(table.age[patient])}
    served = create_app(rules, "rules").test_client().post("/api/explain", json={"values": values})
    assert (served.json["risk"], served.json["values"]) == (explained["risk"], explained["values"])


def test_the_points_of_an_open_rule_are_shown(table, ruledx_command, tmp_path):
    rules = ruledx.mine(table, target="ckd", points=True)
    ruledx.diagnose(
        rules, pd.DataFrame({"eGFR": [">20"], "age": [None]}), out=tmp_path, keep="eGFR"
    )
    total = ruledx.explain(tmp_path, 0)["points"]["total"]
    assert f"Of that, {total:+} is for" in " ".join(ruledx_command("explain", tmp_path, 0).split())


def test_a_range_that_ends_in_a_limit_is_open(table, tmp_path):
    rules = ruledx.mine(reported(table), target="ckd")
    assert ruledx.explain(rules, {"eGFR": 75, "age": 50})["review"] == []
    rules.save(tmp_path / "rules.json")
    served = create_app(ruledx.RuleSet.load(tmp_path / "rules.json"), "rules").test_client()
    assert served.get("/api/columns").json["columns"][0]["usual"][1] == ">60"


@pytest.mark.parametrize("miner", [{}, {"balance": "smote"}, {"miner": "paper", "restarts": 20}])
def test_rules_from_limits_have_plain_bounds(table, miner):
    rules = ruledx.mine(reported(table), target="ckd", **miner)
    bounds = {end for rule in rules for c in rule.conditions for end in (c.low, c.high) if end}
    assert all(end == round(end, 2) for end in bounds)
    assert ((rules.decide(reported(table))[1]) == table.ckd).mean() > 0.8
