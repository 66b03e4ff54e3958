"""Wall time and peak memory of each command and Python entry point, by the size of the table.

Each figure is one fresh process. A command's time includes Python's start and all imports. A
Python call is timed from after `import ruledx` and reading the table, so it includes the libraries
that load on first use. Tables are demo patients, resampled and jittered. The language model is a
loopback mock that answers at once, and is asked about 50 patients. Needs Linux or macOS.

    python benchmarks/commands.py [--rows 768 70000 700000]
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.mock_server import MockServer  # noqa: E402

RULEDX = str(Path(sys.executable).with_name("ruledx"))
TABLE = "table.csv --target diabetes"
COMMANDS = {
    "run": f"run {TABLE} --out run",
    "run --model": f"run {TABLE} --out asked --limit 50 {{model}}",
    "explain": "explain run {patient}",
    "report": "report run",
    "replay": "replay run",
    "mine": f"mine {TABLE} --out rules.json",
    "diagnose": "diagnose rules.json table.csv --out diagnosed",
    "prompts show": f"prompts show evidence {TABLE}",
    "prompts compare": f"prompts compare {TABLE} --limit 50 {{model}}",
    "audit": "audit asked {model}",
    "benchmark": f"benchmark {TABLE} --splits 2 --models rules,lightgbm,logistic",
    "reproduce": f"reproduce svm-mlp {TABLE}",
}
CALLS = {
    "run": "ruledx.run(table, target='diabetes')",
    "explain": "ruledx.explain(ruledx.RunFolder('run'), '{patient}')",
    "mine": "ruledx.mine(table, target='diabetes')",
    "diagnose": "ruledx.diagnose('rules.json', table)",
    "RuleClassifier": "ruledx.RuleClassifier().fit(features, table.diabetes).predict(features)",
    "Agent.diagnose": "agent.diagnose(ruledx.RuleSet.load('rules.json'), table[:50])",
    "compare": "ruledx.compare(table, target='diabetes', agents=[agent], limit=50, out='lab')",
    "audit": "ruledx.audit('asked', agent=agent, out='audited')",
    "benchmark": "ruledx.benchmark(table, target='diabetes', splits=2, "
    "models=['rules', 'lightgbm', 'logistic'])",
    "reproduce": "ruledx.reproduce('svm-mlp', table, target='diabetes')",
}
TIMED_CALL = """
import time, pandas, ruledx
table = pandas.read_csv("table.csv")
features = table.drop(columns="diabetes")
agent = ruledx.Agent("mock", base_url="{url}")
start = time.perf_counter()
{call}
print(time.perf_counter() - start)
"""
TIMED_PAGE = """
import statistics, timeit, ruledx
from ruledx.server.app import create_app
page = create_app(ruledx.RuleSet.load("run"), "run").test_client()
ask = lambda: page.post("/api/explain", json={"values": {"age": 61, "waist": 110}}).json["risk"]
print(statistics.median(timeit.repeat(ask, number=1, repeat=50)))
"""
RUN_LIBRARIES = "pandas, niaarm, niapy, lightgbm, shap, dalex, matplotlib.figure, jinja2, rich"
READ_AND_WRITE = """
import time, pandas
start = time.perf_counter()
pandas.read_csv("new.csv").to_csv("copy.csv", index=False)
print(time.perf_counter() - start)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds > 0.1 else 3}f} s, {self.megabytes:,.0f} MB"


def measure(folder: str, *command: str) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{shlex.join(command)} failed:\n{errors.read()}")
        unit = 1e6 if sys.platform == "darwin" else 1e3
        return Cost(seconds, usage.ru_maxrss / unit, output.read())


def command(folder: str, arguments: str) -> Cost:
    return measure(folder, RULEDX, *shlex.split(arguments))


def python(folder: str, code: str) -> Cost:
    """For code that prints its own time."""
    cost = measure(folder, sys.executable, "-c", code)
    return cost._replace(seconds=float(cost.output.split()[-1]))


def write_table(folder: str, rows: int, name: str) -> None:
    # In another process: a child's peak memory starts from its parent's.
    measure(folder, sys.executable, str(ROOT / "benchmarks" / "cohorts.py"), str(rows), name)


def time_everything(rows: int, server: MockServer) -> tuple[dict[str, str], dict[str, str]]:
    """Each entry point's cost, and each stage's share of `ruledx run`."""
    costs, facts = {}, {"model": shlex.join(server.options)}
    with tempfile.TemporaryDirectory() as folder:
        write_table(folder, rows, "table.csv")
        for name, arguments in COMMANDS.items():
            costs[f"`ruledx {name}`"] = command(folder, arguments.format(**facts))
            with Path(folder, "run", "predictions.csv").open() as lines:
                facts["patient"] = [next(lines) for _ in range(2)][1].split(",")[0]
        for name, call in CALLS.items():
            code = TIMED_CALL.format(url=server.url, call=call.format(**facts))
            costs[f"Python `{name}`"] = python(folder, code)
        costs["`ruledx serve`, one change"] = python(folder, TIMED_PAGE)
        stages = json.loads(Path(folder, "run", "run.json").read_text())["seconds"]
    total = costs["`ruledx run`"].seconds
    stages["Start-up, report and plots"] = total - sum(stages.values())
    return (
        {name: str(cost) for name, cost in costs.items()},
        {stage: f"{seconds / total:.0%}" for stage, seconds in stages.items()},
    )


def time_targets() -> None:
    """Medians of three, taken in turn with what each is measured against."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(folder, 1_000_000, "labelled.csv")
        with Path(folder, "labelled.csv").open() as old, Path(folder, "new.csv").open("w") as new:
            new.writelines(line.rsplit(",", 1)[0] + "\n" for line in old)
        attempts = [
            (
                command(folder, f"run --out run{attempt}"),
                measure(folder, sys.executable, "-c", f"import {RUN_LIBRARIES}"),
                command(folder, f"diagnose run0 new.csv --out diagnosed{attempt}"),
                python(folder, READ_AND_WRITE),
            )
            for attempt in range(3)
        ]
    run, imports, diagnose, pandas = (
        statistics.median(cost.seconds for cost in costs) for costs in zip(*attempts, strict=True)
    )
    print("| Job | Time | Measured against | Its time | Ratio |\n|---|---|---|---|---|")
    for job, ours, other, theirs in (
        ("`ruledx run` on the demo", run, "Importing its libraries", imports),
        ("`ruledx diagnose`, a million patients", diagnose, "pandas reading and writing", pandas),
    ):
        print(f"| {job} | {ours:.2f} s | {other} | {theirs:.2f} s | {ours / theirs:.2f} |")


def print_table(title: str, columns: dict[int, dict[str, str]]) -> None:
    print(f"\n| {title} | " + " | ".join(f"{rows:,} rows" for rows in columns) + " |")
    print("|---" * (len(columns) + 1) + "|")
    for name in next(iter(columns.values())):
        print(f"| {name} | " + " | ".join(column[name] for column in columns.values()) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[768, 70_000, 700_000])
    sizes = parser.parse_args().rows
    time_targets()
    if sizes:
        with MockServer(keep=False) as server:
            found = {rows: time_everything(rows, server) for rows in sizes}
        print_table("Entry point", {rows: costs for rows, (costs, _) in found.items()})
        print_table("Stage of `ruledx run`", {rows: shares for rows, (_, shares) in found.items()})


if __name__ == "__main__":
    main()
