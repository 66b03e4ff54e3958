"""Checking a citation: which rule it means, and whether that rule is a reason for this patient.

Features, outcome and bounds say which rules a citation may mean, and text similarity chooses among
them. On its own, similarity prefers the same range with the opposite outcome to a slightly rounded
range with the right one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import chain, starmap

from rapidfuzz import fuzz, process

from ruledx.agent.diagnosis import Citation, Grounding
from ruledx.agent.grounding.overlap import Pair, overlaps, rounds_to, says_exactly
from ruledx.agent.parsing.citation import MAX_CITATION_LENGTH, ParsedCitation, citation_parser
from ruledx.agent.parsing.conditions import CitedCondition
from ruledx.data.schema import Value, show_value
from ruledx.rules.notation import consequent, niaarm_text
from ruledx.rules.rule import Condition, Rule, quoted
from ruledx.rules.rule_set import RuleSet

# This holds the conditions on one side of a citation's arrow, by column.
CitedSide = Mapping[str, CitedCondition]


@dataclass(frozen=True)
class RuleMatch:
    rule: Rule | None
    similarity: float | None = None
    note: str = ""
    nearest_id: str | None = None
    # These are the conditions as they were cited. They too must be true of the patient.
    stated: CitedSide = field(default_factory=dict)


class CitationChecker:
    def __init__(self, rules: RuleSet) -> None:
        self.rules = rules
        self._match = lru_cache(maxsize=2048)(RuleMatcher(rules).match)

    def check(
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
        self, rule: Rule, stated: CitedSide, values: Mapping[str, Value], verdict: bool
    ) -> tuple[Grounding, str]:
        holds = rule.judge(values)
        if holds is None and rule.antecedent != rule.conditions:
            return Grounding.NO_OUTCOME, "it presumes the outcome instead of concluding it"
        if not holds:
            unmet = next(c for c in rule.conditions if c.judge(values.get(c.column)) is holds)
            verb = "cannot judge" if holds is None else "needs"
            return Grounding.DOES_NOT_HOLD, f"{verb} {unmet}; {_patient_has(unmet.column, values)}"
        for name, cited in stated.items():
            if not cited.admits(values.get(name)):
                return Grounding.DOES_NOT_HOLD, f"not as cited: {_patient_has(name, values)}"
        if rule.outcome is None:
            return Grounding.NO_OUTCOME, "it concludes only things about other features"
        if rule.outcome != verdict:
            label = self.rules.schema.outcome.label(rule.outcome)
            return Grounding.OPPOSES, f"it concludes {quoted(label)}"
        return Grounding.VERIFIED, ""


class RuleMatcher:
    """Finds the rule that a citation means. That does not depend on the patient."""

    def __init__(self, rules: RuleSet) -> None:
        self._rules, self._schema = rules, rules.schema

    def match(self, text: str, ids_shown: bool) -> RuleMatch:
        """Find the cited rule. If the prompt showed no ids, "Rule 3" does not mean R3."""
        if rule := self._rules.by_id.get(text) or self._by_text.get(text):
            return RuleMatch(rule, 1.0)
        citation = citation_parser(self._schema).parse(text)
        rule_id = citation.id or (citation.number if ids_shown else None)
        named = self._rules.by_id.get(rule_id or "")
        says_more = bool(citation.when or citation.then or citation.unparsed)
        if named is not None and self._describes(citation, named):
            return self._matched(text, citation, named) if says_more else RuleMatch(named, 1.0)
        if rule_id and named is None and not says_more:
            return RuleMatch(None, note=f"there is no rule {rule_id}")
        alike = [rule for rule in self._rules if self._has_same_columns(citation, rule)]
        if rule := self._best_fit(text, citation, alike):
            return self._matched(text, citation, rule)
        if named is not None:
            return self._unmatched(text, [named], "it misstates the rule")
        if citation.unparsed or not citation.when:
            return self._unmatched(text, self._rules.rules, "it cannot be read as a rule")
        if same_outcome := [rule for rule in alike if self._has_same_outcome(citation, rule)]:
            return self._unmatched(text, same_outcome, "no rule has these bounds")
        why = "no rule has these features and this outcome"
        return self._unmatched(text, alike or self._rules.rules, why)

    def _sides(
        self, citation: ParsedCitation, rule: Rule
    ) -> Iterator[tuple[CitedSide, Sequence[Condition]]]:
        """Each side of the rule that was cited: as cited, and as it really is."""
        yield citation.when, rule.antecedent
        if citation.then is not None:
            yield citation.then, consequent(rule, self._schema.outcome)

    def _has_same_columns(self, citation: ParsedCitation, rule: Rule) -> bool:
        return all(
            cited.keys() == {condition.column for condition in conditions}
            for cited, conditions in self._sides(citation, rule)
        )

    def _has_same_outcome(self, citation: ParsedCitation, rule: Rule) -> bool:
        outcome = self._schema.outcome
        stated = (citation.then or {}).get(outcome.name)
        real = None if rule.outcome is None else outcome.label(rule.outcome)
        agrees = stated is None or stated.categories == {real}
        return agrees and citation.outcomes <= {rule.outcome}

    def _best_fit(self, text: str, citation: ParsedCitation, alike: Sequence[Rule]) -> Rule | None:
        unexplained = citation.mentioned.keys() - {*citation.when, *(citation.then or ())}
        if citation.unparsed or unexplained or not citation.when:
            return None
        # For each candidate rule, note whether the cited bounds are exact, and whether they are
        # rounded.
        fits: dict[Rule, tuple[bool, bool]] = {}
        for rule in filter(partial(self._has_same_outcome, citation), alike):
            sides = [_pairs(*side) for side in self._sides(citation, rule)]
            if all(overlaps(pairs, self._schema) for pairs in sides):
                pairs = [*chain(*sides)]
                fits[rule] = all(starmap(says_exactly, pairs)), all(starmap(rounds_to, pairs))
        # If rules for both outcomes fit, the citation does not say which one it means.
        if len({rule.outcome for rule in fits}) != 1:
            return None
        closest = max(fits.values())
        return self._nearest(text, [rule for rule in fits if fits[rule] == closest])[0]

    def _describes(self, citation: ParsedCitation, rule: Rule) -> bool:
        """Whether all that is written beside an id is true of that rule. It may be incomplete."""
        outcome = self._schema.outcome
        real = {each.column: each for each in (*consequent(rule, outcome), *rule.conditions)}
        if citation.unparsed or not self._has_same_outcome(citation, rule):
            return False
        for name, direction in citation.mentioned.items():
            if name not in real or not _fits_direction(direction, real[name]):
                return False
        for cited, conditions in self._sides(citation, rule):
            pairs = _pairs(cited, conditions)
            bounds = [pair for pair in pairs if not _is_patient_value(*pair)]
            if len(pairs) < len(cited) or not overlaps(bounds, self._schema):
                return False
        return True

    def _matched(self, text: str, citation: ParsedCitation, rule: Rule) -> RuleMatch:
        note = "; ".join(
            f"cited {_cited_text(real.column, cited)}, the rule has {real}"
            for side in self._sides(citation, rule)
            for cited, real in _pairs(*side)
            if not says_exactly(cited, real)
        )
        return RuleMatch(rule, self._nearest(text, [rule])[1], note, stated=citation.when)

    def _unmatched(self, text: str, candidates: Sequence[Rule], why: str) -> RuleMatch:
        if not candidates:
            return RuleMatch(None, note=why)
        rule, similarity = self._nearest(text, candidates)
        note = f"{why}; the nearest is {rule.id}: {self._rules.text(rule)}"
        return RuleMatch(None, similarity, note, rule.id)

    def _nearest(self, text: str, candidates: Sequence[Rule]) -> tuple[Rule, float]:
        """The most similar rule, and the paper's score: rapidfuzz's ratio without spaces."""
        texts = [_compact(each) for rule in candidates for each in self._spellings[rule.id]]
        best = process.extractOne(_compact(text[:MAX_CITATION_LENGTH]), texts, scorer=fuzz.ratio)
        assert best is not None
        return candidates[best[2] // 2], round(best[1] / 100, 4)

    @cached_property
    def _spellings(self) -> dict[str, tuple[str, str]]:
        rules = self._rules
        return {rule.id: (rules.text(rule), niaarm_text(rule, self._schema)) for rule in rules}

    @cached_property
    def _by_text(self) -> dict[str, Rule]:
        return {text: self._rules[id] for id, texts in self._spellings.items() for text in texts}


def _pairs(cited: CitedSide, conditions: Sequence[Condition]) -> list[Pair]:
    return [(cited[each.column], each) for each in conditions if each.column in cited]


def _patient_has(column: str, values: Mapping[str, Value]) -> str:
    return f"the patient's {quoted(column)} is {show_value(values.get(column))}"


def _is_patient_value(cited: CitedCondition, condition: Condition) -> bool:
    """Whether a citation gives the patient's value and not a bound, as in "R3 (glucose = 148)"."""
    return cited.low.value == cited.high.value and condition.judge(cited.low.value) is True


def _fits_direction(direction: str, condition: Condition) -> bool:
    """Whether "high" or "low" can be said of the condition."""
    bound = {"high": condition.low or None, "low": condition.high}.get(direction, 0)
    return bool(condition.categories) or bound is not None


def _compact(text: str) -> str:
    return "".join(text.split()).replace("⇒", "=>")


def _cited_text(column: str, cited: CitedCondition) -> str:
    low, high = show_value(cited.low.value), show_value(cited.high.value)
    if low == high:
        return f"{quoted(column)} = {low}"
    above, below = ("<" if bound.strict else "<=" for bound in (cited.low, cited.high))
    if high == "inf":
        return f"{quoted(column)} {above.replace('<', '>')} {low}"
    upper = f"{quoted(column)} {below} {high}"
    return upper if low == "-inf" else f"{low} {above} {upper}"
