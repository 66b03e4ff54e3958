"""Draw a plot in the shared style. This is the one module that imports matplotlib."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruledx.errors import RuledxError
from ruledx.files import write_text
from ruledx.private import replacing
from ruledx.report.blocks import Block, Picture
from ruledx.report.direction import isolated

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# People with any common colour blindness can tell these apart. styles/base.css has them too.
POSITIVE, NEGATIVE = "#c2501f", "#1f6fb2"
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#c9cfd8"
SERIES = ("#0f766e", "#7c4dbd", "#c98a0b", "#1f6fb2", "#c2501f", "#5b6675", "#c2488f", "#6aa84f")
FORMATS = ("svg", "pdf", "png", "tiff")
# This width, in inches, fits a phone and one column of a journal.
WIDTH = 3.7

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WORD = re.compile(r"[^ _]*[ _]|[^ _]+")
_LONGEST_LABEL = 400
_FONTS = "'DejaVu Sans'", "Inter, 'Helvetica Neue', Arial, 'DejaVu Sans', sans-serif"
_STYLE: dict[Any, Any] = {
    # Labels stay text: editable, in any script, and never read as TeX.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "svg.hashsalt": "ruledx",
    # Journals ask for TrueType fonts and at least 300 dots an inch.
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e9ecf0",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "lines.linewidth": 1.7,
}


def picture(
    name: str,
    caption: str,
    draw: Callable[[Axes], object],
    *,
    size: tuple[float, float] = (WIDTH, 3.5),
    margins: tuple[float, float, float, float] = (0.6, 0.5, 0.12, 0.08),
) -> Picture:
    """Call `draw(axes)`. `size` and `margins` (left, bottom, right, top) are in inches."""
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    # Fixed margins take half the time of matplotlib's own layout.
    (width, height), (left, bottom, right, top) = size, margins
    frame = left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + top) / height
    svg = io.StringIO()
    with _shared_style():
        figure = Figure(figsize=size)
        draw(figure.add_axes(frame))
        for text in figure.findobj(Text):
            text.set_text(isolated(text.get_text()))
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": "ruledx"})
    return Picture(name, _NOT_XML.sub("\ufffd", svg.getvalue().replace(*_FONTS)), caption, figure)


def save_pictures(folder: Path, blocks: Iterable[Block], formats: Sequence[str] = ()) -> None:
    """Save each picture among `blocks` as SVG, and in any of FORMATS as well."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise RuledxError(f"Plots cannot be saved as {unknown[0]!r}. Use {', '.join(FORMATS)}.")
    for each in (block for block in blocks if isinstance(block, Picture)):
        write_text(folder / f"{each.name}.svg", each.svg)
        for suffix in set(formats) - {"svg"}:
            with _shared_style(), replacing(folder / f"{each.name}.{suffix}") as draft:
                each.figure.savefig(draft, format=suffix, bbox_inches="tight")
            if any(_letter_width(x) is None for x in set(each.svg) if x.isprintable()):
                note = f"{each.name}.{suffix} shows a box for each letter that its font lacks"
                warnings.warn(f"{note}. Use {each.name}.svg.", stacklevel=2)


def shortened(text: str, length: int) -> str:
    """`text` on one line that fits beside an axis. Its end is kept, as names often differ there."""
    text = " ".join(text.split())
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def text_width(text: str) -> float:
    """The longest line's width in inches. A letter that the font lacks counts as a square."""
    square = _STYLE["font.size"] / 72
    lines = (map(_letter_width, line) for line in text.split("\n"))
    return max(sum(square if width is None else width for width in line) for line in lines)


def wrapped(text: str, width: float) -> str:
    """`text` on lines of at most `width` inches, broken between words where it has any."""
    lines = [""]
    for word in _WORD.findall(shortened(text, _LONGEST_LABEL)):
        for part in [word] if text_width(word) <= width else word:
            if text_width(lines[-1] + part.rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return "\n".join(filter(None, map(str.strip, lines)))


@cache
def _letter_width(letter: str) -> float | None:
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Sans"))
    font.set_size(_STYLE["font.size"], 72)
    known = font.get_char_index(ord(letter))
    return font.load_glyph(known).linearHoriAdvance / 65536 / 72 if known else None


@contextmanager
def _shared_style() -> Iterator[None]:
    """The user's own matplotlib settings neither change a plot nor are changed by it."""
    from matplotlib import style

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        # In an SVG the viewer's fonts draw the text. For other files, one warning is enough.
        warnings.filterwarnings("ignore", message="Glyph .* missing|Matplotlib currently")
        yield
