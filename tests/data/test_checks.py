import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.data.checks.check import check
from ruledx.data.load import load_patients
from ruledx.data.options import TableOptions
from tests.data.tables import findings, flagged, load, patients

ROWS = 600
RANDOM = np.random.default_rng(2)
ILL = np.arange(ROWS) % 3 == 0


def sometimes(share):
    return RANDOM.random(ROWS) < share


def normal(mean, spread):
    return RANDOM.normal(mean, spread, ROWS).round()


def is_flagged(kind, cells, name="x"):
    return {(): False, (name,): True}[tuple(flagged(load(patients(ROWS, **{name: cells})), kind))]


CODES = {
    "glucose": np.where(sometimes(0.01), 0, normal(120, 25)),
    "insulin": np.where(sometimes(0.5), 0, RANDOM.lognormal(4.8, 0.6, ROWS).round()),
}
REAL = {
    "pregnancies": RANDOM.poisson(4, ROWS),
    "tablets": RANDOM.choice([0, 250, 500, 1000], ROWS),
    "insulin_dose": np.where(sometimes(0.5), 0, normal(40, 8)),
    "calcium": np.where(sometimes(0.5), 0, RANDOM.lognormal(4, 1.8, ROWS).round()),
    "st_depression": np.where(sometimes(0.4), 0, RANDOM.gamma(2, 0.7, ROWS).round(1)),
    "walking": RANDOM.integers(0, 25, ROWS) * 5,
    "change": normal(0, 20),
}


@pytest.mark.parametrize("name", [*CODES, *REAL])
def test_zeros(name):
    assert is_flagged("suspect_zeros", (CODES | REAL)[name], name) == (name in CODES)


def test_a_suspect_zero_is_no_reading_and_can_be_made_a_missing_value():
    table = patients(ROWS, **{"blood sugar": CODES["glucose"]})
    assert load(table).schema["blood sugar"].low > 30
    assert "--zero-missing 'blood sugar'" in findings(load(table), "suspect_zeros")[0].message
    cohort = load(table, zero_missing="blood sugar")
    assert cohort.features["blood sugar"].isna().sum() == (CODES["glucose"] == 0).sum()
    assert not findings(cohort, "suspect_zeros")


@pytest.mark.parametrize(
    ("cells", "extreme"),
    [
        (np.append(normal(125, 15)[1:], 1200), True),
        (np.append(normal(125, 15)[1:], 12), True),
        (np.append(normal(125, 15)[1:], -120), True),
        (np.append(RANDOM.poisson(3, ROWS - 1), 93), True),
        (RANDOM.lognormal(3.5, 1.1, ROWS).round(), False),
        (normal(10, 8), False),
        (RANDOM.choice([1, 2, 5, 10, 20], ROWS), False),
    ],
)
def test_extremes(cells, extreme):
    assert is_flagged("extreme_values", cells) == extreme


def test_findings_of_one_kind_are_one_line(recwarn):
    textures = {f"texture{n}": np.append(normal(125, 15)[1:], 1200) for n in range(33)}
    ruledx.mine(patients(ROWS, **textures), target="ill")
    (said,) = (str(each.message) for each in recwarn if "extreme" in str(each.message))
    assert said.count("such as 1200") == 4
    assert "The same holds for texture4, " in said


def test_too_few_positives():
    assert "only 8 positive" in findings(load(patients()), "few_patients")[0].message
    assert not findings(load(patients(ROWS)), "few_patients")


def test_copies_of_a_few_patients_are_still_few():
    copied = load(patients().loc[lambda table: table.index.repeat(10)])
    assert "distinct positive" in findings(copied, "few_patients")[0].message


def overlap(train, test, **options):
    cohort = load(train, **options)
    tested = load_patients(test, cohort.schema, TableOptions(**options), need_truth=True)
    return [finding.message for finding in check(cohort, tested) if finding.kind == "overlap"]


def test_patients_in_both_files_are_reported():
    table = patients(mrn=[f"P{n}" for n in range(120)])
    assert overlap(table[:80], table[80:], id="mrn") == []
    assert overlap(table[:80], table[73:])[0].startswith("7 of the 47")
    assert overlap(table[:80], table[77:].assign(age=1), id="mrn")[0].startswith("3 of the 43")


def test_chance_repeats_are_no_overlap():
    table = pd.DataFrame({"a": sometimes(0.5), "b": sometimes(0.5), "ill": ILL})
    assert overlap(table[:400], table[400:]) == []
