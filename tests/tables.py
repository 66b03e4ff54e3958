"""Small made-up tables in which the outcome really depends on the features."""

import numpy as np
import pandas as pd

TARGET = ["--target", "ill"]


def clinic(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    sugar, age = rng.normal(110, 25, rows).round(), rng.integers(20, 80, rows)
    smoker = rng.random(rows) < 0.3
    log_odds = (sugar - 120) / 12 + (age - 50) / 20 + smoker
    return pd.DataFrame(
        {
            "mrn": [f"MRN{7000 + row}" for row in range(rows)],
            "sugar [mg/dL]": np.where(rng.random(rows) < 0.03, np.nan, sugar),
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "ward": rng.choice(["north", "south", "east"], rows),
            "ill": np.where(rng.logistic(size=rows) < log_odds, "yes", "no"),
        }
    )


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def predictions(folder):
    return pd.read_csv(folder / "predictions.csv", dtype=str, keep_default_na=False)
