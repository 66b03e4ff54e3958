from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ruledx.cli import options
from ruledx.cli.agent_options import agent_options
from ruledx.cli.jobs import carry_out
from ruledx.cli.mining_options import mining_options
from ruledx.data.options import TableOptions
from ruledx.rules.options import MiningOptions

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


@click.command("run")
@options.data_argument
@options.table_and_subgroup_options
@click.option("--test", type=options.PATH, metavar="FILE", help="Test on this file; do not split.")
@click.option(
    "--select",
    type=click.Choice(["none", "apriori", "gain-ratio"]),
    default="none",
    show_default=True,
    help="Select features on the training rows first.",
)
@click.option("--select-threshold", type=float, metavar="X", help="The least gain ratio to keep.")
@mining_options
@agent_options
@options.limit_option
@options.seed_option
@options.out_option
def command(
    data: Path | None,
    table: TableOptions,
    test: Path | None,
    select: str,
    select_threshold: float | None,
    mining: MiningOptions,
    agent: Agent | None,
    dry_run: bool,
    limit: int | None,
    seed: int,
    out: Path | None,
) -> None:
    """Mine rules, diagnose the test split, and compare with LightGBM.

    With no DATA, uses the demo cohort. With no --model, the rules decide and nothing is sent.
    """
    from ruledx.evaluation.run.job import Run, RunOptions
    from ruledx.report import summary, terminal
    from ruledx.report.run_report import write_report

    settings = RunOptions(table, mining, select, select_threshold, limit, seed)
    with terminal.progress() as progress:
        job = Run(data, settings, test=test, agent=agent, out=out, progress=progress)
    run = carry_out(job, dry_run)
    with terminal.progress() as progress, progress("Writing the report"):
        write_report(run)
    terminal.show([*summary.result_blocks(run), summary.next_steps(run)])
