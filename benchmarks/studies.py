"""What each study costs, against importing the libraries that it needs.

    RULEDX_DATA_DIR=path/to/tables python benchmarks/studies.py [--repeats N] [STUDY ...]

Each study runs as `ruledx reproduce` in a fresh process, with no language model, page included.
That process lists the third-party modules that it loaded, and another fresh process imports just
those. The two alternate, and the least time of each is kept.
CPU time counts every thread, so it shows the cost on one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = {
    "rules-gpt": "pima.csv",
    "apriori": "sylhet.csv",
    "gain-ratio": "pima_kaggle_imputed.csv",
    "svm-mlp": None,
}
STUDY = """
import json, sys
from ruledx.cli.main import main
main(sys.argv[1:], standalone_mode=False)
loaded = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
names = [name for name, module in loaded.items() if "-packages" in str(module.get("__file__"))]
json.dump([name for name in names if not name.startswith("ruledx")], open("modules.json", "w"))
"""
IMPORTS = """
import contextlib, importlib, json
for name in reversed(json.load(open("modules.json"))):
    with contextlib.suppress(ImportError):  # some are aliases, which their package registers
        importlib.import_module(name)
"""


def timed(code, arguments, folder):
    """Wall and CPU seconds."""
    environment = {name: value for name, value in os.environ.items() if name != "RULEDX_MODEL"}
    command = [sys.executable, "-c", code, *arguments]
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = os.times()
    return time.perf_counter() - start, sum(after[2:4]) - sum(before[2:4])


def row(study, data, repeats):
    runs, imports = [], []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(timed(STUDY, ["reproduce", study, *data], folder))
            imports.append(timed(IMPORTS, [], folder))
    (wall, cpu), (import_wall, import_cpu) = (
        map(min, zip(*each, strict=True)) for each in (runs, imports)
    )
    return (
        f"| {study} | {wall:.1f} s | {import_wall:.1f} s | {wall / import_wall:.1f} "
        f"| {cpu:.1f} s | {cpu / import_cpu:.1f} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", default=list(FILES), help=", ".join(FILES))
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    tables = Path(os.environ.get("RULEDX_DATA_DIR", "")).resolve()
    print("| Study | Time | Imports | Ratio | CPU time | CPU ratio |\n|---|---|---|---|---|---|")
    for study in arguments.studies:
        name = FILES[study]
        if name and not (tables / name).exists():
            print(f"| {study} | skipped: set RULEDX_DATA_DIR to a folder with {name} | | | | |")
        else:
            print(row(study, [str(tables / name)] if name else [], arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
