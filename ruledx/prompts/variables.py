"""All that a template can see. It is built from the rules, a patient's features and examples.

Each variable prints as ready-made text, and can be looped over or taken apart instead. Jinja's
sandbox hides every name that begins with an underscore.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import TYPE_CHECKING

from jinja2 import StrictUndefined

from ruledx.data.schema import Column, Outcome, Value
from ruledx.messages import counted
from ruledx.prompts.examples import Example
from ruledx.prompts.tags import TemplateSettings
from ruledx.prompts.values import Label, Lines, NoReading, ShownValue, Worded, one_line, shown_value
from ruledx.rules.assessment import assess_patient
from ruledx.rules.notation import niaarm_text
from ruledx.rules.rule import Rule, quoted
from ruledx.rules.search import LIKE_CHANCE
from ruledx.rules.wording import screened_for

if TYPE_CHECKING:
    from ruledx.rules.rule_set import RuleSet

VARIABLES = (
    *("patient", "rules", "unjudged", "outcomes", "columns", "target", "condition"),
    *("base_rate", "threshold", "margin", "decision", "reply_format"),
    *("risk", "screening", "caveat", "examples"),
)
_NO_RISK = StrictUndefined('`risk` is from the rules, so it cannot be used with rules="none"')


@dataclass(frozen=True, repr=False)
class ColumnView:
    name: str
    meaning: str
    unit: str

    @property
    def described(self) -> bool:
        """Whether the data dictionary says more of it than its name does."""
        return bool(self.unit) or self.meaning not in ("", self.name)

    def __repr__(self) -> str:
        about = " ".join(filter(None, [self.meaning, self.unit and f"({self.unit})"]))
        return f"{self.name}: {about}" if about else self.name


@dataclass(frozen=True, repr=False)
class FieldView(ColumnView):
    value: ShownValue

    @property
    def missing(self) -> bool:
        return isinstance(self.value, NoReading)

    def __repr__(self) -> str:
        meaning = f" ({self.meaning})" if self.meaning not in ("", self.name) else ""
        unit = f" {self.unit}" if self.unit and not self.missing else ""
        return f"{self.name}{meaning}: {self.value!r}{unit}"


class PatientView:
    def __init__(self, fields: dict[str, FieldView]) -> None:
        self._fields = fields

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def __iter__(self) -> Iterator[FieldView]:
        return iter(self._fields.values())

    def __len__(self) -> int:
        return len(self._fields)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __reversed__(self) -> Iterator[FieldView]:
        return reversed(self._fields.values())

    def __getitem__(self, name: str | FieldView) -> ShownValue:
        if isinstance(name, FieldView):
            return name.value
        return self._fields[name].value if name in self._fields else dict(self.items())[name]

    def items(self) -> list[tuple[str, ShownValue]]:
        return [(field.name, field.value) for field in self]

    def keys(self) -> list[str]:
        return [field.name for field in self]

    def values(self) -> list[ShownValue]:
        return [field.value for field in self]

    def _as_json(self) -> dict[str, ShownValue]:
        return {name: field.value for name, field in self._fields.items()}


class ExampleView(PatientView):
    def __init__(self, fields: dict[str, FieldView], outcome: Label) -> None:
        super().__init__(fields)
        self.outcome = outcome

    def __repr__(self) -> str:
        values = ", ".join(f"{field.name}: {field.value!r}" for field in self)
        return f"{values} -> {self.outcome}"


class OutcomesView:
    def __init__(self, outcome: Outcome) -> None:
        self.positive, self.negative = Label(outcome.positive), Label(outcome.negative)
        self._condition = one_line(outcome.condition)

    def __repr__(self) -> str:
        has, lacks = "positive", "negative"
        if self._condition:
            has, lacks = f"has {self._condition}", f"does not have {self._condition}"
        return f"{self.positive} ({has}) or {self.negative} ({lacks})"

    def __iter__(self) -> Iterator[Label]:
        return iter((self.positive, self.negative))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, place: int) -> Label:
        return tuple(self)[place]

    def _as_json(self) -> list[Label]:
        return list(self)


class _RuleFacts:
    """What is the same about a rule for every patient, worked out once."""

    def __init__(self, rule: Rule, rules: RuleSet, settings: TemplateSettings) -> None:
        self.rule, self.rules, self._settings = rule, rules, settings

    @cached_property
    def text(self) -> str:
        return self._settings.translated(self.rules.text(self.rule))

    @cached_property
    def when(self) -> str:
        return self._settings.translated(self.rule.when)

    @cached_property
    def niaarm(self) -> str:
        return niaarm_text(self.rule, self.rules.schema)

    @cached_property
    def line(self) -> str:
        rule = self.rule
        weight = "" if rule.outcome is None else f"weight {rule.weight:.2f}; "
        points = "" if rule.points is None else f"{counted(rule.points, 'point')}; "
        counts = f"right for {rule.counts.correct} of {rule.counts.held}"
        return f"{rule.id}: {self.text} ({weight}{points}{counts})"


def _fact(path: str) -> property:
    return property(attrgetter(f"_facts.{path}"))


class RuleView:
    id, when, weight = _fact("rule.id"), _fact("when"), _fact("rule.weight")
    text, niaarm = _fact("text"), _fact("niaarm")
    held, correct = _fact("rule.counts.held"), _fact("rule.counts.correct")
    confidence, support = _fact("rule.counts.confidence"), _fact("rule.counts.support")
    lift, points = _fact("rule.counts.lift"), _fact("rule.points")

    def __init__(self, facts: _RuleFacts, values: Mapping[str, Value], holds: bool) -> None:
        self._facts, self._values, self._holds = facts, values, holds

    def __repr__(self) -> str:
        return self._facts.line

    @property
    def outcome(self) -> Label | None:
        positive, outcome = self._facts.rule.outcome, self._facts.rules.schema.outcome
        return None if positive is None else Label(outcome.label(positive))

    @property
    def holds(self) -> bool:
        return self._holds

    @property
    def lacks(self) -> list[str]:
        """The columns in which this patient has no value that the rule can judge."""
        conditions = self._facts.rule.conditions
        names = (c.column for c in conditions if c.judge(self._values.get(c.column)) is None)
        return [quoted(name) for name in dict.fromkeys(names)]


class UnjudgedRules(tuple[RuleView, ...]):
    def __repr__(self) -> str:
        return ", ".join(f"{rule.id} ({', '.join(rule.lacks)})" for rule in self) or "(none)"


ATTRIBUTES = frozenset(
    {"name", "meaning", "unit", "described", "value", "missing", "positive", "negative"}
    | {name for name in vars(RuleView) if not name.startswith("_")}
)


class Variables:
    """The variables of one template and one rule list; call it with a patient's values."""

    def __init__(self, rules: RuleSet, settings: TemplateSettings) -> None:
        self.rules, self._settings = rules, settings
        self._facts = [_RuleFacts(rule, rules, settings) for rule in rules]
        self._columns = [(column, _column_view(column)) for column in rules.schema.columns]
        outcomes, margin = OutcomesView(rules.schema.outcome), _margin(rules)
        from_even = rules.policy.is_default and rules.intercept is None
        like_chance = settings.rules != "none" and rules.search.beats_chance is False
        self._shared: dict[str, object] = {
            "outcomes": outcomes,
            "columns": Lines(view for _, view in self._columns),
            "target": quoted(rules.schema.outcome.name),
            "condition": one_line(rules.schema.outcome.condition),
            "base_rate": rules.base_rate,
            "threshold": rules.threshold,
            "margin": margin,
            "decision": _decision(outcomes, None if from_even else margin),
            "screening": _screening(outcomes, rules),
            "caveat": LIKE_CHANCE if like_chance else "",
            "reply_format": _reply_format(outcomes, settings),
        }

    def __call__(
        self, values: Mapping[str, Value], examples: Sequence[Example], blank: str | None = None
    ) -> dict[str, object]:
        """The value of the column `blank` prints as nothing, though the rules still judge it."""
        fields, label = self._fields(values), self.rules.schema.outcome.label
        if blank is not None:
            fields[blank] = replace(fields[blank], value=NoReading(math.nan, ""))
        own = {
            "patient": PatientView(fields),
            "examples": Lines(
                ExampleView(self._fields(each.values), Label(label(each.outcome)))
                for each in examples
            ),
        }
        return self._shared | own | self._by_the_rules(values)

    def _by_the_rules(self, values: Mapping[str, Value]) -> dict[str, object]:
        if self._settings.rules == "none":
            return {"rules": Lines(), "unjudged": UnjudgedRules(), "risk": _NO_RISK}
        assessment = assess_patient(self.rules, values)
        holding = zip(self._facts, assessment.holds[0].tolist(), strict=True)
        views = [RuleView(facts, values, holds) for facts, holds in holding]
        unjudged = compress(views, assessment.unjudged[0])
        return {
            "rules": Lines(each for each in views if each.holds or self._settings.rules == "all"),
            "unjudged": UnjudgedRules(each for each in unjudged if each.outcome is not None),
            "risk": self._risk(float(assessment.risk[0])),
        }

    def _fields(self, values: Mapping[str, Value]) -> dict[str, FieldView]:
        word = self._settings.word
        return {
            c.name: FieldView(v.name, v.meaning, v.unit, shown_value(c, values.get(c.name), word))
            for c, v in self._columns
        }

    def _risk(self, risk: float) -> Worded:
        rules = self.rules
        text = f"{risk:.1%}"
        if not rules.policy.is_positive(risk) and text == f"{rules.threshold:.1%}":
            text = f"just under {text}"
        return Worded(risk, f"{text} (only a ranking)" if rules.miner == "paper" else text)


def _column_view(column: Column) -> ColumnView:
    return ColumnView(quoted(column.name), one_line(column.meaning), one_line(column.unit))


def _margin(rules: RuleSet) -> float:
    """The smallest lead in weight, to two decimals, at which the risk reaches the threshold."""
    risk = min(rules.threshold, 1 - 1e-12)
    return math.ceil(round((math.log(risk / (1 - risk)) - rules.start) * 100, 6)) / 100


def _screening(outcomes: OutcomesView, rules: RuleSet) -> str:
    return (
        f"{outcomes.positive} means that the patient screens positive for "
        f"{screened_for(rules.schema.outcome)}, with a risk of {rules.threshold:.1%} or more; "
        f"{outcomes.negative} means a lower risk."
    )


def _decision(outcomes: OutcomesView, margin: float | None) -> str:
    if margin is None:
        return "The outcome whose rules weigh more in total is the better supported."
    first, second, lead = outcomes.positive, outcomes.negative, f"at least {margin:.2f}"
    if margin <= 0:
        first, second, lead = second, first, f"more than {abs(margin):.2f}"
    return (
        f"Answer {first} only if its rules outweigh those for {second} by {lead} in total; "
        f"otherwise answer {second}."
    )


def _reply_format(outcomes: OutcomesView, settings: TemplateSettings) -> str:
    # The example has placeholders, since small models would copy a real label or id.
    shapes = {
        "outcome": f"<{outcomes.positive} or {outcomes.negative}>",
        "rules": "[<the ids of the rules you relied on, in quotes>]",
        "reason": '"<why>"',
        "risk": f"<your probability of {outcomes.positive}, from 0 to 1>",
    }
    pairs = (f"{Label(settings.word(field))}: {shapes[field]}" for field in settings.fields)
    return "{" + ", ".join(pairs) + "}"
