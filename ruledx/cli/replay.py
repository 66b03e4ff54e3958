from pathlib import Path

import click

from ruledx.cli.options import PATH
from ruledx.errors import RuledxError


@click.command("replay")
@click.argument("run", type=PATH)
def command(run: Path) -> None:
    """Check a run's results from its folder alone.

    Reads every stored reply again, with no request and no key, and changes nothing.
    """
    from ruledx.evaluation.run.folder import RunFolder
    from ruledx.evaluation.run.replay import replay
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph
    from ruledx.report.summary import result_blocks

    stored = RunFolder(run)
    with terminal.progress() as progress:
        differing = replay(stored, progress)
    if differing:
        version = stored.record["versions"]["ruledx"]
        raise RuledxError(
            f"The replay differs from {', '.join(differing)} in {run}. A file was edited, or the "
            f"run is from another version: it was made by ruledx {version}."
        )
    terminal.show([*result_blocks(stored), Paragraph("The replay gave identical results.")])
