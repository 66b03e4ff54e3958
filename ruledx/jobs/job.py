"""The lifecycle that every job follows, from the command line and from Python alike.

1. Check: read the data and check it. Nothing is written or sent.
2. Plan: count the requests that the job would send. A dry run ends here.
3. Claim: take the output, and refuse it if it holds other work.
4. Work.
5. Finish: mark the output as complete.
"""

import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ruledx.errors import DataWarning
from ruledx.options import Options

if TYPE_CHECKING:
    from ruledx.agent.queries.plan import Plan
    from ruledx.data.schema import Finding

Advance = Callable[[], None]


class Listener:
    """Is told how a job is going. This one gives warnings; the command line has its own."""

    def checked(self, findings: Sequence[Finding], plan: Callable[[], Plan | None]) -> None:
        """Called before anything is written or sent."""
        for finding in findings:
            warnings.warn(finding.message, DataWarning, stacklevel=4)  # the user's own line

    def finished(self, caveats: Iterable[str]) -> None:
        """Called with the cautions that must be read beside the result."""
        for caveat in caveats:
            warnings.warn(caveat, DataWarning, stacklevel=4)

    def stage(self, name: str, total: int | None = None) -> AbstractContextManager[Advance]:
        """Used as `with stage("Asking", total=154) as advance:`, with one `advance()` a step."""
        return nullcontext(lambda: None)


listener = ContextVar("listener", default=Listener())  # noqa: B039 (it has no state)


@dataclass(eq=False)
class Job[Chosen: Options, Result](ABC):
    """A job reads and checks its inputs when it is made. `execute` does the other steps."""

    options: Chosen
    out: Path | str | None

    def __post_init__(self) -> None:
        from ruledx.data.schema import folded  # it loads numpy, which --help does not need

        self.seconds: dict[str, float] = {}
        self.caveats: list[str] = []
        self.findings = folded(self.check())

    @abstractmethod
    def check(self) -> Iterable[Finding]:
        """Read the inputs, and say what the user should know about them."""

    def plan(self) -> Plan | None:
        """The requests that `execute` would send; None with no language model."""
        return None

    def claim(self) -> AbstractContextManager[None]:
        return nullcontext()

    @abstractmethod
    def work(self) -> Result: ...

    def finish(self, result: Result) -> None:
        """By default there is nothing to store."""
        return

    def execute(self) -> Result:
        listener.get().checked(self.findings, self.plan)
        with self.claim():
            result = self.work()
            self.finish(result)
        listener.get().finished(filter(None, self.caveats))
        return result

    @contextmanager
    def stage(self, name: str, total: int | None = None) -> Iterator[Advance]:
        """Show a stage's progress, and keep the time that it took."""
        start = time.perf_counter()
        with listener.get().stage(name, total) as advance:
            yield advance
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
