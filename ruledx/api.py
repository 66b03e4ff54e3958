"""What the commands do, as Python functions. Keywords are the commands' options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruledx.agent.agent import Agent
from ruledx.data.load import Source, load_cohort
from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.lab import AUDIT_SAMPLE
from ruledx.evaluation.run.diagnose import Diagnose
from ruledx.evaluation.run.folder import RunFolder
from ruledx.evaluation.run.job import Run, RunOptions
from ruledx.report.run_report import write_report
from ruledx.rules.mine import mine as mine_cohort
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet

if TYPE_CHECKING:
    from ruledx.evaluation.benchmark.job import BenchmarkResult
    from ruledx.evaluation.lab.result import LabResult
    from ruledx.evaluation.studies.job import StudyResult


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


def compare(
    data: Source | None = None,
    *,
    agents: Sequence[Agent],
    test: Source | None = None,
    on: str = "validation",
    paper_way: int | None = None,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    **options: Any,
) -> LabResult:
    """Do what `ruledx prompts compare` does, with an agent for each template or model."""
    from ruledx.evaluation.lab.compare import CompareOptions, Comparison
    from ruledx.report.lab.compare import write_comparison

    table, mining = _sort(options, TableOptions, MiningOptions)
    settings = CompareOptions(table, mining, on, paper_way, limit, seed)
    result = Comparison(data, agents, settings, test=test, out=out).execute()
    write_comparison(result)
    return result


def audit(
    run: RunFolder | str | Path,
    *,
    agent: Agent,
    limit: int = AUDIT_SAMPLE,
    seed: int = 0,
    out: str | Path | None = None,
) -> LabResult:
    """Do what `ruledx audit` does."""
    from ruledx.evaluation.lab.audit import Audit
    from ruledx.report.lab.audit import write_audit

    stored = run if isinstance(run, RunFolder) else RunFolder(run)
    result = Audit(stored, agent, limit=limit, seed=seed, out=out).execute()
    write_audit(result)
    return result


def benchmark(
    data: Source | None = None,
    *,
    agent: Agent | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> BenchmarkResult:
    """Do what `ruledx benchmark` does. `options` also takes the fields of BenchmarkOptions."""
    from ruledx.evaluation.benchmark.job import Benchmark
    from ruledx.evaluation.benchmark.options import BenchmarkOptions
    from ruledx.report.benchmark import write_benchmark

    settings = _sort(options, TableOptions, MiningOptions, BenchmarkOptions)
    result = Benchmark(data, *settings, agent=agent, seed=seed, jobs=jobs, out=out).execute()
    write_benchmark(result)
    return result


def reproduce(
    study: str,
    data: Source | None = None,
    *,
    agent: Agent | None = None,
    limit: int | None = None,
    shorten: int | None = None,
    patient: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> StudyResult:
    """Do what `ruledx reproduce` does. `options` are the fields of TableOptions."""
    from ruledx.evaluation.studies.job import Reproduction
    from ruledx.report.study import write_study

    (table,) = _sort(options, TableOptions)
    result = Reproduction(
        study,
        data,
        table,
        agent=agent,
        limit=limit,
        shorten=shorten,
        patient=patient,
        seed=seed,
        jobs=jobs,
        out=out,
    ).execute()
    write_study(result)
    return result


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
