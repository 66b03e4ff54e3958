from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ruledx.cli import options
from ruledx.cli.agent_options import agent_options
from ruledx.cli.benchmark import jobs_option
from ruledx.cli.jobs import carry_out
from ruledx.data.options import TableOptions
from ruledx.evaluation.studies.catalogue import STUDIES

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


def _values(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as COL=VALUE, such as age=61.")
    return {name.strip(): value for name, value in (pair.split("=", 1) for pair in pairs)}


@click.command("reproduce")
@click.argument("study", type=click.Choice(list(STUDIES)))
@options.data_argument
@options.table_options
@click.option(
    "--patient",
    multiple=True,
    callback=_values,
    metavar="COL=VALUE",
    help="svm-mlp: a value of the new patient; columns not named are gaps. Repeatable.",
)
@click.option(
    "--shorten",
    type=int,
    metavar="N",
    help="rules-gpt: cut the accepted list to N rules, for a small context.",
)
@agent_options
@options.limit_option
@jobs_option
@options.seed_option
@options.out_option
def command(
    study: str,
    data: Path | None,
    table: TableOptions,
    patient: dict[str, str],
    shorten: int | None,
    agent: Agent | None,
    dry_run: bool,
    limit: int | None,
    jobs: int | None,
    seed: int,
    out: Path | None,
) -> None:
    """Run a published study beside its published figures.

    DATA is your copy of the study's table: Pima for rules-gpt, Sylhet for apriori, and Kaggle's
    filled-in Pima for gain-ratio. svm-mlp takes any table, or else the demo cohort. Only
    rules-gpt asks a language model, with the template `paper`.
    """
    from ruledx.evaluation.studies.job import Reproduction
    from ruledx.report import terminal
    from ruledx.report.study import terminal_blocks, write_study

    job = Reproduction(
        study,
        data,
        table,
        agent=agent,
        limit=limit,
        shorten=shorten,
        patient=patient,
        seed=seed,
        jobs=jobs,
        out=out,
    )
    result = carry_out(job, dry_run)
    write_study(result)
    terminal.show(terminal_blocks(result))
