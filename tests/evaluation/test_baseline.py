import numpy as np
import pytest

from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.data.split import split
from ruledx.evaluation.attribution import shap_values
from ruledx.evaluation.baseline import fit_baseline
from ruledx.rules.options import MiningOptions


@pytest.fixture(scope="module")
def demo():
    return load_cohort(None, TableOptions())


@pytest.mark.parametrize("tune", [True, False])
def test_shap_values_for_many_patients_are_lightgbms_own(demo, tune):
    baseline = fit_baseline(demo.take(range(600)), MiningOptions(), seed=0, tune=tune)
    values, base = shap_values(baseline, demo.features)
    own = baseline.booster.predict(baseline.encode(demo.features[::10]), pred_contrib=True)
    np.testing.assert_allclose(values[sorted(values)][::10], own[:, :-1], atol=1e-9)
    assert base == pytest.approx(own[0, -1])


def test_a_least_sensitivity_holds_on_new_patients(demo):
    train, test = split(demo, seed=0)
    baseline = fit_baseline(train, MiningOptions(min_sensitivity=0.95), seed=0)
    assert baseline.predict(test.features).verdict[test.truth].mean() > 0.9
