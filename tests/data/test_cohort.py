import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from ruledx.data.checks.check import outside_range
from ruledx.data.cohort import patient_values
from ruledx.data.load import load_cohort, load_patients
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from tests.data.tables import findings, load, patients, save


def labelled(*labels):
    return patients().assign(ill=np.resize(np.array(labels, dtype=object), 120))


def further(source, train=None, need_truth=False, **options):
    schema = (train or load(patients())).schema
    return load_patients(source, schema, TableOptions(**options), need_truth=need_truth)


def test_the_demo_cohort():
    cohort = load_cohort(None, TableOptions())
    assert (len(cohort), cohort.truth.sum(), len(cohort.schema.names)) == (5018, 994, 13)
    assert cohort.features.waist.isna().sum() == 265
    assert cohort.schema.outcome.condition == "diabetes"
    assert all(column.meaning for column in cohort.schema.columns)


@pytest.mark.parametrize(
    ("positive", "negative"),
    [("1", "0"), ("Yes", "No"), ("TRUE", "FALSE"), ("Positive", "Negative"), ("Y", "N")],
)
def test_plain_outcomes_need_no_option(positive, negative):
    cohort = load(labelled(negative, positive, positive, f" {positive.swapcase()}\t"))
    assert (cohort.schema.outcome.positive, cohort.schema.outcome.negative) == (positive, negative)
    assert cohort.truth[:4].tolist() == [False, True, True, True]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ((1, 2, 2), {}, r"'1' \(40\) and '2' \(80\).*--positive"),
        ((0, 1, 2), {}, "--positive"),
        (("M", "B"), {"positive": "X"}, "but not 'X'"),
        (("M", "B"), {"positive": ["M", "B"]}, "only one class"),
        ((1, None), {}, "only one class"),
        ((None,), {}, "is empty"),
        (range(120), {}, "too many for an outcome"),
    ],
)
def test_other_outcomes_are_refused_with_their_labels(labels, options, message):
    with pytest.raises(RuledxError, match=message):
        load(labelled(*labels), **options)


def test_several_positives_make_one_class():
    cohort = load(labelled(0.0, 1.0, 2.0), positive=[2, "1.0"])
    assert cohort.truth[:3].tolist() == [False, True, True]
    assert cohort.schema.outcome.positive == "1 or 2"


def test_rows_with_no_outcome_are_left_out_and_counted():
    cohort = load(labelled("ckd", None, "None", "?", "Unknown", "ckd"), positive="CKD")
    assert cohort.features.index[:3].tolist() == [1, 3, 6]
    assert cohort.schema.outcome.negative == "None"
    assert "60 rows" in findings(cohort, "unlabelled")[0].message


def test_ids_label_the_patients():
    ids = ["007", "007", "007#2", None, "12.0", *range(100, 215)]
    cohort = load(patients(chart=ids), id="CHART")
    assert cohort.features.index[:5].tolist() == ["007", "007#2", "007#2#2", "row 4", "12"]
    assert cohort.groups[0] == cohort.groups[1] != cohort.groups[2]
    assert load(patients(key=range(7, 127)).set_index("key"), id="key").features.index[0] == "7"


def test_one_new_patient_is_read_by_the_training_types():
    cohort = further(save("PAIN;Smoker;extra;platelets;bmi;age\nmild;1;x;;22,5;7\n"))
    values = {"age": 7, "bmi": 22.5, "platelets": None, "smoker": "yes", "pain": "Mild"}
    assert list(patient_values(cohort.features)) == [("1", values)]
    assert cohort.truth is None


def test_a_unit_unknown_in_training_is_refused():
    with pytest.raises(RuledxError, match="'6 months'"):
        further(patients(1).assign(age="6 months"))


def test_a_last_patient_with_only_a_name_is_kept():
    path = save("name,age,bmi,platelets,smoker,pain\nAnn Lee,50,22,1900,No,None\nBo Diaz,,,,,\n")
    assert further(path, id="name").features.index.tolist() == ["Ann Lee", "Bo Diaz"]


def test_a_table_of_one_column():
    train = load(patients()[["bmi", "ill"]])
    assert further(save("bmi\n22.5\n31\n"), train).features.bmi.tolist() == [22.5, 31]


def test_new_patients_take_the_training_missing_values_and_codes():
    train = load(patients(ward=["007", "012"] * 60), zero_missing="age", missing="-9")
    new = further(patients(2, ward=[7, 12]).assign(age=[0, -9]), train)
    assert new.features.age.isna().all()
    assert new.features.ward.tolist() == ["007", "012"]


def test_every_missing_column_is_named():
    with pytest.raises(RuledxError, match=r"lacks 2 columns.*'age' and 'pain'"):
        further(patients().drop(columns=["age", "pain"]))


def test_values_unlike_the_training_rows_are_pointed_out():
    new = further(patients(3).assign(age=[50, 19, None], pain=["Mild", "Awful", None]))
    outside = outside_range(new.features, new.schema)
    assert outside.age.tolist() == outside.pain.tolist() == [False, True, False]
    assert "pain has other values in 1 row, first at row 2" in new.notes[0].message
    assert "'Awful' in 5 rows" in further(patients(5).assign(pain="Awful")).notes[0].message


def test_a_patient_without_an_outcome_is_diagnosed_but_not_tested():
    table = labelled("yes", "no", None)
    assert (len(further(table)), further(table).truth) == (120, None)
    tested = further(table, need_truth=True)
    assert (tested.truth[:2].tolist(), tested.unlabelled) == ([True, False], 40)
    with pytest.raises(RuledxError, match="'maybe' at row 2"):
        further(labelled(1, "maybe"), need_truth=True)
    with pytest.raises(RuledxError, match="no column 'ill'"):
        further(table.drop(columns="ill"), need_truth=True)


def test_a_subgroup_need_not_be_a_feature():
    cohort = load(patients(), subgroup=["Pain", "age"], drop="pain").take([0, 5])
    assert cohort.subgroups.to_dict("list") == patients().loc[[0, 5], ["pain", "age"]].to_dict(
        "list"
    )


def test_the_dictionary_gives_meanings_units_and_types():
    path = save(
        "column,meaning,unit,type\nILL,heart failure,,\nNa,sodium,mmol/L,\n"
        "ecg,resting ECG,,category\nelsewhere,not in this table,,\n"
    )
    schema = load(patients(Na=[135, 140] * 60, ecg=[1, 2, 3] * 40), dictionary=path).schema
    assert schema.outcome.condition == "heart failure"
    assert (schema["Na"].meaning, schema["Na"].unit) == ("sodium", "mmol/L")
    assert schema["ecg"].categories == ("1", "2", "3")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nage,years\n", "not a data dictionary"),
        ("column,meaning\nheight,how tall\n", "none of which"),
        ("column,meaning\nage,one\nAge,two\n", "two rows for 'Age'"),
    ],
)
def test_a_wrong_dictionary_is_refused(content, message):
    with pytest.raises(RuledxError, match=message):
        load(patients(), dictionary=save(content))


def test_reading_loads_no_machine_learning_library():
    code = (
        "import sys; from ruledx.data import balance, load, options, split;"
        "from ruledx.data.checks.check import check;"
        "check(*split.split(load.load_cohort(None, options.TableOptions()), seed=0));"
        "print(*{'sklearn', 'scipy', 'imblearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_select_and_take():
    cohort = load(patients())
    part = cohort.take(cohort.truth).select(["pain", "age"])
    assert part.schema.names == ["pain", "age"]
    pd.testing.assert_frame_equal(part.features, cohort.features.iloc[::3][["pain", "age"]])
