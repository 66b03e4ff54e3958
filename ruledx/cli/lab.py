"""The commands of the prompt lab."""

from pathlib import Path
from typing import Any

import click

from ruledx import api
from ruledx.cli.help import GroupedCommand
from ruledx.cli.options import (
    PATH,
    Flags,
    agent_like,
    build_agent,
    data_argument,
    folder_job,
    options_of,
    test_option,
)
from ruledx.cli.output import say, show
from ruledx.jobs.options import AuditOptions, CompareOptions, PreviewOptions


@click.group()
def prompts() -> None:
    """List, show, copy and compare prompt templates."""


@prompts.command("list")
def list_templates() -> None:
    """List the built-in templates."""
    from ruledx.prompts.template import BUILT_IN, load_template
    from ruledx.report.blocks import Table

    rows = [[t.name, t.rules, t.reply, t.about] for t in map(load_template, BUILT_IN)]
    note = "The default is evidence. To start your own: ruledx prompts new mine.jinja"
    show([Table(["Template", "Rules shown", "Reply", "What it asks"], rows, note=note)])


@prompts.command("show", cls=GroupedCommand)
@click.argument("template", default="evidence")
@data_argument
@options_of(PreviewOptions)
def show_template(**flags: Any) -> None:
    """Show TEMPLATE, a name or a path, rendered for a real patient. Nothing is sent.

    DATA is a table or a run folder. With no DATA, uses the demo cohort.
    """
    from ruledx.report.blocks import Paragraph, Verbatim

    prompt = api.preview(**flags)
    template, size = prompt.template, sum(len(each.content) for each in prompt.messages)
    about = (
        f"{template.name} for patient {prompt.patient}: {size:,} characters; "
        f"reply: {template.reply}."
    )
    show(
        [*(Verbatim(each.content, f"[{each.role}]") for each in prompt.messages), Paragraph(about)]
    )


@prompts.command()
@click.argument("file", type=PATH)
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
    from ruledx.prompts.template import BUILT_IN, load_template, write_starter
    from ruledx.shell import shell_word

    write_starter(file, load_template(template))
    path = shell_word(f"./{file}" if str(file) in BUILT_IN else str(file))
    say(f"Wrote {file}. Edit it, then see it with: ruledx prompts show {path}")


@prompts.command(cls=GroupedCommand)
@data_argument
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="A language model; also RULEDX_MODEL. Repeatable.",
)
@click.option(
    "--base-url",
    "servers",
    multiple=True,
    metavar="URL",
    help="An OpenAI-compatible server: one for all the models, or one for each, in their order.",
)
@click.option(
    "--template",
    "templates",
    multiple=True,
    metavar="NAME|PATH",
    help="A prompt. Repeatable.  [default: the built-ins that send no training patient]",
)
@test_option
@folder_job(CompareOptions, without=("model", "base_url", "template"))
def compare(
    models: tuple[str, ...],
    servers: tuple[str, ...],
    templates: tuple[str, ...],
    model_flags: Flags,
    **flags: Any,
) -> None:
    """Run several templates or models on the same patients and rules.

    With no DATA, uses the demo cohort. Run it again with one more template, and only that
    template's requests are sent.
    """
    from ruledx.agent.queries.notes import usage_notes
    from ruledx.prompts.template import BUILT_IN, load_template
    from ruledx.report.lab.compare import comparison_blocks

    named = [{"model": model} for model in models] or [{}]
    if len(set(servers)) == 1:
        servers = servers[:1] * len(named)
    if servers and len(servers) != len(named):
        raise click.UsageError(
            "It is not clear which model is on which server. Give one --base-url for all the "
            "models, or one after each --model."
        )
    for each, server in zip(named, servers, strict=False):
        each["base_url"] = server
    if (first := build_agent(model_flags | named[0])) is None:
        raise click.UsageError("A comparison needs a language model. Name one with --model.")
    # Copies of one agent share its --max-requests.
    agents = [
        first.replace(**each, template=template)
        for each in named
        for template in templates or [name for name in BUILT_IN if not load_template(name).examples]
    ]
    result = api.compare(agents=agents, **flags)
    show(comparison_blocks(result))
    for name, row in result.record.agent_rows.items():
        say(*(f"{name}: {note}" for note in usage_notes(row.usage)))


@click.command(cls=GroupedCommand)
@click.argument("run", type=PATH)
@folder_job(AuditOptions)
def audit(run: Path, model_flags: Flags, **flags: Any) -> None:
    """Test whether the model really uses the rules, and cites its real reasons.

    Asks again with the rules reversed, with cited and uncited rules removed, with names hidden
    and with no rules; and has it complete a withheld value, as a test of memory. Name the model
    with --model. Its settings are those of RUN unless you give others.
    """
    from ruledx.agent.queries.notes import usage_notes
    from ruledx.report.lab.audit import audit_blocks
    from ruledx.store.run_folder import RunFolder

    stored = RunFolder(run)
    if (agent := agent_like(stored, model_flags)) is None:
        raise click.UsageError(f"{run} used no language model. Name one with --model.")
    result = api.audit(stored, agent=agent, **flags)
    show(audit_blocks(result))
    say(*usage_notes(result.record.usage))
