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
        (RANDOM.normal(30, 6, ROWS).round(1), [99.9], 20),
        (RANDOM.integers(1, 3, ROWS), [97, 98, 99], 150),
        (RANDOM.integers(1, 6, ROWS), [7, 9], 2),
        (RANDOM.integers(0, 2, ROWS), [9], 1),
        (RANDOM.lognormal(1, 1.2, ROWS).round(1), [-1], 30),
        (RANDOM.normal(0, 8, ROWS).round(), [-999], 5),
        (RANDOM.lognormal(6, 0.8, ROWS).round(), [999], 60),
        (AGE - 10, [99], 30),
        (AGE, [300], 20),
        (AGE % 4 + 1, [9], 400),
        (GLUCOSE, [555, 990, 995], 10),
        (RANDOM.integers(0, 8, ROWS), [-3, -1], 20),
        (RANDOM.integers(0, 30, ROWS), [-9, -7, -1], 20),
    ],
)
def test_a_pile_apart_from_the_readings_is_missing_and_reported(readings, codes, each):
    cohort = load(patients(ROWS, x=with_codes(readings, *codes, each=each)))
    assert cohort.features.x.isna().tolist() == [row < len(codes) * each for row in range(ROWS)]
    assert flagged(cohort, "missing_codes") == ["x"]


@pytest.mark.parametrize(
    "readings",
    [
        with_codes(AGE, 99, each=2),
        RANDOM.integers(60, 100, ROWS),
        np.minimum(RANDOM.normal(97, 2, ROWS).round(), 99),
        RANDOM.choice([3, 4, 5, 8, 9], ROWS, p=[0.01, 0.01, 0.01, 0.37, 0.6]),
        RANDOM.choice([6, 7, 9], ROWS),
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
        (("M", "B", "inconclusive"), {"positive": "M"}),
        (("positiv", "negativ", "ungültig"), {"positive": "positiv"}),
        (("high", "low", "mid"), {"positive": "high", "negative": "low"}),
    ],
)
def test_an_outcome_that_is_no_result_is_left_out_and_counted(labels, options):
    cohort = load(labelled(*labels), **options)
    assert (cohort.truth.tolist(), cohort.unlabelled) == ([True, False] * 40, 40)
    assert f"'{labels[2]}' (40)" in findings(cohort, "no_result")[0].message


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
    table = patients(bp=["not done", *map("{} / {}".format, high[1:], low[1:])])
    cohort = load(table)
    assert cohort.features.bp_systolic.tolist()[1:] == high[1:].tolist()
    assert cohort.features.bp_diastolic.tolist()[1:] == low[1:].tolist()
    assert cohort.left_out == {"bp": "read as two columns"}
    assert not load(table, drop="bp").features.columns.str.startswith("bp").any()
    assert load(table, dictionary=ruledx.dictionary(table)).schema.names == cohort.schema.names
    new = ruledx.diagnose(ruledx.mine(table, target="ill"), table[1:2], out=tmp_path)
    assert new.patients.bp_diastolic.tolist() == [low[1]]


@pytest.mark.parametrize(
    "cells", [["20/20", "20/40", "20/200"], ["10/20", "11/21"], ["160/12", "80/12"]]
)
def test_other_pairs_are_no_pressure(cells):
    assert "x_systolic" not in load(patients(x=np.resize(cells, 120))).features
