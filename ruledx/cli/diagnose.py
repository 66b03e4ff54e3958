from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ruledx.cli import options
from ruledx.cli.agent_options import agent_options
from ruledx.cli.jobs import carry_out
from ruledx.data.options import TableOptions

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


@click.command("diagnose")
@click.argument("rules", type=options.PATH)
@click.argument("patients", type=options.PATH)
@options.some_table_options("id", "missing", "decimal", "encoding", "sheet", "subgroup")
@agent_options
@options.limit_option
@options.seed_option
@options.out_option
def command(
    rules: Path,
    patients: Path,
    table: TableOptions,
    agent: Agent | None,
    dry_run: bool,
    limit: int | None,
    seed: int,
    out: Path | None,
) -> None:
    """Give verdicts for new patients.

    RULES is a rules file or a run folder. Columns are matched by name. If PATIENTS has the
    outcome column too, the verdicts are measured against it.
    """
    from ruledx.evaluation.run.diagnose import Diagnose
    from ruledx.report import summary, terminal
    from ruledx.rules.rule_set import RuleSet

    with terminal.progress() as progress:
        job = Diagnose(
            RuleSet.load(rules),
            patients,
            table,
            agent=agent,
            limit=limit,
            out=out,
            progress=progress,
        )
    run = carry_out(job, dry_run)
    terminal.show([*summary.result_blocks(run), summary.next_steps(run)])
