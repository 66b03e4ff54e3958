import pandas as pd
import pytest

import ruledx
from ruledx import Agent, RuledxError
from tests import tables


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("runs"), tables.clinic()
    options = {
        "long": {},
        "short": {"max_rules": 2},
        "always": {"agent": Agent(lambda request: '{"outcome": "yes"}', votes=1)},
        "seed": {"seed": 1},
        "flipped": {"positive": "no"},
    }
    return {
        name: ruledx.run(table, target="ill", out=folder / name, **o) for name, o in options.items()
    }


def test_differences_are_paired_against_the_first_and_changed_patients_are_listed(runs, tmp_path):
    long, short, always = (runs[name] for name in ("long", "short", "always"))
    result = ruledx.diff(long, short.path, always, out=tmp_path / "changed.csv")
    found = result.differences.set_index(["run", "metric"])["difference"]
    own = [run.metrics["models"]["rules"] for run in (long, short)]
    assert found[str(short.path), "auc"] == pytest.approx(own[1]["auc"] - own[0]["auc"])
    stored = always.metrics["differences"]["agent_minus_rules"]["sensitivity"]["difference"]
    assert found[str(always.path), "sensitivity"] == pytest.approx(stored)
    verdicts = pd.concat(
        [tables.predictions(r.path)["verdict"] for r in (long, short, always)], axis=1
    )
    changed = tables.predictions(long.path)["patient"][verdicts.nunique(axis=1) > 1]
    assert 0 < len(changed) < len(verdicts)
    assert pd.read_csv(tmp_path / "changed.csv", dtype=str)["patient"].tolist() == changed.tolist()


def test_the_intervals_allow_for_every_difference_in_the_table(runs, ruledx_command):
    chosen = [runs[name] for name in ("long", "short", "always")]
    two, three = (ruledx.diff(*chosen[:n]).differences.iloc[0] for n in (2, 3))
    assert three["low"] < two["low"] < two["high"] < three["high"]
    printed = ruledx_command("diff", *(run.path for run in chosen))
    assert "allow for 14 comparisons" in " ".join(printed.split())


def test_the_command_prints_both_parts(runs, ruledx_command):
    printed = ruledx_command("diff", runs["long"].path, runs["always"].path)
    changed = (runs["long"].results["verdict"].fillna(False) == False).sum()  # noqa: E712
    assert "B - A" in printed
    assert f"The verdict changed for {changed} patients" in printed


def test_new_patients_are_matched_by_id_in_any_order_with_no_outcome(runs, ruledx_command):
    new = tables.clinic(40, seed=1).drop(columns="ill")
    pair = [ruledx.diagnose(runs["long"].rules, rows, id="mrn") for rows in (new, new[::-1])]
    result = ruledx.diff(*pair)
    assert (len(result.patients), len(result.changed), len(result.differences)) == (40, 0, 0)
    assert "only the verdicts" in ruledx_command("diff", *(run.path for run in pair))


def test_other_patients_are_refused_even_under_the_same_row_numbers(runs):
    for name, why in [("seed", "they share"), ("flipped", "they share|outcomes differ")]:
        with pytest.raises(RuledxError, match=f"not on the same patients: .*({why})"):
            ruledx.diff(runs["long"], runs[name])
    tables_ = (tables.clinic(40, seed).drop(columns="ill") for seed in (1, 2))
    with pytest.raises(RuledxError, match="patient 0 has another"):
        ruledx.diff(*(ruledx.diagnose(runs["long"].rules, each) for each in tables_))


def test_out_replaces_an_earlier_diff_and_no_other_file(runs, tmp_path):
    pair, out = (runs["long"], runs["short"]), tmp_path / "changed.csv"
    for _ in range(2):
        ruledx.diff(*pair, out=out)
    for own in (tables.clinic(40, seed=1), pd.read_csv(out).assign(comment="checked")):
        own.to_csv(out, index=False)
        content = out.read_bytes()
        with pytest.raises(RuledxError, match="did not write it"):
            ruledx.diff(*pair, out=out)
        assert out.read_bytes() == content


def test_one_run_is_refused_and_no_runs_file_is_overwritten(runs):
    long = runs["long"]
    for given in ([long], [long, long]):
        with pytest.raises(RuledxError, match="two or more different"):
            ruledx.diff(*given)
    with pytest.raises(RuledxError, match="CSV file elsewhere"):
        ruledx.diff(long, runs["short"], out=long.path / "predictions.csv")
