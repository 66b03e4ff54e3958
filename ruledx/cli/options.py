"""Options that mean the same in every command."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from ruledx.data.options import TableOptions

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]
PATH = click.Path(path_type=Path)


def bundle(keyword: str, build: Callable[..., Any], **options: Decorator) -> Decorator:
    """Add `options`, keyed by parameter name, and pass `build(**their values)` as `keyword`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def bundled(**arguments: Any) -> Any:
            values = {name: arguments.pop(name) for name in options}
            return command(**arguments, **{keyword: build(**values)})

        decorated: Command = bundled
        for option in reversed(options.values()):
            decorated = option(decorated)
        return decorated

    return decorate


def _repeatable(flag: str, metavar: str, text: str) -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, help=f"{text} Repeatable.")


_TABLE: dict[str, Decorator] = {
    "target": click.option("--target", metavar="COL", help="The outcome column."),
    "positive": _repeatable("--positive", "LABEL", "The label that means the condition."),
    "id": click.option("--id", metavar="COL", help="The column that identifies a patient."),
    "drop": _repeatable("--drop", "COL", "Leave a column out."),
    "keep": _repeatable("--keep", "COL", "Use a column that would be left out."),
    "zero_missing": _repeatable("--zero-missing", "COL", "Read 0 in this column as a gap."),
    "missing": _repeatable(
        "--missing", "TEXT", "Read this text or number, such as -999, as a gap."
    ),
    "decimal": click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where 1.234 could be either.",
    ),
    "encoding": click.option(
        "--encoding", metavar="NAME", help="The text encoding, if not Unicode or Western European."
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    "dictionary": click.option(
        "--dictionary", type=PATH, metavar="FILE", help="Meanings and units of the columns."
    ),
    "subgroup": _repeatable("--subgroup", "COL", "Also give the metrics by this column."),
}


def some_table_options(*names: str) -> Decorator:
    """Pass `table: TableOptions`, from the named options alone."""
    return bundle("table", TableOptions, **{name: _TABLE[name] for name in names})


table_options = some_table_options(*(name for name in _TABLE if name != "subgroup"))
table_and_subgroup_options = some_table_options(*_TABLE)
data_argument = click.argument("data", type=PATH, required=False)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**31 - 1),
    default=0,
    metavar="N",
    show_default=True,
    help="Seed of everything random.",
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Diagnose only N patients."
)
out_option = click.option(
    "--out", type=PATH, metavar="DIR", help="The folder to write.  [default: one under runs/]"
)
