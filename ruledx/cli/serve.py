from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ruledx.cli import options
from ruledx.cli.agent_options import agent_options_without

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


@click.command("serve")
@click.argument("run", type=options.PATH)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port on 127.0.0.1.  [default: 8765, or any free one]",
)
@click.option(
    "--open/--no-open", "opening", default=None, help="Open a browser.  [default: in a terminal]"
)
@agent_options_without("dry_run")
@options.seed_option
def command(
    run: Path, port: int | None, opening: bool | None, agent: Agent | None, seed: int
) -> None:
    """Open a local page to try a patient.

    RUN is a run folder or a rules file. With --model, a button asks the language model.
    """
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph
    from ruledx.report.serve.app import create_app
    from ruledx.report.serve.server import HOST, listen
    from ruledx.rules.rule_set import RuleSet

    rules = RuleSet.load(run)
    if agent is not None:
        agent.check()
        agent.template.check(rules)
    server = listen(create_app(rules, run.resolve().name, agent), port)
    address = f"http://{HOST}:{server.port}/"
    said = [f"Serving {run} at {address} (Ctrl-C stops it)."]
    if agent is None:
        said.append("No language model is used. Name one with --model to ask it from the page.")
    terminal.show(map(Paragraph, said))
    if sys.stdout.isatty() if opening is None else opening:
        click.launch(address)
    server.serve_forever()
