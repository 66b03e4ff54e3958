"""Blocks and progress in a terminal. Control codes in a table's or a model's text are escaped."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich import progress as bars
from rich import table as tables
from rich.console import Console
from rich.text import Text

from ruledx.jobs.job import Advance
from ruledx.report.blocks import Block, Bullets, Heading, Paragraph, Table, Verbatim

# This matches control characters other than tab and line feed, marks that reorder text, and lone
# surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPED_WIDTH = 160
_LOGGED_STEPS = 10


def safe(text: str) -> str:
    """`text` with its control characters escaped, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def show(blocks: Iterable[Block]) -> None:
    console = _console(stderr=False)
    previous: Block | None = None
    for block in blocks:
        continues = isinstance(previous, Paragraph) and isinstance(block, Paragraph | Bullets)
        # A first heading gets a blank line too, to separate it from earlier output.
        opening = previous is None and not isinstance(block, Heading)
        if not (opening or isinstance(previous, Heading) or continues):
            console.print()
        _print(console, block)
        previous = block


@contextmanager
def progress(stage: str, total: int | None = None) -> Iterator[Advance]:
    """A stage on standard error: a live bar in a terminal, and plain lines in a log."""
    console, done = _console(stderr=True), 0

    def log_step() -> None:
        nonlocal done
        done += 1
        if total and done * _LOGGED_STEPS // total > (done - 1) * _LOGGED_STEPS // total:
            console.print(f"  {done:,} of {total:,}")

    if not console.is_interactive:
        console.print(_text(f"{stage}..."), soft_wrap=True)
        yield log_step
        return
    with bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn("{task.completed:,.0f} of {task.total:,.0f}"),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=5,
        redirect_stdout=False,
    ) as display:
        task = display.add_task(safe(stage), total=total)
        yield lambda: display.advance(task)


def _console(*, stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def _text(text: str, style: str = "") -> Text:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "\u00a0".encode(encoding, "ignore"):
        text = text.replace("\u00a0", " ")
    return Text(safe(text).encode(encoding, "backslashreplace").decode(encoding), style=style)


def _print(console: Console, block: Block) -> None:
    # In a pipe a sentence stays on one line, where grep can find it.
    unbroken = not console.is_terminal
    match block:
        case Heading(text):
            console.print(_text(text, "bold cyan"), soft_wrap=unbroken)
        case Paragraph(text):
            console.print(_text(text), soft_wrap=unbroken)
        case Bullets(items) if unbroken:
            for item in items:
                console.print(_text(f"- {item}"), soft_wrap=True)
        case Bullets(items):
            _print_table(console, Table(["", ""], [["-", item] for item in items]), spacing=1)
        case Verbatim(text, title):
            if title:
                console.print(_text(title, "bold"), soft_wrap=True)
            console.print(_text(text), soft_wrap=True)
        case Table():
            table = block.shown
            if table.title:
                console.print(_text(table.title, "bold"), soft_wrap=unbroken)
            _print_table(console, table, spacing=2)
            if table.note:
                console.print(_text(table.note, "dim"), soft_wrap=unbroken)


def _print_table(console: Console, table: Table, spacing: int) -> None:
    headed = any(table.columns)
    grid = tables.Table(
        box=box.SIMPLE_HEAD if headed else None,
        show_header=headed,
        show_edge=False,
        pad_edge=False,
        padding=(0, spacing - headed, 0, 0),
    )
    for name, numeric in zip(table.columns, table.numeric, strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_text, row))
    # The table is printed line by line, to drop the spaces that pad each line to the table's width.
    for segments in console.render_lines(grid, pad=False):
        line = Text.assemble(*((part.text, part.style or "") for part in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
