import csv
import io
import stat
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruledx
from ruledx.report import terminal
from ruledx.report.blocks import Heading, Table
from ruledx.report.page import write_page
from ruledx.report.tables import as_csv, file_stem

LONG = Table(["Name", "n"], [[f"=A{n}", f"+{n}"] for n in range(30)], "Long ± 年", "Note.", most=3)


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def names_in(folder):
    return {file.name for file in (folder / "tables").iterdir()}


def test_a_cut_table_is_whole_in_its_file(tmp_path, capsys):
    write_page(tmp_path / "page.html", "Page", [LONG])
    rows = rows_of((tmp_path / "tables/long-年.csv").read_bytes())
    assert rows == [["Name", "n"], *([f"'=A{n}", f"+{n}"] for n in range(30))]
    contents = rows_of((tmp_path / "tables/contents.csv").read_bytes())
    assert contents[1:] == [["long-年.csv", "Long ± 年", "Note."]]
    terminal.show([LONG])
    for shown in capsys.readouterr().out, (tmp_path / "page.html").read_text("utf-8"):
        assert "Note. The first 3 of 30" in shown


def test_stale_files_are_removed_and_the_users_own_stay(tmp_path):
    plain = Table(["a", "a"], [["1", "2"]])
    write_page(tmp_path / "page.html", "Page", [LONG, Heading("Contents"), plain, plain])
    (tmp_path / "tables/mine.csv").touch()
    kept = {"contents.csv", "contents-2.csv", "mine.csv"}
    assert names_in(tmp_path) == {*kept, "contents-3.csv", "long-年.csv"}
    write_page(tmp_path / "page.html", "Page", [Heading("Contents"), plain])
    assert names_in(tmp_path) == kept


def test_a_new_job_does_not_write_among_the_users_tables(tmp_path):
    (tmp_path / "tables").mkdir()
    with pytest.raises(ruledx.RuledxError, match="already holds tables"):
        ruledx.run(out=tmp_path)


@settings(derandomize=True, max_examples=100)
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\u00a0")))
def test_any_text_is_one_inert_cell_and_a_plain_name(text):
    ((cell, _),) = rows_of(as_csv(Table(["", ""], [[text, "x"]])))
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(("=", "@"))
    assert Path(file_stem(text)).name == file_stem(text) != ""


def test_every_table_of_a_run_has_a_private_file(any_run):
    folder = any_run.path / "tables"
    files = pd.read_csv(folder / "contents.csv")["file"]
    assert len(files) == (any_run.path / "report.html").read_text("utf-8").count("data-table=")
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in files} == {0o600}
    if any_run.rules:
        assert len(pd.read_csv(folder / "rules.csv")) == len(any_run.rules)


@pytest.mark.browser
def test_the_buttons_give_the_whole_table(page, tmp_path):
    hostile = Table(["<b>", "x"], [["<img src=x onerror='ran=1'>", "a\tb"], ["العمر", "1"]])
    write_page(tmp_path / "page.html", "Page", [LONG, hostile, Table(["If"], [["1 < العمر < 5"]])])
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate(
        """() => document.addEventListener("paste", ({clipboardData: data}) => {
          const html = new DOMParser().parseFromString(data.getData("text/html"), "text/html");
          const rows = [...html.querySelectorAll("tr")];
          const cells = rows.map((row) => [...row.cells].map((cell) => cell.textContent));
          window.pasted = [cells, data.getData("text/plain")];
        })"""
    )

    def pasted(place):
        page.locator("[data-table]").nth(place).click()
        page.keyboard.press("ControlOrMeta+v")
        return page.evaluate("pasted")

    cells, text = pasted(0)
    assert cells == [LONG.columns, *LONG.rows]
    assert text.splitlines()[-1] == "'=A29\t+29"
    assert pasted(1)[0] == [hostile.columns, *hostile.rows]
    assert pasted(2) == [[["If"], ["1 < \u200eالعمر\u200e < 5"]], "If\n1 < العمر < 5"]
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").first.click()
    assert download.value.path().read_bytes() == (tmp_path / "tables/long-年.csv").read_bytes()


def test_a_rule_that_reverses_is_marked(tmp_path):
    def table(low, high):
        ill = [*low * 20, *high * 20]
        return pd.DataFrame({"sugar": [n + 100 * (n >= 100) for n in range(200)], "ill": ill})

    rare, common = [0, 0, 0, 0, 1], [1, 1, 1, 1, 0]
    for name, test in ("same", table(rare, common)), ("turned", table(common, rare)):
        options = {"target": "ill", "keep": "sugar", "out": tmp_path / name}
        run = ruledx.run(table(rare, common), test=test, **options)
        marked = pd.read_csv(run.path / "tables/rules.csv")["Rule"].str.endswith("(reversed)")
        assert set(marked) == {name == "turned"}
        assert (">Reversed<" in (run.path / "report.html").read_text("utf-8")) == marked.all()
