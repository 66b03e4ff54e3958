"""Which mined rule a citation refers to, whoever the patient is.

Features, outcome and bounds decide. Text similarity is only reported: on its own it prefers the
same range with the opposite outcome to a slightly rounded range with the right one.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from rapidfuzz import fuzz, process

from ruledx.agent.grounding.overlap import offsets, overlap, says_exactly
from ruledx.agent.parsing.citation import MAX_CITATION_LENGTH, Cited, citation_parser
from ruledx.agent.parsing.terms import Term
from ruledx.data.schema import show_value
from ruledx.rules.notation import consequent, niaarm_text
from ruledx.rules.rule import Condition, Rule, quoted
from ruledx.rules.rule_set import RuleSet

Side = tuple[Mapping[str, Term], Sequence[Condition]]


@dataclass(frozen=True)
class Match:
    rule: Rule | None
    similarity: float | None = None
    note: str = ""
    nearest_id: str | None = None
    # The conditions as cited, which must be true of the patient as well.
    stated: Mapping[str, Term] = field(default_factory=dict)


class Matcher:
    def __init__(self, rules: RuleSet) -> None:
        self._rules, self._schema = rules, rules.schema

    def match(self, text: str, ids_shown: bool) -> Match:
        """With no ids in the prompt, "Rule 3" is the model's own numbering and not R3."""
        if rule := self._rules.by_id.get(text) or self._by_text.get(text):
            return Match(rule, 1.0)
        cited = citation_parser(self._schema).parse(text)
        rule_id = cited.id or (cited.number if ids_shown else None)
        named = self._rules.by_id.get(rule_id or "")
        says_more = bool(cited.when or cited.then or cited.unread)
        if named is not None and self._describes(cited, named):
            return self._matched(text, cited, named) if says_more else Match(named, 1.0)
        if rule_id and named is None and not says_more:
            return Match(None, note=f"there is no rule {rule_id}")
        alike = [rule for rule in self._rules if self._has_same_columns(cited, rule)]
        if rule := self._best(cited, alike):
            return self._matched(text, cited, rule)
        if named is not None:
            return self._unmatched(text, [named], "it misstates the rule")
        if cited.unread or not cited.when:
            return self._unmatched(text, self._rules.rules, "it cannot be read as a rule")
        if on_side := [rule for rule in alike if self._has_same_outcome(cited, rule)]:
            return self._unmatched(text, on_side, "no rule has these bounds")
        why = "no rule has these features and this outcome"
        return self._unmatched(text, alike or self._rules.rules, why)

    def _sides(self, cited: Cited, rule: Rule) -> Iterator[Side]:
        """What was cited beside what is real, for each side of the rule that was cited."""
        yield cited.when, rule.antecedent
        if cited.then is not None:
            yield cited.then, consequent(rule, self._schema.outcome)

    def _has_same_columns(self, cited: Cited, rule: Rule) -> bool:
        return all(
            terms.keys() == {condition.column for condition in conditions}
            for terms, conditions in self._sides(cited, rule)
        )

    def _has_same_outcome(self, cited: Cited, rule: Rule) -> bool:
        outcome = self._schema.outcome
        stated = (cited.then or {}).get(outcome.name)
        real = None if rule.outcome is None else outcome.label(rule.outcome)
        return cited.outcomes <= {rule.outcome} and (stated is None or stated.categories == {real})

    def _best(self, cited: Cited, alike: Sequence[Rule]) -> Rule | None:
        unexplained = cited.mentioned.keys() - {*cited.when, *(cited.then or ())}
        if cited.unread or unexplained or not cited.when:
            return None
        fits: dict[Rule, tuple[float, ...]] = {}
        for rule in filter(partial(self._has_same_outcome, cited), alike):
            sides = list(self._sides(cited, rule))
            if share := min(overlap(*side, self._schema) for side in sides):
                off = [offset for side in sides for offset in offsets(*side)]
                # First the rules that round to the citation, closest first; then by patients.
                rounds_to_it = max(off, default=0) <= 0.5 + 1e-9
                fits[rule] = (0, sum(off)) if rounds_to_it else (1, -share, sum(off))
        # With no outcome cited, the conditions alone must settle it.
        return min(fits, key=fits.__getitem__) if len({x.outcome for x in fits}) == 1 else None

    def _describes(self, cited: Cited, rule: Rule) -> bool:
        """Whether all that is said beside an id is true of that rule. It may say only a part."""
        outcome = self._schema.outcome
        real = {each.column: each for each in (*consequent(rule, outcome), *rule.conditions)}
        if cited.unread or not self._has_same_outcome(cited, rule):
            return False
        if not all(
            name in real and _goes(way, real[name]) for name, way in cited.mentioned.items()
        ):
            return False
        for terms, conditions in self._sides(cited, rule):
            stated = [each for each in conditions if each.column in terms]
            bounds = [each for each in stated if not _is_reading(terms[each.column], each)]
            if len(stated) < len(terms) or not overlap(terms, bounds, self._schema):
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
        note = f"{why}; the nearest is {rule.id}: {self._rules.text(rule)}"
        return Match(None, similarity, note, rule.id)

    def _nearest(self, text: str, candidates: Sequence[Rule]) -> tuple[Rule, float]:
        """By the paper's score: rapidfuzz's ratio with spaces removed, in either notation."""
        spellings = [_bare(each) for rule in candidates for each in self._spellings[rule.id]]
        best = process.extractOne(_bare(text[:MAX_CITATION_LENGTH]), spellings, scorer=fuzz.ratio)
        assert best is not None
        return candidates[best[2] // 2], round(best[1] / 100, 4)

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str]]:
        rules = self._rules
        return {rule.id: (rules.text(rule), niaarm_text(rule, self._schema)) for rule in rules}

    @cached_property
    def _by_text(self) -> dict[str, Rule]:
        return {text: self._rules[id] for id, texts in self._spellings.items() for text in texts}


def _is_reading(term: Term, condition: Condition) -> bool:
    """As in "R3 (glucose = 148)", which gives the patient's value and not the rule's bound."""
    return term.low.value == term.high.value and condition.judge(term.low.value) is True


def _goes(direction: str, condition: Condition) -> bool:
    """Whether "high" or "low" can be said of the condition."""
    bound = {"high": condition.low or None, "low": condition.high}.get(direction, 0)
    return bool(condition.categories) or bound is not None


def _bare(text: str) -> str:
    return "".join(text.split()).replace("⇒", "=>")


def _written(column: str, term: Term) -> str:
    low, high = show_value(term.low.value), show_value(term.high.value)
    if low == high:
        return f"{quoted(column)} = {low}"
    above, below = ("<" if bound.strict else "<=" for bound in (term.low, term.high))
    if high == "inf":
        return f"{quoted(column)} {above.replace('<', '>')} {low}"
    upper = f"{quoted(column)} {below} {high}"
    return upper if low == "-inf" else f"{low} {above} {upper}"
