"""What the commands do, as Python functions. Keywords are the commands' options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from ruledx.agent.agent import Agent
from ruledx.data.load import Source, load_cohort
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.diagnose import Diagnose
from ruledx.evaluation.folder import RunFolder
from ruledx.evaluation.run import Run, RunOptions
from ruledx.report.run_report import write_report
from ruledx.rules.mine import mine as mine_cohort
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet


def run(
    data: Source | None = None,
    *,
    test: Source | None = None,
    agent: Agent | None = None,
    select: str = "none",
    select_threshold: float | None = None,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    **options: Any,
) -> RunFolder:
    """Do what `ruledx run` does, for a file, a DataFrame or, with no `data`, the demo cohort.

    `options` are the fields of TableOptions (`target`, `positive`, ...) and of MiningOptions
    (`miner`, `max_rules`, ...). With no `agent`, the rules decide and nothing is sent.
    """
    table, mining = _sort(options, TableOptions, MiningOptions)
    settings = RunOptions(table, mining, select, select_threshold, limit, seed)
    finished = Run(data, settings, test=test, agent=agent, out=out).execute()
    write_report(finished)
    return finished


def mine(data: Source | None = None, *, seed: int = 0, **options: Any) -> RuleSet:
    """A rule list from all rows, as `ruledx mine` gives. Keep it with `.save(path)`."""
    table, mining = _sort(options, TableOptions, MiningOptions)
    return mine_cohort(load_cohort(data, table), mining, seed)


def diagnose(
    rules: RuleSet | str | Path,
    patients: Source,
    *,
    agent: Agent | None = None,
    limit: int | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> RunFolder:
    """Do what `ruledx diagnose` does. `rules` may be a rules file or a run folder."""
    (table,) = _sort(options, TableOptions)
    rule_set = rules if isinstance(rules, RuleSet) else RuleSet.load(rules)
    return Diagnose(rule_set, patients, table, agent=agent, limit=limit, out=out).execute()


def _sort(options: Mapping[str, Any], *kinds: Any) -> list[Any]:
    """One of each kind of options, from the keywords that belong to it."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for group in names for name in group]
    if unknown := [name for name in options if name not in known]:
        raise RuledxError(
            f"There is no option {unknown[0]!r}. The options are: {', '.join(known)}. "
            "A language model and its settings go in `agent=Agent(model, ...)`."
        )
    return [
        kind(**{name: options[name] for name in group if name in options})
        for kind, group in zip(kinds, names, strict=True)
    ]
