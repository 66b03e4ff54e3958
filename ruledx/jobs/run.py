"""The main job: split, mine, diagnose the test patients, and compare with LightGBM."""

from dataclasses import dataclass
from functools import cached_property, partial

from ruledx.data.cohort import Cohort
from ruledx.data.load import Source
from ruledx.data.split import sample
from ruledx.errors import RuledxError
from ruledx.evaluation.attribution import permutation_importance, shap_values
from ruledx.evaluation.baseline import fit_baseline
from ruledx.evaluation.predictions import Predictions
from ruledx.evaluation.scorecard import BaselineRecord
from ruledx.jobs.diagnose import RunFolderJob, limit_in_effect
from ruledx.jobs.identify import Inputs
from ruledx.jobs.options import RunOptions
from ruledx.jobs.split import check_split, load_split
from ruledx.rules.rule_set import RuleSet
from ruledx.store.records import DataRecord, SplitRecord
from ruledx.store.run_folder import SHAP
from ruledx.store.tables import write_table


@dataclass(eq=False)
class Run(RunFolderJob[RunOptions]):
    data: Source | None
    test: Source | None

    command = "run"

    def read(self, stored: RuleSet | None) -> Inputs:
        with self.stage("Reading and splitting"):
            load = partial(load_split, self.data, self.test, self.options, stored)
            train, test, *tables = self.keep(load, self.data, self.test)
        self._whole, self._all_train, self._test = tables[0], train, test
        with self.stage("Checking the data"):
            findings = check_split(train, test, self.options)
        settings = {"limit": limit_in_effect(self.options.limit, test)}
        return Inputs(tables[0].name, findings, train.schema, tables, settings)

    def shown_columns(self) -> list[str]:
        return self._train.schema.names

    def rules_and_patients(self) -> tuple[RuleSet, Cohort]:
        patients = sample(self._test, self.options.limit, self.options.seed)
        return self._rules, _with_columns(patients, self._train.schema.names)

    @property
    def training(self) -> Cohort:
        return self._train

    @property
    def is_external(self) -> bool:
        return self.test is not None

    def cohorts(self, patients: Cohort) -> dict[str, Cohort]:
        return {"training": self._train, "test": patients}

    def baseline(self, patients: Cohort) -> tuple[Predictions, BaselineRecord]:
        with self.stage("Training LightGBM"):
            model = fit_baseline(self._train, self.options, self.options.seed)
            predictions = model.predict(patients.features)
        with self.stage("Computing SHAP values"):
            shap, shap_base = shap_values(model, patients.features)
            write_table(self.path / SHAP, shap)
        with self.stage("Computing permutation importance"):
            importance = permutation_importance(model, patients, self.options.seed)
        return predictions, BaselineRecord(
            parameters=model.parameters,
            threshold=model.threshold,
            shap_base=shap_base,
            importance=importance,
        )

    def describe(self) -> tuple[DataRecord, SplitRecord]:
        test, by_file = self._test, self.is_external
        data = DataRecord.of(self._whole).adding(features=self._train.schema.names)
        return data, SplitRecord(
            method="separate test file" if by_file else "stratified 80/20",
            seed=self.options.seed,
            train=DataRecord.counting(self._all_train),
            test=DataRecord.of(test) if by_file else DataRecord.counting(test),
            test_patients=test.features.index.astype(str).tolist(),
        )

    @cached_property
    def _train(self) -> Cohort:
        """The training rows, with the selected features alone."""
        train, stored = self._all_train, self.stored_rules()
        if stored is not None:
            return _with_columns(train, stored.schema.names)
        if self.options.select == "none":
            return train
        with self.stage("Selecting features"):
            return train.select(_select(train, self.options))

    @cached_property
    def _rules(self) -> RuleSet:
        return self.rules_for(self._train, self.options, self.options.seed)


def _with_columns(cohort: Cohort, names: list[str]) -> Cohort:
    return cohort if cohort.schema.names == names else cohort.select(names)


def _select(train: Cohort, options: RunOptions) -> list[str]:
    from ruledx.evaluation.selection.apriori import AprioriSelector
    from ruledx.evaluation.selection.gain_ratio import GainRatioSelector

    if options.select == "apriori":
        apriori = AprioriSelector()
        if names := apriori.kept_columns(train):
            return names
        raise RuledxError(
            f"Apriori found no reliable rule with support {apriori.min_support} and confidence "
            f"{apriori.min_confidence}, so it keeps no column. "
            "Use --select gain-ratio or --select none."
        )
    selector = GainRatioSelector(options.select_threshold)
    if names := selector.kept_columns(train):
        return names
    raise RuledxError(
        f"No column has a gain ratio above {selector.threshold:g}; the highest is "
        f"{selector.scores_.max():.4f}. Lower --select-threshold, or use --select none."
    )
