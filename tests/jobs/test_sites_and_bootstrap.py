"""`benchmark --by` leaves out one site at a time, and `--bootstrap` refits on resamples."""

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.errors import RuledxError
from tests.data.tables import save

QUICK = {"target": "ill", "select": "none", "jobs": 1}


def cohort(rows=600, effect=1.5):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(100, 15, (rows, 4)).round(1), columns=[*"abcd"])
    site = np.resize(["North", "South", "West"], rows)
    log_odds = effect * ((table.a - 100) / 15 + 1.5 * (site == "West"))
    return table.assign(site=site, ill=(log_odds + random.logistic(size=rows) > 0).astype(int))


def test_each_site_is_tested_on_rules_from_the_others(ruledx_command, tmp_path):
    table = cohort()
    arguments = ["--target", "ill", "--models", "rules", "--select", "none", "--jobs", 1]
    data = save(table.to_csv(index=False))
    shown = ruledx_command("benchmark", data, *arguments, "--by", "Site", "--out", tmp_path / "a")
    assert "most clearly off at West" in shown
    assert "site" not in pd.read_csv(tmp_path / "a/features.csv").feature.tolist()
    assert "Mean of the sites" in (tmp_path / "a/plots/sites.svg").read_text()
    west = pd.read_csv(tmp_path / "a/scores.csv").set_index("site").loc["West"]
    train, test = (table[(table.site == "West") == each] for each in (False, True))
    run = ruledx.diagnose(ruledx.mine(train, target="ill", drop="site"), test, out=tmp_path / "b")
    assert (west.patients, west.positives) == (200, test.ill.sum())
    assert west.mean_risk == pytest.approx(run.results.risk.mean())
    assert [west.auc_low, west.auc_high] == pytest.approx(
        run.metrics["models"]["rules"]["intervals"]["auc"]
    )


def test_a_person_seen_at_two_sites_is_not_learned_from(tmp_path):
    people = cohort(300, effect=0).assign(person=np.arange(300))
    moved = people[people.site == "North"].assign(site="South", a=lambda table: table.a + 0.1)
    table = pd.concat([people, moved], ignore_index=True)
    result = ruledx.benchmark(table, id="person", by="site", models="knn", out=tmp_path, **QUICK)
    assert result.scores.auc.max() < 0.7


def test_a_site_with_one_outcome_or_no_name_is_no_fault(tmp_path):
    table = cohort().assign(site=lambda table: table.site.mask(table.index < 9))
    table.loc[table.site == "West", "ill"] = 1
    result = ruledx.benchmark(table, by="site", models="rules", out=tmp_path, **QUICK)
    assert result.scores.auc.isna().tolist() == [False, False, True]
    assert "never tested: 9 rows" in " ".join(result.notes)
    assert "one outcome: West" in " ".join(result.notes)
    assert result.summary.sensitivity[0] == pytest.approx(result.scores.sensitivity[:2].mean())


def test_a_model_that_never_answers_gets_no_score(tmp_path):
    agent = ruledx.Agent(lambda request: "Hm.", only_borderline=True)
    with pytest.raises(RuledxError, match="no usable reply"):
        ruledx.benchmark(cohort(), agent=agent, models="rules", limit=12, out=tmp_path, **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "a"}, "--by needs 2 to 100"),
        ({"by": "hospital"}, "hospital.*--by|--by.*hospital"),
        ({"by": "ill"}, "is the outcome"),
        ({"by": "site", "folds": 3}, "--folds and --by"),
        ({"bootstrap": 5, "splits": 3}, "--splits and --bootstrap"),
        ({"bootstrap": 5, "agent": ruledx.Agent(str)}, "Leave out --model"),
    ],
)
def test_a_wrong_design_is_refused(options, message, tmp_path):
    with pytest.raises(RuledxError, match=message):
        ruledx.benchmark(cohort(), out=tmp_path, **QUICK, **options)


def test_the_bootstrap_corrects_optimism_and_shows_what_moves(tmp_path):
    table = cohort(300)
    result = ruledx.benchmark(table, bootstrap=20, out=tmp_path, **QUICK)
    rules = ruledx.RuleSet.load(tmp_path / "rules.json")
    assert str(rules) == str(ruledx.mine(table, target="ill"))
    auc = result.summary.set_index("metric").loc["auc"]
    new = ruledx.diagnose(rules, cohort(20_000)[300:], out=tmp_path / "new")
    assert auc.corrected < auc.apparent
    assert auc.corrected == pytest.approx(new.metrics["models"]["rules"]["auc"], abs=0.05)
    patients = result.patients
    assert patients.risk.tolist() == pytest.approx(rules.decide(table)[0], abs=1e-4)
    near = abs(patients.risk - rules.threshold) < 0.1
    assert patients.other_verdict[near].mean() > 3 * patients.other_verdict[~near].mean()
    on_a = result.rules[result.rules.rule.str.contains(r"\ba\b")]
    assert (on_a["columns"] == 1).all()
    assert 0 < on_a.cutoffs.mean() < 1
    assert "corrected for optimism" in (tmp_path / "report.html").read_text()


def test_a_given_list_has_no_optimism_in_auc_and_always_returns(tmp_path):
    given = ruledx.mine(cohort(2000)[600:], target="ill")
    result = ruledx.benchmark(cohort(), rules=given, bootstrap=30, out=tmp_path, **QUICK)
    assert abs(result.summary.set_index("metric").optimism["auc"]) < 0.01
    assert (result.rules.cutoffs == 1).all()


def test_a_model_that_learns_single_patients_is_not_praised(ruledx_command, tmp_path):
    data = save(cohort(100, effect=0).to_csv(index=False))
    options = ["--target", "ill", "--models", "knn", "--bootstrap", 10, "--jobs", 1]
    shown = " ".join(ruledx_command("benchmark", data, *options, "--out", tmp_path / "a").split())
    assert "KNN: AUC 1.000 on its own patients, and 0." in shown
    assert "likely still too high" in shown.split("KNN: AUC")[1]
