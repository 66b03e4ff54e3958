"""Jobs that ruledx 0.1.0 began, on made-up patients with a scripted model."""

import json
import re
import shutil
from pathlib import Path

import pytest

import ruledx
from ruledx import Agent, RuledxError
from tests.later_version import another_miner, other_templates, reading_more_as_missing
from tests.stored import stopped

HERE = Path(__file__).parent
# Each job's folder, and the requests that 0.1.0 sent to finish it.
BEGUN = {
    stopped.run: ("runs/clinic-ce5db63a", 8),
    stopped.diagnose: ("runs/clinic-diagnose-8f7e5143", 8),
    stopped.compare: ("runs/clinic-prompts-compare-bfe7b482", 13),
    stopped.audit: ("runs/table-audit-d1376f18", 23),
    stopped.benchmark: ("runs/clinic-benchmark-e20ac72f", 13),
}


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "unfinished-0.1.0", tmp_path / "copy"))
    shutil.copytree(HERE / "format-1", "finished")


def replies(folder):
    lines = Path(folder, "transcript.jsonl").read_text().splitlines()
    return [(line["key"], line["vote"]) for line in map(json.loads, lines)]


def rules_of(folder):
    return ruledx.RuleSet.load(folder) if Path(folder, "rules.json").exists() else None


# A benchmark of 0.1.0 did not store its rules.
WITH_RULES = [stopped.run, stopped.diagnose, stopped.compare, stopped.audit]


@pytest.mark.parametrize("call", WITH_RULES)
def test_named_by_out_it_pays_for_nothing_twice(call):
    (folder, left), model = BEGUN[call], stopped.Scripted()
    call(Agent(model), out=folder)
    assert len(model.requests) == left
    assert len(set(replies(folder))) == len(replies(folder)) == stopped.PAID + left
    call(Agent(model), out=folder)
    assert len(model.requests) == left


def test_a_benchmark_without_stored_rules_is_not_mixed_with_the_new_miner():
    (folder, _), model = BEGUN[stopped.benchmark], stopped.Scripted()
    with pytest.raises(RuledxError, match=r"\(it differs in: how rules are mined\)"):
        stopped.benchmark(Agent(model), out=folder)
    assert (len(model.requests), len(replies(folder))) == (0, stopped.PAID)


@pytest.mark.parametrize("call", WITH_RULES)
def test_it_keeps_its_rules_and_template_after_the_defaults_have_changed(call, monkeypatch):
    (folder, left), model = BEGUN[call], stopped.Scripted()
    rules = rules_of(folder)
    for change in (another_miner, other_templates, reading_more_as_missing):
        change(monkeypatch)
    call(Agent(model), out=folder)
    assert len(model.requests) == left
    assert not any("LATER" in request.text for request in model.requests)
    assert rules_of(folder) == rules
    assert json.loads(Path(folder, "run.json").read_text())["finished"]


def test_a_run_finished_with_earlier_defaults_says_so_and_replays(monkeypatch):
    other_templates(monkeypatch)
    with pytest.warns(ruledx.DataWarning, match="other defaults, and keeps them: .*template"):
        run = stopped.run(Agent(stopped.Scripted()), out=BEGUN[stopped.run][0])
    assert "LATER" not in run.template.source
    ruledx.replay(run)


@pytest.mark.parametrize("call", WITH_RULES)
def test_without_out_new_defaults_make_a_new_run_that_names_the_old(call):
    with pytest.warns(
        ruledx.DataWarning, match=f"add --out {re.escape(str(Path(BEGUN[call][0])))}"
    ):
        assert call(Agent(stopped.Scripted())).path != Path(BEGUN[call][0])
    assert len(replies(BEGUN[call][0])) == stopped.PAID


@pytest.mark.parametrize(
    ("settings", "options", "named"),
    [
        ({}, {"max_rules": None}, "max_rules"),
        ({}, {"min_sensitivity": 0.9}, "min_sensitivity"),
        ({}, {"drop": "ward"}, "drop"),
        ({}, {"dictionary": None}, "dictionary"),
        ({"votes": 3}, {}, "votes"),
        ({"template": "stepwise"}, {}, "template"),
    ],
)
def test_another_request_is_refused_by_name(settings, options, named):
    agent = Agent(stopped.Scripted(), **settings)
    with pytest.raises(RuledxError, match=rf"\(it differs in: {named}\)"):
        stopped.run(agent, out=BEGUN[stopped.run][0], **options)


def test_naming_the_encoding_that_it_was_read_in_keeps_the_folder():
    (folder, left), model = BEGUN[stopped.run], stopped.Scripted()
    stopped.run(Agent(model), encoding="cp1252", out=folder)
    assert len(model.requests) == left


def test_another_type_in_the_dictionary_is_another_run():
    dictionary = Path("dictionary.csv")
    dictionary.write_text(dictionary.read_text().replace("number", "category"))
    folder = BEGUN[stopped.run][0]
    with pytest.raises(RuledxError, match=r"\(it differs in: dictionary\)"):
        stopped.run(Agent(stopped.Scripted()), out=folder)
    assert stopped.run(Agent(stopped.Scripted())).rules.schema["stage"].kind == "category"
    assert len(replies(folder)) == stopped.PAID
