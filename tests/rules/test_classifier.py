import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from ruledx import RuleClassifier
from ruledx.errors import RuledxError
from ruledx.rules.options import MiningOptions


@pytest.fixture
def data(clinic):
    table = clinic()
    return table, table.pop("Outcome")


@parametrize_with_checks([RuleClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_gives_the_list_that_the_command_line_gives(data, rules):
    assert RuleClassifier().fit(*data).rules_.rules == rules.rules


def test_it_works_in_a_search_and_a_pipeline(data):
    table, labels = data
    search = GridSearchCV(RuleClassifier(), {"max_rules": [2, 10]}, cv=3, scoring="roc_auc")
    assert search.fit(table, labels).best_params_ == {"max_rules": 10}
    pipeline = make_pipeline(StandardScaler(), RuleClassifier())
    numbers = table.drop(columns="Smoking")
    assert cross_val_score(pipeline, numbers, labels, cv=3, scoring="roc_auc").mean() > 0.75


def test_the_users_labels_come_back_whichever_is_positive(data):
    table, labels = data
    labels = labels.map({"yes": "Diabetes", "no": "No diabetes"})
    default = RuleClassifier().fit(table, labels)
    named = RuleClassifier(positive="Diabetes").fit(table, labels)
    assert named.rules_.schema.outcome.positive == "Diabetes"
    assert (named.predict(table) == labels).mean() > 0.75
    # A patient exactly at the threshold screens positive, whichever label that is.
    at_threshold = named.rules_.risk(table) == named.rules_.threshold
    assert set(named.predict(table[at_threshold])) == {"Diabetes"}
    others = table[~at_threshold]
    np.testing.assert_array_equal(named.predict(others), default.predict(others))
    np.testing.assert_allclose(named.predict_proba(table), default.predict_proba(table))


def test_sensitivity_is_never_set_for_a_guessed_class(data):
    table, labels = data
    labels = labels.map({"yes": "Diabetes", "no": "No diabetes"})
    with pytest.raises(RuledxError, match="positive="):
        RuleClassifier(min_sensitivity=0.9).fit(table, labels)
    model = RuleClassifier(min_sensitivity=0.9, positive="Diabetes").fit(table, labels)
    assert 0.9 <= (model.predict(table[labels == "Diabetes"]) == "Diabetes").mean() < 0.93


def test_columns_match_by_name(data):
    table, labels = data
    model = pickle.loads(pickle.dumps(RuleClassifier().fit(table, labels)))
    shuffled = table.iloc[:, ::-1].assign(extra=1)
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(table))
    np.testing.assert_array_equal(model.rules_.risk(shuffled), model.predict_proba(table)[:, 1])
    with pytest.raises(RuledxError, match="Glucose"):
        model.predict(table.drop(columns="Glucose"))


def test_an_array_may_hold_text(data):
    table, labels = data
    from_array = RuleClassifier().fit(table.to_numpy(), labels).predict(table.to_numpy())
    np.testing.assert_array_equal(from_array, RuleClassifier().fit(*data).predict(table))


def test_the_callers_table_is_left_alone(data):
    before = data[0].copy()
    RuleClassifier().fit(*data)
    pd.testing.assert_frame_equal(data[0], before)


def test_the_outcome_among_the_features_is_refused(clinic):
    table = clinic()
    with pytest.raises(RuledxError, match="Drop it"):
        RuleClassifier().fit(table, table["Outcome"])


def test_every_mining_option_is_a_documented_parameter():
    parameters = RuleClassifier().get_params()
    assert MiningOptions().model_dump().items() <= parameters.items()
    assert all(f"{name} : " in RuleClassifier.__doc__ for name in parameters)


def test_a_bad_setting_is_named(data):
    with pytest.raises(RuledxError, match=r"max_rules .* from 2 .*got 0"):
        RuleClassifier(max_rules=0).fit(*data)
