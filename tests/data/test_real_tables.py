import pandas as pd
import pytest

from ruledx.data.balance import oversample
from ruledx.data.checks.leaks import GIVES_AWAY, without_leaks
from ruledx.data.split import split
from tests.data.tables import assert_same, findings, flagged, load

PIMA_ZEROS = ["Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI"]
# Target, positive labels, rows, positives, features, columns with suspect zeros.
TABLES = {
    "pima.csv": ("Outcome", (), 768, 268, 8, PIMA_ZEROS),
    "pima_kaggle_imputed.csv": ("Outcome", (), 768, 268, 8, []),
    "sylhet.csv": ("class", (), 520, 320, 16, []),
    "sylhet_semicolon.csv": ("class", (), 520, 320, 16, []),
    "heart_uci_4sites.csv": ("num", (1, 2, 3, 4), 920, 509, 14, ["trestbps"]),
    "breast_cancer_wisconsin.csv": ("diagnosis", "M", 569, 212, 30, []),
    "indian_liver.csv": ("Label", 1, 583, 416, 10, []),
    "kidney_disease.csv": ("classification", "ckd", 400, 250, 24, []),
    "kidney_disease_damaged.csv": ("classification", "ckd", 400, 250, 24, []),
    "vanderbilt_diabetes.csv": ("diabetes", "Diabetes", 390, 60, 14, []),
    "vanderbilt_diabetes.xlsx": ("Diabetes", (), 390, 60, 14, []),
    "maternal_health_risk.csv": ("RiskLevel", "high risk", 1014, 272, 6, []),
    "cardio_train.csv": ("cardio", (), 70000, 34979, 11, ["dbp"]),
}


@pytest.fixture
def cohort_of(real_table):
    return lambda name: load(real_table(name), TABLES[name][0], positive=TABLES[name][1])


@pytest.mark.parametrize("name", TABLES)
def test_a_published_table_is_read_as_it_is(cohort_of, name):
    cohort = cohort_of(name)
    zeros = flagged(cohort, "suspect_zeros")
    assert (len(cohort), cohort.truth.sum(), len(cohort.schema.names), zeros) == TABLES[name][2:]
    assert not flagged(cohort, "missing_codes")
    assert not findings(cohort, "twins")
    train, _ = without_leaks(*split(cohort, seed=0))
    leaks = {name for name, reason in train.left_out.items() if reason == GIVES_AWAY}
    assert leaks == ({"SkinThickness", "Insulin"} if "imputed" in name else set())
    assert bool(flagged(cohort, "leak")) == ("imputed" in name or "kidney" in name)


def test_pima_splits_and_balances_as_published(cohort_of):
    train, test = split(cohort_of("pima.csv"), seed=0)
    assert (len(train), len(test), len(oversample(train, seed=0))) == (614, 154, 800)


def test_rows_wrapped_in_quotes_are_mended(cohort_of):
    assert_same(cohort_of("kidney_disease_damaged.csv"), cohort_of("kidney_disease.csv"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("sylhet.csv", "sylhet_semicolon.csv"),
        ("vanderbilt_diabetes.csv", "vanderbilt_diabetes.xlsx"),
    ],
)
def test_two_exports_of_the_same_patients_split_alike(cohort_of, first, second):
    tested = [split(cohort_of(name), seed=0)[1].features.index for name in (first, second)]
    pd.testing.assert_index_equal(*tested)


@pytest.mark.parametrize("name", ["sylhet.csv", "maternal_health_risk.csv", "indian_liver.csv"])
def test_no_copy_crosses_the_split(cohort_of, name):
    train, test = split(cohort_of(name), seed=0)
    assert train.features.merge(test.features).empty
