from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx.cli import options
from ruledx.cli.agent_options import OPTIONS, build_agent, dry_run_option, was_given
from ruledx.evaluation.lab import AUDIT_SAMPLE

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent
    from ruledx.evaluation.folder import RunFolder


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
    from ruledx.evaluation.folder import RunFolder
    from ruledx.evaluation.lab.audit import Audit
    from ruledx.report import terminal
    from ruledx.report.lab.audit import audit_blocks, write_audit
    from ruledx.report.spending import plan_blocks

    stored = RunFolder(run)
    job = Audit(stored, _agent(stored, settings, seed), limit=limit, seed=seed, out=out)
    if dry_run:
        terminal.show(plan_blocks(job.plan()))
        return
    with terminal.progress() as progress:
        found = job.execute(progress)
    write_audit(found)
    terminal.show(audit_blocks(found))


def _agent(run: RunFolder, settings: dict[str, Any], seed: int) -> Agent:
    from ruledx.agent.agent import Agent
    from ruledx.prompts.template import load_template

    if run.agent_identity is None or run.template is None:
        if agent := build_agent(**settings):
            return agent
        raise click.UsageError(f"{run.path} used no language model. Name one with --model.")
    given = {name: value for name, value in {**settings, "seed": seed}.items() if was_given(name)}
    if named := os.environ.get("RULEDX_MODEL", "").strip():
        given.setdefault("model", named)
    template = load_template(given.pop("template", run.template))
    return Agent.from_identity(run.agent_identity, template, **given)
