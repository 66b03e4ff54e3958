"""Each job's options. This module loads no heavy library, so that `--help` is quick."""

from collections.abc import Collection
from typing import ClassVar, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from ruledx.data.options import TableOptions
from ruledx.errors import RuledxError
from ruledx.evaluation.options import GAIN_THRESHOLD, AprioriOptions
from ruledx.options import Options, Text, Texts, option
from ruledx.rules.options import MiningOptions

MODELS = {
    "rules": "Rules alone",
    "lightgbm": "LightGBM",
    "logistic": "Logistic regression",
    "knn": "KNN",
    "svm-linear": "SVM, linear",
    "svm-poly": "SVM, polynomial",
    "svm-rbf": "SVM, RBF",
    "mlp": "Neural network",
    "forest": "Random forest",
}
SELECTORS = {"none": "All features", "apriori": "Apriori", "gain-ratio": "Gain ratio"}
STUDIES = ("rules-gpt", "apriori", "gain-ratio", "svm-mlp")
_SELECTOR_OPTIONS = {"gain-ratio": ["select_threshold"], "apriori": [*AprioriOptions.model_fields]}
_DESIGNS = ("splits", "test_share", "folds", "by", "bootstrap")
_LIMIT = option(None, "Diagnose only N patients.", ge=1)


class SeedOptions(Options):
    seed: int = option(0, "Seed of everything random.", ge=0, le=2**31 - 1)


class WorkerOptions(Options):
    jobs: int | None = option(
        None, "Workers; the results are the same on any number.", shown="all cores", ge=1
    )

    @field_validator("jobs", mode="before")
    @classmethod
    def _all_cores(cls, jobs: object) -> object:
        return None if jobs == -1 else jobs  # scikit-learn and joblib write -1 for all cores.


class MineOptions(SeedOptions, MiningOptions, TableOptions):
    unused: ClassVar[tuple[str, ...]] = ("subgroup",)


class PreviewOptions(MineOptions):
    patient: Text | None = option(None, "The patient's --id value or row number.", metavar="LABEL")


class RunOptions(MineOptions):
    unused = ()

    select: Literal["none", "apriori", "gain-ratio"] = option(
        "none", "Select features on the training rows first."
    )
    select_threshold: float = GAIN_THRESHOLD
    limit: int | None = _LIMIT

    @model_validator(mode="after")
    def _check_run(self) -> Self:
        _check_selector_options(self, [self.select])
        return self


class DiagnoseOptions(TableOptions):
    # The rules say which columns there are, and how to read them.
    unused = ("target", "positive", "negative", "drop", "zero_missing", "dictionary")

    limit: int | None = _LIMIT


class DictionaryOptions(TableOptions):
    unused = ("subgroup",)


class CompareOptions(MineOptions):
    on: Literal["validation", "test"] = option(
        "validation",
        "The patients: a quarter of the training rows, or the test split of `ruledx run`.",
    )
    paper_way: int | None = option(
        None, "Add the paper's SMOTE, miner and template, with its list cut to N rules.", ge=2
    )
    limit: int | None = _LIMIT


class AuditOptions(SeedOptions):
    limit: int = option(60, "Audit a sample of N of the run's patients.", ge=1)


class BenchmarkOptions(WorkerOptions, AprioriOptions, MineOptions):
    unused = ("subgroup", "max_length")
    has_flags = True

    models: Texts = option(
        tuple(MODELS),
        f"Any of {', '.join(MODELS)}; the first is the reference.",
        metavar="A,B",
        shown="all",
    )
    select: Texts = option(
        tuple(SELECTORS), f"Any of {', '.join(SELECTORS)}.", metavar="A,B", shown="all"
    )
    select_threshold: float = GAIN_THRESHOLD
    splits: int = option(10, "Random stratified splits.", ge=2, le=1000)
    test_share: float = option(0.2, "The share that each random split holds out.", ge=0.05, le=0.95)
    folds: int | None = option(
        None, "Cross-validate with N folds, in place of random splits.", ge=2, le=100
    )
    repeats: int = option(1, "Repeat the cross-validation.", ge=1, le=100)
    by: Text | None = option(
        None, "Leave out one site at a time, in place of random splits.", metavar="COL"
    )
    bootstrap: int | None = option(
        None,
        "Refit on N resamples, in place of splits: optimism, and how much risks and rules move. "
        "Only the rules, unless --models or --select name more.",
        ge=2,
        le=5000,
    )
    limit: int | None = option(
        None, "Score every model on only N test patients of each split.", ge=2
    )
    dask: str | None = option(
        None, "Run the splits on this Dask scheduler's workers.", metavar="ADDRESS"
    )

    @field_validator("models", "select")
    @classmethod
    def _split_names(cls, given: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """Each entry may hold several names between commas."""
        known = MODELS if info.field_name == "models" else SELECTORS
        names = tuple(dict.fromkeys(" ".join(given).lower().replace(",", " ").split()))
        for name in names:
            if name not in known:
                hint = " The agent joins when --model names a language model." * (name == "agent")
                raise RuledxError(
                    f"--{info.field_name} takes {', '.join(known)}; got {name!r}.{hint}"
                )
        return names or tuple(known)

    @model_validator(mode="after")
    def _check_benchmark(self) -> Self:
        designs = [name for name in _DESIGNS if name in self.given]
        if len(designs) > 1 and designs != ["splits", "test_share"]:
            first, last = (name.replace("_", "-") for name in (designs[0], designs[-1]))
            raise RuledxError(
                f"--{first} and --{last} choose the test patients in different ways. "
                "Give one or the other."
            )
        if self.bootstrap and self.limit:
            raise RuledxError("--bootstrap scores every patient. Leave out --limit.")
        if "repeats" in self.given and not self.folds:
            raise RuledxError(
                "--repeats repeats a cross-validation. Give --folds, or use --splits."
            )
        _check_selector_options(self, self.select)
        return self


class ReproduceOptions(SeedOptions, WorkerOptions, TableOptions):
    unused = ("subgroup",)

    patient: dict[Text, object] = option(
        {},
        "svm-mlp: a value of the new patient; columns not named are missing.",
        metavar="COL=VALUE",
    )
    shorten: int | None = option(
        None, "rules-gpt: cut the accepted list to N rules, for a small context.", ge=2
    )
    limit: int | None = _LIMIT


def _check_selector_options(options: MiningOptions, selectors: Collection[str]) -> None:
    if options.rules is not None and "select" in options.given and set(selectors) != {"none"}:
        raise RuledxError("--select could drop a column that --rules needs. Leave it out.")
    for selector, names in _SELECTOR_OPTIONS.items():
        for each in options.declared():
            if each.name in names and each.name in options.given and selector not in selectors:
                raise RuledxError(f"{each.flag} has no effect without --select {selector}.")
