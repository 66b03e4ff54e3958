"""Each command's time on a small table, as a multiple of the time to import pandas.

Every figure is the median over fresh processes, which are run in turn with the import. CPU time
(user and system) varies less than wall time on a busy machine. ruledx is compiled to bytecode
first, as pip does when it installs a package. The language model is a loopback mock that answers
at once, and is asked about 10 patients. Needs Linux or macOS.

    python benchmarks/startup.py pima.csv --target Outcome [--rounds 5] [--only diagnose mine]
"""

import argparse
import compileall
import resource
import shlex
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from commands import RULEDX, MockServer, measure

import ruledx

PANDAS = 'python -c "import pandas"'
# Each round has a new folder, so that no command finds its work already done.
COMMANDS = {
    "--help": "--help",
    "run --help": "run --help",
    "prompts list": "prompts list",
    "dictionary": "dictionary {table} --target {target} --out dictionary.csv",
    "mine": "mine {table} --target {target} --out rules.json",
    "diagnose": "diagnose {run} {table} --out diagnosed",
    "explain": "explain {run} {patient}",
    "replay": "replay {run}",
    "diff": "diff {run} {asked}",
    "report": "report {run}",
    "prompts show": "prompts show evidence {table} --target {target}",
    "prompts compare": "prompts compare {table} --target {target} --limit 10 {model}",
    "audit": "audit {asked} {model}",
    "run": "run {table} --target {target} --out run",
    "benchmark": "benchmark {table} --target {target} --splits 2 --models rules,logistic --jobs 1",
    "reproduce": "reproduce svm-mlp {table} --target {target}",
}


def prepare(folder: str, table: Path, target: str, server: MockServer) -> dict[str, str]:
    """Make the two runs that some commands read. Gives the values for the fields of COMMANDS."""
    run = RULEDX, "run", str(table), "--target", target, "--limit", "10", "--out"
    measure(folder, *run, "run")
    measure(folder, *run, "asked", *server.options)
    first_row = Path(folder, "run", "predictions.csv").read_text().splitlines()[1]
    words = {"table": table, "target": target, "patient": first_row.split(",")[0]}
    words |= {name: Path(folder, name) for name in ("run", "asked")}
    quoted = {name: shlex.quote(str(word)) for name, word in words.items()}
    return quoted | {"model": shlex.join(server.options)}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_in_turn(commands: dict[str, list[str]], rounds: int) -> dict[str, list[float]]:
    """Each command's median CPU time and wall time."""
    times = defaultdict(list)
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            for name, words in commands.items():
                start, wall = cpu_seconds(), measure(folder, *words).seconds
                times[name].append((cpu_seconds() - start, wall))
    return {name: list(map(statistics.median, zip(*times[name], strict=True))) for name in times}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    given = parser.parse_args()
    compileall.compile_dir(Path(ruledx.__file__).parent, quiet=1)
    commands = {PANDAS: [sys.executable, "-c", "import pandas"]}
    with tempfile.TemporaryDirectory() as folder, MockServer(keep=False) as server:
        fields = prepare(folder, given.table.resolve(), given.target, server)
        for name in given.only:
            commands[f"ruledx {name}"] = [RULEDX, *shlex.split(COMMANDS[name].format(**fields))]
        medians = time_in_turn(commands, given.rounds)
    print("| Command | CPU time | Ratio | Wall time | Ratio |\n|---|---|---|---|---|")
    for name, times in medians.items():
        pairs = zip(times, medians[PANDAS], strict=True)
        print(f"| `{name}` |", *(f"{ours:.2f} s | {ours / base:.1f} |" for ours, base in pairs))


if __name__ == "__main__":
    main()
