"""The commands that make a run or a rule list, and those that look at one."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx import api
from ruledx.cli.help import GroupedCommand
from ruledx.cli.options import (
    PATH,
    Flags,
    agent_like,
    agent_options,
    build_agent,
    data_argument,
    folder_job,
    given_agent_flags,
    options_of,
    test_option,
)
from ruledx.cli.output import follow_jobs, say, show
from ruledx.errors import RuledxError
from ruledx.jobs.options import DiagnoseOptions, MineOptions, RunOptions
from ruledx.options import Options

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent

_NO_MODEL = "No language model is used."
_examples_option = click.option(
    "--examples",
    type=PATH,
    metavar="FILE",
    help="Training patients, for a template that shows the most similar.  [default: the run's]",
)
_run_argument = click.argument("run", type=PATH)


@click.command(cls=GroupedCommand)
@data_argument
@test_option
@folder_job(RunOptions)
def run(model_flags: Flags, **flags: Any) -> None:
    """Mine rules, diagnose the test split, and compare with LightGBM.

    With no DATA, uses the demo cohort. With no --model, the rules decide and nothing is sent.
    """
    from ruledx.report.summary import run_blocks

    show(run_blocks(api.run(agent=build_agent(model_flags), **flags)))


@click.command(cls=GroupedCommand)
@data_argument
@options_of(MineOptions)
@click.option("--out", type=PATH, metavar="FILE", help="Save the list as a rules file.")
def mine(**flags: Any) -> None:
    """Mine a rule list from all rows, for `ruledx diagnose`."""
    from ruledx.report.summary import mined_blocks

    follow_jobs()
    show(mined_blocks(api.mine(**flags), flags["out"]))


@click.command(cls=GroupedCommand)
@click.argument("rules", type=PATH)
@click.argument("patients", type=PATH)
@_examples_option
@folder_job(DiagnoseOptions)
def diagnose(model_flags: Flags, **flags: Any) -> None:
    """Give verdicts for new patients.

    RULES is a rules file or a run folder. Columns are matched by name. If PATIENTS has the
    outcome column too, the verdicts are measured against it.
    """
    from ruledx.report.summary import next_steps, result_blocks

    finished = api.diagnose(agent=build_agent(model_flags), **flags)
    show([*result_blocks(finished), next_steps(finished)])


@click.command(cls=GroupedCommand)
@_run_argument
@click.argument("patient")
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, with raw replies and the prompt."
)
def explain(run: Path, patient: str, as_json: bool) -> None:
    """Show one patient's verdict and justification.

    RUN is a folder from `ruledx run` or `ruledx diagnose`, and PATIENT is a value in the
    patient column of its predictions.csv.
    """
    from ruledx.explanation.record import Explanation
    from ruledx.report.explanation import explanation_blocks

    explanation = api.explain(run, patient)
    if as_json:
        click.echo(json.dumps(explanation, indent=2))
    else:
        show(explanation_blocks(Explanation.from_json(explanation)))


@click.command(cls=GroupedCommand)
@_run_argument
@click.option(
    "--plots",
    multiple=True,
    type=click.Choice(["pdf", "png", "tiff"]),
    help="Also save the plots in this format. Repeatable.",
)
def report(run: Path, plots: tuple[str, ...]) -> None:
    """Write report.html and the plots from a run folder."""
    say(f"Wrote {api.write_report(run, plots=plots)}")


@click.command(cls=GroupedCommand)
@_run_argument
def replay(run: Path) -> None:
    """Check a run's results from its folder alone.

    Reads every stored reply again, with no request and no key, and changes nothing.
    """
    from ruledx.jobs.replay import Replay
    from ruledx.report.blocks import Bullets, Paragraph
    from ruledx.report.summary import result_blocks
    from ruledx.store.run_folder import RunFolder

    follow_jobs()
    job = Replay(Options(), None, RunFolder(run))
    show([*result_blocks(job.execute()), Paragraph(job.summary)])
    if job.changes:
        show([Bullets(list(map(str, job.changes)))])


@click.command(cls=GroupedCommand)
@_run_argument
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="The port on 127.0.0.1.  [default: 8765, or any free one]",
)
@click.option(
    "--open/--no-open", "opening", default=None, help="Open a browser.  [default: in a terminal]"
)
@_examples_option
@agent_options()
def serve(
    run: Path, port: int | None, opening: bool | None, examples: Path | None, **flags: Any
) -> None:
    """Open a local page to try a patient.

    RUN is a run folder or a rules file. If a language model is named with --model, a button asks
    it. Its settings are those of RUN unless you give others.
    """
    agent, about = _agent_to_serve(run, given_agent_flags(flags))
    server = api.serve(run, agent=agent, examples=examples, port=port)
    address = f"http://{server.host}:{server.port}/"
    say(f"Serving {run} at {address} (Ctrl-C stops it).", about)
    if sys.stdout.isatty() if opening is None else opening:
        click.launch(address)
    server.serve_forever()


def _agent_to_serve(run: Path, given: Flags) -> tuple[Agent | None, str]:
    """The agent, and a sentence about it."""
    from ruledx.prompts.examples import what_examples_send
    from ruledx.store.run_folder import RunFolder

    stored = RunFolder(run) if run.is_dir() else None
    try:
        agent = agent_like(stored, given) if stored else build_agent(given)
    except RuledxError as error:
        if given:
            raise
        # The user named no model, so the page opens even if the run's model cannot be used.
        return None, f"{_NO_MODEL} {error}"
    if agent is None:
        return None, f"{_NO_MODEL} Name one with --model to ask it from the page."
    about = f"The page's button asks {agent.model}. Nothing is sent until it is pressed."
    if count := agent.template.examples:
        about += f" {what_examples_send(agent.template.name, count)}"
    return agent, about
