"""Questions to the language model, side by side and within one agent's limits."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager

from ruledx.agent.agent import Agent
from ruledx.agent.client.model import RequestFailed
from ruledx.agent.client.retrying import RequestBudget
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Value
from ruledx.errors import RuledxError
from ruledx.explanation.explain import explain_values
from ruledx.explanation.record import Explanation
from ruledx.messages import counted
from ruledx.rules.rule_set import RuleSet
from ruledx.server.fields import is_empty

_PROGRESS_SECONDS, _SLOT_SECONDS = 0.25, 0.02


class Questions:
    def __init__(self, rules: RuleSet, agent: Agent, train: Cohort | None) -> None:
        self._rules, self._agent, self._neighbours = rules, agent, agent.template.neighbours(train)
        self._slots = threading.Semaphore(agent.options.concurrency)
        self._answers: dict[tuple[Value, ...], Explanation] = {}

    def ask(
        self, values: Mapping[str, Value], is_wanted: Callable[[], bool]
    ) -> Iterator[dict[str, object]]:
        """Yield lines of `progress`, and then one with the `explanation` or an `error`."""
        question = _Question(self._agent, self._slots, is_wanted)
        ending: dict[str, object] = {"error": "The question failed. The terminal says why."}

        def answer() -> None:
            nonlocal ending
            try:
                ending = {"explanation": self._answer(values, question).as_json()}
            except RuledxError as error:
                ending = {"error": str(error)}

        # The thread is a daemon, so that Ctrl-C need not wait for the model.
        thread = threading.Thread(target=answer, daemon=True)
        thread.start()
        while thread.is_alive():
            yield {"progress": question.progress()}
            thread.join(_PROGRESS_SECONDS)
        yield ending

    def _answer(self, values: Mapping[str, Value], question: _Question) -> Explanation:
        """An answer with a verdict is kept, so that the same values are not paid for twice."""
        key = tuple(values.get(name) for name in self._rules.schema.names)
        if key in self._answers:
            return self._answers[key]
        agent = None if is_empty(self._rules.schema, values) else self._agent.spending(question)
        try:
            answer = explain_values(self._rules, values, agent, self._neighbours)
        finally:
            question.give_back()
        if answer.verdict is not None:
            self._answers[key] = answer
        return answer


class _Question(RequestBudget):
    """One question's share of the agent's requests.

    It reserves a request for every vote before it sends the first, so that other questions cannot
    use up the limit before this one has a verdict.
    """

    def __init__(
        self, agent: Agent, slots: threading.Semaphore, is_wanted: Callable[[], bool]
    ) -> None:
        super().__init__(0)
        self._agent, self._slots, self._is_wanted = agent, slots, is_wanted
        self._sent = self._replies = self._under_way = self._waiting = 0
        self._failure = ""

    def progress(self) -> dict[str, object]:
        is_queued = bool(self._waiting and not self._under_way)
        return {"replies": self._replies, "queued": is_queued, "failure": self._failure}

    def check(self) -> None:
        if not self._is_wanted():
            raise RuledxError("The question was cancelled, because its connection was closed.")

    def give_back(self) -> None:
        unused, self.left = self.left or 0, 0
        self._agent.budget.take(-unused)

    @asynccontextmanager
    async def request(self) -> AsyncIterator[None]:
        self._waiting += 1
        # Each question has an event loop of its own, so they cannot share an asyncio.Semaphore.
        while not self._slots.acquire(blocking=False):
            await asyncio.sleep(_SLOT_SECONDS)
        self._waiting -= 1
        self._under_way += 1
        try:
            self.check()
            self._spend()
            try:
                yield
            except RequestFailed as failure:
                self._failure = str(failure)
                raise
            self._replies, self._failure = self._replies + 1, ""
        finally:
            self._under_way -= 1
            self._slots.release()

    def _spend(self) -> None:
        shared, votes = self._agent.budget, self._agent.votes
        if not self._sent:
            if not shared.take(votes):
                raise RuledxError(
                    f"Nothing was sent: a question may need {counted(votes, 'request')}, and "
                    f"--max-requests {shared.limit:,} leaves {shared.left:,}. "
                    "Start `ruledx serve` again to allow more."
                )
            self.left = votes
        if not (self.take(1) or shared.take(1)):
            message = f"--max-requests {shared.limit:,} was reached. {self._failure}"
            raise RequestFailed(message.strip(), "limit")
        self._sent += 1
