"""In a real browser: from a count to its patients, back again, and onto paper."""

import re
from collections import Counter
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import ruledx
from ruledx.agent.diagnosis import Grounding
from ruledx.rules.paper.rule import AssociationRule
from ruledx.rules.rule import Condition
from tests.report.browser import PHONE, expect_listed, open_patient, visit

pytestmark = pytest.mark.browser
SCROLL = "Math.round(scrollY)"


def test_every_count_is_the_length_of_the_list_that_it_leads_to(page, any_run):
    visit(page, any_run)
    script = "(links) => links.map((link) => [link.hash, link.textContent])"
    links = page.locator(":is(td, .flags) a[href^='#patients']").evaluate_all(script)
    assert links or not len(any_run.rules)
    for address, text in links[:: len(links) // 20 + 1]:
        page.evaluate("(address) => { location.hash = address; }", address)
        size = re.findall(r"\d+", text)[-1]
        expect(page.locator("#showing")).to_have_text(re.compile(f" of {size}$"))


def test_a_rule_that_presumes_the_outcome_lists_those_whom_it_held_for(page, paper_run, tmp_path):
    rules, (sugar, age) = paper_run.rules, (Condition("sugar", low=110), Condition("age", low=40))
    ill = Condition("Outcome", categories=("yes",))
    presuming = AssociationRule("R999", (sugar,), None, also=(age,), given=ill)
    truth = paper_run.results["truth"]
    patients = paper_run.patients.assign(Outcome=truth.map({True: "yes", False: "no"}))
    run = ruledx.diagnose(replace(rules, rules=(*rules, presuming)), patients, out=tmp_path)
    ruledx.write_report(run)
    meeting = run.patients.index[(truth & (patients["sugar"] >= 110)).to_numpy()]
    assert 0 < len(meeting) == run.scorecard.rules["R999"].held
    visit(page, run, "rules")
    page.get_by_role("link", name="R999").click()
    expect(page.locator("#chosen")).to_contain_text("presumes the outcome")
    expect_listed(page, meeting)


def test_each_class_of_citation_leads_to_its_patients(page, worldwide_run):
    def citing(*classes):
        found = worldwide_run.diagnoses
        return [x.patient for x in found if any(c.status in classes for c in x.citations)]

    for status in Grounding.VERIFIED, Grounding.DOES_NOT_HOLD, Grounding.NOT_IN_LIST:
        visit(page, worldwide_run, "citations")
        page.get_by_role("row", name=re.compile(f"^{status}", re.I)).get_by_role("link").click()
        expect_listed(page, citing(status))
    menu = page.get_by_label("Citation", exact=True)
    expect(menu).to_have_value("not in the list")
    menu.select_option("any but verified")
    expect_listed(page, citing(*set(Grounding) - {Grounding.VERIFIED}))
    menu.select_option("")
    expect_listed(page, worldwide_run.patients.index)
    page.get_by_role("searchbox").fill("does not hold")
    expect_listed(page, citing(Grounding.DOES_NOT_HOLD))


@pytest.mark.parametrize(
    "flag", ["false statement", "rejected citation", "missing values could turn the verdict"]
)
def test_each_flag_leads_to_its_patients(page, worldwide_run, flag):
    review = worldwide_run.results["review"]
    flagged = review.index[review.str.contains(flag)]
    visit(page, worldwide_run)
    page.get_by_role("link", name=f"{flag} ({len(flagged)})").click()
    expect_listed(page, flagged)
    expect(page.locator(".verdict-card .caution")).to_contain_text(flag)
    visit(page, worldwide_run, "patients?show=review")
    page.get_by_label("Flag", exact=True).select_option(label=f"{flag} ({len(flagged)})")
    expect_listed(page, flagged)


def test_three_spellings_of_an_id_count_once_in_every_table(page, worldwide_run):
    votes = Counter()
    for diagnosis in worldwide_run.diagnoses:
        votes.update({(diagnosis.verdict, x.rule_id): x.votes for x in diagnosis.verified})
    (verdict, rule), count = votes.most_common(1)[0]
    assert count <= 3 * sum(each.verdict == verdict for each in worldwide_run.diagnoses)
    visit(page, worldwide_run, "citations")
    expect(page.get_by_role("row", name=re.compile("^Verified"))).to_contain_text(
        f"{votes.total()}"
    )
    side = "positive" if verdict == worldwide_run.rules.schema.outcome.positive else "negative"
    table = page.locator(".table", has_text=f"For screening {side}")
    rows = table.locator("tbody tr", has_text=f"{rule}: if").filter(has_text="verified")
    expect(rows).to_contain_text([f"{count} ("])
    expect(rows).to_have_count(1)


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ("patients?rule=R99", "no such rule: R99"),
        ("patients?flag=tall", "no such flag: tall"),
        ("patients?citation=verified", "no such class of citation"),
        ("rules?rule=R99", "no such rule: R99"),
    ],
)
def test_a_link_to_what_the_run_lacks_says_so_and_lists_nobody(page, plain_run, place, said):
    visit(page, plain_run, place)
    expect(page.locator(".caution:visible")).to_contain_text(said)
    expect(page.locator("#list .patient")).to_have_count(0)


def test_a_rules_text_can_be_selected_and_is_copied_as_stored(page, worldwide_run):
    visit(page, worldwide_run, "rules")
    box = page.locator("#rule-R2 .when").bounding_box()
    page.mouse.move(box["x"] + 1, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 1, box["y"] + box["height"] - 5)
    page.mouse.up()
    assert page.evaluate("String(getSelection())") == worldwide_run.rules["R2"].when
    assert page.url.endswith("#rules")


def test_back_and_a_link_give_the_same_order_and_place_among_the_rules(page, paper_run):
    visit(page, paper_run, "rules")
    page.get_by_role("button", name="Held").last.click()
    ids = page.locator(".sortable tbody th")
    order = ids.all_inner_texts()
    assert order != [rule.id for rule in paper_run.rules]
    rule = page.get_by_role("link", name=order[25], exact=True)
    rule.scroll_into_view_if_needed()
    place = page.evaluate(SCROLL)
    rule.click()
    page.locator("#list .patient").last.click()
    for _ in range(2):
        page.wait_for_timeout(500)  # the page writes its place to the history after a pause
        page.go_back()
    page.wait_for_function(f"() => {SCROLL} === {place}")
    assert place > 0
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(ids).to_have_text(order)
    expect(rule).to_be_in_viewport()


@pytest.mark.parametrize("way_back", ["history", "link"])
def test_back_gives_the_same_page_and_place_in_the_list(page, plain_run, way_back):
    page.set_viewport_size(PHONE)
    visit(page, plain_run, "patients")
    page.get_by_label("Next page").click()
    expect(page.locator("#showing")).to_contain_text("51–100")
    row = page.locator("#list .patient").nth(35)
    row.click()
    expect(page.locator("#patient h2")).to_have_text(f"Patient {plain_run.patients.index[85]}")
    page.go_back() if way_back == "history" else page.get_by_text("← All patients").click()
    expect(row).to_be_in_viewport()
    assert page.url.endswith("#patients?page=2")
    page.reload()
    expect(page.locator("#showing")).to_contain_text("51–100")


def test_printing_under_a_filter_gives_the_patient_on_the_screen(page, worldwide_run):
    visit(page, worldwide_run, "patients?show=wrong")
    heading = page.locator("#patient h2").inner_text()
    assert page.title().startswith(heading)
    page.emulate_media(media="print")
    printed = page.locator("main").inner_text()
    assert printed.count("UNIVERSITY_HOSPITAL") == 1
    for part in heading, "Screening for ill in table", worldwide_run.record["started"]:
        assert part in printed
    assert "Methods" not in printed


def test_printing_a_list_with_no_patient_beside_it_gives_the_list(page, worldwide_run):
    page.set_viewport_size(PHONE)
    open_patient(page, worldwide_run, worldwide_run.patients.index[0])
    visit(page, worldwide_run, "patients?flag=false+statement")
    expect(page.locator("#list")).to_be_visible()
    page.emulate_media(media="print")
    expect(page.get_by_text("Patients flagged false statement")).to_be_visible()
    expect(page.locator("#list")).to_be_visible()
    expect(page.locator("#patient")).to_be_hidden()
