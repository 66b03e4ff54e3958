"""The size of report.html, the time to write it, and the time that Chromium takes to use it.

Patients are drawn with replacement from the demo cohort, and their measurements jittered. They
are diagnosed with the demo's rules and LightGBM, as a separate test file. The language model is a
script, which follows the rules and gives a reason of random words; these compress worse than
prose does. "Write" and "Open" are of one attempt. Each view is timed from a change of the
address until the next frame is drawn, and is the median of five visits.

    python benchmarks/report_size.py [--words 40] [--keep DIR]
"""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from cohorts import resampled_demo
from playwright.sync_api import sync_playwright

from ruledx import write_report
from ruledx.agent.agent import Agent
from ruledx.jobs.options import RunOptions
from ruledx.jobs.run import Run

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.mock_server import follow_rules  # noqa: E402
from tests.report.browser import launch  # noqa: E402

SIZES = ((1_000, False), (14_000, False), (14_000, True), (140_000, False))
VIEWS = {
    "Filter": "#patients?show=wrong",
    "Flag": "#patients?flag=missing+values+could+turn+the+verdict",
    "Citation": "#patients?citation=verified",
    "Rule": "#patients?rule=R1",
    "Search": "#patients?q=ver",
    "Page": "#patients?page=20",
    "Sort": "#rules?sort=test-lift",
}
GO = """(address) => new Promise((done) => {
    const start = performance.now(), patient = document.getElementById("patient");
    const drawn = () => requestAnimationFrame(() =>
        setTimeout(() => done(performance.now() - start)));
    if (address.startsWith("#rules")) addEventListener("hashchange", drawn, { once: true });
    else new MutationObserver(drawn).observe(patient, { childList: true });
    location.hash = address;
})"""


def scripted(words):
    vocabulary, generator = re.findall(r"[a-z]+", (ROOT / "LICENSE").read_text()), random.Random(0)
    vocabulary += re.findall(r"[a-z]+", random.__doc__ + json.__doc__ + re.__doc__)

    def answer(request):
        reason = " ".join(generator.choices(vocabulary, k=words))
        return json.dumps({**json.loads(follow_rules(request.body)), "reason": reason})

    return answer


def browse(browser, report, asked):
    page = browser.new_page()
    start = time.perf_counter()
    page.goto(f"{report.as_uri()}#patients")
    page.wait_for_selector("#patient .verdict")
    opened = time.perf_counter() - start
    visits = [[page.evaluate(GO, address) for address in VIEWS.values()] for _ in range(5)]
    page.close()
    times = {name: f"{x:.0f} ms" for name, x in zip(VIEWS, np.median(visits, axis=0), strict=True)}
    times |= {} if asked else {"Citation": ""}
    return " | ".join([f"{opened:.2f} s", *times.values()])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--words", type=int, default=40, help="in each scripted reason")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, to use them again")
    options = parser.parse_args()
    if not shutil.which("chromium"):
        sys.exit("Put chromium on PATH.")
    columns = ["Test patients", "Votes each", "Size", "Write", "Open", *VIEWS]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for count, asked in SIZES:
            agent = Agent(scripted(options.words)) if asked else None
            out = (options.keep or Path(scratch)).resolve() / f"{count}-{asked}"
            if not (out / "report.html").exists():
                Run(RunOptions(), out, agent, None, resampled_demo(count)).execute()
            start = time.perf_counter()
            report = write_report(out)
            written = f"{report.stat().st_size / 1e6:.1f} MB | {time.perf_counter() - start:.1f} s"
            with sync_playwright() as playwright:
                used = browse(launch(playwright), report, asked)
            print(f"| {count:,} | {5 * asked} | {written} | {used} |", flush=True)


if __name__ == "__main__":
    main()
