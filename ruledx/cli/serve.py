from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx.cli import options
from ruledx.cli.agent_options import OPTIONS, build_agent
from ruledx.cli.run_agent import given_settings, run_agent
from ruledx.errors import RuledxError

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent

_NO_MODEL = "No language model is used."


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
@options.bundle("settings", dict, **OPTIONS)
@options.seed_option
def command(
    run: Path, port: int | None, opening: bool | None, settings: dict[str, Any], seed: int
) -> None:
    """Open a local page to try a patient.

    RUN is a run folder or a rules file. If a language model is named, a button asks it. Its
    settings are those of RUN unless you give others; a model that is not on this machine must be
    named again with --model.
    """
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph
    from ruledx.report.serve.app import create_app
    from ruledx.report.serve.server import HOST, listen
    from ruledx.rules.rule_set import RuleSet

    rules = RuleSet.load(run)
    agent, about = _agent(run, settings, seed)
    if agent is not None:
        agent.check()
        agent.template.check(rules)
    server = listen(create_app(rules, run.resolve().name, agent), port)
    address = f"http://{HOST}:{server.port}/"
    terminal.show([Paragraph(f"Serving {run} at {address} (Ctrl-C stops it)."), Paragraph(about)])
    if sys.stdout.isatty() if opening is None else opening:
        click.launch(address)
    server.serve_forever()


def _agent(run: Path, settings: dict[str, Any], seed: int) -> tuple[Agent | None, str]:
    """The agent, and a sentence about it."""
    from ruledx.evaluation.run.folder import RunFolder

    if run.is_file():
        agent = build_agent(**settings)
    else:
        stored = RunFolder(run)
        try:
            agent = run_agent(stored, settings, seed)
        except RuledxError as error:
            if given_settings(settings, seed):
                raise
            # The user asked for no model, so the page does without the run's.
            return None, f"{_NO_MODEL} {error}"
    if agent is None:
        return None, f"{_NO_MODEL} Name one with --model to ask it from the page."
    return agent, f"The page's button asks {agent.model}. Nothing is sent until it is pressed."
