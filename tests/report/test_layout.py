"""In a real browser: names of any script and length, on a desktop, a phone and paper."""

import json
import random
import re

import pytest
from playwright.sync_api import expect

import ruledx
from ruledx.report.blocks import Paragraph, Table
from ruledx.report.direction import isolated, isolated_html
from ruledx.report.page import write_page
from ruledx.report.plots.picture import save_pictures, text_width, wrapped
from ruledx.report.plots.rows import bars, estimates
from ruledx.server.app import create_app
from tests.report.browser import PHONE, fits_the_width, open_patient, visit
from tests.report.clinic import ARABIC, HEBREW, JAPANESE, LONG
from tests.server.serving import serving

BAND = f"22 <= {ARABIC} <= 59"
LABELS = [BAND, JAPANESE * 2, LONG, "W" * 60]
PAPER = {"width": 688, "height": 1000}  # A4 within its margins
# Where each of some parts of an element's text is drawn, from the left. The text is kept on one
# line, since the place where it would wrap depends on the machine's fonts.
LEFTS = """(element, parts) => parts.map((part) => {
    element.style.whiteSpace = "nowrap";
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT), range = new Range();
    while (!walker.nextNode().data.includes(part));
    const node = walker.currentNode, start = node.data.indexOf(part);
    if (element.getStartPositionOfChar) return element.getStartPositionOfChar(start).x;
    range.setStart(node, start);
    range.setEnd(node, start + part.length);
    return range.getBoundingClientRect().left;
})"""
OVERFLOWING = """() => [...document.querySelectorAll(".scroll, th, td, .patient b, .card")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText)"""


def runs_left_to_right(element, *parts):
    lefts = element.evaluate(LEFTS, parts)
    return lefts == sorted(lefts)


def plots():
    series = {"Rules alone": [(0.5, 0.4, 0.6)] * 4, "A second series": [(0.6, 0.5, 0.7)] * 4}
    return [
        bars("bars", "", [(label, 1234, "1,234") for label in LABELS], "Patients", "red"),
        estimates("estimates", "", LABELS, series, f"AUC minus that of: {LONG[:70]}"),
    ]


@pytest.fixture(scope="module")
def blocks_page(tmp_path_factory):
    """As the benchmark, a comparison, an audit and a study write theirs."""
    path = tmp_path_factory.mktemp("blocks") / "report.html"
    figures = ["0.123 (0.10,\u00a00.15)"] * 3
    table = Table(["Row", LONG, *"abc"], [[label, LONG, *figures] for label in LABELS])
    write_page(path, LONG, [Paragraph(BAND), Paragraph(f"{HEBREW} = מזרח"), table, *plots()])
    return path.as_uri()


@pytest.mark.browser
def test_right_to_left_names_leave_a_rule_in_its_order(page, worldwide_run, blocks_page):
    rule = next(r for r in worldwide_run.rules if re.fullmatch(rf"\d+ <= {ARABIC} < \d+", r.when))
    parts = rule.when.split()[0], ARABIC, rule.when.split()[-1]
    visit(page, worldwide_run, "rules")
    assert runs_left_to_right(page.locator(f"#rule-{rule.id} .when"), *parts)
    visit(page, worldwide_run, f"patients?verified={rule.id}")
    assert runs_left_to_right(page.locator("#chosen"), *parts)
    assert runs_left_to_right(page.locator(".condition span", has_text=rule.when), *parts)
    page.goto(blocks_page)
    assert runs_left_to_right(page.locator("main > p").first, "22", ARABIC, "59")
    assert runs_left_to_right(page.locator("main > p").last, HEBREW, "מזרח")
    with serving(create_app(worldwide_run.rules, "run")) as address:
        page.goto(address)
        page.get_by_label(ARABIC).fill(parts[0])
        assert runs_left_to_right(page.locator(".condition span", has_text=rule.when), *parts)


@pytest.mark.browser
@pytest.mark.parametrize(("reason", "way"), [(f"{ARABIC} is 9.", "ltr"), ("R1 مرتفع جدا", "rtl")])
def test_a_reason_runs_the_way_of_its_own_words(page, worldwide_run, tmp_path, reason, way):
    agent = ruledx.Agent(lambda _: json.dumps({"outcome": "no", "reason": reason}), votes=1)
    run = ruledx.diagnose(worldwide_run, worldwide_run.patients, agent=agent, limit=1, out=tmp_path)
    ruledx.write_report(run)
    visit(page, run, "patients")
    expect(page.locator(".words")).to_have_css("direction", way)


def test_isolating_changes_no_stored_text(worldwide_run):
    files = [*worldwide_run.path.glob("*.*"), *worldwide_run.path.glob("tables/*")]
    texts = [x.read_text("utf-8") for x in files if x.suffix in (".csv", ".txt", ".json", ".jsonl")]
    assert any(ARABIC in text for text in texts)
    assert not any(re.search(r"[\u200e\u2066-\u2069]|\\u200e|<bdi>", text) for text in texts)


@pytest.mark.parametrize("name", ["ד\"ר ג'ון", "سكر_2", "ضغط الدم (ملم زئبق)", "فشار\u200cخون"])
def test_a_name_is_isolated_whole(name):
    assert isolated(f"1 <= {name} < 2") == f"1 <= \u200e{name}\u200e < 2"


def test_any_text_keeps_its_letters_when_isolated_or_wrapped():
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices(["a", "W", " ", "_", "(", ")", "1", "ع", "年"], k=90))
        assert re.sub("</?bdi>", "", isolated_html(f"<p>&lt;{text}</p>")) == f"<p>&lt;{text}</p>"
        assert "".join(wrapped(text, 1.5).split()) == "".join(text.split())
        assert text_width(wrapped(text, 1.5)) <= 1.5


def test_a_script_that_the_font_lacks_gives_one_warning_a_file(tmp_path):
    with pytest.warns(UserWarning, match="Use bars.svg") as caught:
        save_pictures(tmp_path, plots()[:1], ["png"])
    assert len(caught) == 1


@pytest.mark.browser
def test_a_plots_labels_are_whole_inside_it_and_in_order(page, tmp_path):
    save_pictures(tmp_path, plots())
    outside = """(texts) => texts.filter((text) => {
        const [box, frame] = [text, text.ownerSVGElement].map((x) => x.getBoundingClientRect());
        return box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom;
    }).map((text) => text.textContent)"""
    for plot in tmp_path.iterdir():
        page.goto(plot.as_uri())
        texts = page.locator("text")
        assert texts.evaluate_all(outside) == []
        assert all(label in "".join(texts.all_text_contents()) for label in LABELS[1:])
        assert runs_left_to_right(texts.filter(has_text=ARABIC), "22", ARABIC, "59")


@pytest.mark.browser
@pytest.mark.parametrize("media", ["screen", "print"])
def test_long_names_ids_and_citations_wrap(page, worldwide_run, blocks_page, media):
    page.emulate_media(media=media)
    page.set_viewport_size(PAPER if media == "print" else {"width": 1280, "height": 800})
    for section in "summary", "rules", "cohort", "citations", "baseline", "methods":
        visit(page, worldwide_run, section)
        expect(page.locator("body")).to_have_attribute("data-view", section)
        assert (page.evaluate(OVERFLOWING), fits_the_width(page)) == ([], True)
    citing = next(x for x in worldwide_run.diagnoses if any(LONG in c.text for c in x.citations))
    open_patient(page, worldwide_run, citing.patient)
    assert (page.evaluate(OVERFLOWING), fits_the_width(page)) == ([], True)
    page.goto(blocks_page)
    assert (page.evaluate(OVERFLOWING), fits_the_width(page)) == ([], True)


@pytest.mark.browser
def test_on_a_phone_plots_keep_their_size_and_rows_their_names(page, worldwide_run, blocks_page):
    page.set_viewport_size(PHONE)
    report = (worldwide_run.path / "report.html").as_uri()
    sections = [f"{report}#{name}" for name in ("summary", "rules", "citations", "baseline")]
    for address in *sections, blocks_page:
        page.goto(address)
        if "#" in address:
            expect(page.locator("body")).to_have_attribute("data-view", address.split("#")[1])
        assert fits_the_width(page)
        for plot in page.locator("img:visible").all():
            assert plot.evaluate("(x) => x.naturalWidth <= x.width && x.width <= innerWidth")
        for table in page.locator(".scroll:visible").all():
            table.evaluate("(box) => { box.scrollLeft = box.scrollWidth; }")
            name = table.locator("tbody th").first.bounding_box()
            assert 0 < name["x"] < name["x"] + name["width"] < PHONE["width"] / 2, address
    visit(page, worldwide_run)
    by_ward = page.locator(".table", has_text=f"By {HEBREW}").locator(".scroll").first
    by_ward.scroll_into_view_if_needed()
    by_ward.evaluate("(box) => { box.scrollLeft = box.scrollWidth; }")
    level, model = (by_ward.locator(x).first.bounding_box() for x in ("tbody th", "td.naming"))
    assert model["x"] >= level["x"] + level["width"] - 1
