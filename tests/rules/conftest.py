import numpy as np
import pandas as pd
import pytest

from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.rules.mine import mine


def _clinic(rows=600, seed=0):
    """Made-up patients with a category, missing values, and zeros that stand for "not measured"."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "Glucose": rng.normal(120, 25, rows).clip(60).round(),
            "BMI": rng.normal(31, 5, rows).round(1),
            "Insulin": rng.normal(150, 30, rows).clip(60).round(),
            "Age": rng.uniform(20, 80, rows).round(),
            "Smoking": rng.choice(["never", "former", "current"], rows),
        }
    )
    log_odds = (table.Glucose - 132) / 18 + (table.BMI - 31) / 7 + (table.Insulin - 150) / 40
    log_odds += table.Smoking == "current"
    table["Outcome"] = np.where(rng.logistic(size=rows) < log_odds, "yes", "no")
    table.loc[rng.random(rows) < 0.3, "Insulin"] = 0
    table.loc[rng.random(rows) < 0.1, "BMI"] = np.nan
    table.loc[rng.random(rows) < 0.05, "Smoking"] = None
    return table


@pytest.fixture(scope="session")
def clinic():
    return _clinic


@pytest.fixture(scope="session")
def cohort():
    return load_cohort(_clinic(), TableOptions(target="Outcome"))


@pytest.fixture(scope="session")
def rules(cohort):
    return mine(cohort)


@pytest.fixture(scope="session")
def pima(real_table):
    return load_cohort(real_table("pima.csv"), TableOptions(target="Outcome"))
