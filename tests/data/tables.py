"""A small made-up table, and ways to look at what ruledx reads from it."""

from pathlib import Path

import numpy as np
import pandas as pd

from ruledx.data.checks.check import check
from ruledx.data.io.source import read_table
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split


def patients(rows=120, **extra):
    random = np.random.default_rng(0)
    ill = np.arange(rows) % 3 == 0
    return pd.DataFrame(
        {
            "age": random.integers(20, 80, rows),
            "bmi": (random.normal(26, 3, rows) + 3 * ill).round(1),
            "platelets": random.integers(150, 450, rows) * 10,
            "smoker": random.choice(["Yes", "No"], rows),
            "pain": random.choice(["None", "Mild", "Très fort"], rows),
            **extra,
            "ill": ill.astype(int),
        }
    )


def load(source, target="ill", **options):
    return load_cohort(source, TableOptions(target=target, **options))


def save(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def last_pain(content):
    """The last cell of that column as the file has it, since a cohort hides a rare one."""
    cells = read_table(save(content), TableOptions(), ["ill"]).columns["pain"]
    return cells.raw[-1].as_py()


def assert_same(cohort, expected=None):
    """The same typed patients, and the same split, as from the clean table."""
    expected = expected or load(patients())
    assert sorted(cohort.schema.names) == sorted(expected.schema.names)
    pd.testing.assert_frame_equal(cohort.features[expected.schema.names], expected.features)
    assert cohort.truth.tolist() == expected.truth.tolist()
    tested = [split(each, seed=3)[1].features.index.tolist() for each in (cohort, expected)]
    assert tested[0] == tested[1]


def findings(cohort, kind):
    return [finding for finding in check(*split(cohort, seed=0)) if finding.kind == kind]


def flagged(cohort, kind):
    return [name for finding in findings(cohort, kind) for name in finding.columns]
