"""A run of 0.1.0, on one made-up patient, with scripted replies that are now read differently."""

import shutil
from pathlib import Path

import pytest

import ruledx


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "replies-0.1.0", tmp_path / "stored")


def test_replay_names_each_vote_and_changes_nothing(stored, ruledx_command):
    before = {path: path.read_bytes() for path in stored.iterdir()}
    shown = " ".join(ruledx_command("replay", stored).split())
    assert "reads 3 votes differently" in shown and "identical" not in shown
    assert "patient 1, vote 2: was yes, now no vote" in shown
    assert "patient 1, vote 3: was no, now yes" in shown
    assert "patient 1, vote 4: was yes citing R2 (verified)" in shown
    assert "now yes citing R7 (verified)" in shown
    assert {path: path.read_bytes() for path in stored.iterdir()} == before


def test_python_warns_and_gives_the_stored_votes(stored):
    with pytest.warns(ruledx.DataWarning, match="patient 1, vote 2: was yes, now no vote"):
        [diagnosis] = ruledx.replay(stored).diagnoses
    assert [vote.outcome for vote in diagnosis.votes] == ["yes", "yes", "no", "yes"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("predictions.csv", ",yes,", ",no,"),
        ("diagnoses.jsonl", '"verdict": true', '"verdict": false'),
        ("diagnoses.jsonl", '"outcome": false', '"outcome": true'),
        ("diagnoses.jsonl", '"reason": "Scripted."', '"reason": "Other."'),
        ("diagnoses.jsonl", "too weak", "enough"),
        ("transcript.jsonl", "too weak", "enough"),
        ("transcript.jsonl", '"vote": 1', '"vote": 9'),
        ("rules.json", "134.9", "144.9"),
    ],
)
def test_an_edit_still_fails(stored, name, old, new):
    text = (stored / name).read_text()
    assert old in text
    (stored / name).write_text(text.replace(old, new))
    with pytest.raises(ruledx.RuledxError, match="A file was edited"):
        ruledx.replay(stored)


def test_carrying_on_pays_only_for_the_reply_that_is_now_no_vote(stored):
    asked = []

    def model(request):
        asked.append((request.vote, request.attempt))
        return "Outcome = no"

    model.name = "scripted"
    run = ruledx.RunFolder(stored)
    agent = ruledx.Agent(model, votes=4, template=run.template)
    [diagnosis] = agent.diagnose(run.rules, run.patients, run.transcript)
    assert asked == [(1, 1)]
    assert [vote.outcome for vote in diagnosis.votes] == ["yes", "no", "yes", "yes"]
