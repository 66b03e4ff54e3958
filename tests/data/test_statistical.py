"""Files of SPSS, Stata and SAS."""

import struct
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from ruledx.data.io.source import read_table
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from tests.data.tables import assert_same, load, patients, save

WRITERS = {
    "plain.sav": pyreadstat.write_sav,
    "compressed.sav": partial(pyreadstat.write_sav, row_compress=True),
    "table.zsav": partial(pyreadstat.write_sav, compress=True),
    "table.por": pyreadstat.write_por,
    "new.dta": pyreadstat.write_dta,
    "old.dta": partial(pyreadstat.write_dta, version=10),
    "table.sas7bdat": pyreadstat.write_sas7bdat,
    "v5.xpt": partial(pyreadstat.write_xport, file_format_version=5),
    "v8.xpt": pyreadstat.write_xport,
}
# The older formats take only short names in capitals, and ASCII.
TABLE = patients().replace("Très fort", "Severe").rename(columns=lambda name: name[:8].upper())


def write(name, table=TABLE, **options):
    WRITERS[name](table, name, **options)
    return name


def with_labels(codes, labels, name="plain.sav", **options):
    table = TABLE.assign(X=np.resize(codes, len(TABLE)))
    return write(name, table, variable_value_labels={"X": labels}, **options)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_patients_of_its_csv(name):
    table = TABLE.assign(BMI=TABLE.BMI.mask(TABLE.AGE > 70), PAIN=TABLE.PAIN.replace("Mild", ""))
    expected = load(save(table.to_csv(index=False)))
    for path in (write(name, table), save(Path(name).read_bytes(), "misnamed.csv")):
        assert_same(load(path), expected)
        assert load(path).features.BMI.dropna().tolist() == table.BMI.dropna().tolist()


def test_statas_32_bit_numbers_keep_their_digits():
    TABLE.astype({"BMI": "float32", "AGE": "int8"}).to_stata("table.dta", write_index=False)
    assert load("table.dta").features.BMI.tolist() == TABLE.BMI.tolist()


@pytest.mark.parametrize("name", WRITERS)
def test_variable_labels_are_meanings_unless_the_dictionary_has_one(name):
    labels = {"AGE": "Age at entry", "BMI": "Index", "PAIN": "pain", "ILL": "Heart failure"}
    dictionary = save("column,meaning,unit\nAGE,,years\nBMI,Body mass index,", "dictionary.csv")
    schema = load(write(name, column_labels=labels), dictionary=dictionary).schema
    meanings = [column.meaning for column in schema.columns]
    assert meanings == ["Age at entry", "Body mass index", "", "", ""]
    assert schema.outcome.condition == load(name).schema.outcome.condition == "Heart failure"


@pytest.mark.parametrize("name", ["plain.sav", "new.dta", "old.dta"])
@pytest.mark.parametrize(
    ("codes", "labels", "categories"),
    [
        ([1, 2], {1: "Male", 2: "Female", 3: "Other"}, ("Female", "Male")),
        ([1, 2, 3], {1: "Male", 2: "Female"}, ("3", "Female", "Male")),
        ([1, 2, 8, 9], {1: "Yes", 2: "No", 9: "Refused"}, ("8", "no", "Refused", "yes")),
        ([1, 2, 3], {1: "Low", 2: "low", 3: "High"}, ("High", "Low (1)", "low (2)")),
        ([1, 2, 3], {1: "<5", 2: "5", 3: ">5"}, ("5", "<5", ">5")),
    ],
    ids=str,
)
def test_value_labels_are_categories(codes, labels, categories, name):
    assert load(with_labels(codes, labels, name)).schema["X"].categories == categories


def test_labels_of_text():
    path = with_labels(["M", "F", ""], {"M": "Male", "F": "Female"})
    assert load(path).features.X[:3].tolist() == ["Male", "Female", np.nan]


@pytest.mark.parametrize(
    ("codes", "labels", "missing"),
    [
        ([*range(50, 90), 999], {999: "verweigert"}, [999]),
        ([0, 1, 2, 3, -1, -8, -9], {-1: "skipped", -8: "unsure", -9: "no reply"}, [-1, -8, -9]),
        ([0, *range(50, 90)], {0: "Not measured"}, [0]),
        ([0, *range(5, 40)], {0: "None"}, []),
        ([*range(50, 90), 99], {99: "99 or older"}, []),
        (range(1, 4), {1: "Low", 3: "High"}, []),
        (range(1, 6), {1: "Never", 3: "Sometimes", 5: "Always"}, []),
        (range(1, 10), {1: "Never", 9: "Always"}, []),
        (range(-3, 4), {-3: "Worse", 0: "Same", 3: "Better"}, []),
        ([*range(11), 99], {0: "No pain", 10: "Worst pain", 99: "Asleep"}, [99]),
    ],
    ids=str,
)
def test_a_partly_labelled_measurement_stays_a_number(codes, labels, missing):
    cohort = load(with_labels(list(codes)[::-1], labels))
    assert cohort.schema["X"].kind == "number"
    assert set(cohort.features.X.dropna()) == set(codes) - set(missing)
    assert ("value_labels" in [note.kind for note in cohort.notes]) == bool(missing)


def test_the_dictionary_overrides_labels_and_may_use_codes():
    def read(path, field, text):
        return load(path, dictionary=pd.DataFrame({"column": ["X"], field: [text]}))

    path = with_labels([*range(50, 90, 2), 999], {999: "Refused"})
    assert read(path, "missing", "none").features.X.max() == 999
    path = with_labels([1, 2, 3], {1: "Low", 2: "Medium", 3: "High"})
    assert read(path, "missing", "3").schema["X"].categories == ("Low", "Medium")
    assert read(path, "order", "1; 2; High").schema["X"].order == ("Low", "Medium", "High")


def test_labels_keep_their_codes():
    path = with_labels([1, 2, 3, np.nan], {1: "Male", 2: "Female"})
    cells = read_table(path, TableOptions(), []).take(np.arange(4)).columns["X"]
    assert cells.label_codes == {"Male": "1", "Female": "2"}
    assert cells.as_codes().raw.to_pylist() == ["1", "2", "3", None]


@pytest.mark.parametrize(
    ("name", "codes", "declared"),
    [
        ("plain.sav", [5, 6, 7, 8], {"missing_ranges": {"X": [7, 8]}}),
        ("table.zsav", [5, 6, 7, 8], {"missing_ranges": {"X": [{"lo": 6.5, "hi": 20}]}}),
        ("plain.sav", ["a", "b", "x", "y"], {"missing_ranges": {"X": ["x", "y"]}}),
        ("new.dta", [5, 6, "a", "z"], {"missing_user_values": {"X": ["a", "z"]}}),
        ("table.sas7bdat", [5, 6, "A", "Z"], {"missing_user_values": {"X": ["A", "Z"]}}),
    ],
)
def test_declared_missing_values_are_missing(name, codes, declared):
    values = load(write(name, TABLE.assign(X=codes * 30), **declared)).features.X
    assert values.isna().tolist() == [False, False, True, True] * 30


@pytest.mark.parametrize(
    ("name", "shown", "number"),
    [
        *(("plain.sav", each, 13_797_216_000) for each in ("EDATE10", "DATETIME20", "MOYR8")),
        *(("new.dta", each, 21_915) for each in ("%td", "%tdnn/dd/CCYY")),
        ("new.dta", "%tc", 21_915 * 86_400_000),
        ("new.dta", "%tm", 720),
        *(("table.sas7bdat", each, 21_915) for each in ("DATE9.", "MONYY7.", "YYMMDD10.")),
        ("v8.xpt", "DATETIME20.", 21_915 * 86_400),
    ],
)
def test_dates_are_left_out(name, shown, number):
    table = TABLE.assign(
        X=[number, np.nan, 1e14, *(number + number * n // 9999 for n in range(117))]
    )
    assert load(write(name, table, variable_format={"X": shown})).left_out == {"X": "date"}
    assert read_table(name, TableOptions(), []).columns["X"].raw[0].as_py() == "2020-01-01"


@pytest.mark.parametrize("shown", ["MTIME8", "DTIME11", "TIME8"])
def test_an_spss_duration_is_a_number_of_seconds(shown):
    seconds = np.random.default_rng(0).integers(100_000, 999_999, 120)
    cohort = load(write("plain.sav", TABLE.assign(X=seconds), variable_format={"X": shown}))
    assert (cohort.features.X.tolist(), cohort.schema["X"].unit) == (seconds.tolist(), "seconds")


def test_the_declared_level_of_measurement_is_used():
    table = TABLE.assign(X=[1, 2, 3, 4] * 30, Y=[1, 2, 3] * 40, Z=[1, 2, 3, 4] * 30)
    measures = {"X": "nominal", "Y": "ordinal", "Z": "scale", "AGE": "nominal"}
    labels = {"Y": {1: "walks", 2: "sits", 3: "lies"}}
    path = write("plain.sav", table, variable_measure=measures, variable_value_labels=labels)
    schema = load(path).schema
    assert (schema["X"].categories, schema["X"].ranked) == (("1", "2", "3", "4"), ())
    assert schema["Y"].ranked == ("walks", "sits", "lies")
    assert schema["Z"].kind == schema["AGE"].kind == "number"


def test_a_sas_catalog_beside_the_table_gives_the_labels(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    table = TABLE.assign(X=[1, 2] * 60, Y=["M", "F"] * 60)
    path = write("table.sas7bdat", table, variable_format={"X": "SEX8.", "Y": "$SEX"})
    alone = load(path)
    save(b"damaged", "table.sas7bcat")
    with pytest.raises(RuledxError, match=r"The catalog of table\.sas7bdat cannot be read"):
        load(path)
    # Only SAS itself writes a catalog. pyreadstat ends the name of each format with a point.
    catalog = SimpleNamespace(
        value_labels={"SEX.": {1.0: "Male", 2.0: "Female"}, "$SEX.": {"M": "Man", "F": "Woman"}}
    )
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))
    assert load(path).schema["X"].categories == ("Female", "Male")
    assert load(path).schema["Y"].categories == ("Man", "Woman")
    assert load(path).sha256 != alone.sha256


def test_another_encoding_is_read_when_named():
    data = Path(write("v5.xpt")).read_bytes().replace(b"Severe", "Sévère".encode("cp1252"))
    with pytest.raises(RuledxError, match="--encoding"):
        load(save(data))
    assert "Sévère" in load(save(data), encoding="cp1252").schema["PAIN"].categories


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_off_is_never_a_shorter_table(name):
    data = Path(write(name)).read_bytes()
    for size in range(21, len(data), 7 * len(data) // 99):
        try:
            assert len(load(save(data[:size], name))) == len(TABLE)
        except RuledxError as error:
            assert name in str(error)


def test_a_header_that_crashes_the_library_is_refused():
    data = bytearray(Path(with_labels([1, 2], {1: "Male", 2: "Female"})).read_bytes())
    data[212] = 127  # the second variable claims a label that it does not have
    with pytest.raises(RuledxError, match="damaged"):
        load(save(bytes(data)))


def test_a_transport_file_of_several_tables_is_refused():
    data = Path(write("v5.xpt")).read_bytes()
    with pytest.raises(RuledxError, match="several tables"):
        load(save(data + data[240:]))


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        ({}, 6_000_000, "5,000,000 rows"),
        ({f"X{n}": 1 for n in range(30)}, 4_000_000, "100,000,000 cells"),
        ({"X": "x" * 250}, 4_000_000, "unpacked, is 1,164 MB"),
    ],
)
def test_the_size_that_a_header_names_is_refused(columns, rows, message):
    data = bytearray(Path(write("compressed.sav", TABLE.assign(**columns))).read_bytes())
    data[80:84] = struct.pack("<i", rows)
    with pytest.raises(RuledxError, match=message):
        load(save(bytes(data)))


def test_pyreadstat_loads_only_when_used():
    code = (
        "import sys; from ruledx.data import load, options;"
        "load.load_cohort(None, options.TableOptions()); sys.exit('pyreadstat' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
