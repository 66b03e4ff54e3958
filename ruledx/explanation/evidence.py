"""The rules' part of an explanation: which hold, on which values, and how they add up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import BY_MODEL, Diagnosis
from ruledx.data.censored import Censored
from ruledx.data.checks.check import outside_range
from ruledx.data.cohort import is_measured
from ruledx.data.schema import Column, Outcome, Schema, show_value
from ruledx.explanation.batch import ListPerPatient, ValuePerPatient
from ruledx.explanation.record import ConditionValue, LogOdds, PatientValue, Points, RuleEvidence
from ruledx.messages import counted
from ruledx.rules.notation import consequent
from ruledx.rules.rule import Condition, Rule
from ruledx.rules.rule_set import RuleSet, logit
from ruledx.rules.totals import positive_from

_NOTES = ("", "outside the training range", "not seen in training", "may mean not measured")
_UNJUDGED = (
    "Could not be judged, so not counted",
    "Could not be judged; those that a limit leaves open count by their chance of holding",
)
SIDES = {True: "positive", False: "negative"}


class Evidence:
    """Each matrix has a row for each patient and a column for each rule.

    A patient's reasons are the rules that the model cited and that were verified. Where no model
    was asked, they are the rules that hold and agree with the verdict.
    """

    def __init__(
        self,
        rules: RuleSet,
        features: pd.DataFrame,
        results: pd.DataFrame,
        diagnoses: Sequence[Diagnosis],
    ) -> None:
        self._rules = rules
        self.values = _patient_values(features, rules.schema)
        self.assessment = rules.assess(features)
        self.holds = self.assessment.holds
        for_positive = np.array([rule.outcome is True for rule in rules], bool)
        for_negative = np.array([rule.outcome is False for rule in rules], bool)
        self._about_outcome = for_positive | for_negative
        # An undecided patient counts as positive here, so that the rules still fall into two lists.
        self._side = results["verdict"].to_numpy(bool, na_value=True)
        self._decided = results["verdict"].notna().to_numpy()
        self._agreeing = np.where(self._side, for_positive[:, None], for_negative[:, None]).T
        self.votes = _citing_votes(rules, diagnoses) if diagnoses else None
        own = self.holds & self._agreeing & self._decided[:, None]
        self.reasons = own if self.votes is None else self.votes > 0
        self.voted = np.zeros(len(features), bool)
        self.voted[: len(diagnoses)] = [each.decided_by == BY_MODEL for each in diagnoses]
        # Where the model was not asked, the reasons shown are the rules' own.
        self._shown = np.where(self.voted[:, None], self.reasons, own) if diagnoses else own

    def lists(self) -> dict[str, ListPerPatient]:
        marks = {
            "reasons": self._shown,
            "uncited": self.holds & self._agreeing & ~self._shown,
            "against": self.holds & self._about_outcome & ~self._agreeing,
            "unjudged": self.assessment.unjudged & self._about_outcome,
        }
        heaviest_first = np.argsort([-rule.weight for rule in self._rules], kind="stable")
        lists = {}
        for name, marked in marks.items():
            places = heaviest_first[marked.any(axis=0)[heaviest_first]]
            items = [self._rule(place, cited=name == "reasons") for place in places]
            lists[name] = ListPerPatient(items, marked[:, places])
        silent = np.flatnonzero(~self._about_outcome).tolist()
        lists["silent"] = ListPerPatient([self._rules[i].id for i in silent], self.holds[:, silent])
        return lists

    def titles(self) -> dict[str, str]:
        no, yes = "screening negative", "screening positive"
        codes = np.where(self._decided, self._side, 2)
        ends = f" for {no}", f" for {yes}", ""
        reasons = [title + end for title in ("Reasons", "Verified reasons") for end in ends]
        uncited = [f"Also for {side}, but not cited" for side in (no, yes)]
        has_limits = self.assessment.for_limits != 0
        against = [f"Pointing the other way, to {side}" for side in (yes, no)]
        return {
            "reasons": ValuePerPatient(reasons, codes + len(ends) * self.voted),
            "uncited": ValuePerPatient([*uncited, f"For {yes}"], codes),
            "against": ValuePerPatient([*against, f"For {no}"], codes),
            "unjudged": ValuePerPatient(_UNJUDGED, has_limits.astype(np.uint8)),
            "silent": "Hold, but say nothing about the outcome",
        }

    def log_odds(self) -> LogOdds:
        """`base` and the three parts add up to `total`, the logit of the risk."""
        rules, assessment = self._rules, self.assessment
        raising = np.einsum("pr,r->p", self.holds, rules.signed_weights.clip(min=0))
        lowering = np.einsum("pr,r->p", self.holds, rules.signed_weights.clip(max=0))
        base = np.where(assessment.is_informed, rules.start, logit(rules.base_rate))
        return LogOdds(
            base=ValuePerPatient.of(base),
            base_name="base rate" if rules.intercept is None else "starting risk",
            for_positive=ValuePerPatient.of(raising.round(6)),
            for_negative=ValuePerPatient.of(lowering.round(6)),
            for_limits=ValuePerPatient.of(assessment.for_limits.round(6)),
            total=ValuePerPatient.of((base + assessment.balance).round(6)),
            threshold=logit(min(max(rules.threshold, 1e-9), 1 - 1e-9)),
        )

    def points(self) -> Points | None:
        """None for a list without points, and for a patient whom the rules leave undecided."""
        if not self._rules.point_weight:
            return None
        totals = (self.assessment.balance / self._rules.point_weight).round()
        known = ValuePerPatient.of(np.where(self.assessment.decided, totals, np.nan))
        least = positive_from(self._rules)
        return known.map(lambda total: Points(int(total), least))

    def _rule(self, place: int, *, cited: bool) -> RuleEvidence:
        rule, schema, votes = self._rules[place], self._rules.schema, self.votes
        return RuleEvidence(
            id=rule.id,
            when=rule.when,
            then=" and ".join(map(str, consequent(rule, schema.outcome))),
            outcome=schema.outcome.label(bool(rule.outcome)),
            weight=rule.weight,
            points=rule.points,
            held=rule.counts.held,
            correct=rule.counts.correct,
            training=_training_text(rule, schema),
            votes=ValuePerPatient.of(votes[:, place]) if cited and votes is not None else None,
            conditions=[
                _condition(each, schema[each.column], self.values[each.column])
                for each in rule.conditions
            ],
        )


def outcome_text(outcome: Outcome, positive: bool) -> str:
    return f"{outcome.name} = {outcome.label(positive)}"


def _patient_values(features: pd.DataFrame, schema: Schema) -> dict[str, PatientValue]:
    """All patients' values in each column, as one batch for each column."""
    outside, found = outside_range(features, schema), {}
    for column in schema.columns:
        values = features[column.name]
        measured = is_measured(values, column)
        suspect = values.notna().to_numpy() & ~measured
        unusual = outside[column.name].to_numpy() * (1 if column.kind == "number" else 2)
        shown = ValuePerPatient.of(values)
        if values.dtype == object:
            shown = shown.map(lambda each: show_value(each) if isinstance(each, Censored) else each)
        found[column.name] = PatientValue(
            column=column.name,
            value=shown,
            unit=column.unit,
            measured=ValuePerPatient((False, True), measured.astype(np.uint8)),
            note=ValuePerPatient(_NOTES, np.where(suspect, 3, unusual).astype(np.uint8)),
        )
    return found


def _training_text(rule: Rule, schema: Schema) -> str:
    held, correct = rule.counts.held, rule.counts.correct
    several = len(consequent(rule, schema.outcome)) > 1
    concluded = "all of that" if several else outcome_text(schema.outcome, bool(rule.outcome))
    return f"held for {counted(held, 'training patient')}, {correct:,} of them with {concluded}"


def _condition(condition: Condition, column: Column, value: PatientValue) -> ConditionValue:
    ends = () if condition.missing or condition.is_pile(column) else column.percentiles
    return ConditionValue(
        text=str(condition),
        low=condition.low,
        high=condition.high,
        excludes_high=condition.excludes_high,
        range=(ends[0], ends[-1]) if ends else None,
        **vars(value),
    )


def _citing_votes(rules: RuleSet, diagnoses: Sequence[Diagnosis]) -> np.ndarray:
    """How many winning votes gave each rule as a verified reason."""
    places = {rule.id: place for place, rule in enumerate(rules)}
    votes = np.zeros((len(diagnoses), len(rules)), np.uint16)
    for patient, diagnosis in enumerate(diagnoses):
        for citation in diagnosis.verified:
            votes[patient, places[str(citation.rule_id)]] = citation.votes
    return votes
