"""Runs that releases began on made-up tables, which are read differently today.

Each was stopped after 9 of its 16 requests, and its folder is named for the table and the release.
"""

import shutil
from pathlib import Path

import pytest

import ruledx
from tests.stored.stopped import Scripted


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "read-otherwise", tmp_path / "copy"))


def resume(folder, model, **settings):
    agent, table = ruledx.Agent(model, votes=2, **settings), f"{folder.partition('-')[0]}.csv"
    return ruledx.run(table, target="ill", limit=8, max_rules=4, agent=agent, out=folder)


@pytest.mark.parametrize("folder", ["codes-0.1.0", "limits-0.2.0"])
def test_it_carries_on_where_the_requests_are_the_same(folder):
    with pytest.raises(ruledx.RuledxError, match="Stopped at"):
        resume(folder, model := Scripted(), max_requests=3)
    run = resume(folder, model)
    assert (len(model.requests), run.info.usage.requests) == (7, 16)
    ruledx.replay(run)


@pytest.mark.parametrize(("folder", "unusable"), [("limits-0.1.0", 6), ("zeros-0.2.0", 2)])
def test_otherwise_it_stops_first_and_counts_the_replies_that_it_cannot_use(folder, unusable):
    before = {path: path.read_bytes() for path in Path(folder).iterdir()}
    said = f"{unusable} of its 9 paid replies can't be used.*start anew with another --out"
    with pytest.raises(ruledx.RuledxError, match=said):
        resume(folder, model := Scripted())
    assert not model.requests
    assert {path: path.read_bytes() for path in Path(folder).iterdir()} == before
