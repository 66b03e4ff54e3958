from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx.cli import options
from ruledx.cli.agent_options import agent_options
from ruledx.cli.jobs import carry_out
from ruledx.cli.mining_options import mining_options
from ruledx.data.options import TableOptions
from ruledx.evaluation.benchmark.options import MODELS, SELECTORS, BenchmarkOptions
from ruledx.rules.options import MiningOptions

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent

_SETTINGS: dict[str, tuple[Any, str]] = {
    "models": (str, f"Any of {', '.join(MODELS)}; the first is the reference.  [default: all]"),
    "select": (str, f"Any of {', '.join(SELECTORS)}.  [default: all]"),
    "splits": (int, "Random stratified splits.  [default: 10]"),
    "test_share": (float, "The share that each random split holds out.  [default: 0.2]"),
    "folds": (int, "Cross-validate with N folds, in place of random splits."),
    "repeats": (int, "Repeat the cross-validation.  [default: 1]"),
    "select_threshold": (float, "The gain ratio that a feature must pass.  [default: 0.01]"),
    "min_support": (float, "Apriori: a rule's least support.  [default: 0.03]"),
    "min_confidence": (float, "Apriori: a rule's least confidence.  [default: 0.6]"),
    "min_lift": (float, "Apriori: a rule's least lift.  [default: 1]"),
    "max_features": (int, "Apriori: the most features to keep.  [default: half]"),
    "limit": (int, "Score every model on only N test patients of each split."),
}
_METAVARS = {str: "A,B", int: "N", float: "X"}
_benchmark_options = options.bundle(
    "comparison",
    BenchmarkOptions,
    **{
        name: click.option(
            "--" + name.replace("_", "-"),
            type=kind,
            metavar=_METAVARS[kind],
            multiple=kind is str,
            help=text,
        )
        for name, (kind, text) in _SETTINGS.items()
    },
)
jobs_option = click.option(
    "--jobs",
    type=int,
    metavar="N",
    help="Workers; the results are the same on any number.  [default: all cores]",
)


@click.command("benchmark")
@options.data_argument
@options.table_options
@_benchmark_options
@jobs_option
@click.option("--dask", metavar="ADDRESS", help="Run the splits on this Dask scheduler's workers.")
@mining_options
@agent_options
@options.seed_option
@options.out_option
def command(
    data: Path | None,
    table: TableOptions,
    comparison: BenchmarkOptions,
    jobs: int | None,
    dask: str | None,
    mining: MiningOptions,
    agent: Agent | None,
    dry_run: bool,
    seed: int,
    out: Path | None,
) -> None:
    """Compare models and feature selectors over repeated splits.

    With no DATA, uses the demo cohort. With --model, the agent is one of the models.
    """
    from ruledx.evaluation.benchmark.job import Benchmark
    from ruledx.evaluation.benchmark.workers import dask_cluster
    from ruledx.report import terminal
    from ruledx.report.benchmark import terminal_blocks, write_benchmark

    job = Benchmark(data, table, mining, comparison, agent=agent, seed=seed, jobs=jobs, out=out)
    with dask_cluster(dask):
        result = carry_out(job, dry_run)
    write_benchmark(result)
    terminal.show(terminal_blocks(result))
