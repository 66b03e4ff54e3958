"""A stored run: the files that `ruledx run` and `ruledx diagnose` write, and reading them back."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruledx.agent.diagnosis import Diagnosis
from ruledx.agent.identity import AgentIdentity
from ruledx.data.cohort import Cohort
from ruledx.data.schema import Schema
from ruledx.display import Displayable
from ruledx.errors import RuledxError
from ruledx.evaluation.characteristics import Characteristics
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import Scorecard, scorecard
from ruledx.files import read_json
from ruledx.prompts.template import Template
from ruledx.rules.rule_set import RuleSet
from ruledx.store import upgrade
from ruledx.store.diagnoses import read_diagnosis
from ruledx.store.folder import (
    EXAMPLES,
    PLOTS,
    RECORD,
    REPORT,
    RULES,
    RULES_TEXT,
    TRANSCRIPT,
    record_in,
)
from ruledx.store.records import RunRecord
from ruledx.store.tables import as_stored, read_stored, write_table
from ruledx.store.template import UncompiledTemplate

PREDICTIONS = "predictions.csv"
METRICS = "metrics.json"
CHARACTERISTICS = "characteristics.json"
PATIENTS = "patients.parquet"
RESULTS = "results.parquet"
SHAP = "shap.parquet"
DIAGNOSES = "diagnoses.jsonl"
OUTPUTS = (
    RULES,
    RULES_TEXT,
    PREDICTIONS,
    METRICS,
    CHARACTERISTICS,
    PATIENTS,
    RESULTS,
    SHAP,
    DIAGNOSES,
    EXAMPLES,
    REPORT,
    PLOTS,
)


class RunFolder(Displayable):
    """A finished run. Each part is read when it is first used; docs/run.md gives the formats.

    Parameters
    ----------
    path : str or Path
        A folder that `run` or `diagnose` wrote.

    Attributes
    ----------
    record, metrics : dict
        The content of run.json and metrics.json. `metrics` is None if no outcome is known.
    rules : RuleSet
        The rule list.
    patients, results, shap : DataFrame
        A row for each patient: features, verdicts and risks, and LightGBM's SHAP values.
    diagnoses : list
        The language model's votes and checked citations for each patient.
    examples
        The training patients, to pass as `examples=`. None unless the run's template showed them.

    Examples
    --------
    >>> import ruledx
    >>> _ = ruledx.run(limit=50, out="runs/example")
    >>> len(ruledx.RunFolder("runs/example").patients)
    50
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if (begun := record_in(self.path)) is None:
            raise RuledxError(
                f"{self.path} is not a run folder: it has no {RECORD}. "
                "Give the folder that `ruledx run` or `ruledx diagnose` wrote."
            )
        if begun.command not in ("run", "diagnose"):
            raise RuledxError(
                f"{self.path} was not written by `ruledx run` or `ruledx diagnose`. "
                "Give a folder that was."
            )
        if not begun.finished:
            raise RuledxError(
                f"The run in {self.path} has not finished. Run its command again to carry on."
            )
        self.info = RunRecord.load(self.path / RECORD)

    def __repr__(self) -> str:
        return f"RunFolder({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def transcript(self) -> Path:
        return self.path / TRANSCRIPT

    @property
    def agent_identity(self) -> AgentIdentity | None:
        """None if no language model was used."""
        return self.info.settings.agent

    @cached_property
    def record(self) -> dict[str, Any]:
        """`info` as plain JSON."""
        return read_json(self.path / RECORD)

    @cached_property
    def template(self) -> Template | None:
        stored = self.info.template
        return UncompiledTemplate(stored.name, stored.source) if stored else None

    @cached_property
    def rules(self) -> RuleSet:
        rules = RuleSet.load(self.path / RULES)
        return upgrade.rules(rules, self.patients) if (self.path / PATIENTS).exists() else rules

    @cached_property
    def scorecard(self) -> Scorecard | None:
        """None where the patients' outcomes are not known."""
        if "truth" not in self.results:
            return None
        stored = Scorecard.load(self.path / METRICS)
        return upgrade.scorecard(stored, lambda: scorecard(self.cohort, self.rules, self.models))

    @cached_property
    def metrics(self) -> dict[str, Any] | None:
        """The content of metrics.json."""
        return read_json(self.path / METRICS) if "truth" in self.results else None

    @cached_property
    def characteristics(self) -> Characteristics:
        """The figures of Table 1."""
        path = self.path / CHARACTERISTICS
        if not path.exists():
            return upgrade.table_one(self.cohort, self.info)
        return Characteristics.load(path)

    @property
    def cohort(self) -> Cohort:
        truth, groups = None, np.arange(len(self.patients))
        if "truth" in self.results:
            truth, groups = self.results["truth"].to_numpy(bool), self.results["group"].to_numpy()
        return Cohort(self.patients, truth, self.rules.schema, groups)

    @cached_property
    def examples(self) -> Cohort | None:
        if self.template is None or not self.template.examples:
            return None
        table, schema = self._features(EXAMPLES), self.rules.schema
        truth, groups = (table[name].to_numpy() for name in _beside_features(schema))
        return Cohort(table[schema.names], truth, schema, groups)

    @cached_property
    def patients(self) -> pd.DataFrame:
        """The diagnosed patients' features, indexed by patient."""
        return self._features(PATIENTS)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each of `patients`, with outcomes as booleans that are NA when undecided.

        Always: verdict, risk, rules_verdict, vote_share, review, rules. Where known: truth, group.
        With a baseline: lightgbm_risk, lightgbm_verdict. With a model: decided_by.
        If the model gave risks: agent_risk.
        """
        return upgrade.results(self._table(RESULTS), self.info)

    @cached_property
    def shap(self) -> pd.DataFrame | None:
        """LightGBM's SHAP values in log-odds, which add to `metrics["baseline"]["shap_base"]`."""
        return self._table(SHAP) if "lightgbm_risk" in self.results else None

    @cached_property
    def diagnoses(self) -> list[Diagnosis]:
        """The language model's diagnosis of each of `patients`; empty if none was used."""
        return [self._parse(line) for line in self._diagnosis_lines()]

    def diagnosis(self, position: int) -> Diagnosis | None:
        """One of `diagnoses`, without reading the rest."""
        line = next(islice(self._diagnosis_lines(), position, None), None)
        return None if line is None else self._parse(line)

    @cached_property
    def models(self) -> dict[str, Predictions]:
        """The stored predictions of "rules" and, if they were used, of "agent" and "lightgbm"."""
        models = {
            "rules": Predictions.from_columns(self.results["risk"], self.results["rules_verdict"])
        }
        if self.agent_identity is not None:
            if len(self.diagnoses) != len(self.results):
                raise self._damaged(DIAGNOSES)
            models["agent"] = Predictions.from_diagnoses(
                self.diagnoses, self.rules.schema.outcome, models["rules"].score
            )
        if self.lightgbm is not None:
            models["lightgbm"] = self.lightgbm
        return models

    @property
    def lightgbm(self) -> Predictions | None:
        if "lightgbm_risk" not in self.results:
            return None
        return Predictions.from_columns(
            self.results["lightgbm_risk"], self.results["lightgbm_verdict"]
        )

    def position(self, patient: object) -> int:
        labels = self.patients.index.astype(str)
        found = np.flatnonzero(labels == str(patient))
        if not found.size:
            raise RuledxError(
                f"This run has no patient {str(patient)!r}. Its patients are in "
                f"{self.path / PREDICTIONS}, and begin: {', '.join(labels[:5])}."
            )
        return int(found[0])

    def _features(self, name: str) -> pd.DataFrame:
        return upgrade.features(self._table(name, read_stored))

    def _table(
        self, name: str, read: Callable[[Path], pd.DataFrame] = pd.read_parquet
    ) -> pd.DataFrame:
        try:
            return read(self.path / name)
        except (OSError, ValueError) as error:
            raise self._damaged(name) from error

    def _diagnosis_lines(self) -> Iterator[bytes]:
        if self.agent_identity is None:
            return
        try:
            with (self.path / DIAGNOSES).open("rb") as lines:
                yield from lines
        except OSError as error:
            raise self._damaged(DIAGNOSES) from error

    def _parse(self, line: bytes) -> Diagnosis:
        try:
            return read_diagnosis(line, self.rules.schema.outcome)
        except ValueError as error:
            raise self._damaged(DIAGNOSES) from error

    def _damaged(self, name: str) -> RuledxError:
        return RuledxError(
            f"{self.path / name} is missing or damaged. Run the command that wrote it again."
        )


def write_examples(path: Path, train: Cohort) -> None:
    beside = zip(_beside_features(train.schema), (train.outcomes, train.groups), strict=True)
    table = as_stored(train.features)
    for name, values in beside:
        table[name] = values
    write_table(path, table)


def _beside_features(schema: Schema) -> tuple[str, str]:
    """Names for the outcome's and the person's columns that no feature can have."""
    return schema.outcome.name, f"(person with {schema.outcome.name})"
