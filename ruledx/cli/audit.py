from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ruledx.cli import options
from ruledx.cli.agent_options import OPTIONS, dry_run_option
from ruledx.cli.jobs import carry_out
from ruledx.cli.run_agent import run_agent
from ruledx.evaluation.lab import AUDIT_SAMPLE


@click.command("audit")
@click.argument("run", type=options.PATH)
@options.bundle("settings", dict, **OPTIONS)
@dry_run_option
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=AUDIT_SAMPLE,
    show_default=True,
    metavar="N",
    help="Audit a sample of N of the run's patients.",
)
@options.seed_option
@options.out_option
def command(
    run: Path, settings: dict[str, Any], dry_run: bool, limit: int, seed: int, out: Path | None
) -> None:
    """Test whether the model really uses the rules, and cites its real reasons.

    Asks again with the rules reversed, with cited and uncited rules removed, with names hidden
    and with no rules. The model's settings are those of RUN unless you give others; a model
    that is not on this machine must be named again with --model.
    """
    from ruledx.evaluation.lab.audit import Audit
    from ruledx.evaluation.run.folder import RunFolder
    from ruledx.report import terminal
    from ruledx.report.lab.audit import audit_blocks, write_audit

    stored = RunFolder(run)
    agent = run_agent(stored, settings, seed)
    if agent is None:
        raise click.UsageError(f"{run} used no language model. Name one with --model.")
    found = carry_out(Audit(stored, agent, limit=limit, seed=seed, out=out), dry_run)
    write_audit(found)
    terminal.show(audit_blocks(found))
