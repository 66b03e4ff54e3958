"""Rule-based diagnosis with language models. A research tool, not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ruledx.display import Displayable

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent
    from ruledx.api import (
        audit,
        benchmark,
        compare,
        diagnose,
        dictionary,
        diff,
        explain,
        mine,
        preview,
        replay,
        reproduce,
        run,
        serve,
        write_report,
    )
    from ruledx.errors import DataWarning, RuledxError
    from ruledx.evaluation.selection.apriori import AprioriSelector
    from ruledx.evaluation.selection.gain_ratio import GainRatioSelector
    from ruledx.prompts.template import load_template
    from ruledx.rules.classifier import RuleClassifier
    from ruledx.rules.rule_set import RuleSet
    from ruledx.store.run_folder import RunFolder

__all__ = [
    "Agent",
    "AprioriSelector",
    "DataWarning",
    "GainRatioSelector",
    "RuleClassifier",
    "RuleSet",
    "RuledxError",
    "RunFolder",
    "audit",
    "benchmark",
    "compare",
    "diagnose",
    "dictionary",
    "diff",
    "explain",
    "load_template",
    "mine",
    "preview",
    "replay",
    "reproduce",
    "run",
    "serve",
    "write_report",
]

_HOMES = {
    "Agent": "agent.agent",
    "AprioriSelector": "evaluation.selection.apriori",
    "DataWarning": "errors",
    "GainRatioSelector": "evaluation.selection.gain_ratio",
    "RuleClassifier": "rules.classifier",
    "RuleSet": "rules.rule_set",
    "RuledxError": "errors",
    "RunFolder": "store.run_folder",
    "load_template": "prompts.template",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without the heavy libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'ruledx' has no attribute {name!r}")
    return getattr(import_module(f"ruledx.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__


def _to_html(shown: RuleSet | RunFolder) -> str:
    from ruledx.report.notebook import to_html

    return to_html(shown)


Displayable.to_html = _to_html
