"""A pile is a value of its own, and gets a rule where the data plainly show an effect."""

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.rules.given.writing import as_text


def surgery(pile, rows=800):
    random = np.random.default_rng(0)
    without = random.random(rows) < 0.4
    minutes = random.normal(110, 22, rows).round().clip(45)
    risk = np.where(without, 0.08, 1 / (1 + np.exp(-(minutes - 110) / 20)))
    table = pd.DataFrame({"bypass": np.where(without, pile, minutes)})
    return table.assign(age=random.integers(30, 80, rows), ill=random.random(rows) < risk)


@pytest.fixture(scope="module", params=[0, 99])
def mined(request):
    table = surgery(request.param)
    said = rf"bypass = {request.param} stands apart.*own rule.*{request.param} under `missing`"
    with pytest.warns(ruledx.DataWarning, match=said):
        return request.param, table, ruledx.mine(table, target="ill", max_conditions=1)


def test_it_meets_its_own_rule_alone_and_a_blank_meets_none(mined):
    pile, table, rules = mined
    on_bypass = np.array([rule.columns == ("bypass",) for rule in rules])
    new = table[:2].assign(bypass=[pile, np.nan])
    coded, blank = rules.holds(new) & on_bypass
    assert [(rules[int(at)].when, rules[int(at)].outcome) for at in np.flatnonzero(coded)] == [
        (f"bypass = {pile}", False)
    ]
    assert not blank.any()
    assert not rules.unjudged(new)[0].any()


def test_its_rules_survive_a_file_and_being_typed(mined, tmp_path):
    _, table, rules = mined
    rules.save(tmp_path / "rules.json")
    assert ruledx.RuleSet.load(tmp_path / "rules.json").rules == rules.rules
    (tmp_path / "rules.txt").write_text(as_text(rules))
    for kept in ((), "bypass"):
        typed = ruledx.mine(table, target="ill", rules=tmp_path / "rules.txt", keep=kept)
        assert (typed.holds(table) == rules.holds(table)).all()


def test_a_model_sees_it_as_recorded_and_its_citations_are_verified(mined, tmp_path):
    pile, table, rules = mined
    own = next(rule for rule in rules if rule.when == f"bypass = {pile}")

    def model(request):
        assert f"bypass: {pile}\n" in request.text
        return f'{{"outcome": "False", "rules": ["{rules.text(own)}"]}}'

    new = table[table.bypass == pile][:1]
    run = ruledx.diagnose(rules, new, agent=ruledx.Agent(model, votes=1), out=tmp_path)
    assert run.results.rules.tolist() == [own.id]
    assert "training range" not in run.results.review.iloc[0]


def test_table_1_counts_it_apart_from_the_readings(tmp_path):
    table = surgery(0)
    run = ruledx.run(table, target="ill", out=tmp_path)
    found = run.characteristics.cohorts["test"]["all"].columns["bypass"]
    values = run.patients.bypass
    assert (found.missing, found.levels) == (0, {"0": (values == 0).sum()})
    assert found.mean == pytest.approx(values[values > 0].mean())


def test_the_dictionary_makes_it_missing():
    entry = pd.DataFrame({"column": ["bypass"], "missing": ["0"]})
    rules = ruledx.mine(surgery(0), target="ill", dictionary=entry)
    assert "bypass = 0" not in [rule.when for rule in rules]
