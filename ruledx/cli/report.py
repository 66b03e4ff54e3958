from pathlib import Path

import click

from ruledx.cli.options import PATH


@click.command("report")
@click.argument("run", type=PATH)
@click.option(
    "--plots",
    "formats",
    multiple=True,
    type=click.Choice(["pdf", "png", "tiff"]),
    help="Also save the plots in this format. Repeatable.",
)
def command(run: Path, formats: tuple[str, ...]) -> None:
    """Write report.html and the plots from a run folder."""
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph
    from ruledx.report.run_report import write_report

    terminal.show([Paragraph(f"Wrote {write_report(run, formats)}")])
