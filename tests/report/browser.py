"""Chromium from PATH, with no network use of its own and with DejaVu as its only font."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import matplotlib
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
FONTCONFIG = """<fontconfig>
  <dir>{folder}</dir>
  <cachedir>{folder}</cachedir>
  <alias><family>sans-serif</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>system-ui</family><prefer><family>DejaVu Sans</family></prefer></alias>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>"""


def launch(playwright, env=None):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS, env=env)


def with_dejavu_alone(folder):
    """An environment in which Chromium on Linux finds only matplotlib's copy of DejaVu Sans.

    A page then has the same layout on every machine. DejaVu is wide, so it shows any overflow.
    """
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for style in ("", "-Bold", "-Oblique", "-BoldOblique", "Mono", "Mono-Bold"):
        shutil.copy(fonts / f"DejaVuSans{style}.ttf", folder)
    (folder / "fonts.conf").write_text(FONTCONFIG.format(folder=folder))
    return os.environ | {"FONTCONFIG_FILE": str(folder / "fonts.conf")}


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
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright, with_dejavu_alone(tmp_path_factory.mktemp("fonts")))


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
