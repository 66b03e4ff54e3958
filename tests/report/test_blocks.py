import io
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from ruledx.errors import RuledxError
from ruledx.report import terminal
from ruledx.report.blocks import Bullets, Heading, Paragraph, Table, Verbatim
from ruledx.report.page import write_page
from ruledx.report.plots.picture import picture, save_pictures
from ruledx.report.summary import with_interval

TEXT = "<script>[bold]:smile:\x1b[2J\x9b\r\ud800"


def blocks(text):
    table = Table([text, text], [[text, text]], text, text)
    return [Heading(text), Paragraph(text), Bullets([text]), Verbatim(text, text), table]


def test_the_terminal_spells_out_what_it_would_obey(capsys):
    terminal.show(blocks(TEXT))
    assert capsys.readouterr().out.count(r"<script>[bold]:smile:\x1b[2J\x9b\r\ud800") == 11


def test_an_ascii_terminal_gets_a_plain_space_in_an_interval(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    terminal.show([Paragraph(with_interval(0.5, (0.4, 0.6)))])
    assert stream.buffer.getvalue().strip() == b"0.500 (0.40, 0.60)"


def test_a_letter_that_the_terminal_lacks_is_no_crash(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    terminal.show(blocks("é年"))
    assert stream.buffer.getvalue().count(b"\xe9\\u5e74") == 11


def test_progress_in_a_log_is_a_few_lines_on_standard_error(capsys):
    with terminal.progress("Asking", total=1000) as advance:
        for _ in range(1000):
            advance()
    out, log = capsys.readouterr()
    assert out == ""
    assert log.splitlines() == ["Asking...", *(f"  {n:,} of 1,000" for n in range(100, 1001, 100))]


def test_a_page_escapes_all_text(tmp_path):
    write_page(tmp_path / "page.html", TEXT, blocks(TEXT))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count("<script") == 1  # the page's own
    assert page.count("&lt;script&gt;") == 13 + 6  # the table's text is in its button too


def test_only_columns_of_figures_are_set_right():
    rows = [["1", "0.79 (0.7, 0.8)", "3 of 20", "30 <= bmi"], ["2", "n/a", "", "-1"]]
    assert Table(list("abcd"), rows).numeric == [False, True, True, False]


@pytest.mark.filterwarnings("error")
def test_a_label_stays_text_in_a_plot():
    label = "$\\nonsense{$ <b> & 年齢"
    with matplotlib.rc_context({"text.usetex": True}):
        drawn = picture("plot", "", lambda axes: axes.set_xlabel(f"{label}\x1b"))
        assert matplotlib.rcParams["text.usetex"]
    assert f"{label}\ufffd" in ElementTree.fromstring(drawn.svg).itertext()


def test_plots_are_saved_in_the_formats_asked_for(tmp_path):
    drawn = [picture("plot", "", lambda axes: axes.plot([1, 2]), size=(2, 2))]
    save_pictures(tmp_path, drawn, ["pdf", "png", "tiff"])
    starts = {file.name: file.read_bytes()[:4] for file in tmp_path.iterdir()}
    assert starts == {
        "plot.svg": b"<?xm",
        "plot.pdf": b"%PDF",
        "plot.png": b"\x89PNG",
        "plot.tiff": b"II*\0",
    }
    with pytest.raises(RuledxError, match="Use svg, pdf"):
        save_pictures(tmp_path, drawn, ["docx"])
