import csv
import gzip
import lzma
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ruledx.data.io.table import MAX_BYTES, MAX_ROWS
from ruledx.errors import RuledxError
from tests.data.tables import assert_same, last_pain, load, patients, save

CLEAN = patients().to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


def with_row(text, at=9):
    """The clean file with `text` on line `at + 2`."""
    return lines(HEADER, *ROWS[:at], text, *ROWS[at + 1 :])


SPELLINGS = {
    "semicolons": patients().to_csv(index=False, sep=";"),
    "decimal commas": patients().to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": patients().to_csv(index=False, decimal=","),
    "tabs": patients().to_csv(index=False, sep="\t"),
    "bars": patients().to_csv(index=False, sep="|"),
    "spaces": patients().to_csv(index=False, sep=" "),
    "aligned with spaces": patients().to_csv(index=False, sep=" ").replace("0 ", "0    "),
    "all quoted": patients().to_csv(index=False, quoting=csv.QUOTE_ALL),
    "quoted and spaced": patients().to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "stray white space": CLEAN.replace(",", " ,\t"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 20),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "cp1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("è", "e\u0300", 5),
    "title": lines("Ward 7, spring audit", "", CLEAN),
    "padded title": lines("Ward 7,,,,,", ",,,,,", CLEAN),
    "export details": lines("Outcome:,ill", "Rows:,120", CLEAN),
    "separator hint": lines("sep=;", CLEAN.replace(",", ";")),
    "group names": lines("Body,Body,Blood,History,History,Ill", CLEAN),
    "units": lines(HEADER, "years,kg/m2,10^9/L,,,", *ROWS),
    "a key to the codes": lines(HEADER, ',,,,,"0 = no, 1 = yes"', *ROWS),
    "dashes for units": lines(HEADER, "-,-,-,,,", *ROWS),
    "empty rows": lines(HEADER, "", *ROWS[:5], ",,,,,", "  ", " , , , , , ", *ROWS[5:], ",,,,,"),
    "empty columns": CLEAN.replace("\n", ",,,\n"),
    "separator after the header": lines(HEADER + ",", *ROWS),
    "separator after the rows": lines(HEADER, *(row + "," for row in ROWS)),
    "separator after some rows": lines(HEADER, *ROWS[:9], *(row + "," for row in ROWS[9:])),
    "header repeated": lines(HEADER, *ROWS[:50], HEADER, *ROWS[50:]),
    "totals": CLEAN + lines("Mean,27,3000,,,0.33", "Max,35,4490,,,1", "Total,3240,360000,,,40"),
    "footnotes": CLEAN + lines("", "Source: ward 7, Leeds, 2020", "(120 rows)"),
    "code fence": lines("```csv", CLEAN, "```"),
    "a row in quotes": with_row(f'"{ROWS[9]}"'),
    "every row in quotes": lines(*(f'"{row}"' for row in (HEADER, *ROWS))),
    "R row names, and a space after each line": patients()
    .to_csv(index_label=False, sep=" ")
    .replace("\n", " \n"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "gzip in two parts": gzip.compress(CLEAN[:99].encode()) + gzip.compress(CLEAN[99:].encode()),
    "pandas index": patients().to_csv(),
    "R row names": lines(HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS, 1))),
    "columns reversed": patients().iloc[:, ::-1].to_csv(index=False),
    "letter case": CLEAN.replace("Yes", "YES", 30)
    .replace("No,", "no,", 9)
    .replace("Mild", "MILD", 4),
    "thousands": patients()
    .assign(platelets=lambda t: t.platelets.map("{:,}".format))
    .to_csv(index=False),
    "european thousands": patients()
    .assign(platelets=lambda t: t.platelets.map("{:_}".format).str.replace("_", "."))
    .to_csv(index=False, sep=";", decimal=","),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_patients(spelling):
    cohort = load(save(SPELLINGS[spelling]))
    assert_same(cohort)
    assert cohort.unlabelled == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (lines(*ROWS), "no header"),
        (CLEAN.replace("bmi", "age ", 1), "repeated column name: 'age'"),
        (with_row("54,22.1,2000,No,0"), "line 11"),
        (with_row("54,22,1,2000,No,Mild,0"), "line 11"),
        (with_row("P7"), "line 11"),
        (CLEAN + "54,22", "line 122"),
        (with_row('54,22.1,2000,No,"Mild,0'), "line 11.*quotation mark"),
        (with_row(f'"{ROWS[9]}",,,,,'), "line 11.*first cell"),
        (with_row(ROWS[9].replace(",", ";")), "line 11"),
        (with_row("54,22,1,2000,No,Mild,0").replace("ill", "ill,"), "line 11"),
        (lzma.compress(CLEAN.encode()), "Unpack"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "R data file"),
        (gzip.compress(b"X\n\0\0\0\3"), "R data file"),
        (gzip.compress(gzip.compress(CLEAN.encode())), "Unpack"),
        (gzip.compress(CLEAN.encode())[:-200], "cut off"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), "damaged"),
        (lines(HEADER, *(row.replace(".", ",") for row in ROWS)), "lines 2, 3"),
        (lines("id,bmi,ill", *(f"P{n},22,5,{n % 2}" for n in range(50))), "lines 2, 3"),
        (lines(HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS)), "54,22"), "line 122:"),
        (with_row("54,22.1,2000,No,Mild,5,0").replace("ill", "ill,"), "line 11"),
        (with_row("54,,22.1,2000,No,Mild,0").replace("ill", "ill,"), "line 11"),
        (patients().to_json(orient="records"), "not CSV"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"PAR1 cut off PAR1", "Parquet"),
        (bytes(range(256)) * 9, "not CSV"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_damage_is_refused_with_its_cause(content, message):
    with pytest.raises(RuledxError, match=message):
        load(save(content))


def test_lines_are_counted_past_a_cell_with_a_line_break():
    rows = ['54,22.1,2000,No,"Very\nbad",0', *ROWS[:20], "54,high,2000,No,Mild,0"]
    with pytest.raises(RuledxError, match=r"'high' \(line 24\)"):
        load(save(lines(HEADER, *rows)))


def test_an_unclosed_quote_is_found_in_a_long_file():
    text = lines(HEADER, *ROWS * 2, '54,22.1,2000,No,Mild,"0', "", *ROWS * 7000)
    with pytest.raises(RuledxError, match=r"line 242: a quotation mark"):
        load(save(text))


def test_spaces_inside_quotes_are_kept():
    text = lines(HEADER, *ROWS, '54, 22.1, 2000, No, "Bad, ""very"" bad", 0')
    assert last_pain(text) == 'Bad, "very" bad'


def test_a_missing_file_or_column_is_named():
    with pytest.raises(RuledxError, match=r"nothing\.csv does not exist"):
        load("nothing.csv")
    with pytest.raises(RuledxError, match="not a file"):
        load(Path())
    with pytest.raises(RuledxError, match=r"no column 'il' for --target. Did you mean 'ill'"):
        load(save(CLEAN), "il")
    with pytest.raises(RuledxError, match=r"--target. Its columns are 'age'"):
        load(save(CLEAN), None)


def test_names_may_hold_any_punctuation_or_script():
    names = ["Возраст", 'BMI [kg/m²], "adj"', "血小板; 10^9", "=smoker?", "{{ pain }}", "Ïll"]
    cohort = load(save(patients().set_axis(names, axis=1).to_csv(index=False)), "ïLL")
    assert cohort.schema.names == names[:-1]
    assert cohort.schema.outcome.name == "Ïll"


EXPORTS = {
    "cp1251": ("Возраст", "Курение", "Сильная", "Слабая"),
    "koi8-r": ("Возраст", "Курение", "Сильная", "Слабая"),
    "cp1250": ("Płeć", "Ciśnienie", "średni", "słaby"),
    "gbk": ("年龄", "吸烟", "重度", "轻度"),
    "gb18030": ("年龄", "吸烟㖞", "重度", "轻度"),
    "big5": ("年齡", "吸菸", "重度", "輕度"),
    "cp1252": ("Âge", "Fumée", "Très fort", "Léger"),
    "cp1254": ("Yaş", "Sigara içen", "Şiddetli ağrı çekiyor", "Hafif ağrı"),
    "cp1253": ("Ηλικία", "Καπνιστής", "Έντονος πόνος", "Ήπιος"),
    "cp932": ("年齢", "喫煙者", "激しい痛みがあります", "軽度の頭痛です"),
    "cp949": ("나이", "흡연자", "심한 통증", "가벼운 통증"),
    "cp1255": ("גיל המטופל", "מעשן", "כאבים חזקים מאוד", "כאבים קלים"),
    "cp1256": ("العمر", "مدخن", "ألم شديد", "ألم خفيف"),
    "utf-8": ("Âge", "Курение", "重度", "słaby"),
    "utf-16-be": ("Âge", "Курение", "重度", "słaby"),
    "utf-32": ("Âge", "Курение", "重度", "słaby"),
}
PLAIN = patients().replace("Très fort", "Severe")


@pytest.mark.parametrize("rows", [9, 120])
@pytest.mark.parametrize("where", ["headings", "cells", "both"])
@pytest.mark.parametrize("encoding", EXPORTS)
def test_the_encoding_is_detected(encoding, where, rows):
    age, smoker, severe, mild = EXPORTS[encoding]
    table = PLAIN[:rows]
    if where != "cells":
        table = table.rename(columns={"age": age, "smoker": smoker})
    if where != "headings":
        table = table.assign(pain=np.resize([severe, mild], rows))
    cohort = load(save(table.to_csv(index=False).encode(encoding)))
    pd.testing.assert_frame_equal(cohort.features, load(table).features)
    assert [note.kind for note in cohort.notes] == ([] if "utf" in encoding else ["encoding"])


@pytest.mark.parametrize("line_end", ["\n", "\r"])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        *((encoding, words[2]) for encoding, words in EXPORTS.items() if encoding != "cp932"),
        *((each, word) for each in ("cp1252", "utf-8") for word in ("é", "µmol", "°", "37°C")),
    ],
)
def test_one_cell_at_the_end_of_a_long_file_shows_the_encoding(encoding, word, line_end):
    text = PLAIN.to_csv(index=False) + "54,22.1,2000,No,Mild,0\n" * 15_000 + f"9,9,9,No,{word},1\n"
    assert last_pain(text.replace("\n", line_end).encode(encoding)) == word


def test_a_named_encoding_is_used_as_it_is():
    path = save(CLEAN.encode("cp1252"))
    assert "Trиs fort" in load(path, encoding="cp1251").schema["pain"].categories
    with pytest.raises(RuledxError, match="cannot be read as utf-8"):
        load(path, encoding="utf-8")


def test_another_code_page_is_read_when_named():
    path = save(CLEAN.replace("Très fort", "Έντονος").encode("cp1253"))
    assert "--encoding" in load(path).notes[0].message
    assert "Έντονος" in load(path, encoding="cp1253").schema["pain"].categories


def test_a_target_lost_to_another_code_page_points_to_the_encoding():
    path = save(CLEAN.replace("Très", "Very").replace(",ill", ",Έκβαση").encode("cp737"))
    with pytest.raises(RuledxError, match="--encoding"):
        load(path, "Έκβαση")


@pytest.mark.parametrize("form", ["xlsx", "csv"])
def test_the_heading_above_tells_a_repeated_name_apart(form):
    book = openpyxl.Workbook()
    book.active.append(["Patient", "CT", None, "Ultrasound", None, "ill"])
    book.active.append(
        ["age", "size", "border", "size", "border", None if form == "xlsx" else "ill"]
    )
    for row in patients().itertuples():
        book.active.append([row.age, row.bmi, row.pain, row.platelets, row.smoker, row.ill])
    with Path("book.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(book.active.values)
    for cells in ("B1:C1", "D1:E1", "F1:F2"):
        book.active.merge_cells(cells)
    book.save("book.xlsx")
    cohort = load(f"book.{form}")
    assert cohort.schema.names[1:] == [
        "CT size",
        "CT border",
        "Ultrasound size",
        "Ultrasound border",
    ]
    assert cohort.features["CT size"].tolist() == patients().bmi.tolist()


def test_a_last_patient_is_not_taken_for_a_total():
    table = patients().assign(pain=["Partial", "Total"] * 60)[["pain", "age", "ill"]]
    assert len(load(save(table.to_csv(index=False)))) == 120


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize(("separator", "decimal"), [" .", "\t.", ",.", ";,", " ,"])
@pytest.mark.parametrize(
    "names", [range(120), range(900, 60, -7), [f"GSM{n * 37 % 120}" for n in range(120)]]
)
def test_the_row_names_that_r_writes(names, separator, decimal, quoting):
    table = patients().set_axis(map(str, names))
    text = table.to_csv(index_label=False, sep=separator, decimal=decimal, quoting=quoting)
    cohort = load(save(text))
    assert_same(cohort)
    assert [note.kind for note in cohort.notes] == ["row_names"]


def test_row_names_and_spaces_need_no_target_to_be_recognised():
    with pytest.raises(RuledxError, match="Its columns are 'Unnamed: 0', 'age'"):
        load(save(patients().to_csv(index_label=False, sep=" ")), None)


@pytest.mark.parametrize("form", ["xlsx", "csv"])
@pytest.mark.parametrize(
    "cells",
    [
        {"H11": 1},
        {"H122": 0, "K4": 33.5},
        {"H5": "ask Dr Lee", "H6": 1, "J130": "checked on Monday"},
        {"A9": "moved away", "A125": "x"},
        {"J3": "Mean age", "K3": 49.5, "J4": "Ill", "K4": 40},
    ],
    ids=str,
)
def test_cells_beside_the_table_are_reported(cells, form):
    with pd.ExcelWriter("book.xlsx") as book:
        patients().to_excel(book, sheet_name="Data", index=False, startrow=1, startcol=1)
        for place, value in cells.items():
            book.sheets["Data"][place] = value
    with Path("book.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(openpyxl.load_workbook("book.xlsx").active.values)
    cohort = load(f"book.{form}")
    assert_same(cohort)
    assert cohort.unlabelled == 0
    (note,) = cohort.notes
    assert note.kind == "stray_cells"
    assert all(place[1:] in note.message for place in cells)


def test_a_workbook_with_a_title_and_notes():
    with pd.ExcelWriter("book.xlsx") as book:
        codes = pd.DataFrame({"Variable": ["age", "bmi", "ill"], "Meaning": ["a", "b", "c"]})
        codes.to_excel(book, sheet_name="Codes", index=False)
        patients().to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Ward 7"
        book.sheets["Data"]["B125"] = "Total"
    assert_same(load("book.xlsx"))


def test_sheets_that_are_alike_need_choosing():
    with pd.ExcelWriter("book.xlsx") as book:
        patients(60).to_excel(book, sheet_name="2023", index=False)
        patients().to_excel(book, sheet_name="Spring", index=False)
    assert_same(load("book.xlsx", sheet="spring"))
    with pytest.raises(RuledxError, match=r"'2023' and 'Spring'. Choose one with --sheet"):
        load("book.xlsx")
    with pytest.raises(RuledxError, match="no sheet 'Fall'"):
        load("book.xlsx", sheet="Fall")


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(str),
        lambda table: table.astype(object),
        lambda table: table.astype({"bmi": "float32", "pain": "category", "ill": bool}),
        lambda table: table.assign(bmi=[Decimal(str(value)) for value in table.bmi]),
        lambda table: table.assign(seen=pd.date_range("2020", periods=120, tz="Europe/Paris")),
        lambda table: table.assign(seen=pd.period_range("2020", periods=120, freq="M")),
    ],
)
def test_data_frames_and_parquet_of_any_dtypes(change):
    table = change(patients())
    before = table.copy()
    assert_same(load(table, zero_missing="age"))
    pd.testing.assert_frame_equal(table, before)
    table.to_parquet("table.parquet")
    assert_same(load("table.parquet"))


def test_column_names_need_not_be_text():
    table = patients().set_axis(range(6), axis=1)
    assert load(table, 5).schema.names == ["0", "1", "2", "3", "4"]
    assert load(save(table.to_csv(index=False)), 5).schema.names == ["0", "1", "2", "3", "4"]


def test_the_hash_of_a_data_frame_follows_its_content():
    table = patients()
    others = [table.assign(bmi=table.bmi + 1), table.replace("Mild", "Slight"), table[::-1]]
    assert load(table).sha256 == load(patients()).sha256
    assert len({load(each).sha256 for each in [table, *others]}) == 4


def test_a_file_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 10**6)
    with pytest.raises(RuledxError, match="1,001 MB; the limit is 1,000 MB"):
        load("huge.csv")


def test_the_limits_apply_to_gzip_unpacked():
    with pytest.raises(RuledxError, match="unpacked, is more than the limit of 1,000 MB"):
        load(save(gzip.compress(bytes(10**7)) * 10_000, "huge.csv.gz"))
    with pytest.raises(RuledxError, match="limit of 5,000,000 rows"):
        load(save(gzip.compress(b"a,ill\n" + b"1,0\n" * (MAX_ROWS + 1)), "long.csv.gz"))


def test_too_many_rows_or_columns_are_refused():
    with pytest.raises(RuledxError, match="limit of 5,000,000 rows"):
        load(save("a,ill\n" + "1,0\n" * (MAX_ROWS + 1)))
    with pytest.raises(RuledxError, match="limit of 5,000 columns"):
        load(save(lines("a," * 5000 + "ill", "1," * 5000 + "0")))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("ruledx.data.io.workbook.MAX_WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile("book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 3 * 10**6)
    with pytest.raises(RuledxError, match="unpacked, is 3 MB"):
        load("book.xlsx")


def test_one_far_off_cell_does_not_exhaust_the_memory():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "ill", 1
    book.save("book.xlsx")
    with pytest.raises(RuledxError, match="limit of 20,000,000 cells"):
        load("book.xlsx")


@settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 400),
            st.integers(0, 40),
            st.text(',;"\n\r\t .-<e01#\0é', max_size=4),
        ),
        max_size=4,
    )
)
def test_a_mangled_file_is_read_or_refused(edits):
    text = lines(HEADER, *ROWS[:15])
    for at, length, insert in edits:
        text = text[:at] + insert + text[at + length :]
    try:
        cohort = load(save(text))
    except RuledxError as error:
        assert "table.csv" in str(error)
    else:
        assert len(cohort.features) == len(cohort.truth) == len(cohort.groups) > 0
