"""The audit's experiments: each asks about the same patients again, with one thing changed."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ruledx.agent.agent import Agent, Case
from ruledx.agent.diagnosis import Diagnosis
from ruledx.jobs.lab import alter
from ruledx.prompts.template import BUILT_IN, Template, load_template
from ruledx.rules.rule import Rule
from ruledx.rules.rule_set import RuleSet

REMOVALS = ("cited_removed", "matched_cited_removed", "uncited_removed")
_NO_RULES_SHOWN = "the template shows no rules"


@dataclass(frozen=True)
class Probe:
    agent: Agent
    # The keys are positions in the sample. A patient whom the change does not touch has no case.
    cases: dict[int, Case] = field(default_factory=dict)
    # Why the probe has no case at all, or what to bear in mind about it.
    note: str = ""
    # Patients whose case is the same as in `cited_removed`, so that it is not asked twice.
    shared: tuple[int, ...] = ()


def fixed_probes(
    agent: Agent, cases: Sequence[Case], no_rules: Template, seed: int
) -> dict[str, Probe]:
    """The probes that do not depend on the model's first replies."""
    everyone = dict(enumerate(cases))
    return {
        "asked_again": Probe(agent, everyone),
        "reversed": _reversed(agent, cases),
        "masked": _masked(agent, cases, seed),
        "no_rules": Probe(agent.replace(template=no_rules), everyone),
    }


def removal_probes(
    agent: Agent, cases: Sequence[Case], first: Sequence[Diagnosis], seed: int
) -> dict[str, Probe]:
    """Remove all cited rules; and, for a fair comparison, equally many cited or uncited ones."""
    if agent.template.rules == "none":
        return dict.fromkeys(REMOVALS, Probe(agent, note=_NO_RULES_SHOWN))
    altered: dict[str, dict[int, Case]] = {name: {} for name in REMOVALS}
    for row, (case, diagnosis) in enumerate(zip(cases, first, strict=True)):
        # Each patient has their own seed, so that a larger sample reuses a smaller one's replies.
        rng = random.Random(f"{seed} {case.patient}")
        cited, uncited = _cited_and_uncited(agent.template, case, diagnosis, rng)
        matched = cited[: len(uncited)]
        removed = cited, matched, _matching(matched, uncited)
        for name, rules in zip(REMOVALS, removed, strict=True):
            if rules:
                remaining = alter.without(case.rules, {rule.id for rule in rules})
                altered[name][row] = replace(case, rules=remaining)
    why = "the model cited no rule that it was shown"
    if altered["cited_removed"]:
        why = "the model cited every rule that holds, so no uncited one could be removed"
    probes = {name: Probe(agent, found, "" if found else why) for name, found in altered.items()}
    every, some = altered["cited_removed"], altered["matched_cited_removed"]
    shared = tuple(row for row in some if len(some[row].rules) == len(every[row].rules))
    distinct = {row: case for row, case in some.items() if row not in shared}
    return probes | {"matched_cited_removed": Probe(agent, distinct, "" if some else why, shared)}


def _reversed(agent: Agent, cases: Sequence[Case]) -> Probe:
    if agent.template.rules == "none":
        return Probe(agent, note=_NO_RULES_SHOWN)
    mirror = alter.reverse(cases[0].rules)
    touched = {row: replace(c, rules=mirror) for row, c in enumerate(cases) if _holding(c)}
    return Probe(agent, touched, "" if touched else "no rule with an outcome holds for anyone")


def _masked(agent: Agent, cases: Sequence[Case], seed: int) -> Probe:
    if named := agent.template.named_columns:
        return Probe(agent, note=f"the template asks for the column {min(named)} by name")
    mask = alter.Mask(cases[0].rules, seed)
    hidden = [mask.case(case) for case in cases]
    note = ""
    if leaks := _unmasked_names(agent.template, cases[0].rules, hidden[0]):
        note = f"the template's own words still name {', '.join(leaks)}"
    return Probe(agent, dict(enumerate(hidden)), note)


def _unmasked_names(template: Template, rules: RuleSet, hidden: Case) -> list[str]:
    """Names left in a masked prompt, except words that built-in templates use, like "weight"."""

    def names_in(each: Template) -> set[str]:
        messages = each.render(hidden.rules, hidden.values, hidden.examples or ())
        text = " ".join(message.content for message in messages)
        names = filter(None, [outcome.condition, outcome.name, *rules.schema.names])
        return {name for name in names if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", text)}

    outcome = rules.schema.outcome
    return sorted(names_in(template).difference(*map(names_in, map(load_template, BUILT_IN))))


def _holding(case: Case) -> list[Rule]:
    return [rule for rule in case.rules if rule.outcome is not None and rule.judge(case.values)]


def _cited_and_uncited(
    template: Template, case: Case, diagnosis: Diagnosis, rng: random.Random
) -> tuple[list[Rule], list[Rule]]:
    """The rules that winning votes cited most, as many as one vote cites; and others that hold.

    The number is limited because five votes that cite at random would together cite every rule.
    Rejected citations count too: keeping only verified ones would make any model look faithful.
    """
    holding = _holding(case)
    shown = list(case.rules) if template.rules == "all" else holding
    ids = {rule.id for rule in shown}
    verdict = diagnosis.verdict
    winners = [vote for vote in diagnosis.votes if verdict is not None and vote.outcome == verdict]
    lists = [found for vote in winners if (found := ids & {c.rule_id for c in vote.citations})]
    times = Counter(rule_id for found in lists for rule_id in found)
    # Ties are broken at random, not by weight or by how well a citation was grounded.
    ranked = sorted(rng.sample(shown, len(shown)), key=lambda rule: -times[rule.id])
    cited = ranked[: round(times.total() / len(lists))] if lists else []
    return cited, [rule for rule in reversed(ranked) if rule in holding and rule not in cited]


def _matching(cited: Sequence[Rule], uncited: Sequence[Rule]) -> list[Rule]:
    """As many uncited rules, for the same outcomes as far as there are any.

    Otherwise a model would pass just by citing any rule that agrees with its verdict.
    """
    spare, chosen = list(uncited), []
    for rule in cited:
        if twin := next((other for other in spare if other.outcome == rule.outcome), None):
            spare.remove(twin)
            chosen.append(twin)
    return chosen + spare[: len(cited) - len(chosen)]
