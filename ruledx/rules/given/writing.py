"""Writing a list as text, a rule a line, in the form that `reading.py` reads."""

from collections.abc import Iterator

from ruledx.rules.notation import outcome_condition
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.search import LIKE_CHANCE
from ruledx.rules.totals import positive_from


def as_text(rules: RuleSet) -> str:
    """The list to edit, as `--rules` reads it."""
    return "".join(f"{text}\n" for _, text in written_lines(rules))


def written_lines(rules: RuleSet) -> Iterator[tuple[str, str]]:
    """Yield (place, text) pairs. A rule that concludes no outcome is left out."""
    for rule in (rule for rule in rules if rule.outcome is not None):
        then = outcome_condition(rules.schema.outcome, bool(rule.outcome))
        weight = rule.weight if rule.points is None else rule.points
        counts = f"right for {rule.counts.correct} of {rule.counts.held}"
        yield rule.id, f"{rule.id}: if {rule.when} then {then} (weight {weight}; {counts})"
    cut = positive_from(rules) if rules.point_weight else None
    if cut is not None and not rules.policy.is_default:
        yield "its threshold", f"positive from {cut}"
    if rules.search.beats_chance is False:
        yield "its caveat", LIKE_CHANCE
