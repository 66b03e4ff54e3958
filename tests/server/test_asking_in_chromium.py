"""The Ask button in a real browser."""

import json
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from ruledx.agent.agent import Agent
from ruledx.prompts.examples import load_examples
from ruledx.server.app import create_app
from tests.mock_server import error
from tests.report import clinic
from tests.server.serving import HANGS, hanging_model, serving, until

pytestmark = pytest.mark.browser
ANSWERED = "The model has answered."


@pytest.fixture
def model():
    with hanging_model() as server:
        yield server


@pytest.fixture
def visit(page, plain_run, model):
    """Opens the page, for an agent with these settings."""
    with ExitStack() as stack:

        def visit(function=None, train=None, **options):
            options |= {} if function else {"base_url": model.url}
            app = create_app(plain_run.rules, "run", Agent(function or "mock", **options), train)
            page.goto(stack.enter_context(serving(app)))

        yield visit


def ask(page, weight="80", sugar="170"):
    page.get_by_label(clinic.SUGAR).fill(sugar)
    page.get_by_label("weight").fill(weight)
    page.get_by_role("button", name="Ask the language model").click()


def said(page):
    return expect(page.locator("#asked"))


def test_the_button_asks_the_model(page, visit):
    visit(lambda _: json.dumps({"outcome": "yes", "rules": ["R999"], "reason": clinic.WORDS}))
    ask(page)
    expect(page.locator(".verdict-card")).to_contain_text("5 for screening positive")
    expect(page.locator(".citation:visible")).to_contain_text("not in the list")
    page.get_by_label(clinic.SUGAR).fill("171")
    expect(page.locator(".verdict-card")).to_contain_text("No language model was used")
    said(page).to_contain_text("(screens positive) was for the earlier values")


@pytest.mark.parametrize(
    ("leave", "word"),
    [
        (lambda page: page.get_by_role("button", name="Cancel").click(), "was cancelled."),
        (lambda page: page.get_by_label("weight").fill("81"), "because a value changed"),
        (lambda page: page.reload(), "reloaded the page"),
    ],
    ids=["cancel", "edit", "reload"],
)
def test_nothing_more_is_sent_for_an_abandoned_question(page, visit, model, leave, word):
    visit(concurrency=1, max_requests=20)
    ask(page, HANGS)
    expect(page.locator("#progress")).to_contain_text(re.compile("0 replies in [1-9]"))
    until(lambda: model.active)
    leave(page)
    said(page).to_contain_text(word)
    page.get_by_role("button", name="Close").click()
    said(page).to_be_empty()
    # The only slot is free again, though the model still hangs.
    ask(page)
    said(page).to_have_text(ANSWERED)
    model.release.set()
    expect(page.locator("#left")).to_have_text("Requests left: 14.")
    assert model.count == 1 + 5
    page.reload()
    expect(page.locator(".invitation")).to_be_visible()
    said(page).to_be_empty()


def test_a_hanging_question_blocks_no_other_page(page, browser, visit, model):
    visit()
    ask(page, HANGS)
    until(lambda: model.active == 5)
    with browser.new_page() as other:
        other.goto(page.url)
        ask(other)
        said(other).to_have_text(ANSWERED)
    assert model.most_active <= 8
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    model.release.set()
    said(page).to_have_text(ANSWERED)


def test_pages_share_the_concurrency_and_a_closed_one_gives_way(page, browser, visit, model):
    visit(concurrency=2)
    with browser.new_page() as other:
        other.goto(page.url)
        ask(other, HANGS)
        until(lambda: model.active == 2)
        ask(page)
        said(page).to_contain_text("--concurrency")
        assert model.count == 2
    said(page).to_have_text(ANSWERED)
    assert model.count == 2 + 5


def test_failures_are_shown_while_asking_and_an_error_outlasts_an_edit(page, visit, model):
    visit()
    model.answer = lambda body: error(429, "Slow down", headers={"retry-after": "1"})
    ask(page)
    said(page).to_contain_text("Slow down")
    model.answer = lambda body: error(404, "No such model", code="model_not_found")
    expect(page.locator("#asked.fault")).to_contain_text("mock")
    page.get_by_label(clinic.SUGAR).fill("85")
    expect(page.locator("#status")).to_contain_text("Screens negative")
    expect(page.locator("#asked.fault")).to_contain_text("mock")


def test_an_empty_or_unreadable_form_sends_nothing(page, visit, model):
    visit()
    ask(page, "", "")
    said(page).to_have_text("Nothing was sent. Enter a value first.")
    ask(page, "heavy")
    said(page).to_contain_text("Nothing was sent. Correct the value of weight")
    assert not model.count


def test_no_request_is_spent_on_a_question_that_the_limit_would_cut_short(page, visit, model):
    visit(max_requests=7)
    ask(page)
    said(page).to_have_text(ANSWERED)
    ask(page, "90")
    said(page).to_contain_text("may need 5 requests, and --max-requests 7 leaves 2")
    said(page).not_to_contain_text("saved")
    assert model.count == 5


def test_a_stale_page_sends_nothing_to_a_model_that_it_does_not_name(page, plain_run, model):
    apps = [create_app(plain_run.rules, "run", Agent(x, base_url=model.url)) for x in "ab"]
    with serving(apps[0]) as address:
        page.goto(address)
        page.get_by_label(clinic.SUGAR).fill("170")
        expect(page.locator(".verdict")).to_be_visible()
    with serving(apps[1], address):
        page.get_by_role("button", name="Ask the language model").click()
        expect(page.locator("#replaced")).to_be_visible()
        expect(page.locator("#asked.fault")).to_be_visible()
    assert not model.count


def test_a_false_reason_is_followed_up(page, visit):
    visit(clinic.misstates)
    ask(page, "90")
    expect(page.locator(".words")).to_contain_text("The weight is 90")
    expect(page.get_by_text("Follow-up, not counted")).to_be_visible()


def test_the_page_says_what_saves_requests(page, visit, model):
    visit(only_borderline=True, stop_early=True)
    expect(page.locator(".asking")).to_contain_text("up to 5 votes, if the risk is borderline")
    page.get_by_label(clinic.AGE).fill("79")
    ask(page)
    said(page).to_contain_text("mock was not asked, because this risk is not borderline")
    assert not model.count
    page.get_by_label(clinic.AGE).fill("")
    ask(page, sugar="")
    expect(page.locator(".vote:not(.prompt)")).to_have_count(3)
    assert model.count == 3


def test_the_page_says_that_training_patients_are_sent(page, visit, model, plain_run):
    visit(template="second-opinion", train=load_examples(clinic.table(), plain_run.rules.schema))
    expect(page.locator(".asking")).to_contain_text("most similar training patients")
    ask(page)
    said(page).to_have_text(ANSWERED)
    shown = page.locator(".prompt pre").all_text_contents()
    assert shown == [message["content"] for message in model.requests[0]["messages"]]
