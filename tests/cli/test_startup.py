"""A command loads only the libraries that it uses, and its help is in groups."""

import re
import subprocess
import sys

import pytest

MODELLING = "sklearn scipy.stats lightgbm shap dalex niaarm niapy imblearn joblib openai flask"
LIST_MODULES = (
    "import sys; from ruledx.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
    "print(*sys.modules)"
)


def loaded_by(*arguments):
    command = [sys.executable, "-c", LIST_MODULES, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


def headings(text):
    return re.findall(r"^(\S.*):$", text, re.MULTILINE)


def test_diagnose_measures_its_verdicts_without_a_modelling_library(plain_run, tmp_path):
    outcome = plain_run.rules.schema.outcome
    truth = plain_run.results["truth"].map(outcome.label)
    patients = plain_run.patients.assign(**{outcome.name: truth})
    patients.to_csv(tmp_path / "new.csv", index=False)
    loaded = loaded_by("diagnose", plain_run.path, tmp_path / "new.csv", "--out", tmp_path / "out")
    assert '"slope_interval": [' in (tmp_path / "out" / "metrics.json").read_text()
    assert not loaded & {*MODELLING.split(), "matplotlib"}


@pytest.mark.parametrize(("command", "unused"), [("replay", "matplotlib"), ("report", "scipy")])
def test_reading_a_run_loads_no_modelling_library(plain_run, command, unused):
    assert not loaded_by(command, plain_run.path) & {*MODELLING.split(), unused}


def test_help_loads_no_numerical_library():
    assert not loaded_by("run", "--help") & {"numpy", "pandas", "scipy"}


def test_the_help_of_run_is_in_groups(ruledx_command):
    text = ruledx_command("run", "--help")
    assert headings(text) == [
        "Options",
        "Reading the table",
        "Feature selection",
        "Rules",
        "Language model",
        "The paper's miner",
        "Search",
    ]
    assert "--population" in text.partition("\nSearch:\n")[2]


@pytest.mark.parametrize("command", ["mine", "benchmark", "prompts show", "prompts compare"])
def test_the_options_of_the_search_come_last(ruledx_command, command):
    assert headings(ruledx_command(*command.split(), "--help"))[-1] == "Search"
