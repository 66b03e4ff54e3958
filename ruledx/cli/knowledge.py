"""The commands for putting knowledge in, and for seeing what it changed."""

from pathlib import Path
from typing import Any

import click

from ruledx import api
from ruledx.agent.options import SAVINGS
from ruledx.cli.help import GroupedCommand
from ruledx.cli.options import (
    PATH,
    agent_options,
    build_agent,
    data_argument,
    dry_run_option,
    given_agent_flags,
    options_of,
)
from ruledx.cli.output import follow_jobs, say, show
from ruledx.jobs.options import DictionaryOptions
from ruledx.shell import shell_word


@click.command(cls=GroupedCommand)
@data_argument
@click.option("--out", type=PATH, metavar="FILE", required=True, help="The CSV file to write.")
@options_of(DictionaryOptions)
@agent_options(without=["template", *SAVINGS])
@dry_run_option
def dictionary(data: Path | None, out: Path, dry_run: bool, **flags: Any) -> None:
    """Draft a data dictionary, to edit in a spreadsheet.

    It has what ruledx guessed about each column. With --model, the model fills in meanings and
    advice from the columns' names and common labels; it is sent no row. The entries of a
    dictionary that is already in FILE are kept.
    """
    follow_jobs(dry_run, with_caveats=True)
    own = {each.name: flags[each.name] for each in DictionaryOptions.declared()}
    agent = build_agent(given_agent_flags(flags))
    api.dictionary(data, agent=agent, out=out, **own)
    check = " Check the entries that `by_model` lists: they are the model's." if agent else ""
    say(f"Wrote {out}.{check} Edit it, and then give --dictionary {shell_word(str(out))}.")


@click.command(cls=GroupedCommand)
@click.argument("runs", type=PATH, nargs=-1, required=True, metavar="RUN RUN...")
@click.option("--out", type=PATH, metavar="FILE", help="Save the changed patients as CSV.")
def diff(runs: tuple[Path, ...], out: Path | None) -> None:
    """Set finished runs on the same patients side by side.

    Each is compared with the first: paired differences, and the patients whose verdict changed.
    """
    from ruledx.report.diff import diff_blocks

    show(diff_blocks(api.diff(*runs, out=out), out))
