from __future__ import annotations

import json
from pathlib import Path

import click

from ruledx.cli.options import PATH


@click.command("explain")
@click.argument("run", type=PATH)
@click.argument("patient")
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, with raw replies and the prompt."
)
def command(run: Path, patient: str, as_json: bool) -> None:
    """Show one patient's verdict and justification.

    RUN is a folder from `ruledx run` or `ruledx diagnose`, and PATIENT is a value in the
    patient column of its predictions.csv.
    """
    from ruledx.evaluation.explanation.explain import explain

    explanation = explain(run, patient)
    if as_json:
        click.echo(json.dumps(explanation, indent=2))
        return
    from ruledx.report.explanation import explanation_blocks
    from ruledx.report.terminal import show

    show(explanation_blocks(explanation))
