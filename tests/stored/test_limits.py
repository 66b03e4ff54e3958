"""A folder of 0.2.0, on made-up patients. It holds limits as tagged floats."""

import shutil
from pathlib import Path

import pytest

import ruledx


@pytest.fixture
def run(tmp_path):
    return ruledx.RunFolder(shutil.copytree(Path(__file__).parent / "limits-0.2.0", tmp_path / "r"))


def test_its_limits_are_read_as_they_were_typed(run):
    assert [*map(str, run.patients["eGFR"])] == [">60", "<15", ">=90.5", "<=0", "60.0", "nan"]
    assert ruledx.explain(run, run.patients.index[0])["values"][0]["value"] == ">60"


def test_its_risks_come_out_again(run):
    assert run.rules.risk(run.patients) == pytest.approx(run.results["risk"], abs=1e-12)
    ruledx.replay(run)
    assert ruledx.write_report(run).exists()
