"""Finding the row of column names among titles and export details."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ruledx.data.text import fold, name_key, tidy
from ruledx.data.vocabulary import FLAGS, MISSING_TEXTS, NO_READING
from ruledx.errors import RuledxError
from ruledx.messages import listing, quote

# The header is looked for in this many first rows, which is more than any title takes.
HEAD_ROWS = 100
Row = Sequence[str]

_NUMBER = re.compile(r"[<>=≤≥ ]*[-+−]?[\d.,]*\d([eE][-+]?\d+)?")
_NO_VALUE = MISSING_TEXTS | NO_READING | {"none"}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip()]


def count_known(row: Row, expected: Collection[str]) -> int:
    """How many of the expected names (as `name_key` gives them) a row holds."""
    return len({name_key(cell) for cell in row}.intersection(expected))


def find_header(name: str, head: Sequence[Row], expected: Collection[str]) -> int:
    """The position of the header among the first rows of a table."""
    widths = [len(filled(row)) for row in head]
    if not any(widths):
        raise RuledxError(f"{name} is empty, or starts with many empty rows. Export it again.")
    half = max(widths) / 2
    full = [at for at, width in enumerate(widths) if width > half]
    for at in full:
        if count_known(head[at], expected) and (at == full[0] or not _is_data(head, at)):
            return _lowest_header(head, at, expected)
    if _is_data(head, full[0]):
        raise RuledxError(
            f"{name} has no header: its first row holds values "
            f"({listing(map(quote, filled(head[full[0]])), 4)}), not column names. "
            "Add a first row that names the columns."
        )
    return full[0]


def header_row(head: Sequence[Row], at: int) -> Row:
    """The names in the header. A repeated one gets the heading above it, as in `CT Size`."""
    times, names, heading = Counter(filled(head[at])), [], ""
    above = dict(enumerate(head[at - 1] if at else ()))
    for column, name in enumerate(head[at]):
        # A heading over several columns is written in the first of them.
        heading = above.get(column, "").strip() or heading
        names.append(f"{heading} {name}" if times[name] > 1 else name)
    return names if len(set(filled(names))) > len(times) else head[at]


def _lowest_header(head: Sequence[Row], at: int, expected: Collection[str]) -> int:
    """The row, from `at` down, with the most names. A title may hold a column's name too."""

    def score(row: Row) -> tuple[int, int, int]:
        return count_known(row, expected), len(set(filled(row))), len(filled(row))

    for below in range(at + 1, len(head)):
        if len(filled(head[below])) >= len(filled(head[at])) and _is_data(head, below):
            break
        if score(head[below]) > score(head[at]):
            at = below
    return at


def _is_data(head: Sequence[Row], at: int) -> bool:
    """Whether half of a row's cells are numbers, or recur in their columns."""
    row = [cell.strip() for cell in head[at]]
    if filled(row) == [str(n) for n in range(max(len(filled(row)), 3))]:
        return False  # pandas names the columns of an array 0, 1, 2 and so on.
    others = [other for other in head if other != head[at]]
    values = sum(
        is_number(cell) or any(i < len(other) and other[i].strip() == cell for other in others)
        for i, cell in enumerate(row)
        if cell
    )
    return 2 * values >= len(filled(row))


def is_sentence(cell: str) -> bool:
    """Whether a cell reads like a footnote, and not like a value or a patient's name."""
    text = cell.strip()
    marked = text.startswith(("*", "#", "(", "†", "©"))
    return marked or (text[:1].isalpha() and ":" in text) or len(re.findall(r"\w\w+ ", text)) >= 2


def is_units_row(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row has words above columns of numbers, and no cell like a patient's value."""
    if not "".join(row).strip("-–—: "):
        return bool(filled(row))
    words = 0
    for i, cell in enumerate(row):
        if fold(cell) in _NO_VALUE:
            continue
        column = [other[i] for other in below if fold(other[i]) not in _NO_VALUE]
        # 12 mg is a reading, but 10^9/L is a unit, and "0 = no, 1 = yes" a key to the codes.
        reading = re.match(r"(?!10[\^*³⁶⁹E]|1/|\d+ ?[=:-] ?[^\W\d])\d", tidy(cell))
        if reading or is_number(cell) or cell in column or fold(cell) in FLAGS:
            return False
        words += bool(column) and all(map(is_number, column))
    return words > 0
