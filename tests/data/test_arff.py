import gzip

import pytest

from ruledx.errors import RuledxError
from tests.data.tables import assert_same, last_pain, load, patients, save

HEADER = """% A made-up ward
@relation ward

@attribute age numeric
@attribute bmi real
@attribute platelets integer
@attribute smoker {Yes,No}
@attribute pain {None,Mild,'Très fort'}
@attribute ill {0,1}
@data
"""
ROWS = patients().to_csv(index=False, header=False).replace("Très fort", "'Très fort'")
CLEAN = HEADER + ROWS
SPELLINGS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "upper case": CLEAN.replace("@attribute", "@ATTRIBUTE").replace("@data", "@DATA"),
    "double quotes": CLEAN.replace("'", '"'),
    "quoted names": CLEAN.replace(" pain {None,Mild,", " 'pain' { 'None' , 'Mild' , "),
    "tabs": CLEAN.replace("@attribute ", "\t@attribute\t").replace(",", " ,\t"),
    "no space before a list": CLEAN.replace(" {", "{"),
    "a title with spaces": CLEAN.replace("relation ward", "relation Ward 7"),
    "comments": CLEAN.replace("\n", " % checked\n% again\n\n"),
    "spare commas": HEADER + ROWS.replace("\n", ",\n", 5).replace(",No,", ",,No,", 9),
    "text": CLEAN.replace("{None,Mild,'Très fort'}", "STRING"),
    "fractions in an integer": CLEAN.replace("bmi real", "bmi integer"),
    "a date": HEADER.replace("@data", '@attribute seen date "yyyy-MM-dd HH:mm"\n@data')
    + ROWS.replace("\n", ',"2020-03-01 10:30"\n'),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_patients(spelling):
    assert_same(load(save(SPELLINGS[spelling], "ward.arff")))


def test_missing_values_sparse_rows_and_quotes():
    text = CLEAN.replace("Mild,", r"Mild,'Bad, \'very\'',", 1).replace("age", "'age (y)'")
    text += "?,?,2000,?,'Bad, \\'very\\'',0\n{0 54, 1 22.5, 5 1}\n"
    features = load(save(text, "ward.arff")).features
    assert features.iloc[-2].isna().tolist() == [True, True, False, True, False]
    assert last_pain(text[: text.index("{0 54")]) == "Bad, 'very'"
    assert features.iloc[-1].to_dict() == {
        "age (y)": 54,
        "bmi": 22.5,
        "platelets": 0,
        "smoker": "yes",
        "pain": "None",
    }


def test_commas_inside_quotes_stay():
    text = CLEAN.replace("Mild,", "Mild,'a,,b',", 1) + "54,22,2000,No,'a,,b',0,\n"
    assert last_pain(text) == "a,,b"


def test_listed_numbers_are_categories():
    text = CLEAN.replace("None", "1").replace("Mild", "2").replace("'Très fort'", "3")
    assert load(save(text, "ward.arff")).schema["pain"].categories == ("1", "2", "3")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER, "no rows"),
        (HEADER[:70], "line 5"),
        (CLEAN + "54,22", "line 131: the row does not have 6 values"),
        (CLEAN + "54,22,1,2000,No,Mild,0", "line 131: the row does not have 6 values"),
        (CLEAN + "54,22,2000,No,Awful,0", "line 131: a value is not among"),
        (CLEAN + "54,22,2000,No,'Mild,0", "line 131: a quote"),
        (CLEAN + "54,high,2000,No,Mild,0", r"'high' \(line 131\)"),
        (CLEAN.replace("bmi real", "bmi relational"), "line 5: the type"),
        (CLEAN.replace("bmi real", "age real"), "repeated column name"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_damage_is_refused_with_its_cause(content, message):
    with pytest.raises(RuledxError, match=message):
        load(save(content, "ward.arff"))
