"""How a command shows a job's checks, plan and progress."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import click

from ruledx.jobs.job import Advance, Listener, listener

if TYPE_CHECKING:
    from ruledx.agent.queries.plan import Plan
    from ruledx.data.schema import Finding
    from ruledx.report.blocks import Block


@dataclass
class _Terminal(Listener):
    dry_run: bool
    with_caveats: bool

    def checked(self, findings: Sequence[Finding], plan: Callable[[], Plan | None]) -> None:
        from ruledx.report import spending, summary

        show(summary.finding_blocks(findings))
        if self.dry_run:
            show(spending.plan_blocks(plan()))
            click.get_current_context().exit()

    def finished(self, caveats: Iterable[str]) -> None:
        """Most commands print the caveats with their result, and so do not need them here."""
        say(*caveats if self.with_caveats else ())

    def stage(self, name: str, total: int | None = None) -> AbstractContextManager[Advance]:
        from ruledx.report import terminal

        return terminal.progress(name, total)


def follow_jobs(dry_run: bool = False, *, with_caveats: bool = False) -> None:
    """Show jobs in the terminal until the command ends. A dry run ends once it shows its plan."""
    token = listener.set(_Terminal(dry_run, with_caveats))
    click.get_current_context().call_on_close(lambda: listener.reset(token))


def show(blocks: Iterable[Block]) -> None:
    from ruledx.report import terminal

    terminal.show(blocks)


def say(*sentences: str) -> None:
    from ruledx.report.blocks import Paragraph

    show(map(Paragraph, sentences))
