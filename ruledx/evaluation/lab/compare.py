"""Several templates or models on the same patients and rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import reduce
from itertools import combinations
from operator import add
from pathlib import Path
from typing import Any

import pandas as pd

from ruledx.agent.agent import Agent, Plan, cases
from ruledx.agent.diagnosis import Diagnoses, Grounding, grounding_counts
from ruledx.data.load import Source
from ruledx.data.options import TableOptions
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.lab import result
from ruledx.evaluation.lab.bench import set_bench
from ruledx.evaluation.measures.metrics import difference, score
from ruledx.evaluation.measures.predictions import Predictions
from ruledx.evaluation.progress import Progress, silent
from ruledx.evaluation.run.folder import RULES
from ruledx.evaluation.workspace import TRANSCRIPT, Job, claim
from ruledx.rules.mine import mine
from ruledx.rules.options import MiningOptions
from ruledx.rules.rule_set import RuleSet

RULES_ALONE, PAPER_RULES_ALONE = "rules alone", "paper's rules alone"
_PAPER_WAY = "paper's way"


@dataclass(frozen=True)
class CompareOptions:
    table: TableOptions = field(default_factory=TableOptions)
    mining: MiningOptions = field(default_factory=MiningOptions)
    on: str = "validation"
    # Adds the paper's miner and template, with the list cut to this many rules.
    paper_way: int | None = None
    limit: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class _Contender:
    name: str
    agent: Agent
    # The row of the rules that it is shown.
    rules: str


class Comparison:
    """Making one reads and checks the data; nothing is written or sent until `execute`."""

    def __init__(
        self,
        data: Source | None,
        agents: Sequence[Agent],
        options: CompareOptions,
        *,
        test: Source | None = None,
        out: Path | str | None = None,
    ) -> None:
        self._options = options
        self._contenders = _contenders(agents, options.paper_way is not None)
        self._lists = {RULES_ALONE: (RULES, options.mining)}
        if options.paper_way is not None:
            paper = _paper_mining(options.mining, options.paper_way)
            self._lists[PAPER_RULES_ALONE] = f"paper-{options.paper_way}-{RULES}", paper
        self._bench = set_bench(data, options.table, options.on, options.seed, test)
        self._patients = sample(self._bench.patients, options.limit, options.seed)
        self.findings = self._bench.findings
        # Templates, models and the limit are left out, so that adding one finds the same replies.
        settings = {**self._bench.settings, "mining": asdict(options.mining)}
        self._job = Job("prompts compare", settings)
        self.path = self._job.folder(out, self._patients.name)

    def plan(self) -> Plan:
        """The requests that `execute` would send."""
        lists = self._rule_lists(reuse=self._job.is_in(self.path))
        features, transcript = self._patients.features, self.path / TRANSCRIPT
        plans = (
            c.agent.plan(cases(lists[c.rules], features), transcript) for c in self._contenders
        )
        return reduce(add, plans)

    def execute(self, progress: Progress = silent) -> result.LabResult:
        features = self._patients.features
        with claim(self.path, self._job, (*result.OUTPUTS, RULES)) as workspace:
            for each in self._contenders:
                each.agent.check(workspace.transcript)
            with progress("Mining rules"):
                lists = self._rule_lists(reuse=workspace.resumed)
            for name, (file, _) in self._lists.items():
                lists[name].save(self.path / file)
            asked = {}
            for each in self._contenders:
                with progress(f"Asking: {each.name}", total=len(features)) as advance:
                    waiting = cases(lists[each.rules], features)
                    asked[each.name] = each.agent.ask(
                        waiting, workspace.transcript, progress=advance
                    )
            found = self._measure(lists, asked)
            found.save()
            workspace.finish()
        return found

    def _rule_lists(self, *, reuse: bool) -> dict[str, RuleSet]:
        """Mined lists, with every template checked against its own."""
        # Mining again under other library versions could change the prompts already paid for.
        lists = {
            name: RuleSet.load(self.path / file)
            if reuse and (self.path / file).exists()
            else mine(self._bench.train, mining, self._options.seed)
            for name, (file, mining) in self._lists.items()
        }
        for each in self._contenders:
            each.agent.template.check(lists[each.rules])
        return lists

    def _measure(
        self, lists: Mapping[str, RuleSet], asked: Mapping[str, Diagnoses]
    ) -> result.LabResult:
        patients, truth = self._patients, self._patients.outcomes
        said = {
            name: Predictions(*rules.decide(patients.features)) for name, rules in lists.items()
        }
        said |= {name: Predictions.from_diagnoses(each) for name, each in asked.items()}
        rows: dict[str, dict[str, Any]] = {
            name: {"metrics": score(truth, each, patients.groups)} for name, each in said.items()
        }
        for name, rules in lists.items():
            rows[name]["rule_count"] = len(rules)
        for each in self._contenders:
            rows[each.name] |= result.describe_agent(each.agent) | _conduct(asked[each.name])
            follows = said[each.name].decided & (said[each.name].calls == said[each.rules].calls)
            rows[each.name] |= {"rules": each.rules, "agrees_with_rules": float(follows.mean())}
        pairs = [(each.name, each.rules) for each in self._contenders]
        pairs += [(later, earlier) for earlier, later in combinations(asked, 2)]
        verdicts = result.verdict_table(patients, said)
        verdicts["changed"] = verdicts[list(asked if len(asked) > 1 else said)].nunique(axis=1) > 1
        agents = [(each.name, each.agent.identity()) for each in self._contenders]
        results = {
            "question": result.digest(agents, len(patients), self._options.paper_way),
            "data": patients.name,
            "on": self._options.on,
            "mined_on": len(self._bench.train),
            "patients": len(patients),
            "positives": int(truth.sum()),
            "findings": [finding.message for finding in self.findings],
            "rows": rows,
            "differences": [
                {
                    "first": first,
                    "second": second,
                    "changed": int((said[first].calls != said[second].calls).sum()),
                    "metrics": difference(truth, said[first], said[second], patients.groups),
                }
                for first, second in pairs
            ],
        }
        table = pd.DataFrame([_table_row(name, row) for name, row in rows.items()]).convert_dtypes()
        sent = sum(each.sent for each in asked.values())
        return result.LabResult(self.path, results, table, verdicts, sent)


def _paper_mining(mining: MiningOptions, length: int) -> MiningOptions:
    """The published settings, but for those that only the paper's miner reads."""
    names = "restarts", "min_outcome_share", "min_class_share", "min_mean"
    own = {name: getattr(mining, name) for name in names}
    return MiningOptions("paper", balance="smote", shorten=length, **own)


def _contenders(agents: Sequence[Agent], paper_way: bool) -> list[_Contender]:
    """Each distinct agent, named by what sets it apart."""
    if not agents:
        raise RuledxError("A comparison needs a language model. Name one with --model.")
    entries = [(agent, RULES_ALONE, agent.template.name) for agent in agents]
    if paper_way:
        entries += [(a.replace(template="paper"), PAPER_RULES_ALONE, _PAPER_WAY) for a in agents]
    distinct: dict[str, tuple[Agent, str, str]] = {}
    for agent, rules, template in entries:
        # An unedited copy of a template keeps its own row, and shares the original's replies.
        distinct.setdefault(result.digest(agent.identity(), template), (agent, rules, template))
    several_models = len({agent.model for agent in agents}) > 1
    several_templates = len({template for *_, template in entries}) > 1
    taken = Counter([RULES_ALONE, PAPER_RULES_ALONE, "patient", "truth", "changed"])
    contenders = []
    for agent, rules, template in distinct.values():
        name = template
        if several_models:
            name = f"{agent.model}, {template}" if several_templates else agent.model
        taken[name] += 1
        name += f" ({taken[name]})" if taken[name] > 1 else ""
        contenders.append(_Contender(name, agent, rules))
    return contenders


def _conduct(diagnoses: Diagnoses) -> dict[str, Any]:
    """How a model behaved, apart from whether it was right."""
    grounding = grounding_counts(diagnoses)
    cited = sum(grounding.values())
    votes = [[vote.outcome for vote in each.votes] for each in diagnoses]
    agreeing = sum(max(each.count(True), each.count(False)) for each in votes)
    usable = sum(len(each) - each.count(None) for each in votes)
    return {
        # Not the requests, which also count failures and the checks for a cut prompt.
        "replies": usable + diagnoses.usage.unusable,
        "citations": grounding,
        "verified_rate": grounding[Grounding.VERIFIED] / cited if cited else None,
        # A single vote has nothing to agree with.
        "vote_agreement": agreeing / sum(map(len, votes)) if len(votes[0]) > 1 else None,
        "usage": diagnoses.usage.to_dict(),
    }


def _table_row(name: str, row: Mapping[str, Any]) -> dict[str, Any]:
    spent = ("requests", "unusable", "prompt_tokens", "completion_tokens", "seconds")
    return {
        "name": name,
        **result.metric_cells(row["metrics"]),
        "undecided": row["metrics"]["undecided"],
        **{key: row.get(key) for key in ("agrees_with_rules", "verified_rate", "vote_agreement")},
        **{key: row.get("usage", {}).get(key) for key in spent},
    }
