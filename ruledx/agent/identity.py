"""The settings that determine a model's replies, and the request body made from them."""

import hashlib
import inspect
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from pydantic import Field, JsonValue

from ruledx.agent.client import services
from ruledx.agent.client.endpoint import Endpoint
from ruledx.errors import RuledxError
from ruledx.files import Record

# Stored records import this module, and should not load Jinja.
if TYPE_CHECKING:
    from ruledx.agent.client.model import ModelFunction
    from ruledx.prompts.template import Message


class AgentIdentity(Record):
    """The settings that change replies. It is stored with a run, so it holds no key."""

    model: str
    # The server's address without any secret; None for a function.
    server: str | None
    votes: int = Field(ge=1, le=1000)
    seed: int | None
    json_schema: bool
    # Further request parameters, sent unchanged. A value of None removes that parameter.
    params: dict[str, JsonValue]
    # The SHA-256 of the template's source.
    template: str
    # These two are stored only when true, so they do not change the digests of other jobs.
    only_borderline: bool = False
    stop_early: bool = False

    @cached_property
    def is_local(self) -> bool:
        """Whether the server is on this machine. It may still forward requests elsewhere."""
        try:
            return self.server is not None and Endpoint.find(self.server).is_loopback
        except RuledxError:  # the stored address is invalid if a key in it was hidden
            return False

    @cached_property
    def routing(self) -> dict[str, object]:
        return services.routing(self.server, self.params)

    @property
    def cautions(self) -> list[str]:
        return list(services.cautions(self.model, self.server, self.params))

    @property
    def savings(self) -> list[str]:
        """The caveats to print beside the results, for each option that saves requests."""
        borderline = (
            "With --only-borderline, the rules decide the patients who are far from the threshold, "
            "so the figures are for rules and model together."
        )
        early = "With --stop-early, voting ends at a majority, so later dissent is not seen."
        return [borderline] * self.only_borderline + [early] * self.stop_early

    def body(self, messages: Sequence[Message], schema: object) -> dict[str, object]:
        """The request body. It omits unset parameters, as many models refuse `temperature`."""
        body: dict[str, object] = {
            "model": self.model,
            "messages": [{"role": each.role, "content": each.content} for each in messages],
            # Otherwise an OpenAI project's logging setting may keep the patient's values.
            "store": False,
        }
        if isinstance(schema, dict) and self.json_schema:
            name = schema.get("title", "diagnosis")
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": name, "strict": True, "schema": schema},
            }
        return {name: value for name, value in {**body, **self.params}.items() if value is not None}


def function_name(function: ModelFunction) -> str:
    """The function's `name` attribute, or a name that changes with its source and constants."""
    code: Any = function
    bound = [*getattr(function, "__dict__", {}).values()]
    if isinstance(function, partial):
        code, bound = function.func, [*function.args, *function.keywords.values()]
    if inspect.isfunction(code):
        bound += [*inspect.getclosurevars(code).nonlocals.values(), *(code.__defaults__ or ())]
    code = code if inspect.isroutine(code) else type(code)
    try:
        source = inspect.getsource(code)
    except OSError, TypeError:
        source = ""
    # Whole numbers and lists are left out: they are often counters and logs, which keep changing.
    constants = [value for value in bound if isinstance(value, str | bool | float)]
    digest = hashlib.sha256(f"{source}{constants}".encode(errors="replace")).hexdigest()
    return getattr(function, "name", None) or f"{code.__name__}-{digest[:8]}"
