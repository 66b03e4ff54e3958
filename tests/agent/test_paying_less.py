"""--only-borderline and --stop-early."""

import json
import random
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

import ruledx
from ruledx import Agent, RuledxError
from ruledx.data.cohort import patient_values
from ruledx.data.load import load_cohort
from ruledx.data.options import TableOptions
from ruledx.rules.borderline import Band
from ruledx.rules.counts import UNCOUNTED
from tests.agent.examples import CASE, RULES, answer, some_cases
from tests.mock_server import GARBLED, error, follow_rules

BOTH = "--only-borderline", "--stop-early"


def contrary(request):
    """Against the rules, so that its verdicts can be told from theirs."""
    reply = json.loads(follow_rules(request.body))
    return answer("no" if reply["outcome"] == "yes" else "yes")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agent = Agent(contrary, only_borderline=True, stop_early=True)
    return ruledx.run(agent=agent, limit=120, out=tmp_path_factory.mktemp("less") / "run")


@pytest.fixture(scope="module")
def asked(run):
    return (run.results["decided_by"] == "language model").to_numpy()


@pytest.fixture
def command(ruledx_command):
    return lambda *arguments, **expected: " ".join(ruledx_command(*arguments, **expected).split())


@pytest.fixture
def diagnose(command, run, server, tmp_path):
    run.patients.to_csv(tmp_path / "new.csv", index=False)
    files = run.path, tmp_path / "new.csv", "--out", tmp_path / "out"
    return lambda *more, **expected: command("diagnose", *files, *server.options, *more, **expected)


@pytest.mark.parametrize("votes", [1, 2, 4, 5, 9])
def test_stopping_early_gives_the_full_verdict_from_the_fewest_votes(votes):
    def model(request):
        draw = random.Random(f"{request.text}{request.vote}")
        return draw.choice([answer("1"), answer("1"), answer("0"), answer("0"), "Hm."])

    cases, agent = some_cases(60), Agent(model, votes=votes)
    for full, early in zip(agent.ask(cases), agent.replace(stop_early=True).ask(cases)):  # noqa: B905
        outcomes = [vote.outcome for vote in early.votes]
        assert early.verdict == full.verdict
        assert outcomes == [vote.outcome for vote in full.votes][: len(outcomes)]
        if full.verdict is None:
            assert len(outcomes) == votes
        else:
            assert (outcomes.count(full.verdict), outcomes[-1]) == (votes // 2 + 1, full.verdict)
            assert early.vote_share == outcomes.count("1") / (len(outcomes) - outcomes.count(None))


def test_another_vote_stands_in_for_a_lost_one(server, tmp_path):
    agent = Agent("mock", base_url=server.url, stop_early=True, seed=0, concurrency=1)
    agent.ask([CASE])
    second = server.requests[1]["seed"]
    server.answer = lambda body: error(400, "No") if body["seed"] == second else follow_rules(body)
    (found,) = agent.ask([CASE], tmp_path / "t")
    assert [vote.outcome for vote in found.votes] == ["1", None, "1", "1"]
    again = agent.ask([CASE], tmp_path / "t")
    assert (again, again.sent) == ([found], 0)


def test_the_rules_decide_all_but_the_quarter_near_the_threshold(run, asked):
    results, band = run.results, Band.of(run.rules)
    assert asked.tolist() == [risk in band for risk in results["risk"]]
    assert band.low < run.rules.threshold < band.high
    everyone = run.rules.risk(load_cohort(None, TableOptions()).features)
    assert 0.2 < sum(risk in band for risk in everyone) / len(everyone) < 0.3
    # For an average patient, the scripted model finds no heavier side to contradict.
    is_average = results["risk"] == run.rules.base_rate
    assert ((results["verdict"] != results["rules_verdict"]) == asked)[~is_average].all()
    assert run.info.usage.requests == 3 * asked.sum() <= len(results)
    written = pd.read_csv(run.path / "predictions.csv")
    assert written["decided_by"].tolist() == [each.decided_by for each in run.diagnoses]
    assert set(written["decided_by"][~asked]) == {"rules"}
    assert written["vote_share"].notna().tolist() == asked.tolist()
    ruledx.replay(run)


def test_a_patient_who_is_not_asked_about_has_the_rules_reasons_and_flags(run, asked):
    alone = ruledx.diagnose(run, run.patients).results
    for column in ("rules", "review"):
        assert run.results[column][~asked].tolist() == alone[column][~asked].tolist()


def test_the_auc_counts_the_rules_verdicts(run):
    agent = run.scorecard.models["agent"]
    assert agent["auc"] == pytest.approx(agent["balanced_accuracy"])


def test_every_output_says_who_decided(run, asked, command):
    assert f"asked about {asked.sum()} borderline patients" in ruledx.write_report(run).read_text()
    near, far = (run.results.index[rows][0] for rows in (asked, ~asked))
    said = command("explain", run.path, far)
    assert "By the rules." in said and str(Band.of(run.rules)) in said
    assert "Votes:" not in said and "Verified" not in said
    assert ruledx.explain(run, far)["model"] is None and ruledx.explain(run, far)["reasons"]
    assert "Votes: 3 for" in command("explain", run.path, near)


def test_one_patient_is_treated_as_in_a_batch(run, asked):
    agent = Agent.from_identity(run.agent_identity, run.template, model=contrary)
    with ruledx.serve(run.path, agent=agent, port=0) as served:
        client = served.app.test_client()
        for row, (_, values) in enumerate(patient_values(run.patients[:12])):
            assert agent.diagnose(run.rules, run.patients[row : row + 1]) == [run.diagnoses[row]]
            found = client.post("/api/ask", json={"values": values}).json
            assert (found["model"] is not None) == asked[row]


def test_a_dry_run_and_a_resumed_run(diagnose, server, asked, tmp_path):
    count = asked.sum()
    planned = diagnose(*BOTH, "--dry-run")
    assert f"{3 * count} to {5 * count}" in planned and f"rules {120 - count}" in planned
    diagnose(*BOTH, "--max-requests", 20, fails=True)
    said = diagnose(*BOTH)
    assert server.count == 3 * count
    assert "rules and model together" in said and "voting ends at a majority" in said
    assert "Requests 0," in diagnose(*BOTH, "--dry-run")
    ruledx.replay(tmp_path / "out")


@pytest.mark.parametrize("flag", BOTH)
@pytest.mark.parametrize("order", [1, -1])
def test_it_is_another_job_than_the_default(diagnose, flag, order):
    first, second = [[flag], []][::order]
    diagnose("--limit", 8, *first)
    assert flag[2:].replace("-", "_") in diagnose("--limit", 8, *second, fails=True)


def test_the_default_identity_is_unchanged():
    stored = Agent("m", only_borderline=False, stop_early=False).identity().as_json()
    assert set(stored) == {"model", "server", "votes", "seed", "json_schema", "params", "template"}


def test_with_no_usable_reply_it_still_stops_at_once(diagnose, server):
    server.answer = GARBLED["empty"]
    assert "no result" in diagnose(*BOTH, fails=True)
    assert server.count <= 3 * (10 + 8)


def test_with_no_borderline_patient_nothing_is_asked(run, asked, tmp_path):
    patients = run.patients[~asked][:3].reindex([*run.patients.index[~asked][:3], "empty"])
    agent = Agent(contrary, only_borderline=True)
    found = ruledx.diagnose(run, patients, agent=agent, out=tmp_path)
    assert found.info.usage.requests == 0
    assert found.results["verdict"].isna().tolist() == [False, False, False, True]
    assert "None to None" not in ruledx.write_report(found).read_text()
    ruledx.replay(found)
    with pytest.raises(RuledxError, match="no borderline patient"):
        ruledx.audit(found, agent=agent)


def test_a_patient_for_whom_no_rule_holds_is_asked_about():
    patients = pd.DataFrame([{**dict.fromkeys(CASE.values), "Insulin": 100}])
    agent = Agent(lambda request: answer("1"), only_borderline=True)
    assert not RULES.holds(patients).any()
    assert agent.diagnose(RULES, patients)[0].decided_by == "language model"


def test_rules_without_counts_name_the_remedy():
    rules = replace(RULES, rules=tuple(replace(each, counts=UNCOUNTED) for each in RULES))
    with pytest.raises(RuledxError, match=r"R1 has none.*--rules FILE"):
        Agent(contrary, only_borderline=True).diagnose(rules, pd.DataFrame([CASE.values]))


def test_an_audit_is_of_the_borderline_patients(run, asked, tmp_path):
    agent = Agent(contrary, only_borderline=True, stop_early=True)
    record = ruledx.audit(run, agent=agent, limit=100, out=tmp_path).record
    assert record.patients == record.probes["reversed"].flipped == asked.sum()


def test_a_comparison_says_what_its_figures_are_for(command, server, tmp_path):
    options = "--limit", 20, "--template", "evidence", "--out", tmp_path, *server.options
    assert "rules and model together" in command("prompts", "compare", *BOTH, *options)
    row = json.loads((tmp_path / "results.json").read_text())["rows"]["evidence"]
    assert row["vote_agreement"] == 1 and row["replies"] == server.count < 60


@pytest.mark.browser
def test_the_report_shows_both_kinds_of_patient(page, run, asked):
    address = ruledx.write_report(run).as_uri()
    near, far = (run.results.index[rows][0] for rows in (asked, ~asked))
    page.goto(f"{address}#patients?id={far}")
    expect(page.locator("#patient")).to_contain_text("was not asked")
    page.goto(f"{address}#patients?id={near}&show=asked")
    expect(page.locator("#patient")).to_contain_text("By the votes of")
    expect(page.locator("#showing")).to_contain_text(f"of {asked.sum()}")


def test_both_work_with_a_models_risk_and_a_follow_up(run, asked, tmp_path):
    def model(request):
        reason = "" if request.messages[-2].role == "assistant" else "The age is 200."
        outcome = "no" if request.vote == 1 else "yes"
        return json.dumps({"outcome": outcome, "risk": 0.6, "rules": [], "reason": reason})

    agent = Agent(model, template="second-opinion", only_borderline=True, stop_early=True)
    found = ruledx.run(agent=agent, limit=120, out=tmp_path)
    assert found.info.usage.requests == (4 + 1) * asked.sum()
    risks = found.results["risk"].where(~asked, 0.6)
    auc = roc_auc_score(found.results["truth"], risks)
    assert found.scorecard.models["agent"]["auc"] == pytest.approx(auc)
    ruledx.replay(found)
