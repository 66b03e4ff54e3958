"""The agent: asks a language model about each patient, takes the vote, and checks the citations."""

import json
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ruledx.agent.client.endpoint import Endpoint
from ruledx.agent.client.model import (
    ChatModel,
    FunctionModel,
    ModelFunction,
    Reply,
    Request,
    RequestLimitReached,
)
from ruledx.agent.client.retrying import RequestBudget, RetryingClient
from ruledx.agent.diagnosis import Diagnoses, Diagnosis, Usage
from ruledx.agent.identity import AgentIdentity, function_name
from ruledx.agent.options import SAVINGS, AgentOptions
from ruledx.agent.queries.notes import NoUsableReply
from ruledx.agent.queries.plan import Plan, make_plan
from ruledx.agent.queries.query import Query, with_saved_replies
from ruledx.agent.queries.scheduler import Scheduler
from ruledx.agent.queries.transcript import Transcript, holds_replies
from ruledx.agent.voting.case import Case, cases
from ruledx.agent.voting.checker import VoteChecker
from ruledx.agent.voting.follow_up import FollowUp
from ruledx.agent.voting.votes import PatientQuery, PatientVotes
from ruledx.data.checks.shift import warn_of_another_coding
from ruledx.data.cohort import Cohort
from ruledx.data.columns.reader import conform
from ruledx.data.load import Source
from ruledx.errors import RuledxError
from ruledx.options import documents
from ruledx.prompts.examples import load_examples
from ruledx.prompts.template import Template, load_template
from ruledx.rules.borderline import Band
from ruledx.rules.rule_set import RuleSet
from ruledx.shell import shell_word

__all__ = ["Agent", "Case", "Plan", "Reply", "Request", "RequestLimitReached", "cases"]


@documents(AgentOptions)
class Agent:
    """Diagnoses patients by majority vote of a language model, and checks what it cites.

    Parameters
    ----------
    model : str or function
        A model's name on OpenAI or at `base_url`, or a function from a `Request` to the reply's
        text.
    {options}

    Attributes
    ----------
    model : str
        The model's name.
    template : Template
        The loaded prompt.
    votes : int
        The replies asked for each patient.

    Examples
    --------
    >>> import ruledx
    >>> agent = ruledx.Agent(lambda request: '{"outcome": "no"}', votes=3)  # a scripted model
    >>> ruledx.run(agent=agent, limit=4).diagnoses[0].verdict
    'no'
    """

    def __init__(self, model: str | ModelFunction | None = None, **options: Any) -> None:
        if not (isinstance(model, str) or callable(model)):
            raise RuledxError(
                "The model must be a name, as in Agent('llama3.2', base_url=...), or a function "
                f"from a Request to text; got {type(model).__name__}."
            )
        self.options = given = AgentOptions(**options)
        self.template = load_template(given.template)
        self._model, self.budget = model, RequestBudget(given.max_requests)
        # None when replies come from a transcript alone.
        self._source: Endpoint | ModelFunction | None
        self._source = Endpoint.find(given.base_url) if isinstance(model, str) else model
        named = given.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)
        self._params = given.params | named
        params = json.dumps(self._params)
        self._identity = AgentIdentity(
            model=model if isinstance(model, str) else function_name(model),
            server=self._source.shown if isinstance(self._source, Endpoint) else None,
            votes=given.votes,
            seed=given.seed,
            json_schema=given.json_schema,
            params=json.loads(params),
            template=self.template.sha256,
            **given.model_dump(include=set(SAVINGS), exclude_defaults=True),
        )
        if not self.model.strip():
            raise RuledxError("The model's name is empty. Give one with --model.")
        if isinstance(self._source, Endpoint) and self._source.hide(params) != params:
            raise RuledxError(
                "A parameter holds a key, and would be stored with the run. Remove it."
            )

    @classmethod
    def replaying(cls, identity: AgentIdentity, template: Template) -> Self:
        """An agent that answers from a transcript alone, with no key and no request."""
        agent = cls(lambda request: "", template=template)
        agent._identity, agent._params, agent._source = identity, dict(identity.params), None
        return agent

    @classmethod
    def from_identity(cls, stored: AgentIdentity, template: Template, **given: Any) -> Self:
        """A live agent with a stored run's settings, except for those `given`.

        A stored folder is not trusted, and even a local server may forward requests to a cloud. So
        the user must name the model, and also a stored server that is remote or would get a key.
        """
        usual = stored.server in (None, Endpoint.find(None).shown)
        kept = not usual and stored.is_local and not Endpoint.find(stored.server).key
        named = given.pop("model", None)
        if not named or not (usual or kept or callable(named) or given.get("base_url")):
            server = "" if usual else f" --base-url {shell_word(str(stored.server))}"
            raise RuledxError(
                "Name the model to ask. For the run's own, add: "
                f"--model {shell_word(stored.model)}{server}"
            )
        options = stored.model_dump(include={"votes", "seed", "params", *SAVINGS})
        # If `json_schema` were passed as True, it could not be left out when a server refuses it.
        options |= {} if stored.json_schema else {"json_schema": False}
        options |= {"base_url": stored.server if kept else None, "template": template}
        return cls(named, **options | given)

    @property
    def model(self) -> str:
        return self._identity.model

    @property
    def votes(self) -> int:
        return self._identity.votes

    @property
    def endpoint(self) -> Endpoint | None:
        return self._source if isinstance(self._source, Endpoint) else None

    def __repr__(self) -> str:
        return f"Agent({self.model!r}, template={self.template.name!r}, votes={self.votes})"

    def identity(self) -> AgentIdentity:
        """The settings that change the replies, as they are stored with a run."""
        return self._identity

    def replace(self, **changes: Any) -> Self:
        """A copy with other settings.

        Parameters
        ----------
        **changes
            `model`, or any of the options of `Agent`.

        Returns
        -------
        Agent
            It shares this agent's count of requests, unless `max_requests` is among the changes.

        Examples
        --------
        >>> import ruledx
        >>> ruledx.Agent("gpt-6-luna", votes=3).replace(template="stepwise")
        Agent('gpt-6-luna', template='stepwise', votes=3)
        """
        if self._source is None:
            template = load_template(changes.get("template", self.template))
            identity = self._identity.model_copy(update={**changes, "template": template.sha256})
            return self.replaying(identity, template)
        loaded = {"template": self.template} if "template" in self.options.given else {}
        agent = type(self)(**{"model": self._model, **self.options.given, **loaded, **changes})
        if "max_requests" not in changes:
            agent.budget = self.budget
        return agent

    def spending(self, budget: RequestBudget) -> Self:
        """A copy of the agent whose requests are counted, and may be cancelled, by `budget`."""
        agent = copy(self)
        agent.budget = budget
        return agent

    def check(self, transcript: Path | None = None) -> None:
        """Fail now if there is no key, unless the transcript may hold all the replies."""
        if isinstance(self._source, Endpoint) and not holds_replies(transcript):
            self._source.check_key()
            import_module("ruledx.agent.client.openai_model")

    def diagnose(
        self,
        rules: RuleSet,
        patients: pd.DataFrame,
        transcript: Path | str | None = None,
        *,
        examples: Source | Cohort | None = None,
    ) -> Diagnoses:
        """Ask the model about each patient, take the vote, and check the citations.

        Parameters
        ----------
        rules : RuleSet
            The rules that the model is shown.
        patients : DataFrame
            A row for each patient, named by the index. Columns are matched by name, and those
            that the rules do not know are never sent.
        transcript : path, optional
            A file to save each reply in. Replies that it already holds are not asked for again.
        examples : path or DataFrame, or a run's `examples`, optional
            Training patients with their outcomes, for a template that shows the most similar.

        Returns
        -------
        list of Diagnosis
            One for each row, with its `verdict`, `decided_by`, `vote_share`, `risk`, `votes` and
            `citations`. The list's `usage` counts the requests and tokens.

        Examples
        --------
        >>> import pandas as pd, ruledx
        >>> rules = ruledx.mine()
        >>> patients = pd.DataFrame(index=["Ada"], columns=rules.schema.names).assign(age=70)
        >>> agent = ruledx.Agent(lambda request: '{"outcome": "yes"}')  # a scripted model
        >>> [(each.patient, each.verdict) for each in agent.diagnose(rules, patients)]
        [('Ada', 'yes')]
        """
        neighbours = self.template.neighbours(load_examples(examples, rules.schema))
        features = conform(patients, rules.schema.columns)
        warn_of_another_coding(features, rules.schema.columns)
        return self.ask(cases(rules, features, neighbours), transcript, follow_up=True)

    def ask(
        self,
        cases: Iterable[Case],
        transcript: Path | str | None = None,
        *,
        repeat: int = 0,
        progress: Callable[[], None] | None = None,
        must_answer: bool = False,
        follow_up: bool = False,
    ) -> Diagnoses:
        """Diagnose each case. Replies in `transcript` are reused, and new ones are added to it.

        Another `repeat` gets fresh replies to the same prompts. `progress` is called once for
        each patient. Asking stops if the first ten patients get no usable reply; `must_answer`
        applies that to fewer patients too. With `follow_up`, the model is asked once more if every
        winning reason has a false statement.
        """

        def conclude(query: PatientQuery) -> Diagnosis | PatientQuery:
            if follow_up and isinstance(query, PatientVotes):
                return FollowUp(query, can_send=self._can_send())
            if progress:
                progress()
            return query.diagnosis()

        queries: Iterable[PatientQuery] = self.patient_votes(cases, repeat)
        try:
            return Diagnoses(*self.query(queries, transcript, conclude, must_answer))
        except NoUsableReply as error:  # a job may use several models, so name this one
            asked = f"{self.model} with the template {self.template.name}"
            raise NoUsableReply(f"{error} (This was {asked}.)") from None

    def plan(
        self, cases: Iterable[Case], transcript: Path | str | None = None, *, repeat: int = 0
    ) -> Plan:
        """What `ask` would send. Needs no key, and sends and writes nothing."""
        return self.plan_queries(self.patient_votes(cases, repeat), transcript)

    def query[AnyQuery: Query[Any], Result](
        self,
        queries: Iterable[AnyQuery],
        transcript: Path | str | None,
        conclude: Callable[[AnyQuery], Result | AnyQuery],
        must_answer: bool = False,
    ) -> tuple[list[Result], Usage, int]:
        """Ask any queries, and give their results, their usage and the number of requests sent.

        `conclude` turns an answered query into its result, or into a further query to ask first.
        """
        can_send, concurrency = self._can_send(), self.options.concurrency
        client = RetryingClient(self._connect, self.budget, concurrency)
        with Transcript.open(transcript, write=can_send) as stored:
            scheduler = Scheduler(client, stored, conclude, can_send)
            queries = with_saved_replies(queries, stored)
            results = scheduler.run(queries, concurrency, must_answer)
        return results, scheduler.usage, client.sent

    def plan_queries(self, queries: Iterable[Query[Any]], transcript: Path | str | None) -> Plan:
        """What `query` would send."""
        with Transcript.open(transcript, write=False) as stored:
            return make_plan(with_saved_replies(queries, stored), self._identity)

    def patient_votes(self, cases: Iterable[Case], repeat: int) -> Iterator[PatientVotes]:
        # A transcript's keys hash the parameters as they were given. The stored identity would give
        # other keys, since storing turns the whole numbers in `logit_bias` into text.
        identity = self._identity.model_copy(update={"params": self._params})
        checker = band = None
        for case in cases:
            if checker is None:
                self.template.check(case.rules)
            if checker is None or checker.rules is not case.rules:
                checker = VoteChecker(case.rules)
                band = Band.of(case.rules) if identity.only_borderline else None
            by_rules = band is not None and not (case.has_values and case.risk in band)
            yield PatientVotes(case, identity, self.template, checker, repeat, by_rules=by_rules)

    def _can_send(self) -> bool:
        return self._source.has_key if isinstance(self._source, Endpoint) else bool(self._source)

    def _connect(self) -> ChatModel:
        if self._source is None:
            raise RuledxError(
                "The transcript lacks a reply that this run needs. Finish the run with the "
                "command that began it, or restore its files."
            )
        if not isinstance(self._source, Endpoint):
            return FunctionModel(self._source, self.options.concurrency)
        self._source.check_key()
        from ruledx.agent.client.openai_model import OpenAIModel

        options = self.options
        # --seed also seeds the split, so `seed` may be left out if a server refuses it.
        own = {"store", "seed"} | (set() if "json_schema" in options.given else {"response_format"})
        return OpenAIModel(
            self._source, options.timeout, options.concurrency, own - self._params.keys()
        )
