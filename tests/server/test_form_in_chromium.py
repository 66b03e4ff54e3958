"""The served page in a real browser."""

import json
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from ruledx.agent.agent import Agent
from ruledx.explanation.explain import explain_values
from ruledx.server.app import HOST, create_app, listen
from tests.report import clinic
from tests.report.browser import PHONE, fits_the_width

pytestmark = pytest.mark.browser


@contextmanager
def serving(app):
    server = listen(app, 0)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://{HOST}:{server.port}"
    finally:
        server.shutdown()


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
        expect(page.locator(".field", has_text="weight").locator(".problem")).to_contain_text(
            "heavy"
        )
        expect(page.locator(".verdict")).to_have_count(0)
        page.get_by_role("button", name="Use median values").click()
        expect(page.locator(".verdict")).to_be_visible()
        expect(page.locator(".problem:not(:empty)")).to_have_count(0)


def test_a_suspect_zero_is_not_placed_on_a_range(page, plain_run):
    with serving(create_app(plain_run.rules, "run")) as address:
        page.goto(address)
        page.get_by_label(clinic.SUGAR).fill("0")
        shown = page.locator(".condition", has_text="0 (may mean not measured)")
        expect(shown.first).to_be_visible()
        expect(shown.locator(".dot")).to_have_count(0)


def test_the_button_asks_the_model(page, plain_run):
    def answer(request):
        return json.dumps({"outcome": "yes", "rules": ["R999"], "reason": clinic.WORDS})

    with serving(create_app(plain_run.rules, "run", Agent(answer))) as address:
        page.goto(address)
        page.get_by_label(clinic.SUGAR).fill("170")
        page.get_by_role("button", name="Ask the language model").click()
        expect(page.locator(".verdict-card")).to_contain_text("5 for screening positive")
        expect(page.locator(".citation:visible")).to_contain_text("not in the list")
        page.get_by_label(clinic.SUGAR).fill("171")
        expect(page.locator(".verdict-card")).to_contain_text("No language model was used")
