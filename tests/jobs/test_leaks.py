"""A column that gives the outcome away is left out; a doubtful one is named beside the score."""

import numpy as np
import pandas as pd
import pytest

import ruledx
from tests.data.tables import patients, save

ROWS = 600
RANDOM = np.random.default_rng(2)
ILL = np.arange(ROWS) % 3 == 0


def sometimes(share):
    return RANDOM.random(ROWS) < share


def normal(mean, spread):
    return RANDOM.normal(mean, spread, ROWS).round()


CERTAIN = {
    "the outcome again": np.where(ILL, "case", "control"),
    "the outcome with slips": ILL ^ sometimes(0.008),
    "the outcome with blanks": np.where(np.arange(ROWS) % 5 < 2, np.nan, ILL),
    "the diagnosis": [f"{'KE'[n % 3 == 0]}{10 + n % 7}.{n if n < 99 else 1}" for n in range(ROWS)],
    "its stages": ILL * RANDOM.integers(1, 5, ROWS),
    "filled in only for the ill": np.where(ILL & sometimes(0.5), normal(50, 9), np.nan),
    "skipped by known cases": np.where(sometimes(0.05 + 0.87 * ILL), np.nan, normal(9, 2)),
    "blank only for the ill": np.where(ILL & sometimes(0.95), None, RANDOM.choice([*"abc"], ROWS)),
    "filled in by class": np.where(sometimes(0.3), np.where(ILL, 130.5, 110.5), normal(120, 25)),
    "filled in among readings": np.where(sometimes(0.45), np.where(ILL, 32, 27), normal(29, 6)),
}
SEPARATING = {
    "a test, or what defines the outcome": np.where(ILL, 6.5, 4.5) + RANDOM.random(ROWS) * 2,
    "a short score": RANDOM.integers(0, 5, ROWS) + 5 * ILL,
    "zero but for the ill": np.where(ILL & sometimes(0.8), normal(50, 9), 0),
}
DOUBTFUL = {
    "a drug": ILL & sometimes(0.6),
    "a rarer drug, with a slip": (ILL & sometimes(0.2)) | (np.arange(ROWS) == 1),
    "a dose": (ILL & sometimes(0.5)) * (np.arange(ROWS) % 59 // 2 + 1),
    "a tick box": np.where(ILL & sometimes(0.6), "x", None),
}
HONEST = {
    "a strong measurement": normal(100, 10) + 25 * ILL,
    "a strong sign": np.where(ILL, sometimes(0.9), sometimes(0.08)),
    "a rare sign": ILL & sometimes(0.05),
    "filled in with one mean": np.where(sometimes(0.3), 120.5, normal(115, 25) + 15 * ILL),
    "measured more often in the ill": np.where(sometimes(0.3 + 0.6 * ILL), normal(9, 2), np.nan),
    "many wards": RANDOM.integers(0, 40, ROWS).astype(str).astype(object) + " ward",
}


@pytest.mark.parametrize("case", [*CERTAIN, *DOUBTFUL, *HONEST])
def test_leaks(case, recwarn):
    table = patients(ROWS, x=(CERTAIN | DOUBTFUL | HONEST)[case])
    assert ("x" in ruledx.mine(table, target="ill").schema.names) == (case not in CERTAIN)
    assert ("outcome away" in str([each.message for each in recwarn])) == (case not in HONEST)


@pytest.mark.parametrize("case", SEPARATING)
def test_a_measurement_that_separates_the_classes_needs_the_users_word(case):
    table = patients(ROWS, x=SEPARATING[case])
    with pytest.raises(ruledx.RuledxError, match=r"add --drop x\..*add --keep x\."):
        ruledx.mine(table, target="ill")
    assert "x" not in ruledx.mine(table, target="ill", drop="x").schema.names
    assert ruledx.mine(table, target="ill", keep="x")[0].columns == ("x",)
    drafted = ruledx.dictionary(table, target="ill").set_index("column").loc["x"]
    assert (drafted.use, "separates the classes" in drafted.note) == ("", True)


def test_a_rare_outcome_makes_no_leak_of_rare_values():
    table = patients(1000, x=np.arange(1000) % 190 * 0.5).assign(ill=np.arange(1000) < 8)
    assert "x" in ruledx.mine(table, target="ill").schema.names


def test_a_run_names_what_it_left_out_and_keep_overrides(ruledx_command, tmp_path):
    data = save(patients(ROWS, x=CERTAIN["the outcome again"]).to_csv(index=False))
    shown = ruledx_command("run", data, "--target", "ill", "--out", tmp_path / "a")
    assert "x gives the outcome away, and is left out" in shown
    run = ruledx.RunFolder(tmp_path / "a")
    assert run.record["data"]["left_out"] == {"x": "gives the outcome away"}
    assert "x" not in run.patients
    shown = ruledx_command("run", data, "--target", "ill", "--keep", "x", "--out", tmp_path / "b")
    assert "The scores rest on x," in shown.split("Results")[1]


def test_a_draft_does_not_keep_a_leak():
    table = patients(ROWS, x=CERTAIN["the outcome again"])
    for target, use in ((None, ""), ("ill", "no")):
        draft = ruledx.dictionary(table, target=target)
        assert draft.set_index("column").use["x"] == use
        assert "x" not in ruledx.mine(table, target="ill", dictionary=draft).schema.names


def test_a_benchmark_and_a_comparison_leave_a_leak_out(tmp_path):
    table = patients(ROWS, x=CERTAIN["the outcome again"], drug=DOUBTFUL["a drug"])
    options = {"models": "rules", "select": "none", "splits": 2, "jobs": 1}
    result = ruledx.benchmark(table, target="ill", out=tmp_path / "a", **options)
    assert "x" not in result.features.feature.tolist()
    assert any("rest on drug" in note for note in result.notes)
    agent = ruledx.Agent(lambda request: "x: " in request.text or '{"outcome": "1"}', votes=1)
    found = ruledx.compare(table, target="ill", agents=[agent], limit=4, out=tmp_path / "b")
    assert found.results["rows"]["evidence"]["replies"] == 4
    assert "rest on drug" in (found.path / "report.html").read_text()


def test_more_leaks_never_mean_fewer_warnings(tmp_path):
    drugs = {f"drug{n}": ILL & sometimes(0.4) for n in range(5)}
    run = ruledx.run(patients(ROWS, **drugs), target="ill", out=tmp_path)
    doubt = run.record["doubts"][0]
    assert "drug0, drug1, drug2, drug3 and drug4" in doubt
    assert doubt in (run.path / "report.html").read_text()


def test_a_near_perfect_score_names_the_columns_that_it_rests_on(tmp_path):
    stay = RANDOM.integers(3, 40, ROWS)
    table = patients(ROWS, stay=stay, follow_up=stay + ~ILL * RANDOM.integers(5, 300, ROWS))
    with pytest.warns(ruledx.DataWarning, match="near perfect, and rests mostly on follow_up"):
        ruledx.run(table, target="ill", out=tmp_path)


def test_the_classifier_warns_and_leaves_the_choice_to_its_caller():
    with pytest.warns(ruledx.DataWarning, match="x may give the outcome away"):
        model = ruledx.RuleClassifier().fit(pd.DataFrame({"x": CERTAIN["the outcome again"]}), ILL)
    assert model.rules_.schema.names == ["x"]


def test_a_table_of_leaks_alone_is_refused_with_the_remedy():
    with pytest.raises(ruledx.RuledxError, match=r"no other column.*--keep"):
        ruledx.mine(pd.DataFrame({"x": ILL, "ill": ILL}), target="ill")
