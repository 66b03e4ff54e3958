"""Asking about many patients at once, with only those under way held in memory."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from ruledx.agent.client.model import RequestLimitReached
from ruledx.agent.client.retrying import RetryingClient
from ruledx.agent.diagnosis import Diagnoses, Diagnosis, Usage
from ruledx.agent.grounding.checker import CitationChecker
from ruledx.agent.transcript import Transcript
from ruledx.agent.voting import PatientVotes

# After an error, replies that are already paid for get this long to arrive.
_GRACE_SECONDS = 2.0


class VoteScheduler:
    """Shares out the votes that are still needed among workers, and collects the diagnoses."""

    def __init__(
        self, client: RetryingClient, transcript: Transcript, progress: Callable[[], None]
    ) -> None:
        self._client, self._transcript, self._progress = client, transcript, progress
        # Both by the patient's position.
        self._votes_left: dict[int, int] = {}
        self._diagnoses: dict[int, Diagnosis] = {}
        self._usage = Usage()
        self._checker: CitationChecker | None = None
        self._interrupted = threading.Event()

    def run(self, patients: Iterable[PatientVotes], concurrency: int, can_send: bool) -> Diagnoses:
        _run_in_own_loop(self._run(self._jobs(patients, can_send), concurrency), self._interrupted)
        ordered = (self._diagnoses[position] for position in range(len(self._diagnoses)))
        return Diagnoses(ordered, self._usage, self._client.sent)

    async def _run(self, jobs: Iterator[tuple[int, PatientVotes, int]], concurrency: int) -> None:
        workers = [asyncio.create_task(self._work(jobs)) for _ in range(concurrency)]
        try:
            done, _ = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            errors = [error for worker in done if (error := worker.exception())]
            if errors:
                # Reaching `max_requests` is no fault, so it waits for every reply under way.
                faults = [each for each in errors if not isinstance(each, RequestLimitReached)]
                await self._client.stop(_GRACE_SECONDS if faults else None)
                raise (faults or errors)[0]
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
            await self._client.close()

    async def _work(self, jobs: Iterator[tuple[int, PatientVotes, int]]) -> None:
        for position, votes, vote in jobs:
            record = partial(votes.record, self._transcript)
            while not votes.is_settled(vote):
                if not await self._client.send(votes.request(vote), votes.key, record):
                    break
            self._votes_left[position] -= 1
            self._finish_if_done(position, votes)

    def _jobs(
        self, patients: Iterable[PatientVotes], can_send: bool
    ) -> Iterator[tuple[int, PatientVotes, int]]:
        """Each vote to ask for: the patient's position, their votes, and the vote's number."""
        for position, votes in enumerate(patients):
            if self._interrupted.is_set():
                return
            needed = [vote for vote in votes.unsettled if can_send or not votes.lost(vote)]
            self._client.has_answered |= any(line.kind == "reply" for line in votes.lines)
            self._votes_left[position] = len(needed)
            self._finish_if_done(position, votes)
            yield from ((position, votes, vote) for vote in needed)

    def _finish_if_done(self, position: int, votes: PatientVotes) -> None:
        if self._votes_left[position]:
            return
        del self._votes_left[position]
        if self._checker is None or self._checker.rules is not votes.case.rules:
            self._checker = CitationChecker(votes.case.rules)
        self._diagnoses[position] = votes.diagnosis(self._checker)
        self._usage += votes.usage
        self._progress()


def _run_in_own_loop(work: Coroutine[None, None, None], interrupted: threading.Event) -> None:
    """In a thread of its own, since the caller's may be running a loop, as a notebook's is."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    finished: Future[None] = Future()

    def run() -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: loop):
                loop.run_until_complete(task)
        except BaseException as error:
            finished.set_exception(error)
        else:
            finished.set_result(None)

    threading.Thread(target=run, name="ruledx-agent", daemon=True).start()
    try:
        # Short waits, since an endless one cannot be interrupted on Windows.
        while not finished.done():
            wait([finished], timeout=0.5)
    except BaseException:
        interrupted.set()
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(task.cancel)
        wait([finished], timeout=_GRACE_SECONDS)
        raise
    finished.result()
