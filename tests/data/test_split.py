from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruledx.data.balance import oversample
from ruledx.data.split import folds, sample, split
from ruledx.errors import RuledxError
from tests.data.tables import findings, load, patients

COHORT = load(patients())


def labels(cohort):
    return set(cohort.features.index)


def test_a_split_is_stratified_and_seeded():
    train, test = split(COHORT, seed=1)
    assert (len(train), len(test), test.truth.sum()) == (96, 24, 8)
    assert labels(train) | labels(test) == labels(COHORT)
    assert labels(test) == labels(split(COHORT, seed=1)[1]) != labels(split(COHORT, seed=2)[1])


def test_the_schema_knows_nothing_of_the_test_rows():
    table = patients()
    row = min(labels(split(COHORT, seed=0)[1])) - 1
    table.loc[row, ["age", "pain"]] = 500, "Awful"
    train, test = split(load(table), seed=0)
    assert train.schema == test.schema == split(COHORT, seed=0)[0].schema


def test_copies_stay_on_one_side_whatever_their_ids_and_labels():
    table = pd.concat([patients(), patients().assign(ill=1)[:60]]).assign(id=range(180))
    train, test = split(load(table, id="id"), seed=0)
    assert train.features.merge(test.features).empty
    assert len(test) == 36


@pytest.mark.parametrize("options", [{"id": "patient_id"}, {}])
def test_a_patients_visits_stay_on_one_side(options):
    cohort = load(patients(patient_id=np.arange(120) // 4), **options)
    assert cohort.groups.tolist() == (np.arange(120) // 4).tolist()


def test_copies_join_no_people_whom_an_id_tells_apart():
    table = patients()
    table.iloc[2] = table.iloc[1]
    cohort = load(table.assign(who=np.arange(120) // 2), id="who")
    assert cohort.groups[:6].tolist() == [0, 0, 1, 1, 2, 2]
    assert load(table.assign(who=np.arange(120)), id="who").groups[:4].tolist() == [0, 1, 1, 2]


@pytest.mark.parametrize(("rows", "flags"), [(200, 3), (5000, 6), (5000, 12)])
def test_natural_repeats_split_normally(rows, flags):
    random = np.random.default_rng(0)
    ill = random.random(rows) < 0.3
    table = pd.DataFrame(random.random((rows, flags)) < 0.1 + 0.5 * ill[:, None]).assign(ill=ill)
    cohort = load(table)
    assert len(set(cohort.groups)) == rows
    assert len(split(cohort, seed=0)[1]) == rows / 5
    assert not findings(cohort, "repeats")


def test_too_few_positives_are_refused():
    with pytest.raises(RuledxError, match=r"Too few positive patients.*has 4 with ill = 1"):
        split(load(patients(12)), seed=0)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(15, 120), st.integers(2, 5))
def test_any_grouping_gives_whole_groups_and_both_classes(seed, most_groups, n):
    cohort = replace(COHORT, groups=np.random.default_rng(seed).integers(0, most_groups, 120))
    pairs = list(folds(cohort, n, seed))
    assert sorted(label for _, test in pairs for label in labels(test)) == sorted(labels(cohort))
    for train, test in [*pairs, split(cohort, seed=seed)]:
        assert not set(train.groups) & set(test.groups)
        assert set(train.truth) == set(test.truth) == {True, False}


def test_the_smallest_table_that_splits_can_be_folded_and_oversampled():
    train, _ = split(load(patients(15)), seed=0)
    for part, _ in folds(train, 3, seed=0):
        assert oversample(part, seed=0).truth.mean() == 0.5


def test_samples_are_stratified_and_nested():
    small, large = sample(COHORT, 2, seed=0), sample(COHORT, 30, seed=0)
    assert (small.truth.sum(), large.truth.sum()) == (1, 10)
    assert labels(small) < labels(large)
    assert large.features.index.is_monotonic_increasing
    assert len(sample(replace(COHORT, truth=None), 7, seed=0)) == 7


def test_synthetic_patients_could_be_real():
    table = patients(glucose=np.where(np.arange(120) % 5, np.arange(120) % 50 + 90, 0))
    table.loc[::2, "bmi"] = table.loc[::6, "pain"] = None
    cohort = load(table)
    balanced = oversample(cohort, seed=0)
    real, made = cohort.features[cohort.truth], balanced.features[120:]
    assert (len(balanced), balanced.truth.sum()) == (160, 80)
    assert (
        balanced.features[:120]
        .reset_index(drop=True)
        .equals(cohort.features.reset_index(drop=True))
    )
    assert len(made.merge(real)) < len(made) / 2
    for name in ("age", "bmi", "glucose", "smoker", "pain"):
        assert made[name].isin(cohort.features[name]).all()
    assert 0 < made.bmi.isna().mean() < 1
    assert 0 < (made.glucose == 0).mean() < 1
    assert made.bmi.min() >= real.bmi.min()


def test_oversampling_ignores_the_order_of_columns():
    reordered = oversample(load(patients().iloc[:, ::-1]), seed=0).features
    assert reordered[COHORT.schema.names].equals(oversample(COHORT, seed=0).features)
