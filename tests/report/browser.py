"""Chromium from PATH with its own network use turned off, and fixtures that use it."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from ruledx.server.app import HOST

expect.set_options(timeout=30_000)  # long enough for a busy machine
PHONE = {"width": 390, "height": 800}
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def visit(page, run, place=""):
    page.goto(f"{(run.path / 'report.html').as_uri()}#{place}")


def open_patient(page, run, patient):
    visit(page, run, f"patients?{urlencode({'id': patient})}")
    expect(page.locator("#patient h2")).to_have_text(f"Patient {patient}")


def expect_listed(page, patients):
    expect(page.locator("#list .patient > b")).to_have_text(list(map(str, patients[:50])))
    expect(page.locator("#showing")).to_contain_text(f"of {len(patients)}")


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    """Fails its test on a console error, an outside request, or a script from the data."""
    page, faults = browser.new_page(), []
    own = ("file:", "data:", f"http://{HOST}:")

    def note(message):
        # Chromium logs each refusal by the API, which the page expects and shows.
        if message.type in ("error", "warning") and "/api/" not in message.location["url"]:
            faults.append(message.text)

    page.on("console", note)
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert not faults
