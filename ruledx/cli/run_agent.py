"""The agent for a command that works on a finished run."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ruledx.cli.agent_options import build_agent, was_given

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent
    from ruledx.evaluation.run.folder import RunFolder


def given_settings(settings: dict[str, Any], seed: int) -> dict[str, Any]:
    """Those that the user set, on the command line or in the environment."""
    given = {name: value for name, value in {**settings, "seed": seed}.items() if was_given(name)}
    if named := os.environ.get("RULEDX_MODEL", "").strip():
        given.setdefault("model", named)
    return given


def run_agent(run: RunFolder, settings: dict[str, Any], seed: int) -> Agent | None:
    """With the run's own settings, but for those given. None if neither names a model."""
    from ruledx.agent.agent import Agent
    from ruledx.prompts.template import load_template

    if run.agent_identity is None or run.template is None:
        return build_agent(**settings)
    given = given_settings(settings, seed)
    template = load_template(given.pop("template", run.template))
    return Agent.from_identity(run.agent_identity, template, **given)
