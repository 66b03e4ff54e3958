"""The options of an agent."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AllowInfNan, field_validator

from ruledx.errors import RuledxError
from ruledx.options import Options, option

_NOT_PARAMETERS = {
    "model": "use --model",
    "messages": "use --template",
    "seed": "use --seed, which gives each vote its own",
    "n": "use --votes",
    "stream": "replies are read whole",
}
# The options that save requests.
SAVINGS = ("only_borderline", "stop_early")
_SECRET_NAME = re.compile(r"(?i)api[-_]?key|authorization|password|secret|^(extra_)?headers$")


class AgentOptions(Options):
    base_url: str | None = option(
        None,
        "An OpenAI-compatible server. Its key, if it needs one, comes from RULEDX_API_KEY.",
        metavar="URL",
    )
    # A name, a path or a Template; `load_template` checks it.
    template: Any = option("evidence", "The prompt.", metavar="NAME|PATH")
    votes: int = option(5, "Separate replies for each patient.", ge=1, le=1000)
    only_borderline: bool = option(
        False,
        "Ask only about patients whose risk is near the threshold; the rules decide the rest.",
        shown="off",
    )
    stop_early: bool = option(
        False, "Ask for no more votes once a majority is certain.", shown="off"
    )
    concurrency: int = option(8, "The most requests at once.", ge=1, le=512)
    # An int is not converted to a float: 0 and 0.0 give different keys for the saved replies.
    temperature: float | int | None = option(None, "Sent only if set.", metavar="T", ge=0)
    reasoning_effort: str | None = option(
        None, "For reasoning models; sent only if set.", metavar="LEVEL"
    )
    seed: int | None = option(None, "Gives each vote a seed of its own; sent only if set.")
    params: dict[str, object] = option(
        {},
        "A further request parameter, as JSON or text; null leaves one out.",
        metavar="NAME=VALUE",
    )
    json_schema: bool = option(
        True, "Have the server hold replies to the template's JSON schema.", shown="on"
    )
    timeout: Annotated[float, AllowInfNan()] = option(
        600, "How long one request may take.", metavar="SECONDS", gt=0
    )
    max_requests: int | None = option(
        None, "Stop after N requests; the same command carries on.", ge=0
    )

    @field_validator("temperature", "params", mode="before")
    @classmethod
    def _check_json(cls, value: object) -> object:
        try:
            json.dumps(dict(value) if isinstance(value, Mapping) else value, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise RuledxError(f"Model parameters must be JSON values: {error}.") from error
        return value

    @field_validator("params")
    @classmethod
    def _check_names(cls, params: dict[str, object]) -> dict[str, object]:
        for name in params:
            if name in _NOT_PARAMETERS:
                raise RuledxError(f"{name} cannot be set with --param: {_NOT_PARAMETERS[name]}.")
            if _SECRET_NAME.search(name):
                raise RuledxError(
                    f"Parameters are stored with the run, so {name} cannot be one. "
                    "Put a key in RULEDX_API_KEY or OPENAI_API_KEY."
                )
        return params
