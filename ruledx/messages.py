"""Names, lists and counts as they are written in a message."""

from collections.abc import Iterable


def quote(text: object) -> str:
    shown = str(text)
    return repr(shown if len(shown) <= 60 else shown[:59] + "…")


def listing(items: Iterable[object], most: int = 10) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    *others, last = map(str, shown or [""])
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
