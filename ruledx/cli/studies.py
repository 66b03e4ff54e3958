"""The commands that compare models: on any table, or as a published study did."""

from typing import Any

import click

from ruledx import api
from ruledx.cli.options import (
    agent_options,
    build_agent,
    data_argument,
    options_of,
    out_option,
    take_agent_flags,
)
from ruledx.cli.output import dry_run_option, follow_jobs, show
from ruledx.jobs.options import STUDIES, BenchmarkOptions, ReproduceOptions


@click.command()
@data_argument
@options_of(BenchmarkOptions)
@agent_options(without=("seed",))
@dry_run_option
@out_option
def benchmark(dry_run: bool, **flags: Any) -> None:
    """Compare models and feature selectors over repeated splits.

    With no DATA, uses the demo cohort. With --model, the agent is one of the models.
    """
    from ruledx.report.benchmark import terminal_blocks

    follow_jobs(dry_run)
    agent = build_agent(take_agent_flags(flags))
    show(terminal_blocks(api.benchmark(agent=agent, **flags)))


@click.command()
@click.argument("study", type=click.Choice(STUDIES))
@data_argument
@options_of(ReproduceOptions)
@agent_options(without=("seed",))
@dry_run_option
@out_option
def reproduce(dry_run: bool, **flags: Any) -> None:
    """Run a published study beside its published figures.

    DATA is your copy of the study's table: Pima for rules-gpt, Sylhet for apriori, and Kaggle's
    filled-in Pima for gain-ratio. svm-mlp takes any table, or else the demo cohort. Only
    rules-gpt asks a language model, with the template `paper`.
    """
    from ruledx.report.study import terminal_blocks

    follow_jobs(dry_run)
    agent = build_agent(take_agent_flags(flags))
    show(terminal_blocks(api.reproduce(agent=agent, **flags)))
