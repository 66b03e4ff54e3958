"""A stopped job keeps what it read, so that it carries on whatever is guessed by then."""

import json
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuledxError
from ruledx.data import split as splitting
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.jobs import diagnose, split
from ruledx.jobs.benchmark import job as benchmark_job
from ruledx.store import reading
from ruledx.store.identity import patients_digest
from tests.later_version import reading_more_as_missing
from tests.stored.stopped import Scripted
from tests.tables import clinic, saved

TABLE = clinic(150)
PAID, ALL = 12, 20


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(TABLE, tmp_path / "clinic.csv")


def run(agent, data="clinic.csv", **options):
    return ruledx.run(data, target="ill", agent=agent, limit=4, **options)


def compare(agent, **options):
    return ruledx.compare("clinic.csv", target="ill", agents=[agent], limit=4, **options)


def stop(call=run, **options):
    with pytest.raises(RuledxError, match="Stopped at"):
        call(Agent(Scripted(), max_requests=PAID), **options)
    [kept] = Path().rglob(reading.file_name())
    return kept


def splitting_otherwise(monkeypatch):
    def other(cohort, seed, **options):
        return splitting.split(cohort, seed=seed + 1, **options)

    monkeypatch.setattr(split, "split", other)


def refusing_the_table(monkeypatch):
    def refuse(*cohorts):
        raise RuledxError("A column may be a leak.")

    monkeypatch.setattr(split, "without_leaks", refuse)


@pytest.mark.parametrize("out", [None, "out"])
@pytest.mark.parametrize("call", [run, compare])
def test_it_carries_on_after_the_guesses_have_changed(call, out, monkeypatch):
    whole = call(Agent(Scripted()), out="whole")
    kept, model = stop(call, out=out), Scripted()
    for change in (reading_more_as_missing, splitting_otherwise, refusing_the_table):
        change(monkeypatch)
    assert call(Agent(model), out=out).path == kept.parent
    assert len(model.requests) == ALL - PAID
    for name in ("predictions.csv", "metrics.json") if call is run else ("patients.csv",):
        assert (kept.parent / name).read_bytes() == (whole.path / name).read_bytes()
    stored, expected = (json.loads((x / "run.json").read_text()) for x in (kept.parent, whole.path))
    for part in ("data", "split", "findings"):
        assert stored.get(part) == expected.get(part)
    assert not kept.exists()


def test_a_diagnosis_carries_on_after_values_are_read_otherwise(monkeypatch):
    rules = ruledx.mine("clinic.csv", target="ill")

    def call(agent):
        return ruledx.diagnose(rules, "clinic.csv", agent=agent, limit=4)

    kept, model, load = stop(call), Scripted(), diagnose.load_patients
    ages = {"missing": TABLE["age"].head(4).tolist()}
    monkeypatch.setattr(
        diagnose, "load_patients", lambda *given: load(*given[:2], given[2].replace(**ages))
    )
    assert call(Agent(model)).path == kept.parent
    assert len(model.requests) == ALL - PAID


@pytest.mark.parametrize("design", [{"splits": 2}, {"folds": 2}])
def test_a_benchmark_keeps_its_splits(design, monkeypatch):
    def call(agent, out="out"):
        options = {"models": "rules", "select": "none", "limit": 2, "jobs": 1, **design}
        return ruledx.benchmark("clinic.csv", target="ill", agent=agent, out=out, **options)

    whole, model = call(Agent(Scripted()), "whole"), Scripted()
    stop(call)
    splitting_otherwise(monkeypatch)
    monkeypatch.delattr(benchmark_job, "load_cohort")
    assert call(Agent(model)).scores.equals(whole.scores)
    assert len(model.requests) == ALL - PAID


def test_a_data_frame_is_recognised(monkeypatch):
    kept = stop(data=TABLE)
    refusing_the_table(monkeypatch)
    assert run(Agent(Scripted()), TABLE.copy()).path == kept.parent


@pytest.mark.parametrize("change", [reading_more_as_missing, splitting_otherwise])
def test_an_option_that_changes_nothing_may_be_added(change, monkeypatch):
    stop(out="out")
    change(monkeypatch)
    run(Agent(model := Scripted()), out="out", seed=0)
    assert len(model.requests) == ALL - PAID


@pytest.mark.parametrize(
    ("age", "options", "named"),
    [(51, {}, "data"), (50, {"drop": "ward"}, "drop"), (50, {"seed": 1}, "seed")],
)
def test_another_file_or_option_is_another_job(age, options, named):
    kept, model = stop(), Scripted()
    saved(TABLE.replace({"age": {50: age}}), Path("clinic.csv"))
    with pytest.raises(RuledxError, match=rf"differs in: {named}\)\. Its {PAID} paid replies"):
        run(Agent(model), out=kept.parent, **options)
    assert not model.requests
    assert run(Agent(model), **options).path != kept.parent
    assert kept.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_what_is_kept_is_private():
    assert stat.S_IMODE(stop().stat().st_mode) == 0o600


def test_a_rare_label_is_kept_only_for_the_users_own_rules():
    saved(TABLE.assign(ward=["Ada Byron", *TABLE["ward"][1:]]), Path("clinic.csv"))
    kept = stop()
    assert b"Ada Byron" not in kept.read_bytes()
    kept.unlink()
    Path("own.txt").write_text(
        'if age >= 60 then ill = yes\nif ward = "Ada Byron" then ill = yes\n'
    )
    stop(rules="own.txt")
    run(Agent(model := Scripted()), rules="own.txt")
    assert len(model.requests) == ALL - PAID


def test_a_damaged_reading_is_named_with_its_remedy():
    kept, model = stop(), Scripted()
    kept.write_bytes(kept.read_bytes()[:100])
    with pytest.raises(RuledxError, match=rf"{kept.name} is damaged\. Remove it"):
        run(Agent(model))
    kept.unlink()
    run(Agent(model))
    assert len(model.requests) == ALL - PAID


def test_a_job_that_paid_for_nothing_is_replaced_with_its_reading():
    with pytest.raises(RuledxError, match="Stopped at"):
        run(Agent(Scripted(), max_requests=0), out="out")
    stop(out="out", drop="ward")
    assert "ward" not in run(Agent(Scripted()), out="out", drop="ward").patients


def test_cohorts_come_back_as_they_were(tmp_path):
    odd = TABLE.assign(
        egfr=np.where(TABLE["age"] < 50, ">60", TABLE["age"].astype(str)),
        town=["Few"] + ["Many", "Most"] * 74 + [None],
    )
    whole = load_cohort(odd, TableOptions(target="ill", id="mrn", subgroup="ward"))
    cohorts = [whole, whole.take([1]), whole.take([149]), *splitting.split(whole, seed=0)]
    reading.save(tmp_path / "kept", cohorts)
    for old, new in zip(cohorts, reading.load(tmp_path / "kept"), strict=True):
        pd.testing.assert_frame_equal(new.features, old.features, check_exact=True)
        assert patients_digest([new]) == patients_digest([old])
        assert list(map(vars, new.schema.columns)) == list(map(vars, old.schema.columns))
        assert (new.notes, new.left_out, new.sha256) == (old.notes, old.left_out, old.sha256)
