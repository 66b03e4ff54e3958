import json
import math
import shutil

import pytest
from filelock import FileLock

import ruledx
from tests.mock_server import MockServer, error, follow_rules, prompt_of
from tests.tables import TARGET, clinic, predictions, saved

METRICS = ["auc", "balanced_accuracy", "sensitivity", "specificity", "precision", "f1", "accuracy"]


def stored(folder, name):
    return json.loads((folder / name).read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return saved(clinic(), tmp_path_factory.mktemp("data") / "clinic.csv")


@pytest.fixture(scope="module")
def demo(tmp_path_factory, ruledx_command):
    out = tmp_path_factory.mktemp("demo")
    return out, ruledx_command("run", "--out", out)


@pytest.fixture(scope="module")
def asked(data, tmp_path_factory, ruledx_command):
    out = tmp_path_factory.mktemp("asked")
    with MockServer() as server:
        arguments = ["run", data, *TARGET, "--id", "mrn", "--drop", "ward", *server.options]
        output = ruledx_command(*arguments, "--out", out)
    return out, output, server, arguments


def test_the_demo_writes_the_documented_folder_and_says_that_no_model_was_used(demo):
    out, output = demo
    record, metrics = stored(out, "run.json"), stored(out, "metrics.json")
    assert record["format"] == metrics["format"] == stored(out, "rules.json")["format"] == 1
    assert record["data"]["rows"] == sum(
        record["split"][side]["rows"] for side in ("train", "test")
    )
    assert list(metrics["models"]) == ["rules", "lightgbm"]
    for model in metrics["models"].values():
        assert model["auc"] > 0.75
        for name in METRICS:
            assert model["intervals"][name][0] < model[name] < model["intervals"][name][1]
    table = predictions(out)
    assert list(table)[:7] == [
        "patient",
        "truth",
        "verdict",
        "risk",
        "vote_share",
        "review",
        "rules",
    ]
    assert list(table.patient) == record["split"]["test_patients"]
    assert (table.truth == table.verdict).mean() == metrics["models"]["rules"]["accuracy"]
    assert (out / "transcript.jsonl").read_text() == ""
    for text in (output, record["decided_by"], table.decided_by[0]):
        assert "no language model" in text.lower()


def test_the_reasons_are_the_rules_that_hold_and_support_the_verdict(demo):
    run = ruledx.RunFolder(demo[0])
    label = run.rules.schema.outcome.label
    for held, row in zip(
        run.rules.holds(run.patients), predictions(run.path).itertuples(), strict=True
    ):
        holding = [rule for rule, holds in zip(run.rules, held, strict=True) if holds]
        assert row.rules.split() == [r.id for r in holding if label(r.outcome) == row.verdict]


def test_shap_values_add_up_to_lightgbms_risk_and_age_matters_most(demo):
    run = ruledx.RunFolder(demo[0])
    baseline = run.metrics["baseline"]
    log_odds = run.shap.sum(axis=1) + baseline["shap_base"]
    risk = [1 / (1 + math.exp(-each)) for each in log_odds]
    assert risk == pytest.approx(list(run.results.lightgbm_risk))
    assert baseline["threshold"] == pytest.approx(run.rules.threshold, abs=0.001)
    assert baseline["importance"][0]["feature"] == "age"


def test_each_patient_gets_five_votes_and_the_model_sees_only_features(asked):
    out, output, server, _ = asked
    metrics = stored(out, "metrics.json")
    assert server.count == 5 * len(predictions(out)) == 300
    assert list(metrics["models"]) == ["rules", "agent", "lightgbm"]
    assert metrics["differences"]["agent_minus_rules"]["accuracy"]["within_noise"]
    assert "Agent - rules" in output
    assert predictions(out).patient.str.startswith("MRN").all()
    for request in server.requests:
        assert not any(secret in prompt_of(request) for secret in ("MRN", "mrn", "north", "south"))


def test_the_same_command_replays_without_its_server(asked, ruledx_command, tmp_path):
    out, _, _, arguments = asked
    copy = shutil.copytree(out, tmp_path / "copy")
    (copy / "predictions.csv").unlink()
    ruledx_command(*arguments, "--out", copy)
    for name in ("predictions.csv", "metrics.json", "rules.json", "transcript.jsonl"):
        assert (copy / name).read_bytes() == (out / name).read_bytes()


@pytest.mark.parametrize("name", ["predictions.csv", "metrics.json"])
def test_replay_confirms_a_folder_and_notices_an_edit(asked, ruledx_command, tmp_path, name):
    copy = shutil.copytree(asked[0], tmp_path / "copy")
    before = contents(copy)
    assert "identical" in ruledx_command("replay", copy)
    assert contents(copy) == before
    (copy / name).write_text((copy / name).read_text().replace("0.7", "0.9").replace("0.8", "0.9"))
    assert name in ruledx_command("replay", copy, fails=True)


def test_review_names_each_reason_to_look_again(data, ruledx_command, tmp_path):
    replies = iter(["contrary"] * 2 + ["faithful"] + ["no idea"] * 100)

    def answer(body):
        kind = next(replies)
        if kind != "contrary":
            return follow_rules(body) if kind == "faithful" else kind
        other = {"yes": "no", "no": "yes"}[json.loads(follow_rules(body))["outcome"]]
        return json.dumps({"outcome": other, "rules": ["R999"], "reason": ""})

    with MockServer(answer) as server:
        few = ["--votes", 3, "--concurrency", 1, "--limit", 2, "--out", tmp_path]
        ruledx_command("run", data, *TARGET, *server.options, *few)
    first, second = predictions(tmp_path).itertuples()
    assert first.review == (
        "split vote; model disagrees with the rules; no verified citation; rejected citation"
    )
    assert (second.verdict, second.review) == ("", "undecided")
    assert stored(tmp_path, "metrics.json")["models"]["agent"]["undecided"] == 1


def test_a_test_file_cannot_change_what_is_learned(data, ruledx_command, tmp_path):
    for seed in (1, 2):
        test = saved(clinic(60, seed).iloc[:, ::-1], tmp_path / f"{seed}.csv")
        learning = ["--balance", "smote", "--min-sensitivity", 0.9, "--subgroup", "age"]
        ruledx_command(
            "run", data, *TARGET, *learning, "--test", test, "--out", tmp_path / str(seed)
        )
    first, second = (ruledx.RunFolder(tmp_path / name) for name in "12")
    assert first.rules == second.rules
    assert first.rules[0].counts.rows == 300
    for learned in ("parameters", "threshold"):
        assert first.metrics["baseline"][learned] == second.metrics["baseline"][learned]
    assert sum(band["patients"] for band in first.metrics["subgroups"]["age"].values()) == 60


def test_python_and_the_command_agree_whatever_the_column_order(data, ruledx_command, tmp_path):
    ruledx_command("run", data, *TARGET, "--out", tmp_path / "command")
    ruledx.run(clinic().iloc[:, ::-1], target="ill", out=tmp_path / "python")
    assert predictions(tmp_path / "command").equals(predictions(tmp_path / "python"))


def test_a_folder_with_a_different_run_is_left_alone(demo, ruledx_command):
    before = contents(demo[0])
    assert "differs in: seed" in ruledx_command("run", "--seed", 1, "--out", demo[0], fails=True)
    assert contents(demo[0]) == before


def test_a_users_own_file_is_left_alone(ruledx_command, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    assert "predictions.csv" in ruledx_command("run", "--out", tmp_path, fails=True)
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def test_a_folder_has_one_writer(ruledx_command, tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another ruledx process" in ruledx_command("run", "--out", tmp_path, fails=True)


def test_a_corrected_command_may_reuse_the_folder_of_a_false_start(data, ruledx_command, tmp_path):
    def answer(body):
        return follow_rules(body) if body["model"] == "mock" else error(404, "No such model")

    with MockServer(answer) as server:
        arguments = ["run", data, *TARGET, "--limit", 2, "--out", tmp_path, *server.options]
        ruledx_command(*arguments, "--model", "misspelt", fails=True)
        assert "not finished" in ruledx_command("explain", tmp_path, 1, fails=True)
        ruledx_command(*arguments)
    assert len(predictions(tmp_path)) == 2


def test_a_key_is_not_consent_but_a_model_in_dot_env_is(
    data, ruledx_command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with MockServer() as server:
        settings = f"OPENAI_API_KEY=sk-very-secret\nOPENAI_BASE_URL={server.url}\n"
        (tmp_path / ".env").write_text(settings)
        ruledx_command("run", data, *TARGET, "--limit", 2)
        assert server.count == 0
        (tmp_path / ".env").write_text(settings + "RULEDX_MODEL=mock\n")
        ruledx_command("run", data, *TARGET, "--limit", 2)
    assert server.count == 10
    assert len(list(tmp_path.glob("runs/clinic-*"))) == 2
    assert not any(b"very-secret" in content for content in contents(tmp_path / "runs").values())


@pytest.mark.parametrize(
    ("in_file", "sent"),
    [
        ("OPENAI_BASE_URL={url}\nOPENAI_API_KEY=from-the-file", "Bearer from-the-file"),
        ("OPENAI_BASE_URL={url}", None),
        ("OPENAI_API_KEY=from-the-file", "Bearer from-the-shell"),
    ],
)
def test_a_key_goes_only_to_the_server_set_beside_it(
    data, ruledx_command, tmp_path, monkeypatch, in_file, sent
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-shell")
    with MockServer() as server:
        if "URL" not in in_file:
            monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        (tmp_path / ".env").write_text(in_file.format(url=server.url))
        ruledx_command("run", data, *TARGET, "--model", "mock", "--limit", 1, "--votes", 1)
    assert [headers.get("authorization") for headers in server.headers] == [sent]


@pytest.mark.parametrize(
    ("table", "arguments", "named"),
    [
        (None, TARGET, "clinic.csv"),
        (clinic(), ["--target", "sick"], "sick"),
        (clinic(), [], "--target"),
        (clinic(), [*TARGET, "--drop", "height"], "height"),
        (clinic().assign(ill="no"), TARGET, "ill"),
        (clinic().assign(ill=["yes"] + ["no"] * 299), TARGET, "few"),
        (clinic(), [*TARGET, "--model", "any"], "OPENAI_API_KEY"),
    ],
)
def test_bad_input_is_named_before_anything_is_written(
    ruledx_command, tmp_path, table, arguments, named
):
    path = tmp_path / "clinic.csv" if table is None else saved(table, tmp_path / "clinic.csv")
    assert named in ruledx_command("run", path, *arguments, "--out", tmp_path / "out", fails=True)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_python_option_is_named():
    with pytest.raises(ruledx.RuledxError, match="'targt'"):
        ruledx.run(clinic(), targt="ill")


def test_pima_has_154_test_patients(real_table, ruledx_command, tmp_path):
    with MockServer() as server:
        pima = [real_table("pima.csv"), "--target", "Outcome"]
        ruledx_command("run", *pima, *server.options, "--out", tmp_path)
    assert (len(predictions(tmp_path)), server.count) == (154, 770)
    assert stored(tmp_path, "metrics.json")["models"]["agent"]["balanced_accuracy"] > 0.65
