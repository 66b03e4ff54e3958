"""What a cell means: codes for a missing value, outcomes that are no result, and pressures."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruledx
from ruledx.errors import RuledxError
from tests.data.tables import findings, flagged, load, patients

ROWS = 600
RANDOM = np.random.default_rng(3)
GLUCOSE = RANDOM.normal(120, 25, ROWS).round()
AGE = RANDOM.integers(20, 90, ROWS)


def with_codes(readings, *codes, each=30):
    return np.append(np.repeat(codes, each), readings[len(codes) * each :])


@pytest.mark.parametrize(
    ("readings", "codes", "each"),
    [
        (GLUCOSE, [999], 1),
        (GLUCOSE, [999], 200),
        (GLUCOSE, [-9, -8, 888], 20),
        (GLUCOSE, [990, 995], 10),
        (AGE, [-1], 30),
        (RANDOM.normal(30, 5, ROWS).round(1), [99.9], 20),
        (RANDOM.integers(1, 3, ROWS), [97, 98, 99], 150),
        (RANDOM.integers(0, 2, ROWS), [9], 1),
        (RANDOM.normal(0, 8, ROWS).round(), [-999], 5),
        (AGE % 4 + 1, [9], 400),
        (RANDOM.integers(0, 30, ROWS), [-9, -7], 20),
    ],
)
def test_a_number_that_cannot_be_a_reading_is_missing_and_reported(readings, codes, each):
    cohort = load(patients(ROWS, x=with_codes(readings, *codes, each=each)))
    assert cohort.features.x.isna().tolist() == [row < len(codes) * each for row in range(ROWS)]
    assert flagged(cohort, "missing_codes") == ["x"]


@pytest.mark.parametrize(
    ("readings", "codes"),
    [
        (RANDOM.integers(1, 6, ROWS), [7, 9]),
        (RANDOM.lognormal(1, 1.2, ROWS).round(1), [-1]),
        (RANDOM.lognormal(6, 0.8, ROWS).round(), [999]),
        (AGE - 10, [99]),
        (AGE, [300]),
        (GLUCOSE, [555]),
        (RANDOM.integers(0, 12, ROWS), [-3, -1]),
    ],
)
def test_a_doubtful_pile_stays_as_recorded_and_joins_no_range(readings, codes):
    values = with_codes(readings, *codes)
    # Only the readings matter, so the piles have no effect.
    ill = (RANDOM.random(ROWS) < np.where(readings > np.median(readings), 0.8, 0.2)).astype(int)
    ill[: 30 * len(codes)] = np.arange(30 * len(codes)) % 2
    table = pd.DataFrame({"x": values, "bmi": patients(ROWS).bmi, "ill": ill})
    assert load(table).features.x.tolist() == values.tolist()
    assert set(flagged(load(table), "piles")) == {"x"}
    rules = ruledx.mine(table, target="ill", max_conditions=1)
    assert "x" in rules[0].columns
    coded, blank = (table[: len(codes)].assign(x=each) for each in (codes, np.nan))
    assert rules.risk(coded).tolist() == rules.risk(blank).tolist()


@pytest.mark.parametrize(
    "readings",
    [
        with_codes(AGE, 99, each=2),
        RANDOM.integers(60, 100, ROWS),
        np.minimum(RANDOM.normal(97, 2, ROWS).round(), 99),
        with_codes(RANDOM.integers(95, 100, ROWS), 86, 88, 90, each=4),
        with_codes(RANDOM.choice([21, 24, 28, 35, 40, 60], ROWS), 100, each=70),
        with_codes(RANDOM.normal(-40, 25, ROWS).round(), -998, -995, each=1),
        RANDOM.choice([3, 4, 5, 8, 9], ROWS, p=[0.01, 0.01, 0.01, 0.37, 0.6]),
        np.repeat([1, 2, 3, 7, 8, 9], [10, 10, 10, 70, 200, 300]),
        np.repeat([0, 1, 2, 3, 4, 5, 7, 9], [226, 190, 100, 50, 20, 10, 2, 2]),
        np.arange(ROWS) % 10 - 5,
        RANDOM.choice([1, 2, 4, 8], ROWS),
        RANDOM.integers(-1, 2, ROWS),
        RANDOM.normal(10, 5, ROWS).round(),
    ],
)
def test_a_real_reading_stays(readings):
    assert load(patients(ROWS, x=readings)).features.x.tolist() == readings.tolist()


def test_one_persons_many_visits_are_no_pile():
    person = np.append(np.zeros(20, int), np.arange(1, 101))
    table = patients(id=person).assign(age=np.where(person == 0, 77, AGE[:120]))
    assert load(table).schema["age"].piles is None


def test_keep_undoes_every_guess_about_a_column():
    stage = np.resize(["I", "II", "III"], ROWS)
    table = patients(ROWS, x=with_codes(GLUCOSE, 999, 0), stage=stage)
    cohort = load(table, keep=["x", "stage"])
    assert cohort.features.x.tolist() == table.x.tolist()
    assert (cohort.schema["x"].low, cohort.schema["x"].high) == (0, 999)
    assert (cohort.schema["stage"].ranked, cohort.notes) == ((), ())


def test_the_test_patients_change_no_guess(tmp_path):
    table = patients(ROWS, x=with_codes(GLUCOSE, 999), ward=np.resize(["a", "b"], ROWS))
    first = ruledx.run(table, target="ill", out=tmp_path / "a")
    tested = first.patients.index - 1
    table.loc[tested[:8], ["x", "ward"]] = 700, "c"
    second = ruledx.run(table, target="ill", out=tmp_path / "b")
    assert (second.rules.schema, second.rules.rules) == (first.rules.schema, first.rules.rules)
    assert second.patients.ward.iloc[0] == "other"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 2**16), st.floats(0.5, 7), st.floats(0.1, 1), st.integers(0, 1))
def test_no_smooth_measurement_has_a_code(seed, centre, spread, decimals):
    readings = np.random.default_rng(seed).lognormal(centre, spread, 120).round(decimals)
    assert not load(patients(x=readings), keep="x").features.x.isna().any()


def test_two_answers_and_a_code_are_never_a_quantity():
    cohort = load(patients(ROWS, x=RANDOM.choice([1, 2, 97], ROWS)))
    assert cohort.schema["x"].categories == ("1", "2")


def test_the_dictionary_overrides_the_codes_and_a_draft_shows_them():
    table = patients(ROWS, x=with_codes(GLUCOSE, -9, 999))
    for codes, missing in (("none", 0), ("999", 30)):
        entry = pd.DataFrame({"column": ["x"], "missing": [codes]})
        assert load(table, dictionary=entry).features.x.isna().sum() == missing
    assert ruledx.dictionary(table).set_index("column").loc["x", "missing"] == "-9; 999"


def test_the_rules_know_their_codes_in_a_plain_frame():
    table = patients(ROWS, x=with_codes(GLUCOSE + 30 * (np.arange(ROWS) % 3 == 0), 999))
    rules = ruledx.mine(table[["x", "ill"]], target="ill")
    assert rules.decide(pd.DataFrame({"x": [999.0, 190]}))[2].tolist() == [False, True]


def test_a_score_of_zero_is_a_reading():
    score = np.where(
        RANDOM.random(ROWS) < 0.7, RANDOM.integers(0, 8, ROWS), RANDOM.uniform(1, 7, ROWS)
    )
    assert load(patients(ROWS, x=score)).schema["x"].zero == "real"


def labelled(*labels):
    return patients().assign(ill=np.resize(np.array(labels, dtype=object), 120))


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ((1, 0, 9), {}),
        ((1, 0, 9), {"positive": 1}),
        ((1, 0, -1), {"positive": 1}),
        ((1, 2, 99), {"negative": 2}),
        (("positive", "negative", "Invalid"), {}),
        (("1 Yes", "0 No", "9 Unknown"), {}),
        (("(1) krank", "(2) gesund", "(9) k.A."), {"positive": "(1) krank"}),
        (("Y", "N", "U"), {"positive": "Y"}),
        (("M", "B", "Lost to follow-up"), {"positive": "M"}),
        (("M", "B", "inconclusive"), {"positive": "M"}),
        (("positiv", "negativ", "ungültig"), {"positive": "positiv"}),
        (("high", "low", "mid"), {"positive": "high", "negative": "low"}),
    ],
)
def test_an_outcome_that_is_no_result_is_left_out_and_counted(labels, options):
    cohort = load(labelled(*labels), **options)
    assert (cohort.truth.tolist(), cohort.unlabelled) == ([True, False] * 40, 40)
    assert f"'{labels[2]}' (40)" in findings(cohort, "no_result")[0].message


@pytest.mark.parametrize(
    "label", ["withdrawal seizure", "insufficient", "missing teeth", "error of refraction", "3"]
)
def test_a_label_that_only_resembles_no_result_stays(label):
    assert len(load(labelled("1", "0", label), negative="0")) == 120


def test_a_blank_outcome_may_be_named_as_a_class(tmp_path):
    table = labelled("Y", None, None)
    with pytest.raises(RuledxError, match=r'blank in 80 rows.*--negative ""'):
        load(table)
    assert load(table, negative="").truth.tolist() == [True, False, False] * 40
    rules = ruledx.mine(table, target="ill", negative="")
    assert ruledx.diagnose(rules, table, out=tmp_path / "a").results.truth.sum() == 40
    assert "truth" not in ruledx.diagnose(rules, table.assign(ill=None), out=tmp_path / "b").results


def test_a_test_file_leaves_out_what_is_no_result(tmp_path):
    train, test = labelled(1, 0, 2), labelled(1, 0, 2, 9).assign(bmi=lambda table: table.bmi + 0.1)
    run = ruledx.run(train, test=test, target="ill", positive=1, negative=0, out=tmp_path)
    assert len(run.results) == 60


@pytest.mark.parametrize(
    ("labels", "options", "joined"),
    [
        ((1, 0, 9), {"positive": 1, "negative": [0, 9]}, "'0' and '9' all count as negative"),
        (("<30", ">30", "NO"), {"positive": "<30"}, "'>30' and 'NO' all count as negative"),
        ((2, 1, 0), {"negative": 0}, "'1' and '2' all count as positive, in 80 rows"),
    ],
)
def test_joined_labels_are_reported(labels, options, joined):
    cohort = load(labelled(*labels), **options)
    assert len(cohort) == 120
    assert joined in findings(cohort, "merged_labels")[0].message


def test_a_label_on_both_sides_is_refused():
    with pytest.raises(RuledxError, match="both name '1'"):
        load(patients(), positive=1, negative=1)


def test_value_labels_may_be_named_by_their_codes(tmp_path):
    import pyreadstat

    labels = {"ill": {0: "gesund", 1: "krank", 9: "weiß nicht"}, "sex": {1: "m", 2: "w", 3: "x"}}
    table = labelled(1, 0, 9).astype({"ill": float}).assign(sex=np.arange(120) // 40 + 1.0)
    pyreadstat.write_sav(table, path := tmp_path / "t.sav", variable_value_labels=labels)
    for options in ({}, {"positive": 1}, {"negative": "gesund"}):
        cohort = load(path, missing=3, **options)
        assert (cohort.schema.outcome.positive, len(cohort)) == ("krank", 80)
        assert cohort.schema["sex"].categories == ("m", "w")


def test_a_blood_pressure_is_two_readings(tmp_path):
    high, low = RANDOM.integers(100, 180, 120), RANDOM.integers(55, 100, 120)
    table = patients(bp=["not done", *map("{} / {}".format, high[1:], low[1:], strict=True)])
    cohort = load(table)
    assert cohort.features.bp_systolic.tolist()[1:] == high[1:].tolist()
    assert cohort.features.bp_diastolic.tolist()[1:] == low[1:].tolist()
    assert cohort.left_out == {"bp": "read as two columns"}
    assert not load(table, drop="bp").features.columns.str.startswith("bp").any()
    assert load(table, dictionary=ruledx.dictionary(table)).schema.names == cohort.schema.names
    new = ruledx.diagnose(ruledx.mine(table, target="ill"), table[1:2], out=tmp_path)
    assert new.patients.bp_diastolic.tolist() == [low[1]]


@pytest.mark.parametrize(
    "cells",
    [
        [f"20/{n}" for n in (20, 25, 30, 40, 50, 70, 100, 200)],
        ["10/20", "11/21"],
        ["160/12", "80/12"],
        ["100/50", "250/50", "500/50"],
        ["70/30", "75/25"],
    ],
)
def test_other_pairs_are_no_pressure(cells):
    assert "x_systolic" not in load(patients(x=np.resize(cells, 120))).features
