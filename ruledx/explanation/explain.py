"""Putting an explanation together from the rules' evidence, the votes and LightGBM's view."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import BY_MODEL, Diagnosis
from ruledx.agent.queries.transcript import Prompt, sent_prompts
from ruledx.data.cohort import Cohort, one_patient
from ruledx.data.schema import Value, show_value
from ruledx.errors import RuledxError
from ruledx.evaluation.scorecard import BaselineRecord
from ruledx.explanation.batch import ValuePerPatient, row
from ruledx.explanation.change import smallest_changes
from ruledx.explanation.evidence import SIDES, Evidence
from ruledx.explanation.record import (
    DescribedValue,
    Explanation,
    LightgbmPart,
    ModelPart,
    OutcomeNames,
    PatientValue,
    ShapValue,
    SmallestChange,
)
from ruledx.explanation.votes import model_part
from ruledx.files import FORMAT
from ruledx.jobs.results import Results
from ruledx.rules.borderline import Band
from ruledx.rules.rule_set import RuleSet
from ruledx.rules.wording import risk_note, screened_for
from ruledx.store.run_folder import DIAGNOSES, RunFolder

if TYPE_CHECKING:
    from ruledx.agent.agent import Agent
    from ruledx.prompts.examples import Neighbours

_NO_MODEL = "No language model was used: the verdict and reasons are the rules' own."
_NO_CHANGE = "No change in one value, within the training range, would turn the rules' verdict."
_NO_MODIFIABLE = (
    "No modifiable value, changed within its usual range, would turn the rules' verdict."
)


def explain_values(
    rules: RuleSet,
    values: Mapping[str, Value],
    agent: Agent | None = None,
    neighbours: Neighbours | None = None,
) -> Explanation:
    """Explain a patient who is in no run, by the same code that judges a run's patients.

    With an `agent`, this sends requests.
    """
    features = one_patient(values, rules.schema)
    diagnoses = model = None
    if agent is not None:
        from ruledx.agent.agent import cases

        (case,) = cases(rules, features, neighbours)
        diagnoses = agent.ask([case], follow_up=True)
        messages = agent.template.render(rules, case.values, case.examples)
        prompt = [message._asdict() for message in messages]
        model = AskedModel(agent.model, agent.template.name, diagnoses, [prompt])
    patient = Cohort(features, None, rules.schema, np.zeros(1, int))
    results = Results(rules, patient, diagnoses).table()
    return Explanations(rules, features, results, model).first()


@dataclass(frozen=True)
class AskedModel:
    """The language model that was asked, with each patient's diagnosis and prompt."""

    name: str
    template: str
    diagnoses: Sequence[Diagnosis]
    prompts: Iterable[Prompt]

    @classmethod
    def in_run(cls, run: RunFolder, position: int | None) -> AskedModel | None:
        if run.agent_identity is None or run.info.template is None:
            return None
        found = run.diagnoses if position is None else [run.diagnosis(position)]
        diagnoses = [each for each in found if each is not None]
        if len(diagnoses) != (len(run.patients) if position is None else 1):
            raise RuledxError(
                f"{run.path / DIAGNOSES} is cut short. Run the command that wrote it again."
            )
        prompts = sent_prompts(run.transcript, (each.patient for each in diagnoses))
        return cls(run.agent_identity.model, run.info.template.name, diagnoses, prompts)


@dataclass(frozen=True)
class Explanations:
    """The explanations of all patients in `features`. `results` is as in `RunFolder.results`."""

    rules: RuleSet
    features: pd.DataFrame
    results: pd.DataFrame
    model: AskedModel | None = None
    shap: pd.DataFrame | None = None
    baseline: BaselineRecord | None = None

    @classmethod
    def of_run(cls, run: RunFolder, position: int | None = None) -> Explanations:
        """The explanations of every patient in the run, or only of the one at `position`."""
        rows = slice(None) if position is None else slice(position, position + 1)
        model = AskedModel.in_run(run, position)
        shap = None if run.shap is None else run.shap.iloc[rows]
        parts = model, shap, run.scorecard.baseline if run.scorecard else None
        return cls(run.rules, run.patients.iloc[rows], run.results.iloc[rows], *parts)

    def first(self) -> Explanation:
        model = next(self.model_parts(), None)
        return Explanation.from_json(row(self.batch(), 0) | {"model": model})

    @cached_property
    def evidence(self) -> Evidence:
        diagnoses = self.model.diagnoses if self.model else ()
        return Evidence(self.rules, self.features, self.results, diagnoses)

    def batch(self) -> Explanation:
        """All the explanations at once, without the language model's part."""
        rules, results, evidence = self.rules, self.results, self.evidence
        outcome, flags = rules.schema.outcome, ValuePerPatient.of(results["review"])
        change, change_text = self._change()
        return Explanation(
            format=FORMAT,
            patient=ValuePerPatient.of(self.features.index.astype(str)),
            outcome=OutcomeNames(outcome.name, outcome.positive, outcome.negative),
            decided_by=self._decided_by(),
            caveat=rules.search.caveat,
            verdict=self._labels("verdict"),
            verdict_text=self._verdict_text(),
            truth=self._labels("truth") if "truth" in results else None,
            review=flags.map(lambda text: text.split("; ") if text else []),
            vote_share=ValuePerPatient.of(results["vote_share"]),
            rules_verdict=self._labels("rules_verdict"),
            risk=ValuePerPatient.of(results["risk"]),
            base_rate=rules.base_rate,
            threshold=rules.threshold,
            risk_note=risk_note(rules),
            sum=evidence.log_odds(),
            points=evidence.points(),
            values=[
                DescribedValue(**vars(evidence.values[each.name]), meaning=each.meaning)
                for each in rules.schema.columns
            ],
            titles=evidence.titles(),
            **evidence.lists(),
            change=change,
            change_text=change_text,
            lightgbm=self._lightgbm(),
            model=None,
        )

    def model_parts(self) -> Iterator[ModelPart | None]:
        """Each patient's votes, citations and prompt, or None; nothing if no model was used."""
        if self.model is not None:
            for diagnosis, prompt in zip(self.model.diagnoses, self.model.prompts, strict=True):
                voted = diagnosis.decided_by == BY_MODEL
                yield model_part(diagnosis, prompt, self.rules) if voted else None

    def _labels(self, column: str) -> ValuePerPatient:
        return ValuePerPatient.of(self.results[column]).map(self.rules.schema.outcome.label)

    def _verdict_text(self) -> ValuePerPatient:
        condition = screened_for(self.rules.schema.outcome)
        texts = [f"screens {SIDES[side]} for {condition}" for side in (False, True)]
        codes = self.results["verdict"].astype("Int8").fillna(2).to_numpy(np.uint8)
        return ValuePerPatient([*texts, "undecided"], codes)

    def _decided_by(self) -> ValuePerPatient:
        who, why_not = _NO_MODEL, "No rule can be judged, or none favours an outcome."
        if self.model is not None:
            who = f"By the votes of {self.model.name}, with the template {self.model.template}."
            why_not = "Neither outcome won more than half of the votes."
        undecided = self.results["verdict"].isna().to_numpy(np.uint8)
        texts = [who, f"{who} {why_not}", "There is no verdict: the patient has no usable value."]
        codes = undecided * np.where(self.evidence.assessment.has_values, 1, 2)
        if self.model is not None and not self.evidence.voted.all():
            codes[~self.evidence.voted & (codes == 0)] = len(texts)
            texts.append(
                f"By the rules. {self.model.name} was not asked, because this risk is not "
                f"borderline ({Band.of(self.rules)})."
            )
        return ValuePerPatient(texts, codes)

    def _change(self) -> tuple[ValuePerPatient, ValuePerPatient]:
        """Each patient's smallest change, and the sentence that says it."""
        changes, places = smallest_changes(self.evidence.assessment, self.features)
        # A sentence also names the patient's value, so each pair of change and value needs one.
        pairs = places * (len(places) + 1)
        for name in {change.column for change in changes if change}:
            concerned = np.array([bool(each and each.column == name) for each in changes])[places]
            pairs[concerned] += ValuePerPatient.of(self.features[name]).codes[concerned]
        _, examples, codes = np.unique(pairs, return_index=True, return_inverse=True)
        texts = [self._change_text(changes[places[each]], each) for each in examples]
        return ValuePerPatient(changes, places), ValuePerPatient(texts, codes)

    def _change_text(self, change: SmallestChange | None, patient: int) -> str:
        modifiable = any(column.modifiable for column in self.rules.schema.columns)
        if change is None:
            return _NO_MODIFIABLE if modifiable else _NO_CHANGE
        now = PatientValue(**row(self.evidence.values[change.column], patient))
        then = f"{show_value(change.value)} {now.unit}".strip()
        side = SIDES[change.verdict == self.rules.schema.outcome.positive]
        instead = f"{change.column} = {then} instead of {now.shown}"
        if modifiable:
            return f"Smallest modifiable change to screen {side} by the rules: {instead}."
        return f"How near the rules' verdict is to turning: it would be {side} with {instead}."

    def _lightgbm(self) -> LightgbmPart | None:
        if self.shap is None or self.baseline is None:
            return None
        return LightgbmPart(
            verdict=self._labels("lightgbm_verdict"),
            risk=ValuePerPatient.of(self.results["lightgbm_risk"].round(5)),
            threshold=self.baseline.threshold,
            base=self.baseline.shap_base,
            shap=[
                # Adding 0.0 turns the -0.0 that rounding can give into 0.0.
                ShapValue(name, ValuePerPatient.of(part.round(4) + 0.0))
                for name, part in self.shap.items()
            ],
        )
