"""All that decides a model's replies, and the request body that it makes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field, JsonValue

from ruledx.agent.client.endpoint import Endpoint
from ruledx.errors import RuledxError
from ruledx.files import Record

if TYPE_CHECKING:
    from ruledx.prompts.template import Message


class AgentIdentity(Record):
    """It holds no key, so it is stored with a run."""

    model: str
    # The server's address without any secret; None for a function.
    server: str | None
    votes: int = Field(ge=1, le=1000)
    seed: int | None
    json_schema: bool
    # Sent as they are. None leaves a parameter out.
    params: dict[str, JsonValue]
    # The SHA-256 of the template's source.
    template: str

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
