import json
import re

import numpy as np
import pytest
from markupsafe import escape

import ruledx
from tests.report import clinic

X = clinic.table().drop(columns=["code", "ill"])
Y = clinic.table()["ill"]


@pytest.fixture(scope="module")
def model():
    return ruledx.RuleClassifier().fit(X, Y)


def test_each_displays_as_escaped_html(any_run, ruledx_command):
    patient = any_run.patients.index[0]
    explained = ruledx.explain(any_run, patient)
    assert explained == json.loads(ruledx_command("explain", any_run.path, patient, "--json"))
    assert explained["verdict_text"] in explained._repr_html_()
    for rule in any_run.rules.rules[:1]:
        assert escape(rule.when) in any_run.rules._repr_html_()
    assert ("AUC" in any_run._repr_html_()) == (any_run.metrics is not None)
    for each in any_run, any_run.rules, explained:
        assert not re.search("<(script|img|link|button)", each._repr_html_())


def test_a_card_displays_its_risks():
    rules = ruledx.mine(clinic.table(), target="ill", id="code", points=True)
    assert ">Total<" in rules._repr_html_()


@pytest.mark.browser
def test_the_styles_stay_inside(page, misstated_run):
    outside = '<h2>a</h2><p class="note">b</p><div class="scroll"><table><tr><td>c</table></div>'
    styles = """[...document.querySelectorAll('body, #outside *')].map((node) => {
      const style = getComputedStyle(node);
      return [...style].filter((name) => !/size|height|origin/.test(name) || name == 'font-size')
        .map((name) => style.getPropertyValue(name));
    })"""
    explained, found = ruledx.explain(misstated_run, misstated_run.patients.index[0]), []
    for inside in "", misstated_run._repr_html_() + explained._repr_html_():
        page.set_content(f'<div id="outside">{outside}</div><main hidden>{inside}</main>')
        found.append(page.evaluate(styles))
    assert found[0] == found[1]


def test_any_form_of_a_row_gets_the_classifiers_risk(model):
    risks, verdicts = model.predict_proba(X)[:, 1], model.predict(X)
    for at in range(12):
        row = X.iloc[at]
        backwards, array = row[::-1].to_dict(), row.to_numpy()
        for form in row, backwards, X.iloc[[at]], array, array[None], list(row):
            found = ruledx.explain(model, form)
            assert (found["risk"], found["verdict"]) == (
                pytest.approx(risks[at]),
                str(verdicts[at]),
            )
        assert ruledx.explain(model.rules_, row) == ruledx.explain(model, row)
        assert ruledx.explain(model, row)["patient"] == str(at)


def test_a_classifier_without_names_explains_an_array():
    numbers = X.select_dtypes("number").assign(constant=1).to_numpy()
    model = ruledx.RuleClassifier().fit(numbers, Y)
    risk = model.predict_proba(numbers[:1])[0, 1]
    assert ruledx.explain(model, numbers[0])["risk"] == pytest.approx(risk)


def test_a_run_explains_a_new_patient(plain_run):
    found = ruledx.explain(plain_run, plain_run.patients.iloc[0])
    assert found["risk"] == pytest.approx(plain_run.results["risk"].iloc[0])


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (X, "values of one patient"),
        (np.ones((2, 4)), "values of one patient"),
        (3, "only in a run"),
        ([1, 2], "has 2 values"),
        ({"weight": 70}, "lacks 3 columns"),
        ({}, "lacks|no column|empty"),
        ({**X.iloc[0], "weight": "heavy"}, "heavy"),
    ],
)
def test_a_wrong_row_is_refused(model, row, said):
    with pytest.raises(ruledx.RuledxError, match=said):
        ruledx.explain(model, row)


def test_a_classifier_must_be_fitted():
    with pytest.raises(ruledx.RuledxError, match="has been fitted"):
        ruledx.explain(ruledx.RuleClassifier(), X.iloc[0])
