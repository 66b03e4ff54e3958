"""The table that each study needs: reading it, and telling whether it is the study's own."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from ruledx.data.checks.leaks import without_leaks
from ruledx.data.cohort import Cohort
from ruledx.data.io.source import read_table
from ruledx.data.load import Source, load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.schema import Column
from ruledx.data.text import name_key
from ruledx.errors import RuledxError

# The studies' own tables have 520 and 768 rows, and their SVMs take hours on large ones.
MOST_ROWS = 5_000
_PRESENT = ("1", "yes", "y", "true", "present")
_ABSENT = ("0", "no", "n", "false", "absent")
_WOMAN, _MAN = ("female", "f", "woman"), ("male", "m", "man")
PIMA = (
    *("Pregnancies", "Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"),
    *("DiabetesPedigreeFunction", "Age"),
)
SYMPTOMS = (
    *("Polyuria", "Polydipsia", "sudden weight loss", "weakness", "Polyphagia", "Genital thrush"),
    *("visual blurring", "Itching", "Irritability", "delayed healing", "partial paresis"),
    *("muscle stiffness", "Alopecia", "Obesity"),
)


@dataclass(frozen=True)
class Study:
    name: str
    paper: str
    data: str
    target: str | None = None
    numbers: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    # These are digests of the study's table: with its rows sorted, and in their original order.
    patients: str = ""
    order: str = ""


STUDIES = {
    study.name: study
    for study in (
        Study(
            "rules-gpt",
            "Kopitar et al. 2024, Using Generative AI to Improve the Performance and "
            "Interpretability of Rule-Based Diagnosis of Type 2 Diabetes Mellitus",
            "the 768-row Pima Indians Diabetes table, with its zeros",
            "Outcome",
            PIMA,
            patients="8bb3ac467d14214b",
            order="6de92a737b483de9",
        ),
        Study(
            "apriori",
            "Diabetes Classification with Symptom Data: Apriori-Based Feature Selection and "
            "Performance Comparison",
            "the 520-row Sylhet symptom table (UCI 529)",
            "class",
            ("Age",),
            ("Gender", *SYMPTOMS),
            patients="5890f1e53af5fe1e",
        ),
        Study(
            "gain-ratio",
            "Al Rasyid et al. 2025, Diabetes Classification using Gain Ratio Feature Selection in "
            "Support Vector Machine Method",
            "Kaggle's 768-row variant of the Pima table, whose zeros were filled in",
            "Outcome",
            PIMA,
            patients="566936fa403fb03d",
            order="5b1aa2ee1b5087dc",
        ),
        Study(
            "svm-mlp",
            "Konan et al. 2025, a linear SVM against a neural network for diabetes "
            "(doi:10.4236/ojapps.2025.156116)",
            "a 150-row workbook that is unpublished",
        ),
    )
}


def papers_split(
    cohort: Cohort, test_share: float, seed: int, *, stratified: bool = True
) -> tuple[Cohort, Cohort]:
    """Training and test rows as the papers draw them: copies of a row may fall on both sides."""
    rows, stratify = np.arange(len(cohort)), cohort.outcomes if stratified else None
    try:
        train, test = train_test_split(
            rows, test_size=test_share, random_state=seed, stratify=stratify
        )
    except ValueError as error:
        raise RuledxError(f"{cohort.name} has too few patients of one outcome to split.") from error
    return cohort.take(train), cohort.take(test)


def load_for(study: Study, data: Source | None, options: TableOptions) -> Cohort:
    """The study's columns under its own names, with flags as "0" and "1"."""
    if study.target is None:
        return without_leaks(load_cohort(data, options))[0]
    if data is None:
        raise RuledxError(f"{study.name} needs {study.data}. Give your copy of it as DATA.")
    options = options.replace(target=options.target or study.target)
    needed = [options.target or "", *study.numbers, *study.flags]
    _require(study, needed, list(read_table(data, options, needed).columns))
    cohort = load_cohort(data, options)
    if len(cohort) > MOST_ROWS:
        raise RuledxError(
            f"{cohort.name} has {len(cohort):,} rows, and {study.name} takes at most "
            f"{MOST_ROWS:,}: it is meant for {study.data}. Use `ruledx benchmark` for this table."
        )
    found = _require(study, [*study.numbers, *study.flags], cohort.schema.names, cohort.left_out)
    columns, values = [], {}
    for name in study.numbers:
        column = cohort.schema[found[name]]
        if column.kind != "number":
            raise RuledxError(
                f"The study needs measurements in {column.name}, but it holds categories."
            )
        columns.append(replace(column, name=name))
        values[name] = cohort.features[column.name]
    for name in study.flags:
        columns.append(Column(name, "category", ("0", "1")))
        values[name] = _flag(cohort.features[found[name]], name)
    schema = replace(cohort.schema, columns=tuple(columns))
    return replace(cohort, features=pd.DataFrame(values), schema=schema)


def compare_with(study: Study, cohort: Cohort) -> tuple[bool, str]:
    """Whether the published figures are about these patients, and a sentence that says so."""
    if study.target is None:
        return False, (
            f"The study used {study.data}, so its published figures are not comparable with "
            f"those from {cohort.name}."
        )
    # Values are compared, not bytes, so that another separator or file type is the same table.
    table = np.column_stack([cohort.features.astype(float), cohort.outcomes])
    rows = [",".join(f"{value:.3f}" for value in row) for row in table]
    if _digest(sorted(rows)) != study.patients:
        return False, (
            f"{cohort.name} has the study's columns but not its values, so the published figures "
            f"do not apply to it. The study used {study.data}."
        )
    if study.order and _digest(rows) != study.order:
        return True, (
            f"{cohort.name} holds the study's patients in another order, so the study's seed "
            "gives another split, and published figures from that one split do not apply exactly."
        )
    return True, f"{cohort.name} holds the study's {len(cohort):,} patients."


def _digest(rows: list[str]) -> str:
    return hashlib.sha256("\n".join(rows).encode()).hexdigest()[:16]


def _require(
    study: Study, needed: list[str], present: list[str], left_out: dict[str, str] | None = None
) -> dict[str, str]:
    """The file's own name for each needed column, whatever its case, spaces and underscores."""
    names = {name_key(name): name for name in present}
    if missing := [name for name in needed if name_key(name) not in names]:
        reasons = {name_key(name): f" (left out: {why})" for name, why in (left_out or {}).items()}
        listed = ", ".join(name + reasons.get(name_key(name), "") for name in missing)
        raise RuledxError(
            f"This is not the file of {study.name}. Missing columns: {listed}. Give {study.data}, "
            "or use `ruledx benchmark` for another table."
        )
    return {name: names[name_key(name)] for name in needed}


def _flag(values: pd.Series, name: str) -> pd.Series:
    present, absent = (_WOMAN, _MAN) if name == "Gender" else (_PRESENT, _ABSENT)
    codes = {**dict.fromkeys(present, "1"), **dict.fromkeys(absent, "0")}
    text = values.astype("string").str.casefold()
    if len(unknown := text.dropna()[~text.isin(codes)]):
        allowed = "Female or Male" if name == "Gender" else "Yes or No"
        raise RuledxError(f"The study needs {allowed} in {values.name}; got {unknown.iloc[0]!r}.")
    return text.map(codes).astype(pd.CategoricalDtype(["0", "1"]))
