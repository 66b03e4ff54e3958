"""The studies, and the file that each one needs."""

from __future__ import annotations

from dataclasses import dataclass

from ruledx.errors import RuledxError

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
    # Digests of the study's values (see files.py): in any order of rows, and in the file's own.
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


def find_study(name: str) -> Study:
    if name not in STUDIES:
        raise RuledxError(f"There is no study {name!r}. Choose from: {', '.join(STUDIES)}.")
    return STUDIES[name]
