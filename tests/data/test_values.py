import math
import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx import RuleClassifier
from ruledx.data.columns.reader import conform
from ruledx.data.load import parse_value
from ruledx.data.schema import Column, show_value
from ruledx.errors import RuledxError
from tests.data.tables import flagged, load, patients, save

RANDOM = np.random.default_rng(1)
DAYS = pd.date_range("1961-02-03", periods=120, freq="97D")


def with_cells(*cells, **options):
    """A cohort whose column x is measurements, after these first cells."""
    return load(patients(x=[*cells, *map(str, range(100 + len(cells), 340, 2))][:120]), **options)


def cycled(*cells):
    return np.resize(np.array(cells, dtype=object), 120)


@pytest.mark.parametrize(
    "text", ["", "?", "NA", "N/A", "n/a", "NaN", "NULL", "#DIV/0!", ".", "\t?"]
)
def test_missing_values(text):
    assert np.isnan(with_cells(text).features.x[1])
    assert load(patients(x=cycled("a", "b", text))).schema["x"].categories == ("a", "b")


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["None", "Mild"], ("Mild", "None")),
        (["None", "1", "2"], ("1", "2", "None")),
        (["unknown", "yes", "no"], ("no", "unknown", "yes")),
        (["-", "+", "++"], ("+", "++", "-")),
        (["-", "a", "b"], ("a", "b")),
        (["male", "Male", "MALE", "Female."], ("Female.", "Male")),
        (["Yes", "yes", "y", "1", "No", "no", "0"], ("no", "yes")),
        ([True, False, None], ("false", "true")),
        ([1.0, 0.0, None], ("0", "1")),
        ([1, 2], ("1", "2")),
        (["2,5", "10"], ("10", "2.5")),
        ([1.0, 16.0**-65], ("0", "1")),
        (["1", "1.0", "0,0"], ("0", "1")),
        (["1.000000e+00", "0.000"], ("0", "1")),
        (["20s", "30s"], ("20s", "30s")),
        ([b"a", b"b"], ("a", "b")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["007", "010", "120"], ("007", "010", "120")),
        (["<40", "40-60", ">60"], ("40-60", "<40", ">60")),
        (["1", "2", "3a", "3b"], ("1", "2", "3a", "3b")),
        (["250.01", "V57", "E909", "V45", "428"], ("250.01", "428", "E909", "V45", "V57")),
    ],
)
def test_categories(cells, categories):
    assert load(patients(x=cycled(*cells))).schema["x"].categories == categories


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "2,25", "1,234"], [1.5, 2.25, 1.234]),
        (["1.5", "1,234", "1,234,567.5"], [1.5, 1234, 1234567.5]),
        (["1.234,5", "1.234", "12"], [1234.5, 1234, 12]),
        (["1 234", "1'235", "12\xa0345,5"], [1234, 1235, 12345.5]),
        (["1e3", "−2", "+3", ".5", "１２"], [1000, -2, 3, 0.5, 12]),
        (["45%", "12.5 %", "7%"], [45, 12.5, 7]),
        ([f"{age:03}" for age in range(20, 80, 2)], list(range(20, 80, 2))),
    ],
)
def test_numbers(cells, values):
    assert load(patients(x=cycled(*cells))).features.x.tolist()[: len(values)] == values


def test_a_unit_on_every_cell_is_the_columns_unit():
    assert load(patients(x=cycled("90 mg/dL", "110 mg/dL"))).schema["x"].unit == "mg/dL"


def test_a_grade_with_one_word_is_categories_but_not_quietly():
    cohort = load(patients(x=["anaplastic"] * 5 + [*cycled("1", "2", "3")[5:]]))
    assert cohort.schema["x"].categories == ("1", "2", "3", "anaplastic")
    assert flagged(cohort, "text_in_numbers") == ["x"]


def test_a_limit_is_kept_as_typed_and_reported():
    cohort = with_cells("<5", "> 500", "not done")
    assert list(map(show_value, cohort.features.x[:2])) == ["<5", ">500"]
    assert np.isnan(cohort.features.x[3])
    assert flagged(cohort, "text_in_numbers") == ["x", "x"]
    assert "'<5' (row 1)" in cohort.notes[0].message


@pytest.mark.parametrize(
    "cell", ["12 mg", "about 7", "haemolysed", "inf", "1e999", "03.Mai", "10³", "1-2"]
)
def test_other_text_among_numbers_is_refused_until_named(cell):
    with pytest.raises(RuledxError, match=rf"'x'.*{cell}' \(row 2\).*--missing"):
        with_cells("7", cell)
    assert with_cells("7", cell, missing=cell).features.x.isna().sum() == 1
    assert "x" not in with_cells("7", cell, drop="x").features


def test_not_collected_is_missing_and_the_zero_of_sas_is_zero():
    cohort = with_cells("Not Collected", "5.397605346934028e-79", "5.4e-79")
    assert np.array_equal(cohort.features.x[:3], [np.nan, 0, 0], equal_nan=True)
    assert flagged(cohort, "text_in_numbers") == ["x"]


def test_a_numeric_code_for_a_missing_value():
    assert with_cells("-999", "-999.0", missing=-999).features.x.isna().sum() == 2


def test_a_number_that_nothing_settles_needs_the_decimal_option():
    table = patients(x=cycled("1.025", "1.010", "1.015")).drop(columns="bmi")
    assert load(save(table.to_csv(index=False))).features.x[1] == 1.025
    path = save(table.to_csv(index=False, sep=";"))
    with pytest.raises(RuledxError, match=r"line 2: '1.025' in 'x'.*--decimal"):
        load(path)
    assert load(path, decimal="point").features.x[1] == 1.025
    assert load(path, decimal="comma").features.x[1] == 1025


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("PatientID", RANDOM.permutation(9000)[:120], "identifier"),
        ("MRN", [f"{n:08}" for n in RANDOM.permutation(9000)[:120]], "identifier"),
        ("Sl. No", RANDOM.permutation(120) + 500, "identifier"),
        ("Sample code number", RANDOM.permutation(9000)[:120], "identifier"),
        ("patient_nbr", np.arange(120) // 3 * 7, "identifier"),
        ("x", np.arange(120), "serial number"),
        ("x", RANDOM.integers(10**6, 10**7, 120), "record number"),
        ("x", [f"{n:06}" for n in RANDOM.permutation(9000)[:120]], "identifier or free text"),
        ("x", RANDOM.permutation(120) + 1, "serial number"),
        ("x", RANDOM.integers(10**9, 10**10, 120), "record number"),
        ("x", [str(uuid.UUID(int=n)) for n in range(120)], "identifier or free text"),
        ("x", [f"P{n:03}" for n in range(120)], "identifier or free text"),
        ("Last Name", cycled("Smith", "Jones", "Lee"), "name"),
        ("zip_code", cycled("02139", "10001", "60601"), "identifier"),
        ("clinical_notes", cycled("Feels well", "Started insulin"), "free text"),
        ("x", [f"Seen in clinic on day {n} and well" for n in range(120)], "free text"),
        ("x", cycled(7), "constant"),
        ("x", cycled("Leeds", "leeds", None), "constant"),
        ("x", cycled(None, "NA"), "empty"),
        ("redcap_event_name", cycled("baseline", "month_6"), "REDCap bookkeeping"),
        ("visit_date", RANDOM.integers(43000, 45000, 120), "date"),
        ("x", DAYS.strftime("%Y%m%d"), "date"),
        *(
            ("x", DAYS[np.arange(120) % 7].strftime(spelling), "date")
            for spelling in [
                "%Y-%m-%d",
                "%d/%m/%Y",
                "%m/%d/%y %H:%M",
                "%d.%m.%Y",
                "%d %B %Y",
                "%b %d, %Y",
                "%d%b%Y",
                "%d-%b-%y",
                "%Y-%m",
                "%A, %B %d, %Y",
                "%Y-%m-%dT%H:%M:%SZ",
                "%Y年%m月%d日",
            ]
        ),
    ],
)
def test_what_is_no_feature_is_left_out(name, cells, reason):
    table = patients(**{name: cells})
    cohort = load(save(table.to_csv(index=False)))
    assert cohort.left_out == load(table).left_out == {name: reason}
    assert flagged(cohort, "left_out") == [name]
    assert name in load(table, keep=name.upper()).features


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("platelet_count", RANDOM.permutation(300_000)[:120] + 150_000),
        ("cell_number", np.random.default_rng(0).lognormal(13, 0.7, 120).round()),
        ("viral_load", np.exp(RANDOM.uniform(5, 18, 120)).round()),
        ("x", np.sort(RANDOM.normal(size=120))),
        ("x", RANDOM.permutation(120) + 80),
        ("age_days", RANDOM.permutation(9000)[:120] + 14000),
        ("Barthel index", RANDOM.integers(0, 100, 120)),
        ("number of visits", RANDOM.integers(0, 60, 120)),
        ("lipid", RANDOM.integers(100, 900, 120)),
        ("time", RANDOM.permutation(280)[:120]),
        ("year", RANDOM.integers(1990, 2020, 120)),
        ("admission_type_id", cycled(1, 2, 3)),
        ("drug_name", cycled("metformin", "aspirin")),
        ("vaccines_up_to_date", cycled("yes", "no")),
        ("age_group", cycled("10-19", "20-29", "30-39")),
        ("marital", cycled("married", "separated", "single")),
        ("address", cycled("urban", "rural")),
        ("x", ["<5", "7", *(f"{n} mg" for n in range(50, 168))][::-1]),
        ("ticked", cycled("x", None, None)),
        ("x", cycled("Some college but no degree", "Less than ninth grade of school")),
    ],
)
def test_a_measurement_is_kept(name, cells):
    assert load(patients(**{name: cells})).left_out == {}


def test_options_that_clash_or_leave_nothing_are_refused():
    with pytest.raises(RuledxError, match="'ill' is the outcome"):
        load(patients(), drop="ill")
    with pytest.raises(RuledxError, match="Choose one"):
        load(patients(), drop="age", keep="age")
    with pytest.raises(RuledxError, match="no column 'height' for --drop"):
        load(patients(), drop="height")
    with pytest.raises(RuledxError, match="'pain' holds categories"):
        load(patients(), zero_missing="pain")
    with pytest.raises(RuledxError, match="no column to learn from"):
        load(patients(id=range(120))[["id", "ill"]])


def test_a_bare_frame_is_typed_without_its_identifiers():
    frame = patients(name=cycled("Ann", "Bo"), one=1).set_axis(range(500, 620))
    with pytest.warns(UserWarning, match=r"Left out: name \(name\)"):
        columns = RuleClassifier().fit(frame, frame.age > 50).rules_.schema.columns
    assert [column.name for column in columns] == list(frame.columns.drop("name"))
    features = conform(frame, columns)
    assert features.index.equals(frame.index)
    pd.testing.assert_frame_equal(conform(frame.iloc[:, ::-1], columns), features)


def test_a_form_value_is_read_like_a_cell():
    number = Column("x", "number", zero="missing", unit="mg")
    texts = (" 12,5 ", "", "NA", "0", "1.234", "12 mg")
    assert [parse_value(number, text) for text in texts] == [12.5, None, None, None, 1.234, 12]
    assert parse_value(Column("x", "category", ("no", "yes")), "YES") == "yes"
    for text in ("tall", "inf", "1,234", "12 kg"):
        with pytest.raises(RuledxError, match="not a plain number"):
            parse_value(number, text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_shown_number_reads_back_exactly(number):
    assert parse_value(Column("x", "number"), show_value(number)) == number


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("0123456789.,+-eE <>%'x٣²", max_size=8))
def test_any_text_is_a_finite_number_a_missing_value_or_refused(text):
    try:
        value = parse_value(Column("x", "number"), text)
    except RuledxError:
        value = None
    assert value is None or math.isfinite(value)
