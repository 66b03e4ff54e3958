"""What every command that may ask a language model does with its job."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import click

if TYPE_CHECKING:
    from ruledx.agent.plan import Plan
    from ruledx.data.finding import Finding
    from ruledx.evaluation.progress import Progress

Result = TypeVar("Result", covariant=True)


class Prepared(Protocol[Result]):
    """A job whose data is read and checked, and which has written and sent nothing yet."""

    @property
    def findings(self) -> Sequence[Finding]: ...

    def plan(self) -> Plan | None: ...

    def execute(self, progress: Progress) -> Result: ...


def carry_out(job: Prepared[Result], dry_run: bool) -> Result:
    """Show the data checks, then do the job. A dry run shows its plan and ends the command."""
    from ruledx.report import spending, summary, terminal

    terminal.show(summary.finding_blocks(job.findings))
    if dry_run:
        terminal.show(spending.plan_blocks(job.plan()))
        click.get_current_context().exit()
    with terminal.progress() as progress:
        return job.execute(progress)
