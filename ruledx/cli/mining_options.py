"""The options of every command that mines rules."""

from __future__ import annotations

from typing import Any

import click

from ruledx.cli.options import Decorator, bundle
from ruledx.rules.options import BALANCES, MINERS, MiningOptions

_N, _X = (int, "N"), (float, "X")
_SETTINGS: dict[str, tuple[tuple[Any, str | None], str]] = {
    "miner": ((click.Choice(MINERS), None), "A short weighted list, or the paper's list."),
    "balance": ((click.Choice(BALANCES), None), "Oversample the training rows; distorts risk."),
    "max_rules": (_N, "The most rules in the list.  [default: 20; paper: 400]"),
    "max_conditions": (_N, "The most conditions in a targeted rule."),
    "threshold": (_X, "The risk from which a verdict is positive.  [default: the base rate]"),
    "min_sensitivity": (_X, "Set the threshold to catch this share of training positives."),
    "algorithm": ((str, "NAME"), "The niapy algorithm that searches."),
    "population": (_N, "Candidates in a generation.  [default: 8; paper: 10]"),
    "generations": (_N, "Generations in a search.  [default: 2; paper: 50]"),
    "differential_weight": (_X, "F of differential evolution."),
    "crossover_probability": (_X, "CR of differential evolution."),
    "restarts": (_N, "Paper miner: the most restarts."),
    "min_outcome_share": (_X, "Paper miner: the least share of rules with the outcome."),
    "min_class_share": (_X, "Paper miner: each class's least share of concluded outcomes."),
    "min_mean": (_X, "Paper miner: what mean fitness, support and confidence must exceed."),
    "shorten": (_N, "Paper miner: cut the accepted list to N rules, for a small context."),
}


def _option(name: str) -> Decorator:
    (kind, metavar), text = _SETTINGS[name]
    return click.option(
        "--" + name.replace("_", "-"),
        type=kind,
        metavar=metavar,
        default=getattr(MiningOptions, name),
        show_default=True,
        help=text,
    )


mining_options = bundle("mining", MiningOptions, **{name: _option(name) for name in _SETTINGS})
