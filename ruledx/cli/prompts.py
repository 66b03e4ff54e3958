from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx.cli import options
from ruledx.cli.agent_options import OPTIONS, build_agent, dry_run_option
from ruledx.cli.jobs import carry_out
from ruledx.cli.mining_options import mining_options
from ruledx.data.options import TableOptions
from ruledx.rules.options import MiningOptions

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


@click.group("prompts")
def command() -> None:
    """List, show, copy and compare prompt templates."""


@command.command("list")
def list_templates() -> None:
    """List the built-in templates."""
    from ruledx.prompts.template import BUILT_IN, load_template
    from ruledx.report import terminal
    from ruledx.report.blocks import Table

    rows = [[t.name, t.rules, t.reply, t.about] for t in map(load_template, BUILT_IN)]
    note = "The default is evidence. To start your own: ruledx prompts new mine.jinja"
    terminal.show([Table(["Template", "Rules shown", "Reply", "What it asks"], rows, note=note)])


@command.command()
@click.argument("template", default="evidence")
@options.data_argument
@click.option("--patient", metavar="LABEL", help="The patient's --id value or row number.")
@options.table_options
@mining_options
@options.seed_option
def show(
    template: str,
    data: Path | None,
    patient: str | None,
    table: TableOptions,
    mining: MiningOptions,
    seed: int,
) -> None:
    """Show TEMPLATE, a name or a path, rendered for a real patient. Nothing is sent.

    DATA is a table or a run folder. With no DATA, uses the demo cohort.
    """
    from ruledx.evaluation.lab.preview import example_case
    from ruledx.prompts.template import load_template
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph, Verbatim

    loaded = load_template(template)
    case = example_case(data, patient, table, mining, seed)
    loaded.check(case.rules)
    messages = loaded.render(case.rules, case.values)
    size = sum(len(message.content) for message in messages)
    about = f"{loaded.name} for patient {case.patient}: {size:,} characters; reply: {loaded.reply}."
    terminal.show(
        [*(Verbatim(each.content, f"[{each.role}]") for each in messages), Paragraph(about)]
    )


@command.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--template",
    "--from",
    default="evidence",
    show_default=True,
    metavar="NAME|PATH",
    help="The template to copy.",
)
def new(file: Path, template: str) -> None:
    """Write a commented copy of a template to FILE, to edit."""
    from ruledx.prompts.starter import write_starter
    from ruledx.prompts.template import BUILT_IN, load_template
    from ruledx.report import terminal
    from ruledx.report.blocks import Paragraph

    write_starter(file, load_template(template))
    path = shlex.quote(f"./{file}" if str(file) in BUILT_IN else str(file))
    terminal.show(
        [Paragraph(f"Wrote {file}. Edit it, then see it with: ruledx prompts show {path}")]
    )


def _agents(model: tuple[str, ...], template: tuple[str, ...], **settings: Any) -> list[Agent]:
    """Each model with each template. They share one --max-requests."""
    from ruledx.prompts.template import BUILT_IN

    templates = template or BUILT_IN
    first = build_agent(next(iter(model), None), template=templates[0], **settings)
    if first is None:
        raise click.UsageError("A comparison needs a language model. Name one with --model.")
    return [first.replace(model=m, template=t) for m in model or [first.model] for t in templates]


_REPEATABLE = {
    "model": click.option(
        "--model",
        multiple=True,
        metavar="NAME",
        help="A language model; also RULEDX_MODEL. Repeatable.",
    ),
    "template": click.option(
        "--template",
        multiple=True,
        metavar="NAME|PATH",
        help="A prompt. Repeatable.  [default: the four built-ins]",
    ),
}


@command.command()
@options.data_argument
@options.bundle("agents", _agents, **(OPTIONS | _REPEATABLE))
@dry_run_option
@click.option(
    "--on",
    type=click.Choice(["validation", "test"]),
    default="validation",
    show_default=True,
    help="The patients: a quarter of the training rows, or the test split of `ruledx run`.",
)
@click.option(
    "--paper-way",
    type=click.IntRange(min=2),
    metavar="N",
    help="Add the paper's SMOTE, miner and template, with its list cut to N rules.",
)
@options.table_options
@click.option("--test", type=options.PATH, metavar="FILE", help="The test split, as a file.")
@mining_options
@options.limit_option
@options.seed_option
@options.out_option
def compare(
    data: Path | None,
    agents: list[Agent],
    dry_run: bool,
    on: str,
    paper_way: int | None,
    table: TableOptions,
    test: Path | None,
    mining: MiningOptions,
    limit: int | None,
    seed: int,
    out: Path | None,
) -> None:
    """Run several templates or models on the same patients and rules.

    With no DATA, uses the demo cohort. Run it again with one more template, and only that
    template's requests are sent.
    """
    from ruledx.evaluation.lab.compare import CompareOptions, Comparison
    from ruledx.report import terminal
    from ruledx.report.lab.compare import comparison_blocks, write_comparison

    settings = CompareOptions(table, mining, on, paper_way, limit, seed)
    found = carry_out(Comparison(data, agents, settings, test=test, out=out), dry_run)
    write_comparison(found)
    terminal.show(comparison_blocks(found))
