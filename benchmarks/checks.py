"""What the data checks cost: each command's processor time, beside that of another checkout.

The tables give the checks work to do: a label for each visit, a record number, a date, a code for
missing values and a limit. The better of two fresh processes counts. A whole command also holds
every other change, so a last row gives the two stages of `run` that hold the checks, as a share of
the earlier run. Needs Linux or macOS.

    git worktree add ../before COMMIT
    python benchmarks/checks.py ../before
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cohorts import resampled_demo

COMMANDS = {
    "run": "run table.csv --target diabetes --out {out}",
    "mine": "mine table.csv --target diabetes --out {out}.json",
    "diagnose": "diagnose {out}.json table.csv --out {out}-new",
}


def long_table() -> pd.DataFrame:
    table, rng = resampled_demo(700_000), np.random.default_rng(1)
    return table.assign(
        visit=[f"V{row // 1000}-{row % 1000}" for row in table.index],
        MRN=rng.integers(10**6, 10**7, len(table)),
        seen=rng.choice(pd.date_range("2015", "2020").strftime("%Y-%m-%d"), len(table)),
        pulse=table.pulse.fillna(999),
        hdl=table.hdl.astype(str).mask(table.hdl > 100, ">100"),
    )


def wide_table(rows: int = 5000) -> pd.DataFrame:
    table, rng = resampled_demo(rows), np.random.default_rng(1)
    kinds = (
        lambda: rng.lognormal(3, 0.5, rows).round(1),
        lambda: rng.poisson(rng.uniform(1, 6), rows),
        lambda: rng.choice([1, 2, 3, 4, 9], rows),
        lambda: rng.choice(["yes", "no"], rows),
    )
    more = {f"x{at}": kinds[at % len(kinds)]() for at in range(501 - table.shape[1])}
    return pd.concat([table, pd.DataFrame(more)], axis=1)


def seconds(checkout: Path, command: str, folder: str) -> float:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, code = used(), "from ruledx.cli.main import main; main()"
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", code, *command.split()]
    subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
    return used() - start


def checking(run: Path) -> float:
    stages = json.loads((run / "run.json").read_text())["seconds"]
    return stages["Reading and splitting"] + stages["Checking the data"]


def show(title: str, what: str, before: float, now: float, whole: float) -> None:
    print(f"| {title} | {what} | {before:.1f} s | {now:.1f} s | {(now - before) / whole:+.0%} |")


if __name__ == "__main__":
    checkouts = {"before": Path(sys.argv[1]).resolve(), "now": Path(__file__).resolve().parents[1]}
    print("| Table | Command | Before | Now | Added |\n|---|---|---|---|---|")
    for title, make in (("700,000 rows", long_table), ("500 columns", wide_table)):
        with tempfile.TemporaryDirectory() as folder:
            make().to_csv(Path(folder) / "table.csv", index=False)
            for name, command in COMMANDS.items():
                times = [
                    [
                        seconds(path, command.format(out=f"{side}{turn}"), folder)
                        for side, path in checkouts.items()
                    ]
                    for turn in range(2)
                ]
                before, now = np.min(times, axis=0)
                show(title, f"`{name}`", before, now, before)
                if name == "run":
                    runs = ([Path(folder) / f"{side}{n}" for n in range(2)] for side in checkouts)
                    stages = (min(map(checking, each)) for each in runs)
                    show(title, "Its reading and checking", *stages, before)
