"""report.html in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from ruledx import explain
from tests.report import clinic
from tests.report.browser import PHONE, expect_listed, fits_the_width, open_patient, visit

pytestmark = pytest.mark.browser


def test_every_section_opens_and_fits_a_phone(page, any_run):
    page.set_viewport_size(PHONE)
    visit(page, any_run)
    for tab in page.locator("nav a").all():
        tab.click()
        expect(page.locator(".view:visible")).to_have_attribute(
            "data-name", tab.inner_text().lower()
        )
        assert fits_the_width(page), tab.inner_text()
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    open_patient(page, any_run, any_run.patients.index[-1])
    assert fits_the_width(page)
    page.get_by_text("← All patients").click()
    expect(page.locator("#list")).to_be_visible()


def test_the_page_holds_exactly_what_explain_gives(page, any_run):
    visit(page, any_run)
    script = page.locator("script[type=module]").text_content().split("const REPORT_TITLE")[0]
    read = "JSON.stringify(await (await openStore()).explanation(position))"
    for position in (0, 9, len(any_run.patients) - 1):
        stored = page.evaluate(f"async (position) => {{ {script}; return {read} }}", position)
        assert json.loads(stored) == explain(any_run, any_run.patients.index[position])


def test_each_filter_lists_its_patients(page, agent_run):
    results = agent_run.results
    marks = {
        "Wrong": results["verdict"] != results["truth"],
        "Undecided": results["verdict"].isna(),
        "Flagged for review": results["review"] != "",
        "Disagreeing with LightGBM": results["verdict"] != results["lightgbm_verdict"],
    }
    visit(page, agent_run, "patients")
    for title, marked in marks.items():
        assert marked.any()
        page.get_by_role("button", name=title).click()
        expect_listed(page, results.index[marked.fillna(False)])


def test_search_paging_and_keys(page, plain_run):
    labels = plain_run.patients.index
    visit(page, plain_run, "patients")
    page.get_by_label("Next page").click()
    expect(page.locator("#list .patient > b").first).to_have_text(labels[50])
    page.locator("#list .patient").first.click()
    expect(page.locator("#patient h2")).to_have_text(f"Patient {labels[50]}")
    for key, position in ("ArrowDown", 51), ("k", 50), ("ArrowUp", 49):
        page.keyboard.press(key)
        expect(page.locator("#patient h2")).to_have_text(f"Patient {labels[position]}")
    page.keyboard.press("/")
    page.keyboard.type("=2 1")
    expect_listed(page, labels[labels.str.contains("=2 1")])
    page.keyboard.type("nobody")
    expect(page.get_by_text("No patient matches.")).to_be_visible()


def test_rules_sort_and_lead_to_their_patients(page, plain_run):
    visit(page, plain_run, "rules")
    page.get_by_role("button", name="Held").first.click()
    held = page.locator(".sortable tbody th").all_inner_texts()
    assert held == [rule.id for rule in sorted(plain_run.rules, key=lambda r: -r.counts.held)]
    page.get_by_role("link", name="R2", exact=True).click()
    meets = plain_run.rules.holds(plain_run.patients)[:, 1]
    expect_listed(page, plain_run.patients.index[meets])


def test_a_patients_link_shows_reasons_votes_and_prompt(page, agent_run):
    diagnosis = next(each for each in agent_run.diagnoses if each.verified)
    it = explain(agent_run, diagnosis.patient)
    open_patient(page, agent_run, diagnosis.patient)
    page.get_by_text("Link to this patient").click()
    page.reload()
    expect(page.locator(".verdict")).to_have_text(it["verdict_text"])
    expect(page.locator(".reasons .rule > .tag")).to_have_text([r["id"] for r in it["reasons"]])
    expect(page.locator(".change")).to_have_text(it["change_text"])
    expect(page.locator(".shap")).to_have_count(4)
    page.get_by_text("Vote 2").click()
    expect(page.locator("pre:visible").first).to_have_text(clinic.UNUSABLE)
    page.get_by_text("The exact prompt").click()
    sent = [message["content"] for message in it["model"]["prompt"]]
    assert page.locator(".prompt pre").all_text_contents() == sent
    assert "</script><script>" in page.locator(".vote summary").first.text_content()
    expect(page.locator("#patient :is(img, script)")).to_have_count(0)


def test_false_words_are_marked_and_corrected_ones_are_shown(page, misstated_run):
    weights, reason = misstated_run.patients["weight"], page.locator(".card:has(.words)")
    open_patient(page, misstated_run, weights.idxmin())
    expect(reason.locator("mark.false").last).to_have_text("weight is 199")
    expect(reason.locator(".fault").last).to_contain_text(f"weight is {weights.min():g}")
    expect(page.locator(".verdict-card .caution")).to_contain_text("false statement")
    expect(page.locator("#patient :is(img, script)")).to_have_count(0)
    corrected = next(x for x in misstated_run.diagnoses if not x.has_false_statement)
    open_patient(page, misstated_run, corrected.patient)
    expect(reason.locator(".words")).to_have_text(corrected.follow_up.reason)
    expect(reason.locator("mark.true").last).to_have_text(
        f"weight is {weights[corrected.patient]:g}"
    )
    expect(reason).to_contain_text("From the follow-up")
    expect(reason.locator("mark.false")).to_have_count(0)
    expect(page.locator(".vote summary .tag.bad")).to_have_count(3)


def test_an_unknown_patient_is_named(page, plain_run):
    visit(page, plain_run, "patients?id=nobody&rule=R999&show=nothing")
    expect(page.locator("#patient")).to_contain_text("This run has no patient nobody.")


def test_printing_gives_all_sections_or_the_open_patient(page, plain_run):
    page.emulate_media(media="print")
    visit(page, plain_run)
    sections = page.locator(".view:visible h1").all_inner_texts()
    assert sections[1:] == ["Rules", "Cohort", "Citations", "Baseline", "Methods"]
    open_patient(page, plain_run, plain_run.patients.index[3])
    expect(page.locator(".view:visible")).to_have_count(1)
    expect(page.locator(".verdict")).to_be_visible()
    expect(page.get_by_text("Holds patient data")).to_be_visible()
