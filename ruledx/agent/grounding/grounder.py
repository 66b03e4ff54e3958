"""Checking a citation: is it a mined rule, does it hold for this patient, and is it on side?"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

from ruledx.agent.diagnosis import Citation, Grounding
from ruledx.agent.grounding.matching import Matcher
from ruledx.agent.parsing.terms import Term
from ruledx.data.schema import Value, show_value
from ruledx.rules.rule import Rule, quoted
from ruledx.rules.rule_set import RuleSet


class Grounder:
    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self._match = lru_cache(maxsize=2048)(Matcher(rules).match)

    def ground(
        self, text: str, values: Mapping[str, Value], verdict: bool, *, ids_shown: bool = True
    ) -> Citation:
        match = self._match(text, ids_shown)
        if match.rule is None:
            status = Grounding.NOT_IN_LIST
            return Citation(text, None, status, match.similarity, 1, match.note, match.nearest_id)
        status, why = self._judge(match.rule, match.stated, values, verdict)
        note = "; ".join(filter(None, (why, match.note)))
        return Citation(text, match.rule.id, status, match.similarity, 1, note)

    def _judge(
        self, rule: Rule, stated: Mapping[str, Term], values: Mapping[str, Value], verdict: bool
    ) -> tuple[Grounding, str]:
        holds = rule.judge(values)
        if holds is None and rule.antecedent != rule.conditions:
            return Grounding.NO_OUTCOME, "it presumes the outcome instead of concluding it"
        if not holds:
            unmet = next(c for c in rule.conditions if c.judge(values.get(c.column)) is holds)
            verb = "cannot judge" if holds is None else "needs"
            return Grounding.DOES_NOT_HOLD, f"{verb} {unmet}; {_has(unmet.column, values)}"
        for name, term in stated.items():
            if not term.admits(values.get(name)):
                return Grounding.DOES_NOT_HOLD, f"not as cited: {_has(name, values)}"
        if rule.outcome is None:
            return Grounding.NO_OUTCOME, "it concludes only things about other features"
        if rule.outcome != verdict:
            label = self.rules.schema.outcome.label(rule.outcome)
            return Grounding.OPPOSES, f"it concludes {quoted(label)}"
        return Grounding.VERIFIED, ""


def _has(column: str, values: Mapping[str, Value]) -> str:
    return f"the patient's {quoted(column)} is {show_value(values.get(column))}"
