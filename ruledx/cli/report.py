from pathlib import Path

import click

from ruledx.cli.options import PATH


@click.command("report")
@click.argument("run", type=PATH)
def command(run: Path) -> None:
    """Write report.html and the plots from a run folder."""
    from ruledx.evaluation.folder import REPORT
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph
    from ruledx.report.run_report import write_report

    write_report(run)
    terminal.show([Paragraph(f"Wrote {run / REPORT}")])
