"""The agent: asks a language model about each patient, takes the vote, and checks the citations."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruledx.agent.diagnosis import Diagnoses
from ruledx.agent.model import (
    FunctionModel,
    Model,
    ModelFunction,
    Reply,
    Request,
    RequestLimitReached,
    function_name,
)
from ruledx.agent.plan import Plan, make_plan
from ruledx.agent.poll import Case, polls
from ruledx.agent.sender import Budget, Sender
from ruledx.agent.server.endpoint import Endpoint
from ruledx.agent.session import Session
from ruledx.agent.settings import Settings
from ruledx.agent.transcript import Transcript, holds_replies
from ruledx.data.cohort import patient_values
from ruledx.data.columns import conform
from ruledx.errors import RuledxError
from ruledx.prompts.template import Template, load_template

if TYPE_CHECKING:
    import pandas as pd

    from ruledx.rules.rule_set import RuleSet

__all__ = ["Agent", "Case", "Plan", "Reply", "Request", "RequestLimitReached", "cases"]

MAX_CONCURRENCY = 512
_ROWS_AT_A_TIME = 256


def cases(rules: RuleSet, features: pd.DataFrame) -> Iterator[Case]:
    """A case for each row of typed features. Columns that the rules do not know are left out."""
    for start in range(0, len(features), _ROWS_AT_A_TIME):
        rows = features.iloc[start : start + _ROWS_AT_A_TIME][rules.schema.names]
        yield from (Case(patient, values, rules) for patient, values in patient_values(rows))


class Agent:
    """Diagnoses patients by majority vote of a language model.

    `model` is a model's name on OpenAI or at `base_url`, or a function from a `Request` to the
    reply's text. `seed`, `temperature`, `reasoning_effort` and `params` are sent only if set.
    `timeout` is in seconds, for each request.
    """

    def __init__(
        self,
        model: str | ModelFunction,
        *,
        base_url: str | None = None,
        template: str | Path | Template = "evidence",
        votes: int = 5,
        concurrency: int = 8,
        seed: int | None = None,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        params: Mapping[str, Any] | None = None,
        json_schema: bool = True,
        timeout: float = 600.0,
        max_requests: int | None = None,
    ) -> None:
        self._arguments = {name: value for name, value in locals().items() if name != "self"}
        _check_limits(concurrency, timeout, max_requests)
        self.template = load_template(template)
        self.concurrency, self._timeout = concurrency, timeout
        self._budget = Budget(max_requests)
        # None when replies come from a transcript alone.
        self._source: Endpoint | ModelFunction | None
        self._source = Endpoint.find(base_url) if isinstance(model, str) else model
        named = {"temperature": temperature, "reasoning_effort": reasoning_effort}
        self._settings = Settings(
            model if isinstance(model, str) else function_name(model),
            self._source.shown if isinstance(self._source, Endpoint) else None,
            votes,
            seed,
            json_schema,
            {**(params or {}), **{name: x for name, x in named.items() if x is not None}},
        )
        stored = json.dumps(self._settings.params)
        if isinstance(self._source, Endpoint) and self._source.hide(stored) != stored:
            raise RuledxError(
                "A parameter holds a key, and would be stored with the run. Remove it."
            )

    @classmethod
    def replaying(cls, identity: Mapping[str, Any], template: Template) -> Agent:
        """An agent that answers from a transcript alone, with no key and no request."""
        agent = cls(lambda request: "", template=template)
        agent._settings, agent._source = Settings.from_dict(identity), None
        return agent

    @classmethod
    def from_identity(cls, identity: Mapping[str, Any], template: Template, **given: Any) -> Agent:
        """A live agent with a stored run's settings, except for those `given`.

        A folder is not consent: unless the run's server is on this machine, the model must be
        named again, and so must a `base_url`.
        """
        stored = Settings.from_dict(identity)
        local = stored.is_local
        elsewhere = not local and stored.server not in (None, Endpoint.find(None).shown)
        named = given.get("model") or (local and stored.model)
        if not named or (elsewhere and isinstance(named, str) and not given.get("base_url")):
            server = f" --base-url {stored.server}" if elsewhere else ""
            raise RuledxError(
                f"Name the model to ask. For the run's own, add: --model {stored.model}{server}"
            )
        settings = {**asdict(stored), "base_url": stored.server if local else None}
        del settings["server"]
        return cls(**{**settings, "template": template, **given, "model": named})

    @property
    def model(self) -> str:
        return self._settings.model

    @property
    def votes(self) -> int:
        return self._settings.votes

    def __repr__(self) -> str:
        return f"Agent({self.model!r}, template={self.template.name!r}, votes={self.votes})"

    def identity(self) -> dict[str, Any]:
        """All that decides the replies, as JSON. It holds no key."""
        return {**asdict(self._settings), "template": self.template.sha256}

    def replace(self, **changes: Any) -> Agent:
        """A copy with other settings. Both count against the same `max_requests`."""
        if self._source is None:
            template = load_template(changes.get("template", self.template))
            return self.replaying({**self.identity(), **changes}, template)
        agent = Agent(**{**self._arguments, "template": self.template, **changes})
        if "max_requests" not in changes:
            agent._budget = self._budget
        return agent

    def check(self, transcript: Path | None = None) -> None:
        """Fail now if there is no key, unless the transcript may hold all the replies."""
        if isinstance(self._source, Endpoint) and not holds_replies(transcript):
            self._source.check_key()
            import_module("ruledx.agent.server.client")

    def diagnose(
        self, rules: RuleSet, patients: pd.DataFrame, transcript: Path | str | None = None
    ) -> Diagnoses:
        """A diagnosis for each row. Columns match by name, and the index names the patients."""
        return self.ask(cases(rules, conform(patients, rules.schema.columns)), transcript)

    def ask(
        self,
        cases: Iterable[Case],
        transcript: Path | str | None = None,
        *,
        repeat: int = 0,
        progress: Callable[[], None] | None = None,
    ) -> Diagnoses:
        """Replies found in `transcript` are used, and new ones added to it as they arrive.

        Another `repeat` gets fresh replies to the same prompts. `progress` is called once for
        each patient.
        """
        can_send = self._can_send()
        with Transcript.open(Path(transcript) if transcript else None, write=can_send) as stored:
            sender = Sender(self._connect, stored, self._budget, self.concurrency)
            session = Session(
                sender, self.concurrency, progress or (lambda: None), can_send=can_send
            )
            return session.run(polls(cases, self._settings, self.template, repeat, stored))

    def plan(
        self, cases: Iterable[Case], transcript: Path | str | None = None, *, repeat: int = 0
    ) -> Plan:
        """What `ask` would send. Needs no key, and sends and writes nothing."""
        with Transcript.open(Path(transcript) if transcript else None, write=False) as stored:
            waiting = polls(cases, self._settings, self.template, repeat, stored)
            return make_plan(waiting, self._settings)

    def _can_send(self) -> bool:
        return self._source.has_key if isinstance(self._source, Endpoint) else bool(self._source)

    def _connect(self) -> Model:
        if self._source is None:
            raise RuledxError(
                "The transcript lacks a reply that this run needs. Finish the run with the "
                "command that began it, or restore its files."
            )
        if not isinstance(self._source, Endpoint):
            return FunctionModel(self._source, self.concurrency)
        self._source.check_key()
        from ruledx.agent.server.client import OpenAIModel

        return OpenAIModel(self._source, timeout=self._timeout, concurrency=self.concurrency)


def _check_limits(concurrency: int, timeout: float, max_requests: int | None) -> None:
    if not isinstance(concurrency, int) or not 1 <= concurrency <= MAX_CONCURRENCY:
        raise RuledxError(f"concurrency must be from 1 to {MAX_CONCURRENCY}; got {concurrency!r}.")
    if not timeout > 0:
        raise RuledxError(f"timeout must be above 0 seconds; got {timeout!r}.")
    if max_requests is not None and max_requests < 0:
        raise RuledxError(f"max_requests must be 0 or more; got {max_requests!r}.")
