"""The jobs as Python functions. Each command calls one of these, so the two cannot differ."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ruledx.errors import RuledxError
from ruledx.jobs.options import (
    AuditOptions,
    BenchmarkOptions,
    CompareOptions,
    DiagnoseOptions,
    DictionaryOptions,
    MineOptions,
    PreviewOptions,
    ReproduceOptions,
    RunOptions,
)
from ruledx.options import Options, documents

# Each function imports its job when called, so that it loads only the libraries that it needs.
if TYPE_CHECKING:
    import pandas as pd
    from werkzeug.serving import BaseWSGIServer

    from ruledx.agent.agent import Agent
    from ruledx.data.cohort import Cohort
    from ruledx.data.load import Source
    from ruledx.jobs.benchmark.bootstrap import BootstrapResult
    from ruledx.jobs.benchmark.job import BenchmarkResult
    from ruledx.jobs.diff import RunDiff
    from ruledx.jobs.lab.preview import Prompt
    from ruledx.jobs.lab.result import LabResult
    from ruledx.jobs.studies.job import StudyResult
    from ruledx.prompts.template import Template
    from ruledx.rules.classifier import RuleClassifier
    from ruledx.rules.rule_set import RuleSet
    from ruledx.store.records import AuditRecord, ComparisonRecord
    from ruledx.store.run_folder import RunFolder


@documents(RunOptions)
def run(
    data: Source | None = None,
    *,
    test: Source | None = None,
    agent: Agent | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> RunFolder:
    """Mine rules, diagnose the test split, compare with LightGBM, and write the report.

    Parameters
    ----------
    data : path or DataFrame, default the demo cohort
    test : path or DataFrame, optional
        Test on these patients; do not split.
    agent : Agent, optional
        With none, the rules decide and nothing is sent.
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> sorted(ruledx.run(limit=100).metrics["models"])
    ['lightgbm', 'rules']
    """
    from ruledx.jobs.run import Run

    job = Run(RunOptions(**options), out, _agent(agent), data, test)
    finished = _open(job.execute())
    with job.stage("Writing the report"):
        write_report(finished)
    return finished


@documents(MineOptions)
def mine(data: Source | None = None, *, out: str | Path | None = None, **options: Any) -> RuleSet:
    """Mine a rule list from all rows.

    Parameters
    ----------
    data : path or DataFrame, default the demo cohort
    out : path, optional
        Save the list as this rules file.
    {options}

    Examples
    --------
    >>> import ruledx
    >>> len(ruledx.mine(max_rules=5))
    5
    """
    from ruledx.jobs.mine import Mine

    return Mine(MineOptions(**options), out, data).execute()


@documents(DictionaryOptions)
def dictionary(
    data: Source | None = None,
    *,
    agent: Agent | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Draft a data dictionary, with a row for each column; see docs/dictionary.md.

    Parameters
    ----------
    data : path or DataFrame, default the demo cohort
    agent : Agent, optional
        Its model fills in the blanks. It sees names and common labels, and no row.
    out : path, optional
        Save the draft as this CSV file. The entries of a dictionary that is there are kept.
    {options}

    Examples
    --------
    >>> import ruledx
    >>> draft = ruledx.dictionary().set_index("column")
    >>> draft.loc["hdl", ["type", "use", "direction"]].tolist()
    ['number', 'yes', 'down']
    """
    from ruledx.jobs.dictionary.job import Draft

    return Draft(DictionaryOptions(**options), out, _agent(agent), data).execute()


@documents(DiagnoseOptions)
def diagnose(
    rules: RuleSet | str | Path,
    patients: Source,
    *,
    agent: Agent | None = None,
    examples: Source | Cohort | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> RunFolder:
    """Give verdicts for new patients, and measure them if the outcomes are known.

    Parameters
    ----------
    rules : RuleSet, or the path of a rules file or a run folder
    patients : path or DataFrame
        Columns are matched by name.
    agent : Agent, optional
        With none, the rules decide and nothing is sent.
    examples : path or DataFrame, default those of the run folder
        Training patients with their outcomes, for a template that shows the most similar.
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> run = ruledx.run(limit=100)
    >>> len(ruledx.diagnose(run.rules, run.patients, limit=3).results)
    3
    """
    from ruledx.jobs.diagnose import Diagnose

    chosen, agent, listed = DiagnoseOptions(**options), _agent(agent), _rules(rules)
    examples = _examples(examples, agent, rules)
    return _open(Diagnose(chosen, out, agent, listed, patients, examples).execute())


def diff(*runs: RunFolder | str | Path, out: str | Path | None = None) -> RunDiff:
    """Set finished runs on the same patients side by side, each against the first.

    Parameters
    ----------
    *runs : RunFolder or its path
        Two or more. Runs on different patients are refused.
    out : path, optional
        Save the patients whose verdict changed as this CSV file.

    Returns
    -------
    RunDiff
        `differences` and `changed` are DataFrames; `patients` has every patient.

    Examples
    --------
    >>> import ruledx
    >>> long, short = ruledx.run(limit=100), ruledx.run(limit=100, max_rules=5)
    >>> ruledx.diff(long, short).differences["metric"][0]
    'auc'
    """
    from ruledx.jobs import diff

    return diff.diff([_open(run) for run in runs], None if out is None else Path(out))


def explain(run: RunFolder | str | Path | RuleSet | RuleClassifier, patient: Any) -> dict[str, Any]:
    """One patient's verdict and its justification, as plain JSON; see docs/explain.md.

    A notebook displays it as a page.

    Parameters
    ----------
    run : RunFolder or its path, RuleSet, or a fitted RuleClassifier
    patient : str or int, or a row
        In a run, a value in the `patient` column of predictions.csv. Or any patient's values, for
        the rules alone to judge: a Series, a dict, a DataFrame with one row, or an array.

    Examples
    --------
    >>> import ruledx
    >>> run = ruledx.run(limit=100)
    >>> ruledx.explain(run, run.patients.index[0])["outcome"]["name"]
    'diabetes'
    >>> model = ruledx.RuleClassifier().fit(run.patients, run.results["truth"])
    >>> 0 < ruledx.explain(model, run.patients.iloc[0])["risk"] < 1
    True
    """
    from ruledx.explanation.explain import Explanations
    from ruledx.explanation.row import explain_row
    from ruledx.report.notebook import Explained

    if not isinstance(run, str | PathLike):
        found = explain_row(run, patient)
    elif isinstance(patient, Iterable) and not isinstance(patient, str | tuple):
        found = explain_row(_rules(Path(run)), patient)
    else:
        stored = _open(run)
        found = Explanations.of_run(stored, stored.position(patient)).first()
    return Explained(found.as_json())


def write_report(run: RunFolder | str | Path, *, plots: str | Sequence[str] = ()) -> Path:
    """Write report.html and the plots, as `ruledx report` does, and give the page's path.

    Parameters
    ----------
    run : RunFolder or its path
    plots : "pdf", "png", "tiff" or a list of them, optional
        Save the plots in these formats, as well as SVG.

    Examples
    --------
    >>> import ruledx
    >>> ruledx.write_report(ruledx.run(limit=100), plots="pdf").name
    'report.html'
    """
    from ruledx.report import run_report

    return run_report.write_report(_open(run), [plots] if isinstance(plots, str) else plots)


def replay(run: RunFolder | str | Path) -> RunFolder:
    """Work a run's results out again from its folder, and raise RuledxError if they differ.

    A run of an earlier version keeps its votes. A DataWarning names those now read differently.

    Parameters
    ----------
    run : RunFolder or its path
        It is not changed, and no request is sent.

    Examples
    --------
    >>> import ruledx
    >>> ruledx.replay(ruledx.run(limit=100, out="runs/replayed")).path.name
    'replayed'
    """
    from ruledx.jobs.replay import Replay

    return Replay(Options(), None, _open(run)).execute()


def serve(
    run: str | Path,
    *,
    agent: Agent | None = None,
    examples: Source | Cohort | None = None,
    port: int | None = None,
) -> BaseWSGIServer:
    """Open the local page's port. Call `serve_forever()` on the result to answer requests.

    Parameters
    ----------
    run : path of a run folder or a rules file
    agent : Agent, optional
        The language model that the page's button asks.
    examples : path or DataFrame, default those of the run folder
        Training patients with their outcomes, for a template that shows the most similar.
    port : int, default 8765, or any free one

    Examples
    --------
    >>> import ruledx
    >>> with ruledx.serve(ruledx.run(limit=100).path) as server:
    ...     server.host
    '127.0.0.1'
    """
    from ruledx.prompts.examples import load_examples
    from ruledx.server.app import create_app, listen

    rules = _rules(run)
    if agent := _agent(agent):
        agent.check()
        agent.template.check(rules)
    train = load_examples(_examples(examples, agent, run), rules.schema)
    return listen(create_app(rules, Path(run).resolve().name, agent, train), port)


@documents(PreviewOptions)
def preview(
    template: str | Path | Template = "evidence",
    data: Source | RunFolder | None = None,
    **options: Any,
) -> Prompt:
    """Render a template for a real patient, as `ruledx prompts show` does. Nothing is sent.

    Parameters
    ----------
    template : a built-in's name, a path or a Template
    data : path, DataFrame or run folder, default the demo cohort
    {options}

    Examples
    --------
    >>> import ruledx
    >>> ruledx.preview("no-rules").messages[-1].role
    'user'
    """
    from ruledx.jobs.lab import preview
    from ruledx.prompts.template import load_template

    return preview.preview(load_template(template), data, PreviewOptions(**options))


@documents(CompareOptions)
def compare(
    data: Source | None = None,
    *,
    agents: Sequence[Agent],
    test: Source | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> LabResult[ComparisonRecord]:
    """Run several templates or models on the same patients, as `ruledx prompts compare` does.

    Parameters
    ----------
    data : path or DataFrame, default the demo cohort
    agents : list of Agent
        One for each template or model.
    test : path or DataFrame, optional
        The test split.
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> agent = ruledx.Agent(lambda request: '{"outcome": "no"}')  # a scripted model
    >>> found = ruledx.compare(agents=[agent, agent.replace(template="no-rules")], limit=4)
    >>> found.table["name"].tolist()
    ['rules alone', 'evidence', 'no-rules']
    """
    from ruledx.agent.client.endpoint import check_own_keys
    from ruledx.jobs.lab.compare import Comparison
    from ruledx.report.lab.compare import write_comparison

    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise RuledxError("agents must be a list, as in agents=[ruledx.Agent(model), ...].")
    agents = [_required(each) for each in agents]
    check_own_keys(each.endpoint for each in agents if each.endpoint)
    result = Comparison(CompareOptions(**options), out, None, agents, data, test).execute()
    write_comparison(result)
    return result


@documents(AuditOptions)
def audit(
    run: RunFolder | str | Path, *, agent: Agent, out: str | Path | None = None, **options: Any
) -> LabResult[AuditRecord]:
    """Test whether a model really uses a run's rules, and cites its real reasons.

    Parameters
    ----------
    run : RunFolder or its path
    agent : Agent
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> agent = ruledx.Agent(lambda request: '{"outcome": "no"}')  # a scripted model
    >>> found = ruledx.audit(ruledx.run(limit=100), agent=agent, limit=4)
    >>> found.results["answers"]["follows_rules"]
    'no sign'
    """
    from ruledx.jobs.lab.audit import Audit
    from ruledx.report.lab.audit import write_audit

    result = Audit(AuditOptions(**options), out, _required(agent), _open(run)).execute()
    write_audit(result)
    return result


@documents(BenchmarkOptions)
def benchmark(
    data: Source | None = None,
    *,
    agent: Agent | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> BenchmarkResult | BootstrapResult:
    """Compare models and feature selectors over repeated splits, sites or resamples.

    Parameters
    ----------
    data : path or DataFrame, default the demo cohort
    agent : Agent, optional
        It is compared with the other models.
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> result = ruledx.benchmark(models=["rules", "logistic"], select="none", splits=2, jobs=1)
    >>> result.summary["model"].tolist()
    ['rules', 'logistic']
    """
    from ruledx.jobs.benchmark.bootstrap import Bootstrap
    from ruledx.jobs.benchmark.job import Benchmark
    from ruledx.report.benchmark import write_benchmark
    from ruledx.report.bootstrap import write_bootstrap

    if (chosen := BenchmarkOptions(**options)).bootstrap:
        refitted = Bootstrap(chosen, out, _agent(agent), data).execute()
        write_bootstrap(refitted)
        return refitted
    result = Benchmark(chosen, out, _agent(agent), data).execute()
    write_benchmark(result)
    return result


@documents(ReproduceOptions)
def reproduce(
    study: str,
    data: Source | None = None,
    *,
    agent: Agent | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> StudyResult:
    """Run a published study beside its published figures.

    Parameters
    ----------
    study : "rules-gpt", "apriori", "gain-ratio" or "svm-mlp"
    data : path or DataFrame
        Your copy of the study's table. svm-mlp takes any table, or else the demo cohort.
    agent : Agent, optional
        Only rules-gpt asks a language model.
    out : path, default a folder under runs/
    {options}

    Examples
    --------
    >>> import ruledx
    >>> ruledx.reproduce("svm-mlp").figures.columns.tolist()
    ['published', 'reproduced', 'held_out']
    """
    from ruledx.jobs.studies.job import Reproduction
    from ruledx.report.study import write_study

    result = Reproduction(ReproduceOptions(**options), out, _agent(agent), study, data).execute()
    write_study(result)
    return result


def _agent(agent: object) -> Agent | None:
    return None if agent is None else _required(agent)


def _required(agent: object) -> Agent:
    from ruledx.agent.agent import Agent

    if not isinstance(agent, Agent):
        raise RuledxError(
            f"An agent must be an Agent; got {type(agent).__name__}. "
            "Write ruledx.Agent(model), where model is a name or a function."
        )
    return agent


def _examples(
    given: Source | Cohort | None, agent: Agent | None, rules: RuleSet | str | Path
) -> Source | Cohort | None:
    """The example patients that are given, or else those of the rules' run folder."""
    if agent is None or not agent.template.examples:
        if given is not None:
            raise RuledxError(
                "--examples has no effect without a model and a template that shows them. "
                "Add --model and --template second-opinion, or leave it out."
            )
        return None
    source = rules if given is None else given
    if isinstance(source, str | PathLike) and Path(source).is_dir():
        return _open(Path(source)).examples
    return given


def _open(run: RunFolder | str | Path) -> RunFolder:
    from ruledx.store.run_folder import RunFolder

    return run if isinstance(run, RunFolder) else RunFolder(run)


def _rules(rules: RuleSet | str | Path) -> RuleSet:
    from ruledx.rules.rule_set import RuleSet

    return rules if isinstance(rules, RuleSet) else RuleSet.load(rules)
