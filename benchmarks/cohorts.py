"""The real tables, and tables of any size for timing: python benchmarks/cohorts.py ROWS FILE"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions

PIMA_ZEROS = ("Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI")
TABLES = {
    "Pima": ("pima.csv", TableOptions(target="Outcome", zero_missing=PIMA_ZEROS)),
    "Sylhet": ("sylhet.csv", TableOptions(target="class")),
    "NHANES": (None, TableOptions()),
    "Heart, 4 sites": (
        "heart_uci_4sites.csv",
        TableOptions(target="num", positive=("1", "2", "3", "4")),
    ),
    "Breast cancer": (
        "breast_cancer_wisconsin.csv",
        TableOptions(target="diagnosis", positive=("M",)),
    ),
    "Liver": ("indian_liver.csv", TableOptions(target="Label", positive=("1",))),
    "Vanderbilt": (
        "vanderbilt_diabetes.csv",
        TableOptions(target="diabetes", positive=("Diabetes",)),
    ),
    "Kidney": ("kidney_disease.csv", TableOptions(target="classification", positive=("ckd",))),
    "Maternal": (
        "maternal_health_risk.csv",
        TableOptions(target="RiskLevel", positive=("high risk",)),
    ),
}
CARDIO = ("cardio_train.csv", TableOptions(target="cardio"))


def cohort_of(file, options):
    if "RULEDX_DATA_DIR" not in os.environ:
        print("Skipped: set RULEDX_DATA_DIR to the folder of the real tables.")
        sys.exit()
    return load_cohort(file and Path(os.environ["RULEDX_DATA_DIR"]) / file, options)


def resampled_demo(rows: int, seed: int = 0) -> pd.DataFrame:
    """Demo patients drawn with replacement, their measurements jittered so that none is a copy."""
    demo, rng = load_cohort(None, TableOptions()), np.random.default_rng(seed)
    drawn = rng.integers(len(demo), size=rows)
    table = demo.features.iloc[drawn].reset_index(drop=True)
    for name in table.select_dtypes("number"):
        table[name] = (table[name] * rng.normal(1, 0.03, rows)).round(1)
    return table.assign(diabetes=np.where(demo.outcomes[drawn], "yes", "no"))


if __name__ == "__main__":
    resampled_demo(int(sys.argv[1])).to_csv(sys.argv[2], index=False)
