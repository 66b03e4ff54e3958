"""Flags made from declared options, and the agent that they describe."""

import json
import os
from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ruledx.agent.options import AgentOptions
from ruledx.cli.output import follow_jobs
from ruledx.options import Option, Options

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent
    from ruledx.store.run_folder import RunFolder

Command = Callable[..., None]
Decorator = Callable[[Command], Command]
# The values of a command's flags, by name. Those that the user did not give are None.
Flags = dict[str, Any]
PATH = click.Path(path_type=Path)
_AGENT_FLAGS = ("model", *AgentOptions.model_fields)
_TYPES = {int: (int, "N"), float: (float, "X")}

data_argument = click.argument("data", type=PATH, required=False)
test_option = click.option(
    "--test", type=PATH, metavar="FILE", help="Test on this file; do not split."
)
_model_option = click.option(
    "--model",
    metavar="NAME",
    help="The language model; also RULEDX_MODEL. With none, nothing is sent anywhere.",
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show the first request, and the number and cost; send nothing."
)
_out_option = click.option(
    "--out", type=PATH, metavar="DIR", help="The folder to write.  [default: one under runs/]"
)


def options_of(declared: type[Options], *, without: Collection[str] = ()) -> Decorator:
    return _stack(*(_flag(each) for each in declared.declared() if each.name not in without))


def agent_options(*, without: Collection[str] = ()) -> Decorator:
    model = [] if "model" in without else [_model_option]
    return _stack(*model, options_of(AgentOptions, without=without))


def folder_job(declared: type[Options], *, without: Collection[str] = ()) -> Decorator:
    """The flags of a job that writes a folder. The command gets the model's as `model_flags`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def followed(dry_run: bool, **flags: Any) -> None:
            follow_jobs(dry_run)
            # A flag that both the job and its model have, such as --seed, goes to both.
            own = {name: flags[name] for name in flags if name not in _AGENT_FLAGS or name in names}
            command(model_flags=given_agent_flags(flags), **own)

        names = {each.name for each in declared.declared()}
        agent = agent_options(without={*without, *names})
        return _stack(options_of(declared), agent, dry_run_option, _out_option)(followed)

    return decorate


def given_agent_flags(flags: Flags) -> Flags:
    given = {name: flags.get(name) for name in _AGENT_FLAGS}
    given["model"] = given["model"] or os.environ.get("RULEDX_MODEL", "").strip() or None
    return {name: value for name, value in given.items() if value is not None}


def build_agent(given: Flags) -> Agent | None:
    """Gives None unless the user names a model. A key alone is not consent to send data."""
    if "model" not in given:
        if "base_url" in given:
            raise click.UsageError("--base-url needs --model, the model's name on that server.")
        if "template" in given:
            raise click.UsageError("--template needs --model: with no model, there is no prompt.")
        AgentOptions(**given)  # This refuses a value that is out of range, even with no model.
        return None
    from ruledx.agent.agent import Agent

    return Agent(**given)


def agent_like(run: RunFolder, given: Flags) -> Agent | None:
    """An agent with the run's settings, changed by the given flags. None if no model is named."""
    from ruledx.agent.agent import Agent

    if run.agent_identity is None or run.template is None:
        return build_agent(given)
    return Agent.from_identity(run.agent_identity, **{"template": run.template, **given})


def _stack(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _flag(option: Option) -> Decorator:
    """The flag has no default of its own, because the job must know what the user gave."""
    if option.kind is bool:
        return click.option(
            f"{option.flag}/--no-{option.flag[2:]}", default=None, help=option.help()
        )
    kind, metavar = _TYPES.get(option.kind, (str, "TEXT"))
    repeatable = option.kind in (tuple, dict)
    return click.option(
        "--param" if option.name == "params" else option.flag,
        option.name,
        type=click.Choice(option.choices) if option.choices else kind,
        metavar=None if option.choices else option.metavar or metavar,
        multiple=repeatable,
        callback=_pairs if option.kind is dict else _none_if_empty,
        help=option.help(" Repeatable." * repeatable),
    )


def _none_if_empty(context: click.Context, flag: click.Parameter, value: object) -> object:
    return None if value == () else value


def _pairs(context: click.Context, flag: click.Parameter, pairs: tuple[str, ...]) -> Flags | None:
    values: Flags = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not (name.strip() and equals):
            raise click.BadParameter(f"write it as {flag.metavar}.")
        values[name.strip()] = _json_or_text(text) if flag.name == "params" else text
    return values or None


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text
