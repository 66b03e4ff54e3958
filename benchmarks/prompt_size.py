"""How long is the default prompt on Pima, beside the paper's?

    RULEDX_DATA_DIR=... python benchmarks/prompt_size.py

Method: the 80/20 split of `ruledx run` at seeds 0 to 2. For each, the default miner's list with the
`evidence` template, and the paper's way: SMOTE, the paper miner's whole accepted list, and the
`paper` template. The last row has the shorter list of `--miner paper --balance smote`.
A prompt's size is the characters of all its messages, over all test patients.
"""

import os
import sys
from pathlib import Path
from statistics import mean

from ruledx.data.cohort import patient_values
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.prompts.template import load_template
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.paper.rule import AsPublished

SEEDS = range(3)
WAYS = {
    "default": ("evidence", MiningOptions()),
    "as published": ("paper", AsPublished(miner="paper", balance="smote")),
    "--miner paper": ("paper", MiningOptions(miner="paper", balance="smote")),
}


def measure(cohort, name, mining):
    """The number of rules at each seed, and the size of every prompt."""
    template, lengths, sizes = load_template(name), [], []
    for seed in SEEDS:
        train, test = split(cohort, seed=seed)
        rules = mine(train, mining, seed)
        lengths.append(len(rules))
        for _, values in patient_values(test.features):
            sizes.append(sum(len(message.content) for message in template.render(rules, values)))
    return lengths, sizes


def main():
    path = Path(os.environ.get("RULEDX_DATA_DIR", "."), "pima.csv")
    if not path.exists():
        print("Skipped: set RULEDX_DATA_DIR to a folder that holds pima.csv.", file=sys.stderr)
        return
    cohort = load_cohort(path, TableOptions(target="Outcome"))
    print("| Way | Template | Rules in the list | Mean characters | Longest | Times the default |")
    print("|---|---|--:|--:|--:|--:|")
    means = {}
    for way, (name, mining) in WAYS.items():
        lengths, sizes = measure(cohort, name, mining)
        means[way] = mean(sizes)
        figures = f"{mean(lengths):.0f} | {means[way]:,.0f} | {max(sizes):,}"
        print(f"| {way} | `{name}` | {figures} | {means[way] / means['default']:.1f} |", flush=True)


if __name__ == "__main__":
    main()
