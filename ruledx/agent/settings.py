"""All that decides a model's replies, and the request body that it makes."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ruledx.agent.server.endpoint import Endpoint
from ruledx.errors import RuledxError

if TYPE_CHECKING:
    from ruledx.prompts.template import Message

_NOT_PARAMETERS = {
    "model": "use --model",
    "messages": "use --template",
    "seed": "use --seed, which gives each vote its own",
    "n": "use --votes",
    "stream": "replies are read whole",
}
_SECRET_NAME = re.compile(r"(?i)api[-_]?key|authorization|password|secret|^(extra_)?headers$")


@dataclass(frozen=True)
class Settings:
    model: str
    # The server's address without any secret; None for a function.
    server: str | None
    votes: int
    seed: int | None
    json_schema: bool
    # Sent as they are. None leaves a parameter out.
    params: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not self.model.strip():
            raise RuledxError("The model's name is empty. Give one with --model.")
        if not isinstance(self.votes, int) or not 1 <= self.votes <= 1000:
            raise RuledxError(f"votes must be a whole number from 1 to 1000; got {self.votes!r}.")
        for name in self.params:
            if name in _NOT_PARAMETERS:
                raise RuledxError(f"{name} cannot be set with --param: {_NOT_PARAMETERS[name]}.")
            if _SECRET_NAME.search(name):
                raise RuledxError(
                    f"Parameters are stored with the run, so {name} cannot be one. "
                    "Put a key in RULEDX_API_KEY or OPENAI_API_KEY."
                )
        try:
            json.dumps([self.params, self.seed], allow_nan=False)
        except (TypeError, ValueError) as error:
            raise RuledxError(f"Model parameters must be JSON values: {error}.") from error

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Settings:
        try:
            return cls(*(stored[field.name] for field in fields(cls)))
        except (KeyError, TypeError, AttributeError) as error:
            raise RuledxError("The run's model settings are damaged. Restore run.json.") from error

    @cached_property
    def is_local(self) -> bool:
        try:
            return self.server is not None and Endpoint.find(self.server).is_loopback
        except RuledxError:  # its host held a key, and is stored hidden
            return False

    def body(self, messages: Sequence[Message], schema: Mapping[str, Any] | None) -> dict[str, Any]:
        """Only what the user set is sent: many models refuse `n`, `temperature` or a token cap."""
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [{"role": each.role, "content": each.content} for each in messages],
            # Otherwise a project's logging setting may keep the patient's values.
            "store": False,
        }
        if schema is not None and self.json_schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "diagnosis", "strict": True, "schema": schema},
            }
        return {name: value for name, value in {**body, **self.params}.items() if value is not None}
