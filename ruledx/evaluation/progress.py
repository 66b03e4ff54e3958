"""How long work tells its caller where it is."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

Advance = Callable[[], None]


class Progress(Protocol):
    """Used as `with progress("Asking", total=154) as advance:`, with one `advance()` a step."""

    def __call__(self, stage: str, total: int | None = None) -> AbstractContextManager[Advance]: ...


def silent(stage: str, total: int | None = None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda: None)


class Stopwatch:
    """A Progress that also keeps the seconds that each stage took."""

    def __init__(self, progress: Progress = silent) -> None:
        self.progress = progress
        self.seconds: dict[str, float] = {}

    @contextmanager
    def __call__(self, stage: str, total: int | None = None) -> Iterator[Advance]:
        start = time.perf_counter()
        with self.progress(stage, total) as advance:
            yield advance
        self.seconds[stage] = self.seconds.get(stage, 0) + time.perf_counter() - start
