"""The commands that compare models: on any table, or as a published study did."""

from typing import Any

import click

from ruledx import api
from ruledx.agent.options import SAVINGS
from ruledx.cli.help import GroupedCommand
from ruledx.cli.options import (
    Flags,
    build_agent,
    data_argument,
    folder_job,
)
from ruledx.cli.output import show
from ruledx.jobs.options import STUDIES, BenchmarkOptions, ReproduceOptions


@click.command(cls=GroupedCommand)
@data_argument
@folder_job(BenchmarkOptions)
def benchmark(model_flags: Flags, **flags: Any) -> None:
    """Compare models and feature selectors over repeated splits, sites or resamples.

    With no DATA, uses the demo cohort. With --model, the agent is one of the models.
    """
    from ruledx.jobs.benchmark.job import BenchmarkResult
    from ruledx.report import benchmark, bootstrap

    result = api.benchmark(agent=build_agent(model_flags), **flags)
    if isinstance(result, BenchmarkResult):
        show(benchmark.terminal_blocks(result))
    else:
        show(bootstrap.terminal_blocks(result))


@click.command(cls=GroupedCommand)
@click.argument("study", type=click.Choice(STUDIES))
@data_argument
@folder_job(ReproduceOptions, without=SAVINGS)
def reproduce(model_flags: Flags, **flags: Any) -> None:
    """Run a published study beside its published figures.

    DATA is your copy of the study's table: Pima for rules-gpt, Sylhet for apriori, and Kaggle's
    filled-in Pima for gain-ratio. svm-mlp takes any table, or else the demo cohort. Only
    rules-gpt asks a language model, with the template `paper`.
    """
    from ruledx.report.study import terminal_blocks

    show(terminal_blocks(api.reproduce(agent=build_agent(model_flags), **flags)))
