"""The Python functions take the commands' options, and say what the commands say."""

import doctest
import inspect
import warnings

import click
import pandas as pd
import pytest

import ruledx
from ruledx.agent.options import AgentOptions
from ruledx.cli.main import main
from tests.tables import TARGET, clinic, saved

FUNCTIONS = {
    ("run",): ruledx.run,
    ("mine",): ruledx.mine,
    ("diagnose",): ruledx.diagnose,
    ("replay",): ruledx.replay,
    ("report",): ruledx.write_report,
    ("audit",): ruledx.audit,
    ("benchmark",): ruledx.benchmark,
    ("reproduce",): ruledx.reproduce,
    ("prompts", "show"): ruledx.preview,
    ("prompts", "compare"): ruledx.compare,
}


@pytest.mark.parametrize("names", FUNCTIONS, ids=" ".join)
def test_a_function_documents_each_option_of_its_command(names):
    command = main
    for name in names:
        command = command.get_command(click.Context(main), name)
    of_the_agent = {
        "model",
        "models",
        "servers",
        "templates",
        "dry_run",
        *AgentOptions.model_fields,
    }
    for name in {parameter.name for parameter in command.params} - of_the_agent:
        assert f"\n{name} : " in inspect.getdoc(FUNCTIONS[names])


@pytest.mark.parametrize("name", ruledx.__all__)
def test_each_exported_name_has_an_example_that_works(name):
    exported, runner = getattr(ruledx, name), doctest.DocTestRunner()
    assert ">>>" in exported.__doc__
    with warnings.catch_warnings():  # an example changes the filters
        for test in doctest.DocTestFinder().find(exported, name, globs={}):
            assert not runner.run(test).failed


@pytest.mark.parametrize("job", ["mine", "run"])
def test_python_warns_of_the_leak_that_the_command_reports(ruledx_command, tmp_path, job):
    table = clinic().assign(treated=lambda table: table.ill)
    printed = ruledx_command(job, saved(table, tmp_path / "leak.csv"), *TARGET)
    with pytest.warns(ruledx.DataWarning) as caught:
        getattr(ruledx, job)(tmp_path / "leak.csv", target="ill")
    said = [each for each in caught if each.category is ruledx.DataWarning]
    assert any("treated gives the outcome away" in str(each.message) for each in said)
    assert all(str(each.message) in printed and each.filename == __file__ for each in said)


@pytest.mark.parametrize("name", ["drop", "target", "zero_missing", "negative", "dictionary"])
def test_diagnose_refuses_an_option_that_would_have_no_effect(name):
    rules = ruledx.mine(clinic(), target="ill")
    with pytest.raises(ruledx.RuledxError, match=f"no option '{name}'"):
        ruledx.diagnose(rules, clinic(5), **{name: "age"})


def test_replay_raises_when_a_result_was_edited(tmp_path):
    run = ruledx.run(clinic(), target="ill", out=tmp_path)
    assert ruledx.replay(tmp_path).metrics == run.metrics
    (tmp_path / "predictions.csv").write_text("edited")
    with pytest.raises(ruledx.RuledxError, match=r"differs from predictions\.csv"):
        ruledx.replay(tmp_path)


def test_a_dictionary_may_be_a_dataframe_or_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    dictionary = pd.DataFrame({"column": ["age"], "unit": ["years"]})
    saved(dictionary, tmp_path / "dictionary.csv")
    first, second = (
        ruledx.run(clinic(), target="ill", dictionary=each)
        for each in (dictionary, "~/dictionary.csv")
    )
    assert first.path == second.path
    assert first.rules.schema["age"].unit == "years"


def test_a_new_patient_of_a_study_may_have_a_missing_value():
    patient = {"age": 60, "sugar [mg/dL]": float("nan")}
    result = ruledx.reproduce("svm-mlp", clinic(), target="ill", patient=patient)
    assert "sugar [mg/dL] = missing" in (result.path / "report.html").read_text(encoding="utf-8")
