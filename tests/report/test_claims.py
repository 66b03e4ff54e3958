import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx.evaluation.metrics import score
from ruledx.report.summary import metric_text, sentences, with_interval
from tests import tables


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(("rows", "positives"), [(30, 9), (50, 12), (1000, 10)])
def test_two_positive_test_patients_give_no_claim_and_the_summary_says_why(rows, positives):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4)).round(2)).add_prefix("x")
    run = ruledx.run(table.assign(y=np.arange(rows) < positives), target="y")
    said = " ".join(sentences(run))
    assert "too few patients of one outcome to compare" in said
    assert not re.search("better|worse", said)


def test_a_real_difference_is_claimed_and_allows_for_the_other(tmp_path):
    agent = ruledx.Agent(lambda request: '{"outcome": "no"}', votes=1)
    run = ruledx.run(tables.clinic(), target="ill", agent=agent, out=tmp_path)
    assert "so the agent did worse" in " ".join(sentences(run))
    assert run.metrics["comparisons"] == 3
    assert "allow for 3 comparisons" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_an_interval_shows_which_side_of_zero_it_ends_on():
    assert flat(with_interval(0.01, (0.0002, 0.02), "+")) == "+0.010 (+0.0002, +0.020)"


def test_an_earlier_versions_intervals_are_replaced_by_todays(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "stored")
    metrics = json.loads((stored / "metrics.json").read_text())
    run = ruledx.RunFolder(stored)
    ruledx.write_report(run)
    page = flat((stored / "report.html").read_text(encoding="utf-8"))
    old, now = metrics["models"]["rules"], run.scorecard.models["rules"]
    assert now == score(run.cohort.outcomes, run.models["rules"], run.cohort.groups)
    assert (now.auc, now.confusion.model_dump()) == (old["auc"], old["confusion"])
    assert list(now.intervals["auc"]) != old["intervals"]["auc"]
    assert flat(metric_text(now, "auc")) in page and "NPV" in page
    assert run.metrics == metrics
