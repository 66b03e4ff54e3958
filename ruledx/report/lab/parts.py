"""What the views of a comparison and of an audit have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ruledx.evaluation.metrics import Interval
from ruledx.jobs.lab.result import PATIENTS, TABLE, LabResult
from ruledx.report.blocks import Block, Paragraph, Picture, Table
from ruledx.report.plots.picture import MUTED, SERIES, picture, shortened
from ruledx.store.folder import REPORT

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

PATIENTS_IN_TERMINAL, PATIENTS_ON_PAGE = 12, 500


def patients_table(title: str, rows: pd.DataFrame, names: Sequence[str], most: int) -> Table:
    cells = [[cell or "undecided" for cell in row] for row in rows.head(most).to_numpy().tolist()]
    note = f"The first {most} of {len(rows):,}; {PATIENTS} has all." if len(rows) > most else ""
    return Table(names, cells, title, note)


def interval_plot(
    name: str,
    caption: str,
    axis: str,
    points: Mapping[str, tuple[float | None, Interval | None]],
    reference: float | None,
) -> Picture:
    """A share and its interval for each of `points`, with a dashed line at `reference`."""

    def draw(axes: Axes) -> None:
        for place, (value, interval) in enumerate(points.values()):
            if value is None or interval is None:
                continue
            axes.plot(interval, [place, place], color=SERIES[0], clip_on=False)
            axes.plot(value, place, "o", color=SERIES[0], clip_on=False)
        if reference is not None:
            axes.axvline(reference, color=MUTED, linestyle="--", linewidth=1)
        axes.set_yticks(range(len(points)), [shortened(label, 32) for label in points])
        axes.set(xlim=(0, 1), ylim=(len(points) - 0.5, -0.5), xlabel=axis)
        axes.grid(axis="x")

    size = 6.4, 0.7 + 0.34 * len(points)
    return picture(name, caption, draw, size=size, margins=(2.4, 0.55, 0.2, 0.1))


def closing(found: LabResult) -> list[Block]:
    files = [["Page", str(found.path / REPORT)], ["Table", str(found.path / TABLE)]]
    sent = f"Sent {found.sent:,} requests; any other replies were already saved."
    return [Paragraph(sent), Table(["", ""], files)]
