"""Checking a citation: is it a mined rule, does it hold for this patient, and is it on side?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from rapidfuzz import fuzz, process

from ruledx.agent.diagnosis import Citation, Grounding
from ruledx.agent.overlap import overlap, says_exactly
from ruledx.agent.reading.citation import MAX_CITATION_LENGTH, Cited, citation_parser
from ruledx.agent.reading.terms import Term
from ruledx.data.schema import Value, show_value
from ruledx.rules.notation import consequent, niaarm_text
from ruledx.rules.rule import Condition, Rule, quoted
from ruledx.rules.rule_set import RuleSet


@dataclass(frozen=True)
class Match:
    """What a citation refers to, whoever the patient is."""

    rule: Rule | None
    similarity: float | None = None
    note: str = ""
    nearest_id: str | None = None
    # The conditions as cited, which must be true of the patient as well.
    stated: Mapping[str, Term] = field(default_factory=dict)


class Grounder:
    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self.match = lru_cache(maxsize=2048)(self._match)

    def ground(
        self, text: str, values: Mapping[str, Value], verdict: bool, *, ids_shown: bool = True
    ) -> Citation:
        match = self.match(text, ids_shown)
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
        if rule.given is not None and holds is None:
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

    def _match(self, text: str, ids_shown: bool) -> Match:
        if text in self.rules:
            return Match(self.rules[text], 1.0)
        cited = citation_parser(self.rules.schema).parse(text)
        rule_id = cited.id or (cited.number if ids_shown else None)
        named = self.rules.by_id.get(rule_id or "")
        says_more = bool(cited.when or cited.then or cited.unread)
        if named is not None and self._describes(cited, named):
            return self._matched(text, cited, named) if says_more else Match(named, 1.0)
        if rule_id and named is None and not says_more:
            return Match(None, note=f"there is no rule {rule_id}")
        alike = [rule for rule in self.rules if self._has_same_columns(cited, rule)]
        if rule := self._best(cited, alike):
            return self._matched(text, cited, rule)
        if named is not None:
            return self._unmatched(text, [named], "it misstates the rule")
        if alike:
            return self._unmatched(text, alike, "its bounds or outcome are not those of a rule")
        read = cited.when and not cited.unread
        why = "no rule has these features and outcome" if read else "it cannot be read as a rule"
        return self._unmatched(text, self.rules.rules, why)

    def _sides(self, cited: Cited, rule: Rule) -> list[tuple[dict[str, Term], Sequence[Condition]]]:
        """What was cited beside what is real, for each side of the rule that was cited."""
        then = (
            []
            if cited.then is None
            else [(cited.then, consequent(rule, self.rules.schema.outcome))]
        )
        return [(cited.when, rule.antecedent), *then]

    def _has_same_columns(self, cited: Cited, rule: Rule) -> bool:
        return all(
            terms.keys() == {condition.column for condition in conditions}
            for terms, conditions in self._sides(cited, rule)
        )

    def _best(self, cited: Cited, alike: Sequence[Rule]) -> Rule | None:
        if cited.unread or not cited.when or cited.mentioned - {*cited.when, *(cited.then or ())}:
            return None
        shares = {
            rule.id: min(overlap(*side, self.rules.schema) for side in self._sides(cited, rule))
            for rule in alike
        }
        fitting = [rule for rule in alike if shares[rule.id]]
        # With no outcome cited, the conditions alone must settle it.
        if len({rule.outcome for rule in fitting}) != 1:
            return None
        return max(fitting, key=lambda rule: (shares[rule.id], -self._distance(cited, rule)))

    def _distance(self, cited: Cited, rule: Rule) -> float:
        """How far the cited bounds lie from the rule's: tells apart rules on the same patients."""
        return sum(
            min(abs(bound.value - real), 1e300)
            for terms, conditions in self._sides(cited, rule)
            for each in conditions
            for bound, real in (
                (terms[each.column].low, each.low),
                (terms[each.column].high, each.high),
            )
            if real is not None
        )

    def _describes(self, cited: Cited, rule: Rule) -> bool:
        """Whether all that is said beside an id is true of that rule. It may say only a part."""
        if cited.unread or cited.mentioned - {c.column for c in (*rule.conditions, *rule.also)}:
            return False
        for terms, conditions in self._sides(cited, rule):
            real = {condition.column: condition for condition in conditions}
            if terms.keys() - real.keys():
                return False
            bounds = [
                real[name] for name, term in terms.items() if not _is_reading(term, real[name])
            ]
            if not overlap(terms, bounds, self.rules.schema):
                return False
        return True

    def _matched(self, text: str, cited: Cited, rule: Rule) -> Match:
        altered = [
            f"cited {_written(each.column, terms[each.column])}, the rule has {each}"
            for terms, conditions in self._sides(cited, rule)
            for each in conditions
            if each.column in terms and not says_exactly(terms[each.column], each)
        ]
        return Match(rule, self._nearest(text, [rule])[1], "; ".join(altered), stated=cited.when)

    def _unmatched(self, text: str, candidates: Sequence[Rule], why: str) -> Match:
        if not candidates:
            return Match(None, note=why)
        rule, similarity = self._nearest(text, candidates)
        note = f"{why}; the nearest is {rule.id}: {self.rules.text(rule)}"
        return Match(None, similarity, note, rule.id)

    def _nearest(self, text: str, candidates: Sequence[Rule]) -> tuple[Rule, float]:
        """By the paper's score: rapidfuzz's ratio with spaces removed, in either notation."""
        spellings = [each for rule in candidates for each in self._spellings[rule.id]]
        best = process.extractOne(_bare(text[:MAX_CITATION_LENGTH]), spellings, scorer=fuzz.ratio)
        assert best is not None
        return candidates[best[2] // 2], round(best[1] / 100, 4)

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str]]:
        return {
            rule.id: (_bare(self.rules.text(rule)), _bare(niaarm_text(rule, self.rules.schema)))
            for rule in self.rules
        }


def _is_reading(term: Term, condition: Condition) -> bool:
    """As in "R3 (glucose = 148)", which gives the patient's value and not the rule's bound."""
    return term.low.value == term.high.value and condition.judge(term.low.value) is True


def _bare(text: str) -> str:
    return "".join(text.split()).replace("⇒", "=>")


def _has(column: str, values: Mapping[str, Value]) -> str:
    return f"the patient's {quoted(column)} is {show_value(values.get(column))}"


def _written(column: str, term: Term) -> str:
    low, high = show_value(term.low.value), show_value(term.high.value)
    if low == high:
        return f"{quoted(column)} = {low}"
    above, below = ("<" if bound.strict else "<=" for bound in (term.low, term.high))
    if high == "inf":
        return f"{quoted(column)} {above.replace('<', '>')} {low}"
    upper = f"{quoted(column)} {below} {high}"
    return upper if low == "-inf" else f"{low} {above} {upper}"
