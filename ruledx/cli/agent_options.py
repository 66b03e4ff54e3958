"""The options of every command that can ask a language model."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from ruledx.cli.options import Command, Decorator, bundle

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent


def _parameters(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict:
    parameters = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name.strip() and equals):
            raise click.BadParameter("write it as NAME=VALUE, such as max_tokens=300.")
        try:
            parameters[name.strip()] = json.loads(text)
        except (ValueError, RecursionError):
            parameters[name.strip()] = text
    return parameters


def _count(flag: str, text: str, default: int | None = None, least: int = 1) -> Decorator:
    kind = click.IntRange(min=least)
    return click.option(flag, type=kind, default=default, show_default=True, metavar="N", help=text)


OPTIONS: dict[str, Decorator] = {
    "model": click.option(
        "--model",
        metavar="NAME",
        help="The language model; also RULEDX_MODEL. With none, nothing is sent anywhere.",
    ),
    "base_url": click.option(
        "--base-url",
        metavar="URL",
        help="An OpenAI-compatible server. Its key, if it needs one, comes from RULEDX_API_KEY.",
    ),
    "template": click.option(
        "--template", default="evidence", show_default=True, metavar="NAME|PATH", help="The prompt."
    ),
    "votes": _count("--votes", "Separate replies for each patient.", 5),
    "concurrency": _count("--concurrency", "The most requests at once.", 8),
    "temperature": click.option(
        "--temperature", type=click.FloatRange(min=0), metavar="T", help="Sent only if set."
    ),
    "reasoning_effort": click.option(
        "--reasoning-effort", metavar="LEVEL", help="For reasoning models; sent only if set."
    ),
    "params": click.option(
        "--param",
        "params",
        multiple=True,
        callback=_parameters,
        metavar="NAME=VALUE",
        help="A further request parameter, as JSON or text; null leaves one out. Repeatable.",
    ),
    "json_schema": click.option(
        "--json-schema/--no-json-schema",
        default=True,
        help="Have the server hold replies to the template's JSON schema.  [default: on]",
    ),
    "timeout": click.option(
        "--timeout",
        type=click.FloatRange(min=0, min_open=True),
        default=600,
        show_default=True,
        metavar="SECONDS",
        help="How long one request may take.",
    ),
    "max_requests": _count(
        "--max-requests", "Stop after N requests; the same command carries on.", least=0
    ),
}
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show the first request, and the number and cost; send nothing."
)


def build_agent(model: str | None = None, **settings: Any) -> Agent | None:
    """None unless a model is named: a key in the environment is not consent."""
    model = model or os.environ.get("RULEDX_MODEL", "").strip()
    if not model:
        if settings.get("base_url") is not None:
            raise click.UsageError("--base-url needs --model, the model's name on that server.")
        if was_given("template"):
            raise click.UsageError("--template needs --model: with no model, there is no prompt.")
        return None
    from ruledx.agent.agent import Agent

    # Some models refuse a seed, so the default one is not sent.
    seed = click.get_current_context().params["seed"] if was_given("seed") else None
    return Agent(model, **{"seed": seed, **settings})


def was_given(name: str) -> bool:
    source = click.get_current_context().get_parameter_source(name)
    return source not in (None, ParameterSource.DEFAULT)


def agent_options_without(*left_out: str) -> Decorator:
    """Pass `agent: Agent | None` and, unless it is left out, `dry_run: bool`."""
    options = {name: option for name, option in OPTIONS.items() if name not in left_out}
    with_agent = bundle("agent", build_agent, **options)

    def decorate(command: Command) -> Command:
        return with_agent(command if "dry_run" in left_out else dry_run_option(command))

    return decorate


agent_options = agent_options_without()
