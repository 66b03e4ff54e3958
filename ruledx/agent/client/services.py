"""What some services silently do to a request, as their documentation and source code show."""

from collections.abc import Iterator, Mapping
from typing import Any

from ruledx.agent.client.endpoint import Endpoint
from ruledx.errors import RuledxError

OLLAMA_FINGERPRINT = "fp_ollama"
# Ollama's /v1 sets these where a request does not, whatever the Modelfile says.
OLLAMA_SAMPLING = {"temperature": 1, "top_p": 1}
_IGNORED = {"api.anthropic.com": ("store", "seed", "response_format", "reasoning_effort")}
_OPENROUTER = "openrouter.ai"


def ignored_by(server: str | None) -> tuple[str, ...]:
    return _IGNORED.get(_host(server), ())


def routing(server: str | None, params: Mapping[str, Any]) -> dict[str, Any]:
    """OpenRouter may choose a provider that keeps prompts, unless it is told not to."""
    given = params.get("provider", {})
    if _host(server) != _OPENROUTER or not isinstance(given, Mapping):
        return {}
    return {"provider": {"data_collection": "deny", **given}}


def cautions(model: str, server: str | None, params: Mapping[str, Any]) -> Iterator[str]:
    """What a user should know before anything is sent."""
    if server and model.lower().endswith(("-cloud", ":cloud")):
        yield f"{model} is named like a cloud model. Ollama sends its requests on to ollama.com."
    if ignored := ignored_by(server):
        yield f"{_host(server)} ignores these parameters: {', '.join(ignored)}."
    if _host(server) == _OPENROUTER:
        denied = routing(server, params).get("provider", {}).get("data_collection") == "deny"
        yield "OpenRouter sends each request on to a provider. " + (
            "It is asked to use only those that do not collect data."
            if denied
            else "With this --param provider, the provider may keep the patients' values."
        )


def _host(server: str | None) -> str:
    try:
        return Endpoint.find(server).host if server else ""
    except RuledxError:  # a key in its host was hidden, so it is no longer an address
        return ""
