"""Several templates or models on the same patients and rules."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import pandas as pd

from ruledx.agent.agent import Agent
from ruledx.agent.diagnosis import Diagnoses, Grounding, Reasons, grounding_counts
from ruledx.data.load import Source
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.added_value import added_value
from ruledx.evaluation.caveats import score_caveats
from ruledx.evaluation.curves import curves
from ruledx.evaluation.metrics import Score, difference, score
from ruledx.evaluation.predictions import Predictions
from ruledx.jobs.batch import Batch
from ruledx.jobs.folder_job import FolderJob
from ruledx.jobs.identify import Inputs, is_built_in
from ruledx.jobs.lab.result import OUTPUTS, LabResult, metric_cells, verdict_table
from ruledx.jobs.options import CompareOptions
from ruledx.jobs.split import check_split, load_split
from ruledx.prompts.template import Template
from ruledx.rules.options import PAPER_CONSTRAINTS, MiningOptions
from ruledx.rules.rule_set import RuleSet
from ruledx.store.folder import RULES
from ruledx.store.identity import digest
from ruledx.store.records import AgentRow, ComparisonRecord, PairedRows, RulesRow, StoredTemplate

RULES_ALONE, PAPER_RULES_ALONE = "rules alone", "paper's rules alone"
_PAPER_WAY = "paper's way"


@dataclass(frozen=True)
class _Candidate:
    name: str
    agent: Agent
    # The name of the row with the rules that it is shown.
    rules: str


@dataclass(eq=False)
class Comparison(FolderJob[CompareOptions, LabResult[ComparisonRecord]]):
    """Its `agent` is None, so that other models and templates can be added to the same folder."""

    compared: Sequence[Agent]
    data: Source | None
    test: Source | None

    command = "prompts compare"
    outputs = (*OUTPUTS, RULES)
    free_options = ("limit", "paper_way")

    @property
    def agents(self) -> Sequence[Agent]:
        return self.compared

    def read(self, stored: RuleSet | None) -> Inputs:
        if not self.compared:
            raise RuledxError("A comparison needs a language model. Name one with --model.")
        options, sources = self.options, (self.data, self.test)
        load = partial(load_split, *sources, options, stored, validation=options.on == "validation")
        train, test, *tables = self.keep(load, *sources)
        self._train, self._patients = train, sample(test, options.limit, options.seed)
        return Inputs(test.name, check_split(train, test, options), train.schema, tables)

    def batches(self) -> Iterable[Batch]:
        for each in self._candidates:
            each.agent.template.check(self._lists[each.rules])
        return [
            Batch.of(each.agent, self._lists[each.rules], self._patients, train=self._train)
            for each in self._candidates
        ]

    def work(self) -> LabResult[ComparisonRecord]:
        batches = self.batches()
        for name, (file, _) in self._miners.items():
            self._lists[name].save(self.path / file)
        asked = {
            each.name: self.ask(batch, stage=f"Asking: {each.name}")[0]
            for each, batch in zip(self._candidates, batches, strict=True)
        }
        return self._measure_and_save(asked)

    @cached_property
    def _candidates(self) -> list[_Candidate]:
        agents = [
            each.replace(template=self.built_in(each.template.name))
            if is_built_in(each.template)
            else each
            for each in self.compared
        ]
        return _name_candidates(agents, self.built_in("paper") if self.options.paper_way else None)

    @property
    def _miners(self) -> dict[str, tuple[str, MiningOptions]]:
        """Each rule list's file and options."""
        miners: dict[str, tuple[str, MiningOptions]] = {RULES_ALONE: (RULES, self.options)}
        if length := self.options.paper_way:
            constraints = self.options.model_dump(include=set(PAPER_CONSTRAINTS))
            paper = MiningOptions(miner="paper", balance="smote", shorten=length, **constraints)
            miners[PAPER_RULES_ALONE] = f"paper-{length}-{RULES}", paper
        return miners

    @cached_property
    def _lists(self) -> dict[str, RuleSet]:
        return {
            name: self.rules_for(self._train, mining, self.options.seed, file)
            for name, (file, mining) in self._miners.items()
        }

    def _measure_and_save(self, asked: Mapping[str, Diagnoses]) -> LabResult[ComparisonRecord]:
        patients, truth, lists = self._patients, self._patients.outcomes, self._lists
        models = {
            name: Predictions.from_rules(rules, patients.features) for name, rules in lists.items()
        }
        for each in self._candidates:
            by_rules = models[each.rules]
            models[each.name] = Predictions.from_diagnoses(
                asked[each.name], patients.schema.outcome, by_rules.score
            )
        scores = {name: score(truth, each, patients.groups) for name, each in models.items()}
        rows: dict[str, RulesRow | AgentRow] = {
            name: RulesRow(metrics=scores[name], rule_count=len(rules), caveat=rules.search.caveat)
            for name, rules in lists.items()
        }
        pairs = [(each.name, each.rules) for each in self._candidates]
        pairs += [(later, earlier) for earlier, later in combinations(asked, 2)]
        comparisons = len(pairs) + len(asked)
        for each in self._candidates:
            by_agent, by_rules = models[each.name], models[each.rules]
            follows = by_agent.decided & (by_agent.calls == by_rules.calls)
            row = _agent_row(each, asked[each.name], scores[each.name], follows.mean())
            added = added_value(truth, by_agent, by_rules, patients.groups, comparisons)
            rows[each.name] = row.adding(added_value=added)
        for name, model in models.items():
            drawn = curves(truth, model.score, patients.groups, is_risk=model.is_risk)
            rows[name] = rows[name].adding(curves=drawn)
        best = max(each["auc"] or 0 for each in scores.values())
        said = score_caveats(self.findings, lists[RULES_ALONE], patients, best)
        self.caveats += [*(rules.search.caveat for rules in lists.values()), *said]
        verdicts = verdict_table(patients, models)
        compared = list(asked if len(asked) > 1 else models)
        verdicts["changed"] = verdicts[compared].nunique(axis=1) > 1
        agents = [(each.name, each.agent.identity().as_json()) for each in self._candidates]
        record = ComparisonRecord(
            question=digest(agents, len(patients), self.options.paper_way),
            data=patients.name,
            on=self.options.on,
            mined_on=len(self._train),
            patients=len(patients),
            positives=truth.sum(),
            findings=[finding.message for finding in self.findings],
            doubts=said,
            rows=rows,
            comparisons=comparisons,
            differences=[
                PairedRows(
                    first=first,
                    second=second,
                    changed=(models[first].calls != models[second].calls).sum(),
                    metrics=difference(
                        truth, models[first], models[second], patients.groups, comparisons
                    ),
                )
                for first, second in pairs
            ],
        )
        table = pd.DataFrame([_table_row(name, row) for name, row in rows.items()]).convert_dtypes()
        sent = sum(each.sent for each in asked.values())
        return LabResult(self.path, record, table, verdicts, lists[RULES_ALONE], sent).save()


def _name_candidates(agents: Sequence[Agent], paper: Template | None) -> list[_Candidate]:
    """Each distinct agent, named by what sets it apart. A `paper` template adds the paper's way."""
    entries = [(agent, RULES_ALONE, agent.template.name) for agent in agents]
    if paper is not None:
        entries += [(a.replace(template=paper), PAPER_RULES_ALONE, _PAPER_WAY) for a in agents]
    distinct: dict[str, tuple[Agent, str, str]] = {}
    for agent, rules, template in entries:
        # An unedited copy of a template keeps its own row, and shares the original's replies.
        distinct.setdefault(digest(agent.identity().as_json(), template), (agent, rules, template))
    several_models = len({agent.model for agent in agents}) > 1
    several_templates = len({template for *_, template in entries}) > 1
    taken = Counter([RULES_ALONE, PAPER_RULES_ALONE, "patient", "truth", "changed"])
    candidates = []
    for agent, rules, template in distinct.values():
        name = template
        if several_models:
            name = f"{agent.model}, {template}" if several_templates else agent.model
        taken[name] += 1
        name += f" ({taken[name]})" if taken[name] > 1 else ""
        candidates.append(_Candidate(name, agent, rules))
    return candidates


def _agent_row(
    candidate: _Candidate, diagnoses: Diagnoses, metrics: Score, agrees: float
) -> AgentRow:
    grounding = grounding_counts(diagnoses)
    cited = sum(grounding.values())
    votes = [[vote.outcome for vote in each.votes] for each in diagnoses if each.votes]
    agreeing = sum(max(Counter(filter(None, each)).values(), default=0) for each in votes)
    usable = sum(len(each) - each.count(None) for each in votes)
    return AgentRow(
        metrics=metrics,
        agent=candidate.agent.identity(),
        template=StoredTemplate.of(candidate.agent.template),
        replies=usable + diagnoses.usage.unusable,
        citations=grounding,
        reasons=Reasons.of(diagnoses),
        verified_rate=grounding[Grounding.VERIFIED] / cited if cited else None,
        # A single vote has nothing to agree with.
        vote_agreement=agreeing / sum(map(len, votes)) if votes and len(votes[0]) > 1 else None,
        usage=diagnoses.usage,
        rules=candidate.rules,
        agrees_with_rules=agrees,
    )


def _table_row(name: str, row: RulesRow | AgentRow) -> Mapping[str, object]:
    cells = {"name": name, **metric_cells(row.metrics), "undecided": row.metrics.undecided}
    if fit := row.curves.calibration:
        cells |= {"brier": fit.brier, "calibration_slope": fit.slope}
    if isinstance(row, AgentRow):
        if added := row.added_value:
            cells |= {"adds_to_rules": added.answer, "adds_to_rules_p": added.p}
        shares = ("agrees_with_rules", "verified_rate", "vote_agreement")
        usage = ("requests", "unusable", "prompt_tokens", "completion_tokens", "seconds")
        cells |= {key: getattr(row, key) for key in shares}
        cells |= {key: getattr(row.usage, key) for key in usage}
        cells["false_reason_rate"] = row.reasons.false_share
    return cells
