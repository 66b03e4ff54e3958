"""The served page's form in a real browser."""

import re
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import ruledx
from ruledx.explanation.explain import explain_values
from ruledx.server.app import create_app
from tests.report import clinic
from tests.report.browser import PHONE, fits_the_width
from tests.server.serving import serving

pytestmark = pytest.mark.browser
DESKTOP = {"width": 1280, "height": 720}
IS_IN_SIGHT = """node => {
  const { left, right, top, bottom } = node.getBoundingClientRect();
  const isSeen = (y) => node.contains(document.elementFromPoint((left + right) / 2, y));
  return isSeen(top + 3) && isSeen(bottom - 3);
}"""


@pytest.fixture(scope="module")
def lab():
    """Rules for a long form."""
    generator = np.random.default_rng(0)
    spreads = {"age": (55, 12), "cholesterol": (200, 35), "gravity": (1.02, 0.005)}
    spreads |= {"eGFR": (70, 18), **{f"marker {n}": (50, 5) for n in range(20)}}
    table = pd.DataFrame({k: generator.normal(*v, 400).round(3) for k, v in spreads.items()})
    table["ill"] = generator.logistic(size=400) < (table.age - 55) / 6 + (70 - table.eGFR) / 9
    return ruledx.mine(table, target="ill")


def field(page, name):
    return page.get_by_label(name, exact=True)


def remark(page, name):
    return page.locator(".field", has=field(page, name)).locator(".remark")


def test_the_verdict_follows_the_form(page, plain_run):
    rules = plain_run.rules
    with serving(create_app(rules, "run")) as address:
        page.set_viewport_size(PHONE)
        page.goto(address)
        expect(page.locator("#ask")).to_have_count(0)
        page.get_by_label(clinic.WARD).select_option(clinic.MARKUP)
        for sugar, verdict in (170, "positive"), (85, "negative"):
            page.get_by_label(clinic.SUGAR).fill(str(sugar))
            it = explain_values(rules, {clinic.SUGAR: sugar, clinic.WARD: clinic.MARKUP}).as_json()
            expect(page.locator(".risk")).to_have_text(f"{it['risk']:.1%}")
            expect(page.locator(".verdict")).to_have_text(f"screens {verdict} for ill")
            expect(page.locator(".reasons .tag")).to_have_text([r["id"] for r in it["reasons"]])
        assert fits_the_width(page)
        page.get_by_label("weight").fill("heavy")
        expect(page.locator(".field", has_text="weight").locator(".remark")).to_contain_text(
            "heavy"
        )
        expect(page.locator(".verdict")).to_have_count(0)
        page.get_by_role("button", name="Use median values").click()
        expect(page.locator(".verdict")).to_be_visible()
        expect(page.locator(".remark:not(:empty)")).to_have_count(0)


def test_a_suspect_zero_is_not_placed_on_a_range(page, plain_run):
    with serving(create_app(plain_run.rules, "run")) as address:
        page.goto(address)
        page.get_by_label("weight").fill("80")
        page.get_by_label(clinic.SUGAR).fill("0")
        shown = page.locator(".condition", has_text="0 (may mean not measured)")
        expect(shown.first).to_be_visible()
        expect(shown.locator(".dot")).to_have_count(0)


def test_an_empty_form_invites_values(page, lab):
    with serving(create_app(lab, "run")) as address:
        page.goto(address)
        for _ in range(2):
            expect(page.locator("#result")).to_contain_text("Enter the values")
            expect(page.locator("#status")).to_have_text("Enter a value to begin")
            expect(page.locator(".verdict, .risk")).to_have_count(0)
            field(page, "age").fill("70")
            expect(page.locator(".verdict")).to_be_visible()
            page.get_by_role("button", name="Clear").click()


def test_a_doubtful_value_is_marked_at_its_field_and_on_the_verdict(page, lab):
    with serving(create_app(lab, "run")) as address:
        page.goto(address)
        expect(field(page, "age")).to_have_accessible_description(re.compile(r"usually 3.* to 7"))
        field(page, "age").fill("-50")
        field(page, "cholesterol").fill("6.2")
        expect(remark(page, "age")).to_contain_text("Outside the training range")
        expect(remark(page, "cholesterol")).to_contain_text("Is this in the same unit?")
        expect(page.locator(".verdict-card .doubt")).to_contain_text("Check age, cholesterol.")
        expect(page.locator("#status")).to_contain_text("check 2 values")
        field(page, "eGFR").fill("high")
        expect(remark(page, "eGFR")).to_contain_text("not a plain number")
        expect(remark(page, "age")).to_contain_text("Outside the training range")
        page.get_by_role("button", name="Use median values").click()
        expect(page.locator(".verdict")).to_be_visible()
        expect(page.locator(".doubt, #status .flag, .remark:not(:empty)")).to_have_count(0)


def test_a_field_says_how_it_was_read(page, lab):
    with serving(create_app(lab, "run")) as address:
        page.goto(address)
        field(page, "gravity").fill("1,015")
        field(page, "eGFR").fill(">60")
        expect(remark(page, "gravity")).to_have_text("Read as 1.015.")
        expect(remark(page, "eGFR")).to_have_text("Read as a limit, >60.")
        expect(page.locator(".condition", has_text=">60").first).to_be_visible()
        expect(page.locator(".doubt")).to_have_count(0)


@pytest.mark.parametrize("screen", [DESKTOP, PHONE, {**PHONE, "height": 380}], ids=str)
def test_the_field_and_the_verdict_stay_in_sight(page, lab, screen):
    with serving(create_app(lab, "run")) as address:
        page.set_viewport_size(screen)
        page.goto(address)
        field(page, "age").fill("70")
        expect(page.locator("#status")).to_contain_text("Screens positive")
        for key in ["Tab"] * 23 + ["Shift+Tab"] * 23:
            page.keyboard.press(key)
            assert page.locator("[data-column]:focus").evaluate(IS_IN_SIGHT)
            assert page.locator("#status").evaluate(IS_IN_SIGHT)
        assert fits_the_width(page)


def test_a_stalled_server_makes_the_result_stale(page, lab):
    app, running = create_app(lab, "run"), threading.Event()
    app.before_request(lambda: running.wait(60) and None)
    running.set()
    with serving(app) as address:
        page.goto(address)
        field(page, "age").fill("80")
        expect(page.locator("#status")).to_contain_text("Screens positive")
        running.clear()
        field(page, "age").fill("30")
        expect(page.locator("#silent")).to_be_visible()
        expect(page.locator("#result")).to_have_css("opacity", "0.4")
        running.set()
        expect(page.locator("#status")).to_contain_text("Screens negative")
        expect(page.locator("#silent")).to_be_hidden()
        expect(page.locator("#result")).to_have_css("opacity", "1")


def test_a_restart_is_noticed_without_typing(page, lab):
    with serving(create_app(lab, "run")) as address:
        page.goto(address)
        field(page, "age").fill("80")
        expect(page.locator("#status")).to_contain_text("Screens positive")
    expect(page.locator("#silent")).to_be_visible()
    field(page, "age").fill("30")
    with serving(create_app(lab, "run"), address):
        expect(page.locator("#status")).to_contain_text("Screens negative")
        expect(page.locator(".stale")).to_have_count(0)
    with serving(create_app(replace(lab, threshold=0.99), "run"), address):
        expect(page.locator("#replaced")).to_be_visible()
        expect(page).to_have_title(re.compile("^Stale: "))
        page.emulate_media(media="print")
        expect(page.locator("#replaced")).to_be_visible()
        page.emulate_media(media="screen")
        page.get_by_role("link", name="Load them").click()
        field(page, "age").fill("30")
        expect(page.locator("#status")).to_contain_text("threshold 99.0%")
        expect(page.locator(".stale")).to_have_count(0)
