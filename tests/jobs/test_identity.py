"""A folder belongs to whatever gives the same result, and to nothing else."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import ruledx
from ruledx import Agent, RuledxError
from ruledx.jobs.options import RunOptions
from ruledx.jobs.run import Run
from ruledx.options import option
from tests.later_version import another_miner, other_templates
from tests.stored.stopped import Scripted
from tests.tables import clinic, saved

TABLE = clinic(150).assign(stage=[1 + row % 8 for row in range(150)])


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(TABLE, tmp_path / "clinic.csv")


def job(kind=RunOptions, out=None, agent=None, **options):
    return Run(kind(**{"target": "ill", **options}), out, agent, "clinic.csv", None)


def stop(call, model, **options):
    with pytest.raises(RuledxError, match="Stopped at"):
        call("clinic.csv", target="ill", agent=Agent(model, max_requests=4), **options)


@pytest.mark.parametrize(
    "same",
    [
        {"target": "ILL"},
        {"encoding": "utf-8", "decimal": "point"},
        {"positive": "yes"},
        {"drop": "mrn"},
        {"max_rules": 20, "seed": 0, "population": 10},
        {"restarts": 3},
        {"limit": 1000},
    ],
)
def test_options_that_change_no_result_keep_the_folder(same):
    assert job(**same).path == job().path


@pytest.mark.parametrize(
    "other",
    [
        {"positive": "no"},
        {"drop": "ward"},
        {"id": "mrn"},
        {"missing": 50},
        {"subgroup": "ward"},
        {"max_rules": 19},
        {"select": "gain-ratio"},
        {"seed": 1},
        {"limit": 5},
    ],
)
def test_options_that_change_a_result_are_named(other):
    first = job(out="out")
    first.execute()
    assert job(**other).path != job().path
    with pytest.raises(RuledxError, match=rf"\(it differs in: {next(iter(other))}\)"):
        job(out="out", **other).execute()


def test_a_table_saved_again_is_the_same_and_an_edited_one_is_not():
    path = job().path
    TABLE.to_csv("clinic.csv", index=False, sep=";", lineterminator="\r\n")
    assert job().path == path
    saved(TABLE.replace({"age": {50: 51}}), Path("clinic.csv"))
    assert job().path != path


def test_how_requests_are_sent_does_not_count_and_what_is_sent_does():
    def folder(**settings):
        return job(agent=Agent(Scripted(), **settings)).path

    Path("copy.jinja").write_text(ruledx.load_template("evidence").source)
    assert folder(concurrency=1, timeout=5, max_requests=9, template="copy.jinja") == folder()
    others = [{}, {"votes": 3}, {"seed": 0}, {"temperature": 0}, {"template": "stepwise"}]
    assert len({folder(**each) for each in others} | {job().path}) == 6


def test_a_dictionarys_type_is_part_of_the_identity():
    def run(kind, **options):
        Path("dictionary.csv").write_text(f"column,type\nstage,{kind}\n")
        return ruledx.run("clinic.csv", target="ill", dictionary="dictionary.csv", **options)

    first = run("number")
    before = (first.path / "predictions.csv").read_bytes()
    with pytest.raises(RuledxError, match=r"\(it differs in: dictionary\)"):
        run("category", out=first.path)
    assert run("category").rules.schema["stage"].kind == "category"
    assert (first.path / "predictions.csv").read_bytes() == before


class WithNewOption(RunOptions):
    sparkle: int = option(1, "An option of a later version.")


class WithOtherDefaults(RunOptions):
    seed: int = option(7, "Another default.")


def test_a_new_option_leaves_a_stored_run_the_same_until_it_is_used():
    path = job().execute()
    assert job(WithNewOption).path == path
    with pytest.raises(RuledxError, match="differs in: sparkle"):
        job(WithNewOption, out=path, sparkle=2).execute()


def test_a_folder_named_by_out_keeps_the_defaults_that_it_began_with(monkeypatch):
    model = Scripted()
    stop(ruledx.run, model, limit=2, out="out")
    other_templates(monkeypatch)
    with pytest.raises(RuledxError, match="differs in: seed"):
        job(WithOtherDefaults, "out", Agent(model), limit=2, seed=7).execute()
    run = ruledx.RunFolder(job(WithOtherDefaults, "out", Agent(model), limit=2).execute())
    assert len(model.requests) == 10
    assert run.record["split"]["seed"] == 0
    assert "LATER" not in run.template.source


def test_a_benchmark_keeps_the_rules_that_were_paid_for(monkeypatch):
    model = Scripted()
    design = {"models": "rules", "select": "none", "splits": 2, "limit": 2, "jobs": 1, "out": "out"}
    stop(ruledx.benchmark, model, **design)
    another_miner(monkeypatch)
    scores = ruledx.benchmark("clinic.csv", target="ill", agent=Agent(model), **design).scores
    assert len(model.requests) == 20
    by_model = scores.groupby("model")["accuracy"].agg(list)
    assert by_model["agent"] == by_model["rules"]


def test_diagnose_knows_rules_by_what_they_say():
    rules = ruledx.mine("clinic.csv", target="ill", out="rules.json")
    path = ruledx.diagnose(rules, "clinic.csv").path
    assert ruledx.diagnose("rules.json", "clinic.csv").path == path
    assert ruledx.diagnose(ruledx.mine("clinic.csv", target="ill"), "clinic.csv").path == path
    with pytest.raises(RuledxError, match="differs in: rules"):
        ruledx.diagnose(replace(rules, threshold=0.9), "clinic.csv", out=path)


def test_stored_rules_from_other_training_rows_are_never_used():
    path = job().execute()
    before = (path / "predictions.csv").read_bytes()
    ruledx.mine("clinic.csv", target="ill").save(path / "rules.json")
    with pytest.raises(RuledxError, match="do not match the training rows"):
        job().execute()
    assert (path / "predictions.csv").read_bytes() == before


def test_a_stored_rule_may_be_edited():
    file = job().execute() / "rules.json"
    stored = json.loads(file.read_text())
    stored["rules"][0]["conditions"] = [{"column": "age", "low": 33}]
    file.write_text(json.dumps(stored))
    assert ruledx.RunFolder(job().execute()).rules[0].when == "age >= 33"


@pytest.mark.parametrize("damage", [{"settings": []}, {"started": None}, {"data": {"rows": "x"}}])
def test_a_damaged_record_is_named(ruledx_command, damage):
    record = job(out="out").execute() / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | damage))
    printed = ruledx_command("report", "out", fails=True)
    assert "run.json is damaged" in printed
    assert next(iter(damage)) in printed
